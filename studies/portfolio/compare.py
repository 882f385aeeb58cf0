"""Compares recipes, orders and ensemble rules on stored evidence, and learns an order."""

import argparse
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from automl_ts.plugin.registry import Registry
from automl_ts.validation import Scorer
from studies.portfolio.evidence import Evidence, Record
from studies.portfolio.ordering import Table, played
from studies.portfolio.rules import RULES, Rule, default

PLAINEST = "flatten → ridge"  # A search runs it before the portfolio.
WORKING_SECONDS = {"10 s": 6.0, "60 s": 45.0}  # What a budget leaves each worker.
Row: TypeAlias = dict[str, Any]
Sets: TypeAlias = Mapping[Path, Evidence]


def judged(records: Sequence[Record], evidence: Evidence, rule: Rule) -> Row:
    """How the rule's choice among these records does on the test cases."""
    scorer = Scorer.of_classes("accuracy", evidence.y)
    weights = rule([record.trial(i, scorer) for i, record in enumerate(records)], scorer)
    blend = np.average([record.test for record in records], axis=0, weights=weights)
    return {
        "accuracy": Scorer.of_classes("accuracy", evidence.y_test).score(blend),
        "log loss": Scorer.of_classes("log_loss", evidence.y_test).score(blend),
        "members": np.count_nonzero(weights),
    }


def rows(sets: Sets, trials: Callable[[Path], list[Record]], rule: Rule) -> Iterator[Row]:
    for path, evidence in sets.items():
        if records := trials(path):
            branches = {k: time for r in records for k, time in r.cost.branches.items()}
            seconds = sum(branches.values()) + sum(r.cost.validating for r in records)
            place = {"suite": path.parent.name, "dataset": path.stem}
            yield place | judged(records, evidence, rule) | {"seconds": seconds}


def summary(results: Mapping[str, Iterator[Row]], title: str) -> pd.DataFrame:
    """Means by suite, except for the seconds, which are medians."""
    frame = pd.DataFrame({title: name} | row for name, some in results.items() for row in some)
    measures = {"dataset": "count", "accuracy": "mean", "log loss": "mean", "members": "mean"}
    table = frame.groupby(["suite", title], sort=False).agg(measures | {"seconds": "median"})
    return table.rename(columns={"dataset": "sets"}).sort_index(level=0, sort_remaining=False)


def compare(sets: Sets, registry: Registry) -> dict[str, pd.DataFrame]:
    catalog, table, everything = registry.catalog, Table.of([*sets.values()]), np.arange(len(sets))
    own = [r for r in registry.portfolio if catalog[r.head.name].serves("classification")]
    shipped = [catalog.recipe(PLAINEST), *own]
    learnt = table.order(shipped[:2], everything)
    print("The order learnt from every set:", *learnt[1:], sep="\n  ")
    every = list(dict.fromkeys(shipped + table.candidates))
    orders = {
        "shipped": dict.fromkeys(sets, shipped),
        "learnt from every set": dict.fromkeys(sets, learnt),
        "learnt without the judged set": {
            path: table.order(shipped[:2], np.delete(everything, i)) for i, path in enumerate(sets)
        },
        "every candidate": dict.fromkeys(sets, every),
    }

    def within(budget: str, order: str, path: Path) -> list[Record]:
        return played(orders[order][path], sets[path], catalog, WORKING_SECONDS[budget])

    def alone(index: int, path: Path) -> list[Record]:
        return [*filter(None, [sets[path].records.get(table.candidates[index])])]

    portfolio = partial(within, "60 s", "shipped")
    by_recipe = {
        str(recipe): rows(sets, partial(alone, index), default)
        for index, recipe in enumerate(table.candidates)
    }
    by_order = {
        f"{order}, {budget}": rows(sets, partial(within, budget, order), default)
        for budget in WORKING_SECONDS
        for order in orders
    }
    by_rule = {name: rows(sets, portfolio, rule) for name, rule in RULES.items()}
    return {
        "recipes": summary(by_recipe, "recipe").drop(columns="members"),
        "orders": summary(by_order, "order"),
        "rules": summary(by_rule, "rule"),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("evidence", type=Path, help="the folder that gather.py filled")
    parser.add_argument("--out", type=Path, help="a folder for the tables, as CSV")
    parser.add_argument("--skip", nargs="+", default=[], help="data sets to leave out")
    arguments = parser.parse_args()
    paths = sorted(arguments.evidence.glob("*/*.npz"))
    sets = {path: Evidence.load(path) for path in paths if path.stem not in arguments.skip}
    if len(sets) < 2:
        parser.error(f"{arguments.evidence} holds evidence on fewer than two data sets.")
    for name, table in compare(sets, Registry()).items():
        print(f"\n{table.round(4).to_string()}")
        if arguments.out:
            table.round(4).to_csv(arguments.out / f"portfolio-{name}.csv")


if __name__ == "__main__":
    main()
