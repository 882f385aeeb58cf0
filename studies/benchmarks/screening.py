"""Plants a decimal slip and a spiked scan in each calibration, and compares with the clean run.

One reference is multiplied by ten. Another case gets a spike two points wide, and half as high as
the range of its spectrum.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from automl_ts import AutoRegressor
from studies.benchmarks.harness import DATA, RESULTS, Data, Out, Row, official_split, record, run


def measure(data: Path, name: str, seed: int, trials: int) -> Iterator[Row]:
    """Yield what the screening found in one set, and how far the faults raised the test error."""
    clean, test = official_split(data / "regression" / name)
    random = np.random.default_rng(seed)
    values, labels = clean.values.copy(), np.array(clean.labels)
    slipped, spiked = random.choice(len(clean), 2, replace=False)
    place = random.integers(clean.length - 1)
    labels[slipped] *= 10
    values[spiked, 0, place : place + 2] += np.ptp(values[spiked]) / 2
    before, after = (
        AutoRegressor(trials=trials, in_process=True, n_jobs=1).fit(cases).result_
        for cases in (clean, replace(clean, values=values, labels=labels))
    )
    named = {(suspect.row, suspect.fault) for suspect in after.screening.suspects}
    errors = [result.model.evaluate(test, jobs=1).figures()["RMSE"] for result in (before, after)]
    yield {
        "cases": len(clean),
        "left_out_when_clean": len(before.screening.left_out),
        "slip_named": (slipped, "reference") in named,
        "spike_named": (spiked, "scan") in named,
        "ratio": errors[1] / errors[0],
    }


def main(data: Data = DATA, out: Out = RESULTS, trials: int = 6, seed: int = 0) -> None:
    index = pd.read_csv(data / "regression" / "INDEX.csv")
    keys = [
        {"name": name, "seed": seed + place, "trials": trials}
        for place, name in enumerate(index.name[index.kind == "spectra"])
    ]
    rows = record(out / "screening.csv", partial(measure, data), keys)
    print(rows.round(3).to_string(index=False))
    print(f"Both named in {(rows.slip_named & rows.spike_named).sum()} of {len(rows)}.")
    print(f"Left out of the clean sets: {rows.left_out_when_clean.sum() / rows.cases.sum():.2%}.")


if __name__ == "__main__":
    run(main)
