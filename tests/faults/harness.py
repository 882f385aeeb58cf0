"""Runs the real command, with the faulty plugin installed, and waits on what it does."""

import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import optuna
import psutil

from automl_ts import load
from tests.faults import faulty

PATIENCE = 120
"""Seconds after which a test gives up. None waits this long unless it fails."""


def cases(seed=0):
    y = np.arange(faulty.CASES) % 2
    X = np.random.default_rng(seed).normal(size=(len(y), 12))
    X[y == 1, 3:8] += 4
    return X, y


def with_the_plugin(folder):
    """An environment in which the faulty plugin is an installed distribution."""
    info = folder / "site" / "faulty-1.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: faulty\nVersion: 1\n")
    (info / "entry_points.txt").write_text(f"[automl_ts]\nfaulty = {faulty.__name__}\n")
    paths = map(str, [info.parent, Path(__file__).parents[2]])
    return os.environ | {"PYTHONPATH": os.pathsep.join(paths)}


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, "It never happened."
        time.sleep(0.02)
    return result


def has_ended(process):
    with suppress(psutil.NoSuchProcess):
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    return True


def signer_of(flag):
    """The process that hangs on `flag`, once there is one."""
    wait_until(flag.exists)
    return psutil.Process(int(flag.read_text()))


@contextmanager
def started(command, **options):
    """A process in a group of its own, which does not outlive the block."""
    with subprocess.Popen(list(map(str, command)), start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                os.killpg(process.pid, 9)


class Run:
    """`automl-ts fit` on small data. It tries the `start` classifiers, then samples `sound`."""

    def __init__(self, folder):
        self.folder, self.out, self.flag = folder, folder / "run", folder / "flag"
        self.waits = f"waits(flag={str(self.flag)!r})"
        self.start = ["sound"]
        self._environment = with_the_plugin(folder)
        X, y = cases()
        np.savez(folder / "train.npz", X=X, y=y)

    def started(self, *arguments, **options):
        names = sorted({"flatten", *(text.partition("(")[0] for text in self.start)})
        recipes = [f"flatten → {text}" for text in self.start]
        study = self.folder / "study.toml"
        study.write_text(
            f"[search]\nportfolio = false\nonly = {json.dumps([*names, 'identity'])}\n"
            f"start = {json.dumps([f'identity → {recipe}' for recipe in recipes])}\n"
            'exclude = ["anova", "icomp_rfe", "svm_rfe", "gradient_rfe"]\n'
        )
        command = [sys.executable, "-m", "automl_ts", "fit", self.folder / "train.npz"]
        command += ["--out", self.out, "--study", study, "--json", *arguments]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return started(command, env=self._environment, **pipes, **options)

    def fit(self, *arguments):
        """The summary of a command that must succeed."""
        with self.started(*arguments) as process:
            return self.summary_of(process)

    def refusal(self, *arguments, **options):
        """The messages of a command that must end in a clear error."""
        with self.started(*arguments, **options) as process:
            return self.refusal_of(process)

    def summary_of(self, process):
        printed, messages = process.communicate(timeout=PATIENCE)
        assert process.returncode == 0, messages
        assert "Traceback" not in messages
        X, y = cases(seed=1)
        predicted = load(self.out, plugins=[faulty]).predict(X)
        assert (predicted.astype(int) == y).mean() > 0.9
        return json.loads(printed)

    def refusal_of(self, process):
        printed, messages = process.communicate(timeout=PATIENCE)
        assert (process.returncode, printed) == (2, ""), messages
        assert "Traceback" not in messages
        return messages

    def trials(self):
        """When each stored trial ended: a trial that was run again would differ."""
        study = optuna.load_study(study_name=None, storage=f"sqlite:///{self.out / 'study.db'}")
        return [t.datetime_complete for t in study.trials if "automl_ts" in t.user_attrs]
