"""EDF, EDF+ and their 24-bit form BDF: one recording of named signals."""

import warnings
from collections import Counter
from pathlib import Path
from typing import Any

import edfio
import numpy as np

from automl_ts.errors import UserError
from automl_ts.plugin import Measurement, Request

_RECORDS = slice(236, 244)
_STILL_RECORDING = -1


def read(path: Path, request: Request) -> Measurement:
    """Read the signals that `--channels` names, or else all but the trigger codes."""
    recording = _open(path, request)
    if recording.reserved[3:5] == "+D" and not recording.is_continuous:
        raise UserError("Discontinuous EDF+D is not supported. Save each stretch as its own file.")
    signals: dict[str, Any] = dict(zip(_distinct(recording.labels), recording.signals, strict=True))
    if not signals:
        raise UserError("This EDF file holds only annotations, and no signal.")
    # BioSemi's trigger codes are no measurement, and give away the events that they mark.
    triggers = [name for name, signal in signals.items() if "Trigger" in signal.transducer_type]
    measured = [name for name in signals if name not in triggers] or list(signals)
    wanted = [name for name in dict.fromkeys(request.channels) if name in signals] or measured
    notes = [
        f"The trigger channel {name!r} is left out." for name in triggers if name not in wanted
    ]
    notes += ["Any EDF+ annotations are left out."] if recording.reserved[3:4] == "+" else []
    by_rate: dict[float, list[str]] = {}
    for name in wanted:
        by_rate.setdefault(signals[name].sampling_frequency, []).append(name)
    if len(by_rate) > 1:
        choices = (f'--channels "{",".join(names)}" ({r:g} Hz)' for r, names in by_rate.items())
        raise UserError(f"Its signals differ in sampling rate. Give {' or '.join(choices)}.")
    first = signals[wanted[0]]
    points = first.samples_per_data_record * recording.num_data_records
    request.check_shape(1, len(wanted), points)
    values = np.fromiter((signals[name].data for name in wanted), (float, (points,)), len(wanted))
    return Measurement(
        values[np.newaxis],
        step=1 / first.sampling_frequency,
        channels=tuple(wanted),
        notes=tuple(notes),
    )


def _open(path: Path, request: Request) -> edfio.Edf | edfio.Bdf:
    with path.open("rb") as file:
        header = file.read(256)
    with warnings.catch_warnings(action="ignore"):  # Of a wrong length, which is checked below.
        if header.startswith(b"0"):
            recording: edfio.Edf | edfio.Bdf = edfio.read_edf(path, header_encoding="latin-1")
        elif header.startswith(b"\xffBIOSEMI"):
            request.check_bytes(path.stat().st_size * 8 // 3)  # It is decoded as it is opened.
            recording = edfio.read_bdf(path, header_encoding="latin-1")
        else:
            raise UserError("It is not European Data Format. EyeLink and ESRF are not supported.")
    if (declared := int(header[_RECORDS])) not in (recording.num_data_records, _STILL_RECORDING):
        raise EOFError(f"it declares {declared} records, and has {recording.num_data_records}")
    return recording


def _distinct(labels: tuple[str, ...]) -> list[str]:
    """Return names that --channels can tell apart: without commas, and numbered if they repeat."""
    seen: Counter[str] = Counter()
    names = []
    for label in labels:
        name = label.replace(",", " ").strip() or "signal"
        seen[name] += 1
        names.append(name if seen[name] == 1 else f"{name} {seen[name]}")
    return names
