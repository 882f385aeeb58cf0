from dataclasses import replace
from typing import ClassVar

import numpy as np
import pytest

from automl_ts.data import as_dataset
from automl_ts.pipeline.cache import Cache
from automl_ts.pipeline.fitter import Fitter
from automl_ts.pipeline.timing import StepError
from automl_ts.plugin import Spec
from automl_ts.plugin.bases import Ranker, SeriesTransformer
from automl_ts.plugin.registry import Registry
from automl_ts.search.folds import pose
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
    problem = pose(bump_data(classes=3, strength=1.5))
    probabilities = validate(problem, text).probabilities
    for fold in range(5):
        pipeline = Fitter(problem, CATALOG).fit(CATALOG.recipe(text), fold)
        rows = np.flatnonzero(problem.folds.of_case == fold)
        alone = pipeline.predict_proba(problem.data.take(rows))
        np.testing.assert_allclose(probabilities[rows], alone, atol=2e-3)


@pytest.mark.parametrize("text", ["flatten → anova(keep=3) → svm", "scattering → ridge"])
def test_a_folds_labels_do_not_reach_its_predictions(text):
    problem = pose(bump_data())
    held = problem.folds.of_case == 0
    flipped = replace(problem, y=np.where(held, 1 - problem.y, problem.y))
    before, after = (validate(p, text).probabilities for p in (problem, flipped))
    np.testing.assert_array_equal(before[held], after[held])
    assert not np.allclose(before[~held], after[~held])


def test_a_shareable_step_is_fitted_once_without_labels():
    fitter = Fitter(pose(bump_data()), CATALOG)
    for text in ("shared → flatten → ridge", "shared → flatten → svm"):
        fitter.validate(CATALOG.recipe(text))
        fitter.fit(CATALOG.recipe(text))
    assert [(cases, y) for cases, y, _ in Spy.fits] == [(30, None)]


def test_any_other_step_is_fitted_in_each_fold_and_told_the_groups():
    validate(pose(as_dataset(*bumps(cases=40), np.arange(40) // 4)), "supervised → flatten → ridge")
    assert [(cases, len(set(groups))) for cases, _, groups in Spy.fits] == [(32, 8)] * 5


def test_nothing_is_fitted_on_cognition_rows():
    problem = pose(bump_data(), cognition=0.2)
    Fitter(problem, CATALOG).fit(CATALOG.recipe("shared → supervised → flatten → ridge"))
    assert [cases for cases, _, _ in Spy.fits] == [24, 24]


def test_a_subsample_trains_on_its_share_of_the_cases_beside_a_holdout():
    validate(pose(bump_data(cases=2500)), "prepare(cases=400) → supervised → flatten → ridge")
    assert [cases for cases, _, _ in Spy.fits] == [320]


def test_one_ranking_serves_every_keep():
    fitter = Fitter(pose(bump_data()), CATALOG)
    recipes = [CATALOG.recipe(f"flatten → counting(keep={keep}) → ridge") for keep in (2, 7)]
    assert [fitter.validate(recipe).variables for recipe in recipes] == [2, 7]
    assert CountingRanker.fits == [24] * 5


def test_a_failure_names_its_step():
    with pytest.raises(StepError, match=r"^blank: .*NaN"):
        validate(pose(bump_data()), "blank → flatten → ridge")


def test_the_cache_forgets_the_least_recently_used():
    cache = Cache(capacity=160)
    for key in "abac":
        cache.get(key, lambda: np.zeros(10))
    cache.get("huge", lambda: np.zeros(100))
    assert cache.keys() == {"a", "c"}
