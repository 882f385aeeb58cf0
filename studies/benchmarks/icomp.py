"""Time `icomp_rfe` against refitting for every candidate, and count the weak shifts it finds."""

import argparse
import time

import numpy as np
from threadpoolctl import threadpool_limits

from automl_ts_plugins.rankers.icomp_rfe import IcompRfe

PLANTED = 3


def weak_shifts_found(ranker: IcompRfe, seeds: int = 24) -> float:
    """The share of the top three that are truly shifted, by one deviation, among 20 features."""
    y, found = np.arange(100) % 2, []
    for seed in range(seeds):
        X = np.random.default_rng(seed).normal(size=(len(y), 20))
        X[:, :PLANTED] += y[:, None]
        found.append(ranker.fit(X, y).ranking_[:PLANTED] <= PLANTED)
    return float(np.mean(found))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=100)
    parser.add_argument("--features", type=int, default=240)
    parser.add_argument("--mode", choices=["robust", "paper"], default="robust")
    options = parser.parse_args()

    y = np.arange(options.cases) % 2
    X = np.random.default_rng(0).normal(size=(options.cases, options.features))
    X[:, :PLANTED] += 1.5 * y[:, None]
    seconds = []
    with threadpool_limits(1):
        for name, refit in ("updated distances", False), ("refitted per candidate", True):
            start = time.perf_counter()
            ranker = IcompRfe(mode=options.mode, refit=refit).fit(X, y)
            seconds.append(time.perf_counter() - start)
            places = sorted(ranker.ranking_[:PLANTED].tolist())
            print(f"{name:<24}{seconds[-1]:7.2f} s   planted features ranked {places}")
    print(f"{seconds[1] / seconds[0]:.0f} times faster")
    print(f"{weak_shifts_found(IcompRfe(mode=options.mode)):.0%} of weak shifts found")


if __name__ == "__main__":
    main()
