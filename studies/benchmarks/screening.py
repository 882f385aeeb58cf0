"""Plant a decimal slip and a spiked scan in each calibration, and compare with the clean run.

One reference is multiplied by ten. Another case gets a spike two points wide, and half as high as
the range of its spectrum.
"""

import warnings
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from automl_ts import AutoRegressor
from studies.benchmarks.harness import Row, argument_parser, official_split, record


def measure(folder: Path, trials: int, seed: int) -> list[Row]:
    """Return what the screening found in one set, and the test errors with and without faults."""
    clean, test = official_split(folder)
    random, values, labels = (
        np.random.default_rng(seed),
        clean.values.copy(),
        np.array(clean.labels),
    )
    slipped, spiked = random.choice(len(clean), 2, replace=False)
    place = random.integers(clean.length - 1)
    labels[slipped] *= 10
    values[spiked, 0, place : place + 2] += np.ptp(values[spiked]) / 2
    before, after = (
        AutoRegressor(trials=trials, in_process=True, n_jobs=1).fit(data).result_
        for data in (clean, replace(clean, values=values, labels=labels))
    )
    named = {(suspect.row, suspect.fault) for suspect in after.screening.suspects}
    errors = [result.model.evaluate(test, jobs=1).figures()["RMSE"] for result in (before, after)]
    row = {"cases": len(clean), "left_out_when_clean": len(before.screening.left_out)}
    found = {
        "slip_named": (slipped, "reference") in named,
        "spike_named": (spiked, "scan") in named,
    }
    return [row | found | {"ratio": errors[1] / errors[0]}]


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--trials", type=int, default=6)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    index, key = pd.read_csv(given.data / "regression/INDEX.csv"), {"trials": given.trials}
    rows = pd.concat(
        record(
            given.out / "screening.csv",
            partial(measure, given.data / "regression" / name, given.trials, given.seed + place),
            name=name,
            seed=given.seed + place,
            **key,
        )
        for place, name in enumerate(index.name[index.kind == "spectra"])
    )
    print(rows.round(3).to_string(index=False))
    print(f"Both named in {(rows.slip_named & rows.spike_named).sum()} of {len(rows)}.")
    print(f"Left out of the clean sets: {rows.left_out_when_clean.sum() / rows.cases.sum():.2%}.")


if __name__ == "__main__":
    main()
