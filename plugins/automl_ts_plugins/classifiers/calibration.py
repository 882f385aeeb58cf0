"""From class scores to probabilities: a softmax with one scale, fitted on held-out scores."""

import math

import numpy as np

from automl_ts.arrays import Floats, Ints, Mask
from automl_ts.plugin.context import FitContext

ENOUGH_HELD_OUT = 2000


def softmax(scores: Floats, scale: float) -> Floats:
    odds: Floats = np.exp(scale * (scores - scores.max(axis=1, keepdims=True)), dtype=np.float64)
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))


def fit_scale(scores: Floats, y: Ints, default: float) -> float:
    """The softmax scale with the least log loss, or `default` where the scores tell nothing.

    The targets allow for half a mistake, so that a few easy cases do not end in certainty.
    """
    gaps = scores - scores.max(axis=1, keepdims=True, initial=-np.inf)
    if not gaps.any():
        return default
    cases, classes = gaps.shape
    doubt = 0.5 / (cases + 1)
    own = gaps[np.arange(cases), y].sum()
    target = (1 - doubt) * own + doubt * (gaps.sum() - own) / (classes - 1)
    # The loss is convex in the scale, so Newton's steps need only a floor and a brake.
    least = -0.01 / gaps.mean()
    scale = 100 * least
    for _ in range(30):
        weighted = softmax(gaps, scale) * gaps
        expected = weighted.sum(axis=1)
        curvature = np.vdot(weighted, gaps) - expected @ expected
        step = (target - expected.sum()) / max(curvature, 1e-300)
        previous, scale = scale, max(min(scale + step, 4 * scale), scale / 2, least)
        if abs(scale - previous) < 1e-5 * scale:
            break
    return float(scale)


def inner_splits(y: Ints, context: FitContext, count: int, seed: int) -> list[tuple[Ints, Ints]]:
    """The context's splits that train on every class, until enough cases have been held out."""
    chosen, held_out = [], 0
    for trained, held in context.splits(y, count, seed):
        if held_out < ENOUGH_HELD_OUT and np.bincount(y[trained], minlength=y.max() + 1).all():
            chosen.append((trained, held[:: math.ceil(len(held) / ENOUGH_HELD_OUT)]))
            held_out += len(held)
    return chosen


def holdout(y: Ints, groups: Ints | None, seed: int) -> tuple[Mask, Mask]:
    """One quick split of large data: (the cases to train on, the cases to judge by).

    Whole groups are held out. A case is not judged if its class went with them.
    """
    group_of = np.arange(len(y)) if groups is None else np.unique(groups, return_inverse=True)[1]
    turn = np.random.default_rng(seed).permutation(group_of.max() + 1)[group_of]
    last = np.sort(turn)[min(ENOUGH_HELD_OUT, len(y) // 5)]
    trained = turn > min(last, turn.max() - 1)
    return trained, ~trained & np.isin(y, y[trained])
