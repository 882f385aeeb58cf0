"""Judges ideas for the default search on fresh splits of the core sets, each against the default.

Only what the folder lacks is computed. Run it twice, with different `--seeds`, to use two cores.
"""

import argparse
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from automl_ts.data import Dataset, as_dataset
from automl_ts.experiment.study_file import read_study
from automl_ts.plugin.registry import Registry
from automl_ts.recipe import Recipe
from automl_ts.search.plan import STRONG_PART, portfolio_for
from automl_ts.training.problem import Problem
from studies.portfolio.compare import Row, judged
from studies.portfolio.evidence import Evidence, Record
from studies.portfolio.gather import Gatherer
from studies.portfolio.rules import default, soft
from studies.resampling import resplit

MOST_CASES, MOST_TEST_CASES, SECONDS_A_TRIAL = 250, 300, 6
COPIES, MOST_AUGMENTED = 3, 110
_SHAPELETS = "shapelets(count=5000)"
_ALL = f"rocket + scattering + quantiles + hydra + {_SHAPELETS} + dictionary"
MORE_RECIPES = {
    "kernel heads": [
        f"{features} → ridge(kernel=gaussian, width=2)"
        for features in ("rocket", "hydra", "dictionary", _SHAPELETS, "quantiles", _ALL)
    ],
    "more joined features": [
        "rocket + hydra → ridge",
        "rocket + quantiles → ridge",
        "hydra + dictionary → ridge",
        f"dictionary + {_SHAPELETS} → ridge",
        "scattering + quantiles → ridge",
    ],
    "more differences": ["difference → hydra → ridge", "difference → quantiles → ridge"],
}


def augmented(train: Dataset, seed: int) -> Dataset:
    """The cases, then copies that are smoothly warped in time, each in its case's group."""
    random, time = np.random.default_rng(seed), np.linspace(0, 1, train.length)
    knots, X = np.linspace(0, 1, 6), [*train.values]
    for case in list(train.values) * COPIES:
        warped = np.interp(time, knots, knots + random.normal(scale=0.02, size=len(knots)))
        X.append(np.array([np.interp(warped, time, channel) for channel in case]))
    y, groups = (np.tile(each, COPIES + 1) for each in (train.labels, np.arange(len(train))))
    return as_dataset(np.array(X), y, groups=groups)


class Split:
    """One fresh split of a data set, and the evidence on it."""

    def __init__(self, folder: Path, seed: int, evidence: Path, registry: Registry) -> None:
        self._train, self._test = resplit(folder, seed, MOST_TEST_CASES, MOST_CASES)
        self._stem, self._seed, self._registry = evidence / f"{folder.name}-{seed}", seed, registry

    def rows(self) -> Iterator[Row]:
        """Each idea's scores, less those of the same trials without it."""
        problem = Problem.of(self._train, seed=self._seed)
        # The papers' two recipes are slow, and seldom get a vote.
        portfolio = list(dict.fromkeys(portfolio_for(problem, self._registry)))[:-2]
        more = {
            idea: list(map(self._registry.catalog.recipe, texts))
            for idea, texts in MORE_RECIPES.items()
        }
        evidence = self._gather(problem, [*portfolio, *chain(*more.values())])
        usual = evidence.of(portfolio)
        base = judged(usual, evidence, default)
        yield _gain("soft weights", judged(usual, evidence, soft), base)
        unfiltered = [replace(record, perturbed=None) for record in usual]
        yield _gain("no preference for robust trials", judged(unfiltered, evidence, default), base)
        for idea, recipes in more.items():
            yield _gain(idea, judged([*usual, *evidence.of(recipes)], evidence, default), base)
        if len(self._train) <= MOST_AUGMENTED:
            larger = Problem.of(augmented(self._train, self._seed), seed=self._seed)
            records = self._gather(larger, portfolio[:STRONG_PART], "-augmented").records
            pool = [*usual, *map(self._on_real_cases, records.values())]
            yield _gain("augmentation", judged(pool, evidence, default), base)

    def _on_real_cases(self, record: Record) -> Record:
        cases = len(self._train)
        perturbed = None if record.perturbed is None else record.perturbed[:cases]
        return replace(record, out_of_fold=record.out_of_fold[:cases], perturbed=perturbed)

    def _gather(self, problem: Problem, recipes: Sequence[Recipe], suffix: str = "") -> Evidence:
        path = Path(f"{self._stem}{suffix}.npz")
        gatherer = Gatherer(problem, self._test, self._registry.catalog, path, SECONDS_A_TRIAL)
        gatherer.add_candidates(recipes)
        return Evidence.load(path)


def _gain(idea: str, scores: Row, base: Row) -> Row:
    return {"idea": idea} | {name: scores[name] - base[name] for name in ("accuracy", "log loss")}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("evidence", type=Path, help="a folder that keeps the trials' outputs")
    parser.add_argument("--data", type=Path, required=True, help="holds ucr/")
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3, 4])
    parser.add_argument("--out", type=Path, help="a folder for the table, as CSV")
    arguments, registry = parser.parse_args(), Registry()
    arguments.evidence.mkdir(parents=True, exist_ok=True)
    frame = pd.DataFrame(
        {"dataset": name} | row
        for seed in arguments.seeds
        for name in read_study(Path(__file__).parents[1] / "core.toml").datasets
        for row in Split(arguments.data / "ucr" / name, seed, arguments.evidence, registry).rows()
    )
    # Splits of one set are not independent, so the standard error is over the sets.
    by_set = frame.groupby(["idea", "dataset"], sort=False).mean()
    table = by_set.groupby("idea", sort=False).agg(["mean", "sem", "count"]).round(4)
    print(table.to_string())
    if arguments.out:
        table.to_csv(arguments.out / "portfolio-ideas.csv")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
