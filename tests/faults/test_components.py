import threading
from dataclasses import replace

import pytest

from automl_ts import resources
from automl_ts.data import as_dataset
from automl_ts.errors import UserError
from automl_ts.launch import fit
from automl_ts.pipeline.recipe import Recipe
from automl_ts.plugin import hookimpl
from automl_ts.run.settings import Settings
from automl_ts.run.summary import summary as summary_of
from automl_ts.search import loop
from automl_ts.search.budget import Clock
from automl_ts.search.pool import WorkerPool
from automl_ts.search.scope import Scope
from tests.faults import faulty
from tests.faults.harness import PATIENCE, Run, cases, wait_until

CAUSES = {
    "hangs": "It was stopped after",
    "segfaults": "SIGSEGV",
    "hoards": "outgrew its 0.5 GB",
    "raises": "RuntimeError: out of order",
    "gives_nan": "NaN",
}


def fit_in_turn(classifiers, *, jobs=1, budget=3600, clock=None, observers=()):
    start = tuple(f"flatten → {text}" for text in classifiers)
    scope = Scope(start=start, portfolio=False, sample=False)
    settings = Settings(budget=budget, scope=scope, jobs=jobs)
    result = fit(as_dataset(*cases()), settings, plugins=[faulty, *observers], clock=clock)
    X, y = cases(seed=1)
    assert (result.model.predict(X) == y).mean() > 0.9
    return result


@pytest.fixture
def impatient_with_hangs(monkeypatch):
    """Short limits for what hangs, and none that a busy machine could reach for the rest."""
    start = WorkerPool.start

    def start_with_our_limit(pool, slot, job):
        is_refit = isinstance(job.tag, Recipe)
        names = job.tag.names if is_refit else job.tag.recipe.names
        hangs = ("hangs_in_refit" if is_refit else "hangs") in names
        start(pool, slot, replace(job, limit=0.5 if hangs else PATIENCE))

    monkeypatch.setattr(WorkerPool, "start", start_with_our_limit)


@pytest.mark.usefixtures("impatient_with_hangs")
def test_each_fault_costs_only_its_trial_or_its_refit(monkeypatch):
    monkeypatch.setattr(resources, "memory", lambda: 5 * 10**8)
    in_refit = [f"{fault}_in_refit" for fault in faulty.FAULTS]
    result = fit_in_turn([*in_refit, "sound", *faulty.FAULTS])

    summary = summary_of(result)
    assert [member["recipe"] for member in summary["members"]] == ["flatten → sound"]
    assert summary["trials"] == {"complete": 6, "failed": 4, "timed_out": 1, "pruned": 0}
    listed = {failure["recipe"]: failure["error"] for failure in summary["failures"]}
    assert len(listed) == 10
    for fault, cause in CAUSES.items():
        assert cause in listed[f"flatten → {fault}"]
        assert cause in listed[f"flatten → {fault}_in_refit"]


@pytest.mark.usefixtures("impatient_with_hangs")
def test_past_the_budget_two_hangs_end_a_run_that_has_no_model():
    with pytest.raises(UserError, match="It was stopped after"):
        fit_in_turn(["hangs", "hangs(confidence=0.9)", "sound"], budget=1e-3)


def test_a_component_that_never_refits_is_given_up_on():
    rivals = [f"raises_in_refit(confidence=0.9{digit})" for digit in range(9, 0, -1)]
    result = fit_in_turn([*rivals, "sound"])

    assert [str(member.pipeline.recipe) for member in result.model.members] == ["flatten → sound"]
    assert len(result.refit_errors) == 2


def test_a_slow_trial_is_awaited_though_all_the_others_fail(monkeypatch, tmp_path):
    class Opener:
        @hookimpl
        def automl_ts_trial_finished(self, trial):
            if trial.number == 1:
                (tmp_path / "gate").touch()

    monkeypatch.setattr(loop, "_MOST_FAILURES_FIRST", 2)
    slow = f"waits(after={str(tmp_path / 'gate')!r})"
    result = fit_in_turn([slow, "raises", "gives_nan"], jobs=2, observers=[Opener()])

    assert [trial.outcome for trial in result.trials] == ["failed", "failed", "complete"]


@pytest.mark.parametrize("in_refit", [False, True])
def test_a_hang_that_the_end_of_the_budget_stops_is_listed(tmp_path, in_refit):
    clock, flag = Clock(), tmp_path / "flag"

    def spend_the_budget():
        wait_until(flag.exists)
        clock.started -= 3600

    threading.Thread(target=spend_the_budget, daemon=True).start()
    waits = f"waits(flag={str(flag)!r}, in_refit={in_refit})"
    (failure,) = fit_in_turn(["sound", waits], clock=clock).failures()

    assert "waits" in failure["recipe"]
    assert "It was stopped after" in failure["error"]
    assert failure["error"].startswith("In the refit") == in_refit


def test_when_every_trial_fails_the_error_comes_early_with_the_cause(tmp_path):
    run = Run(tmp_path)
    run.start = ["raises"]
    messages = run.refusal("--budget", 3600, "--jobs", 1)
    assert "No recipe could be fitted" in messages
    assert "raises: RuntimeError: out of order" in messages.partition("Error: No recipe")[2]
