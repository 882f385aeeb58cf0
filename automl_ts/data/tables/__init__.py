"""Text, workbooks, Parquet and DataFrames become a Table of named columns."""

from automl_ts.data.files import PARQUET, Content
from automl_ts.data.options import Options, listed_names
from automl_ts.data.tables.delimited import from_text
from automl_ts.data.tables.frames import from_frame, from_parquet
from automl_ts.data.tables.header import Hints
from automl_ts.data.tables.table import Table

__all__ = ["Table", "from_content", "from_frame"]


def from_content(
    content: Content, options: Options | None = None, *, one_header: bool = False
) -> Table:
    """The table in what a file holds.

    Args:
        content: text, or the bytes of a workbook or of Parquet.
        options: the choice of sheet and header, and the channels' names, which mark the header.
        one_header: whether the table is known to have one row of names, and no units below it.
    """
    options = options or Options()
    hints = Hints(options.header, listed_names(options.channel_names), one_header)
    if isinstance(content.data, str):
        options.refuse("a text file", "sheet")
        return from_text(content.data, hints).noting(*content.notes)
    if content.data.startswith(PARQUET):
        options.refuse("Parquet", "sheet", "header")
        return from_parquet(content.data)
    from automl_ts.data.tables.workbook import from_workbook

    return from_workbook(content.data, hints, options)
