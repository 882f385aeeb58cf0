"""Renishaw WDF: one spectrum, or a series or map of them."""

from pathlib import Path
from typing import BinaryIO

import numpy as np
from wdf import Wdf, WdfBlock, WdfBlockId, WdfDataUnit

from automl_ts.errors import UserError
from automl_ts.plugin import Measurement, Request
from automl_ts_plugins.readers import scales

_SCALES = {
    WdfDataUnit.RamanShift: scales.RAMAN_SHIFT,
    WdfDataUnit.Wavenumber: scales.WAVENUMBER,
    WdfDataUnit.Nanometre: scales.NANOMETRES,
    WdfDataUnit.Micron: scales.MICROMETRES,
    WdfDataUnit.ElectronVolt: scales.ELECTRONVOLTS,
}


def read(path: Path, request: Request) -> Measurement:
    """Read the spectra that were collected, which may be fewer than were planned."""
    with path.open("rb") as file:
        if file.read(4) != b"WDF1":
            raise UserError("It is not a Renishaw WDF file. Export it as CSV.")
        _check_blocks(file, path.stat().st_size)
        wdf = Wdf()
        wdf.open_fd(file)
        cases, points = wdf.hdr.ncollected, wdf.hdr.npoints
        if points != wdf.hdr.xlistcount:
            raise UserError("WDF files of detector images or several tracks are not supported.")
        request.check_shape(cases, 1, points)
        axis = wdf.xlist()
        block, _ = wdf.find_section(WdfBlockId.DATA)
        if block.size < 4 * cases * points:
            raise ValueError(f"it has fewer than the {cases} spectra that it declares")
        values = np.fromfile(file, "<f4", cases * points).reshape(cases, points)
    stopped = f"The measurement was stopped after {cases} of {wdf.hdr.nspectra} spectra."
    notes = [stopped] if cases < wdf.hdr.nspectra else []
    return _SCALES.get(axis.units, scales.POSITION).spectra(values, np.array(axis), notes=notes)


def _check_blocks(file: BinaryIO, size: int) -> None:
    """Follow the blocks that are needed, and rewind. The library never gets past an empty one."""
    needed, position = {int(WdfBlockId.DATA), int(WdfBlockId.XLIST)}, 0
    while needed and position < size:
        file.seek(position)
        block = WdfBlock.fromstream(file)
        if not 0 < block.size <= size - position:
            break
        needed.discard(block.id)
        position += block.size
    if needed:
        raise EOFError(f"its blocks break off at byte {position}")
    file.seek(0)
