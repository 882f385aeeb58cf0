"""Compares gates for sampled trials, and repeated folds, on fresh splits of small UCR sets."""

import argparse
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import optuna
import pandas as pd
from sklearn.model_selection import RepeatedStratifiedKFold
from threadpoolctl import threadpool_limits

from automl_ts.data import Dataset
from automl_ts.pipeline.fitter import Fitter
from automl_ts.pipeline.problem import Problem
from automl_ts.plugin.registry import Registry
from studies.portfolio.compare import PLAINEST, Row, judged
from studies.portfolio.evidence import Evidence, Record
from studies.portfolio.gather import Gatherer
from studies.portfolio.rules import Rule, alone, default, sceptical, top, trusting
from studies.resampling import resplit

SETS = [
    *("ArrowHead", "Beef", "BeetleFly", "GunPoint", "ItalyPowerDemand", "SonyAIBORobotSurface1"),
    *("SonyAIBORobotSurface2", "ToeSegmentation1", "TwoLeadECG", "Wine"),
]
SPLITS, SAMPLED, SECONDS_A_TRIAL = 4, 16, 0.8
GATES: dict[str, Rule] = {
    "default": default,
    "two standard errors alone": partial(sceptical, errors=2),
    "no gate": trusting,
    "no sampled trial": partial(sceptical, errors=1e9),
    "one winner": alone,
    "one winner, no gate": partial(top, 1),
}


def by_gate(evidence: Evidence, seed: int) -> Iterator[Row]:
    """With the whole portfolio; and with three of its recipes, which the rest can truly beat."""
    records, random = list(evidence.records.values()), np.random.default_rng(seed)
    pools = [("whole portfolio", records)]
    for _ in range(10):
        kept = random.choice(len(records) - len(evidence.sampled), 3, replace=False)
        weak = [r if i in kept else replace(r, source="search") for i, r in enumerate(records)]
        pools.append(("weak portfolio", weak))
    for trials, pool in pools:
        for name, rule in GATES.items():
            yield {"trials": trials, "rule": name} | judged(pool, evidence, rule)


def by_repeats(train: Dataset, evidence: Evidence, registry: Registry, seed: int) -> Iterator[Row]:
    """Only the recipes with a ridge are cheap enough to repeat."""
    records: Sequence[Record] = [
        evidence.records[recipe]
        for recipe in registry.portfolio
        if recipe.head.name == "ridge" and recipe in evidence.records
    ]
    cv = RepeatedStratifiedKFold(n_splits=5, n_repeats=3, random_state=seed)
    fitter = Fitter(Problem.of(train, seed=seed, cv=cv), registry.catalog)
    repeated = [replace(r, out_of_fold=fitter.validate(r.recipe).outputs) for r in records]
    for name, pool in (("five folds", records), ("five folds, three times", repeated)):
        yield {"trials": "ridges", "rule": name} | judged(pool, evidence, default)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("evidence", type=Path, help="a folder that keeps the trials' outputs")
    parser.add_argument("--data", type=Path, required=True, help="holds ucr/")
    parser.add_argument("--out", type=Path, help="a folder for the table, as CSV")
    arguments, registry, rows = parser.parse_args(), Registry(), list[Row]()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    arguments.evidence.mkdir(parents=True, exist_ok=True)
    portfolio = [registry.catalog.recipe(PLAINEST), *registry.portfolio]
    for name in SETS:
        for seed in range(1, SPLITS + 1):
            train, test = resplit(arguments.data / "ucr" / name, seed, 100, most_cases=40)
            problem, path = Problem.of(train, seed=seed), arguments.evidence / f"{name}-{seed}.npz"
            gatherer = Gatherer(problem, test, registry.catalog, path, SECONDS_A_TRIAL)
            gatherer.add_candidates(portfolio)
            gatherer.add_sampled(SAMPLED, portfolio)
            evidence = Evidence.load(path)
            rows += [*by_gate(evidence, seed), *by_repeats(train, evidence, registry, seed)]
    table = pd.DataFrame(rows).groupby(["trials", "rule"], sort=False).mean().round(4)
    print(table.to_string())
    if arguments.out:
        table.to_csv(arguments.out / "portfolio-luck.csv")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
