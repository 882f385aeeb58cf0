import os
import pickle
import subprocess
import sys
import threading
import time

import psutil
import pytest
from sklearn.utils.multiclass import check_classification_targets

from automl_ts import resources
from automl_ts.errors import UserError
from automl_ts.search.workers import LocalWorkers
from automl_ts.search.workers.process import TimedOut, WorkerLost, WorkMeter
from tests.faults import faulty
from tests.faults.harness import PATIENCE, has_ended, wait_until


@pytest.fixture(scope="module")
def workers():
    with LocalWorkers(1) as workers:
        yield workers


def run(workers, task):
    return workers.submit(0, task).result(PATIENCE)


def test_a_worker_keeps_its_copy_of_the_state_until_another_is_shared(workers):
    workers.share([1, 2, 3])
    assert [run(workers, list.pop), run(workers, list.pop)] == [3, 2]
    running = workers.submit(0, list.pop)
    workers.share(["new"])
    assert running.result(PATIENCE) == 1
    assert run(workers, list.pop) == "new"


def test_a_task_may_print_read_or_raise_without_harm(workers):
    assert run(workers, lambda _: (os.write(1, b"noise\n"), sys.stdin.read())) == (6, "")
    with pytest.raises(ZeroDivisionError):
        run(workers, lambda _: 1 / 0)
    with pytest.raises(UserError, match="cannot be sent"):
        run(workers, lambda _: threading.Lock())


def test_a_time_limit_ends_the_task_and_what_it_started(workers):
    workers.share([1, 2])
    run(workers, list.pop)
    helper = psutil.Process(run(workers, lambda _: subprocess.Popen(["sleep", "3600"]).pid))
    with pytest.raises(TimedOut, match="at its time limit"):
        workers.submit(0, faulty.hang, limit=0.2).result(PATIENCE)
    wait_until(lambda: has_ended(helper))
    assert run(workers, list.copy) == [1, 2]


@pytest.mark.parametrize(
    ("share_of_a_core", "charged"), [(1, 20), (4, 20), (0.05, 1), (0, 20)], ids=str
)
def test_waiting_for_a_core_is_not_charged_but_sleeping_is(share_of_a_core, charged):
    meter = WorkMeter(100.0, 3.0)
    for seconds in range(1, 21):
        used = meter.read(100.0 + seconds, 3.0 + share_of_a_core * seconds)
    assert used == pytest.approx(charged)


def test_unpacking_a_result_is_not_charged_to_its_task(workers):
    class SlowToUnpack:
        def __reduce__(self):
            return time.sleep, (1.5,)

    run(workers, lambda _: None)
    assert workers.submit(0, lambda _: SlowToUnpack(), limit=0.9).result(PATIENCE) is None


def test_a_worker_that_dies_while_sending_its_result_is_lost(workers):
    def send_half(value, file):
        file.write(pickle.dumps(value)[:1000])
        file.flush()
        os._exit(3)

    run(workers, lambda _: setattr(pickle, "dump", send_half))
    with pytest.raises(WorkerLost, match="exit status 3"):
        run(workers, lambda _: bytes(10**6))


def test_memory_decides_how_many_workers_there_are(monkeypatch):
    monkeypatch.setattr(resources, "memory", lambda: 5 * 2**30)
    before = set(psutil.Process().children())
    with LocalWorkers(8, data_bytes=2**27) as workers:
        assert (workers.slots, workers.cores, workers.memory) == (2, 8, 5 * 2**29)
        assert [workers.threads(tasks) for tasks in (0, 1, 2, 3)] == [8, 8, 4, 4]
        assert len(set(psutil.Process().children()) - before) == 2
        workers.close()
    assert set(psutil.Process().children()) <= before


def test_the_worker_is_watched_and_not_a_launcher_in_front_of_it(monkeypatch, tmp_path):
    launcher = tmp_path / "python"
    launcher.write_text(f'#!/bin/sh\n"{sys.executable}" "$@"\nexit $?\n')
    launcher.chmod(0o755)
    monkeypatch.setattr(sys, "executable", str(launcher))
    monkeypatch.setattr(resources, "memory", lambda: 400 * 10**6)
    with LocalWorkers(1) as workers:
        assert run(workers, lambda _: os.getppid()) != os.getpid()
        with pytest.raises(WorkerLost, match=r"outgrew its 0\.4 GB"):
            run(workers, lambda _: (b"x" * 500 * 10**6, time.sleep(PATIENCE)))


def test_a_worker_does_not_doubt_classes_that_have_few_cases(capfd):
    labels = [*range(20), *range(10)]
    with pytest.warns(UserWarning, match="unique classes"):
        check_classification_targets(labels)
    with LocalWorkers(1) as workers:
        workers.share(labels)
        run(workers, check_classification_targets)
    assert capfd.readouterr().err == ""
