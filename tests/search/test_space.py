import pytest

from automl_ts import UserError
from automl_ts.pipeline.problem import Problem
from automl_ts.plugin import Choice, Float, Spec
from automl_ts.plugin.registry import Registry
from automl_ts.search.encoding import draw, encode
from automl_ts.search.journal import new_study
from automl_ts.search.plan import CHEAP_PART, recipes_in
from automl_ts.search.sampler import Sampler
from automl_ts.search.scope import Scope
from automl_ts.search.space import Space
from tests.curves import bump_data

REGISTRY = Registry([Spec("newcomer", "extractor", "", "nowhere:Nothing")])


def space(length=64, **scope):
    return Space(REGISTRY.catalog, Scope(**scope), Problem.of(bump_data(length=length)))


def sample(space, count=60):
    sampler = Sampler(space, 0, [])
    return [sampler.ask(number, attempt=9)[0] for number in range(count)]


def test_every_sampled_recipe_is_valid_and_reads_back():
    recipes = sample(space(), 100)
    assert all(REGISTRY.catalog.recipe(str(recipe)) == recipe for recipe in recipes)
    assert {len(recipe.branches) for recipe in recipes} == {1, 2}
    assert {recipe.branches[0].extractor is None for recipe in recipes} == {True, False}


def test_encoding_a_recipe_gives_the_parameters_that_draw_it():
    everything = space()
    for recipe in sample(everything, 20):
        study = new_study()
        study.enqueue_trial(encode(everything, recipe)[0])
        assert draw(everything, study.ask()) == recipe


def test_only_makes_its_kinds_mandatory_and_leaves_others_free():
    narrowed = space(only=("msvet", "svm_rfe"))
    recipes = sample(narrowed) + recipes_in(narrowed, REGISTRY.portfolio)
    assert {recipe.ranker.name for recipe in recipes} == {"svm_rfe"}
    assert {d.name for r in recipes for b in r.branches for d in b.decomposers} == {"msvet"}
    assert all(branch.decomposers for recipe in recipes for branch in recipe.branches)
    assert len({recipe.head.name for recipe in recipes}) > 1
    plainest = narrowed.plainest_with(REGISTRY.catalog["msvet"])
    assert str(plainest) == "msvet → flatten → svm_rfe → ridge"


def test_fixed_values_and_ranges_bind_the_portfolio_and_the_sampler():
    narrowed = space(only=("svm",), params={"svm": {"kernel": "sigmoid", "C": Float(5, 6)}})
    for recipe in sample(narrowed, 10) + recipes_in(narrowed, REGISTRY.portfolio):
        assert recipe.head.params["kernel"] == "sigmoid"
        assert 5 <= recipe.head.params["C"] <= 6


def test_a_recipe_that_breaks_the_scopes_values_is_not_allowed():
    narrowed = space(params={"svm": {"kernel": "linear"}, "prepare": {"normalise": "none"}})
    texts = [
        f"prepare(normalise={n}) → flatten → svm(kernel={k})"
        for n, k in [("none", "linear"), ("none", "cauchy"), ("cases", "linear")]
    ]
    assert [narrowed.allows(REGISTRY.catalog.recipe(t)) for t in texts] == [True, False, False]


def test_components_that_need_longer_series_are_skipped_with_the_reason():
    short = space(length=4)
    assert "needs 11 points" in short.skipped["shapelets"]
    assert not any("shapelets" in recipe.names for recipe in sample(short))


def test_a_third_partys_component_follows_the_cheap_part():
    assert "newcomer" in recipes_in(space(), REGISTRY.portfolio)[CHEAP_PART].names


@pytest.mark.parametrize(
    ("scope", "message"),
    [
        ({"only": ("rockit",)}, "Did you mean 'rocket'"),
        ({"only": ("rocket", "fcn")}, "A network takes series"),
        ({"params": {"svm": {"kernal": Choice(["linear"])}}}, "Did you mean 'kernel'"),
        ({"params": {"prepare": {"normalise": "always"}}}, "always"),
        ({"sampler": "grid"}, "A grid cannot go through the real numbers"),
        ({"only": ("svm",), "exclude": ("svm",)}, "both required and excluded"),
    ],
)
def test_a_scope_that_cannot_work_is_refused(scope, message):
    with pytest.raises(UserError, match=message):
        space(**scope)
