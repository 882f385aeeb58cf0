"""Each built-in's processor time with ten times the cases, and with ten times the length.

python studies/benchmarks/growth.py [--case NAME]

One rule sizes every component. The side that grows starts at `FIRST`, the other stays at `OTHER`,
and the first doubles until a fit and a prediction take `LEAST_SECONDS` or the data holds
`MOST_VALUES`. Memory-bound components therefore start beyond the processor's cache.
"""

import argparse
import csv
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from automl_ts import component
from automl_ts.arrays import Floats
from automl_ts.plugin import Spec
from automl_ts.plugin.registry import BUILT_IN, Registry

RESULTS = Path(__file__).parents[1] / "results" / "growth.csv"
MOST_RATIO = 13
# Small data gets exact solvers, whose time is not linear. They end at 2,500 cases or features.
FIRST = 3000
OTHER = 64
LEAST_SECONDS = 0.05
MOST_VALUES = 64 * FIRST * OTHER  # 49 MB
REPEATS = 3
PATIENCE = 8.0  # Seconds spent on the larger size, after which it is not repeated.
LEFT_OUT = ("resnet", "inception")  # Slow to measure, and trained by the same loop as fcn.


class Run(NamedTuple):
    seconds: float
    output_bytes: int


@cache
def noise() -> Floats:
    return np.random.default_rng(0).standard_normal(10 * MOST_VALUES, np.float32)


def lightest(spec: Spec) -> dict[str, Any]:
    """The least effort that the scheduler would give, and for a network one narrow epoch."""
    params: dict[str, Any] = {spec.effort.param: spec.effort.least} if spec.effort else {}
    if "epochs" in params:
        params["epochs"] = 1
    if spec.is_network:
        params["width"] = 0.125
    return params


def timed(spec: Spec, cases: int, length: int) -> Run:
    """A fit and its use, on white noise whose class is the sign of its first points' sum."""
    X = noise()[: cases * length].reshape(cases, length)
    y = X[:, :8].sum(axis=1) + noise()[-cases:] > 0
    estimator = component(spec.name, **lightest(spec))
    if "random_state" in estimator.get_params():
        estimator.set_params(random_state=0)
    apply = estimator.predict_proba if spec.kind == "classifier" else estimator.transform
    with threadpool_limits(1):
        started = time.process_time()
        estimator.fit(X, y)
        output = apply(X)
        return Run(time.process_time() - started, output.nbytes)


def growth(run_at: Callable[[int], Run]) -> tuple[int, float, float]:
    """(the base size, its least time, the ratio of the least time at ten times that size)."""
    size = FIRST
    while True:
        # The first run of a size pays for fresh memory, so it alone must not stop the doubling.
        small = [run_at(size), run_at(size)]
        if min(small).seconds >= LEAST_SECONDS or size * OTHER >= MOST_VALUES:
            break
        size *= 2
    large: list[float] = []
    base: list[float] = []
    # The sizes take turns of equal work, so that the machine's busy spells fall on both alike.
    while len(large) < REPEATS and sum(large) < PATIENCE:
        # A virtual machine may hand idle memory back to its host, and then takes 40 times as long
        # over the first write. This undoes that. The run still pays for its own page faults.
        np.ones(10 * small[0].output_bytes, np.uint8)
        large.append(run_at(10 * size).seconds)
        turns = min(10, round(large[-1] / min(small).seconds) + 1)
        base.append(fmean(run_at(size).seconds for _ in range(turns)))
    return size, min(base), min(large) / min(base)


def measure(spec: Spec) -> dict[str, object]:
    timed(spec, OTHER, OTHER)  # imports and compiles
    cases, cases_seconds, by_cases = growth(lambda size: timed(spec, size, OTHER))
    length, length_seconds, by_length = growth(lambda size: timed(spec, OTHER, size))
    return {
        "component": spec.name,
        "met": max(by_cases, by_length) <= MOST_RATIO,
        "cases": cases,
        "cases_seconds": round(cases_seconds, 3),
        "ratio_10x_cases": round(by_cases, 1),
        "length": length,
        "length_seconds": round(length_seconds, 3),
        "ratio_10x_length": round(by_length, 1),
    }


def main() -> None:
    specs = {
        spec.name: spec
        for spec in Registry().catalog.values()
        if spec.plugin == BUILT_IN and not spec.preset
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--case", action="append", choices=specs, help="only this; repeatable")
    parser.add_argument("--out", type=Path, default=RESULTS)
    options = parser.parse_args()
    rows = []
    for name in options.case or [name for name in specs if name not in LEFT_OUT]:
        rows.append(measure(specs[name]))
        print(rows[-1], flush=True)
    options.out.parent.mkdir(parents=True, exist_ok=True)
    with options.out.open("w", newline="") as file:
        table = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
        table.writeheader()
        table.writerows(rows)


if __name__ == "__main__":
    main()
