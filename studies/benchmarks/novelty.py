"""Measures how often spoilt spectra are marked, and how often a wrong answer is not.

    python -m studies.benchmarks.novelty ucr/Coffee ucr/Strawberry regression/TecatorFat

A model is fitted on a fresh split of each data set, and predicts its test cases after each of
several changes. A number counts as wrong if the truth lies outside its prediction interval.
"""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from automl_ts import AutoClassifier, AutoRegressor
from automl_ts.arrays import Floats
from studies.benchmarks.harness import Row, argument_parser, record, resplit


def changes(X: Floats) -> dict[str, Floats]:
    """Return changed copies of the cases. Even the noise has their mean and spread."""
    mean, spread = X.mean(axis=(0, 2), keepdims=True), X.std(axis=(0, 2), keepdims=True)
    noise = np.random.default_rng(0).normal(size=X.shape)
    return {
        "none": X,
        "offset": X + 0.1 * spread,
        "gain": 0.9 * X,
        "axis shift": (X + np.concatenate([X[:, :, 1:], X[:, :, -1:]], axis=2)) / 2,
        "noise": mean + spread * noise,
        "flat line": mean + 1e-3 * spread * noise,
        "clipped": np.minimum(X, np.quantile(X, 0.8, axis=2, keepdims=True)),
        "half missing": np.where(np.arange(X.shape[2]) < X.shape[2] / 2, X, np.nan),
    }


def measure(folder: Path, trials: int, seed: int) -> Iterator[Row]:
    train, test = resplit(folder, seed, most_test_cases=100, most_cases=300)
    kind = AutoClassifier if train.task == "classification" else AutoRegressor
    auto = kind(trials=trials, random_state=seed, n_jobs=1, in_process=True).fit(train)
    for change, values in changes(test.values).items():
        table = auto.predict_frame(replace(test, values=values))
        is_marked, is_wrong = table["status"] != "ok", table["prediction"] != test.labels
        if "low" in table:
            is_wrong = (table["low"] > test.labels) | (table["high"] < test.labels)
        yield {
            "task": train.task,
            "change": change,
            "marked": is_marked.mean(),
            "wrong": is_wrong.mean(),
            "wrong_unmarked": (is_wrong & ~is_marked).mean(),
        }


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("sets", nargs="+", help="data sets' folders, inside --data")
    parser.add_argument("--trials", type=int, default=20)
    parser.add_argument("--seed", type=int, default=11)
    options = parser.parse_args()
    key, path = {"trials": options.trials, "seed": options.seed}, options.out / "novelty.csv"
    with warnings.catch_warnings(action="ignore"):
        table = pd.concat(
            record(path, partial(measure, options.data / name, **key), dataset=name, **key)
            for name in options.sets
        )
    by_change = table.groupby(["task", "change"], sort=False)
    print(by_change[["marked", "wrong", "wrong_unmarked"]].mean().round(3))


if __name__ == "__main__":
    main()
