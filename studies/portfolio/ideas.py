"""Judges ideas for the default search on fresh splits of the core sets.

Only what the folder lacks is computed. Run it twice, with different `--seeds`, to use two cores.
"""

import argparse
import warnings
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path

import pandas as pd
from threadpoolctl import threadpool_limits

from automl_ts.experiment.study_file import read_study
from automl_ts.pipeline.problem import Problem
from automl_ts.plugin.registry import Registry
from automl_ts.search.plan import augmented, portfolio_for
from studies.portfolio.compare import Row, judged
from studies.portfolio.evidence import Evidence
from studies.portfolio.gather import Gatherer
from studies.portfolio.rules import default, soft
from studies.resampling import resplit

MOST_CASES, MOST_TEST_CASES, SECONDS_A_TRIAL = 250, 300, 6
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


def gains(folder: Path, seed: int, store: Path, registry: Registry) -> Iterator[Row]:
    """On one fresh split, each idea's scores less those of the plain portfolio."""
    train, test = resplit(folder, seed, MOST_TEST_CASES, MOST_CASES)
    problem, path = Problem.of(train, seed=seed), store / f"{folder.name}-{seed}.npz"
    # The papers' two recipes are slow, and seldom get a vote.
    portfolio = list(dict.fromkeys(portfolio_for(problem, registry)))[:-2]
    more = {"augmentation": augmented(portfolio, problem)} | {
        idea: list(map(registry.catalog.recipe, texts)) for idea, texts in MORE_RECIPES.items()
    }
    gatherer = Gatherer(problem, test, registry.catalog, path, SECONDS_A_TRIAL)
    gatherer.add_candidates([*portfolio, *chain(*more.values())])
    evidence = Evidence.load(path)
    usual = evidence.of(portfolio)
    base = judged(usual, evidence, default)
    for idea, recipes in more.items():
        if recipes:
            yield _gain(idea, judged([*usual, *evidence.of(recipes)], evidence, default), base)
    yield _gain("soft weights", judged(usual, evidence, soft), base)
    unfiltered = [replace(record, perturbed=None) for record in usual]
    yield _gain("no preference for robust trials", judged(unfiltered, evidence, default), base)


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
        for row in gains(arguments.data / "ucr" / name, seed, arguments.evidence, registry)
    )
    # Splits of one set are not independent, so the standard error is over the sets.
    by_set = frame.groupby(["idea", "dataset"], sort=False).mean()
    table = by_set.groupby("idea", sort=False).agg(["mean", "sem", "count"]).round(4)
    print(table.to_string())
    if arguments.out:
        table.to_csv(arguments.out / "portfolio-ideas.csv")


if __name__ == "__main__":
    # scikit-learn warns at every fit where classes have two cases each.
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        main()
