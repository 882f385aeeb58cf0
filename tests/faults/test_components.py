import pytest

from automl_ts.data import as_dataset
from automl_ts.run.launch import fit
from automl_ts.settings import Scope, Settings
from automl_ts.workers import local, resources
from tests.faults import faulty
from tests.faults.harness import Run, cases

CAUSES = {
    "hangs": "It was stopped after",
    "segfaults": "SIGSEGV",
    "hoards": "outgrew its 0.5 GB",
    "raises": "RuntimeError: out of order",
    "gives_nan": "NaN",
}


@pytest.fixture(autouse=True)
def two_small_workers(monkeypatch):
    monkeypatch.setattr(resources, "memory", lambda: 10**9)
    monkeypatch.setattr(local, "_LIBRARY_BYTES", 10**8)


def fit_in_turn(classifiers):
    start = tuple(f"flatten → {text}" for text in classifiers)
    scope = Scope(start=start, portfolio=False, sample=False)
    settings = Settings(budget=90, scope=scope, jobs=2)
    result = fit(as_dataset(*cases()), settings, plugins=[faulty])
    X, y = cases(seed=1)
    assert (result.model.predict(X) == y).mean() > 0.9
    return result


def test_each_fault_costs_only_its_trial_or_its_refit():
    in_refit = [f"{fault}_in_refit" for fault in faulty.FAULTS]
    # The refit's faults score best, so each must be tried before the sound one can be chosen.
    result = fit_in_turn(["sound", *in_refit, *faulty.FAULTS])

    summary = result.summary()
    assert [member["recipe"] for member in summary["members"]] == ["flatten → sound"]
    assert summary["trials"] == {"complete": 6, "failed": 4, "timed_out": 1, "pruned": 0}
    listed = {failure["recipe"]: failure["error"] for failure in summary["failures"]}
    assert len(listed) == 10
    for fault, cause in CAUSES.items():
        assert cause in listed[f"flatten → {fault}"]
        assert cause in listed[f"flatten → {fault}_in_refit"]


def test_a_component_that_never_refits_is_given_up_on():
    rivals = [f"raises_in_refit(confidence=0.9{digit})" for digit in range(9, 0, -1)]
    result = fit_in_turn([rivals[0], "sound", *rivals[1:]])

    assert [str(member.pipeline.recipe) for member in result.model.members] == ["flatten → sound"]
    assert 0 < len(result.refit_errors) < len(rivals)


def test_when_every_trial_fails_the_error_comes_early_with_the_cause(tmp_path):
    run = Run(tmp_path)
    run.start = ["raises"]
    messages = run.refusal("--budget", 3600, "--jobs", 1)
    assert "No recipe could be fitted" in messages
    assert "raises: RuntimeError: out of order" in messages.partition("Error: No recipe")[2]
