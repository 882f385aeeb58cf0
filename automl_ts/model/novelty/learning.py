"""Learns a detector, and sets its limit on cases that it did not learn from."""

import math
from collections.abc import Iterator
from functools import reduce

import numpy as np

from automl_ts.arrays import Floats, Ints
from automl_ts.data import Dataset
from automl_ts.model.novelty.detector import Detector, damage
from automl_ts.model.novelty.profile import Invariance, Profile
from automl_ts.validation import Fold, Splits, subsample

MARKED_SHARE = 0.02
"""Of ordinary cases."""

_FEWEST_CASES, _AMPLE_CASES, _MOST_CASES = 8, 100, 2000
# In the features of the cases that are learnt from, and in their series.
_MOST_FEATURES, _MOST_VALUES = 2**17, 2**21
_MOST_FOLDS = 5
# The shares of a series that may always be missing, and clipped.
_LEAST_ALLOWANCES = np.array([[0.25], [0.1]])


def learn(
    kind: type[Profile], data: Dataset, classes: Ints, splits: Splits, ignored: Invariance
) -> Detector | None:
    """None if too few cases can be held out to set a limit. For a number, `classes` are all 0."""
    width = kind.features(data.take(slice(1)), _units(data.values[:1]), ignored).size
    count = min(_MOST_FEATURES // width, _MOST_VALUES // data.values[0].size, _MOST_CASES)
    rows = np.union1d(splits.fitted, splits.scored)
    rows = rows[subsample(classes[rows], max(count, _AMPLE_CASES), seed=0)]
    data, classes, is_fitted = data.take(rows), classes[rows], np.isin(rows, splits.fitted)
    folds = list(_merged_folds(splits, rows))
    if sum(len(fold.held_out) for fold in folds) < _FEWEST_CASES:
        return None
    units = _units(data.values[is_fitted])
    features = kind.features(data, units, ignored)

    def profile(some: Ints) -> Profile:
        return kind.of(features[some], np.unique(classes[some], return_inverse=True)[1], ignored)

    measures = np.vstack(
        [profile(f.trained).measures(features[f.held_out], units, ignored).values for f in folds]
    )
    medians, scales = np.median(measures, axis=0), _tail_widths(measures)
    scores = ((measures - medians) / scales).max(axis=1)
    limit = max(_limit(scores), 1.0)
    allowances = 2 * np.quantile(damage(data), 1 - MARKED_SHARE, axis=0)
    return Detector(
        profile=profile(np.flatnonzero(is_fitted)),
        ignored=ignored,
        units=units,
        medians=medians,
        scales=scales * limit,
        usual=max(float(np.quantile(scores, 0.9, method="higher")), 0.0) / limit,
        allowances=np.maximum(allowances, _LEAST_ALLOWANCES),
    )


def _merged_folds(splits: Splits, rows: Ints) -> Iterator[Fold]:
    """A few folds, as places in `rows`. No case is trained on that its own fold kept out."""
    for first in range(min(_MOST_FOLDS, len(splits))):
        folds = splits.folds[first::_MOST_FOLDS]
        trained = reduce(np.logical_and, (np.isin(rows, fold.trained) for fold in folds))
        held_out = np.isin(rows, np.concatenate([fold.held_out for fold in folds]))
        if trained.sum() > 1 and held_out.any():
            yield Fold(np.flatnonzero(trained), np.flatnonzero(held_out))


def _units(values: Floats) -> Floats:
    """(channels, 1): each one's spread, or else its size."""
    known = [channel[~np.isnan(channel)] for channel in values.swapaxes(0, 1)]
    sizes = [np.abs(v).max(initial=0.0) or 1.0 for v in known]
    spreads = [np.std(v / size) if v.size else 0.0 for v, size in zip(known, sizes, strict=True)]
    return np.asarray(np.where(np.array(spreads) > 1e-12, spreads, 1) * sizes)[:, None]


def _tail_widths(measures: Floats) -> Floats:
    """From each median to as far out as the cases can tell, so that each tail gets a like share."""
    level = np.clip(1 - _FEWEST_CASES / len(measures), 0.75, 1 - MARKED_SHARE)
    widths = np.quantile(measures, level, axis=0) - np.median(measures, axis=0)
    # Measures count standard deviations, so less than this is no evidence of anything.
    return np.asarray(widths.clip(0.5))


def _limit(scores: Floats) -> float:
    """What a new score exceeds with the chance `MARKED_SHARE`, as in conformal prediction."""
    scores, expected = np.sort(scores), MARKED_SHARE * (len(scores) + 1)
    if expected >= 1:
        return float(scores[-math.floor(expected)])
    # The limit lies beyond so few cases: their tail is continued as an exponential one.
    tail = scores[-(len(scores) // 4) - 1 :]
    return float(scores[-1] - np.mean(tail[1:] - tail[0]) * math.log(expected))
