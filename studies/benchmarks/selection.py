"""Compares rules that choose a model's members, on the trials that finished runs have stored.

Each rule selects on three quarters of a run's held-out groups and is scored on the rest, many times
over. Nothing is fitted and no test case is read. The table gives each rule's mean difference from
the product's rule, with its standard error over the runs: the root of the squared error in percent,
where lower is better, and for classes the accuracy in points.

Sampled trials were proposed with all of the held-out cases in view, so a gate on them is judged a
little too harshly here.
"""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from automl_ts import load
from automl_ts.arrays import Floats
from automl_ts.run.folder import RunFolder
from automl_ts.search.selection import Blending, Selector
from studies.benchmarks.harness import Row, run


def best_few(selector: Selector, counts: Floats, members: int, *, gated: bool = False) -> Floats:
    """Apply the product's rule. A gate admits a sampled trial only if it leads by two errors."""
    losses, sampled = (
        selector.losses(counts),
        np.array([t.source == "search" for t in selector.trials]),
    )
    if gated and not sampled.all():
        errors = np.square(errors_of(selector)[:, counts > 0]).sum(axis=2)
        gains = errors[np.where(sampled, np.inf, losses).argmin()] - errors
        is_clear = gains.mean(axis=1) > 2 * gains.std(axis=1) / np.sqrt(gains.shape[1])
        losses = np.where(sampled & ~is_clear, np.inf, losses)
    return Blending(members).weights(losses, selector.distances)


def forward(selector: Selector, counts: Floats, head_start: int) -> Floats:
    """Give eight votes by forward selection (Caruana et al., 2004), the first few outright."""
    errors = errors_of(selector)[:, counts > 0].reshape(len(selector.trials), -1)
    products, votes = errors @ errors.T, list(np.argsort(selector.losses(counts))[:head_start])
    while len(votes) < 8:
        votes.append((2 * products[votes].sum(axis=0) + products.diagonal()).argmin())
    return np.bincount(votes, minlength=len(errors)) / len(votes)


def errors_of(selector: Selector) -> Floats:
    """Return each trial's held-out outputs less the targets, as (trials, cases, width)."""
    return np.asarray(selector.outputs - selector.scorer.task.targets(selector.scorer.y))


RULES: dict[str, Callable[[Selector, Floats], Floats]] = {
    "the product's": Selector.weights,
    **{f"the best {count}": partial(best_few, members=count) for count in (1, 4, 6, 12)},
    "the best 1, gated": partial(best_few, members=1, gated=True),
    "the best 6, gated": partial(best_few, members=6, gated=True),
    "forward selection": partial(forward, head_start=1),
    "with a head start of 4": partial(forward, head_start=4),
}


def scores(folder: Path, resamples: int) -> Iterator[Row]:
    """Yield each rule's scores on one run."""
    result = RunFolder.finished(folder).result(load(folder))
    problem, random = result.problem, np.random.default_rng(0)
    trials, scorer = [t for t in result.trials if t.is_selectable], problem.scorer()
    selector = Selector(trials, scorer, "ensemble", problem.groups[problem.splits.scored])
    groups, targets = selector.groups.max() + 1, problem.task.targets(scorer.y)
    parts = [
        (random.permutation(groups) < 0.75 * groups)[selector.groups] for _ in range(resamples)
    ]
    for name, rule in RULES.items():
        blends = np.concatenate(
            [selector.blend(rule(selector, 1.0 * part))[~part] for part in parts]
        )
        truth = np.concatenate([targets[~part] for part in parts])
        right = blends.argmax(axis=1) == truth.argmax(axis=1)
        # The small constant keeps a set that every rule solves from deciding the mean.
        error = 50 * np.log(np.square(blends - truth).sum(axis=1).mean() + 1e-3)
        accuracy = 100 * right.mean() if problem.task.has_classes else np.nan
        yield {
            "task": problem.task.name,
            "run": folder,
            "rule": name,
            "error": error,
            "accuracy": accuracy,
        }


def main(runs: list[Path], resamples: int = 40) -> None:
    table = pd.DataFrame([row for folder in runs for row in scores(folder, resamples)])
    columns = ["error", "accuracy"]
    table[columns] -= table.groupby("run")[columns].transform("first")
    by_rule = table.groupby(["task", "rule"], sort=False)[columns]
    print(by_rule.agg(["mean", "sem", "count"]).round(2).to_string())


if __name__ == "__main__":
    run(main)
