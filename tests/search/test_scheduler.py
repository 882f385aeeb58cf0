from dataclasses import replace

from automl_ts.errors import ComponentError
from automl_ts.launch import fit
from automl_ts.pipeline.fitter import Fitter
from automl_ts.plugin import Effort, Int, Spec
from automl_ts.plugin.registry import Registry
from automl_ts.run.settings import Settings
from automl_ts.search import loop
from automl_ts.search.pool import Costs
from automl_ts.search.scope import Scope
from tests.curves import bump_data

FLATTEN = Registry().catalog["flatten"].target


class Laborious(Registry().catalog["flatten"].load()):
    def __init__(self, work=1000):
        self.work = work


def run(spec, data=None):
    rankers = tuple(ranker.name for ranker in Registry().catalog.of_kind("ranker"))
    scope = Scope(("flatten", spec.name, "identity", "pls_da"), exclude=rankers, sample=False)
    settings = Settings(budget=1000, scope=scope, in_process=True)
    return fit(data or bump_data(), settings, plugins=[spec])


def laborious(least):
    options = {"params": {"work": 1000}, "effort": Effort("work", least), "shareable": True}
    return Spec("slow", "extractor", "", Laborious, cost=lambda _, p: 10 * p["work"], **options)


def test_effort_is_lowered_to_fit_and_written_into_the_recipe(monkeypatch):
    monkeypatch.setattr(Costs, "learn", lambda *_, **__: None)
    trials = [trial for trial in run(laborious(least=1)).trials if "slow" in trial.recipe.names]
    assert 1 < trials[0].recipe.branches[0].extractor.params["work"] < 100


def test_what_cannot_fit_is_never_launched_and_is_listed():
    result = run(laborious(least=900))
    assert not any("slow" in trial.recipe.names for trial in result.trials)
    assert result.skipped["slow"].startswith("did not fit the budget")


def test_large_data_is_screened_and_screening_is_never_selected():
    spec = Spec("slow", "extractor", "", FLATTEN, cost=lambda shape, _: shape.cases, shareable=True)
    result = run(spec, bump_data(cases=2100, length=8))
    screened = [trial for trial in result.trials if trial.source == "screening"]
    assert {trial.outcome for trial in screened} == {"complete"}
    assert all(trial.outputs is None for trial in screened)
    assert not {t.recipe for t in screened} & {m.pipeline.recipe for m in result.model.members}


def test_screenings_that_succeed_do_not_count_toward_giving_up(monkeypatch):
    validate, errors = Fitter.validate, [ComponentError("flatten", "No memory.")] * 2

    def fail_at_first(*arguments, **options):
        if errors:
            raise errors.pop()
        return validate(*arguments, **options)

    monkeypatch.setattr(Fitter, "validate", fail_at_first)
    monkeypatch.setattr(loop, "_MOST_FAILURES_FIRST", 3)
    spec = Spec("slow", "extractor", "", FLATTEN, cost=lambda shape, _: shape.cases, shareable=True)
    result = run(spec, bump_data(cases=2100, length=8))
    outcomes = [(trial.source, trial.outcome) for trial in result.trials]
    assert outcomes[:3] == [("portfolio", "failed")] * 2 + [("screening", "complete")]


def test_a_grid_is_tried_once_and_the_search_ends():
    scope = Scope(only=("identity", "flatten", "anova", "ridge"), portfolio=False, sampler="grid")
    params = {"anova": {"keep": Int(1, 5)}, "prepare": {"normalise": "channels"}}
    settings = Settings(trials=50, scope=replace(scope, params=params, tune=False), in_process=True)
    assert sorted(trial.variables for trial in fit(bump_data(), settings).trials) == [1, 2, 3, 4, 5]
