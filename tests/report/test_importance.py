import math
from concurrent.futures import Future
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.stats import ttest_1samp

from automl_ts.data import as_dataset
from automl_ts.plugin import Spec
from automl_ts.plugin.bases import SeriesTransformer
from automl_ts.plugin.registry import Registry
from automl_ts.report import survey
from automl_ts.report.importance import measure, paired_test
from automl_ts.report.workload import batches
from automl_ts.run.reporting import with_importance
from automl_ts.search.crew import Crew
from automl_ts.search.folds import pose
from automl_ts.workers import dispatcher
from automl_ts.workers.base import WorkerLost
from automl_ts.workers.inline import InlineWorkers


def crew_for(result, plugins=(), timed=False, workers=None):
    catalog = Registry(plugins).catalog
    return Crew(workers or InlineWorkers(1), result.problem, catalog, device="cpu", timed=timed)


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
    bands = measure(sound, crew_for(sound))
    assert bands
    return bands


@pytest.fixture
def clock(monkeypatch):
    """Time passes only while a dispatcher waits for tasks that have not ended."""
    clock = SimpleNamespace(now=0.0, monotonic=lambda: clock.now)

    def wait(futures, seconds, _):
        clock.now += 0 if any(future.done() for future in futures) else seconds

    monkeypatch.setattr(dispatcher, "wait", wait)
    for module in (dispatcher, survey):
        monkeypatch.setattr(module, "time", clock)
    return clock


def test_the_paired_test_is_students_on_the_groups_means():
    rises = np.random.default_rng(0).normal(0.3, 1, size=(4, 36))
    means, chances = paired_test(rises, np.ones(36), np.arange(36) // 3)
    expected = ttest_1samp(rises.reshape(4, 12, 3).mean(axis=2), 0, axis=1, alternative="greater")
    np.testing.assert_allclose(chances, expected.pvalue)
    np.testing.assert_allclose(means, rises.mean(axis=1))


def test_cases_are_held_out_and_donors_are_from_other_groups(planted):
    problem = pose(replace(planted(), groups=np.arange(60) // 6))
    for batch in batches(problem):
        assert np.all(problem.folds.of_case[batch.rows] == batch.fold)
        assert np.all(problem.groups[batch.rows] != problem.groups[batch.donors])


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
    assert measure(lucky, crew_for(lucky)) == ()
    assert measure(replace(result, estimate=None), crew_for(result)) is None


@pytest.mark.parametrize("timed", [False, True])
def test_too_little_time_gives_none(result, timed):
    assert measure(result, crew_for(result, timed=timed), 0.01) is None


def test_an_untimed_limit_subsamples_by_declared_costs_and_repeats(pair):
    pair = replace(pair, model=replace(pair.model, members=pair.model.members[:1]))
    calls = []
    plugins = [extractor(lambda: calls.append(1), cost=lambda shape, params: 1.0)]
    first, second = (measure(pair, crew_for(pair, plugins), 15) for _ in range(2))
    limited = len(calls) / 2
    measure(pair, crew_for(pair, plugins))
    assert first == second
    assert first[0].start <= 40 <= first[0].end
    assert limited < (len(calls) - 2 * limited) / 2


def test_a_member_that_fails_is_left_out(pair, sound_bands):
    broken = [extractor(lambda: 1 / 0)]
    assert measure(pair, crew_for(pair, broken)) == sound_bands
    lone = replace(pair, model=replace(pair.model, members=pair.model.members[:1]))
    assert measure(lone, crew_for(lone, broken)) is None


class Hanging(InlineWorkers):
    """A task that raises never ends here."""

    kills = 0

    def submit(self, slot, task, threads=1):
        future = super().submit(slot, task, threads)
        return Future() if future.exception() else future

    def kill(self, slot):
        self.kills += 1


def test_a_member_that_hangs_is_stopped_and_left_out(pair, sound_bands, clock):
    workers = Hanging(1)
    found = measure(pair, crew_for(pair, [extractor(lambda: 1 / 0)], workers=workers))
    assert found == sound_bands
    assert workers.kills == 2


def test_a_hang_ends_at_the_time_limit(pair, clock, monkeypatch):
    monkeypatch.setitem(survey._PATIENCE, True, (0, math.inf))
    workers = Hanging(1)
    assert measure(pair, crew_for(pair, [extractor(lambda: 1 / 0)], True, workers), 1.5) is None
    assert workers.kills == 1
    assert 1.2 < clock.now <= 1.5


class Leaving(InlineWorkers):
    """Two workers, of which the first leaves the cluster during its first task."""

    def __init__(self):
        super().__init__(1)
        self.slots, self.present = 2, [0, 1]

    @property
    def usable(self):
        return self.present

    def submit(self, slot, task, threads=1):
        if slot:
            return super().submit(slot, task, threads)
        self.present, future = [1], Future()
        future.set_exception(WorkerLost("It left the cluster."))
        return future


@pytest.mark.parametrize("members", [1, 2])
def test_a_worker_that_leaves_costs_no_member(pair, members):
    calls = []
    result = replace(pair, model=replace(pair.model, members=pair.model.members[:members]))
    crew = crew_for(result, [extractor(lambda: calls.append(1))], workers=Leaving())
    top = measure(result, crew)[0]
    assert top.start <= 40 <= top.end
    assert len(calls) > 10
