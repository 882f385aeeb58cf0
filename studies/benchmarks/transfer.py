"""Measures `update` on pairs of instruments that scanned the same samples.

A model is fitted on the first instrument, and updated with ten other samples from the second. Its
RMSE on the remaining samples is divided by that of a full calibration of the second instrument.
A plain bias correction with the same ten samples is the baseline.
"""

import copy
import warnings
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from automl_ts import AutoRegressor
from automl_ts.arrays import Floats
from studies.benchmarks.harness import Row, argument_parser, record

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


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--trials", type=int, default=30, help="the trials of each calibration")
    parser.add_argument("--draws", type=int, default=20, help="the draws of new samples")
    options, tables = parser.parse_args(), []
    warnings.simplefilter("ignore")
    for target, first, second in PAIRS:
        sizes = {"trials": options.trials, "draws": options.draws}
        work = partial(measure, options.data / "transfer", target, first, second, **sizes)
        key = {"target": target, "first": first, "second": second, **sizes}
        tables.append(record(options.out / "transfer.csv", work, **key))
    pairs = pd.concat(tables).groupby(["target", "first", "second"], sort=False)
    ratios = pairs[["unchanged", "bias", "update", "stated_over_true"]].agg(_geometric_mean)
    print(ratios.join(pairs[["covered", "marked"]].mean()).round(2).to_string())
    print(ratios.agg(_geometric_mean).round(2).to_string())


def _geometric_mean(values: "pd.Series[float]") -> float:
    return float(np.exp(np.log(values).mean()))


if __name__ == "__main__":
    main()
