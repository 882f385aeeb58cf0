"""Numbers such as -999, which loggers and spreadsheets write for no value."""

from collections.abc import Sequence

import numpy as np

from automl_ts.arrays import Floats
from automl_ts.data.wording import Loss, counted

CODES = (-999.0, -999.25, -999.9, -999.99, -9999.0, -9999.9, -9999.99, -99999.0, -999999.0)


def as_gaps(
    channels: Sequence[Floats], codes: Sequence[float]
) -> tuple[list[Floats], tuple[float, ...], list[str]]:
    """The channels with gaps for these codes, the codes that they held, and notes on those.

    A code is a value like any other in a channel whose other values reach halfway to it.
    """
    cleaned, counts = list(channels), dict[float, int]()
    for place, values in enumerate(channels):
        if not codes or np.fmin.reduce(values, axis=None) not in codes:
            continue
        coded = np.isin(values, codes)
        if not np.any(values[~coded] < values[coded].max() / 2):
            cleaned[place] = np.where(coded, np.nan, values)
            for code, count in zip(*np.unique(values[coded], return_counts=True), strict=True):
                counts[float(code)] = counts.get(code, 0) + int(count)
    notes: list[str] = [
        Loss(f"Read {code:g} as no value, in {counted(count, 'cell')}: it is far from all others.")
        for code, count in counts.items()
    ]
    return cleaned, tuple(counts), notes
