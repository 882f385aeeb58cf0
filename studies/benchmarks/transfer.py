"""Measures `update` on pairs of instruments that scanned the same samples.

A model is fitted on the first instrument, and updated with ten other samples from the second. Its
RMSE on the remaining samples is divided by that of a full calibration of the second instrument.
A plain bias correction with the same ten samples is the baseline.
"""

import copy
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import gmean

from automl_ts import AutoRegressor
from automl_ts.arrays import Floats
from studies.benchmarks.harness import DATA, RESULTS, Data, Out, Row, record, run

NEW_CASES = 10
# Each family has the number of its training samples, and an axis that its instruments share.
FAMILIES = {
    "tablets": (155, np.arange(600, 1899, 2.0)),
    "wheat2016": (140, np.arange(730, 1100.1, 0.5)),
    "sugarcane": (35, np.arange(910, 1670, 4.0)),
}
PAIRS = [
    ("assay", "tablets_1", "tablets_2"),
    ("assay", "tablets_2", "tablets_1"),
    ("protein", "wheat2016_A1", "wheat2016_A3"),
    ("protein", "wheat2016_A1", "wheat2016_A_test"),
    ("protein", "wheat2016_A1", "wheat2016_B_test"),
    ("protein", "wheat2016_A3", "wheat2016_A1"),
    ("total_sugar", "sugarcane_nirscan_nano", "sugarcane_tellspec"),
    ("total_sugar", "sugarcane_nirscan_nano", "sugarcane_micronir1700rep1"),
]


@cache
def calibrate(
    folder: Path, instrument: str, target: str, trials: int
) -> tuple[AutoRegressor, Floats, Floats]:
    """Return an instrument's calibration, with the spectra and targets of its other samples."""
    count, axis = FAMILIES[instrument.partition("_")[0]]
    sheet = pd.read_csv(folder / f"{instrument}.csv.gz").dropna(subset=target)
    if "split" not in sheet:
        sheet = sheet.sample(frac=1, random_state=0)
    spectra = sheet[[name for name in sheet if name[0].isdigit()]]
    X = np.array([np.interp(axis, spectra.columns.astype(float), row) for row in spectra.values])
    y = sheet[target].to_numpy()
    auto = AutoRegressor(trials=trials, in_process=True, n_jobs=1).fit(X[:count], y[:count])
    return auto, X[count:], y[count:]


def measure(
    folder: Path, target: str, first: str, second: str, trials: int, draws: int
) -> Iterator[Row]:
    old = calibrate(folder, first, target, trials)[0]
    full, X, y = calibrate(folder, second, target, trials)
    errors = {"full": full.predict(X) - y, "unchanged": old.predict(X) - y}
    for draw in range(draws):
        new, rest = np.split(np.random.default_rng(draw).permutation(len(y)), [NEW_CASES])
        updated: Any = copy.copy(old).update(X[new], y[new])
        table = updated.predict_frame(X)
        errors["bias"] = errors["unchanged"] - errors["unchanged"][new].mean()
        errors["update"] = table["prediction"].to_numpy() - y
        rmse = {name: np.sqrt(np.mean(each[rest] ** 2)) for name, each in errors.items()}
        yield {
            "draw": draw,
            **{name: rmse[name] / rmse["full"] for name in ("unchanged", "bias", "update")},
            "stated_over_true": updated.update_.new[1] / rmse["update"],
            "covered": ((table["low"] <= y) & (y <= table["high"])).iloc[rest].mean(),
            "marked": (table["status"] != "ok").iloc[rest].mean(),
        }


def main(data: Data = DATA, out: Out = RESULTS, trials: int = 30, draws: int = 20) -> None:
    keys = [
        {"target": target, "first": first, "second": second, "trials": trials, "draws": draws}
        for target, first, second in PAIRS
    ]
    rows = record(out / "transfer.csv", partial(measure, data / "transfer"), keys)
    pairs = rows.groupby(["target", "first", "second"], sort=False)
    ratios = pairs[["unchanged", "bias", "update", "stated_over_true"]].agg(gmean)
    print(ratios.join(pairs[["covered", "marked"]].mean()).round(2).to_string())
    print(ratios.apply(gmean).round(2).to_string())


if __name__ == "__main__":
    run(main)
