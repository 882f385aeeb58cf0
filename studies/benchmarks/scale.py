"""Large data, and the budget under faults. docs/evidence.md describes each mode.

python studies/benchmarks/scale.py real --data FOLDER
python studies/benchmarks/scale.py generated faults

A case that the table already holds, at the same budget, is not run again.
"""

import argparse
import csv
import json
import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from sklearn.linear_model import RidgeClassifierCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from automl_ts import component, resources
from automl_ts.arrays import Floats, Ints

ROOT = Path(__file__).parents[2]
COLUMNS = [
    "mode",
    "case",
    "budget",
    "met",
    "seconds",
    "peak_gb",
    "accuracy",
    "target",
    "trials",
    "failures",
]
REAL = {"FordA": 0.94, "Crop": 0.74}
FAULTS = ("hangs", "segfaults", "hoards", "raises", "gives_nan")
REFERENCE_CASES = 2000
Row = dict[str, Any]
Case = tuple[str, float, Callable[[], Row]]


@dataclass(frozen=True)
class Planted:
    """White noise with bursts at random places, whose period is the class.

    Each case's bursts have a random height up to `height`, so the faintest cases stay ambiguous.
    """

    cases: int
    channels: int
    length: int
    height: float
    test_cases: int

    def draw(self, cases: int, seed: int) -> tuple[Floats, Ints]:
        random = np.random.default_rng(seed)
        X = random.standard_normal((cases, self.channels, self.length), dtype=np.float32)
        y, steps = np.arange(cases) % 2, np.arange(48)
        bursts = np.hanning(len(steps)) * np.sin(2 * np.pi * steps / np.array([[8], [13]]))
        planted = random.uniform(0, self.height, (cases, 1)) * bursts[y]
        for channel in range(0, self.channels, 16):
            for _ in range(max(1, self.length // 200)):
                starts = random.integers(self.length - len(steps), size=(cases, 1))
                X[np.arange(cases)[:, None], channel, starts + steps] += planted
        return X, y


GENERATED = (
    Planted(100_000, 1, 200, height=5.5, test_cases=5000),
    Planted(200, 1, 50_000, height=2.0, test_cases=400),
    Planted(500, 64, 500, height=9.0, test_cases=1000),
)


def command(*arguments: object, env: Mapping[str, str] | None = None) -> tuple[Row, float, float]:
    """A command's JSON, its wall seconds, and the peak summed GB of its processes."""
    line = [sys.executable, "-m", "automl_ts", *map(str, arguments), "--json"]
    started, peak = time.monotonic(), 0
    with tempfile.TemporaryFile() as printed:
        process = psutil.Popen(line, stdout=printed, env=env)
        while process.poll() is None:
            with suppress(psutil.Error):
                tree = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in tree))
            time.sleep(0.1)
        seconds = time.monotonic() - started
        if process.returncode:
            raise SystemExit(f"{' '.join(line)} ended with status {process.returncode}.")
        printed.seek(0)
        return json.load(printed), seconds, peak / 1e9


def fit_and_score(
    train: Path, test: Path, budget: float, *options: object, env: Mapping[str, str] | None = None
) -> Row:
    """The seconds are the fit's alone; the peak covers the prediction too."""
    with tempfile.TemporaryDirectory() as out:
        fit = "fit", train, "--out", out, "--budget", budget, *options
        summary, seconds, fit_peak = command(*fit, env=env)
        scores, _, peak = command("evaluate", out, test, env=env)
    return {
        "met": seconds <= budget + max(3, 0.1 * budget),
        "seconds": round(seconds, 1),
        "peak_gb": round(max(fit_peak, peak), 2),
        "accuracy": round(scores["accuracy"], 4),
        "trials": sum(summary["trials"].values()),
        "failures": len(summary["failures"]),
    }


def judged(row: Row, target: float, gigabytes: float) -> Row:
    met = row["met"] and row["accuracy"] >= target and row["peak_gb"] <= gigabytes
    return row | {"met": met, "target": target}


def real(folder: Path, name: str, budget: float) -> Row:
    train, test = (folder / name / f"{name}_{part}.tsv.gz" for part in ("TRAIN", "TEST"))
    return judged(fit_and_score(train, test, budget), REAL[name], gigabytes=4)


def reference(planted: Planted, train: tuple[Floats, Ints]) -> float:
    """The accuracy of MiniRocket and a ridge, fitted on a subsample."""
    ridge = RidgeClassifierCV(alphas=np.logspace(-1, 6, 15))
    pipeline = make_pipeline(component("rocket", random_state=0), StandardScaler(), ridge)
    pipeline.fit(*(part[:REFERENCE_CASES] for part in train))
    return round(float(pipeline.score(*planted.draw(planted.test_cases, seed=1))), 4)


def generated(planted: Planted, budget: float) -> Row:
    target = reference(planted, planted.draw(planted.cases, seed=0))
    with tempfile.TemporaryDirectory() as folder:
        files = Path(folder, "train.npz"), Path(folder, "test.npz")
        for seed, cases in enumerate((planted.cases, planted.test_cases)):
            X, y = planted.draw(cases, seed)
            np.savez(files[seed], X=X, y=y)
        del X
        return judged(fit_and_score(*files, budget), target, gigabytes=8)


def faulty(name: str, budget: float) -> Row:
    """A search between a sound classifier and a faulty one, which scores better if it can."""
    with tempfile.TemporaryDirectory() as text:
        folder = Path(text)
        (info := folder / "faulty-1.dist-info").mkdir()
        (info / "METADATA").write_text("Name: faulty\nVersion: 1\n")
        (info / "entry_points.txt").write_text("[automl_ts]\nfaulty = tests.faults.faulty\n")
        (study := folder / "study.toml").write_text("[search]\nstop_early = false\n")
        # The plugin knows a refit by its 40 cases.
        y = np.arange(40) % 2
        files = folder / "train.npz", folder / "test.npz"
        for seed, file in enumerate(files):
            X = np.random.default_rng(seed).normal(size=(len(y), 64))
            X[y == 1, 20:40] += 3
            np.savez(file, X=X, y=y)
        env = os.environ | {"PYTHONPATH": os.pathsep.join([text, str(ROOT)])}
        env["HOARD_BYTES"] = str(resources.memory() // resources.cores() + 10**9)
        row = fit_and_score(*files, budget, "--study", study, "--only", f"sound,{name}", env=env)
    return row | {"met": row["met"] and row["failures"] > 0}


def cases_of(mode: str, options: argparse.Namespace) -> Iterator[Case]:
    if mode == "real":
        budget = options.budget or 120.0
        yield from ((name, budget, partial(real, options.data, name, budget)) for name in REAL)
    elif mode == "generated":
        budget = options.budget or 300.0
        for full in GENERATED:
            cases, length = (max(100, n // options.shrink) for n in (full.cases, full.length))
            tested = max(100, full.test_cases // options.shrink)
            planted = replace(full, cases=cases, length=length, test_cases=tested)
            yield f"{cases}x{full.channels}x{length}", budget, partial(generated, planted, budget)
    else:
        budget = options.budget or 30.0
        for name in (*FAULTS, *(f"{fault}_in_refit" for fault in FAULTS)):
            yield name, budget, partial(faulty, name, budget)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("modes", nargs="+", choices=["real", "generated", "faults"])
    parser.add_argument("--data", type=Path, help="the UCR archive, with a folder for each set")
    parser.add_argument("--budget", type=float, help="default: real 120, generated 300, faults 30")
    parser.add_argument("--case", action="append", help="run only this case; repeatable")
    parser.add_argument("--shrink", type=int, default=1, help="divide the generated sizes by this")
    parser.add_argument(
        "--out", type=Path, default=ROOT / "studies" / "benchmarks" / "results" / "scale.csv"
    )
    options = parser.parse_args()
    if "real" in options.modes and not options.data:
        parser.error("the real mode needs --data")
    options.out.parent.mkdir(parents=True, exist_ok=True)
    with options.out.open("a+", newline="", buffering=1) as file:
        file.seek(0)
        done = {(row["mode"], row["case"], row["budget"]) for row in csv.DictReader(file)}
        table = csv.DictWriter(file, COLUMNS, lineterminator="\n")
        if not options.out.stat().st_size:
            table.writeheader()
        for mode in options.modes:
            for name, budget, run in cases_of(mode, options):
                wanted = not options.case or name in options.case
                if wanted and (mode, name, str(budget)) not in done:
                    table.writerow(row := {"mode": mode, "case": name, "budget": budget} | run())
                    print(row, flush=True)


if __name__ == "__main__":
    main()
