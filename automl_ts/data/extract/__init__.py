"""A table and its roles become cases. Nothing here guesses a role."""

from dataclasses import replace

import numpy as np

from automl_ts.arrays import Floats
from automl_ts.data.codes import as_gaps
from automl_ts.data.dataset import Dataset
from automl_ts.data.extract.cases import Cases, annotated
from automl_ts.data.extract.long import long_cases, long_values
from automl_ts.data.extract.stream import stream_of
from automl_ts.data.extract.transposed import transposed_cases, transposed_values
from automl_ts.data.extract.wide import wide_cases, wide_values
from automl_ts.data.roles import Roles
from automl_ts.data.stream import Stream
from automl_ts.data.tables.table import Table
from automl_ts.plugin.spec import TaskName


def cases_of(table: Table, roles: Roles) -> Cases:
    """The table's cases, and what it says of each, without their values."""
    if roles.row_per_point:
        return long_cases(table, roles)
    return wide_cases(table, roles) if roles.layout == "wide" else transposed_cases(table, roles)


def extract(
    table: Table, cases: Cases, roles: Roles, task: TaskName | None, axis: Floats | None = None
) -> Dataset | Stream:
    """The cases' values, targets and groups.

    Args:
        table: the source.
        cases: its cases, with any fields of their names and columns of a label table.
        roles: what the columns mean. A `step` is the training data's.
        task: what the targets are, or None to go by their values.
        axis: the coordinates that a model's spectra have.
    """
    notes = table.notes if roles.layout == "transposed" else (*table.notes, *table.subhead_notes)
    data: Dataset | Stream
    if roles.layout == "stream":
        data = _without_codes(stream_of(table, cases, roles, task))
    elif roles.row_per_point:
        data = annotated(long_values(table, cases, roles, axis), cases, task)
    elif roles.layout == "transposed":
        data = annotated(transposed_values(table, cases, roles, axis), cases, task)
    else:
        data = _without_codes(annotated(wide_values(table, cases, roles, axis), cases, task))
    return replace(data, notes=(*notes, *data.notes))


def _without_codes(data: Dataset | Stream) -> Dataset | Stream:
    channels, codes, notes = as_gaps(list(data.values.swapaxes(0, 1)), data.roles.codes)
    values = np.stack(channels, axis=1) if codes else data.values
    return replace(data, values=values, roles=replace(data.roles, codes=codes)).noting(*notes)
