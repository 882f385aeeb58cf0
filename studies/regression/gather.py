"""Stores the held-out and test predictions of the portfolios' recipes. A stopped run resumes.

A split is "official"; a number, which seeds a fresh one of the same sizes; "extremes", which tests
on the quarter of the targets furthest from the median; or "random", the official one with its
training targets shuffled.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import optuna
from threadpoolctl import threadpool_limits

from automl_ts import read
from automl_ts.data import Dataset, concatenate
from automl_ts.pipeline.fitter import Fitter
from automl_ts.pipeline.pipeline import Memo
from automl_ts.pipeline.problem import Problem
from automl_ts.pipeline.recipe import Recipe
from automl_ts.plugin.registry import Registry
from automl_ts.run.settings import Scope
from automl_ts.search.costs import Costs, WorkerState
from automl_ts.search.plan import portfolio_for, recipes_in
from automl_ts.search.sampler import Sampler
from automl_ts.search.space import Space
from automl_ts.search.trial import Trial
from automl_ts.validation import known_groups
from studies.regression.evidence import Evidence, read_index

ATTEMPTS = 10  # Suggestions for each sampled trial, since many are repeats or too slow.


def read_part(folder: Path, part: str) -> Dataset:
    data: Dataset = read(folder / f"{folder.name}_{part}.ts.gz")
    groups = folder / f"{folder.name}_{part}_groups.txt"
    return replace(data, groups=np.array(groups.read_text().split())) if groups.exists() else data


def split_of(folder: Path, split: str) -> tuple[Dataset, Dataset]:
    train, test = read_part(folder, "TRAIN"), read_part(folder, "TEST")
    if split == "official":
        return train, test
    if split == "random":
        shuffled = np.random.default_rng(0).permutation(np.asarray(train.labels))
        return replace(train, labels=shuffled), test
    data = concatenate(train, test)
    groups, labels = known_groups(data.values, data.groups), np.asarray(data.labels)
    if split == "extremes":
        keys = np.abs(np.bincount(groups, labels) / np.bincount(groups) - np.median(labels))
    else:
        keys = np.random.default_rng(int(split)).random(groups.max() + 1)
    share = 0.75 if split == "extremes" else len(train) / len(data)
    is_trained = keys[groups] <= np.quantile(keys[groups], share, method="lower")
    return data.take(np.flatnonzero(is_trained)), data.take(np.flatnonzero(~is_trained))


def gather(
    train: Dataset, test: Dataset, registry: Registry, sampled: int, limit: float
) -> Evidence:
    problem, catalog = Problem.of(train), registry.catalog
    space, fitter = Space(catalog, Scope(), problem), Fitter(problem, catalog)
    costs, rows, task = Costs(problem, catalog), problem.splits.scored, problem.task
    y_test = task.encode(np.asarray(test.labels))
    evidence = Evidence(problem.y[rows], problem.groups[rows], y_test, vars(task)["spread"])
    memo: Memo = {}

    def run(recipe: Recipe, is_sampled: bool) -> Trial | None:
        is_new = all(trial.recipe != recipe for trial in evidence.trials)
        warm = WorkerState(frozenset(recipe.names), started=True)
        if not (is_new and space.allows(recipe)) or costs.validating(recipe, warm) > limit:
            return None
        held_out = fitter.validate(recipe).outputs
        outputs = fitter.fit(recipe).outputs(test, task, memo)
        return evidence.add(recipe, is_sampled, held_out, outputs)

    for recipe in recipes_in(space, portfolio_for(problem, registry)):
        run(recipe, False)
    sampler = Sampler(space, problem.seed, evidence.trials)
    for number in range(len(evidence.trials), len(evidence.trials) + sampled):
        for attempt in range(ATTEMPTS):
            recipe, ticket = sampler.ask(number, attempt)
            sampler.tell(ticket, trial := run(recipe, True))
            if trial:
                break
    return evidence


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("splits", nargs="+")
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--out", type=Path, required=True, help="the folder of evidence")
    parser.add_argument("--kind", choices=["spectra", "series"], default="spectra")
    parser.add_argument("--sampled", type=int, default=0, help="how many of Optuna's trials")
    parser.add_argument("--limit", type=float, default=18, help="the most seconds for a trial")
    parser.add_argument("--own", action="store_true", help="on spectra, only their own portfolio")
    arguments = parser.parse_args()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    registry, index = Registry(), read_index(arguments.data)
    if arguments.own:
        registry.portfolio = []
    for split in arguments.splits:
        (arguments.out / split).mkdir(parents=True, exist_ok=True)
        for name in index.index[index["kind"] == arguments.kind]:
            if not (path := arguments.out / split / f"{name}.npz").exists():
                print(split, name, flush=True)
                parts = split_of(arguments.data / "regression" / name, split)
                with threadpool_limits(1):
                    gather(*parts, registry, arguments.sampled, arguments.limit).save(path)


if __name__ == "__main__":
    main()
