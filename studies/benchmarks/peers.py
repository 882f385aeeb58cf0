"""aeon's MiniRocket and MultiRocket-Hydra on a study's data sets, compiled beforehand.

`fit` runs them on every core, into a table that can be resumed and that `compare` reads.
`predict` times the default ensemble's predictions beside MultiRocket-Hydra's, on one thread.
"""

import argparse
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from aeon.classification.convolution_based import MiniRocketClassifier, MultiRocketHydraClassifier
from threadpoolctl import threadpool_limits

from automl_ts import AutoClassifier
from automl_ts.experiment.benchmark import Parts, parts_by_seed, read_benchmark
from automl_ts.experiment.results import ArmRun, ResultsTable

STUDIES = Path(__file__).parent
PEERS = {"aeon MiniRocket": MiniRocketClassifier, "aeon MR-Hydra": MultiRocketHydraClassifier}


def timed(call: Callable[..., Any], *arguments: Any, **options: Any) -> tuple[Any, float]:
    start = time.perf_counter()
    return call(*arguments, **options), time.perf_counter() - start


def fit_peers(name: str, parts: Parts, table: ResultsTable) -> None:
    for arm, peer in PEERS.items():
        if table.lacks(job := ArmRun(name, arm, 0, f"{arm} on {name}")):
            classifier = peer(n_jobs=-1, random_state=0)
            _, fitting = timed(classifier.fit, parts.train.values, parts.train.labels)
            predicted, predicting = timed(classifier.predict, parts.test.values)
            accuracy = float(np.mean(predicted == parts.test.labels))
            table.add(
                job, "complete", accuracy=accuracy, fit_seconds=fitting, predict_seconds=predicting
            )


def race_predictions(name: str, parts: Parts) -> None:
    model = AutoClassifier().fit(parts.train).model_
    peer = MultiRocketHydraClassifier(random_state=0).fit(parts.train.values, parts.train.labels)
    with threadpool_limits(1):
        _, ours = timed(model.predict, parts.test, jobs=1)
        _, theirs = timed(peer.predict, parts.test.values)
    print(f"{name}: {ours:.2f} s against {theirs:.2f} s, {theirs / ours:.1f} times faster")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["fit", "predict"])
    parser.add_argument("sets", nargs="*", help="only these data sets")
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--study", type=Path, default=STUDIES / "core.toml")
    parser.add_argument("--out", type=Path, default=STUDIES / "results" / "peers.csv")
    options = parser.parse_args()

    noise = np.random.default_rng(0).normal(size=(10, 1, 50))
    for peer in PEERS.values():
        peer(n_jobs=-1).fit(noise, np.arange(10) % 2).predict(noise)
    table = ResultsTable(
        options.out, "peers", {}, lambda row: print(row["dataset"], row["arm"], flush=True)
    )
    for name, dataset in read_benchmark(options.study).datasets.items():
        if name in options.sets or not options.sets:
            parts = parts_by_seed(dataset, options.data, [0])[0]
            if options.what == "fit":
                fit_peers(name, parts, table)
            else:
                race_predictions(name, parts)


if __name__ == "__main__":
    main()
