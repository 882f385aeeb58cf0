"""One vocabulary for the axes of all formats, so that their spectra can be compared."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from automl_ts.arrays import Array
from automl_ts.plugin import Measurement


class Scale(NamedTuple):
    """What an axis measures, and in which unit."""

    name: str
    unit: str = ""


POSITION = Scale("position")
WAVENUMBER = Scale("wavenumber", "cm-1")
RAMAN_SHIFT = Scale("Raman shift", "cm-1")
NANOMETRES = Scale("wavelength", "nm")
MICROMETRES = Scale("wavelength", "µm")
SECONDS = Scale("time", "s")
MILLISECONDS = Scale("time", "ms")
MINUTES = Scale("time", "min")
HERTZ = Scale("frequency", "Hz")
PPM = Scale("chemical shift", "ppm")
MASS = Scale("m/z")
ELECTRONVOLTS = Scale("energy", "eV")


def spectra(
    rows: Array | Sequence[Array],
    axis: Array,
    scale: Scale,
    quantity: str = "intensity",
    *,
    notes: Sequence[str] = (),
) -> Measurement:
    """One spectrum, or one for each row, as cases of one channel."""
    return Measurement(
        np.atleast_2d(rows)[:, np.newaxis],
        axis=axis,
        axis_name=scale.name,
        axis_unit=scale.unit,
        channels=(quantity,),
        notes=tuple(notes),
    )
