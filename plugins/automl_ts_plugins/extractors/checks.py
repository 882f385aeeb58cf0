"""Checks of series and of fitted arrays, before a loop without bounds checks reads them."""

import numpy as np

from automl_ts.arrays import Floats, Ints


def require_length(X: Floats, least: int) -> None:
    if X.shape[2] < least:
        raise ValueError(f"Series must have {least} points or more, not {X.shape[2]}.")


def stored_floats(array: Floats, shape: tuple[int, ...]) -> Floats:
    """The array as a compiled loop takes it. It may come from a model file that was altered."""
    if np.shape(array) != shape:
        raise ValueError(f"The model is damaged: an array is {np.shape(array)}, not {shape}.")
    return np.array(array, np.float32, order="C")


def stored_indices(array: Ints, shape: tuple[int, ...], low: int, high: int) -> Ints:
    """Likewise, for whole numbers from `low` to `high`, both included."""
    indices = np.array(array, np.int64, order="C")
    if indices.shape != shape or not low <= indices.min() <= indices.max() <= high:
        raise ValueError(f"The model is damaged: expected {shape} indices from {low} to {high}.")
    return indices
