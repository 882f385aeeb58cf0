"""Finds the independent units among the cases, whether or not they were declared."""

import hashlib
from dataclasses import dataclass
from typing import Literal, Self, TypeAlias

import numpy as np

from automl_ts.arrays import Array, Floats, Ints, Mask
from automl_ts.plugin.splits import assign_folds, blocks, largest_share, merge_groups
from automl_ts.validation.likeness import has_halves, with_twins
from automl_ts.validation.overlaps import Timeline, timeline
from automl_ts.validation.runs import succession
from automl_ts.validation.sketches import sketches

Finding: TypeAlias = Literal["twins", "runs", "overlap", "blocks", "halves", "unchecked"]

BLOCKS = 5
LONGEST_RUN, LONGEST_RECORDING = 0.5, 0.8
"""Shares of a class. What holds more is cut into blocks, or the class could not be scored."""
NOTABLE = 0.05
"""A kind of dependence is named if it lowers the number of units by more than this share."""
_SORTED = 0.8
_RUNS_PER_UNIT = 4


@dataclass(frozen=True, eq=False)
class Dependence:
    """Which cases must stay on one side of every split.

    Attributes:
        groups: each case's independent unit. Folds are cut along the order of these numbers.
        jumps: for each case, how much its unit differs from the one before it, from 0 to 1.
        findings: what nobody had declared. With "blocks", one run or recording held most of a
            class, and the units are blocks of it. With "halves", a class is two tight clusters,
            which were left unbound. With "unchecked", nothing was looked for.
        timeline: where the cases lie in time, if they are windows that overlap.
        drifts: whether cases with a numeric target change with time. Folds must then follow the
            time alone, since covering the target's range would put neighbours in different folds.
    """

    groups: Ints
    jumps: Floats
    findings: tuple[Finding, ...] = ()
    timeline: Timeline | None = None
    drifts: bool = False

    @classmethod
    def shuffled(cls, declared: Ints, seed: int) -> Self:
        """For cases that the user knows to be independent, whatever their order."""
        turns = np.random.default_rng(seed).permutation(declared.max() + 1)
        return cls(turns[declared], np.zeros(len(declared)))

    def purged(self, trained: Ints, held_out: Ints, classes: Ints) -> Ints:
        """Without the training cases that depend on held-out ones."""
        trained = trained[~np.isin(self.groups[trained], self.groups[held_out])]
        if self.timeline:
            apart = ~self.timeline.overlapping(trained, held_out)
            # A recording too short to leave a gap in would lose its class. "blocks" warns of it.
            trained = trained[apart | ~np.isin(classes[trained], classes[trained[apart]])]
        return trained


def find_dependence(
    values: Floats, lengths: Ints, y: Array, declared: Ints, order: Ints
) -> Dependence:
    """Bind near twins, runs of similar neighbours and overlapping windows.

    Args:
        y: class numbers, or floats for a numeric target. Likeness that it explains is no
            dependence, so a tight class, or a file that is sorted by its target, is left alone.
        declared: a number per case, shared by those that are known to belong together.
        order: the rows, in the order of acquisition.
    """
    if line := timeline(values):
        place = np.argsort(order)
        order = np.lexsort((place, line.starts, place[line.recordings]))
    views = [view[order] for view in sketches(values, lengths, y)]
    classes, known = classes_of(y)[order], merge_groups(declared[order])
    is_declared = _share_alone(known) < 0.5
    # Sorting by a target orders whatever follows from it. The curve keeps the least of that.
    is_sorted = y.dtype.kind == "f" and _is_sorted(y[order])
    successions = (succession(view, classes) for view in views[: 1 if is_sorted else None])
    ordering = max(successions, key=lambda one: one.excess)
    if line:
        whole, chains, longest = known, line.recordings[order], LONGEST_RECORDING
    else:
        whole = with_twins(known, views, y[order], classes)
        # Where the units are known by now, a run that is cut a little amiss would only join two.
        is_settled = is_declared or _share_alone(whole) < NOTABLE
        chains, longest = whole if is_settled else ordering.runs(), LONGEST_RUN
        # Where there are runs, neighbours with the very same target are of one sample.
        if y.dtype.kind == "f" and _is_fewer(chains, whole):
            chains = merge_groups(chains, np.cumsum(np.diff(y[order], prepend=np.nan) != 0))
    bound = merge_groups(whole, chains)
    groups = _in_blocks(bound, whole, classes, ordering.jumps, longest)
    is_cut = groups.max() > bound.max()
    # Runs of one value each are only replicates.
    spans_values = groups.max() < len(np.unique(y)) / 2
    drifts = bool(y.dtype.kind == "f" and _is_fewer(bound, whole) and spans_values)
    if drifts and not line:
        groups = _coarser(groups, ordering.jumps)

    noted: dict[Finding, bool] = {
        "twins": _is_fewer(whole, known),
        "overlap" if line else "runs": _is_fewer(bound, whole),
        "blocks": is_cut,
        "halves": not (line or is_declared) and has_halves(groups, views, classes),
    }
    jumps = ordering.jumps[np.unique(groups, return_index=True)[1]][groups]
    findings, place = tuple(kind for kind in noted if noted[kind]), np.argsort(order)
    return Dependence(groups[place], jumps[place], findings, line, drifts)


def find_repeats(values: Floats, lengths: Ints, y: Array, declared: Ints, trained: int) -> Mask:
    """Which of the cases after the first `trained` are twins of those, or overlap them."""
    old, new = np.split(np.arange(len(y)), [trained])
    if line := timeline(values):
        return np.asarray(line.overlapping(new, old) | np.isin(declared[new], declared[old]))
    groups = with_twins(declared, sketches(values, lengths, y), y, classes_of(y))
    return np.isin(groups[new], groups[old])


def classes_of(y: Array) -> Ints:
    """Counted from 0. Where the target is a number, all cases are of one class."""
    return np.zeros(len(y), int) if y.dtype.kind == "f" else np.unique(y, return_inverse=True)[1]


def _is_sorted(y: Floats) -> bool:
    steps = np.sign(np.diff(y))
    return bool(abs(steps.sum()) >= _SORTED * np.abs(steps).sum())


def _in_blocks(groups: Ints, whole: Ints, classes: Ints, jumps: Floats, longest: float) -> Ints:
    """Cut the groups that hold too much of a class, without parting those in `whole`."""
    rows = np.flatnonzero(largest_share(groups, classes) > longest)
    if not len(rows):
        return groups
    pieces = np.unique(groups[rows] * (classes.max() + 1) + classes[rows], return_inverse=True)[1]
    block = assign_folds(pieces, whole[rows], BLOCKS, 0, jumps[rows])
    cut = groups.copy()
    cut[rows] = len(groups) + pieces * (BLOCKS + 1) + block + 1
    return merge_groups(cut, whole)


def _coarser(runs: Ints, jumps: Floats) -> Ints:
    """Where cases drift, neighbouring runs are not independent either, so a few make one unit."""
    _, firsts, sizes = np.unique(runs, return_index=True, return_counts=True)
    count = min(len(sizes), max(2 * BLOCKS, len(sizes) // _RUNS_PER_UNIT))
    return blocks(sizes, jumps[firsts], count)[runs]


def _is_fewer(groups: Ints, others: Ints) -> bool:
    return bool(groups.max() + 1 < (1 - NOTABLE) * (others.max() + 1))


def _share_alone(groups: Ints) -> float:
    return float(np.mean(np.bincount(groups)[groups] == 1))


def known_groups(values: Floats, groups: Array | None) -> Ints:
    """A number per case, shared by the cases of a group and by exact duplicates."""
    cases = np.ascontiguousarray(np.where(np.isnan(values), np.inf, values))
    # Adding 0.0 gives -0.0 the bytes of 0.0.
    contents = np.array([hashlib.md5(case + 0.0, usedforsecurity=False).digest() for case in cases])
    return merge_groups(contents) if groups is None else merge_groups(contents, groups)
