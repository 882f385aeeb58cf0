"""Measures the accuracy, time and memory of the `fit` command on large data.

    python -m studies.benchmarks.scale ucr/FordA ucr/Crop 100000x1x200 200x1x50000 500x64x500

A name of the form CASESxCHANNELSxLENGTH is generated: white noise with bursts at random places,
whose period is the class. The memory is the peak over all of the command's processes.
"""

import json
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import psutil

from studies.benchmarks.harness import Row, argument_parser, record


def write_bursts(path: Path, cases: int, channels: int, length: int, seed: int) -> None:
    """Write a set in which each case's bursts have a random height, so some stay ambiguous."""
    random = np.random.default_rng(seed)
    X = random.standard_normal((cases, channels, length), dtype=np.float32)
    y, steps = np.arange(cases) % 2, np.arange(48)
    bursts = np.hanning(len(steps)) * np.sin(2 * np.pi * steps / np.array([[8], [13]]))
    planted = random.uniform(0, 5, (cases, 1)) * bursts[y]
    for channel in range(0, channels, 16):
        for starts in random.integers(length - len(steps), size=(max(1, length // 200), cases, 1)):
            X[np.arange(cases)[:, None], channel, starts + steps] += planted
    np.savez(path, X=X, y=y)


def command(*arguments: object) -> tuple[Row, float, float]:
    """Run a command. Return its JSON, its seconds, and the peak GB of all of its processes."""
    line = [sys.executable, "-m", "automl_ts", *map(str, arguments), "--json"]
    started, peak = time.monotonic(), 0
    with tempfile.TemporaryFile() as printed:
        process = psutil.Popen(line, stdout=printed)
        while process.poll() is None:
            with suppress(psutil.Error):
                tree = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in tree))
            time.sleep(0.1)
        if process.returncode:
            sys.exit(f"{' '.join(line)} ended with status {process.returncode}.")
        printed.seek(0)
        return json.load(printed), time.monotonic() - started, peak / 1e9


def measure(data: Path, name: str, budget: float) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        train, test, run = (Path(folder, each) for each in ("train.npz", "test.npz", "run"))
        if "/" in name:
            train, test = (next((data / name).glob(f"*_{part}.ts*")) for part in ("TRAIN", "TEST"))
        else:
            cases, channels, length = map(int, name.split("x"))
            write_bursts(train, cases, channels, length, seed=0)
            write_bursts(test, min(2 * cases, 5000), channels, length, seed=1)
        summary, seconds, peak = command("fit", train, "--out", run, "--budget", budget)
        accuracy = command("evaluate", run, test)[0]["accuracy"]
    trials = sum(summary["trials"].values())
    yield {"accuracy": accuracy, "seconds": seconds, "peak_gb": peak, "trials": trials}


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("sets", nargs="+", help="folders inside --data, or shapes to generate")
    parser.add_argument("--budget", type=float, default=120)
    options = parser.parse_args()
    for name in options.sets:
        run = partial(measure, options.data, name, options.budget)
        print(record(options.out / "scale.csv", run, dataset=name, budget=options.budget))


if __name__ == "__main__":
    main()
