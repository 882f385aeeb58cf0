"""Learns an order of recipes from some data sets, and compares it with the shipped portfolio.

    python -m studies.benchmarks.portfolio data/ucr/* --more "difference → rocket → ridge"
    python -m studies.benchmarks.portfolio data/regression/*/ --spectra

Only training files are read. Each recipe is validated on two thirds of a file and tested on the
rest, and its results are cached. The learnt order takes, at each step, the recipe that lowers the
ensemble's test error most per second. Each data set is judged by an order learnt from the others.
"""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, NamedTuple

import joblib
import numpy as np
import pandas as pd
import typer
from threadpoolctl import threadpool_limits

from automl_ts.arrays import Floats
from automl_ts.pipeline.fitter import Fitter
from automl_ts.pipeline.problem import Problem
from automl_ts.pipeline.recipe import parse_recipe
from automl_ts.plugin.registry import Registry
from automl_ts.search.plan import adapted, read_portfolio
from automl_ts.search.scope import Scope
from automl_ts.search.selection import Blending
from automl_ts.search.space import Space
from automl_ts.validation import hold_out, known_groups
from studies.benchmarks.harness import official_split, run

OVERHEAD = 0.5  # Seconds added to each cost, so that a free recipe must still gain something.


class Outcome(NamedTuple):
    """A recipe's validation loss on one data set, its test errors, and its processor time."""

    loss: float
    errors: Floats
    seconds: float


def run_recipe(folder: Path, text: str, seed: int) -> Outcome | None:
    """Validate and test one recipe. Return None if it does not suit the data set."""
    cases, catalog = official_split(folder)[0], Registry().catalog
    strata = cases.labels if cases.task == "classification" else np.zeros(len(cases))
    rows = hold_out(np.asarray(strata), known_groups(cases.values, cases.groups), 1 / 3, seed)
    train, test = map(cases.take, rows)
    problem, started = Problem.of(train, seed=seed), time.process_time()
    space = Space.of(Scope(), catalog, problem)
    if not ((recipe := adapted(space, parse_recipe(text, catalog))) and space.allows(recipe)):
        return None
    fitter, task = Fitter(problem, catalog), problem.task
    with threadpool_limits(1):
        loss = problem.scorer().loss(fitter.validate(recipe).outputs)
        outputs = fitter.fit(recipe).outputs(test, task)
    errors = outputs - task.targets(task.encode(np.asarray(test.labels)))
    return Outcome(loss, errors, time.process_time() - started)


def log_error(outcomes: dict[str, Outcome], recipes: Sequence[str]) -> float:
    """Return the logarithm of the test error of the ensemble of these recipes."""
    if not (ran := [outcomes[text] for text in recipes if text in outcomes]):
        return 0.0  # The error of knowing nothing is about 1.
    weights = Blending(6).weights(np.array([one.loss for one in ran]), 1 - np.eye(len(ran)))
    errors = np.tensordot(weights, [outcome.errors for outcome in ran], axes=1)
    # The small constant keeps a set that every recipe solves from deciding the mean.
    return float(np.log(np.square(errors).sum(axis=1).mean() + 1e-3) / 2)


def learn_order(sets: Sequence[dict[str, Outcome]]) -> list[str]:
    """Return the recipes that lower the mean error, the largest gain per second first."""
    seconds = pd.DataFrame([{text: o.seconds for text, o in one.items()} for one in sets]).mean()
    order: list[str] = []
    while len(costs := seconds.drop(order) + OVERHEAD):
        before = sum(log_error(one, order) for one in sets)
        after = [sum(log_error(one, [*order, text]) for one in sets) for text in costs.index]
        if (gains := (before - np.array(after)) / costs).max() <= 0:
            break
        order.append(gains.idxmax())
    return order


def within(budget: float, order: Sequence[str], outcomes: dict[str, Outcome]) -> list[str]:
    """Return the recipes of an order that have started after `budget` seconds."""
    starts = np.cumsum([0, *(outcomes[t].seconds if t in outcomes else 0 for t in order)])
    return [text for text, start in zip(order, starts, strict=False) if start < budget]


def main(
    folders: Annotated[list[Path], typer.Argument(help="Two or more data sets' folders.")],
    more: Annotated[list[str] | None, typer.Option(help="A further recipe. Repeatable.")] = None,
    spectra: Annotated[bool, typer.Option(help="Judge the portfolio for spectra.")] = False,
    first: Annotated[int | None, typer.Option(help="Judge only so many shipped recipes.")] = None,
    seed: int = 1,
    cache: Path = Path(".portfolio_cache"),
) -> None:
    name = "spectra_portfolio" if spectra else "portfolio"
    shipped = [str(recipe) for recipe in read_portfolio(Registry(), name)][:first]
    recipes = shipped + (more or [])
    cached = joblib.Memory(cache, verbose=0).cache(run_recipe)
    sets = [
        {text: outcome for text in recipes if (outcome := cached(folder, text, seed))}
        for folder in folders
    ]
    print("The order learnt from every data set:", *learn_order(sets), sep="\n  ")
    gains = []
    for one in sets:
        orders = shipped, learn_order([other for other in sets if other is not one])
        errors = {s: [log_error(one, within(s, o, one)) for o in orders] for s in (10, 100)}
        gains.append({f"{s} s": 100 * (old - new) for s, (old, new) in errors.items()})
    print("By how many percent the learnt order lowers the error, in so much processor time:")
    print(pd.DataFrame(gains).agg(["mean", "sem"]).round(1))


if __name__ == "__main__":
    run(main)
