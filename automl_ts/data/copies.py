"""Channels of a log that are its label in another form, such as a column of 0 and 1."""

from collections.abc import Sequence

import numpy as np

from automl_ts.arrays import Array, Floats
from automl_ts.data.stream import Stream
from automl_ts.data.wording import Loss, listed, option
from automl_ts.plugin.spec import TaskName

# A copy may have a few slips, or change a row later than the label.
_AGREEMENT = 0.9
_CORRELATION = 0.9999
_FEWEST_ROWS, _AMPLE_ROWS = 20, 100_000


def about_copies_in(log: Stream) -> list[str]:
    """`about_copies` for a whole log."""
    rows, targets = log.labelled()
    some = slice(None, None, 1 + len(rows) // _AMPLE_ROWS)
    return about_copies(log.values[rows[some]], targets[some], log.channels, log.task)


def about_copies(
    values: Floats, targets: Array, channels: Sequence[str], task: TaskName
) -> list[str]:
    """A sentence, if any of these (rows, channels) gives the targets away."""
    is_copy = _follows_number if task == "regression" else _follows_classes
    y = targets if task == "regression" else np.unique(targets, return_inverse=True)[1]
    copies = [
        name
        for name, series, known in zip(channels, values.T, ~np.isnan(values.T), strict=True)
        if known.sum() >= _FEWEST_ROWS and is_copy(series[known], y[known])
    ]
    if not copies:
        return []
    return [
        Loss(
            f"The signal holds what looks like a copy of the label: {listed(copies)}. Unless it is "
            "measured, and new logs will have it, the score means nothing. Leave it out with "
            f"{option('ignore', ','.join(copies))}."
        )
    ]


def _follows_classes(series: Floats, classes: Array) -> bool:
    """Whether each class keeps to one value, and not all to the same."""
    parts = [series[classes == code] for code in np.unique(classes)]
    usual = [np.quantile(part, 0.5, method="lower") for part in parts]
    keeps = (np.mean(part == value) >= _AGREEMENT for part, value in zip(parts, usual, strict=True))
    return len(set(usual)) > 1 and all(keeps)


def _follows_number(series: Floats, targets: Array) -> bool:
    with np.errstate(all="ignore"):
        return bool(abs(np.corrcoef(series, targets)[0, 1]) > _CORRELATION)
