"""Finds which cases depend on each other, so that no split puts them on different sides.

Cases that are kept together are *bound*. Declared groups, exact copies and overlapping windows
always are. Any other grouping is bound only if it passes one test: holding out its groups must cost
clearly more than holding out random groups of the same sizes and classes.
"""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from automl_ts.arrays import Array, Floats, Ints
from automl_ts.data import Dataset
from automl_ts.plugin.splits import assign_folds, group_numbers, largest_share, merge_groups
from automl_ts.validation import candidates
from automl_ts.validation.candidates import Candidate
from automl_ts.validation.overlaps import Timeline, find_timeline
from automl_ts.validation.probe import Probe, summaries
from automl_ts.validation.task import Task

LEAST_RATIO, LEAST_INFERRED_RATIO = 1.2, 1.5
"""How many times the loss of random groups a grouping must have. One that was inferred from the
cases needs more, since even among independent cases a neighbour is of some help."""
LEAST_DEVIATIONS, SHUFFLES = 3.5, 30
"""By how many standard deviations it must stand out, among how many random groupings."""
_MOST_CASES, _SAMPLED_CASES = 700, 350  # The probe's work grows with the cube of its cases.
_NEGLIGIBLE_CLASS_LOSS = 0.1
_TARGET_RANGES, _SORTED = 5, 0.8
_FEWEST_GROUPS, _MOST_OF_A_CLASS, _BLOCKS = 3, 0.8, 5
_ADVICE = (
    "Declare the true samples, subjects or days with --group (groups= in Python), or turn this "
    "off with --group none."
)


@dataclass(frozen=True, eq=False)
class Dependence:
    """Which cases must stay on one side of every split.

    Attributes:
        groups: each case's independent unit. Folds are cut along the order of these numbers.
        jumps: for each case, how much its unit differs from the one before it, from 0 to 1.
        findings: sentences that tell the user about groups that were not declared.
        bound: the undeclared groups that were bound, in words, as in "clusters of near twins".
        timeline: where the cases lie in time, if they are windows that overlap.
        drifts: whether the units are blocks of time. Folds must then follow time alone, since
            covering a numeric target's range would put neighbours in different folds.
    """

    groups: Ints
    jumps: Floats
    findings: tuple[str, ...] = ()
    bound: tuple[str, ...] = ()
    timeline: Timeline | None = None
    drifts: bool = False

    def independent(self, trained: Ints, held_out: Ints, classes: Ints) -> Ints:
        """Return those of the `trained` rows that depend on no held-out case."""
        trained = trained[~np.isin(self.groups[trained], self.groups[held_out])]
        if self.timeline:
            apart = ~self.timeline.overlapping(trained, held_out)
            # A recording that is too short to leave a gap in would lose its whole class.
            trained = trained[apart | ~np.isin(classes[trained], classes[trained[apart]])]
        return trained


def known_groups(values: Floats, groups: Array | None) -> Ints:
    """Return a number for each case, shared by a declared group and by exact duplicates."""
    cases = np.ascontiguousarray(np.where(np.isnan(values), np.inf, values))
    # Adding 0.0 gives -0.0 the bytes of 0.0.
    contents = np.array([hashlib.md5(case + 0.0, usedforsecurity=False).digest() for case in cases])
    return merge_groups(contents) if groups is None else merge_groups(contents, groups)


def find_dependence(data: Dataset, task: Task, y: Array, seed: int = 0) -> Dependence:
    """Return the independent units of labelled cases, whether or not they were declared.

    `seed` only shuffles cases that the user has declared independent. What is found never depends
    on it.
    """
    groups, order = known_groups(data.values, data.groups), data.acquisition
    if data.roles.ungrouped:
        turns = np.random.default_rng(seed).permutation(groups.max() + 1)
        return Dependence(turns[groups], np.zeros(len(groups)))
    known, views, classes = groups, summaries(data), task.class_codes(y)
    findings, bound, drifts = [], [], False
    if timeline := find_timeline(data.values):
        place = np.argsort(order)
        order = np.lexsort((place, timeline.starts, place[timeline.recordings]))
        groups, drifts = merge_groups(groups, timeline.recordings), True
        bound.append("windows that overlap")
        findings.append(
            "The cases are windows that overlap, so validation keeps each recording's windows "
            f"together. {_ADVICE}"
        )
    jumps = candidates.neighbour_jumps(views, classes, order)
    proposed = [
        *candidates.from_columns(data.metadata),
        *candidates.from_ids(data.ids),
        *candidates.from_targets(task.targets(y)),
        *candidates.from_likeness(views, classes),
        *candidates.from_order(jumps, classes, order),
    ]
    test = GroupTest(views, task, y)
    # Records are better evidence than likeness, and each kind is tested beyond those before it.
    for kind in ("recorded", "alike", "time"):
        while found := test.costliest((one for one in proposed if one.kind == kind), groups):
            groups, drifts = found.groups, drifts or kind == "time"
            bound.append(found.candidate.name)
            findings.append(found.sentence())
    if found := test.costliest((one for one in proposed if one.kind == "kinds"), groups):
        findings.append(
            f"When {found.candidate.name} are held out together, {found.scores}. If these "
            f"{found.groups.max() + 1:,} groups are kinds that new data will have too, all is "
            "well. If they are samples, subjects or days, the estimate is far too high: declare "
            "them with --group (groups= in Python)."
        )
    units = _in_blocks(groups[order], known[order], classes[order], jumps[order])
    if units.max() > groups.max():
        findings.append(
            "One recording or group holds most of a class or of the data, so it was cut into "
            "blocks to be scored. The estimate holds for more of the same, not for a new one."
        )
    first_cases, place = order[np.unique(units, return_index=True)[1]], np.argsort(order)
    units = units[place]
    return Dependence(
        units, jumps[first_cases][units], tuple(findings), tuple(bound), timeline, drifts
    )


@dataclass(frozen=True, eq=False)
class Finding:
    """A hidden grouping whose held-out groups are clearly harder to predict than random ones.

    Attributes:
        candidate: the grouping that was tested.
        groups: its groups, merged with those that validation already keeps together.
        ratio: the loss with these groups held out, divided by that with random groups.
        scores: a clause for the user, which gives a quick model's score in those two ways.
    """

    candidate: Candidate
    groups: Ints
    ratio: float
    scores: str

    def sentence(self) -> str:
        """Tell the user what was bound, and why."""
        return (
            f"Validation keeps {self.candidate.name} together, as {self.groups.max() + 1:,} groups "
            f"of replicates or batches, because {self.scores} when they are held out in place of "
            f"random groups. {_ADVICE}"
        )


@dataclass(frozen=True, eq=False)
class GroupTest:
    """Tests whether holding out a candidate's groups costs more than holding out random ones.

    Attributes:
        views: the cases' `summaries`.
        task: the kind of target.
        y: the targets, as the task encodes them.
    """

    views: list[Floats]
    task: Task
    y: Array
    _probes: dict[bytes, Probe] = field(default_factory=dict)

    def costliest(self, proposed: Iterable[Candidate], known: Ints) -> Finding | None:
        """Return the candidate that matters most beyond the `known` groups, if any does."""
        return costliest(self.finding(candidate, known) for candidate in proposed)

    def finding(self, candidate: Candidate, known: Ints) -> Finding | None:
        """Return what the candidate costs beyond the `known` groups, or None if that is little."""
        merged = merge_groups(known, candidate.groups)
        splittable = largest_share(merged, self.task.class_codes(self.y)) <= _MOST_OF_A_CLASS
        if not _FEWEST_GROUPS <= merged.max() + 1 <= known.max() or splittable.mean() < 0.5:
            return None
        rows = _sample(merged)
        y, groups, units = self.y[rows], *(group_numbers(g[rows]) for g in (merged, known))
        targets = np.nan_to_num(self.task.targets(y))
        if (key := rows.tobytes() + units.tobytes()) not in self._probes:
            self._probes[key] = Probe.fit([view[rows] for view in self.views], targets, units)
        probe, floor = self._probes[key], _NEGLIGIBLE_CLASS_LOSS * self.task.has_classes + 1e-6
        loss = probe.loss(groups) + floor
        least = LEAST_RATIO if candidate.kind == "recorded" else LEAST_INFERRED_RATIO
        base = probe.loss(units) + floor
        if loss < max(least * base, base + candidate.least_rise):
            return None
        strata = y if self.task.has_classes else _ranges(targets[:, 0], candidate)
        shuffles = [_shuffled(groups, units, strata, seed) for seed in range(SHUFFLES)]
        usual = np.array([probe.loss(shuffle) + floor for shuffle in shuffles])
        if loss < max(least * usual.mean(), usual.mean() + LEAST_DEVIATIONS * usual.std()):
            return None
        metric, typical = self.task.metric(), shuffles[np.argsort(usual)[SHUFFLES // 2]]
        before, after = (
            metric.score(targets - probe.residuals(each), y, np.ones(len(y)))
            for each in (typical, groups)
        )
        change = f"from {metric.text(before)} to {metric.text(after)}"
        scores = f"a quick model's {metric.label} goes {change}"
        is_worse = metric.merit(after) < metric.merit(before)
        return Finding(candidate, merged, loss / usual.mean(), scores) if is_worse else None


def costliest(findings: Iterable[Finding | None]) -> Finding | None:
    """Return the first finding that costs about as much as any, so finer ones should come first."""
    found = list(filter(None, findings))
    most = max((one.ratio for one in found), default=0.0)
    return next((one for one in found if one.ratio * LEAST_RATIO >= most), None)


def _sample(groups: Ints) -> Ints:
    """Return few enough rows for the probe: random groups, with several cases of each."""
    if len(groups) <= _MOST_CASES:
        return np.arange(len(groups))
    random, sizes = np.random.default_rng(0), np.bincount(groups)
    kept = np.minimum(sizes, max(10, _SAMPLED_CASES // len(sizes)))
    is_kept = random.random(len(groups)) * sizes[groups] < kept[groups]
    turns = random.permutation(len(sizes))[groups] + len(sizes) * ~is_kept
    return np.sort(np.argsort(turns, stable=True)[:_SAMPLED_CASES])


def _ranges(target: Floats, candidate: Candidate) -> Ints:
    """Return the ranges of a numeric target within which a candidate's groups are shuffled.

    Otherwise a grade, or the order of a file that is sorted by its target, would be blamed for the
    cost of extrapolating. A target that really wanders with time must bear that cost.
    """
    steps = np.sign(np.diff(target))
    wanders = candidate.kind == "time" and abs(steps.sum()) < _SORTED * np.abs(steps).sum()
    count = 1 if wanders else _TARGET_RANGES
    return np.searchsorted(np.quantile(target, np.arange(1, count) / count), target)


def _shuffled(groups: Ints, units: Ints, strata: Ints, seed: int) -> Ints:
    """Return random groups with the same numbers of whole `units` from each stratum."""
    firsts = np.unique(units, return_index=True)[1]
    lots = np.random.default_rng(seed).random(len(firsts))
    dealt = np.empty(len(firsts), int)
    dealt[np.lexsort((lots, strata[firsts]))] = groups[firsts][np.argsort(strata[firsts])]
    return np.asarray(dealt[units])


def _in_blocks(groups: Ints, known: Ints, classes: Ints, jumps: Floats) -> Ints:
    """Number the groups in order, and cut any that holds too much of a class to be scored."""
    cut, known = groups.copy(), merge_groups(known)
    if len(rows := np.flatnonzero(largest_share(groups, classes) > _MOST_OF_A_CLASS)):
        pieces = group_numbers(groups[rows] * (classes.max() + 1) + classes[rows])
        blocks = assign_folds(pieces, known[rows], _BLOCKS, 0, jumps[rows])
        cut[rows] = len(groups) + pieces * (_BLOCKS + 1) + blocks + 1
    return merge_groups(cut, known)
