"""Thermo OMNIC: one spectrum (SPA) or a group (SPG), in blocks that a directory lists.

The irspec library is not used: it takes the axis from a fixed place, where many files have none.
"""

import struct
from pathlib import Path

import numpy as np

from automl_ts.errors import UserError
from automl_ts.plugin import Measurement, Request
from automl_ts_plugins.readers import spectra as scales
from automl_ts_plugins.readers.spectra import spectra

_COUNT, _DIRECTORY = 294, 304
_HEADER_KEY, _VALUES_KEY = 2, 3
_ENTRY = struct.Struct("<BxII6x")  # Key, place, size.
_HEADER = struct.Struct("<4xIB3xB3xff")  # Points, x unit, y unit, first x, last x.
_SCALES = {
    1: scales.WAVENUMBER,
    3: scales.NANOMETRES,
    4: scales.MICROMETRES,
    32: scales.RAMAN_SHIFT,
}
_QUANTITIES = {
    11: "reflectance",
    12: "log(1/r)",
    15: "single beam",
    16: "transmittance",
    17: "absorbance",
    20: "kubelka-munk",
    21: "reflectance",
    22: "interferogram",
    26: "photoacoustic",
}


def read(path: Path, request: Request) -> Measurement:
    with path.open("rb") as file:
        start = file.read(_DIRECTORY)
        if start.startswith(b"Spectral Exte File"):
            raise UserError("OMNIC series (SRS) are not supported. Split it into SPA files.")
        if not start.startswith(b"Spectral Data File"):
            raise UserError("It is not an OMNIC SPA file. Export it as JCAMP-DX or CSV.")
        (count,) = struct.unpack_from("<H", start, _COUNT)
        entries = list(_ENTRY.iter_unpack(file.read(count * _ENTRY.size)))
        headers = set()
        for place in (place for key, place, _ in entries if key == _HEADER_KEY):
            file.seek(place)
            headers.add(_HEADER.unpack(file.read(_HEADER.size)))
        if len(headers) > 1:
            raise UserError("Its spectra differ in their axis or quantity. Save each as SPA.")
        blocks = [(place, size) for key, place, size in entries if key == _VALUES_KEY]
        if not (headers and blocks):
            raise EOFError("its directory lists no spectrum")
        points, scale, quantity, first, last = headers.pop()
        request.check_shape(len(blocks), 1, points)
        rows = []
        for place, size in blocks:
            file.seek(place)
            rows.append(np.fromfile(file, "<f4", min(points, size // 4)))
    if any(len(row) != points for row in rows):
        raise EOFError(f"it has fewer than the {points} points that it declares")
    axis, name = np.linspace(first, last, points), _QUANTITIES.get(quantity, "intensity")
    return spectra(rows, axis, _SCALES.get(scale, scales.POSITION), name)
