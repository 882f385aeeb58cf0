"""The transposed layout: the axis runs down the first column, and each other column is a case."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from automl_ts.data.dataset import Dataset
from automl_ts.data.options import Options
from automl_ts.data.roles import Roles
from automl_ts.data.series import without_padding
from automl_ts.data.tables.long import gridded
from automl_ts.data.tables.metadata import annotate
from automl_ts.data.tables.numerals import parse
from automl_ts.data.tables.table import Column, Origin, Table, cell_text
from automl_ts.data.tables.times import holds_dates, times
from automl_ts.errors import UserError


def split_details(table: Table, axis: Column) -> tuple[Table, list[tuple[int, list[str]]]]:
    """The rows of values, and the numbered rows above them that describe the cases."""
    details = list(table.subheads)
    count = 0
    if not holds_dates(axis):
        starts = axis.cells[:20].to_pylist()
        count = next(
            (row for row, cell in enumerate(starts) if parse(cell_text(cell)) is not None), 0
        )
    for row in range(count):
        cells = [cell_text(column.cells[row].as_py()) for column in table.columns]
        details.append((int(axis.origin.rows[row]), cells))
    return table.take(np.arange(count, len(table))) if count else table, details


def read_transposed(table: Table, axis: Column, options: Options) -> Dataset:
    """The cases of a table in which each column is one. Rows above the values may hold labels."""
    place = table.columns.index(axis)
    chosen = set(table.select(options.channels) or table.columns) - {
        axis,
        *table.select(options.ignore),
    }
    places = [
        index
        for index, column in enumerate(table.columns)
        if column in chosen and column.sample and not (index < place and options.channels is None)
    ]
    if not places:
        raise UserError(f"There is no column of values beside {axis.name!r}.")
    body, details = split_details(table, axis)
    axis = body.columns[place]

    coordinates = times(axis, np.zeros(len(body), dtype=np.intp))
    values = np.concatenate([body.columns[index].numbers() for index in places])
    cases = np.repeat(np.arange(len(places)), len(body))
    ids = np.array([table.columns[index].name for index in places])
    dataset = gridded(cases, np.tile(coordinates, len(places)), [values], ids, axis, options)
    if dataset.roles.step is not None:
        dataset = without_padding(dataset)

    about = []
    for number, cells in details:
        origin = Origin(np.full(len(places), number))
        about.append(
            Column(cells[place] or f"row {number}", pa.array([cells[i] for i in places]), origin)
        )
    roles = Roles("transposed", time=axis.name, step=dataset.roles.step)
    return annotate(replace(dataset, roles=roles), Table(about), replace(options, ignore=None))
