"""WAV: one recording. Whole-number samples are scaled to lie between -1 and 1."""

import struct
import warnings
from pathlib import Path

import numpy as np
from scipy.io import wavfile

from automl_ts.errors import UserError
from automl_ts.plugin import Measurement, Request

_PCM, _FLOAT, _EXTENSIBLE = 1, 3, 0xFFFE
_COMPRESSED = {2: "ADPCM", 6: "A-law", 7: "µ-law", 17: "IMA ADPCM", 49: "GSM", 85: "MP3"}
_UNKNOWN_SIZE = 0xFFFFFFFF


def read(path: Path, request: Request) -> Measurement:
    """Read a file with SciPy, once its header shows that it is whole and within the limits."""
    request.check_shape(1, *_shape(path))
    with warnings.catch_warnings(action="ignore", category=wavfile.WavFileWarning):  # Of tags.
        rate, samples = wavfile.read(path)
    values = np.array(np.atleast_2d(samples.T), dtype=np.float64, order="C")
    if samples.dtype.kind != "f":
        values /= 2.0 ** (8 * samples.itemsize - 1)
    if samples.dtype.kind == "u":
        values -= 1
    return Measurement(values[np.newaxis], step=1 / rate)


def _shape(path: Path) -> tuple[int, int]:
    """Return the numbers of channels and points that the header declares.

    SciPy would read a file of any size, and accept one that is cut short.
    """
    with path.open("rb") as file:
        start = file.read(12)
        if start[8:] != b"WAVE":
            raise UserError("It is not a RIFF WAVE file. Convert it to WAV with PCM samples.")
        order = ">" if start.startswith(b"RIFX") else "<"
        description = b""
        while (chunk := struct.unpack(f"{order}4sI", file.read(8)))[0] != b"data":
            end = file.tell() + chunk[1] + chunk[1] % 2
            if chunk[0] == b"fmt ":
                description = file.read(14)
            file.seek(end)
        left = path.stat().st_size - file.tell()
    encoding, channels, frame = struct.unpack(f"{order}HH8xH", description)
    if encoding not in (_PCM, _FLOAT, _EXTENSIBLE):
        name = _COMPRESSED.get(encoding, f"format {encoding}")
        raise UserError(f"Compressed WAV ({name}) is not supported. Save it with PCM samples.")
    if left < chunk[1] != _UNKNOWN_SIZE:
        raise EOFError(f"it declares {chunk[1]:,} bytes of samples, and has {left:,}")
    return channels, min(left, chunk[1]) // frame
