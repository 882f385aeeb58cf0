"""Judges portfolios, rules, the estimate and the intervals on stored evidence."""

import argparse
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar, TypeAlias

import numpy as np
import pandas as pd

from automl_ts.pipeline.recipe import Recipe
from automl_ts.plugin.registry import Registry
from automl_ts.search.selection import VOTES, Rule, Selector
from automl_ts.search.trial import Trial
from automl_ts.validation import Regression
from automl_ts.validation.estimate import estimate
from studies.regression.evidence import Evidence, read_index
from studies.regression.ratios import summary

Sets: TypeAlias = Mapping[tuple[str, str], Evidence]
"""By problem and split."""


@dataclass(frozen=True, eq=False)
class ByVotes(Regression):
    """Regression under the ensemble rule of classification."""

    blends_by_precision: ClassVar[bool] = False


def rmse(
    one: Evidence, trials: Sequence[Trial], rule: Rule = "ensemble", votes: bool = False
) -> float:
    scorer = replace(one.scorer, task=ByVotes(0, 1)) if votes else one.scorer
    return one.rmse(one.test_outputs(trials, Selector(trials, scorer, rule).weights()))


def tuned_pls(one: Evidence) -> float:
    """The baseline where none is given: PLS with the best of the portfolio's six pretreatments."""
    return rmse(one, [t for t in one.trials if {"pls", "region"} <= t.recipe.names], "best")


def variants(own: set[Recipe]) -> dict[str, Callable[[Evidence], float]]:
    def among(keep: Callable[[Trial], bool]) -> Callable[[Evidence], float]:
        return lambda one: rmse(one, list(filter(keep, one.trials)))

    def is_whole(trial: Trial) -> bool:
        return not any("start" in step.params for step in trial.recipe.steps())

    def is_linear(trial: Trial) -> bool:
        return "kernel" not in trial.recipe.head.params and trial.recipe in own

    return {
        "the default": among(lambda t: True),
        "without Optuna": among(lambda t: t.source == "portfolio"),
        "Optuna's trials unchecked": lambda one: rmse(
            one, [replace(t, source="portfolio") for t in one.trials]
        ),
        "the spectra's portfolio alone": among(lambda t: t.recipe in own),
        "its first 24 recipes": among(lambda t: t.recipe in own and t.number < 24),
        "without wavelet views": among(
            lambda t: not t.recipe.names & {"dwt", "mcwt", "scattering"}
        ),
        "without regions": among(is_whole),
        "linear members only": among(is_linear),
        "the best trial alone": lambda one: rmse(one, one.trials, "best"),
        "forward selection": lambda one: rmse(one, one.trials, votes=True),
    }


def learnt(sets: Sequence[Evidence], recipes: Sequence[Recipe], count: int) -> set[Recipe]:
    """Each next recipe is the one that lowers the geometric mean of the test errors most."""
    losses, products = [], []
    for one in sets:
        by_recipe = {trial.recipe: trial for trial in one.trials}
        errors = np.array([one.tests[by_recipe[r].number][:, 0] - one.y_test for r in recipes])
        losses.append([by_recipe[recipe].loss for recipe in recipes])
        products.append(errors @ errors.T)
    loss, product, each = np.array(losses), np.array(products), np.arange(len(sets))[:, None]

    def error(chosen: list[int]) -> float:
        best = np.array(chosen)[np.argsort(loss[:, chosen])[:, :VOTES]]
        weights = 1 / loss[each, best]
        pairs = product[each[:, :, None], best[:, :, None], best[:, None]]
        squares = np.einsum("si,sij,sj->s", weights, pairs, weights) / weights.sum(axis=1) ** 2
        return float(np.log(squares).mean())

    chosen: list[int] = []
    while len(chosen) < count:
        others = (c for c in range(len(recipes)) if c not in chosen)
        chosen.append(min(others, key=lambda c: error([*chosen, c])))
    return {recipes[c] for c in chosen}


def accuracy(sets: Sets, index: pd.DataFrame, recipes: Sequence[Recipe]) -> pd.DataFrame:
    """Each variant's ratio to the baseline, by suite."""
    spectra = {k: one for k, one in sets.items() if index["kind"][k[0]] == "spectra"}
    families = {key: index["family"][key[0]] for key in spectra}
    lists = {
        family: learnt([one for k, one in spectra.items() if families[k] != family], recipes, 48)
        for family in set(families.values())
    }
    methods, rows = variants(set(recipes)), []
    for (name, split), one in sets.items():
        if (name, split) in spectra:
            found = {label: method(one) for label, method in methods.items()}
            if all(trial.source == "portfolio" for trial in one.trials):
                found = {label: value for label, value in found.items() if "Optuna" not in label}
            chosen = [t for t in one.trials if t.recipe in lists[families[name, split]]]
            found["48 recipes learnt without the family"] = rmse(one, chosen)
        elif split == "official":
            labels = (
                "the default",
                "without wavelet views",
                "the best trial alone",
                "forward selection",
            )
            found = {label: methods[label](one) for label in labels}
        else:
            continue
        baseline = index["baseline"][name] if split == "official" else tuned_pls(one)
        suite = f"{index['kind'][name]}, {'fresh' if split.isdigit() else split}"
        rows += [(suite, label, name, value / baseline) for label, value in found.items()]
    return pd.DataFrame(rows, columns=["suite", "variant", "dataset", "ratio"])


def honesty(name: str, split: str, one: Evidence) -> dict[str, object]:
    """The estimate and the interval, made as a run makes them, against the test cases."""
    selector = Selector(one.trials, one.scorer, "ensemble", one.groups)
    expected, weights = estimate(selector, 0, is_crossed=True), selector.weights()
    held_out, test = selector.blend(weights), one.test_outputs(one.trials, weights)
    optimism = max(1.0, expected.value / one.scorer.score(held_out))
    task = one.scorer.task.calibrated(held_out, one.y, one.groups, optimism)
    scores = task.scores(test, one.spread * one.y_test).to_json()
    return {
        "dataset": name,
        "split": split,
        "estimate_over_test": expected.value / scores["rmse"],
        "coverage": scores["coverage"],
        "beats_chance": expected.beats_chance,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("evidence", type=Path)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--out", type=Path, required=True, help="the folder for the tables")
    arguments = parser.parse_args()
    index, paths = read_index(arguments.data), sorted(arguments.evidence.glob("*/*.npz"))
    sets = {(path.stem, path.parent.name): Evidence.load(path) for path in paths}
    registry = Registry()
    shipped = {*registry.portfolio, *registry.spectra_portfolio}
    for one in sets.values():
        one.trials = [t for t in one.trials if t.recipe in shipped or t.source == "search"]
    real = {key: one for key, one in sets.items() if key[1] != "random"}
    ratios = accuracy(real, index, registry.spectra_portfolio)
    table = summary(ratios, ["suite", "variant"])
    table.to_csv(arguments.out / "regression-variants.csv")
    checks = pd.DataFrame(
        honesty(*key, one) for key, one in sets.items() if key[1] not in ("official", "extremes")
    )
    checks.round(4).to_csv(arguments.out / "regression-honesty.csv", index=False)
    suites = [
        checks["dataset"].map(index["kind"]),
        checks["split"].str.replace(r"\d+", "fresh", regex=True),
    ]
    means = checks.groupby(suites).agg(
        geometric_mean=("estimate_over_test", lambda ratio: np.exp(np.log(ratio).mean())),
        median=("estimate_over_test", "median"),
        mean=("estimate_over_test", "mean"),
        coverage=("coverage", "mean"),
        beat_chance=("beats_chance", "sum"),
        runs=("coverage", "count"),
    )
    print(table.to_string(), means.round(3).to_string(), sep="\n\n")


if __name__ == "__main__":
    main()
