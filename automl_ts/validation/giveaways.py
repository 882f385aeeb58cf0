"""Finds channels that give the label away, by what their values do and never by their names.

A counter or a clock tells a model where it is in the protocol. A trigger or a copy of the target
tells it the answer. Neither is there to be measured on a new subject.
"""

import numpy as np

from automl_ts.arrays import Array, Floats
from automl_ts.data import Dataset, Stream

COUNTER, TRIGGER, COPY = "a counter or a clock", "a trigger", "a copy of the label"
_AGREEMENT = 0.9  # A copy may have a few slips, and a counter may restart or lose a packet.
_CORRELATION = 0.9999
_CLOCK_LAGS, _CLOCK_JITTER = (1, 50, 1000), 0.1
_TRIGGER_REACH, _FEWEST_TRIGGERS = 2, 3
_FEWEST_VALUES, _AMPLE_VALUES = 20, 200_000


def find_giveaways(data: Dataset | Stream) -> dict[str, str]:
    """Return the channels that give the label away, each with what it seems to be."""
    if isinstance(data, Stream):
        kinds = [_in_log(series, np.asarray(data.targets), data) for series in data.values.T]
    elif len(data.channels) > 1:
        kinds = [_in_cases(values, data) for values in data.values.transpose(1, 0, 2)]
    else:
        return {}
    return {name: kind for name, kind in zip(data.channels, kinds, strict=True) if kind}


def _in_log(series: Floats, targets: Array, log: Stream) -> str | None:
    """Return what one channel of a log gives away, if anything."""
    labelled = np.flatnonzero(targets >= 0 if len(log.classes) else ~np.isnan(targets))
    rows = labelled[:: 1 + len(labelled) // _AMPLE_VALUES]
    if _is_copy(series[rows], targets[rows], log.task):
        return COPY
    if _is_counter(series[None, :_AMPLE_VALUES]):
        return COUNTER
    return TRIGGER if len(log.classes) and _is_trigger(series, targets, log) else None


def _in_cases(values: Floats, data: Dataset) -> str | None:
    """Return what one channel of whole cases, with the shape (cases, time), gives away."""
    step = 1 + values.size // (10 * _AMPLE_VALUES)
    values, labels = values[::step], np.asarray(data.labels)[::step]
    lows, highs = np.fmin.reduce(values, axis=1), np.fmax.reduce(values, axis=1)
    is_flat = np.mean(lows == highs) >= _AGREEMENT
    # A number may rightly be the peak of a signal, but a class's code is not.
    if is_flat or data.task == "classification":
        columns = labels.reshape(len(labels), -1).T
        if any(_is_copy(highs, column, data.task) for column in columns):
            return COPY if is_flat else TRIGGER
    # A ramp that every case starts anew, such as a swept voltage, says nothing about the case.
    runs_on = np.fmax.reduce(lows) > np.fmin.reduce(highs)
    return COUNTER if runs_on and _is_counter(values) else None


def _is_copy(series: Floats, targets: Array, task: str) -> bool:
    """Return whether the values are a number in other units, or a code for each class."""
    known = ~np.isnan(series) & (targets == targets)
    series, targets = series[known], targets[known]
    if len(series) < _FEWEST_VALUES:
        return False
    if task == "regression":
        with np.errstate(all="ignore"):
            return bool(abs(np.corrcoef(series, targets)[0, 1]) > _CORRELATION)
    parts = [series[targets == label] for label in np.unique(targets)]
    codes = [np.quantile(part, 0.5, method="lower") for part in parts]
    shares = [np.mean(part == code) for part, code in zip(parts, codes, strict=True)]
    return len(set(codes)) > 1 and min(shares) >= _AGREEMENT and len(parts) <= len(series) / 2


def _is_counter(values: Floats) -> bool:
    """Return whether rows of values move at one steady rate. Longer lags show a coarse clock."""
    for lag in _CLOCK_LAGS:
        steps = (values[:, lag:] - values[:, :-lag]).ravel()
        steps = steps[~np.isnan(steps)]
        if len(steps) >= _FEWEST_VALUES * lag:
            usual = np.median(steps)
            if np.mean(np.abs(steps - usual) < _CLOCK_JITTER * abs(usual)) >= _AGREEMENT:
                return True
    return False


def _is_trigger(series: Floats, targets: Array, log: Stream) -> bool:
    """Return whether a channel that is mostly still moves on the very rows where the label does."""
    changes = np.diff(np.nan_to_num(series)) != 0
    changes[log.starts[1:-1] - 1] = False
    near = np.convolve(np.diff(targets) != 0, np.ones(2 * _TRIGGER_REACH + 1), "same") > 0
    if len(series) < _FEWEST_VALUES or near.mean() > 0.2:
        return False
    # A pulse changes twice, and only its start need meet the label's change.
    return bool(np.sum(changes & near) >= max(_FEWEST_TRIGGERS, _AGREEMENT / 2 * changes.sum()))
