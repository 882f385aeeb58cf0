from dataclasses import replace

import optuna
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution
from sklearn.linear_model import LogisticRegression

from automl_ts import NoticeWarning, Space, UserError
from automl_ts.pipeline.problem import Problem
from automl_ts.pipeline.recipe import parse_recipe
from automl_ts.plugin import Choice, Float, Int, Spec
from automl_ts.plugin.registry import Registry
from automl_ts.run.search_table import settings_for
from automl_ts.search.journal import new_study
from automl_ts.search.plan import CHEAP_PART, plainest, read_portfolio, recipes_in
from automl_ts.search.scope import Scope
from tests.curves import bump_data

REGISTRY = Registry([Spec("newcomer", "extractor", "", "nowhere:Nothing")])
CATALOG = REGISTRY.catalog
SPACES = {task: Space(task=task) for task in ("classification", "regression")}
PAPERS = Space(
    decomposer=["lifting", "mcwt"],
    extractor=["flatten"],
    ranker=[None, "icomp_rfe"],
    head=["svm", "resnet"],
    params={"lifting.lambda1": FloatDistribution(1e-3, 1, log=True), "resnet.epochs": 50},
)


def space_for(length=64, **scope):
    return Space.of(Scope(**scope), CATALOG, Problem.of(bump_data(length=length)))


def random_study(seed=0):
    study = new_study()
    study.sampler = optuna.samplers.RandomSampler(seed)
    return study


def sample(space, count=60):
    study = random_study()
    return [space.suggest(study.ask()) for _ in range(count)]


def enqueued(space, params):
    """Return the recipe of a trial that is enqueued with these parameters, and the trial."""
    study = random_study()
    study.enqueue_trial(params)
    return space.suggest(trial := study.ask()), trial


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.sampled_from([PAPERS, *SPACES.values()]), st.integers(0, 2**31))
def test_suggest_and_params_undo_each_other_for_sampled_recipes(space, seed):
    recipe = space.suggest(trial := random_study(seed).ask())
    assert space.params(recipe) == space.params(str(recipe)) == trial.params
    assert enqueued(space, space.params(recipe))[0] == recipe
    assert trial.user_attrs["recipe"] == str(recipe)
    assert space.allows(recipe)


@pytest.mark.parametrize("name", ["", "spectra_", "stream_", "small_"])
def test_the_default_space_holds_every_portfolio_recipe(name):
    seen = set()
    for recipe in dict.fromkeys(read_portfolio(REGISTRY, f"{name}portfolio")):
        space = SPACES[
            "regression" if CATALOG[recipe.head.name].kind == "regressor" else "classification"
        ]
        found, trial = enqueued(space, space.params(recipe))
        assert str(found) == str(recipe)
        # A value outside its distribution would be stored under another name.
        assert trial.params == space.params(recipe)
        seen.add(str(sorted(trial.params.items())))
    assert len(seen) == len(set(read_portfolio(REGISTRY, f"{name}portfolio")))


def test_the_augmented_portfolio_lies_in_the_default_space():
    space, recipe = SPACES["classification"], read_portfolio(REGISTRY)[0]
    recipe = replace(recipe, prepare=replace(recipe.prepare, copies=3))
    assert enqueued(space, space.params(recipe))[1].params["prepare.copies"] == 3


@pytest.mark.parametrize(
    "text",
    [
        "mcwt → flatten → svm(C=5000)",
        "mcwt(xi=2.0) → flatten → svm(kernel=linear, width=3)",
        "prepare(cases=50) → (dwt → spectrum → difference → rocket) + flatten + flatten → ridge",
        "lifting(kernel_sizes=(9, 1)) → resnet(epochs=7)",
    ],
)
def test_a_recipe_outside_the_space_is_kept_whole_and_told_from_others(text):
    recipe, trial = enqueued(PAPERS, PAPERS.params(text))
    assert recipe == parse_recipe(text, CATALOG)
    assert any("=" in name for name in trial.params)
    assert enqueued(PAPERS, trial.params)[0] == recipe
    assert PAPERS.suggest(optuna.trial.FixedTrial(trial.params)) == recipe
    assert PAPERS.record(recipe).for_study(new_study())["params"] == trial.params


def test_the_papers_space_has_its_stages_and_its_fixed_values():
    recipes = sample(PAPERS)
    assert {r.branches[0].decomposers[0].name for r in recipes} == {"lifting", "mcwt"}
    assert {r.ranker and r.ranker.name for r in recipes if r.head.name == "svm"} == {
        None,
        "icomp_rfe",
    }
    assert {r.head.params["epochs"] for r in recipes if r.head.name == "resnet"} == {50}
    assert enqueued(PAPERS, PAPERS.params("mcwt → resnet"))[0].head.params == {"epochs": 50}


def test_python_a_settings_file_and_only_build_the_same_space(tmp_path):
    (tmp_path / "papers.toml").write_text(
        '[search]\nonly = ["lifting", "mcwt", "flatten", "icomp_rfe", "svm", "resnet"]\n'
        'optional = ["ranker"]\nparams.resnet.epochs = 50\n'
        "params.lifting.lambda1 = { low = 0.001, high = 1.0, log = true }\n"
    )
    catalog, problem = Registry().catalog, Problem.of(bump_data())
    assert Space.of(settings_for(tmp_path / "papers.toml").scope, catalog, problem) == PAPERS
    only = Space.of(settings_for(None, only="mcwt,svm").scope, catalog, problem)
    assert only == Space(decomposer="mcwt", head="svm") != Space(head="svm")


def test_a_spec_takes_optunas_distributions():
    given = {
        "a": FloatDistribution(0, 1, step=0.25),
        "b": IntDistribution(1, 64, log=True),
        "c": CategoricalDistribution([None, "x"]),
    }
    spec = Spec("mine", "classifier", "", "nowhere:Nothing", space=given)
    assert spec.space == {
        "a": Float(0, 1, step=0.25),
        "b": Int(1, 64, True),
        "c": Choice([None, "x"]),
    }
    heads = [recipe.head for recipe in sample(Space(head="mine", plugins=[spec]), 40)]
    assert {head.params["a"] for head in heads} == {0, 0.25, 0.5, 0.75, 1}
    assert {head.params["c"] for head in heads} == {None, "x"}


def test_a_stage_may_list_plain_estimators():
    space = Space(extractor="flatten", head=[LogisticRegression(), "svm"])
    assert {recipe.head.name for recipe in sample(space, 20)} == {"LogisticRegression", "svm"}


def test_a_name_that_the_study_has_used_otherwise_does_not_break_it():
    study = random_study()
    study.ask().suggest_categorical("classifier", ["forest"])
    recipe = PAPERS.suggest(trial := study.ask())
    assert trial.params["classifier#2"] == recipe.head.name
    study.enqueue_trial(PAPERS.params("mcwt → flatten → svm"))
    assert str(PAPERS.suggest(study.ask())) == "mcwt → flatten → svm"


def test_an_enqueued_key_that_has_no_effect_is_named():
    with pytest.warns(NoticeWarning, match="svn.C had no effect"):
        enqueued(PAPERS, {"svn.C": 3})


def test_the_defaults_that_specs_declare_are_their_classes():
    for spec in (spec for spec in Registry().catalog.values() if not spec.preset):
        actual = CATALOG.defaults(spec.name)
        assert spec.space.keys() <= spec.params.keys(), spec.name
        if spec.kind == "decomposer":
            assert {k: spec.params[k] for k in spec.space} == {k: actual[k] for k in spec.space}


def test_only_makes_its_kinds_mandatory_and_leaves_others_free():
    narrowed = space_for(only=("msvet", "svm_rfe"))
    recipes = sample(narrowed) + recipes_in(narrowed, read_portfolio(REGISTRY))
    assert {recipe.ranker.name for recipe in recipes} == {"svm_rfe"}
    assert {d.name for r in recipes for b in r.branches for d in b.decomposers} == {"msvet"}
    assert all(branch.decomposers for recipe in recipes for branch in recipe.branches)
    assert len({recipe.head.name for recipe in recipes}) > 1
    assert str(plainest(narrowed)) == "msvet → flatten → svm_rfe → ridge"


def test_fixed_values_and_ranges_bind_the_portfolio_and_the_sampler():
    narrowed = space_for(only=("svm",), params={"svm": {"kernel": "sigmoid", "C": Float(5, 6)}})
    for recipe in sample(narrowed, 10) + recipes_in(narrowed, read_portfolio(REGISTRY)):
        assert recipe.head.params["kernel"] == "sigmoid"
        assert 5 <= recipe.head.params["C"] <= 6


def test_a_recipe_that_breaks_the_users_values_is_not_allowed():
    narrowed = space_for(params={"svm": {"kernel": "linear"}, "prepare": {"normalise": "none"}})
    texts = [
        f"prepare(normalise={n}) → flatten → svm(kernel={k})"
        for n, k in [("none", "linear"), ("none", "cauchy"), ("cases", "linear")]
    ]
    assert [narrowed.allows(parse_recipe(t, CATALOG)) for t in texts] == [True, False, False]


def test_components_that_need_longer_series_are_skipped_with_the_reason():
    short = space_for(length=4)
    assert "needs 11 points" in short.skipped["shapelets"]
    assert not any("shapelets" in recipe.names for recipe in sample(short))


def test_a_third_partys_component_follows_the_cheap_part():
    assert "newcomer" in recipes_in(space_for(), read_portfolio(REGISTRY))[CHEAP_PART].names


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"extractor": "rockit"}, "Did you mean 'rocket'"),
        ({"extractor": "svm"}, "svm is a classifier"),
        ({"extractor": "rocket", "head": "fcn"}, "A network takes series"),
        ({"head": [None, "svm"]}, "but not a head"),
        ({"head": ["svm", "svr"]}, "which svm does not serve"),
        ({"params": {"C": 3}}, "as in svm.C"),
        ({"params": {"svm.kernal": Choice(["linear"])}}, "Did you mean 'kernel'"),
        ({"params": {"prepare.normalise": "always"}}, "always"),
        ({"head": "svm", "exclude": "svm"}, "both required and excluded"),
    ],
)
def test_a_space_that_cannot_work_is_refused(options, message):
    with pytest.raises(UserError, match=message):
        Space(**options)
