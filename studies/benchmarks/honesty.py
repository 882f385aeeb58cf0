"""Checks the estimate and the important bands against known truths.

random-labels  labels that mean nothing, on 40 independent cases
replicates     the same on 20 samples of three scans each, in shuffled rows with no groups given
resplits       the estimate against the test accuracy, on fresh splits of small UCR sets
planted-band   one band among 250 smooth, correlated wavelengths decides the class
tecator        fat above 20%, whose absorption band is known

Every fit has a number of trials and no budget, so the figures do not depend on the machine.
"""

import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter1d

from automl_ts import AutoClassifier, read
from automl_ts.arrays import Floats
from studies.benchmarks.harness import Row, argument_parser, record, resplit

SMALL_SETS = [
    *("ArrowHead", "BME", "Beef", "BeetleFly", "Coffee", "GunPoint", "GunPointAgeSpan", "Meat"),
    *("ItalyPowerDemand", "ShapeletSim", "SmoothSubspace", "SonyAIBORobotSurface1", "Symbols"),
    *("SonyAIBORobotSurface2", "SyntheticControl", "ToeSegmentation1", "ToeSegmentation2"),
    *("TwoLeadECG", "UMD", "Wine"),
]


def smooth_noise(random: np.random.Generator, cases: int, length: int) -> Floats:
    """Return curves of unit variance in which neighbouring points are strongly correlated."""
    curves = gaussian_filter1d(random.normal(size=(cases, length)), 5, mode="wrap")
    return np.asarray(curves / curves.std() + 0.05 * random.normal(size=curves.shape))


def estimate_against(truth: float, auto: Any) -> Row:
    estimate = auto.estimate_
    return {
        "truth": truth,
        "estimate": estimate.value,
        "best_validation": max(trial.score or 0 for trial in auto.result_.trials),
        "interval_width": estimate.high - estimate.low,
        "covers_truth": estimate.low <= truth <= estimate.high,
        "beats_chance": estimate.beats_chance,
    }


def top_band_against(start: float, end: float, auto: Any) -> Row:
    if not (bands := auto.importance()):
        return {"bands": 0, "overlaps_truth": False}
    top = bands[0]
    overlaps = top.start <= end and top.end >= start
    return {"bands": len(bands), "start": top.start, "end": top.end, "overlaps_truth": overlaps}


def random_labels(auto: Any, data: Path, samples: int = 40, scans: int = 1) -> Iterator[Row]:
    random = np.random.default_rng([auto.random_state, scans])
    sample = random.permutation(np.repeat(np.arange(samples), scans))
    X = smooth_noise(random, samples, 50)[sample] + 0.05 * random.normal(size=(len(sample), 50))
    yield estimate_against(0.5, auto.fit(X, sample % 2))


def resplits(auto: Any, data: Path) -> Iterator[Row]:
    for name in (name for name in SMALL_SETS if (data / "ucr" / name).exists()):
        train, test = resplit(data / "ucr" / name, auto.random_state, most_test_cases=300)
        yield {"dataset": name} | estimate_against(auto.fit(train).score(test), auto)


def planted_band(auto: Any, data: Path) -> Iterator[Row]:
    random = np.random.default_rng(auto.random_state)
    centre, y = int(random.integers(20, 230)), np.arange(160) % 2
    bump = 0.5 ** (((np.arange(250) - centre) / 2.5) ** 2)  # 2% of the axis wide, at half height.
    auto.fit(smooth_noise(random, len(y), len(bump)) + 0.5 * y[:, None] * bump, y)
    yield {"centre": centre} | top_band_against(centre - 2, centre + 2, auto)


def tecator(auto: Any, data: Path) -> Iterator[Row]:
    table = pd.read_csv(data / "mcwt" / "tecator.csv")
    table["fat"] = np.where(table["fat"] > 20, "fatty", "lean")
    yield top_band_against(920, 950, auto.fit(read(table, label="fat")))


CHECKS: dict[str, Any] = {
    "random-labels": random_labels,
    "replicates": partial(random_labels, samples=20, scans=3),
    "resplits": resplits,
    "planted-band": planted_band,
    "tecator": tecator,
}


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("check", choices=CHECKS)
    parser.add_argument("--trials", type=int, default=12)
    parser.add_argument("--seeds", type=int, default=10)
    options, tables = parser.parse_args(), []
    for seed in range(options.seeds):
        auto = AutoClassifier(trials=options.trials, random_state=seed, n_jobs=1, in_process=True)
        measure = partial(CHECKS[options.check], auto, options.data)
        path = options.out / f"{options.check}.csv"
        with warnings.catch_warnings(action="ignore"):
            tables.append(record(path, measure, trials=options.trials, seed=seed))
    figures = pd.concat(tables).drop(columns=["version", "seed", "dataset"], errors="ignore")
    print(figures.astype(float).agg(["mean", "sem", "count"]).T.round(3))


if __name__ == "__main__":
    main()
