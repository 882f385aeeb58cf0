"""Measures models of continuous logs: their accuracy, their honesty and how they fail.

    python -m studies.benchmarks.streams test subjects turned --data FOLDER
    python -m studies.benchmarks.streams windows long life

test      each real log's official test rows
subjects  new subjects among the training rows, beside a forest on window statistics
turned    HAPT's held-out training subjects with the sensor turned, before and after `update`
windows   accuracy against the number of windows refitted on, for HAPT and the long log
long      a generated log of ten million rows: accuracy, seconds and memory
life      whether the estimate for remaining life covers the error at a running machine's last row

With `--trials`, a search has that many trials in place of the default budget.
"""

import math
import resource
import time
from collections.abc import Iterator
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import f1_score

from automl_ts import AutoClassifier, AutoRegressor, read
from automl_ts.run.updating import update_result
from automl_ts.streams.training import WholeLog
from studies.benchmarks.harness import DATA, RESULTS, Data, Out, Row, record, run

Mode = StrEnum("Mode", "test subjects turned windows long life")

RATE = 50
LONG_ROWS = 10_000_000
WINDOWS = (1800, 3600, 9000, 18_000)
# Each real log's metric, and the column and values that mark its test rows.
REAL = {
    "HAPT": ("accuracy", "subject", [2, 4, 9, 10, 12, 13, 18, 20, 24]),
    "Daphnet": ("f1_macro", "subject", ["S02", "S07"]),
    "Occupancy": ("accuracy", "recording", ["datatest", "datatest2"]),
}
MOUNTINGS = {
    "as trained": np.eye(3),
    "turned 90° about z": np.array([[0, -1, 0], [1, 0, 0], [0, 0, 1]]),
    "turned 90° about x": np.array([[1, 0, 0], [0, 0, -1], [0, 1, 0]]),
    "turned 45° about y": np.array([[1, 0, 1], [0, 2**0.5, 0], [-1, 0, 1]]) / 2**0.5,
    "upside down": np.diag([-1, -1, 1]),
    "x and y swapped": np.eye(3)[[1, 0, 2]],
    "y and z swapped": np.eye(3)[[0, 2, 1]],
}


def real_log(data: Path, name: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the training rows and the test rows of a real log."""
    log = pd.read_csv(data / "streams" / f"{name}.csv.gz")
    is_test = log[REAL[name][1]].isin(REAL[name][2])
    return log[~is_test], log[is_test]


def by_subject(log: pd.DataFrame, fold: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the log without every third subject, and then those subjects."""
    is_held_out = pd.factorize(log.subject)[0] % 3 == fold
    return log[~is_held_out], log[is_held_out]


def fitted(log: pd.DataFrame, trials: int, name: str = "HAPT") -> AutoClassifier:
    """Fit with so many trials, or if that is 0 with the default budget."""
    few: Row = {"trials": trials, "n_jobs": 1, "in_process": True} if trials else {}
    return AutoClassifier(metric=REAL[name][0], **few).fit(read(log, layout="stream"))


def scored(auto: Any, log: pd.DataFrame) -> Row:
    """Return the model's scores on a log, beside its estimate and its settings."""
    scores, model = auto.model_.evaluate(log), auto.model_
    return {
        "accuracy": scores.accuracy,
        "f1_macro": scores.f1_macro,
        "marked": scores.unlike_training / scores.cases,
        **{key: getattr(auto.estimate_, key) for key in ("value", "low", "high")},
        **model.log.windowing.model_dump(),
        "refit_windows": auto.result_.refit_windows,
        "seconds": auto.result_.seconds,
    }


def forest(train: pd.DataFrame, test: pd.DataFrame, window: int = 128) -> Row:
    """Score a forest on each window's mean, spread, extremes and eight spectral bands."""

    def features(log: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        rows = np.flatnonzero(log.label.notna())[:: window // 4]
        around = np.clip(rows[:, None] + np.arange(window) - window // 2, 0, len(log) - 1)
        X = log.drop(columns=["subject", "recording", "time", "label"]).to_numpy()[around]
        bands = np.abs(np.fft.rfft(X, axis=1))[:, 1:].reshape(len(X), 8, -1, X.shape[2]).mean(2)
        plain = [X.mean(1), X.std(1), X.min(1), X.max(1), bands.reshape(len(X), -1)]
        return np.hstack(plain), log.label.to_numpy()[rows]

    X, y = features(test)
    answers = RandomForestClassifier(random_state=0).fit(*features(train)).predict(X)
    f1 = f1_score(y, answers, average="macro")
    return {"forest_accuracy": np.mean(answers == y), "forest_f1_macro": f1}


def on_test(data: Path, trials: int, name: str) -> Iterator[Row]:
    train, test = real_log(data, name)
    yield scored(fitted(train, trials, name), test)


def on_subjects(data: Path, trials: int, name: str, fold: int) -> Iterator[Row]:
    train, held_out = by_subject(real_log(data, name)[0], fold)
    yield scored(fitted(train, trials, name), held_out) | forest(train, held_out)


def turned(data: Path, trials: int) -> Iterator[Row]:
    """Turn the sensor of each of three wearers, and update the model with one labelled minute.

    That minute is five seconds from the first bout of each of the wearer's activities.
    """
    train, held_out = by_subject(real_log(data, "HAPT")[0], 0)
    auto = fitted(train, trials)
    model = auto.model_
    for subject in held_out.subject.unique()[:3]:
        for mounting, matrix in MOUNTINGS.items():
            log = held_out[held_out.subject == subject].reset_index(drop=True)
            for sensor in ("acc", "gyro"):
                axes = [f"{sensor}_{axis}" for axis in "xyz"]
                log[axes] = log[axes].to_numpy() @ matrix.T
            answers, labelled = model.predict_frame(log, by="row"), log.label.notna()
            wrong = (answers.prediction != log.label)[labelled]
            in_minute = labelled & (log.groupby("label").cumcount() < 5 * RATE)
            minute = model.read(log.assign(label=log.label.where(in_minute)))
            adapted = update_result(auto.result_, minute).model
            after: Any = adapted.evaluate(log.assign(label=log.label.mask(in_minute)))
            yield {
                "subject": subject,
                "mounting": mounting,
                "accuracy": 1 - wrong.mean(),
                "marked": (answers.status != "ok")[labelled].mean(),
                "wrong_and_unmarked": (wrong & (answers.status == "ok")[labelled]).mean(),
                "accuracy_after_update": after.accuracy,
            }


def windows(data: Path, name: str) -> Iterator[Row]:
    if name == "HAPT":
        train, held_out = by_subject(real_log(data, name)[0], 0)
    else:
        train, held_out = gaits(LONG_ROWS, seed=0), gaits(3600 * RATE, seed=1)
    log: Any = read(train, layout="stream")
    auto: Any = AutoClassifier(recipe="hydra → ridge", trials=1, in_process=True, n_jobs=1).fit(log)
    whole = WholeLog(log, auto.result_.problem, auto.result_.log, auto.model_.log.windowing)
    for count in WINDOWS:
        model, _ = whole.refit(auto.model_, math.inf, jobs=1, most=count)
        scores: Any = model.evaluate(held_out)
        yield {"refit_windows": count, "accuracy": scores.accuracy, "f1_macro": scores.f1_macro}


def gaits(rows: int, seed: int) -> pd.DataFrame:
    """Return six noisy channels, which oscillate at 1 to 4 Hz in bouts of about 20 seconds."""
    random = np.random.default_rng(seed)
    lengths = random.integers(10 * RATE, 30 * RATE, rows // (10 * RATE) + 1)
    codes = np.repeat(random.integers(4, size=len(lengths)), lengths)[:rows]
    phases = np.cumsum(2 * np.pi * (1 + codes) / RATE)
    channels = {name: random.normal(np.sin(phases + n)) for n, name in enumerate("abcdef")}
    labels = pd.Categorical.from_codes(codes, ["stroll", "walk", "jog", "run"])
    return pd.DataFrame({"time": np.arange(rows) / RATE, **channels, "label": labels})


def long(trials: int) -> Iterator[Row]:
    """Fit the long log.

    The peak is this process's plus its largest worker's, and includes the generated table.
    """
    log, began = gaits(LONG_ROWS, seed=0), time.perf_counter()
    auto = fitted(log, trials)
    seconds = time.perf_counter() - began
    users = resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN
    peak = sum(resource.getrusage(user).ru_maxrss for user in users) / 2**20
    yield scored(auto, gaits(3600 * RATE, seed=1)) | {"seconds": seconds, "peak_gb": peak}


def life(trials: int, seed: int) -> Iterator[Row]:
    random = np.random.default_rng(seed)

    def machine(unit: int) -> pd.DataFrame:
        left = np.arange(random.integers(150, 260))[::-1]
        wear = np.exp(-left / 70) * random.uniform(0.85, 1.15)
        heat, pressure = random.normal(2 * wear, 0.3), random.normal(-3 * wear, 0.5)
        columns = {"cycle": left[::-1], "heat": heat, "pressure": pressure, "left": left}
        return pd.DataFrame({"unit": f"U{unit}", **columns})

    roles: Row = {"id": "unit", "time": "cycle", "label": "left", "task": "regression"}
    log = read(pd.concat(map(machine, range(30))), layout="stream", **roles)
    auto: Any = AutoRegressor(trials=trials or 6, n_jobs=1, in_process=True).fit(log)
    # Each new machine is stopped at a cycle that is drawn evenly from its life.
    running = [m[: random.integers(len(m)) + 1] for m in map(machine, range(100, 300))]
    answers = auto.predict_frame(pd.concat(running, ignore_index=True)).groupby("id", sort=False)
    errors = answers.prediction.last().to_numpy() - [m.left.iloc[-1] for m in running]
    rmse, estimate = np.sqrt(np.mean(errors**2)), auto.estimate_
    interval = {key: getattr(estimate, key) for key in ("value", "low", "high")}
    yield {"rmse": rmse, **interval, "covered": estimate.low <= rmse <= estimate.high}


def main(
    modes: list[Mode], data: Data = DATA, out: Out = RESULTS, trials: int = 0, seeds: int = 10
) -> None:
    search = {"trials": trials}
    folds = [{"name": name, "fold": fold} for name in ("HAPT", "Daphnet") for fold in range(3)]
    plans: dict[str, tuple[Any, list[Row]]] = {
        "test": (partial(on_test, data), [search | {"name": name} for name in REAL]),
        "subjects": (partial(on_subjects, data), [search | fold for fold in folds]),
        "turned": (partial(turned, data), [search]),
        "windows": (partial(windows, data), [{"name": "HAPT"}, {"name": "long"}]),
        "long": (long, [search]),
        "life": (life, [search | {"seed": seed} for seed in range(seeds)]),
    }
    for mode in modes:
        rows = record(out / f"streams_{mode}.csv", *plans[mode])
        print(rows.round(3).to_string(index=False), flush=True)


if __name__ == "__main__":
    run(main)
