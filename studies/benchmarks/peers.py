"""Fits aeon's MiniRocket and MultiRocket-Hydra on a benchmark's data sets, on every core.

`automl-ts compare` reads the table. With `--picture`, the mean accuracy is also drawn against the
mean time to fit, beside the arms of results/core.csv.
"""

import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from aeon.classification.convolution_based import MiniRocketClassifier, MultiRocketHydraClassifier
from matplotlib.figure import Figure

from automl_ts.experiment.benchmark import read_benchmark
from studies.benchmarks.harness import RESULTS, Row, argument_parser, official_split, record

PEERS = {"aeon MiniRocket": MiniRocketClassifier, "aeon MR-Hydra": MultiRocketHydraClassifier}


def measure(peer: Any, folder: Path) -> Iterator[Row]:
    train, test = official_split(folder)
    classifier = peer(n_jobs=-1, random_state=0)
    classifier.fit(
        np.random.default_rng(0).normal(size=(10, 1, 50)), np.arange(10) % 2
    )  # Compiles.
    started = time.monotonic()
    classifier.fit(train.values, train.labels)
    seconds = time.monotonic() - started
    yield {"accuracy": classifier.score(test.values, test.labels), "fit_seconds": seconds}


def accuracy_against_time(runs: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(6.4, 3.8), layout="constrained")
    axes = figure.subplots()
    for arm, point in runs.groupby("arm")[["fit_seconds", "accuracy"]].mean().iterrows():
        axes.plot(*point, "o", color="0.45" if arm in PEERS else "tab:blue")
        axes.annotate(arm, tuple(point), (0, -14), textcoords="offset points", ha="center")
    axes.set(xscale="log", xlabel="Mean seconds to fit", ylabel="Mean test accuracy")
    axes.margins(0.2)
    return figure


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--benchmark", type=Path, default=Path(__file__).with_name("core.toml"))
    parser.add_argument("--picture", type=Path, help="the image file to draw")
    options = parser.parse_args()
    path, ucr = options.out / "peers.csv", options.data / "ucr"
    runs = pd.concat(
        record(path, partial(measure, peer, ucr / name), dataset=name, arm=arm)
        for name in read_benchmark(options.benchmark).datasets
        for arm, peer in PEERS.items()
    )
    print(runs.groupby("arm")[["accuracy", "fit_seconds"]].mean().round(4))
    if options.picture:
        runs = pd.concat([runs, pd.read_csv(RESULTS / "core.csv")])
        accuracy_against_time(runs).savefig(options.picture, dpi=130)


if __name__ == "__main__":
    main()
