"""From class scores to probabilities: a softmax with one scale, fitted on held-out scores."""

import numpy as np

from automl_ts.arrays import Floats, Ints

GAIN = 0.998  # A neighbouring setting must bring the Brier score down to this share.


def softmax(scores: Floats, scale: float) -> Floats:
    odds: Floats = np.exp(scale * (scores - scores.max(axis=1, keepdims=True)), dtype=np.float64)
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))


def calibrate(scores: Floats, y: Ints, default: float) -> tuple[float, float]:
    """Return the softmax scale with the least log loss, and the summed Brier score there.

    The targets allow for half a mistake, so that a few easy cases do not end in certainty. Where
    no scores differ, the scale is `default`.
    """
    gaps = scores - scores.max(axis=1, keepdims=True, initial=-np.inf)
    cases, classes = gaps.shape
    if not gaps.any():
        return default, cases * (1 - 1 / classes)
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
        step = (target - expected.sum()) / max(curvature, 1e-100)
        previous, scale = scale, max(min(scale + step, 4 * scale), scale / 2, least)
        if abs(scale - previous) < 1e-3 * scale:
            break
    errors = softmax(gaps, scale)
    errors[np.arange(cases), y] -= 1
    return float(scale), float(np.vdot(errors, errors))


def choose(path: Floats, y: Ints, default: float) -> tuple[int, float]:
    """Return the best setting in held-out (settings, cases, classes) scores, and its scale.

    Squared error is steady on few cases, but prefers more shrinkage than probabilities do. So it
    gives the start, and the choice then moves to neighbours while the Brier score falls.
    """
    errors = np.einsum("sik,sik->s", path, path) - 2 * path[:, np.arange(len(y)), y].sum(axis=1)
    best = start = int(np.argmax(errors <= errors.min() + 1e-9 * len(y)))
    scale, brier = calibrate(path[best], y, default)
    for onward in (range(start - 1, -1, -1), range(start + 1, len(path))):
        for index in onward:
            next_scale, next_brier = calibrate(path[index], y, default)
            if next_brier >= GAIN * brier:
                break
            best, scale, brier = index, next_scale, next_brier
    return best, scale
