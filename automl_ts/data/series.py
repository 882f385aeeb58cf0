"""Arrays of values become a Dataset."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from automl_ts.arrays import Array, Floats, Ints
from automl_ts.data.dataset import Dataset
from automl_ts.data.limits import check_shape
from automl_ts.data.roles import Layout, Roles
from automl_ts.data.wording import Loss, counted
from automl_ts.errors import UserError

_SHAPES = "Give (cases, time), (cases, channels, time), or a list with one array for each case."


def numbered_channels(count: int) -> tuple[str, ...]:
    """The names of channels that have none."""
    return tuple(f"channel {number}" for number in range(1, count + 1))


def from_array(values: Floats, layout: Layout = "array") -> Dataset:
    """Unnamed, unlabelled cases from an array of (cases, channels, time)."""
    cases, channels, length = values.shape
    check_shape(cases, channels, length)
    infinite = np.isinf(values)
    if infinite.any():
        case, channel, point = np.unravel_index(infinite.argmax(), values.shape)
        raise UserError(
            f"Case {case + 1} has inf at point {point + 1} of channel {channel + 1}. "
            "Replace it with a number, or with NaN for a gap."
        )
    return Dataset(
        values=values,
        lengths=np.full(cases, length),
        labels=None,
        ids=np.arange(1, cases + 1).astype(f"U{len(str(cases))}"),
        groups=None,
        channels=numbered_channels(channels),
        axis=np.arange(length, dtype=np.float64),
        roles=Roles(layout),
    )


def from_cases(cases: Sequence[Sequence[Floats]], layout: Layout = "array") -> Dataset:
    """The same from each case's channels, which may have any lengths."""
    channels = len(cases[0]) if cases else 0
    for number, case in enumerate(cases, 1):
        if len(case) != channels:
            raise UserError(
                f"Case {number} has {len(case)} channels, but the first has {channels}. "
                "Each case is (channels, time): if time comes first, pass each as case.T."
            )
    lengths = np.array([max(map(len, case), default=0) for case in cases], dtype=np.int64)
    shape = (len(cases), channels, int(lengths.max(initial=0)))
    check_shape(*shape)
    if lengths.min() == 0:
        raise UserError(f"Case {lengths.argmin() + 1} has no values.")
    values = np.full(shape, np.nan)
    for row, case in zip(values, cases, strict=True):
        for padded, series in zip(row, case, strict=True):
            padded[: len(series)] = series
    return replace(from_array(values, layout), lengths=lengths)


def from_python(X: Any) -> Dataset:
    """The same from a 2-D or 3-D array, or from a sequence of cases."""
    if isinstance(X, str | os.PathLike):
        raise UserError(f"X is a path. Pass automl_ts.read({os.fspath(X)!r}) instead.")
    if hasattr(X, "toarray"):
        raise UserError("A sparse matrix is not supported. Pass X.toarray().")
    if not isinstance(X, list | tuple):
        X = np.asanyarray(X)
    if isinstance(X, list | tuple) or (X.dtype == object and X.ndim == 1):
        cases = [as_floats(case) for case in X]
        if any(case.ndim not in (1, 2) for case in cases):
            raise UserError(f"X is not a collection of series. {_SHAPES}")
        return from_cases([list(np.atleast_2d(case)) for case in cases])
    values = as_floats(X)
    if values.ndim not in (2, 3):
        raise UserError(f"X has the shape {values.shape}. Reshape your data. {_SHAPES}")
    return from_array(values if values.ndim == 3 else values[:, np.newaxis])


def check_orientation(dataset: Dataset, remedy: str) -> Dataset:
    """Refuse an array that is plainly (cases, time, channels), and note one that may be."""
    _, channels, length = dataset.values.shape
    if channels <= length or (channels < 16 and length > 1):
        return dataset
    message = (
        f"The shape {dataset.values.shape} is read as {counted(channels, 'channel')} of "
        f"{counted(length, 'point')}. If time comes before channels, {remedy}."
    )
    some = np.nan_to_num(dataset.values[:50])
    smooth = np.mean(np.diff(some, axis=1) ** 2) < np.mean(np.var(some, axis=1))
    if length == 1 or (channels >= 4 * length and length <= 16 and smooth):
        raise UserError(message)
    return dataset.noting(Loss(message))


def as_floats(values: Any) -> Floats:
    """Any real numbers as an array, with NaN where they are masked."""
    try:
        if not np.iscomplexobj(values):
            if isinstance(values, np.ma.MaskedArray):
                return np.where(values.mask, np.nan, np.asarray(values, dtype=np.float64))
            return np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise UserError(f"The values must be numbers: {error}.") from error
    raise UserError("Complex data not supported. Give its two parts as channels.")


def observed_lengths(values: Array) -> Ints:
    """How far each case runs before only NaN is left. A case with no value keeps its length."""
    observed: Array = np.any(~np.isnan(values), axis=1)
    lengths: Ints = values.shape[2] - observed[:, ::-1].argmax(axis=1)
    return lengths


def without_padding(dataset: Dataset) -> Dataset:
    """End each case at its last value."""
    lengths = np.minimum(dataset.lengths, observed_lengths(dataset.values))
    end = lengths.max()
    values = np.ascontiguousarray(dataset.values[:, :, :end])
    return replace(dataset, values=values, lengths=lengths, axis=dataset.axis[:end])


def settle_lengths(dataset: Dataset) -> Dataset:
    """Read NaN at the end of cases as padding if most cases differ in length, else as gaps."""
    if dataset.roles.step is not None or dataset.roles.spectral:
        return dataset
    if dataset.lengths.min() == dataset.length:
        if not np.isnan(dataset.values[:, :, -1]).any():
            return dataset
        lengths = observed_lengths(dataset.values)
        if np.mean(lengths == lengths.max()) > 0.5:
            return dataset
    return without_padding(dataset)
