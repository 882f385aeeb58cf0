"""Measures whether sharing an extractor's fit between folds changes a validation score.

Five batches are generated, and each may have an interferent of its own. The data is large enough
for a trial to share the extractor. Its held-out accuracy is compared with that of the same recipe
when it is fitted on each fold's training cases alone.

none     independent cases
band     each batch has loud noise in its own stretch of the series
hum      each batch has a sine wave of its own frequency
channel  each batch has a loud channel of its own
"""

from collections.abc import Iterator

import numpy as np
from sklearn.model_selection import cross_val_predict

from automl_ts import RecipeClassifier
from automl_ts.arrays import Floats, Ints
from automl_ts.data import as_dataset
from automl_ts.pipeline.fitter import Fitter
from automl_ts.pipeline.problem import Problem
from automl_ts.pipeline.recipe import parse_recipe
from automl_ts.plugin.registry import Registry
from studies.benchmarks.harness import RESULTS, Out, Row, record, run

EXTRACTORS = [
    "rocket(features=2520)",
    "hydra(groups=16)",
    "dictionary(dictionaries=24)",
    "shapelets(count=1000)",
]
BATCHES, CASES, LENGTH = 5, 60, 224


def generate(interferent: str, seed: int) -> tuple[Floats, Ints, Ints]:
    """Return series in which one class has a bump, with their classes and their batches."""
    random, batches = np.random.default_rng(seed), np.repeat(np.arange(BATCHES), CASES)
    X = random.normal(size=(len(batches), 1 + BATCHES * (interferent == "channel"), LENGTH))
    y = np.arange(len(batches)) % 2
    X[y == 1, 0, :16] += 2.5 * np.hanning(16)
    for batch, cases in enumerate(np.split(X, BATCHES)):
        if interferent == "band":
            cases[:, 0, 40 + 30 * batch : 70 + 30 * batch] += random.normal(0, 8, (CASES, 30))
        elif interferent == "hum":
            phases = 0.2 * 1.8**batch * np.arange(LENGTH) + random.uniform(0, 7, (CASES, 1))
            cases[:, 0] += random.uniform(1, 3, (CASES, 1)) * np.sin(phases)
        elif interferent == "channel":
            cases[:, 1 + batch] *= 10
    return X, y, batches


def measure(interferent: str, extractor: str, seed: int) -> Iterator[Row]:
    X, y, batches = generate(interferent, seed)
    problem, catalog = Problem.of(as_dataset(X, y, batches), cv="groups"), Registry().catalog
    text = f"{extractor} → ridge"
    trial = Fitter(problem, catalog).validate(parse_recipe(text, catalog)).outputs.argmax(axis=1)
    folds, params = problem.splits.folds, {"groups": problem.groups}
    alone = cross_val_predict(RecipeClassifier(text), X, y, cv=folds, params=params)
    accuracy = np.mean(alone == y)
    yield {
        "shared": problem.folds_are_alike,
        "alone": accuracy,
        "gain": np.mean(trial == y) - accuracy,
    }


def main(out: Out = RESULTS, seeds: int = 5) -> None:
    keys = [
        {"interferent": interferent, "extractor": extractor, "seed": seed}
        for seed in range(seeds)
        for interferent in ("none", "band", "hum", "channel")
        for extractor in EXTRACTORS
    ]
    rows = record(out / "shared_fits.csv", measure, keys)
    kinds = rows.groupby(["interferent", "extractor"], sort=False)
    table = kinds[["shared", "alone", "gain"]].mean().assign(error=kinds["gain"].sem())
    print(table.round(3).to_string())


if __name__ == "__main__":
    run(main)
