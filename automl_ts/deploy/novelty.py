"""A deployed model's novelty: a score of how unlike the training data a signal is.

It is simpler than the full model's, so that it takes little room. Above 1 is unusual.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from automl_ts.arrays import Floats
from automl_ts.plugin.portable import Expression, concatenate, constant, evaluate, variable

Novelty: TypeAlias = Callable[[Expression], Any]

_SEGMENTS = 8
_RESOLUTION = 0.01  # No summary is taken to be steadier than this, in units of the channel.
_FLAT = 1e-4  # A series whose steps vary by less than this, in the same units, is as good as flat.
_SHIFT_POINTS, _SHIFT_PENALTY = 64, 1e-3


def fit_novelty(X: Floats, *, in_spreadsheet: bool, checks_shift: bool) -> Novelty:
    """Return what describes a signal's novelty.

    Args:
        X: complete training cases in a random order, as (cases, channels, time).
        in_spreadsheet: whether the score must be a short formula of whole columns.
        checks_shift: whether the cases are spectra whose axis must not move.
    """
    # In single precision, so that every format subtracts exactly the same numbers.
    mean = constant(X.mean(axis=0).ravel().astype(np.float32))
    general = _distance(X, mean) if in_spreadsheet else _largest_deviation(X)
    if not checks_shift:
        return general
    shift = _shift(X, mean, step=1 if in_spreadsheet else 1 + mean.size // _SHIFT_POINTS)
    return lambda signal: np.maximum(general(signal), shift(signal))


def _largest_deviation(X: Floats) -> Novelty:
    """Compare each channel's spread, its roughness, and its level in up to eight stretches."""
    means, units = X.mean(axis=(0, 2))[:, None], X.std(axis=(0, 2))[:, None]
    units = np.where(units > 0, units, 1)
    count = min(_SEGMENTS, X.shape[2])

    def summaries(signal: Expression) -> Any:
        x = (signal - means) / units
        levels = x[..., : X.shape[2] // count * count].reshape(len(units), count, -1).mean()
        if count == 1:
            return levels.reshape(-1)
        spread = np.log(x.std(keepdims=True) + _RESOLUTION)
        roughness = np.log((x[..., 1:] - x[..., :-1]).std(keepdims=True) + least_roughness)
        return concatenate([levels, spread, roughness]).reshape(-1)

    # If a channel was never flat, its logarithm may fall so far that a dead sensor stands out.
    was_flat = count == 1 or (np.diff(X / units).std(axis=2) < _FLAT).any(axis=0)[:, None]
    least_roughness = np.where(was_flat, _RESOLUTION, 1e-20)
    seen = _values_of(summaries, X)
    centre, scale = seen.mean(axis=0), np.hypot(seen.std(axis=0), _RESOLUTION)
    scale *= _limit(np.abs((seen - centre) / scale).max(axis=1))
    return lambda signal: (abs(summaries(signal) - centre) / scale).max()


def _distance(X: Floats, mean: Expression) -> Novelty:
    """Measure the distance from the mean training signal."""
    limit = _limit(np.linalg.norm(X.reshape(len(X), -1) - mean.value, axis=1))
    return lambda signal: np.sqrt(((signal.reshape(-1) - mean) ** 2).sum()) / limit


def _shift(X: Floats, mean: Expression, step: int) -> Novelty:
    """Measure a shift of the axis with a matched filter, on every `step`-th point.

    A shift adds the slope of the mean spectrum. The filter is the part of that slope which a ridge
    regression on half of the cases does not explain. The other half sets the limit.
    """
    slope = np.gradient(mean.value)[::step]
    # A case occurs once for each of its targets, and must not be in both halves.
    distinct = np.sort(np.unique(X, axis=0, return_index=True)[1])
    deviations = (X.reshape(len(X), -1) - mean.value)[distinct, ::step]
    fitted, held_out = deviations[1::2], deviations[::2]
    gram = fitted @ fitted.T
    ridge = _SHIFT_PENALTY * (gram.trace() or 1.0) * np.eye(len(gram))
    weights = slope - np.linalg.solve(gram + ridge, fitted @ slope) @ fitted
    weights /= _limit(np.abs(held_out @ weights))
    return lambda signal: abs((signal.reshape(-1) - mean)[::step] @ weights)


def _limit(scores: Floats) -> float:
    """Return the score that new, ordinary cases rarely exceed. Few cases need a wider margin."""
    return float(np.quantile(scores, 0.99) * (1.1 + 2 / np.sqrt(len(scores)))) or 1.0


def _values_of(function: Novelty, X: Floats) -> Floats:
    signal = variable(X.shape[1:])
    output = function(signal)
    return np.array([evaluate(output, {signal: case}) for case in X])
