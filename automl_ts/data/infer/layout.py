"""Whether a table's cases are its rows, its columns, or runs of its rows."""

from automl_ts.data.extract.wide import signal_columns
from automl_ts.data.folders import is_file_pattern
from automl_ts.data.infer.evidence import Evidence
from automl_ts.data.infer.recordings import as_recordings
from automl_ts.data.infer.strays import check_signal
from automl_ts.data.infer.transposed import as_transposed
from automl_ts.data.infer.wide import as_wide
from automl_ts.data.options import Options
from automl_ts.data.roles import Roles
from automl_ts.data.tables.blocks import find_block
from automl_ts.data.tables.column import Column
from automl_ts.data.tables.table import Table
from automl_ts.data.wording import counted, side_by_side
from automl_ts.errors import UserError


def infer_layout(table: Table, options: Options) -> Roles:
    """The one reading that suits a table: its layout, id, time and signal."""
    free = table.without(_ignored(table, options))
    if not free.columns:
        raise UserError("--ignore leaves no column.")
    block = find_block(free.columns) if table.headed else None
    # A folder's files that are transposed have been stacked as one long table.
    checks = [as_recordings]
    if table.files is None and options.layout in (None, "transposed"):
        checks = [as_transposed, as_recordings]

    possible: list[Roles] = []
    for check in [] if options.layout == "wide" else checks:
        reading = check(table, free, block, options)
        if reading and reading.evidence is Evidence.CERTAIN:
            return reading.roles
        possible += [reading.roles] if reading else []
    options.refuse("a wide table, whose axis is its header", "time")
    possible.append(as_wide(table, free, block, options))
    if len(possible) > 1:
        lines = {f"--layout {roles.layout}": _in_words(roles, table) for roles in possible}
        raise UserError(f"It can be read in {len(possible)} ways. Choose:\n{side_by_side(lines)}")
    if not (options.channels or options.has_targets or options.from_model):
        check_signal(table, signal_columns(table, possible[0]), block)
    return possible[0]


def _ignored(table: Table, options: Options) -> list[Column]:
    """The columns that `--ignore` names. It may also name a transposed table's rows."""
    if options.ignore is None:
        return []
    titles = {cells[0] for _, cells in table.subheads} | {*table.columns[0].head(20).encoded[1]}
    names = table.parts(options.ignore) if isinstance(options.ignore, str) else options.ignore
    names = [n for n in map(str, names) if not (table.files and is_file_pattern(n))]
    return table.select(
        [name for name in map(str, names) if table.find(name) or name not in titles]
    )


def _in_words(roles: Roles, table: Table) -> str:
    rows, signal = len(table), len(roles.signal)
    if roles.layout == "wide":
        return f"each row is a case: {counted(rows, 'case')} of {counted(signal, 'value')}"
    if roles.layout == "transposed":
        cases = counted(len(table.columns) - 1, "case")
        return f"each column is a case: {cases} of {counted(rows, 'point')} along {roles.time!r}"
    what = "a log with a label in each row" if roles.layout == "stream" else "recordings"
    return f"the rows follow in time, as {what}: {counted(signal, 'channel')} × {rows:,} rows"
