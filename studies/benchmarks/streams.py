"""Continuous logs: accuracy, honesty, size and speed. docs/evidence.md describes each mode.

python -m studies.benchmarks.streams real --data FOLDER
python -m studies.benchmarks.streams long random

Each result replaces its row in the table.
"""

import argparse
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from automl_ts import AutoClassifier, read
from studies.benchmarks.scale import ROOT, Row, command

RATE = 50
# Each set's metric, and the column and values that mark its test rows.
REAL = {
    "HAPT": ("accuracy", "subject", [2, 4, 9, 10, 12, 13, 18, 20, 24]),
    "Daphnet": ("f1_macro", "subject", ["S02", "S07"]),
    "Occupancy": ("accuracy", "recording", ["datatest", "datatest2"]),
}
_PREDICT_ON_ONE_CORE = """
import os, sys, time
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
from automl_ts import load
model, started = load(sys.argv[1]), time.perf_counter()
model.predict_table(sys.argv[2], jobs=1)
print(time.perf_counter() - started)
"""


def fit_and_score(train: Path, test: Path, rows: int, *options: object) -> Row:
    """The seconds and the peak are the fit's. Prediction includes reading the test file."""
    with tempfile.TemporaryDirectory() as out:
        summary, seconds, peak = command("fit", train, "--out", out, *options)
        scores = command("evaluate", out, test)[0]
        line = [sys.executable, "-c", _PREDICT_ON_ONE_CORE, out, str(test)]
        predicting = float(subprocess.run(line, capture_output=True, check=True).stdout)
    events = pd.DataFrame(scores["events"]).sum(axis=1).to_dict()
    return {
        **{name: round(scores[name], 4) for name in ("accuracy", "f1_macro")},
        **{name: round(summary["estimate"][name], 4) for name in ("value", "low", "high")},
        **summary["validation"],
        **summary["windowing"],
        **events,
        "concerns": len(summary["concerns"]),
        "trials": sum(summary["trials"].values()),
        "seconds": round(seconds, 1),
        "peak_gb": round(peak, 2),
        "times_real_time": round(rows / RATE / predicting),
    }


def real(folder: Path, name: str, options: list[str]) -> Row:
    metric, column, tested = REAL[name]
    log = pd.read_csv(folder / f"{name}.csv.gz")
    is_test = log[column].isin(tested)
    with tempfile.TemporaryDirectory() as scratch:
        train, test = Path(scratch, "train.csv"), Path(scratch, "test.csv")
        log[~is_test].to_csv(train, index=False)
        log[is_test].to_csv(test, index=False)
        return fit_and_score(train, test, int(is_test.sum()), "--metric", metric, *options)


def bouts(random: np.random.Generator, rows: int, mean: int, classes: int) -> np.ndarray:
    """A class per row, drawn afresh for bouts of about `mean` rows."""
    lengths = random.integers(mean // 2, 3 * mean // 2, int(2 * rows / mean) + 1)
    return np.repeat(random.integers(classes, size=len(lengths)), lengths)[:rows]


def write_gaits(path: Path, rows: int, seed: int) -> None:
    """Six noisy channels, which oscillate at 1, 2, 3 or 4 Hz in bouts of about 20 seconds."""
    random = np.random.default_rng(seed)
    gaits = bouts(random, rows, 20 * RATE, 4)
    phases = np.cumsum(2 * np.pi * (1 + gaits) / RATE)
    with path.open("w") as file:
        for part in np.array_split(np.arange(rows), max(1, rows // 500_000)):
            values = random.normal(np.sin(phases[part, None] + np.arange(6))).round(3)
            log = pd.DataFrame(values, columns=[f"{s}_{a}" for s in ("acc", "gyro") for a in "xyz"])
            log.insert(0, "time", part / RATE)
            log["label"] = np.array(["stroll", "walk", "jog", "run"])[gaits[part]]
            log.to_csv(file, index=False, header=not part[0])


def long(rows: int, options: list[str]) -> Row:
    with tempfile.TemporaryDirectory() as scratch:
        train, test, tested = Path(scratch, "train.csv"), Path(scratch, "test.csv"), 3600 * RATE
        write_gaits(train, rows, seed=0)
        write_gaits(test, tested, seed=1)
        return fit_and_score(train, test, tested, *options)


def random_labels(runs: int) -> Row:
    """Slowly wandering channels, whose level tells the time, under labels that mean nothing."""
    warnings.simplefilter("ignore", UserWarning)
    covered = beat_chance = 0
    for seed in range(runs):
        random = np.random.default_rng(seed)
        rows, recordings = 400, (1, 2, 6)[seed % 3]
        values = lfilter([1], [1, -random.choice([0.9, 0.999])], random.normal(size=(2, rows)))
        log = pd.DataFrame(dict(zip("ab", values, strict=True)))
        log["recording"] = np.arange(rows) * recordings // rows
        log["time"] = np.arange(rows) / RATE
        codes = bouts(random, rows, int(random.choice([10, 20, 40])), 2 + seed % 2)
        log["label"] = np.array(["rest", "walk", "run"])[codes]
        estimate = (
            AutoClassifier(trials=6, n_jobs=1, in_process=True, random_state=seed)
            .fit(read(log, layout="stream"))
            .estimate_
        )
        assert estimate is not None
        covered += estimate.covers_chance
        beat_chance += estimate.beats_chance
    return {"runs": runs, "covered": covered, "beat_chance": beat_chance}


def results(options: argparse.Namespace) -> Iterator[tuple[str, Row]]:
    fit = ["--trials", options.trials] if options.trials else []
    if "real" in options.modes:
        yield from ((name, real(options.data, name, fit)) for name in options.set or REAL)
    if "long" in options.modes:
        yield f"{options.rows}x6", long(options.rows, fit)
    if "random" in options.modes:
        yield "random labels", random_labels(options.runs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("modes", nargs="+", choices=["real", "long", "random"])
    parser.add_argument("--data", type=Path, help="a folder with NAME.csv.gz for each real set")
    parser.add_argument("--set", action="append", choices=list(REAL), help="only this; repeatable")
    parser.add_argument("--trials", help="fit this many trials, in place of the default budget")
    parser.add_argument("--rows", type=int, default=10_000_000, help="of the long log")
    parser.add_argument("--runs", type=int, default=100, help="with random labels")
    parser.add_argument(
        "--out", type=Path, default=ROOT / "studies" / "benchmarks" / "results" / "streams.csv"
    )
    options = parser.parse_args()
    if "real" in options.modes and not options.data:
        parser.error("the real mode needs --data")
    rows = pd.read_csv(options.out, index_col=0).to_dict("index") if options.out.exists() else {}
    for case, row in results(options):
        print(case, row, flush=True)
        rows[case] = row
        pd.DataFrame.from_dict(rows, "index").convert_dtypes().to_csv(
            options.out, index_label="case"
        )


if __name__ == "__main__":
    main()
