import os
import signal

import psutil
import pytest

from tests.faults.harness import Run, has_ended, signer_of, wait_until

# Far longer than any test waits, so that only the signal can end the trial that hangs.
OPTIONS = ("--budget", 36000, "--trials", 4, "--jobs", 1)


@pytest.fixture
def run(tmp_path):
    """A run that completes one trial, then hangs in the next."""
    run = Run(tmp_path)
    run.start = ["sound", run.waits]
    return run


@pytest.mark.parametrize(
    ("send", "number"), [(os.killpg, signal.SIGINT), (os.kill, signal.SIGTERM)], ids=["int", "term"]
)
def test_a_signal_ends_the_run_with_the_best_model_so_far(run, send, number):
    with run.started(*OPTIONS) as process:
        worker = signer_of(run.flag)
        send(process.pid, number)
        summary = run.summary_of(process)
    assert summary["stopped"] == "it was interrupted"
    assert summary["trials"] == {"complete": 1, "failed": 0, "timed_out": 0, "pruned": 0}
    assert has_ended(worker)


def test_a_run_holds_its_folder_until_it_is_killed_and_then_resumes(run):
    with run.started(*OPTIONS) as process:
        worker = signer_of(run.flag)
        assert "Another run is using" in run.refusal(*OPTIONS)
        descendants = psutil.Process(process.pid).children(recursive=True)
        assert worker in descendants
        process.kill()
    wait_until(lambda: all(map(has_ended, descendants)))
    (before,) = run.trials()
    draft = run.out / f".{process.pid}.model.amts"
    draft.write_text("half a model")

    summary = run.fit(*OPTIONS)

    assert summary["trials"]["complete"] == 4
    assert run.trials()[0] == before
    assert not draft.exists()
