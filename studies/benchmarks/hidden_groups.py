"""Check the estimate on generated data whose groups are hidden, and on data that has none.

In the first five designs the target means nothing, and a careless validation finds it easy. The
truth is the model's score on new days, samples, times or subjects. In the last two the cases are
independent, so nothing should be bound.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator

from automl_ts import AutoClassifier, AutoRegressor, read
from automl_ts.arrays import Array, Floats
from studies.benchmarks.harness import RESULTS, Out, Row, record, run

WAVELENGTHS = np.arange(1100, 1500, 4)
BANDS = np.exp(-0.5 * ((WAVELENGTHS - np.linspace(1120, 1480, 14)[:, None]) / 25) ** 2)
ACTIVITIES = np.array(["sit", "walk", "run"])


def spectra(random: Generator, own: Floats, **columns: Any) -> pd.DataFrame:
    """Return a table of spectra with these heights of their bands, an offset and noise."""
    values = 0.5 + own @ BANDS + random.normal(0, 0.02, (len(own), 1))
    values += random.normal(0, 0.003, values.shape)
    return pd.concat([pd.DataFrame(columns), pd.DataFrame(values, columns=WAVELENGTHS)], axis=1)


def heights(random: Generator, count: int) -> Floats:
    """Return random heights of the bands, by which a day or a sample can be recognised."""
    return random.normal(0, 0.01, (count, len(BANDS)))


def days(random: Generator, scale: int) -> pd.DataFrame:
    """Two classes, each measured on three days of its own."""
    day = random.permutation(np.repeat(np.arange(6 * scale), 20))
    own = heights(random, 6 * scale)[day] + 0.3 * heights(random, len(day))
    dates = (np.datetime64("2024-03-01") + day).astype(str)
    return spectra(random, own, date=dates, y=np.array(["a", "b"])[day % 2])


def rounds(random: Generator, scale: int) -> pd.DataFrame:
    """Twenty samples, scanned in five rounds."""
    sample = np.tile(np.arange(20 * scale), 5)
    own = heights(random, 20 * scale)[sample] * random.normal(1, 0.15, (len(sample), 1))
    return spectra(random, own, y=random.uniform(0, 5, 20 * scale).round(3)[sample])


def drift(random: Generator, scale: int) -> pd.DataFrame:
    """A target and a baseline that wander independently for 200 cases."""
    steps = random.normal(size=(scale, 200, len(BANDS) + 1))
    walks = steps.cumsum(axis=1).reshape(200 * scale, -1)
    return spectra(random, 0.002 * walks[:, 1:], y=0.2 * walks[:, 0])


def noise_log(random: Generator, subjects: int, labels: Callable[[], Array]) -> pd.DataFrame:
    """Return a log of pure noise, with 900 rows for each subject."""
    rows = np.arange(900 * subjects)
    signal = {name: random.normal(size=len(rows)).round(3) for name in ("ax", "ay")}
    y = np.concatenate([labels() for _ in range(subjects)])
    return pd.DataFrame({"subject": rows // 900, "time": rows % 900 / 50, **signal, "y": y})


def exported_twice(random: Generator, scale: int) -> pd.DataFrame:
    """A log whose sessions are there twice, under new names."""
    once = noise_log(random, 4 + scale, lambda: random.choice(ACTIVITIES, 9).repeat(100))
    return pd.concat([once, once.assign(subject=once.subject + 1000)]) if scale == 1 else once


def counter(random: Generator, scale: int) -> pd.DataFrame:
    """A log of one protocol, with a packet counter that restarts for each subject."""
    log = noise_log(random, 4 + scale, lambda: ACTIVITIES.repeat(300))
    return log.assign(packet=log.index % 900)


def decoys(random: Generator, cases: int) -> dict[str, Array]:
    """Return columns that look like groups, but were drawn at random."""
    return {
        f"lot{k}": np.char.add("L", random.integers(k, size=cases).astype(str)) for k in (4, 8, 20)
    }


def independent(random: Generator, scale: int) -> pd.DataFrame:
    """Independent samples whose target is the height of one band, with decoy columns."""
    own = heights(random, 60 * scale)
    return spectra(random, own, **decoys(random, len(own)), y=(100 * own[:, 5]).round(1))


def tight_kinds(random: Generator, scale: int) -> pd.DataFrame:
    """Independent samples of two classes, each of three tight kinds, with decoy columns."""
    kind = random.integers(6, size=90 * scale)
    own = 20 * heights(np.random.default_rng(0), 6)[kind] + heights(random, len(kind))
    return spectra(random, own, **decoys(random, len(own)), y=np.array(["a", "b"])[kind % 2])


DESIGNS = {
    design.__name__: design
    for design in (days, rounds, drift, exported_twice, counter, independent, tight_kinds)
}


def measure(design: str, trials: int, seed: int) -> Iterator[Row]:
    """Fit one draw of a design, and score the model on a draw that is several times as large."""
    random = np.random.default_rng(seed)
    table, new = DESIGNS[design](random, 1), DESIGNS[design](random, 10)
    # An SVM is quick on a log, and remembers any copy or counter that it is shown.
    log_options = {"window": 50, "recipe": "flatten → svm"}
    options: dict[str, Any] = log_options if "time" in table else {"trials": trials}
    is_number = table["y"].dtype.kind == "f"
    estimator = AutoRegressor if is_number else AutoClassifier
    auto = estimator(in_process=True, n_jobs=1, **options)
    auto.fit(read(table, label="y", task="regression" if is_number else "classification"))
    estimate = auto.result_.estimate
    truth = auto.model_.evaluate(new, jobs=1).by(estimate.metric)
    yield {
        "estimate": estimate.value,
        "truth": truth,
        "covers": estimate.low <= truth <= estimate.high,
        "bound": bool(auto.result_.problem.dependence.bound),
    }


def main(out: Out = RESULTS, runs: int = 50, trials: int = 2) -> None:
    keys = [
        {"design": design, "trials": trials, "seed": seed}
        for seed in range(runs)
        for design in DESIGNS
    ]
    rows = record(out / "hidden_groups.csv", measure, keys)
    figures = {"estimate": "mean", "truth": "mean", "covers": "sum", "bound": "sum"}
    print(rows.groupby("design", sort=False).agg(figures).round(3))


if __name__ == "__main__":
    run(main)
