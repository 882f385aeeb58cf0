"""Proposes groupings of the cases that might be samples, subjects, days or batches.

Nothing here decides whether a grouping is real. `groups.py` tests each one.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import product
from typing import Literal

import numpy as np

from automl_ts.arrays import Array, Floats, Ints
from automl_ts.plugin.splits import assign_folds, merge_groups

CLEAR_GAP, LOOSE_GAP = 3.0, 1.5
"""How many times farther from all other cases a cluster must be than it is wide."""
LOOSE_RISE = 0.45
"""Independent cases form loose clusters too, so those count only if the loss rises this much."""
_FEWEST_TWIN_CLUSTERS, _CHANCE_OF_RUNS = 8, 0.001
_MOST_AT_ONCE, _PART_CASES, _PART_AXES = 1600, 256, 8
_MOST_ID_PARTS, _FEWEST_SAMPLES = 8, 5


@dataclass(frozen=True, eq=False)
class Candidate:
    """A grouping that may matter.

    Attributes:
        name: the groups in words, as in "cases with the same target".
        groups: a number for each case, which the cases of a group share.
        kind: "recorded" if the groups were written down with the data, "alike" if they were
            inferred from it, "time" for blocks of time, and "kinds" for a few groups that may
            just as well be kinds of sample. Those are never bound.
        least_rise: how much its loss must exceed that of random groups, as a share of the loss of
            a constant guess.
    """

    name: str
    groups: Ints
    kind: Literal["recorded", "alike", "time", "kinds"] = "recorded"
    least_rise: float = 0.0


def from_columns(columns: Mapping[str, Array]) -> Iterator[Candidate]:
    """Propose each column's equal values, or its days. A blank joins no group."""
    for name, column in columns.items():
        is_date = column.dtype.kind == "M"
        values = column.astype("datetime64[D]") if is_date else column
        is_blank = np.isnan(values) if values.dtype.kind in "fM" else values == ""
        groups = np.where(is_blank, -1 - np.arange(len(values)), merge_groups(values))
        # New data will be from other days, but may well have the same few varieties or sites.
        is_few = not is_date and len(np.unique(groups)) < _FEWEST_SAMPLES
        words = f"cases with the same {'day in ' * is_date}{name!r}"
        yield Candidate(words, groups, "kinds" if is_few else "recorded")


def from_ids(ids: Array) -> Iterator[Candidate]:
    """Propose the stems of the ids, as "S07" is the stem of "S07_1" and "S07b"."""
    some = ids[:: 1 + len(ids) // _PART_CASES]
    # A stem ends with a number, or with any word. A sample shows which lengths are worth trying.
    for part, count in product(
        (r"\D*+\d++", r"[\W_]*+(?:\d++|[^\W\d_]++)"), range(_MOST_ID_PARTS, 0, -1)
    ):
        pattern = re.compile(f"((?:{part}){{{count}}}).*\\w.*", re.DOTALL)
        if len(set(stems := _stems(pattern, some))) > 2 and (stems != some).any():
            yield Candidate("cases whose ids start alike", merge_groups(_stems(pattern, ids)))


def from_targets(targets: Floats) -> Iterator[Candidate]:
    """Propose the cases whose targets are equal, as the replicates of one sample are."""
    rows = np.unique(targets, axis=0, return_inverse=True)[1]
    yield Candidate("cases with the same target", rows.ravel())


def from_order(jumps: Floats, classes: Ints, order: Ints) -> Iterator[Candidate]:
    """Propose runs of similar neighbours, runs of one class, and blocks of time within a class."""
    place, changes = np.argsort(order), np.diff(classes[order], prepend=0) != 0
    # Runs break at the size of jump below which neighbours most outnumber random pairs.
    ordered = np.sort(jumps)
    excess = np.linspace(0, 1, len(jumps)) - ordered
    if np.exp(-2 * len(jumps) * excess.max() ** 2) < _CHANCE_OF_RUNS:  # Smirnov's one-sided test.
        # A run ends at a case of another class. If it went on, that case would stay in training and
        # teach the model that the whole stretch is of its class.
        starts = (jumps[order] > ordered[excess.argmax()]) | changes
        runs = np.cumsum(starts)[place]
        # Folds already follow the order within a class, but must be told to for a numeric target.
        yield Candidate("runs of similar neighbours", runs, "alike" if classes.any() else "time")
    yield Candidate("consecutive cases of one class", np.cumsum(changes)[place], "time")
    for count in (20, 5):
        blocks = assign_folds(classes, place, count, 0, jumps)
        yield Candidate("blocks of consecutive cases", classes * (count + 1) + blocks, "time")


def from_likeness(views: list[Floats], classes: Ints) -> Iterator[Candidate]:
    """Propose clusters of near twins, in any order, and the few large clusters of a class."""
    sizes = np.bincount(classes)[classes]
    largest = np.maximum(sizes / 5, np.minimum(sizes / 2, 5))
    for view, (gap, rise) in product(views, [(CLEAR_GAP, 0.0), (LOOSE_GAP, LOOSE_RISE)]):
        twins = clusters(view, gap, largest)
        members = np.bincount(twins)
        if np.sum(members > 1) >= _FEWEST_TWIN_CLUSTERS:
            # Samples have about equally many replicates. A far larger cluster is a kind of sample.
            is_kind = members[twins] > 3 * np.median(members[members > 1])
            twins = np.where(is_kind, -1 - np.arange(len(twins)), twins)
            yield Candidate("clusters of near twins", twins, "alike", rise)
            if len(twins) > _MOST_AT_ONCE:
                return  # Large data cannot afford to find the same twins in every view.
    yield Candidate("tight clusters", clusters(views[0], CLEAR_GAP, 0.8 * sizes), "kinds")


def neighbour_jumps(views: list[Floats], classes: Ints, order: Ints) -> Floats:
    """Return how much each case differs from the one before it in its class, from 0 to 1.

    A jump is the share of random pairs that differ less, in the view where neighbours are closest.
    """
    previous = _previous(classes, order)
    shuffled = _previous(classes, np.random.default_rng(0).permutation(order))

    def jumps_in(view: Floats) -> Floats:
        steps, chance = (np.linalg.norm(view - view[rows], axis=1) for rows in (previous, shuffled))
        # Classes differ in spread, so each has its own unit of distance.
        unit = (np.bincount(classes, chance) / np.bincount(classes))[classes] + 1e-30
        ranks = np.searchsorted(np.sort(chance / unit), steps / unit, side="right") / len(view)
        return np.where(previous == np.arange(len(view)), 1.0, ranks)

    return min(map(jumps_in, views), key=lambda jumps: jumps.mean())


def clusters(view: Floats, gap: float, largest: Array) -> Ints:
    """Return a number for each case, shared by the cases of a tight and isolated cluster.

    Args:
        view: the cases' features.
        gap: how many times farther from all other cases a cluster must be than it is wide.
        largest: the size of the largest cluster that each case may be in.
    """
    cases = np.arange(len(view))
    if len(view) <= _MOST_AT_ONCE:
        return _first_in_cluster(view, gap, largest)
    # Large data is searched in parts of nearby cases. Twins that one division parts, another keeps.
    firsts = np.tile(cases, (3, 1))
    for seed, first in enumerate(firsts):
        for done, rows in enumerate(_nearby_parts(view, seed), 1):
            first[rows] = rows[_first_in_cluster(view[rows], gap, largest[rows])]
            if done == 4 and np.sum(firsts[0] != cases) < done * _PART_CASES / 5:
                return cases  # The first parts hold few twins, so the rest are not worth the time.
    return merge_groups(*firsts)


def _stems(pattern: re.Pattern[str], ids: Array) -> Array:
    """Return the pattern's group in each id, or the whole id if it does not match."""
    return np.array([found[1] if (found := pattern.match(name)) else name for name in ids.tolist()])


def _first_in_cluster(view: Floats, gap: float, largest: Array) -> Ints:
    """Return the first case of each case's largest isolated branch in a single-linkage tree."""
    from scipy.cluster.hierarchy import linkage
    from scipy.spatial.distance import squareform

    count, centred = len(view), view - view.mean(axis=0, dtype=float)
    gram = centred @ centred.T
    squares = squareform(gram.diagonal() + gram.diagonal()[:, None] - 2 * gram, checks=False)
    floor = 1e-8 * gram.diagonal().mean()  # Smaller distances are rounding noise.
    members, widths, firsts = [[case] for case in range(count)], [0.0] * count, np.arange(count)
    for left, right, height, _ in linkage(np.sqrt(np.maximum(squares, floor))).tolist():
        for node in (int(left), int(right)):
            if height > gap * widths[node] and 1 < len(members[node]) <= largest[members[node][0]]:
                firsts[members[node]] = min(members[node])
        members.append(members[int(left)] + members[int(right)])
        widths.append(height)
    return firsts


def _nearby_parts(view: Floats, seed: int) -> list[Ints]:
    """Divide the cases by a k-d tree along a few directions in which they spread widely."""
    from scipy.spatial import KDTree

    sample = view[np.random.default_rng(seed).choice(len(view), (2, _PART_AXES))]
    order = KDTree(view @ (sample[0] - sample[1]).T, leafsize=_PART_CASES).indices
    return np.array_split(order, 2 ** int(np.ceil(np.log2(len(view) / _PART_CASES))))


def _previous(classes: Ints, order: Ints) -> Ints:
    """Return the case before each one in its class. The first of a class gets itself."""
    rows = order[np.argsort(classes[order], stable=True)]
    previous, same = np.arange(len(rows)), classes[rows[1:]] == classes[rows[:-1]]
    previous[rows[1:][same]] = rows[:-1][same]
    return previous
