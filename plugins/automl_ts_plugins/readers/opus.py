"""Bruker OPUS: a result spectrum, beside the spectra and interferograms that it came from."""

from pathlib import Path
from typing import Any

from brukeropus import read_opus

from automl_ts.errors import UserError
from automl_ts.plugin import Measurement, Request
from automl_ts_plugins.readers import scales

# The library's keys. It numbers a kind's earlier versions: "a" is the last saved, "a_2" older.
_RESULTS = ("a", "t", "r", "km", "ra", "e", "logr", "atr", "pas", "pw", "arit", "aria")
_SCALES = {
    "WN": scales.WAVENUMBER,
    "MI": scales.MICROMETRES,
    "LGW": scales.Scale("log wavenumber"),
    "MIN": scales.MINUTES,
}


def read(path: Path, request: Request) -> Measurement:
    """Read one block of a file, and name the others in a note."""
    file = read_opus(str(path))
    size, directory = path.stat().st_size, file.directory
    listed = [(entry["start"], entry["size"]) for entry in directory.toc]
    if not listed or any(start + length > size for start, length in listed):
        raise EOFError("it ends before the last block in its directory")
    blocks = {block.key: block for block in file.iter_all_data()}
    key = _choose(blocks, request.sheet)
    block = blocks[key]
    scale = _SCALES.get(getattr(block, "dxu", ""), scales.POSITION)
    if key.split("_")[0] in ("ra", "rasm") and scale == scales.WAVENUMBER:
        scale = scales.RAMAN_SHIFT
    others = {name: other for name, other in blocks.items() if name != key}
    note = f"The OPUS block {_listed({key: block})} is read. --sheet chooses {_listed(others)}."
    notes = [note] if others and request.sheet is None else []
    return scale.spectra(block.y, block.x, _quantity(block), notes)


def _choose(blocks: dict[str, Any], sheet: str | None) -> str:
    """Return the key of the block that was asked for, the only result, or the sample's spectrum."""
    if not blocks:
        raise UserError("This OPUS file holds no spectrum.")
    if sheet is not None:
        keys = [key for key, block in blocks.items() if sheet.lower() in (key, _quantity(block))]
        if not keys:
            raise UserError(f"It has no block {sheet!r}. --sheet chooses {_listed(blocks)}.")
        return keys[0]
    keys = [key for key in blocks if key.removesuffix("_c") in _RESULTS]
    keys = keys or [key for key in blocks if key in ("sm", "rasm")] or list(blocks)
    if len(keys) > 1:
        raise UserError(f"It has no single result spectrum. --sheet chooses {_listed(blocks)}.")
    return keys[0]


def _quantity(block: Any) -> str:
    return str(block.label).split(" (")[0].lower()


def _listed(blocks: dict[str, Any]) -> str:
    return " or ".join(f"{key} ({_quantity(block)})" for key, block in sorted(blocks.items()))
