"""Changes the sampling rate of a signal, for logs, recordings and sound alike.

Picking or interpolating points of a faster signal would fold its high frequencies down among the
low ones, where a model takes them for real. A low-pass filter removes them first.
"""

from fractions import Fraction

import numpy as np

from automl_ts.arrays import Floats

# The largest whole number in a ratio of rates. 441 to 160, as from 44.1 to 16 kHz, is exact.
_LARGEST_TERM = 1000
SLOWEST = 2.0
"""Unless a model knows better, it distrusts data whose interval is over this many times its own."""


def change_rate(values: Floats, interval: float, wanted: float, axis: int = -1) -> Floats:
    """Resample evenly spaced values with SciPy's polyphase filter.

    The first point keeps its time, and no point lies after the last of `values`. A point is NaN
    if the nearest original point was.

    Args:
        values: an array of any shape, with time along `axis`.
        interval: the time between its points.
        wanted: the time between the points of the result, in the same unit.
        axis: the axis of time.

    Example:
        >>> change_rate(np.ones(9), 1 / 48_000, 1 / 16_000).round(6)
        array([1., 1., 1.])
    """
    from scipy.signal import resample_poly

    ratio = Fraction(min(interval, wanted) / max(interval, wanted)).limit_denominator(_LARGEST_TERM)
    up, down = sorted(max(ratio, Fraction(1, _LARGEST_TERM)).as_integer_ratio())
    up, down = (down, up) if interval > wanted else (up, down)
    series = np.moveaxis(np.array(values, dtype=float), axis, -1)
    points = series.shape[-1]
    if up == down or points < 2:
        return np.moveaxis(series, -1, axis)
    is_gap = np.isnan(series)
    for index in map(tuple, np.argwhere(is_gap.any(axis=-1) & ~is_gap.all(axis=-1))):
        known = np.flatnonzero(~is_gap[index])
        series[index] = np.interp(np.arange(points), known, series[index][known])
    # The filter's ripple would turn a large level, such as an air pressure, into a tone.
    level = series.mean(axis=-1, keepdims=True)
    result = level + resample_poly(series - level, up, down, axis=-1, padtype="reflect")
    count = (points - 1) * up // down + 1
    nearest = np.rint(np.arange(count) * down / up).astype(int)
    return np.moveaxis(np.where(is_gap[..., nearest], np.nan, result[..., :count]), -1, axis)


def rate_note(interval: float, wanted: float, *, in_seconds: bool = True) -> str:
    """Return a sentence for the user that names the data's rate and the model's.

    Args:
        interval: the time between the data's points.
        wanted: the time between the points that the model reads.
        in_seconds: whether both are in seconds, so that they can be given in hertz.
    """
    own, trained = (
        f"{1 / step:.6g} Hz"
        if in_seconds and max(interval, wanted) <= 1
        else f"steps of {step:.4g}"
        for step in (interval, wanted)
    )
    note = f"The data was sampled at {own}, and is resampled to {trained}."
    if interval > wanted:
        return f"{note} Changes too fast for its own rate are lost."
    return f"{note} Changes too fast for that rate are filtered out."
