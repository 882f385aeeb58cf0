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

    def spectra(
        self,
        rows: Array | Sequence[Array],
        axis: Array,
        quantity: str = "intensity",
        notes: Sequence[str] = (),
    ) -> Measurement:
        """Return one spectrum on this scale, or one for each row, as cases of one channel."""
        return Measurement(
            np.atleast_2d(rows)[:, np.newaxis],
            axis=axis,
            axis_name=self.name,
            axis_unit=self.unit,
            channels=(quantity,),
            notes=tuple(notes),
        )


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
