"""Whole runs against a simulated clock, with components whose work is whatever a test says."""

import numpy as np
import pytest

from automl_ts.launch import fit
from automl_ts.plugin import Float, Spec, hookimpl
from automl_ts.plugin.bases import FeatureClassifier
from automl_ts.plugin.registry import Registry
from automl_ts.run.concerns import concerns
from automl_ts.run.settings import Settings
from automl_ts.search.scope import Scope
from tests.curves import bump_data
from tests.simulation import SimulatedWorkers, hang

NAMES = ["quick", *(f"strong{number}" for number in range(5))]


class NearestMean(FeatureClassifier):
    def __init__(self, sure=0.9, spare=0.0, hangs=False):
        self.sure = sure
        self.spare = spare
        self.hangs = hangs

    def learn(self, X, y, context):
        if self.hangs:
            hang()
        self.means_ = np.stack([X[y == code].mean(axis=0) for code in (0, 1)])

    def probabilities(self, X):
        nearest = np.linalg.norm(X[:, None] - self.means_, axis=2).argmin(axis=1)
        return np.where(np.eye(2)[nearest], self.sure, 1 - self.sure)


class Simulated:
    """One quick classifier, and a portfolio of five better ones that declare `seconds` a fit."""

    def __init__(self, seconds, hanging):
        self.seconds, self.hanging = seconds, hanging

    @hookimpl
    def automl_ts_classifiers(self):
        return [
            Spec(
                name,
                "classifier",
                "",
                NearestMean,
                params={
                    "sure": 0.9 + place / 500 if place else 0.55,
                    "hangs": name == self.hanging,
                },
                space={"spare": Float(0, 1)},
                cost=lambda *_, seconds=self.seconds if place else 0.01: seconds,
            )
            for place, name in enumerate(NAMES)
        ]

    @hookimpl(wrapper=True)
    def automl_ts_portfolio(self):
        yield
        return [[f"flatten → {name}" for name in NAMES[1:]]]


def run(budget, seconds=0.5, truly=None, hanging=None, scope=None, out=None, **machine):
    others = [s.name for s in Registry().catalog.values()]
    exclude = tuple(name for name in others if name != "flatten")
    params = {"prepare": {"normalise": "channels"}}
    scope = Scope(exclude=exclude, params=params, **scope or {})
    workers = SimulatedWorkers(seconds=dict.fromkeys(NAMES[1:], truly or seconds), **machine)
    settings, plugins = Settings(budget=budget, scope=scope), [Simulated(seconds, hanging)]
    options = {"clock": workers.clock, "workers": workers, "out": out}
    return fit(bump_data(), settings, plugins=plugins, **options), workers


def heads(result):
    return {recipe.head.name for recipe in result.model.weights}


@pytest.mark.parametrize("budget", [20, 45])
@pytest.mark.parametrize("truly", [0.15, 0.3])
def test_a_search_uses_its_budget_and_keeps_to_it(budget, truly):
    result, workers = run(budget, 0.15, truly, scope={"stop_early": False, "sampler": "random"})
    assert 0.7 * budget < workers.now <= budget
    assert result.seconds == workers.now
    assert "quick" not in heads(result)
    assert not result.failures()


def test_a_search_that_no_longer_gains_ends_early():
    result, workers = run(100, seconds=0.05)
    assert result.stopped == "the search no longer gained"
    assert sum(trial.source == "search" for trial in result.trials) in (25, 26)
    assert workers.now < 20


def test_time_is_reserved_to_refit_every_member():
    result, workers = run(30, seconds=1.5, scope={"stop_early": False, "sampler": "random"})
    assert len(heads(result)) >= 4
    assert not result.refit_errors
    assert workers.now <= 30


def test_a_hang_costs_one_trial():
    result, workers = run(60, hanging="strong0", scope={"sample": False})
    assert [trial.recipe.head.name for trial in result.trials if trial.error] == ["strong0"]
    assert len(workers.hangs) == 1
    assert workers.now <= 60


@pytest.mark.parametrize("slots", [1, 2])
@pytest.mark.parametrize("busy_from", [0, 1, 1.6, 3, 8])
def test_a_machine_that_becomes_very_slow_still_gives_a_model(slots, busy_from):
    result, workers = run(10, 0.2, slots=slots, load=lambda now: 40 if now >= busy_from else 1)
    assert result.model.evaluate(bump_data(seed=1)).accuracy > 0.9
    assert result.seconds == workers.now
    assert not any("time limit" in failure["error"] for failure in result.failures())


def test_the_first_concern_is_that_the_strong_recipes_never_ran():
    hurried, _ = run(5, seconds=3)
    assert heads(hurried) == {"quick"}
    assert "strong recipes never ran (flatten → strong0;" in concerns(hurried)[0]
    assert "--budget 60" in concerns(hurried)[0]
    assert not run(60, seconds=3, scope={"sample": False})[0].unreached
