"""A plugin whose classifiers go wrong in every way, in the search or only in the refit."""

import ctypes
import os
import resource
import time
from pathlib import Path

import numpy as np

from automl_ts.plugin import Float, Spec, hookimpl
from automl_ts.plugin.bases import FeatureClassifier

CASES = 40
FAULTS = ("hangs", "segfaults", "hoards", "raises", "gives_nan")
HOARD_BYTES = int(os.environ.get("HOARD_BYTES", 600 * 10**6))


def hang(*_):
    """Sleep while holding the GIL, as compiled code would."""
    ctypes.PyDLL(None).sleep(3600)


def segfault(*_):
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    ctypes.string_at(0)


def hoard(*_):
    kept = np.ones(HOARD_BYTES, dtype=np.uint8)
    time.sleep(3600)
    return kept


def sign_and_hang(flag):
    """Write this process's id to `flag`, whole or not at all, and hang."""
    Path(f"{flag}.draft").write_text(str(os.getpid()))
    Path(f"{flag}.draft").replace(flag)
    hang()


class Faulty(FeatureClassifier):
    """The nearest class mean.

    With `flag`, it signs that file and hangs, unless the file exists. With `after`, it waits for
    that file.
    """

    def __init__(self, fault=None, in_refit=False, confidence=0.99, flag=None, after=None):
        self.fault = fault
        self.in_refit = in_refit
        self.confidence = confidence
        self.flag = flag
        self.after = after

    def learn(self, X, y, context):
        is_due = len(X) == CASES or not self.in_refit
        fault = self.fault if is_due else None
        if is_due and self.flag and not Path(self.flag).exists():
            sign_and_hang(self.flag)
        while self.after and not Path(self.after).exists():
            time.sleep(0.02)
        if fault == "raises":
            raise RuntimeError("out of order")
        if action := {"hangs": hang, "segfaults": segfault, "hoards": hoard}.get(fault):
            action()
        self.means_ = np.stack([X[y == code].mean(axis=0) for code in np.unique(y)])
        self.confidence_ = np.nan if fault == "gives_nan" else self.confidence

    def probabilities(self, X):
        nearest = np.linalg.norm(X[:, None] - self.means_, axis=2).argmin(axis=1)
        return np.where(np.eye(2)[nearest], self.confidence_, 1 - self.confidence_)


def _spec(name, fault=None, *, space=None, **params):
    # A long warm-up buys a long time limit, so that on a busy machine only a hang times out.
    return Spec(
        name,
        "classifier",
        "For tests",
        f"{__name__}:Faulty",
        space=space or {},
        params={"fault": fault, **params},
        cost=lambda shape, params: 0.01,
        warm_up=0 if fault == "hangs" else 4,
    )


@hookimpl
def automl_ts_classifiers():
    return [
        _spec("sound", space={"confidence": Float(0.6, 0.8)}, confidence=0.7),
        _spec("waits", flag=None, after=None, in_refit=False),
        *(_spec(fault, fault) for fault in FAULTS),
        *(_spec(f"{fault}_in_refit", fault, in_refit=True) for fault in FAULTS),
    ]
