"""Check the estimate and the importance against known truths.

random-labels   labels that mean nothing, on 40 independent cases
replicates      the same on 20 samples of three scans, consecutive or shuffled, with no groups
calibration     the estimate against test accuracy, on fresh splits of small UCR sets
planted-band    one band among 250 smooth, correlated wavelengths decides the class
tecator         fat above 20%, whose absorption band is known

Each run adds a row to a CSV file. Runs that it already holds are not made again.
"""

import argparse
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter1d

from automl_ts.arrays import Floats
from automl_ts.data import Dataset, as_dataset, read
from automl_ts.launch import fit
from automl_ts.report.runs import with_importance
from automl_ts.run.result import Result
from automl_ts.run.settings import Settings
from automl_ts.search.scope import Scope
from automl_ts.validation.metric import wilson
from studies.benchmarks.harness import resplit

Row: TypeAlias = dict[str, Any]
Runs: TypeAlias = Iterator[tuple[str, int, Callable[[Settings], Row]]]

SMALL_SETS = [
    *("ArrowHead", "BME", "Beef", "BeetleFly", "Coffee", "GunPoint", "GunPointAgeSpan", "Meat"),
    *("ItalyPowerDemand", "ShapeletSim", "SmoothSubspace", "SonyAIBORobotSurface1", "Symbols"),
    *("SonyAIBORobotSurface2", "SyntheticControl", "ToeSegmentation1", "ToeSegmentation2"),
    *("TwoLeadECG", "UMD", "Wine"),
]
# Every component takes part, but cheaply: the number of trials makes the bias.
LOW_EFFORT: dict[str, dict[str, Any]] = {
    **{name: {"epochs": 2, "width": 0.125} for name in ("fcn", "resnet", "inception")},
    "lifting": {"epochs": 2, "channels": 8},
    "rocket": {"features": 1000},
    "shapelets": {"count": 500},
    "extra_trees": {"trees": 16},
}
FAT_BAND = (920, 950)


def smooth_noise(random: np.random.Generator, cases: int, length: int) -> Floats:
    """Curves of unit variance in which neighbouring points are strongly correlated."""
    curves = gaussian_filter1d(random.normal(size=(cases, length)), 5, mode="wrap")
    return np.asarray(curves / curves.std() + 0.05 * random.normal(size=curves.shape))


def estimate_row(result: Result) -> Row:
    if result.estimate is None:
        raise SystemExit("Nothing could be validated.")
    best = max(trial.score or 0 for trial in result.trials if trial.is_selectable)
    sampled = sum(trial.source == "search" for trial in result.trials)
    found = {"units": result.problem.units, "replicates": bool(result.problem.dependence.findings)}
    return (
        {"sampled": sampled, "best_validation": best}
        | found
        | {
            name: getattr(result.estimate, name)
            for name in ("metric", "value", "low", "high", "chance")
        }
    )


def random_labels(samples: int, scans: int, shuffled: bool, settings: Settings) -> Row:
    random = np.random.default_rng([settings.seed, scans])
    sample = np.repeat(np.arange(samples), scans)
    X = smooth_noise(random, samples, 50)[sample] + 0.05 * random.normal(size=(len(sample), 50))
    y = random.permutation(np.arange(samples) % 2)[sample]
    rows = random.permutation(len(y)) if shuffled else np.arange(len(y))
    result = fit(as_dataset(X[rows], y[rows]), settings)
    # No band is reported unless the model beats chance.
    if result.estimate and result.estimate.beats_chance:
        result = with_importance(result)
    return estimate_row(result) | {"bands": len(result.importance or ())}


def against_test(folder: Path, settings: Settings) -> Row:
    train, test = resplit(folder, settings.seed, most_test_cases=300)
    result = fit(train, settings)
    row = estimate_row(result)
    low, high = wilson(row["value"], result.problem.units)
    accuracy = result.model.evaluate(test, jobs=1).to_json()["accuracy"]
    return row | {"test": accuracy, "wilson_width": high - low}


def planted_band(settings: Settings) -> Row:
    """The band is a Gaussian bump that is 2% of the axis wide at half its height."""
    random = np.random.default_rng(settings.seed)
    centre, y, axis = int(random.integers(20, 230)), np.arange(160) % 2, np.arange(250)
    bump = np.exp(-np.log(2) * ((axis - centre) / 2.5) ** 2)
    data = as_dataset(smooth_noise(random, len(y), len(axis)) + 0.5 * y[:, None] * bump, y)
    return top_band(replace(data, axis=1000.0 + axis), (998 + centre, 1002 + centre), settings)


def tecator(path: Path, settings: Settings) -> Row:
    table = pd.read_csv(path)
    table["fat"] = np.where(table["fat"] > 20, "fatty", "lean")
    return top_band(read(table, label="fat"), FAT_BAND, settings)


def top_band(data: Dataset, truth: tuple[int, int], settings: Settings) -> Row:
    """As `fit --out` finds it, which may be on a subsample."""
    with tempfile.TemporaryDirectory() as folder:
        result = fit(data, settings, out=Path(folder, "run"))
    bands = result.importance or ()
    start, end = (bands[0].start, bands[0].end) if bands else (np.nan, np.nan)
    found = {"bands": len(bands), "start": start, "end": end}
    return estimate_row(result) | found | {"true_start": truth[0], "true_end": truth[1]}


def runs_of(check: str, data: Path) -> Runs:
    """Each run's name, seed and work."""
    if check == "random-labels":
        for seed in range(100):
            yield "single scans", seed, partial(random_labels, 40, 1, False)
    elif check == "replicates":
        for seed in range(100):
            yield "consecutive", seed, partial(random_labels, 20, 3, False)
            yield "shuffled", seed, partial(random_labels, 20, 3, True)
    elif check == "calibration":
        for seed in range(10):
            yield from (
                (name, seed, partial(against_test, data / "ucr" / name)) for name in SMALL_SETS
            )
    elif check == "planted-band":
        yield from (("planted", seed, planted_band) for seed in range(10))
    else:
        path = data / "mcwt" / "tecator.csv"
        yield from (("tecator", seed, partial(tecator, path)) for seed in range(3))


def summary(check: str, rows: pd.DataFrame) -> pd.DataFrame:
    figures = {"sampled trials": rows.sampled, "estimate": rows.value}
    figures["best validation"] = rows.best_validation
    if check in ("random-labels", "replicates"):
        figures["covers chance"] = rows.chance.between(rows.low, rows.high)
        figures["claims a band"] = rows.bands > 0
        figures["claims replicates"] = rows.replicates
    elif check == "calibration":
        figures["test"] = rows.test
        figures["covers test"] = rows.test.between(rows.low, rows.high)
        figures["width / Wilson's"] = (rows.high - rows.low) / rows.wilson_width
    else:
        figures["top band overlaps"] = (rows.start <= rows.true_end) & (rows.end >= rows.true_start)
        if check == "planted-band":
            span = np.maximum(rows.end, rows.true_end) - np.minimum(rows.start, rows.true_start) + 1
            figures["both lie within 4%"] = span <= 10
    table = pd.DataFrame(figures).astype(float)
    means = table.groupby(rows["name"]).mean().assign(runs=rows["name"].value_counts())
    if check == "calibration":
        means.loc["all"] = [*table.mean(), len(table)]
    return means.astype({"runs": int}).round(3)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "check", choices=["random-labels", "replicates", "calibration", "planted-band", "tecator"]
    )
    parser.add_argument("--data", type=Path, default=Path(), help="holds ucr/ and mcwt/")
    parser.add_argument("--trials", type=int, default=30)
    parser.add_argument("--out", type=Path, default=Path(__file__).parent / "results")
    options = parser.parse_args()
    path = options.out / f"{options.check.replace('-', '_')}.csv"
    options.out.mkdir(parents=True, exist_ok=True)
    done = set(
        pd.read_csv(path).set_index(["name", "seed", "trials"]).index if path.exists() else ()
    )
    settings = Settings(
        trials=options.trials, scope=Scope(params=LOW_EFFORT), jobs=1, in_process=True
    )
    for name, seed, run in runs_of(options.check, options.data):
        if (name, seed, options.trials) not in done:
            row = run(replace(settings, seed=seed))
            table = pd.DataFrame([{"name": name, "seed": seed, "trials": options.trials, **row}])
            table.round(5).to_csv(path, mode="a", header=not path.exists(), index=False)
    rows = pd.read_csv(path)
    print(summary(options.check, rows[rows.trials == options.trials]).to_string())


if __name__ == "__main__":
    main()
