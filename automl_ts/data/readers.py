"""Files in the formats that plugins add, such as those of instruments."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name

import numpy as np

from automl_ts.data.limits import check_bytes, check_shape
from automl_ts.errors import UserError
from automl_ts.plugin.readers import Measurement, Reader, Request
from automl_ts.plugin.registry import Registry

_SIGNATURE_BYTES = 512


class Formats:
    """The installed readers. Finding them takes a moment, so one of these serves a whole folder."""

    def __init__(self) -> None:
        self._readers = Registry().readers

    def reader_for(self, path: Path) -> Reader | None:
        """The reader that claims a file: by its first bytes, or else by its suffix."""
        try:
            with path.open("rb") as file:
                start = file.read(_SIGNATURE_BYTES)
        except OSError as error:
            raise UserError(f"It cannot be read: {error.strerror}.") from error
        by_content = (reader for reader in self._readers if reader.recognises(start))
        by_name = (reader for reader in self._readers if path.suffix.lower() in reader.suffixes)
        return next(by_content, None) or next(by_name, None)

    def read(
        self,
        path: Path,
        *,
        sheet: str | None = None,
        channels: Sequence[str] = (),
        layout: str | None = None,
        in_folder: bool = False,
        required: bool = True,
    ) -> Measurement | None:
        """What a file holds, or None if no reader claims it.

        The values are float64, within the limits, and finite or NaN. A recording has an `axis`
        too. Channels other than those named may still be there. Unless they are `required`,
        `sheet` and `layout` do not matter in a format that has none.
        """
        if not (reader := self.reader_for(path)):
            return None
        for option, value in (("sheet", sheet), ("layout", layout)):
            if required and value is not None and option not in reader.options:
                raise UserError(f"{reader.name} has no {option}s, so --{option} does not apply.")
        if not (size := path.stat().st_size):
            raise UserError("It is empty.")
        check_bytes(size)
        read = _load(reader)
        request = Request(
            check_shape,
            check_bytes,
            sheet=sheet,
            channels=tuple(channels),
            layout=layout,
            in_folder=in_folder,
        )
        try:
            return _checked(read(path, request))
        except UserError:
            raise
        except Exception as error:  # Each library has its own ways to fail on a damaged file.
            raise UserError(
                f"It cannot be read as {reader.name}, so it may be damaged or cut short "
                f"({type(error).__name__}: {error})."
            ) from error


def _load(reader: Reader) -> Callable[[Path, Request], Measurement]:
    try:
        return resolve_name(reader.target) if isinstance(reader.target, str) else reader.target
    except Exception as error:
        if reader.requires and isinstance(error, ImportError):
            raise UserError(
                f"Reading {reader.name} files needs a library. Run: pip install {reader.requires}"
            ) from error
        raise UserError(
            f"The {reader.name} reader from {reader.plugin} cannot be loaded: {error!r}."
        ) from error


def _checked(measurement: Measurement) -> Measurement:
    """The measurement in the form that the rest relies on. A reader's slip is a ValueError."""
    if np.ndim(measurement.values) != 3:
        raise ValueError("the reader's values are not (cases, channels, points)")
    cases, channels, points = np.shape(measurement.values)
    check_shape(cases, channels, points)
    if np.iscomplexobj(measurement.values):
        raise UserError("Its values are complex. Save their two parts as channels.")
    values, axis = np.asarray(measurement.values, dtype=np.float64), measurement.axis
    if (infinite := np.isinf(values)).any():
        values = np.where(infinite, np.nan, values)
        note = "Infinite values, as from a saturated detector, are read as gaps."
        measurement = replace(measurement, notes=(*measurement.notes, note))
    if measurement.step is not None:
        if not measurement.step > 0:
            raise ValueError(f"its sampling step is {measurement.step}")
        axis = np.arange(points) * measurement.step
        measurement = replace(measurement, axis_name="time", axis_unit="s")
    if axis is not None:
        axis = np.asarray(axis, dtype=np.float64)
        if axis.shape != (points,) or not np.isfinite(axis).all():
            raise ValueError(f"its axis is not {points} finite numbers, one for each point")
    if len(measurement.channels) not in (0, channels):
        raise ValueError(f"it has {channels} channels, and {len(measurement.channels)} names")
    for name, column in measurement.columns.items():
        if np.shape(column) != (cases,):
            raise ValueError(f"its column {name!r} does not have one value for each case")
    return replace(measurement, values=values, axis=axis)
