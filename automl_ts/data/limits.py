"""The largest input that is read. Each check comes before the memory is spent."""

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
    for size, limit, what in (
        (cases, MAX_CASES, "cases"),
        (channels, MAX_CHANNELS, "channels"),
        (length, MAX_LENGTH, "points in one case"),
        (cases * channels * length, MAX_VALUES, "values (cases × channels × longest case)"),
    ):
        if size > limit:
            raise UserError(f"The data has {size:,} {what}, and the limit is {limit:,}.")


def check_bytes(size: int) -> None:
    """Refuse a file that holds too much once it is decompressed."""
    if size > MAX_BYTES:
        raise UserError(f"It holds more than the limit of {MAX_BYTES:,} bytes, decompressed.")


def check_values(count: int) -> None:
    """Refuse an array, or a folder as soon as its files so far hold too much."""
    if count > MAX_VALUES:
        raise UserError(f"It holds more than the limit of {MAX_VALUES:,} values.")


def check_rows(rows: int) -> None:
    """Refuse a table, or text, of too many rows."""
    if rows > MAX_ROWS:
        raise UserError(f"It has more than the limit of {MAX_ROWS:,} rows.")


def check_cells(rows: int, columns: int) -> None:
    """Refuse a table with more cells than there may be values, or columns than points."""
    check_rows(rows)
    if rows * columns > MAX_VALUES:
        raise UserError(
            f"The table has {rows:,} rows and {columns:,} columns, and the limit is "
            f"{MAX_VALUES:,} cells."
        )
    if columns > MAX_LENGTH:
        raise UserError(f"The table has {columns:,} columns, and the limit is {MAX_LENGTH:,}.")
