"""Time `automl_ts.read` against `pandas.read_csv` on large generated files, wide and long.

pandas only parses. We also infer the roles, check every cell and build the array of cases.
"""

import argparse
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from automl_ts.data import read


def wide_lines() -> Iterator[str]:
    """Spectra of 1,000 points, three scans of each sample, without end."""
    scans = np.random.default_rng(0).random((101, 1000))
    texts = [",".join(f"{value:.6f}" for value in scan) for scan in scans]
    yield f"sample,replicate,variety,{','.join(map(str, range(400, 2400, 2)))}\n"
    for row in range(10**9):
        yield f"S{row // 3},{row % 3 + 1},{'ABCD'[row // 3 % 4]},{texts[row % len(texts)]}\n"


def long_lines() -> Iterator[str]:
    """Recordings of six channels, 20 s at 50 Hz, without end."""
    samples = np.random.default_rng(0).normal(size=(10_007, 6))
    texts = [",".join(f"{value:.5f}" for value in sample) for sample in samples]
    yield "recording,subject,timestamp,ax,ay,az,gx,gy,gz,activity\n"
    for case in range(10**9):
        start = np.datetime64("2025-01-01T00:00:00.000") + np.timedelta64(case, "m")
        moments = (start + 20 * np.arange(1000)).astype(str)
        yield "".join(
            f"R{case},P{case // 20},{moment},{texts[(1000 * case + tick) % len(texts)]},"
            f"{('walk', 'run', 'sit')[case % 3]}\n"
            for tick, moment in enumerate(moments)
        )


def write(path: Path, lines: Iterator[str], megabytes: float) -> None:
    """Write lines until the file has this size."""
    with path.open("w") as file:
        size = 0
        while size < megabytes * 1e6:
            size += file.write(next(lines))


def seconds(reader: Callable[[Path], object], path: Path, repeats: int) -> tuple[float, float]:
    """The least wall-clock time and the least CPU time of some readings."""
    timings = []
    for _ in range(repeats):
        wall, cpu = time.perf_counter(), time.process_time()
        reader(path)
        timings.append((time.perf_counter() - wall, time.process_time() - cpu))
    return min(wall for wall, _ in timings), min(cpu for _, cpu in timings)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=float, default=200)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    print("| Layout | pandas (s) | automl-ts (s) | Ratio | Ratio of CPU time |")
    print("|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "data.csv"
        for layout, lines in (("wide", wide_lines()), ("long", long_lines())):
            write(path, lines, arguments.megabytes)
            peer, peer_cpu = seconds(pd.read_csv, path, arguments.repeats)
            ours, cpu = seconds(read, path, arguments.repeats)
            print(
                f"| {layout} | {peer:.2f} | {ours:.2f} | {ours / peer:.2f} | {cpu / peer_cpu:.2f} |"
            )


if __name__ == "__main__":
    main()
