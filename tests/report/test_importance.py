import math
from concurrent.futures import Future
from dataclasses import replace

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter1d
from scipy.stats import ttest_1samp

from automl_ts.data import as_dataset
from automl_ts.pipeline.problem import Problem
from automl_ts.plugin import Spec
from automl_ts.plugin.bases import SeriesTransformer
from automl_ts.plugin.registry import Registry
from automl_ts.report.importance import Reading, batches, covariance_terms, measure, peaks
from automl_ts.report.page import render
from automl_ts.report.probing import Patch, thinned
from automl_ts.report.runs import with_importance
from automl_ts.run.result import Extent
from automl_ts.search.budget import Clock, budget_of
from automl_ts.search.pool import WorkerPool
from automl_ts.search.workers import InlineWorkers
from automl_ts.search.workers.process import WorkerLost
from automl_ts.validation.significance import paired_test
from tests.curves import mixtures
from tests.simulation import SimulatedWorkers, hang


def pool_for(result, plugins=(), timed=False, workers=None):
    workers = workers or InlineWorkers(1)
    budget = budget_of(60 if timed else None, getattr(workers, "clock", Clock()))
    return WorkerPool(workers, result.problem, Registry(plugins).catalog, budget, "cpu")


def bands(*arguments):
    return measure(*arguments).importance


def curves_with_a_bump(height, width, noise, seed=0):
    """Smooth curves of 250 points. The second class has a bump at 100, `width` at half height."""
    random, y = np.random.default_rng(seed), np.arange(100) % 2
    X = gaussian_filter1d(random.normal(size=(100, 250)), 10, mode="wrap")
    X = X / X.std() + noise * random.normal(size=X.shape)
    bump = height * 0.5 ** ((2 * (np.arange(250) - 100) / width) ** 2)
    return replace(as_dataset(X + y[:, None] * bump, y), axis=np.arange(250.0))


def extractor(trouble=None, cost=None):
    class Values(SeriesTransformer):
        def apply(self, X):
            if trouble:
                trouble()
            return X.reshape(len(X), -1)

    return Spec("values", "extractor", "The values", Values, cost=cost)


@pytest.fixture(scope="module")
def result(planted, fit_recipes):
    return fit_recipes(planted())


@pytest.fixture(scope="module")
def pair(planted, fit_recipes):
    """A model of two members, one of which a test may replace."""
    data = planted(cases=200)
    alone = [
        fit_recipes(data, f"{n} → ridge", plugins=[extractor()]) for n in ("values", "flatten")
    ]
    members = tuple(replace(one.model.members[0], weight=0.5) for one in alone)
    return replace(alone[0], model=replace(alone[0].model, members=members))


def test_the_paired_test_is_students_on_the_groups_means():
    rises = np.random.default_rng(0).normal(0.3, 1, size=(4, 36))
    means, chances = paired_test(rises, np.ones(36), np.arange(36) // 3)
    expected = ttest_1samp(rises.reshape(4, 12, 3).mean(axis=2), 0, axis=1, alternative="greater")
    np.testing.assert_allclose(chances, expected.pvalue)
    np.testing.assert_allclose(means, rises.mean(axis=1))


def test_values_are_covariances_scaled_to_the_whole_cases_correlation():
    whole, part, target = np.random.default_rng(0).normal(size=(3, 50))
    terms = covariance_terms(np.stack([whole, part])[..., None], target[:, None], np.ones(50))
    correlation, covariance = np.corrcoef(whole, target)[0, 1], np.cov([whole, part, target])[2]
    np.testing.assert_allclose(terms.mean(axis=1), correlation * covariance[:2] / covariance[0])


def test_each_case_is_read_once_by_a_fold_that_holds_it_out(planted):
    problem = Problem.of(replace(planted(), groups=np.arange(60) // 6))
    found = list(batches(problem, 100))
    assert sorted(np.concatenate([batch.rows for batch in found])) == list(range(60))
    assert all(np.isin(b.rows, problem.splits.folds[b.fold].held_out).all() for b in found)


@pytest.mark.parametrize("noise", [0, 0.1])
def test_a_narrow_band_is_narrowed_and_smooth_curves_give_no_other(fit_recipes, noise):
    result = with_importance(fit_recipes(curves_with_a_bump(0.5, 5, noise)))
    (band,) = result.importance
    assert band.start <= 100 <= band.end < band.start + 10
    far = [point for point in result.importance_curve if point.start > 120]
    assert np.mean([point.low <= 0 <= point.high for point in far]) > 0.7


def test_a_broad_band_is_found_by_its_level_and_stays_broad(fit_recipes):
    (band,) = with_importance(fit_recipes(curves_with_a_bump(2.5, 70, 0.3))).importance
    assert 65 < band.start < 100 < band.end < 135
    assert band.end - band.start >= 25


def test_a_number_is_traced_to_its_band(fit_recipes):
    random = np.random.default_rng(0)
    X, y = random.normal(size=(60, 64)), random.normal(size=60)
    X[:, 38:43] += np.outer(y, [2, 4, 5, 4, 2])
    data = as_dataset(X, y, task="regression")
    (band,) = with_importance(fit_recipes(data, "flatten → pls")).importance
    assert band.start <= data.axis[40] <= band.end


def test_channels_that_repeat_each_other_both_count(planted, fit_recipes):
    data = planted(channels=3)
    data.values[:, 0] = data.values[:, 2]
    found = with_importance(fit_recipes(data)).importance
    assert {band.channel for band in found} == {data.channels[0], data.channels[2]}


def test_a_planted_band_is_found_in_the_users_units(planted, fit_recipes):
    data = replace(planted(), axis=2000.0 - 10 * np.arange(64))
    top = with_importance(fit_recipes(data)).importance[0]
    assert 1540 <= top.start <= 1600 <= top.end <= 1660


def test_the_channel_is_found_despite_gaps_and_unequal_lengths(planted, fit_recipes):
    data = planted(channels=4)
    data.values[::3, :, 20] = data.values[0, 0] = np.nan
    cases = [case[:, : 64 - number % 3] for number, case in enumerate(data.values)]
    data = as_dataset(cases, data.labels)
    top = with_importance(fit_recipes(data)).importance[0]
    assert top.channel == data.channels[3]
    assert top.start <= data.axis[40] <= top.end
    assert top.channel_value > top.value


def test_a_channels_level_is_reported_over_the_whole_axis(fit_recipes):
    X, y = np.random.default_rng(0).normal(size=(60, 2, 40)) / 10, np.arange(60) % 2
    X[:, 1] += y[:, None]
    data = as_dataset(X, y)
    (band,) = with_importance(fit_recipes(data)).importance
    assert (band.channel, band.start, band.end) == (data.channels[1], *data.axis[[0, -1]])


def test_nothing_is_claimed_unless_the_model_beats_chance(result):
    lucky = replace(result, estimate=replace(result.estimate, low=0.49))
    measured = measure(lucky, pool_for(lucky))
    assert measured.importance == ()
    assert measured.importance_curve
    assert bands(replace(result, estimate=None), pool_for(result)) is None


def test_large_data_is_sampled_from_as_few_folds_as_hold_the_sample(planted):
    found = list(batches(Problem.of(planted(cases=500)), 150))
    assert {batch.fold for batch in found} == {0, 1}
    assert sum(len(batch.rows) for batch in found) == pytest.approx(150, abs=1)


def test_a_few_large_groups_are_all_sampled(planted):
    problem = Problem.of(replace(planted(cases=500), groups=np.arange(500) // 50))
    assert len(np.unique(np.concatenate([b.rows for b in batches(problem, 150)]) // 50)) == 10


def test_with_enough_time_everything_is_measured_as_it_is_without_a_limit(pair):
    workers = SimulatedWorkers()
    timed = measure(pair, pool_for(pair, [extractor()], True, workers), 30)
    untimed = measure(pair, pool_for(pair, [extractor()]))
    assert timed.extent == Extent(1.0, was_hurried=False)
    assert timed.tolerance.scores["none"] == pytest.approx(pair.estimate.value, abs=0.02)
    assert (timed.importance, timed.tolerance) == (untimed.importance, untimed.tolerance)
    assert timed.learning_curve == untimed.learning_curve is not None


def test_when_time_runs_out_what_was_measured_is_kept_and_called_partial(pair):
    workers = SimulatedWorkers()
    measured = measure(pair, pool_for(pair, [extractor()], True, workers), 2.2)
    assert workers.now < 2.3
    assert measured.tolerance.cases == 200
    assert (measured.extent, measured.learning_curve) == (Extent(1.0, was_hurried=True), None)


def test_a_member_that_fails_is_named_and_nothing_is_claimed(pair, notices):
    measured = measure(pair, pool_for(pair, [extractor(lambda: 1 / 0)]))
    assert (measured.importance, measured.tolerance) == (None, None)
    assert "values: ZeroDivisionError" in notices()[0]


def test_a_member_that_hangs_is_stopped_even_without_a_budget(pair):
    workers = SimulatedWorkers(slots=1)
    assert bands(pair, pool_for(pair, [extractor(hang)], workers=workers)) is None
    assert len(workers.hangs) == 1


def test_the_learning_curve_rises_where_cases_are_scarce_and_not_where_they_are_ample(fit_recipes):
    random = np.random.default_rng(0)
    X = random.normal(size=(100, 40))
    scarce = as_dataset(X, X @ random.normal(size=40), task="regression")
    curve = with_importance(fit_recipes(scarce, "flatten → ridge_regressor")).learning_curve
    assert curve.cases == (20, 40, 60, 80)
    assert curve.is_rising
    assert curve.scores == tuple(sorted(curve.scores, reverse=True))
    X, y = mixtures(300)
    ample = as_dataset(X, y + random.normal(size=300), task="regression")
    result = with_importance(fit_recipes(ample, "flatten → pls(components=3)"))
    assert not result.learning_curve.is_rising
    assert result.learning_curve.scores[-1] == pytest.approx(result.trials[0].score, rel=1e-3)


def test_the_learning_curve_leaves_out_whole_groups(planted):
    problem = Problem.of(replace(planted(), groups=np.arange(60) // 3))
    rows = thinned(problem, 0, 0.5)
    assert np.isin(rows, problem.splits.folds[0].trained).all()
    assert np.unique(rows // 3, return_counts=True)[1].tolist() == [3] * 8


def test_a_covariate_that_only_corrects_the_signal_is_important(fit_recipes):
    random, (X, y) = np.random.default_rng(0), mixtures(80)
    warmth, decoy = random.normal(size=80), random.choice(["a", "b"], 80)
    X += np.outer(warmth, np.exp(-0.5 * ((np.arange(60) - 30) / 4) ** 2))
    data = as_dataset(X, y, task="regression", covariates={"warmth": warmth, "decoy": decoy})
    result = with_importance(fit_recipes(data, "flatten + covariates(weight=1) → ridge_regressor"))
    assert result.covariate_importance == pytest.approx({"warmth": 0.9, "decoy": 0}, abs=0.2)
    assert "RMSE is worse without it" in render(result)


def test_a_hang_ends_with_the_time_allowed(pair):
    workers = SimulatedWorkers(slots=1)
    assert bands(pair, pool_for(pair, [extractor(hang)], True, workers), 3) is None
    assert 3 <= workers.now < 3.1


class Leaving(InlineWorkers):
    """Two workers, of which the first leaves the cluster during its first task."""

    def __init__(self):
        super().__init__(1)
        self.slots, self.present = 2, [0, 1]

    @property
    def usable(self):
        return self.present

    def submit(self, slot, task, threads=1, limit=math.inf):
        if slot:
            return super().submit(slot, task, threads)
        self.present, future = [1], Future()
        future.set_exception(WorkerLost("It left the cluster."))
        return future


@pytest.mark.parametrize("members", [1, 2])
def test_a_worker_that_leaves_costs_no_member(pair, members):
    calls = []
    result = replace(pair, model=replace(pair.model, members=pair.model.members[:members]))
    pool = pool_for(result, [extractor(lambda: calls.append(1))], workers=Leaving())
    top = bands(result, pool)[0]
    assert top.start <= 40 <= top.end
    assert len(calls) > 10


@pytest.mark.parametrize(
    ("lower_error", "higher_error", "expected"),
    [(0.01, 0.01, [5, 1]), (0.01, 0.06, [5, 1]), (0.01, 0.2, [1]), (0.06, 0.06, [])],
)
def test_the_highest_peak_is_not_passed_over_for_a_surer_one(lower_error, higher_error, expected):
    values = [0.1, 0.2, 0.1, 0.1, 0.1, 0.22, 0.1]
    errors = [0.01, lower_error, 0.01, 0.01, 0.01, higher_error, 0.01]
    curve = [
        Reading(Patch(0, range(place, place + 1)), value, error, freedom=100)
        for place, (value, error) in enumerate(zip(values, errors, strict=True))
    ]
    assert [peak.patch.window.start for peak in peaks(curve, len(curve))] == expected
