"""JCAMP-DX: one spectrum as text, or several."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from automl_ts.arrays import Array
from automl_ts.errors import UserError
from automl_ts.plugin import Measurement, Request
from automl_ts_plugins.readers import spectra as scales
from automl_ts_plugins.readers.jcamp_blocks import Block, number, read_blocks
from automl_ts_plugins.readers.jcamp_numbers import ordinates, plain_numbers
from automl_ts_plugins.readers.spectra import Scale, spectra

_SCALES = {
    r"1/CM|CM\^?-1|WAVENUMBER|RAMAN": scales.WAVENUMBER,
    r"NANOMET|\bNM\b": scales.NANOMETRES,
    r"MICROMET|MICRON|\bUM\b": scales.MICROMETRES,
    r"^SEC": scales.SECONDS,
    r"^MILLISECOND": scales.MILLISECONDS,
    r"^MINUTE": scales.MINUTES,
    r"^HZ": scales.HERTZ,
    r"^PPM": scales.PPM,
    r"^M/Z": scales.MASS,
}


def read(path: Path, request: Request) -> Measurement:
    blocks = read_blocks(path.read_text(encoding="latin-1"))
    curves = [block for block in blocks if "XYDATA" in block or "XYPOINTS" in block]
    if not curves:
        raise UserError("It has no XYDATA or XYPOINTS. JCAMP-DX peak tables are not supported.")
    notes = ["Its peak tables are left out."] if any("PEAKTABLE" in b for b in blocks) else []
    numbered = {str(n): block for n, block in enumerate(curves, 1)}
    if request.sheet is not None:
        if request.sheet not in numbered:
            raise UserError(f"It has no spectrum {request.sheet!r}. {_choices(numbered)}")
        curves = [numbered[request.sheet]]
    elif len(curves) == 2 and "IMAG" in curves[1].get("VARNAME", "").upper():
        notes.append("The real part is read. --sheet 2 chooses the imaginary part.")
        del curves[1]
    request.check_shape(len(curves), 1, max(int(number(c, "NPOINTS", 1)) for c in curves))
    first, *others = found = [_spectrum(block) for block in curves]
    if any(_kind(other) != _kind(first) for other in others):
        raise UserError(f"Its spectra differ in their axis or quantity. {_choices(numbered)}")
    return replace(
        first,
        values=np.concatenate([spectrum.values for spectrum in found]),
        columns={"title": np.array([block["TITLE"] for block in curves])} if others else {},
        notes=tuple(notes),
    )


def _choices(numbered: dict[str, Block]) -> str:
    titles = [f"{key} ({block['TITLE'][:40]!r})" for key, block in numbered.items()]
    return f"--sheet chooses {' or '.join(titles[:8])}{', and so on' if titles[8:] else ''}."


def _spectrum(block: Block) -> Measurement:
    form, _, table = block.get("XYDATA", block.get("XYPOINTS", "")).partition("\n")
    if "++" in form:
        points = int(number(block, "NPOINTS"))
        x = np.linspace(number(block, "FIRSTX"), number(block, "LASTX"), points)
        y = np.array(ordinates(table, points))
    elif re.fullmatch(r"\(XY(\.\.XY)?\)", form.replace(" ", "")):
        x, y = np.reshape(plain_numbers(table), (-1, 2)).T
        x, points = x * number(block, "XFACTOR", 1), int(number(block, "NPOINTS", len(x)))
    else:
        raise UserError(f"JCAMP-DX tables of the form {form.strip()[:20]!r} are not supported.")
    if len(y) != points:
        raise ValueError(f"it declares {points} points, and has {len(y)}")
    quantity = block.get("YUNITS", "").lower()
    quantity = "intensity" if re.match(r"$|arbitrary|a\.u\.", quantity) else quantity
    y, scale = y * number(block, "YFACTOR", 1), _scale(block)
    if scale == scales.HERTZ and (shifts := _chemical_shifts(block, x)) is not None:
        x, scale = shifts, scales.PPM
    return spectra(y, x, scale, quantity)


def _chemical_shifts(block: Block, hertz: Array) -> Array | None:
    """Convert an NMR axis to ppm, if the block gives the shift of one of its points.

    Each file's frequencies have their own zero, so only shifts can be compared.
    """
    reference = re.search(r"(\d+)\s*,\s*([-+.\de]+)\s*\)?$", block.get(".SHIFTREFERENCE", ""))
    if not (frequency := number(block, ".OBSERVEFREQUENCY", 0)) or not reference:
        return None
    # Points are numbered from 1, though some writers put 0 for the first.
    point = min(max(int(reference[1]), 1), len(hertz)) - 1
    return np.asarray(float(reference[2]) + (hertz - hertz[point]) / frequency)


def _scale(block: Block) -> Scale:
    unit = block.get("XUNITS", "")
    known = (scale for words, scale in _SCALES.items() if re.search(words, unit.upper()))
    scale = next(known, Scale("position", unit.lower()))
    is_raman = "RAMAN" in (unit + block.get("DATATYPE", "")).upper()
    return scales.RAMAN_SHIFT if is_raman and scale == scales.WAVENUMBER else scale


def _kind(spectrum: Measurement) -> tuple[object, ...]:
    return np.asarray(spectrum.axis).tobytes(), spectrum.axis_unit, spectrum.channels
