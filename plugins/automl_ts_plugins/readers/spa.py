"""Thermo OMNIC: one spectrum (SPA) or a group (SPG), in blocks that a directory lists.

The irspec library is not used: it takes the axis from a fixed place, where many files have none.
"""

import struct
from pathlib import Path

import numpy as np

from automl_ts.errors import UserError
from automl_ts.plugin import Measurement, Request
from automl_ts_plugins.readers import scales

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
    """Read all the spectra in a file, which must share their axis and quantity."""
    content = path.read_bytes()
    if content.startswith(b"Spectral Exte File"):
        raise UserError("OMNIC series (SRS) are not supported. Split it into SPA files.")
    if not content.startswith(b"Spectral Data File"):
        raise UserError("It is not an OMNIC SPA file. Export it as JCAMP-DX or CSV.")
    (count,) = struct.unpack_from("<H", content, _COUNT)
    entries = list(_ENTRY.iter_unpack(content[_DIRECTORY : _DIRECTORY + count * _ENTRY.size]))
    headers = {_HEADER.unpack_from(content, at) for key, at, _ in entries if key == _HEADER_KEY}
    if len(headers) > 1:
        raise UserError("Its spectra differ in their axis or quantity. Save each as SPA.")
    blocks = [(at, size) for key, at, size in entries if key == _VALUES_KEY]
    if not (headers and blocks):
        raise EOFError("its directory lists no spectrum")
    points, unit, quantity, first, last = headers.pop()
    request.check_shape(len(blocks), 1, points)
    if any(min(size, len(content) - at) < 4 * points for at, size in blocks):
        raise EOFError(f"it has fewer than the {points} points that it declares")
    return _SCALES.get(unit, scales.POSITION).spectra(
        [np.frombuffer(content, "<f4", points, at) for at, _ in blocks],
        np.linspace(first, last, points),
        _QUANTITIES.get(quantity, "intensity"),
    )
