"""Measures whether some components help, in the arms of a benchmark that `judge` them.

Each run selects two ensembles from one pool of trials, with and without the components. Two
separate searches would also differ by luck, and the components would get the credit for that.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from automl_ts.arrays import Ints
from automl_ts.data import Dataset
from automl_ts.errors import UserError
from automl_ts.experiment import ranks
from automl_ts.model import Member, Model
from automl_ts.pipeline.fitter import Fitter
from automl_ts.pipeline.recipe import Recipe
from automl_ts.plugin.catalog import Catalog
from automl_ts.run.result import Result
from automl_ts.search.selection import Selector, rule_for
from automl_ts.search.trial import Trial
from automl_ts.validation import known_groups

LEAST_DATASETS = 6
"""On fewer data sets than this, even a gain on every one cannot reach p < 0.05."""
_RESAMPLES = 200


def ablate(
    result: Result, names: Collection[str], test: Dataset, catalog: Catalog
) -> dict[str, Any]:
    """Compare a run's ensembles with and without the named components, on test cases.

    Returns:
        The run's columns of results. `judged_trials` counts the complete trials that used the
        components, and `judged_weight` is their share of the ensemble that was free to use them.
        `gain` is that ensemble's test score minus the other's or, if lower is better, the share by
        which the score fell. `gain_error` is its standard error.
    """
    fitter = Fitter(result.problem, catalog, device=result.settings.device)
    pool = [
        t for t in result.trials if t.is_selectable and str(t.recipe) not in result.refit_errors
    ]
    ran = sum(not trial.recipe.names.isdisjoint(names) for trial in pool)
    pool += _trials_without(pool, names, fitter)
    others = [trial for trial in pool if trial.recipe.names.isdisjoint(names)]
    if not others:
        raise UserError(f"No trial did without {', '.join(names)}, so there is nothing to compare.")
    having = _select_model(pool, result, fitter)
    weight = sum(w for recipe, w in having.weights.items() if not recipe.names.isdisjoint(names))
    gain, error = 0.0, 0.0
    if weight:
        lacking = _select_model(others, replace(result, model=having), fitter)
        gain, error = _paired_gain(having, lacking, test, result)
    return {
        "judged": " ".join(names),
        "judged_trials": ran,
        "judged_weight": float(weight),
        "gain": gain,
        "gain_error": error,
    }


def _select_model(trials: Sequence[Trial], result: Result, fitter: Fitter) -> Model:
    """Return the model that the run would have made from these trials alone."""
    problem = result.problem
    rule = rule_for(problem, ensemble=result.settings.ensemble)
    selector = Selector(trials, problem.scorer(), rule, problem.groups[problem.splits.scored])
    fitted = {member.pipeline.recipe: member.pipeline for member in result.model.members}
    members = (
        Member(fitted.get(recipe) or fitter.fit(recipe), weight)
        for recipe, weight in selector.members().items()
    )
    return replace(result.model, members=tuple(members))


def _trials_without(pool: Sequence[Trial], names: Collection[str], fitter: Fitter) -> list[Trial]:
    """Validate each recipe that joins the components to other branches, with only those others.

    Otherwise the components would be credited with all of the work of their partners.
    """
    twins: dict[Recipe, Trial] = {}
    tried, scorer = {trial.recipe for trial in pool}, fitter.problem.scorer()
    for trial in pool:
        rest = [b for b in trial.recipe.branches if all(s.name not in names for s in b.steps)]
        twin = replace(trial.recipe, branches=tuple(rest))
        if rest and twin.names.isdisjoint(names) and twin not in tried and twin not in twins:
            outputs = fitter.validate(twin).outputs
            twins[twin] = replace(trial, recipe=twin, outputs=outputs, loss=scorer.loss(outputs))
    return list(twins.values())


def _paired_gain(first: Model, second: Model, test: Dataset, result: Result) -> tuple[float, float]:
    """Return the first model's gain by the run's metric, and its bootstrap standard error."""
    problem, test = result.problem, first.schema.conform(test)
    labels, outputs = np.asarray(test.labels), (first.outputs(test), second.outputs(test))
    metric, groups = problem.metric, known_groups(test.values, test.groups)

    def gain(drawn: Ints) -> float:
        rows = np.repeat(np.arange(len(test)), drawn[groups])
        ours, theirs = (problem.task.score(metric, o[rows], labels[rows]) for o in outputs)
        return ours - theirs if metric.higher_is_better else (theirs - ours) / (theirs or 1)

    count = int(groups.max()) + 1
    draws = np.random.default_rng(problem.seed).multinomial(count, [1 / count] * count, _RESAMPLES)
    return gain(np.ones(count, int)), float(np.nanstd([gain(drawn) for drawn in draws]))


@dataclass(frozen=True, eq=False)
class Verdict:
    """What the judged components did in one arm, on each data set and over all of them.

    Attributes:
        arm: the arm's name.
        judged: the components' names.
        datasets: a row for each data set, with the mean `trials`, `weight` and `gain` over its
            seeds, and the `low` and `high` ends of the gain's 95% interval.
    """

    arm: str
    judged: str
    datasets: pd.DataFrame

    @property
    def gains(self) -> pd.Series:
        """The gain on each data set where the components ran once in two seeds, or more often."""
        return self.datasets["gain"][self.datasets["trials"] >= 0.5].round(12)

    @property
    def p_value(self) -> float:
        """The p-value of Wilcoxon's signed-rank test of the gains."""
        return ranks.wilcoxon(self.gains.to_numpy())

    @property
    def conclusion(self) -> str:
        """Either "helps" or "harms", or the reason why neither can be said."""
        gains, count = self.gains, len(self.datasets)
        if len(gains) < max(count / 2, min(count, LEAST_DATASETS)):
            return "untested"
        if not self.datasets["weight"].any():
            return "never in the model"
        if len(gains) < LEAST_DATASETS:
            return "too few data sets"
        if self.p_value >= 0.05:
            return "no clear effect"
        # The test goes by ranks, so the direction does too. One outlier can turn the mean round.
        return "helps" if np.sign(gains) @ gains.abs().rank() > 0 else "harms"

    def __str__(self) -> str:
        gains = self.gains
        summary = (
            f"It gains on {np.sum(gains > 0)} of {len(gains)} data sets and loses on "
            f"{np.sum(gains < 0)}. The mean gain is {100 * gains.mean():+.2f} points, and "
            f"Wilcoxon's p = {self.p_value:.2g}."
        )
        if self.conclusion == "untested":
            summary = (
                f"It ran on {len(gains)} of {len(self.datasets)} data sets. Give the search more "
                "time, or name a recipe with it in `start`."
            )
        width = max(len("data set"), *map(len, self.datasets.index))
        lines = [
            f"{name:{width}}  {trials:6.1f}  {weight:6.1%}  {100 * gain:+6.2f}  "
            f"{100 * low:+.2f} to {100 * high:+.2f}"
            for name, trials, weight, gain, low, high in self.datasets.itertuples()
        ]
        header = f"{'data set':{width}}  trials  weight    gain  95% interval"
        return "\n".join(
            [f"{self.judged}, in {self.arm}: {self.conclusion}. {summary}", header, *lines]
        )


def verdicts(path: str | PathLike[str]) -> list[Verdict]:
    """Return a verdict for each arm of a benchmark that judges components.

    Args:
        path: the benchmark's results.csv.
    """
    rows = pd.read_csv(path, converters=dict.fromkeys(["arm", "dataset", "judged"], str))
    if "judged" not in rows:
        return []
    judged = rows[rows["judged"] != ""].groupby(["arm", "judged"], sort=False)
    return [Verdict(arm, names, _means_over_seeds(runs)) for (arm, names), runs in judged]


def _means_over_seeds(runs: pd.DataFrame) -> pd.DataFrame:
    seeds = runs.groupby("dataset", sort=False)
    means = seeds.agg(
        trials=("judged_trials", "mean"), weight=("judged_weight", "mean"), gain=("gain", "mean")
    )
    # Seeds share test cases, so more of them do not shrink the error that those cause.
    margin = 1.96 * np.hypot(seeds["gain_error"].mean(), seeds["gain"].sem().fillna(0))
    return means.assign(low=means["gain"] - margin, high=means["gain"] + margin)
