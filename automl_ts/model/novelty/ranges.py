"""The range rules: cases whose length or values are far beyond the training data's."""

import numpy as np

from automl_ts.arrays import Mask
from automl_ts.data import Dataset, Schema

# How many times beyond the training data's extremes a case must lie to be called unusual.
_FAR = 10.0
_FAR_LENGTH = 1.5


def broken_rules(schema: Schema, dataset: Dataset, *, sizes: bool = True) -> dict[str, Mask]:
    """Each way in which a case can be unlike the training data, with the cases that are.

    Args:
        sizes: whether the size of the values counts. To some models it means nothing.
    """
    lows, highs = dataset.extremes()
    shortest, lengths = schema.shortest or schema.length, dataset.lengths
    usual = shortest if schema.shortest else f"longest, {schema.length}"
    found = {f"far fewer points than training's {usual}": _FAR_LENGTH * lengths < shortest}
    if not schema.roles.has_step:  # A long recording is judged in windows.
        found[f"far more points than training's {schema.length}"] = (
            lengths > _FAR_LENGTH * schema.length
        )
    for name, seen, low, high in zip(
        schema.channels, schema.envelopes, lows.T, highs.T, strict=True
    ):
        margin = _FAR / 2 * ((seen.high - seen.low) or abs(seen.high))
        size = np.maximum(abs(low), abs(high))
        flat = (low == high) & (seen.least_spread > 0) & (dataset.lengths > 1)
        where = f" in {name!r}" if len(schema.channels) > 1 else ""
        trained = f"training's {seen.low:.4g} to {seen.high:.4g}"
        found[f"no values{where}"] = np.isnan(low) & seen.always_present
        found[f"a constant value{where}"] = flat
        if sizes:
            is_far = (low < seen.low - margin) | (high > seen.high + margin)
            found[f"values far outside {trained}{where}"] = is_far
            found[f"values far smaller than {trained}{where}"] = size * 2 * _FAR < seen.least_size
    return found
