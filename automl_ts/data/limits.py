"""The limits on the size of input. Each is checked before the memory is spent."""

from automl_ts.errors import UserError

MAX_CASES = 1_000_000
MAX_CHANNELS = 10_000
MAX_LENGTH = 1_000_000
MAX_ROWS = 30_000_000
MAX_VALUES = 250_000_000
MAX_BYTES = 2_000_000_000


def check_shape(cases: int, channels: int, length: int) -> None:
    """Refuse data that is empty, or too large to hold as one padded array."""
    if min(cases, channels, length) == 0:
        raise UserError(f"There is no data: {cases} cases × {channels} channels × {length} points.")
    _check(cases, MAX_CASES, "cases")
    _check(channels, MAX_CHANNELS, "channels")
    _check(length, MAX_LENGTH, "points in one case")
    _check(cases * channels * length, MAX_VALUES, "values (cases × channels × longest case)")


def check_bytes(size: int) -> None:
    """Refuse a file that holds too much once it is decompressed."""
    _check(size, MAX_BYTES, "bytes once it is decompressed")


def check_values(count: int) -> None:
    """Refuse an array, or a folder as soon as its files so far hold too much."""
    _check(count, MAX_VALUES, "values")


def check_cells(rows: int, columns: int) -> None:
    """Refuse a table that has too many rows, columns or cells."""
    _check(rows, MAX_ROWS, "rows")
    _check(columns, MAX_LENGTH, "columns")
    _check(rows * columns, MAX_VALUES, f"cells ({rows:,} rows × {columns:,} columns)")


def _check(size: int, limit: int, what: str) -> None:
    if size > limit:
        raise UserError(f"The data has {size:,} {what}, and the limit is {limit:,}.")
