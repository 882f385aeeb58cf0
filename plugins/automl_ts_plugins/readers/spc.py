"""Galactic SPC: one spectrum, or a multifile of several."""

import ctypes
import io
from pathlib import Path

import numpy as np
from spc_io.low_level import SpcRaw
from spc_io.low_level.headers.spchdr import SpcHdr

from automl_ts.errors import UserError
from automl_ts.plugin import Measurement, Request
from automl_ts_plugins.readers import scales

_UNSUPPORTED = {
    b"\x4c": "Big-endian SPC (version 0x4C) is",
    b"\x4d": "The old SPC format (version 0x4D) is",
    b"\xcf": "Shimadzu's SPC format is",
}
_SCALES = {
    "XWAVEN": scales.WAVENUMBER,
    "XRAMANS": scales.RAMAN_SHIFT,
    "XNMETR": scales.NANOMETRES,
    "XUMETR": scales.MICROMETRES,
    "XSECS": scales.SECONDS,
    "XMSEC": scales.MILLISECONDS,
    "XMINUTS": scales.MINUTES,
    "XHERTZ": scales.HERTZ,
    "XPPM": scales.PPM,
    "XMUNITS": scales.MASS,
    "XEV": scales.ELECTRONVOLTS,
}
_QUANTITIES = {
    "YABSRB": "absorbance",
    "YTRANS": "transmittance",
    "YREFLEC": "reflectance",
    "YLOGDR": "log(1/r)",
    "YKMONK": "kubelka-munk",
    "YIGRAM": "interferogram",
}


def read(path: Path, request: Request) -> Measurement:
    """Read all the traces in a file, which must share their axis."""
    with path.open("rb") as file:
        start = file.read(ctypes.sizeof(SpcHdr))
        if (version := start[1:2]) != b"\x4b":
            variant = _UNSUPPORTED.get(version, "SPC files other than Galactic's (GRAMS) are")
            raise UserError(f"{variant} not supported. Export it as new SPC, JCAMP-DX or CSV.")
        header = SpcHdr.from_buffer_copy(start)
        flags = header.ftflgs
        if not flags.TMULTI:
            header.fnsub = max(header.fnsub, 1)
        if flags.TXYXYS:
            header.fnpts = 0  # Here it is the place of a directory, which is not needed.
        request.check_shape(header.fnsub, 1, header.fnpts or 1)
        # The library refuses unordered times, and trips on many logs. Neither is needed.
        flags.TRANDM = header.flogoff = 0
        traces = SpcRaw.from_bytes_io(_WithoutRest(bytes(header) + file.read()))
    if header.fnsub == 1 and not flags.TMULTI:
        traces.subs[0].header.subexp = header.fexp  # Only a multifile has exponents of its own.
    if flags.TXYXYS:
        axis = traces.subs[0].xarray
        if not all(np.array_equal(trace.xarray, axis) for trace in traces.subs):
            raise UserError("SPC multifiles with an axis for each trace (XYXY) are not supported.")
    elif flags.TXVALS:
        axis = traces.xarray
    else:
        axis = np.linspace(header.ffirst, header.flast, header.fnpts)
    scale = _SCALES.get(str(header.fxtype), scales.POSITION)
    quantity = _QUANTITIES.get(str(header.fytype), "intensity")
    return scale.spectra([trace.yarray for trace in traces.subs], axis, quantity)


class _WithoutRest(io.BytesIO):
    """Hides what follows the traces from the library, which would log a warning about it."""

    def read(self, size: int | None = 0, /) -> bytes:
        return super().read(size)
