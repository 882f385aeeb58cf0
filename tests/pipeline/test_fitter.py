from dataclasses import replace
from typing import ClassVar

import numpy as np
import pytest

from automl_ts.data import as_dataset
from automl_ts.errors import ComponentError
from automl_ts.pipeline import graph
from automl_ts.pipeline.fitter import Cache, Fitter
from automl_ts.pipeline.problem import Problem
from automl_ts.pipeline.recipe import parse_recipe
from automl_ts.plugin import Spec
from automl_ts.plugin.bases import Ranker, SeriesTransformer
from automl_ts.plugin.registry import Registry
from automl_ts.validation import Fold, Splits
from tests.curves import bump_data, bumps


class Spy(SeriesTransformer):
    fits: ClassVar[list] = []

    def learn(self, X, y, context):
        self.fits.append((len(X), y, context.groups))

    def apply(self, X):
        return X


class CountingRanker(Ranker):
    fits: ClassVar[list] = []

    def order(self, X, y, context):
        self.fits.append(len(X))
        return np.arange(X.shape[1])


class Blank(SeriesTransformer):
    def apply(self, X):
        return X * np.nan


class Whitener(SeriesTransformer):
    scaled = True

    def learn(self, X, y, context):
        self.spread_ = X[:, 0].std(axis=0)

    def apply(self, X):
        return X[:, 0] / self.spread_


CATALOG = Registry(
    [
        Spec("supervised", "decomposer", "", Spy),
        Spec("shared", "decomposer", "", Spy, shareable=True),
        Spec("once", "decomposer", "", Spy, shareable=True, fit_once=True),
        Spec("whitener", "extractor", "", Whitener, shareable=True),
        Spec("counting", "ranker", "", CountingRanker),
        Spec("blank", "decomposer", "", Blank),
    ]
).catalog


@pytest.fixture(autouse=True)
def forget_fits():
    Spy.fits.clear()
    CountingRanker.fits.clear()


@pytest.fixture
def as_if_large(monkeypatch):
    monkeypatch.setattr(graph, "EXACT_VALUES", 0)


def validate(problem, text):
    return Fitter(problem, CATALOG).validate(parse_recipe(text, CATALOG))


@pytest.mark.parametrize(
    "text",
    [
        "flatten → ridge",
        "(difference → scattering) + flatten + shapelets(count=50) → ridge",
        "mcwt → flatten → anova(keep=4) → svm",
        "prepare(cases=20) → flatten → ridge",
        "prepare(cases=20, copies=1) → hydra(groups=4) + quantiles → anova → svm",
    ],
)
def test_out_of_fold_probabilities_equal_each_folds_own_pipeline(text, as_if_large):
    problem = Problem.of(bump_data(classes=3, strength=1.5))
    probabilities = validate(problem, text).outputs
    for fold in range(5):
        pipeline = Fitter(problem, CATALOG).fit(parse_recipe(text, CATALOG), fold)
        rows = problem.splits.folds[fold].held_out
        alone = pipeline.outputs(problem.data.take(rows), problem.task)
        np.testing.assert_allclose(probabilities[rows], alone, atol=2e-3)


def with_the_first_fold_flipped():
    problem = Problem.of(bump_data())
    held = problem.splits.fold_of(30) == 0
    return problem, replace(problem, y=np.where(held, 1 - problem.y, problem.y)), held


@pytest.mark.parametrize(
    "text", ["flatten → anova(keep=3) → svm", "scattering → ridge", "shapelets(count=100) → ridge"]
)
def test_a_folds_labels_do_not_reach_its_predictions(text):
    *problems, held = with_the_first_fold_flipped()
    before, after = (validate(problem, text).outputs for problem in problems)
    assert np.abs(before - after)[held].max() == 0 < np.abs(before - after)[~held].max()


def change_in_the_other_held_out_cases(text, channels=1, gain=30):
    """Make half of the first fold ever louder, and return how far the other half's answers move."""
    problem, outputs = Problem.of(bump_data(cases=60, channels=channels, strength=1.5)), []
    loud, others = np.array_split(problem.splits.folds[0].held_out, 2)
    for factor in (gain, -2 * gain):
        values = problem.data.values.copy()
        values[loud, 0, 4:12] *= factor
        changed = replace(problem, data=replace(problem.data, values=values))
        outputs.append(validate(changed, text).outputs)
    before, after = outputs
    assert np.abs(before - after)[loud].max() > 0.01
    return np.abs(before - after)[others].max()


@pytest.mark.parametrize(
    "text",
    [
        "flatten → ridge",
        "flatten → anova(keep=20) → svm",
        "(chemometric(scatter=msc) → rocket(features=840)) + hydra(groups=4) → ridge",
        "prepare(copies=1) → dictionary(dictionaries=4) + shapelets(count=50) → ridge",
        "whitener → ridge",
    ],
)
def test_a_folds_values_do_not_reach_the_predictions_of_its_other_cases(text):
    assert change_in_the_other_held_out_cases(text) < 1e-5


@pytest.mark.parametrize(
    ("text", "channels", "gain"),
    [("whitener → ridge", 1, 2), ("rocket(features=840) → ridge", 3, 30)],
    ids=["a plugin that learns from values", "a fold with a loud channel"],
)
def test_large_data_shares_no_fit_that_would_leak(text, channels, gain, as_if_large):
    assert change_in_the_other_held_out_cases(text, channels, gain) < 1e-5


def test_a_shared_extractor_is_scaled_by_each_folds_training_cases(as_if_large):
    problem = Problem.of(bump_data(cases=60))
    pipeline = Fitter(problem, CATALOG).fit(parse_recipe("hydra(groups=4) → ridge", CATALOG), 0)
    (branch,), trained = pipeline.branches, problem.data.take(problem.splits.folds[0].trained)
    series = branch.up_to(branch.stages[0]).transform(trained, {})
    own = CATALOG.build(pipeline.recipe.branches[0].extractor, seed=0).fit(series)
    np.testing.assert_allclose(branch.extractor.scale_, own.scale_, rtol=1e-3)
    np.testing.assert_allclose(branch.transform(trained, {}).mean(axis=0), 0, atol=1e-4)


def test_a_fold_uses_no_shapelet_that_owes_anything_to_a_case_it_does_not_train_on(as_if_large):
    problem = Problem.of(bump_data())
    with_a_gap = Splits((Fold(np.arange(18), np.arange(24, 30)),), np.arange(30), "time", "")
    fitter = Fitter(replace(problem, splits=with_a_gap), CATALOG)
    pipeline = fitter.fit(parse_recipe("shapelets(count=200) → ridge", CATALOG), 0)
    allowed = pipeline.branches[0].extractor.features_without(np.arange(18, 30))
    assert 0 < pipeline.variables == allowed.sum() < len(allowed) / 2


def test_a_case_that_is_held_out_twice_gets_the_mean_of_its_outputs():
    problem, rows = Problem.of(bump_data(strength=1)), np.arange(30)
    folds = Fold(rows[:20], rows[20:]), Fold(rows[10:25], rows[25:])
    first, second, both = (
        validate(replace(problem, splits=Splits(some, rows, "", "")), "flatten → ridge").outputs
        for some in (folds[:1], folds[1:], folds)
    )
    np.testing.assert_allclose(both, np.r_[first[:5], (first[5:] + second) / 2], atol=1e-6)


@pytest.mark.parametrize(("name", "fits"), [("once", 1), ("shared", 6)])
def test_on_large_data_only_a_step_that_says_so_is_fitted_once(name, fits, as_if_large):
    fitter = Fitter(Problem.of(bump_data(cases=60)), CATALOG)
    for head in ("ridge", "svm"):
        fitter.validate(recipe := parse_recipe(f"{name} → quantiles → {head}", CATALOG))
        fitter.fit(recipe)
    assert [y for _, y, _ in Spy.fits] == [None] * fits


@pytest.mark.parametrize("large", [False, True])
def test_the_graph_knows_what_is_left_to_fit(large, monkeypatch):
    monkeypatch.setattr(graph, "EXACT_VALUES", 0 if large else 10**9)
    fitter, recipe = (
        Fitter(Problem.of(bump_data()), CATALOG),
        parse_recipe("quantiles → ridge", CATALOG),
    )
    compiled = graph.StageGraph.for_problem(recipe, CATALOG, fitter.problem, lambda step: ["gram"])

    def pending(folds):
        return [times for _, times in compiled.pending(fitter.cache.keys(), folds)]

    assert pending(range(5)) == [1 if large else 5, 5]
    fitter.validate(recipe, folds=[0, 1])
    assert pending(range(5)) == [0 if large else 3, 5]
    assert pending([None]) == [0 if large else 1, 1]


def test_any_other_step_is_fitted_in_each_fold_and_told_the_groups():
    validate(
        Problem.of(as_dataset(*bumps(cases=40), np.arange(40) // 4)), "supervised → flatten → ridge"
    )
    assert [(cases, len(set(groups))) for cases, _, groups in Spy.fits] == [(32, 8)] * 5


def test_nothing_is_fitted_on_cognition_rows():
    problem = Problem.of(bump_data(), cognition=0.2)
    Fitter(problem, CATALOG).fit(parse_recipe("shared → supervised → flatten → ridge", CATALOG))
    assert [cases for cases, _, _ in Spy.fits] == [24, 24]


def test_a_subsample_trains_on_the_asked_number_of_cases_beside_a_holdout():
    validate(Problem.of(bump_data(cases=2500)), "prepare(cases=400) → supervised → flatten → ridge")
    assert [cases for cases, _, _ in Spy.fits] == [400]


def test_one_ranking_serves_every_keep():
    fitter = Fitter(Problem.of(bump_data()), CATALOG)
    recipes = [parse_recipe(f"flatten → counting(keep={keep}) → ridge", CATALOG) for keep in (2, 7)]
    assert [fitter.validate(recipe).variables for recipe in recipes] == [2, 7]
    assert CountingRanker.fits == [24] * 5


def test_a_failure_names_its_step():
    with pytest.raises(ComponentError, match=r"^blank: .*NaN"):
        validate(Problem.of(bump_data()), "blank → flatten → ridge")


def test_the_cache_forgets_old_and_large_values_first():
    cache = Cache(capacity=170)
    cache.get("small", lambda: np.zeros(1))
    for key in "abac":
        cache.get(key, lambda: np.zeros(10))
    cache.get("huge", lambda: np.zeros(100))
    assert cache.keys() == {"small", "a", "c"}
