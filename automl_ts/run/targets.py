"""What the runs of several targets have in common: their folds, their features and their folder.

Each target has an ordinary run of its own, in a subfolder, so it has its own members, scale and
excluded cases. The folder above them holds one model file, summary and leaderboard for all.
"""

import re
import uuid
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from automl_ts.arrays import Ints
from automl_ts.data import Dataset
from automl_ts.errors import UserError
from automl_ts.model.targets import join_targets, measured_rows
from automl_ts.pipeline.problem import Problem, task_for
from automl_ts.plugin.splits import merge_groups
from automl_ts.run.folder import RunFolder
from automl_ts.run.migration import FORMAT
from automl_ts.run.result import Result
from automl_ts.run.settings import Settings
from automl_ts.run.summary import summary
from automl_ts.validation import Dependence, Fold, known_groups
from automl_ts.validation.giveaways import find_giveaways
from automl_ts.validation.groups import find_dependence


@dataclass(frozen=True, eq=False)
class SharedFolds:
    """The folds of all the cases that have any target, for a run on some of those cases.

    Attributes:
        problem: all of those cases, with their folds.
        rows: the cases that have a value of this run's target.
        giveaways: the channels that give any target away. All targets read the same channels.
        name: lets the runs share the features that do not depend on their targets.
    """

    problem: Problem
    rows: Ints
    giveaways: Mapping[str, str]
    name: str = field(default_factory=lambda: uuid.uuid4().hex)

    @classmethod
    def of(cls, data: Dataset, settings: Settings, cognition: float | None) -> Self:
        """Cut folds by the first target's groups, each over the range of the targets' mean."""
        labels = np.asarray(data.labels)
        for name, column in zip(data.target_names, labels.T, strict=True):
            if len(np.unique(column[~np.isnan(column)])) < 2:
                raise UserError(f"The target {name!r} needs at least two different values.")
        mean = np.nanmean((labels - np.nanmean(labels, axis=0)) / np.nanstd(labels, axis=0), axis=1)
        first = data.for_target(data.target_names[0])
        # Shares of a whole can have a constant mean, in which case the first target stands in.
        whole = replace(first, labels=mean if np.ptp(mean) > 1e-6 else np.nan_to_num(labels[:, 0]))
        dependence = _dependence_around_blanks(first, settings.seed)
        problem = Problem.of(
            whole, seed=settings.seed, cv=settings.cv, cognition=cognition, dependence=dependence
        )
        return cls(problem, np.arange(len(data)), find_giveaways(data))

    def applied_to(self, problem: Problem, left_out: Ints) -> Problem:
        """Return a target's problem on these folds, unless that would split one of its groups.

        `left_out` are the places among `rows` of the cases that screening removed.
        """
        rows, splits = np.delete(self.rows, left_out), self.problem.splits
        groups = merge_groups(self.problem.groups[rows])
        # A separate cognition set makes the problem longer, and overlapping windows need gaps.
        is_special = len(rows) < len(problem.y) or problem.dependence.timeline
        if is_special or not splits.folds or (merge_groups(groups, problem.groups) != groups).any():
            return problem

        def places(some: Ints) -> Ints:
            return np.flatnonzero(np.isin(rows, some))

        folds = (Fold(*map(places, fold)) for fold in splits.folds)
        usable = tuple(fold for fold in folds if len(fold.trained) and len(fold.held_out))
        if len(usable) < len(splits):
            return problem
        splits = replace(splits, folds=usable, fitted=places(splits.fitted))
        return replace(problem, splits=splits, cache_name=f"{self.name} {zlib.crc32(rows.data)}")


def _dependence_around_blanks(data: Dataset, seed: int) -> Dependence:
    """Return the groups of one target's cases. A case whose target is blank joins no hidden one."""
    rows, cases = measured_rows(data), len(data)
    task = task_for(measured := data.take(rows))
    found = find_dependence(measured, task, task.encode(np.asarray(measured.labels)), seed)
    if len(rows) == cases:
        return found
    hidden = np.arange(cases, 2 * cases)
    hidden[rows] = found.groups
    groups = merge_groups(known_groups(data.values, data.groups), hidden)
    return Dependence(groups, np.zeros(cases), drifts=found.drifts)


def claim_targets(folder: RunFolder, names: tuple[str, ...]) -> dict[str, Path]:
    """Begin a run of these targets in a folder, or resume it. Return their folders."""
    identity = {"targets": list(names)}
    if folder.state.get("identity", identity) != identity:
        raise UserError(
            f"{folder.path} holds a run of other targets. Choose another folder, or delete it."
        )
    folder.update(format=FORMAT, identity=identity)
    return target_folders(folder.path)


def target_folders(path: Path) -> dict[str, Path]:
    """Return the folder of each target's run. The result is empty if the run has one target."""
    names = RunFolder(path).read_state().get("identity", {}).get("targets", ())
    return {name: path / "targets" / own for name, own in folder_names(names).items()}


def folder_names(targets: Iterable[str]) -> dict[str, str]:
    """Return a safe and distinct name for each target's folder."""
    safe = {target: re.sub(r"\W+", "_", target)[:40] for target in targets}
    return {target: f"{number}-{safe[target]}" for number, target in enumerate(safe, 1)}


def save_targets(results: Mapping[str, Result], folder: RunFolder) -> None:
    """Write the one model file, summary and leaderboard of these targets."""
    folder.save_model(join_targets({name: each.model for name, each in results.items()}))
    folder.write_tables(leaderboard_of_targets(results), summary_of_targets(results))


def summary_of_targets(results: Mapping[str, Result]) -> dict[str, Any]:
    """Return the contents of summary.json, in which several targets each have their own."""
    each = {name: summary(result) for name, result in results.items()}
    if "" in each:
        return each[""]
    seconds = round(sum(result.seconds for result in results.values()), 2)
    return {"task": "regression", "seconds": seconds, "targets": each}


def leaderboard_of_targets(results: Mapping[str, Result]) -> list[dict[str, Any]]:
    """Return the targets' leaderboards one after another, with the target in the first column."""
    if "" in results:
        return results[""].leaderboard()
    rows = [{"target": name} | row for name, each in results.items() for row in each.leaderboard()]
    blank = dict.fromkeys(column for row in rows for column in row)
    return [blank | row for row in rows]
