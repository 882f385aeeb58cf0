"""Finds near twins, in any order: a few cases that are closer to each other than to any other.

Independent cases form such clusters too, most of all when they vary in only one way, such as the
phase of a wave. So clusters count as twins only on one of three kinds of evidence.
"""

import numpy as np

from automl_ts.arrays import Array, Floats, Ints, Mask
from automl_ts.plugin.splits import connected_groups
from automl_ts.validation.neighbours import nearest, parts

MOST_TWINS = 32
LARGEST_SHARE = 1 / 3
"""Of a class. A larger cluster is the class itself, or a kind within it."""
LEAST_GAP, CLEAR_GAP = 1.25, 1.75
"""How many times farther than the rest of its cluster a case's next neighbour must be."""
FALSE_ALARMS = 0.005
_OUTSIDERS = 3
_PROBED_PARTS = 4
_ROUNDING = 1e-4


def twins(view: Floats, labels: Array, class_sizes: Ints) -> Ints:
    """A number per case, shared by near twins. `class_sizes` has that of each case's class."""
    if len(view) < 2 / LARGEST_SHARE:
        return np.arange(len(view))
    random = np.random.default_rng(0)
    some = parts(view, random)
    pairs = [_pairs(view, some[:: -(-len(some) // _PROBED_PARTS)], labels, class_sizes)]
    # Only data that has twins pays for a full search. Twins that one halving parts, another keeps.
    if len(some) > 1 and pairs[0].size:
        pairs += [_pairs(view, parts(view, random), labels, class_sizes) for _ in range(2)]
    return connected_groups(len(view), *np.hstack(pairs))


def _pairs(view: Floats, some_parts: list[Ints], labels: Array, class_sizes: Ints) -> Ints:
    """(2, pairs): the twins within these parts."""
    rows = np.concatenate(some_parts)
    neighbours, distances = nearest(view, some_parts, min(MOST_TWINS, len(rows) - 1))
    # Column k of these tables is about a case together with its k + 1 nearest neighbours.
    gaps = np.diff(np.log(distances + _ROUNDING * (np.linalg.norm(view[rows].std(axis=0)) or 1)))
    sizes = np.arange(gaps.shape[1]) + 2
    is_small = sizes <= LARGEST_SHARE * class_sizes[rows, None]
    clusters = _agreed(neighbours[:, :-1], is_small & (gaps > np.log(LEAST_GAP)))
    widest = clusters & (gaps == np.where(clusters, gaps, 0).max(axis=1, keepdims=True))
    clear = widest & (gaps > np.log(CLEAR_GAP))
    if (regular := _of_regular_size(clusters)).any():
        # A sample may have a scan more or fewer, but twice as many are two samples.
        odd = widest & (sizes < 2 * sizes[regular.any(axis=0)].max())
        chosen = np.where(regular.any(axis=1, keepdims=True), regular, odd)
    elif _give_labels_away(clear, neighbours, labels[rows]):
        chosen = clear
    else:
        chosen = widest & _too_wide_for_chance(gaps)
    case, rank = np.nonzero(sizes <= (chosen * sizes).max(axis=1, keepdims=True))
    return rows[np.array([case, neighbours[case, rank]])]


def _agreed(neighbours: Ints, wanted: Mask) -> Mask:
    """Those of the wanted clusters that each of their members wants too."""
    tags = np.random.default_rng(0).integers(2**56, size=len(neighbours))
    names = (tags[:, None] + tags[neighbours].cumsum(axis=1))[wanted]
    _, cluster, votes = np.unique(names, return_inverse=True, return_counts=True)
    agreed = wanted.copy()
    agreed[wanted] = votes[cluster] == np.nonzero(wanted)[1] + 2
    return agreed


def _of_regular_size(clusters: Mask) -> Mask:
    """The clusters of a size that holds most cases, as when each sample is scanned three times."""
    shares, sizes = clusters.mean(axis=0), np.arange(clusters.shape[1]) + 2
    # What random points on a line would give. In more dimensions, clusters are rarer.
    chance = sizes / (1 + 2 * LEAST_GAP) ** (sizes - 1)
    rest = np.maximum(1 - shares, 1e-12)
    # Chernoff's bound on the binomial tail.
    divergence = shares * np.log(np.maximum(shares / chance, 1)) + rest * np.log(
        rest / (1 - chance)
    )
    is_rare = len(clusters) / sizes * divergence > -np.log(FALSE_ALARMS)
    return np.asarray(clusters & is_rare & (shares > np.maximum(chance, 0.5)))


def _give_labels_away(clusters: Mask, neighbours: Ints, labels: Array) -> bool:
    """Whether a case shares its label with its cluster clearly more than with those outside."""
    case, rank = np.nonzero(clusters)
    outside = (rank[:, None] + 1 + np.arange(_OUTSIDERS)).clip(max=neighbours.shape[1] - 1)
    shared = labels[neighbours] == labels[:, None]
    gains = shared[case, rank] - shared[case[:, None], outside].mean(axis=1)
    weights = 1 / (rank + 2)
    total = gains @ weights
    return bool(total > 2.5 * np.sqrt(gains**2 @ weights) and total > 0.25 * weights.sum())


def _too_wide_for_chance(gaps: Floats) -> Mask:
    """The gaps that stand out, with false discoveries limited as by Benjamini and Hochberg (1995).

    Among independent cases, k log(r[k + 1] / r[k]) has one exponential distribution for every k,
    where r[k] is the distance to the k-th neighbour (Levina and Bickel, 2004).
    """
    nearest_gaps = gaps[:, :5]
    scale = np.mean(nearest_gaps * np.arange(1, nearest_gaps.shape[1] + 1))
    chances = np.exp(-gaps / (scale or 1))
    ordered = np.sort(chances.min(axis=1))
    passing = ordered <= FALSE_ALARMS * np.arange(1, len(ordered) + 1) / len(ordered)
    return np.asarray(chances <= ordered[passing].max(initial=-1))
