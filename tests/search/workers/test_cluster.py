"""Against a real scheduler and two workers, with every port on loopback."""

import asyncio
import csv
import json
import os
import socket
import subprocess
import sys
import threading
from contextlib import ExitStack, suppress

import numpy as np
import psutil
import pytest
from distributed import Client

from automl_ts import AutoClassifier, UserError
from automl_ts.plugin import Spec
from automl_ts.search.workers import cluster
from automl_ts.search.workers.cluster import DaskWorkers
from automl_ts.search.workers.process import TimedOut, WorkerLost
from tests.faults import faulty
from tests.faults.harness import (
    PATIENCE,
    Run,
    cases,
    has_ended,
    signer_of,
    started,
    wait_until,
    with_the_plugin,
)

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


class Cluster:
    def __init__(self, folder, stack):
        self._folder, self._stack = folder, stack
        self._environment = with_the_plugin(folder)
        self._nannies = []
        contact = folder / "scheduler.json"
        self._dask("scheduler", "--port", 0, "--scheduler-file", contact)
        wait_until(lambda: contact.exists() and contact.read_text().endswith("}"))
        self.address = json.loads(contact.read_text())["address"]
        self.client = stack.enter_context(Client(self.address, set_as_default=False))

    def replenish(self):
        self._nannies = [nanny for nanny in self._nannies if nanny.poll() is None]
        while len(self._nannies) < 2:
            options = "--nthreads", 1, "--local-directory", self._folder
            self._nannies.append(self._dask("worker", self.address, *options))
        wait_until(lambda: len(self.client.nthreads()) == 2)

    def kill_the_worker_of(self, process):
        """With its nanny, as when a machine is lost."""
        (nanny,) = (n for n in self._nannies if n.pid == process.parent().ppid())
        count = len(self.client.nthreads())
        os.killpg(nanny.pid, 9)
        nanny.wait()
        wait_until(lambda: has_ended(process) and len(self.client.nthreads()) < count)

    def is_clean(self):
        def leftovers(dask_worker):
            hosts = [name for name in dask_worker.extensions if name.startswith("automl-ts")]
            return hosts + [child.pid for child in psutil.Process().children()]

        return not any(self.client.run(leftovers).values())

    def _dask(self, *arguments):
        command = [sys.executable, "-m", "dask", *arguments, *LOOPBACK]
        options = {"env": self._environment, "cwd": self._folder, "stderr": subprocess.DEVNULL}
        return self._stack.enter_context(started(command, **options))


@pytest.fixture(scope="module")
def shared_cluster(tmp_path_factory):
    with ExitStack() as stack:
        yield Cluster(tmp_path_factory.mktemp("cluster"), stack)


@pytest.fixture
def dask(shared_cluster):
    shared_cluster.replenish()
    yield shared_cluster
    wait_until(shared_cluster.is_clean)


def test_limits_hold_a_crash_runs_once_and_the_state_stays(dask, tmp_path):
    def count_and_crash(_):
        with (tmp_path / "runs").open("a") as file:
            file.write("x")
        faulty.segfault()

    with DaskWorkers(dask.client) as workers:
        workers.share([1, 2, 3])
        assert [workers.threads(tasks) for tasks in (1, 2)] == [1, 1]
        assert [workers.submit(0, list.pop).result(PATIENCE) for _ in "ab"] == [3, 2]
        with pytest.raises(WorkerLost, match="SIGSEGV"):
            workers.submit(1, count_and_crash).result(PATIENCE)
        with pytest.raises(TimedOut):
            workers.submit(0, faulty.hang, limit=0.2).result(PATIENCE)
        running = [workers.submit(slot, list.pop) for slot in workers.usable]
        workers.share([large := np.arange(10**6)])
        assert [future.result(PATIENCE) for future in running] == [3, 3]
        np.testing.assert_array_equal(workers.submit(1, list.pop).result(PATIENCE), large)
        workers.submit(0, faulty.hang)
        workers.close()
    assert (tmp_path / "runs").read_text() == "x"
    assert dask.client.status == "running"


def test_a_roll_call_that_misses_its_cancellation_takes_no_workers(dask, monkeypatch):
    asking, ended = threading.Event(), threading.Event()

    async def answer_at_the_cancellation():
        asyncio.current_task().add_done_callback(lambda _: ended.set())
        asking.set()
        with suppress(asyncio.CancelledError):
            await asyncio.sleep(PATIENCE)
        await asyncio.wait([link._lost for link in workers._links])
        return addresses

    addresses = sorted(dask.client.nthreads())
    with DaskWorkers(dask.client) as workers:
        monkeypatch.setattr(workers, "_present", answer_at_the_cancellation)
        assert asking.wait(PATIENCE)
    assert ended.wait(PATIENCE)
    assert workers.usable == []


def test_the_result_equals_the_local_one(dask):
    X, y = cases()
    X += np.random.default_rng(1).normal(scale=4, size=X.shape)
    options = {"trials": 13, "only": "dwt,flatten,anova,ridge,pls_da", "random_state": 3}
    here = AutoClassifier(n_jobs=2, **options).fit(X, y)
    there = AutoClassifier(scheduler=dask.address, **options).fit(X, y)

    def history(auto):
        return [(trial.recipe, trial.source, trial.loss) for trial in auto.result_.trials]

    assert history(there) == history(here)
    assert "search" in [source for _, source, _ in history(there)]
    np.testing.assert_array_equal(there.predict_proba(X), here.predict_proba(X))


def test_workers_that_lack_a_plugin_are_named_unless_it_is_excluded(dask, tmp_path, monkeypatch):
    (tmp_path / "only_here.py").write_text("def cost(shape, params): return 1")
    monkeypatch.syspath_prepend(tmp_path)
    from only_here import cost

    specs = [
        Spec("by_name", "classifier", "", "only_here:Classifier"),
        Spec("by_cost", "classifier", "", faulty.Faulty, cost=cost),
    ]
    auto = AutoClassifier(trials=1, plugins=specs, scheduler=dask.client, out=tmp_path / "run")
    with pytest.raises(UserError, match="exclude by_name,by_cost") as refusal:
        auto.fit(*cases())
    assert all(address in str(refusal.value) for address in dask.client.nthreads())
    assert not (tmp_path / "run" / "run.json").exists()
    auto.set_params(exclude="by_name,by_cost", out=None, n_jobs=1)
    assert auto.fit(*cases()).score(*cases(seed=1)) > 0.9


def test_a_worker_of_another_version_is_refused(dask, monkeypatch):
    monkeypatch.setattr(cluster, "version", lambda name: "99")
    with pytest.raises(UserError, match="not automl-ts 99"):
        DaskWorkers(dask.client)


def test_a_study_runs_on_the_cluster(dask, tmp_path):
    X, y = cases()
    np.savez(tmp_path / "plain.npz", X=X, y=y)
    np.savez(tmp_path / "half.npz", X=X[:20], y=y[:20])
    (tmp_path / "study.toml").write_text(
        'seeds = [0, 1]\n[arms.fixed]\nrecipe = "flatten → ridge"\n[datasets."{name}"]\n'
        'each = {name = ["plain", "half"]}\nfile = "{name}.npz"\nsplit = {test = 0.5}\n'
    )
    command = [sys.executable, "-m", "automl_ts", "study", "study.toml", "--data", "."]
    command += ["--out", "out", "--scheduler", dask.address]
    subprocess.run(command, cwd=tmp_path, check=True, timeout=PATIENCE)
    rows = list(csv.DictReader((tmp_path / "out/results.csv").read_text("utf-8-sig").splitlines()))
    sizes = sorted((row["dataset"], row["test_cases"]) for row in rows)
    assert sizes == [("half", "10")] * 2 + [("plain", "20")] * 2
    assert all(float(row["accuracy"]) > 0.8 for row in rows)


def test_a_client_that_dies_leaves_nothing_running(dask, tmp_path):
    script = f"""
import time
from automl_ts.search.workers import cluster
from tests.faults import faulty
workers = cluster.DaskWorkers({dask.address!r}, 1)
workers.share({str(tmp_path / "flag")!r})
workers.submit(0, faulty.sign_and_hang).result()
"""
    with started([sys.executable, "-c", script], env=with_the_plugin(tmp_path)):
        process = signer_of(tmp_path / "flag")

    async def shorten_the_lease(dask_worker):
        for name, extension in list(dask_worker.extensions.items()):
            if name.startswith("automl-ts"):
                extension._lease = 0.2
                await extension.renew()

    dask.client.run(shorten_the_lease)
    wait_until(lambda: has_ended(process) and dask.is_clean())


def test_a_lost_worker_costs_only_its_trial(dask, tmp_path):
    run = Run(tmp_path)
    run.start = ["sound", run.waits]
    with run.started("--trials", 5, "--scheduler", dask.address) as process:
        dask.kill_the_worker_of(signer_of(run.flag))
        summary = run.summary_of(process)
    assert summary["trials"] == {"complete": 4, "failed": 1, "timed_out": 0, "pruned": 0}
    assert "was lost" in summary["failures"][0]["error"]


def test_losing_every_worker_ends_with_the_best_model_so_far(dask, tmp_path):
    run = Run(tmp_path)
    run.start = ["sound", run.waits]
    with DaskWorkers(dask.client, 1) as workers:
        dask.kill_the_worker_of(psutil.Process(workers.submit(0, lambda _: os.getpid()).result()))
        # The spare worker takes the empty slot.
        wait_until(lambda: not workers.submit(0, repr).exception(PATIENCE))
    with run.started("--budget", 36000, "--scheduler", dask.address) as process:
        dask.kill_the_worker_of(signer_of(run.flag))
        summary = run.summary_of(process)
    assert summary["stopped"] == "every worker was lost"
    assert json.loads((run.out / "run.json").read_text())["finished"] is None


def test_a_scheduler_that_is_not_there_is_a_clear_error(monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.2)
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        with pytest.raises(UserError, match="Cannot reach a Dask scheduler"):
            DaskWorkers(f"tcp://127.0.0.1:{unanswered.getsockname()[1]}")


def test_without_dask_the_error_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(UserError, match="pip install distributed"):
        DaskWorkers(object())
