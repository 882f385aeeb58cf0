"""The blocks of a JCAMP-DX file, each a set of records such as ##FIRSTX=4000."""

import re
from typing import TypeAlias

from automl_ts.errors import UserError

Block: TypeAlias = dict[str, str]
"""Records by label, in upper case and without the spaces, dashes, slashes and underscores."""

# An NTUPLES block gives these as lists, with an entry for each variable.
_OF_X = {"FIRSTX": "FIRST", "LASTX": "LAST", "XFACTOR": "FACTOR", "XUNITS": "UNITS"}
_SHARED = ("DATATYPE", ".SHIFTREFERENCE", ".OBSERVEFREQUENCY")
_OF_Y = {"NPOINTS": "VARDIM", "YFACTOR": "FACTOR", "YUNITS": "UNITS", "VARNAME": "VARNAME"}


def read_blocks(text: str) -> list[Block]:
    """The blocks, in which each page of NTUPLES has become a plain block of its own."""
    parts = re.split(r"^[ \t\xef\xbb\xbf]*##([^=\n]*)=?", re.sub(r"\$\$.*", "", text), flags=re.M)
    blocks: list[Block] = []
    header: Block = {}
    for written, value in zip(parts[1::2], parts[2::2], strict=True):
        label = re.sub(r"[\s/_-]", "", written).upper()
        if label == "TITLE" or not blocks:
            blocks.append(header := {"TITLE": ""})
        header[label] = value.strip()
        if label == "DATATABLE":
            blocks.append(_page(header))
    if not blocks:
        raise UserError("It is not JCAMP-DX: it has no ##TITLE=. Export it as JCAMP-DX or CSV.")
    if "END" not in header or len(blocks) < number(blocks[0], "BLOCKS", 1):
        raise EOFError("it stops before its last ##END=")
    return blocks


def number(block: Block, label: str, default: float | None = None) -> float:
    """A record's number, which may have a decimal comma."""
    if text := block.get(label):
        return float(text.replace(",", ".").replace(" ", ""))
    if default is None:
        raise ValueError(f"it has no ##{label}=")
    return default


def _page(header: Block) -> Block:
    """The latest table of NTUPLES, such as (X++(R..R)), with its two variables' records."""
    if re.match(r"(N|2)D\s*NMR", header.get("NTUPLES", "").upper()):
        raise UserError("JCAMP-DX files of 2-D NMR are not supported. Export a 1-D spectrum.")
    table = header["DATATABLE"]
    page = {"TITLE": header.get("PAGE", ""), **{label: header.get(label, "") for label in _SHARED}}
    if not (form := re.match(r"\((\w+)\+\+\((\w+)\.\.", table)):
        return {**page, "PEAKTABLE": table}
    symbols = _entries(header, "SYMBOL")
    for symbol, labels in zip(form.groups(), (_OF_X, _OF_Y), strict=True):
        for label, listed in labels.items():
            page[label] = dict(zip(symbols, _entries(header, listed), strict=False)).get(symbol, "")
    return {**page, "XYDATA": table}


def _entries(header: Block, label: str) -> list[str]:
    return [entry.strip() for entry in header.get(label, "").split(",")]
