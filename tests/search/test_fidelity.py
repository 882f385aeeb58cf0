"""Studies of a component whose loss is known, and whose every fit is recorded."""

import math
from collections import Counter
from dataclasses import replace

import numpy as np
import optuna
import pytest

from automl_ts.launch import fit
from automl_ts.pipeline.fitter import Fitter
from automl_ts.pipeline.problem import Problem
from automl_ts.pipeline.recipe import Step
from automl_ts.plugin import Choice, Effort, Float, Spec
from automl_ts.plugin.bases import FeatureClassifier, SeriesTransformer
from automl_ts.plugin.registry import Registry
from automl_ts.run.search_table import settings_for
from automl_ts.run.settings import Settings
from automl_ts.search import jobs
from automl_ts.search.encoding import encode
from automl_ts.search.fidelity import Halving, evaluations
from automl_ts.search.sampler import Sampler
from automl_ts.search.scope import Scope
from automl_ts.search.space import Space
from automl_ts.search.trial import WHOLE, Trial
from tests.curves import bump_data
from tests.simulation import SimulatedWorkers

FITS = []
DATA = bump_data(cases=50)


class Doubter(FeatureClassifier):
    """Right on these data, with a Brier score that grows with `doubt`."""

    def __init__(self, doubt=0.25, ratio=4, epochs=100, width=1.0):
        self.doubt = doubt
        self.ratio = ratio
        self.epochs = epochs
        self.width = width

    def learn(self, X, y, context):
        FITS.append((self.doubt, self.epochs, self.width))
        context.report(1.0, -self.doubt)  # A training loss that points the wrong way.
        self.means_ = np.stack([X[y == code].mean(axis=0) for code in (0, 1)])

    def probabilities(self, X):
        nearest = np.linalg.norm(X[:, None] - self.means_, axis=2).argmin(axis=1)
        return np.where(np.eye(2)[nearest], 1 - self.doubt, self.doubt)


class Trained(SeriesTransformer):
    def __init__(self, rate=0.5, epochs=50):
        self.rate = rate
        self.epochs = epochs

    def learn(self, X, y, context):
        FITS.append(("trained", self.rate, self.epochs, len(X)))

    def apply(self, X):
        return X


DOUBTER = Spec(
    "doubter",
    "classifier",
    "",
    Doubter,
    space={"doubt": Float(0.2, 0.45), "ratio": Choice([16, 2, 4])},
    params={"epochs": 100, "width": 1.0},
    effort=Effort("epochs", 10, width="width"),
    cost=lambda shape, params: 1e-3 * params["epochs"],
)
TRAINED = Spec(
    "trained",
    "decomposer",
    "",
    Trained,
    space={"rate": Float(0, 1)},
    params={"epochs": 50},
    effort=Effort("epochs", 5),
)


def scope(decomposer="identity", **options):
    rankers = tuple(spec.name for spec in Registry().catalog.of_kind("ranker"))
    params = {"prepare": {"normalise": "channels"}} | options.pop("params", {})
    start = (f"{decomposer} → flatten → doubter",)
    defaults = {"start": start, "portfolio": False, "stop_early": False}
    return Scope((decomposer, "flatten", "doubter"), rankers, params, **defaults | options)


def study(trials, out=None, **options):
    FITS.clear()
    settings = Settings(trials=trials, scope=scope(**options), in_process=True)
    return fit(DATA, settings, plugins=[DOUBTER, TRAINED], out=out)


def story(result):
    return [(trial.recipe, trial.outcome, trial.curve) for trial in result.trials]


def test_only_trials_that_do_well_on_held_out_cases_climb_to_the_whole_recipe():
    result = study(24, sampler="random")
    sampled = result.trials[1:]
    reached = Counter(max(trial.curve) for trial in sampled)
    assert reached[1] > len(sampled) / 2
    assert min(reached[4], reached[WHOLE]) > 0
    for trial in sampled:
        fits = Counter(fit[1:] for fit in FITS if fit[0] == trial.params["doubter.doubt"])
        assert fits[20, 0.5] >= (1 if max(trial.curve) == 1 else 6)
        assert (fits[100, 1.0] >= 5) == trial.is_selectable == (WHOLE in trial.curve)
        assert (trial.outputs is not None) == trial.is_selectable
    best = min(sampled, key=lambda trial: trial.params["doubter.doubt"])
    assert best.recipe in result.model.weights


@pytest.mark.parametrize("option", [{"prune": False}, {"stop_early": True}])
def test_without_pruning_or_outside_a_study_every_trial_is_whole(option):
    assert all(trial.is_selectable for trial in study(6, **option).trials)
    assert {fit[1:] for fit in FITS} == {(100, 1.0)}


def test_halving_promotes_the_best_quarter_and_remembers_earlier_trials():
    earlier = [Trial(0, None, "search", "pruned", 0, 0, curve={1: x}) for x in range(1, 9)]
    for loss, is_promoted in (1.5, True), (2.5, False):
        halving = Halving(earlier)
        assert halving.promotes(halving.enter(), {1: loss}) == is_promoted


def test_rungs_are_equal_where_there_is_nothing_to_save():
    catalog, problem = Registry().catalog, Problem.of(bump_data(cases=20))
    space = Space(catalog, Scope(), problem)
    first, draft, whole = evaluations(
        catalog.recipe("flatten → svm"), space, problem.splits
    ).values()
    assert (first.folds, draft) == (3, whole)
    draft = evaluations(catalog.recipe("lifting → fcn"), space, problem.splits)[4]
    assert str(draft.recipe) == "lifting → fcn(epochs=20, width=0.5)"


def test_a_trained_decomposer_is_fitted_once_for_several_heads():
    result = study(16, decomposer="trained")
    whole = Counter(t.recipe.branches for t in result.trials if t.is_selectable)
    assert max(whole.values()) > 1
    assert max(Counter(trial.recipe.branches for trial in result.trials).values()) == 4
    fits = Counter(f[1] for f in FITS if f[0] == "trained" and f[2] == 50 and f[3] < len(DATA))
    assert set(fits.values()) == {5}


def test_a_fit_that_overruns_is_ended_without_losing_the_worker():
    fitter = Fitter(Problem.of(DATA), catalog := Registry([DOUBTER]).catalog)
    options = {"folds": 5, "threads": 1, "screening": False}
    replies = [
        jobs.validate(fitter, recipe=catalog.recipe("flatten → doubter"), seconds=s, **options)
        for s in (-1, math.inf)
    ]
    assert [reply.outcome for reply in replies] == ["pruned", "complete"]


def test_a_study_gives_most_of_its_time_to_sampling():
    heads = [replace(DOUBTER, name=f"head{i}", cost=lambda *_: 0.5) for i in range(30)]
    names = tuple(head.name for head in heads)
    named = replace(scope(start=(), portfolio=True), only=("identity", "flatten", *names))
    workers = SimulatedWorkers(1, dict.fromkeys(names, 0.5))
    settings = Settings(budget=60, scope=replace(named, sampler="random", prune=False))
    trials = fit(DATA, settings, plugins=heads, clock=workers.clock, workers=workers).trials
    assert sum(trial.seconds for trial in trials if trial.source == "search") > 30
    assert max(trial.seconds for trial in trials) < 8
    assert workers.now <= 60


def test_a_resumed_study_goes_on_as_an_unbroken_one_and_is_a_plain_optuna_study(tmp_path):
    study(11, tmp_path)
    result = study(14, tmp_path)
    assert story(result) == story(study(14))
    stored = optuna.load_study(study_name=None, storage=f"sqlite:///{tmp_path}/study.db").trials
    assert (stored[0].params["doubter.doubt"], stored[0].params["doubter.ratio"]) == (0.25, 4)
    assert stored[0].distributions["doubter.ratio"].choices == (2, 4, 16)
    assert [trial.intermediate_values for trial in stored] == [t.curve for t in result.trials]
    assert {trial.state.name for trial in stored} == {"COMPLETE", "PRUNED"}


@pytest.mark.parametrize("sampler", ["tpe", "random", "grid", "gp"])
def test_every_sampler_works_beside_the_portfolio(sampler):
    params = {"doubter": {"doubt": Choice([0.2, 0.22, 0.25, 0.3, 0.35, 0.4])}}
    options = {"sampler": sampler, "portfolio": True, "params": params, "prune": sampler != "gp"}
    result = study(30 if sampler == "grid" else 13, **options)
    points = {(t.params["doubter.doubt"], t.params["doubter.ratio"]) for t in result.trials}
    assert len(points) == 18 if sampler == "grid" else len(points) > 10
    assert {trial.source for trial in result.trials} == {"portfolio", "search"}
    assert not result.failures()


def test_a_grid_passes_over_portfolio_recipes_that_lie_outside_it():
    catalog = Registry().catalog
    space = Space(catalog, Scope(sampler="grid", tune=False), Problem.of(DATA))
    outside = catalog.recipe("prepare(length=pad) → msvet → flatten → ridge")
    sampler = Sampler(space, 0, [Trial(0, outside, "portfolio", "complete", 0, 0, loss=0.1)])
    assert space.allows(sampler.ask(1, 0)[0])


@pytest.mark.parametrize("study_file", [None, "papers"])
def test_every_built_in_recipe_has_all_its_parameters_in_the_study(study_file):
    registry, settings = Registry(), settings_for(study_file)
    catalog, space = registry.catalog, Space(registry.catalog, settings.scope, Problem.of(DATA))
    assert all(space.allows(catalog.recipe(text)) for text in settings.scope.start)
    for recipe in list(map(catalog.recipe, settings.scope.start)) or filter(
        space.allows, registry.portfolio
    ):
        first = replace(recipe, branches=recipe.branches[:1])
        values = {s.name: catalog.defaults(s.name) | catalog.params(s) for s in first.steps()}
        wanted = {
            f"{name}.{param}": given[param]
            for name, given in values.items()
            for param, dimension in space.dimensions(name).items()
            if dimension.applies(given)
        }
        assert encode(space, first, wanted)[0].keys() >= wanted.keys(), recipe


def test_a_number_outside_its_range_is_stored_but_hidden_from_the_sampler():
    space = Space(Registry().catalog, Scope(), Problem.of(DATA))
    recipe = replace(space.plainest(), head=Step("svm", {"C": 5000}))
    assert encode(space, recipe)[0]["svm.C"] == 5000
    assert "svm.C" not in encode(space, recipe, widen=False)[0]
