"""Whether wrong answers are marked, on held-out groups of real spectra and sensor windows.

Every fit has a fixed number of trials. Rows are added to trust.csv, and those that it already has
are not run again.
"""

import argparse
import logging
import time
import warnings
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.decomposition import PCA

from automl_ts import Model, read
from automl_ts.arrays import Floats, Ints
from automl_ts.data import Dataset, as_dataset
from automl_ts.launch import fit
from automl_ts.model.novelty import Detector
from automl_ts.model.novelty.profiles import SpectraProfile
from automl_ts.pipeline.problem import Problem
from automl_ts.run.settings import Settings
from automl_ts.search.scope import Scope
from automl_ts.validation import hold_out, subsample

SHEETS = {
    "coffee": ("01_coffee_nir.csv", None),
    "milk": ("02_milk_powder.csv", None),
    "purees": ("04_purees.csv", None),
    "olive oils": ("05_olive_oils.csv", None),
    "oil HSI": ("09_oil_hsi.xlsx", "class_1"),
}
NUMBERS = ("TecatorFat", "GasolineOctane", "WheatProtein", "DieselCetane", "BiscuitFat")
TRIALS = {"sheet": 20, "number": 30, "sensor": 4}
RIVALS = {
    "only chemometric": (Scope(only=("chemometric",)), 20),
    "SNV, derivative, PLS-DA": (Scope(start=("chemometric → flatten → pls_da",)), 1),
}
MOST_TRAINING, MOST_CHANGED, WINDOW = {"sheet": 300, "number": 300, "sensor": 800}, 100, 128

Row = dict[str, Any]


def load(folder: Path, name: str) -> Dataset:
    if name in SHEETS:
        data: Dataset = read(folder / "wild" / SHEETS[name][0], label=SHEETS[name][1])
        return as_dataset(data.values, data.labels, data.groups)
    if name in NUMBERS:
        parts = [read(path) for path in sorted((folder / "regression" / name).iterdir())]
        X, y = (np.concatenate([getattr(p, key) for p in parts]) for key in ("values", "labels"))
        return as_dataset(X, y, task="regression")
    log = pd.read_csv(folder / "streams" / "HAPT.csv.gz").fillna({"label": ""})
    rows = np.arange(len(log) // WINDOW * WINDOW).reshape(-1, WINDOW)
    labels, subjects = log["label"].to_numpy(str)[rows], log["subject"].to_numpy()[rows]
    pure = (
        (labels == labels[:, :1]).all(axis=1)
        & (labels[:, 0] != "")
        & ~np.ptp(subjects, 1).astype(bool)
    )
    X = log.iloc[:, 3:9].to_numpy()[rows[pure]].swapaxes(1, 2)
    return as_dataset(X, labels[pure, 0], subjects[pure, 0])


def changes(X: Floats, training: Floats, other: Floats | None) -> dict[str, Floats]:
    """Rubbish has the training data's mean and spread, so that no range rule can tell."""
    mean, spread = (f(training, axis=(0, 2), keepdims=True) for f in (np.mean, np.std))
    noise = np.random.default_rng(0).normal(size=X.shape)
    found = {
        "offset": X + 0.1 * spread,
        "gain": 0.9 * X,
        "axis shift": (X + np.concatenate([X[:, :, 1:], X[:, :, -1:]], axis=2)) / 2,
        "noise": mean + spread * noise,
        "flat line": mean + 1e-3 * spread * noise,
        "clipped": np.minimum(X, np.quantile(X, 0.8, axis=2, keepdims=True)),
        "half missing": np.where(np.arange(X.shape[2]) < X.shape[2] / 2, X, np.nan),
    }
    if other is None:
        return found | {
            "x and y swapped": X[:, [1, 0, 2, 4, 3, 5]],
            "y and z swapped": X[:, [0, 2, 1, 3, 5, 4]],
            "upside down": X * np.array([-1, -1, 1] * 2)[:, None],
            "back to front": X * np.array([1, -1, -1] * 2)[:, None],
        }
    places = np.linspace(0, other.shape[2] - 1, X.shape[2])
    curves = [np.interp(places, np.arange(other.shape[2]), x[0]) for x in other]
    alien = np.resize(curves, X.shape)
    return found | {"another material": mean + spread * (alien - alien.mean()) / alien.std()}


def outcome(model: Model, cases: Dataset) -> Row:
    table, labels = pd.DataFrame(model.predict_table(cases, jobs=1)), np.asarray(cases.labels)
    is_marked = table["status"] != "ok"
    if "low" in table:
        is_wrong = (labels < table["low"]) | (labels > table["high"])
    else:
        is_wrong = table["prediction"] != labels
    return {
        "cases": len(cases),
        "wrong": is_wrong.mean(),
        "marked": is_marked.mean(),
        "wrong_unmarked": (is_wrong & ~is_marked).mean(),
        "batch_differs": bool(model.assess(cases).verdict(len(cases))),
    }


def slowdown(model: Model, cases: Dataset) -> float:
    """The CPU time of judging the cases, over that of predicting them."""

    def least(work: Any) -> float:
        moments = [time.process_time()]
        for _ in range(2):
            work()
            moments.append(time.process_time())
        return float(np.diff(moments).min())

    return least(lambda: model.assess(cases).columns()) / least(lambda: model.outputs(cases, 1))


def fitted(data: Dataset, trials: int, seed: int, scope: Scope | None = None) -> Model:
    settings = Settings(trials=trials, seed=seed, scope=scope or Scope(), jobs=1, in_process=True)
    return fit(data, settings).model


def pca_residuals(training: Floats, new: Floats) -> Floats:
    pca = PCA(min(10, len(training) // 4), random_state=0).fit(training[:, 0])
    return np.asarray(np.square(new[:, 0] - pca.inverse_transform(pca.transform(new[:, 0]))).sum(1))


def left_out_classes(data: Dataset, model: Model) -> Iterator[Row]:
    """The PCA residual's limit is also the 98th percentile of held-out cases."""
    assert model.detector
    for label in data.classes:
        known, new = (data.take(np.flatnonzero((data.labels == label) == v)) for v in (False, True))
        known = known.take(subsample(np.asarray(known.labels), MOST_TRAINING["sheet"], 0))
        y: Ints = np.unique(np.asarray(known.labels), return_inverse=True)[1]
        # A lone class cannot be fitted, but it can be split like two.
        halves = (
            y
            if y.any()
            else np.unique(
                known.ids if known.groups is None else known.groups, return_inverse=True
            )[1]
            % 2
        )
        splits, X = Problem.of(replace(known, labels=halves)).splits, known.values
        detector = Detector.fit(SpectraProfile, known, y, splits, model.detector.ignored)
        assert detector
        held_out = np.concatenate([pca_residuals(X[a], X[b]) for a, b in splits.folds])
        limit = np.quantile(held_out, 0.98, method="higher")
        row = {"cases": len(new), "change": f"without {label}"}
        yield row | {"marked": np.mean(detector.novelty(new)[0] > 1)}
        yield row | {
            "method": "PCA residual",
            "marked": np.mean(pca_residuals(X, new.values) > limit),
        }


def run(folder: Path, name: str, seed: int, is_first: bool) -> Iterator[Row]:
    kind = "sheet" if name in SHEETS else "number" if name in NUMBERS else "sensor"
    data = load(folder, name)
    problem = Problem.of(data)
    rows, others = hold_out(problem.strata, problem.groups, 1 / 3, seed)
    train = data.take(rows[subsample(problem.strata[rows], MOST_TRAINING[kind], seed)])
    test = data.take(others[subsample(problem.strata[others], 400, seed)])
    model = fitted(train, TRIALS[kind], seed)
    yield {"change": "clean", "slowdown": slowdown(model, test)} | outcome(model, test)
    few = test.take(np.random.default_rng(seed).permutation(len(test))[:MOST_CHANGED])
    other = (
        load(folder, "olive oils" if name == "purees" else "purees").values
        if kind != "sensor"
        else None
    )
    for change, values in (
        {"unchanged": few.values} | changes(few.values, train.values, other)
    ).items():
        yield {"change": change} | outcome(model, replace(few, values=values))
    if kind == "sheet":
        for method, (scope, trials) in RIVALS.items():
            yield {"change": "clean", "method": method} | outcome(
                fitted(train, trials, seed, scope), test
            )
        yield from left_out_classes(data, model) if is_first else ()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with wild, regression and streams")
    parser.add_argument("--out", type=Path, default=Path("studies/benchmarks/results/trust.csv"))
    parser.add_argument("--seeds", type=int, nargs="+", default=[11, 12])
    parser.add_argument("--sets", nargs="+", default=[*SHEETS, *NUMBERS, "HAPT"])
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")
    out = arguments.out
    rows: list[Row] = pd.read_csv(out).to_dict("records") if out.exists() else []
    for seed in arguments.seeds:
        for name in arguments.sets:
            if not any((row["set"], row["seed"]) == (name, seed) for row in rows):
                is_first = not any(row["set"] == name for row in rows)
                key = {"set": name, "seed": seed, "method": "default"}
                rows += [key | row for row in run(arguments.data, name, seed, is_first)]
                pd.DataFrame(rows).round(4).to_csv(out, index=False)
    table = pd.DataFrame(rows).replace({"change": {"^without .*": "a class left out"}}, regex=True)
    table["kind"] = (
        table["set"]
        .map(dict.fromkeys(SHEETS, "classes") | dict.fromkeys(NUMBERS, "numbers"))
        .fillna("HAPT")
    )
    keys = ["kind", "change", "method"]
    means = table.astype({"batch_differs": float}).groupby([*keys, "set"], sort=False).mean()
    print(
        means.drop(columns=["seed", "cases"]).groupby(keys, sort=False).mean().round(3).to_string()
    )


if __name__ == "__main__":
    main()
