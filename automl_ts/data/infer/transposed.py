"""The roles of a table with a case in each column."""

import re

import numpy as np

from automl_ts.arrays import Floats
from automl_ts.data.axis import is_regular, runs_one_way
from automl_ts.data.extract.transposed import Sheet
from automl_ts.data.infer.evidence import Evidence, Reading
from automl_ts.data.infer.times import is_spectral
from automl_ts.data.options import Options
from automl_ts.data.roles import Roles
from automl_ts.data.tables.blocks import Block
from automl_ts.data.tables.column import Column
from automl_ts.data.tables.numerals import parse, unit_of
from automl_ts.data.tables.table import Table
from automl_ts.data.tables.times import holds_dates
from automl_ts.data.tables.vocabulary import (
    LABEL,
    ROW_NUMBER,
    SPECTRAL,
    TIME,
    is_metadata,
    is_unit,
    says,
    spectral_axis,
)


def as_transposed(
    table: Table, free: Table, block: Block | None, options: Options
) -> Reading | None:
    """An axis runs down the first column, with nothing but numbers beside it."""
    axis = table.named(options.time) if options.time is not None else _axis_column(free)
    forced = options.layout == "transposed"
    if not forced:
        named = [table.find(name) for name in (options.label, options.id, options.group)]
        if any(column not in (None, axis) for column in named):
            return None
    sheet = Sheet.of(table, axis)
    evidence = Evidence.CERTAIN if forced else _evidence(sheet, free, block, options)
    if evidence is Evidence.AGAINST:
        return None
    spectral = is_spectral(sheet.axis, np.zeros(len(sheet.body), dtype=np.intp))
    chosen = table.select(options.channel_names if spectral else options.channels)
    remarks = [column for column in sheet.beside if not column.is_numeric and column.sample]
    remarks += _other_axes(sheet) if spectral and not chosen else []
    roles = Roles(
        "transposed",
        id=options.id,
        time=axis.name,
        signal=tuple(column.name for column in chosen),
        ignored=tuple(column.name for column in (*table.without(free.columns).columns, *remarks)),
        spectral=spectral,
    )
    return Reading(roles, evidence)


def _other_axes(sheet: Sheet) -> list[Column]:
    """Columns that give the axis again in another unit, as wavenumbers or pixels do."""
    values = [sheet.body.columns[place] for _, place in sheet.places(Roles())]
    ends = [column for column in dict.fromkeys([*values[:3], values[-1]]) if column.is_numeric]
    axis = sheet.axis.quantities()

    def is_axis(column: Column) -> bool:
        numbers = column.numbers()
        if not runs_one_way(numbers):
            return False
        with np.errstate(all="ignore"):
            fit = np.abs(np.corrcoef([numbers, axis, 1 / axis])[0, 1:])
        return _names_light(column.name) or bool(len(axis) >= 8 and np.any(fit > 1 - 1e-6))

    found = [column for column in ends if is_axis(column)]
    return found if len(found) < len(ends) else []


def _axis_column(free: Table) -> Column:
    """The first column, unless another is named as the axis and only numbers stand before it."""
    first, *others = free.columns
    if others and says(first.name, ROW_NUMBER) and says(others[0].name, SPECTRAL, TIME):
        return others[0]
    named = (column for column in free.columns if _names_light(column.name))
    return first if is_metadata(first.name) else next(named, first)


def _names_light(name: str) -> bool:
    """Whether a name can only be a spectrum's axis, as "frequency" or "900 nm" need not."""
    return spectral_axis(name)[0] in ("wavelength", "wavenumber") and not re.match(r".*\d\d", name)


def _evidence(sheet: Sheet, free: Table, block: Block | None, options: Options) -> Evidence:
    axis, rows = sheet.axis, len(sheet.body)
    dated = holds_dates(axis)
    cells = (parse(text.removesuffix(unit_of(text)), axis.origin.decimal) for text in axis.sample)
    some = [number for number in cells if number is not None]
    unsorted = (dated or (some and _names_light(axis.name))) and axis.distinct == rows
    leads_block = block and not sheet.place and free.columns[:2] == block.columns[:2]
    if leads_block or not (unsorted or (axis.is_numeric and runs_one_way(some))):
        return Evidence.AGAINST
    numbers = np.empty(0) if dated else axis.quantities()
    numbers = numbers[~np.isnan(numbers)]
    kept = {column.name for column in free.columns}
    beside = [column for column in sheet.beside if column.name in kept]
    tried = [column for column in (*beside[:50], *beside[50:][-5:]) if column.sample]
    numeric = [column for column in tried if column.is_numeric]
    # A column of remarks may stand beside many spectra.
    remarks = len(tried) / 5 if sheet.details or _names_light(axis.name) else 0
    if not numeric or len(tried) - len(numeric) > remarks or any(map(_describes_rows, tried)):
        return Evidence.AGAINST
    if options.time is not None:
        return Evidence.CERTAIN
    counts = not dated and numbers[0] < 100 and np.all(np.diff(numbers) == 1)
    # Samples may be numbered too, but then in steps of one.
    rival = block is not None and block.is_axis and np.any(np.diff(block.axis) != 1)
    described = any(not is_unit(cells[sheet.place] or "%") for _, cells in sheet.details)
    if described or says(axis.name, SPECTRAL):
        return Evidence.settled(not (rival and counts))
    if dated or says(axis.name, TIME):
        return Evidence.settled(
            block is None or (rows > len(beside) and not rival) or sheet.details
        )
    if rival or rows < 8 or axis.origin.python:
        return Evidence.AGAINST
    return _unnamed_axis(axis, numbers, numeric, rows > len(beside), free.headed)


def _unnamed_axis(
    axis: Column, numbers: Floats, beside: list[Column], tall: bool, headed: bool
) -> Evidence:
    """A first column that only climbs may as well number the rows, or be a sorted target."""
    large, even = numbers.min() >= 100, is_regular(np.diff(numbers))
    if not headed or says(axis.name, ROW_NUMBER):
        return Evidence.settled(large or (even and not axis.is_discrete))
    if axis.is_discrete and (is_metadata(axis.name) or any(c.is_discrete for c in beside)):
        return Evidence.AGAINST
    if large and tall:
        return Evidence.CERTAIN
    if axis.is_discrete or not even or says(axis.name, LABEL):
        return Evidence.AGAINST
    return Evidence.CERTAIN if tall else Evidence.POSSIBLE


def _describes_rows(column: Column) -> bool:
    """Whether numbers are a label or an id of the rows, and not a case's values."""
    if says(column.name, LABEL):
        return True
    if not column.is_discrete or len(column.cells) < 40:
        return False
    return column.is_steady and 1 < column.distinct <= min(20, len(column.cells) / 20)
