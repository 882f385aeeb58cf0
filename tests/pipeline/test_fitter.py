from dataclasses import replace
from typing import ClassVar

import numpy as np
import pytest

from automl_ts.data import as_dataset
from automl_ts.errors import ComponentError
from automl_ts.pipeline.cache import Cache
from automl_ts.pipeline.fitter import Fitter
from automl_ts.pipeline.problem import Problem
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


CATALOG = Registry(
    [
        Spec("supervised", "decomposer", "", Spy),
        Spec("shared", "decomposer", "", Spy, shareable=True),
        Spec("counting", "ranker", "", CountingRanker),
        Spec("blank", "decomposer", "", Blank),
    ]
).catalog


@pytest.fixture(autouse=True)
def forget_fits():
    Spy.fits.clear()
    CountingRanker.fits.clear()


def validate(problem, text):
    return Fitter(problem, CATALOG).validate(CATALOG.recipe(text))


@pytest.mark.parametrize(
    "text",
    [
        "flatten → ridge",
        "(difference → scattering) + flatten + shapelets(count=50) → ridge",
        "mcwt → flatten → anova(keep=4) → svm",
        "prepare(cases=20) → flatten → ridge",
    ],
)
def test_out_of_fold_probabilities_equal_each_folds_own_pipeline(text):
    problem = Problem.of(bump_data(classes=3, strength=1.5))
    probabilities = validate(problem, text).outputs
    for fold in range(5):
        pipeline = Fitter(problem, CATALOG).fit(CATALOG.recipe(text), fold)
        rows = problem.splits.folds[fold].held_out
        alone = pipeline.outputs(problem.data.take(rows), problem.task)
        np.testing.assert_allclose(probabilities[rows], alone, atol=2e-3)


def with_the_first_fold_flipped():
    problem = Problem.of(bump_data())
    held = problem.splits.fold_of(30) == 0
    return problem, replace(problem, y=np.where(held, 1 - problem.y, problem.y)), held


@pytest.mark.parametrize(
    ("text", "noise"),
    [
        ("flatten → anova(keep=3) → svm", 0),
        ("scattering → ridge", 0),
        # Its one fit draws other partners among the training cases, as another seed would.
        ("shapelets(count=1000) → ridge", 0.02),
    ],
)
def test_a_folds_labels_do_not_reach_its_predictions(text, noise):
    *problems, held = with_the_first_fold_flipped()
    before, after = (validate(problem, text).outputs for problem in problems)
    assert np.abs(before - after)[held].max() <= noise < np.abs(before - after)[~held].max()


def test_a_fold_uses_no_shapelet_that_owes_anything_to_a_case_it_does_not_train_on():
    problem = Problem.of(bump_data())
    with_a_gap = Splits((Fold(np.arange(18), np.arange(24, 30)),), np.arange(30), "time", "")
    fitter = Fitter(replace(problem, splits=with_a_gap), CATALOG)
    pipeline = fitter.fit(CATALOG.recipe("shapelets(count=200) → ridge"), 0)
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


def test_a_shareable_step_is_fitted_once_without_labels():
    fitter = Fitter(Problem.of(bump_data()), CATALOG)
    for text in ("shared → flatten → ridge", "shared → flatten → svm"):
        fitter.validate(CATALOG.recipe(text))
        fitter.fit(CATALOG.recipe(text))
    assert [(cases, y) for cases, y, _ in Spy.fits] == [(30, None)]


def test_any_other_step_is_fitted_in_each_fold_and_told_the_groups():
    validate(
        Problem.of(as_dataset(*bumps(cases=40), np.arange(40) // 4)), "supervised → flatten → ridge"
    )
    assert [(cases, len(set(groups))) for cases, _, groups in Spy.fits] == [(32, 8)] * 5


def test_nothing_is_fitted_on_cognition_rows():
    problem = Problem.of(bump_data(), cognition=0.2)
    Fitter(problem, CATALOG).fit(CATALOG.recipe("shared → supervised → flatten → ridge"))
    assert [cases for cases, _, _ in Spy.fits] == [24, 24]


def test_a_subsample_trains_on_its_share_of_the_cases_beside_a_holdout():
    validate(Problem.of(bump_data(cases=2500)), "prepare(cases=400) → supervised → flatten → ridge")
    assert [cases for cases, _, _ in Spy.fits] == [pytest.approx(320, abs=20)]


def test_one_ranking_serves_every_keep():
    fitter = Fitter(Problem.of(bump_data()), CATALOG)
    recipes = [CATALOG.recipe(f"flatten → counting(keep={keep}) → ridge") for keep in (2, 7)]
    assert [fitter.validate(recipe).variables for recipe in recipes] == [2, 7]
    assert CountingRanker.fits == [24] * 5


def test_a_failure_names_its_step():
    with pytest.raises(ComponentError, match=r"^blank: .*NaN"):
        validate(Problem.of(bump_data()), "blank → flatten → ridge")


def test_the_cache_forgets_the_least_recently_used():
    cache = Cache(capacity=160)
    for key in "abac":
        cache.get(key, lambda: np.zeros(10))
    cache.get("huge", lambda: np.zeros(100))
    assert cache.keys() == {"a", "c"}
