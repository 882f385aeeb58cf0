"""Whether `fit --budget 10` ends with a model on a machine that becomes very busy.

Runs start a few seconds apart. Two dozen busy processes start with the last, so that each run
meets them at another moment.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

BUSY = 24
ROUNDS = ((9.0, 6.0, 4.0, 2.0, 0.0), (8.0, 7.0, 5.0, 3.0, 1.0))
"""The ages, in seconds, of each round's runs when the machine becomes busy."""


def fit(train: Path, delay: float, jobs: int) -> str:
    time.sleep(delay)
    with tempfile.TemporaryDirectory() as out:
        options = ["--out", out, "--budget", "10", "--jobs", str(jobs)]
        began = time.monotonic()
        ended = subprocess.run(
            [sys.executable, "-m", "automl_ts", "fit", train, *options],
            capture_output=True,
            text=True,
        )
        wall, has_model = time.monotonic() - began, Path(out, "model.amts").exists()
    said = [line for line in ended.stdout.splitlines() if "it ended because" in line]
    return f"model {has_model}, status {ended.returncode}, {wall:.0f} s: {said or ended.stderr}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train", type=Path)
    train = parser.parse_args().train
    for jobs, ages in enumerate(ROUNDS, 1):
        with ExitStack() as stack, ThreadPoolExecutor(len(ages)) as threads:
            runs = [threads.submit(fit, train, max(ages) - age, jobs) for age in ages]
            time.sleep(max(ages))
            for _ in range(BUSY):
                # A session each, or Linux would give them all one share of the processor.
                busy = subprocess.Popen(
                    [sys.executable, "-c", "while 1: 0"], start_new_session=True
                )
                stack.enter_context(busy)
                stack.callback(busy.kill)
            for age, run in zip(ages, runs, strict=True):
                print(f"jobs {jobs}, busy from {age:g} s: {run.result()}", flush=True)


if __name__ == "__main__":
    main()
