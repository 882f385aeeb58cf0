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
from automl_ts.report.importance.bands import measure
from automl_ts.report.importance.readings import covariance_terms
from automl_ts.report.importance.workload import batches
from automl_ts.run.reporting import with_importance
from automl_ts.run.result import Extent
from automl_ts.search.budget import Clock, budget_of
from automl_ts.search.pool import WorkerPool
from automl_ts.search.workers import InlineWorkers, WorkerLost
from automl_ts.validation.significance import paired_test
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


@pytest.fixture(scope="module")
def sound_bands(pair):
    """What the pair's second member gives alone."""
    sound = replace(pair, model=replace(pair.model, members=pair.model.members[1:]))
    found = bands(sound, pool_for(sound))
    assert found
    return found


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
    found = list(batches(problem))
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


@pytest.mark.parametrize("timed", [False, True])
def test_too_little_time_gives_none(result, timed):
    assert bands(result, pool_for(result, timed=timed), 0.01) is None


def test_an_untimed_limit_subsamples_by_declared_costs_and_repeats(pair):
    pair = replace(pair, model=replace(pair.model, members=pair.model.members[:1]))
    calls = []
    plugins = [extractor(lambda: calls.append(1), cost=lambda shape, params: 1.0)]
    first, second = (bands(pair, pool_for(pair, plugins), 15) for _ in range(2))
    limited = len(calls) / 2
    bands(pair, pool_for(pair, plugins))
    assert first == second
    assert first[0].start <= 40 <= first[0].end
    assert limited < (len(calls) - 2 * limited) / 2


@pytest.mark.parametrize("cheap_cost", [0.01, 1.0], ids=["ample cases", "the fewest cases"])
def test_a_part_of_the_model_is_known_as_a_part_and_has_no_tolerance(pair, cheap_cost):
    dear = Spec("dear", "extractor", "", extractor().target, cost=lambda shape, params: 1e4)
    plugins = [extractor(cost=lambda shape, params: cheap_cost), dear]
    cheap = pair.model.members[0]
    recipe = Registry(plugins).catalog.recipe("dear → ridge")
    other = replace(cheap, pipeline=replace(cheap.pipeline, recipe=recipe))
    pair = replace(pair, model=replace(pair.model, members=(cheap, other)))
    measured = measure(pair, pool_for(pair, plugins), 15)
    assert measured.importance
    assert (measured.extent, measured.tolerance) == (Extent(0.5, was_hurried=True), None)


def test_a_limit_makes_it_partial_only_if_it_costs_something(pair):
    pair = replace(pair, model=replace(pair.model, members=pair.model.members[:1]))
    pool = pool_for(pair, [extractor(cost=lambda shape, params: 1.0)])
    assert measure(pair, pool, 15).extent == Extent(1.0, was_hurried=True)
    assert measure(pair, pool, 1e6).extent == Extent(1.0, was_hurried=False)


def test_a_member_that_fails_is_left_out(pair, sound_bands):
    broken = [extractor(lambda: 1 / 0)]
    measured = measure(pair, pool_for(pair, broken))
    assert measured.importance == sound_bands
    assert (measured.extent, measured.tolerance) == (Extent(0.5, was_hurried=False), None)
    lone = replace(pair, model=replace(pair.model, members=pair.model.members[:1]))
    assert bands(lone, pool_for(lone, broken)) is None


def test_a_member_that_hangs_is_stopped_and_left_out(pair, sound_bands):
    workers = SimulatedWorkers(slots=1)
    assert bands(pair, pool_for(pair, [extractor(hang)], workers=workers)) == sound_bands
    assert len(workers.hangs) == 2


def test_a_hang_ends_with_the_time_allowed(pair):
    workers = SimulatedWorkers(slots=1)
    assert bands(pair, pool_for(pair, [extractor(hang)], True, workers), 3) is None
    assert 2.7 < workers.now <= 3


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
