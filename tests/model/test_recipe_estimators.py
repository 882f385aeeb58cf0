import numpy as np
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, cross_val_predict
from sklearn.utils.estimator_checks import parametrize_with_checks

from automl_ts import AutoClassifier, RecipeClassifier, RecipeRegressor, UserError, load
from automl_ts.data import as_dataset
from automl_ts.pipeline.fitter import Fitter
from automl_ts.pipeline.problem import Problem
from automl_ts.pipeline.recipe import parse_recipe
from automl_ts.plugin.registry import Registry
from tests.curves import bumps, mixtures

pytestmark = pytest.mark.filterwarnings("ignore::automl_ts.NoticeWarning")

CATALOG = Registry().catalog
NETWORK = "(epochs=3, width=0.125)"


@parametrize_with_checks(
    [RecipeClassifier("flatten → ridge"), RecipeRegressor("flatten → ridge_regressor")]
)
def test_they_are_scikit_learn_estimators(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "text",
    [
        "rocket(features=840) → ridge",
        "prepare(normalise=cases, copies=2) → hydra(groups=4) → ridge(kernel=cauchy)",
        "(difference → dictionary(dictionaries=4)) + shapelets(count=60) + quantiles → svm",
        "prepare(cases=20, length=pad) → scattering(depth=1) → extra_trees(trees=16)",
        "prepare(normalise=none) → mcwt → flatten → icomp_rfe(keep=4) → svm",
        "chemometric(scatter=msc) → flatten → anova(keep=8) → pls_da",
        f"lifting(channels=4) → fcn{NETWORK}",
        "flatten + covariates(weight=0.5) → ridge",
        "dwt → region(scaling=auto) → pls",
        "rocket(features=840) + covariates → svr",
        f"spectrum → resnet_regressor{NETWORK}",
    ],
)
def test_cross_validating_the_estimator_on_a_runs_folds_gives_the_trials_outputs(text):
    recipe, random = parse_recipe(text, CATALOG), np.random.default_rng(0)
    has_classes = CATALOG[recipe.head.name].kind == "classifier"
    X, y = bumps(cases=40, channels=2, classes=3, strength=2)
    X = [case[:, : 32 - number % 3] * [[1], [50]] for number, case in enumerate(X)]
    y = y if has_classes else 100 + y + random.normal(0, 0.1, 40)
    covariates = {"heat": y + random.normal(size=40), "site": random.choice(["a", "b"], 40)}
    weights = 1 + (np.arange(40) % 4 == 0)
    data = as_dataset(X, y, np.arange(40) // 2, covariates=covariates, sample_weight=weights)
    problem = Problem.of(data, seed=3)
    outputs = Fitter(problem, CATALOG, device="cpu").validate(recipe).outputs

    kind = RecipeClassifier if has_classes else RecipeRegressor
    estimator = kind(text, random_state=3, device="cpu")
    for trained, held_out in problem.splits.folds:
        fitted = clone(estimator).fit(data.take(trained), groups=problem.groups[trained])
        if has_classes:
            found, expected = fitted.predict_proba(data.take(held_out)), outputs
        else:
            found, expected = fitted.predict(data.take(held_out)), problem.task.predictions(outputs)
        np.testing.assert_allclose(found, expected[held_out], atol=1e-3)


def test_a_search_is_reproduced_by_scikit_learns_own_cross_validation():
    X, y = bumps(strength=1.5)
    auto = AutoClassifier(recipe="rocket(features=840) → svm", in_process=True, random_state=5)
    result, (member,) = auto.fit(X, y).result_, auto.members_
    folds = result.problem.splits.folds
    outputs = cross_val_predict(member, X, y, cv=folds, method="predict_proba")
    np.testing.assert_allclose(outputs, result.trials[0].outputs, atol=1e-3)
    np.testing.assert_allclose(clone(member).fit(X, y).predict_proba(X), auto.predict_proba(X))


def test_the_members_of_a_search_add_up_to_its_model():
    X, y = bumps(strength=1)
    auto = AutoClassifier(trials=3, only=["flatten"], in_process=True).fit(X, y)
    assert len(auto.members_) > 1
    blend = sum(member.weight_ * member.predict_proba(X) for member in auto.members_)
    np.testing.assert_allclose(blend, auto.predict_proba(X))


def test_nested_parameters_are_written_into_the_recipe():
    model = RecipeClassifier("(difference → flatten) + (difference → quantiles) → svm(C=2)")
    assert model.get_params()["svm__C"] == 2
    assert model.get_params()["difference-2__order"] == 1
    changes = {"difference-2__order": np.int64(2), "prepare__normalise": "none", "svm__C": 5}
    assert clone(model.set_params(**changes)).recipe == (
        "prepare(normalise='none') → (difference → flatten) + (difference(order=2) → quantiles)"
        " → svm(C=5)"
    )
    steps = model.fit(*bumps()).named_steps
    assert (steps["difference-1"].order, steps["difference-2"].order, steps.svm.C) == (1, 2, 5)


@pytest.mark.parametrize(
    ("key", "value", "reason"),
    [
        ("smv__C", 1, "Did you mean 'svm'"),
        ("svm__gamma", 1, "no svm parameter 'gamma'"),
        ("svm__C", object(), "Cannot read the recipe"),
        ("prepare__normalise", "all", "way to prepare"),
    ],
)
def test_a_wrong_nested_parameter_is_refused(key, value, reason):
    with pytest.raises(UserError, match=reason):
        RecipeClassifier("flatten → svm").set_params(**{key: value})


def test_a_grid_search_tunes_a_step():
    grid = {"pls__components": np.array([1, 3])}
    search = GridSearchCV(RecipeRegressor("region → pls"), grid, cv=3).fit(*mixtures())
    assert search.best_estimator_.named_steps["pls"].components_ == 3


def test_a_step_can_be_given_its_own_input():
    X, y = bumps()
    model = RecipeClassifier("difference → dwt → flatten → ridge").fit(1000 + 7 * X, y)
    expected = np.diff(X) / X.std()
    np.testing.assert_allclose(model.input_of("dwt", 1000 + 7 * X), expected, atol=1e-5)


@pytest.mark.parametrize(
    "text",
    [
        *(f"flatten → {head}" for head in ("ridge", "svm", "pls_da", "extra_trees(trees=24)")),
        *(f"flatten → {head}" for head in ("ridge_regressor", "svr", "pls")),
        "flatten → extra_trees_regressor(trees=24)",
        "fcn(epochs=5, width=0.125)",
        "fcn_regressor(epochs=5, width=0.125)",
    ],
)
def test_every_head_follows_the_heavier_of_two_labels_that_contradict_each_other(text):
    X, y = bumps(cases=16, length=16, strength=5)
    has_classes = CATALOG[parse_recipe(text, CATALOG).head.name].kind == "classifier"
    model = (RecipeClassifier if has_classes else RecipeRegressor)(text, device="cpu")
    for weights, expected in (([2.6, 0.5], y), ([0.5, 2.6], 1 - y)):
        model.fit(np.r_[X, X], np.r_[y, 1 - y], sample_weight=np.repeat(weights, 16))
        assert np.mean((model.predict(X) > 0.5) == expected) > 0.85


def test_weights_reach_a_searchs_scores():
    X, y = bumps(cases=40, strength=6)
    wrong = np.arange(40) % 5 == 0
    auto = AutoClassifier(recipe="flatten → ridge", in_process=True)
    plain, weighted = (
        clone(auto).fit(X, np.where(wrong, 1 - y, y), sample_weight=weights).estimate_.value
        for weights in (None, np.where(wrong, 0, 1))
    )
    assert plain < 0.85 < 0.95 < weighted


def test_covariates_are_used_saved_and_required(tmp_path):
    X, y = mixtures(cases=60)
    random = np.random.default_rng(1)
    given = {"heat": random.normal(20, 5, 60), "line": random.choice(["a", "b", "c"], 60)}
    y = y + 0.5 * given["heat"] + 4 * (given["line"] == "b")
    RecipeRegressor("region + covariates → ridge_regressor").fit(X, y, covariates=given).save(
        tmp_path
    )
    new = {"line": ["a", "b", "a"], "heat": [20, 20, 24]}
    answers = load(tmp_path).predict(X[[0, 0, 0]], covariates=new)
    np.testing.assert_allclose(answers[1:] - answers[0], [4, 2], atol=0.1)
    odd = {"line": ["a", "z", "", "a", "a"], "heat": [21, 20, 20, np.nan, 200]}
    table = load(tmp_path).predict_frame(X[:5], covariates=odd)
    assert [reason.rpartition(" ")[2] for reason in table.reason.fillna("")] == [
        *("", "'line'", "'line'", "'heat'", "'heat'")
    ]
    with pytest.raises(UserError, match="needs the covariates"):
        load(tmp_path).predict(X)


@pytest.mark.parametrize(
    ("text", "beside", "reason"),
    [
        ("flatten → pls", {}, "pls, which is not for classification"),
        ("flatten → ridge", {"covariates": np.ones((30, 1))}, "uses no covariates"),
        ("flatten + covariates → ridge", {}, "the data has none"),
        ("flatten → ridge", {"sample_weight": -np.ones(30)}, "not negative"),
    ],
)
def test_a_recipe_that_does_not_suit_the_data_is_refused(text, beside, reason):
    with pytest.raises(UserError, match=reason):
        RecipeClassifier(text).fit(*bumps(), **beside)
