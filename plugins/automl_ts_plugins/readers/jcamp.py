"""JCAMP-DX: one spectrum as text, or several (McDonald and Wilks, Applied Spectroscopy 42, 1988).

A file is a series of blocks, each a set of records such as ##FIRSTX=4000. In a compressed table, a
letter stands for a first digit and its sign. It also says whether the number is a value (SQZ), a
difference from the last value (DIF), or how often the last number occurs (DUP).

The jcamp library is not used: it misreads a value that follows a difference, and long repeats.
"""

import math
import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from automl_ts.arrays import Array
from automl_ts.errors import UserError
from automl_ts.plugin import Measurement, Request
from automl_ts_plugins.readers import scales

Block = dict[str, str]
"""Records by label, in upper case and without the spaces, dashes, slashes and underscores."""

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
# An NTUPLES block gives these records as lists, with an entry for each variable.
_OF_X = {"FIRSTX": "FIRST", "LASTX": "LAST", "XFACTOR": "FACTOR", "XUNITS": "UNITS"}
_OF_Y = {"NPOINTS": "VARDIM", "YFACTOR": "FACTOR", "YUNITS": "UNITS", "VARNAME": "VARNAME"}

_SQZ = {c: str(n) for n, c in enumerate("ihgfedcba@ABCDEFGHI", -9)}
_DIF = {c: str(n) for n, c in enumerate("rqponmlkj%JKLMNOPQR", -9)}
_DUP = {c: str(n) for n, c in enumerate("STUVWXYZs", 1)}
_DECIMAL = r"[+-]?(?:\d+\.?\d*|\.\d+)"
_PLAIN = re.compile(rf"{_DECIMAL}(?:[Ee][+-]?\d+)?|[^\s,;]")
_COMPRESSED = re.compile(rf"{_DECIMAL}(?:[Ee][+-]\d+)?|[^\s,;]\d*\.?\d*")
# "1E5" is two numbers in a compressed table, which has other letters, or lines without spaces.
_SIGN_OF_COMPRESSION = re.compile(r"[@%A-DF-Za-df-s]|^ *[\d.Ee]+[Ee]\d+ *$", re.MULTILINE)


def read(path: Path, request: Request) -> Measurement:
    """Read the spectrum that `--sheet` numbers, or else all of them if they share an axis."""
    blocks = _blocks(path.read_text(encoding="latin-1"))
    curves = [block for block in blocks if "XYDATA" in block or "XYPOINTS" in block]
    if not curves:
        raise UserError("It has no XYDATA or XYPOINTS. JCAMP-DX peak tables are not supported.")
    notes = ["Its peak tables are left out."] if any("PEAKTABLE" in b for b in blocks) else []
    numbered = {str(n): block for n, block in enumerate(curves, 1)}
    titles = [f"{key} ({block['TITLE'][:40]!r})" for key, block in numbered.items()]
    choices = f"--sheet chooses {' or '.join(titles[:8])}{', and so on' if titles[8:] else ''}."
    if request.sheet in numbered:
        curves = [numbered[request.sheet]]
    elif request.sheet is not None:
        raise UserError(f"It has no spectrum {request.sheet!r}. {choices}")
    elif len(curves) == 2 and "IMAG" in curves[1].get("VARNAME", "").upper():
        notes.append("The real part is read. --sheet 2 chooses the imaginary part.")
        del curves[1]
    request.check_shape(len(curves), 1, max(int(_record(c, "NPOINTS", 1)) for c in curves))
    spectra = [_spectrum(block) for block in curves]
    if len({(np.asarray(s.axis).tobytes(), s.axis_unit, s.channels) for s in spectra}) > 1:
        raise UserError(f"Its spectra differ in their axis or quantity. {choices}")
    return replace(
        spectra[0],
        values=np.concatenate([spectrum.values for spectrum in spectra]),
        columns={"title": np.array([block["TITLE"] for block in curves])} if curves[1:] else {},
        notes=tuple(notes),
    )


def _blocks(text: str) -> list[Block]:
    """Split a file into blocks. Each page of NTUPLES becomes a plain block of its own."""
    parts = re.split(r"^[ \t\xef\xbb\xbf]*##([^=\n]*)=?", re.sub(r"\$\$.*", "", text), flags=re.M)
    blocks: list[Block] = []
    for written, value in zip(parts[1::2], parts[2::2], strict=True):
        label = re.sub(r"[\s/_-]", "", written).upper()
        if label == "TITLE" or not blocks:
            blocks.append(header := {"TITLE": ""})
        header[label] = value.strip()
        if label == "DATATABLE":
            blocks.append(_page(header))
    if not blocks:
        raise UserError("It is not JCAMP-DX: it has no ##TITLE=. Export it as JCAMP-DX or CSV.")
    if "END" not in header or len(blocks) < _record(blocks[0], "BLOCKS", 1):
        raise EOFError("it stops before its last ##END=")
    return blocks


def _page(header: Block) -> Block:
    """Return the latest table of NTUPLES, such as (X++(R..R)), with its two variables' records."""
    if re.match(r"(N|2)D\s*NMR", header.get("NTUPLES", "").upper()):
        raise UserError("JCAMP-DX files of 2-D NMR are not supported. Export a 1-D spectrum.")
    if not (form := re.match(r"\((\w+)\+\+\((\w+)\.\.", header["DATATABLE"])):
        return {"PEAKTABLE": header["DATATABLE"]}
    page = header | {"TITLE": header.get("PAGE", ""), "XYDATA": header["DATATABLE"]}
    symbols = re.split(r"\s*,\s*", header.get("SYMBOL", ""))
    for symbol, labels in zip(form.groups(), (_OF_X, _OF_Y), strict=True):
        for label, listed in labels.items():
            entries = re.split(r"\s*,\s*", header.get(listed, ""))
            page[label] = dict(zip(symbols, entries, strict=False)).get(symbol, "")
    return page


def _record(block: Block, label: str, default: float | None = None) -> float:
    """Return the number in a record, which may have a decimal comma."""
    if text := block.get(label):
        return float(text.replace(",", ".").replace(" ", ""))
    if default is None:
        raise ValueError(f"it has no ##{label}=")
    return default


def _spectrum(block: Block) -> Measurement:
    form, _, table = block.get("XYDATA", block.get("XYPOINTS", "")).partition("\n")
    if "++" in form:
        points = int(_record(block, "NPOINTS"))
        x = np.linspace(_record(block, "FIRSTX"), _record(block, "LASTX"), points)
        y = np.array(_ordinates(table, points))
    elif re.fullmatch(r"\(XY(\.\.XY)?\)", form.replace(" ", "")):
        x, y = np.reshape([_number(token) for token in _PLAIN.findall(table)], (-1, 2)).T
        x = x * _record(block, "XFACTOR", 1)
    else:
        raise UserError(f"JCAMP-DX tables of the form {form.strip()[:20]!r} are not supported.")
    if len(y) != (points := int(_record(block, "NPOINTS", len(y)))):
        raise ValueError(f"it declares {points} points, and has {len(y)}")
    quantity = block.get("YUNITS", "").lower()
    quantity = "intensity" if re.match(r"$|arbitrary|a\.u\.", quantity) else quantity
    scale, axis = _scaled_axis(block, x)
    return scale.spectra(y * _record(block, "YFACTOR", 1), axis, quantity)


def _scaled_axis(block: Block, x: Array) -> tuple[scales.Scale, Array]:
    """Return a block's scale, and its x values on that scale.

    NMR is converted to ppm if the block gives the shift of one of its points. Each file's
    frequencies have their own zero, so only shifts can be compared.
    """
    unit = block.get("XUNITS", "")
    known = (scale for words, scale in _SCALES.items() if re.search(words, unit.upper()))
    scale = next(known, scales.Scale("position", unit.lower()))
    if scale == scales.WAVENUMBER and "RAMAN" in (unit + block.get("DATATYPE", "")).upper():
        return scales.RAMAN_SHIFT, x
    reference = re.search(r"(\d+)\s*,\s*([-+.\de]+)\s*\)?$", block.get(".SHIFTREFERENCE", ""))
    if scale == scales.HERTZ and reference and (rate := _record(block, ".OBSERVEFREQUENCY", 0)):
        # Points are numbered from 1, though some writers put 0 for the first.
        point = min(max(int(reference[1]), 1), len(x)) - 1
        return scales.PPM, float(reference[2]) + (x - x[point]) / rate
    return scale, x


def _ordinates(table: str, points: int) -> list[float]:
    """Return the y values of an (X++(Y..Y)) table, in which each line starts with an x."""
    token_pattern = _COMPRESSED if _SIGN_OF_COMPRESSION.search(table) else _PLAIN
    values: list[float] = []
    difference = None
    for line in table.splitlines():
        if not (numbers := token_pattern.findall(line)[1:]):
            continue
        # A line that ends in a difference has its last value repeated by the next, as a check.
        check = len(values) if difference is not None else None
        for token in numbers:
            letter, digits = token[0], token[1:]
            if letter in _DUP:
                repeats = int(_DUP[letter] + digits) - 1
                if len(values) + repeats > points + 1:
                    raise ValueError(f"it has more than the {points} points that it declares")
                for _ in range(repeats):
                    values.append(values[-1] + (difference or 0))
            elif letter in _DIF:
                difference = float(_DIF[letter] + digits)
                values.append(values[-1] + difference)
            else:
                difference = None
                values.append(_number(_SQZ.get(letter, letter) + digits))
        if check and numbers == ["@"]:  # Some programs close a table with a check of zero.
            values.pop()
        elif check and not math.isclose(values[check - 1], values.pop(check), abs_tol=1e-6):
            raise ValueError(f"the check value of the line {line.strip()[:20]!r} is wrong")
    return values


def _number(token: str) -> float:
    return math.nan if token == "?" else float(token)
