import resource
import shutil
from functools import partial

import pytest

from tests.faults.harness import Run

# Start-up alone spends this budget, so the run ends with its first trial.
SHORT = ("--budget", 0.1, "--jobs", 1)
LONG = ("--budget", 600, "--trials", 5, "--jobs", 1)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    run = Run(tmp_path_factory.mktemp("finished"))
    run.fit(*SHORT)
    return run.out


@pytest.fixture
def run(finished, tmp_path):
    run = Run(tmp_path)
    shutil.copytree(finished, run.out)
    return run


def test_the_same_budget_adds_nothing_and_a_larger_one_continues(run):
    before = run.trials()
    run.fit(*SHORT)
    assert run.trials() == before
    run.fit(*LONG)
    assert run.trials()[: len(before)] == before
    assert len(before) < len(run.trials()) == 5


def test_a_disk_that_fills_gives_a_clear_error_and_keeps_the_last_model(run):
    model, before = (run.out / "model.amts").read_bytes(), run.trials()
    fill = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (len(model) // 2,) * 2)

    # The finished run goes straight to saving its model; the longer one stores trials first.
    assert "model.amts: File too large" in run.refusal(*SHORT, preexec_fn=fill)
    assert f"Error: Cannot use {run.out / 'study.db'}" in run.refusal(*LONG, preexec_fn=fill)

    assert (run.out / "model.amts").read_bytes() == model
    assert run.trials() == before
    assert [path.name for path in run.out.glob(".*") if path.name != ".lock"] == []


def test_a_folder_that_cannot_be_made_is_refused_before_any_trial(tmp_path):
    run = Run(tmp_path)
    run.out.write_text("mine")
    messages = run.refusal(*LONG)
    assert f"Cannot write to {run.out}" in messages
    assert "trial 0" not in messages
    assert run.out.read_text() == "mine"
