"""Tables of any format and layout.

A format (`delimited`, `formats`, `folder`) gives a Table of named columns. `layout` decides where
its cases lie, `wide`, `transposed` or `long` gathers their values, and `metadata` finds their
labels and groups in the columns that are left.
"""

from typing import Any

from automl_ts.data.dataset import Dataset
from automl_ts.data.options import Options
from automl_ts.data.tables.folder import read_folder
from automl_ts.data.tables.formats import from_content, from_frame
from automl_ts.data.tables.layout import read_table
from automl_ts.data.tables.metadata import add_label_table

__all__ = ["add_label_table", "from_content", "read_folder", "read_frame", "read_table"]


def read_frame(frame: Any, options: Options) -> Dataset:
    """The cases in a DataFrame."""
    return read_table(from_frame(frame), options, "1")
