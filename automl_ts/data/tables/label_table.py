"""A separate table of labels, joined to the cases by id and never by position."""

import os
import re
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from automl_ts.arrays import Array
from automl_ts.data.files import contents
from automl_ts.data.tables.formats import from_content, from_frame
from automl_ts.data.tables.keys import case_names, combined
from automl_ts.data.tables.per_case import per_case
from automl_ts.data.tables.table import Column, Table
from automl_ts.data.tables.vocabulary import ID, name_key, says
from automl_ts.data.wording import counted, listed
from automl_ts.errors import UserError

SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".xlsx", ".xls", ".ods", ".parquet")
_SUFFIX = re.compile(rf"({'|'.join(map(re.escape, SUFFIXES))})(\.gz)?$", re.IGNORECASE)


def without_suffix(name: str) -> str:
    """The id of the recording in a file of this name."""
    return _SUFFIX.sub("", name.replace("\\", "/").removeprefix("./"))


def join_labels(source: Any, ids: Array, id_name: str | None) -> tuple[Table, dict[str, UserError]]:
    """The label table's other columns, with a row for each case, and those that contradict."""
    is_path = isinstance(source, str | os.PathLike)
    try:
        if is_path:
            table = from_content(contents(Path(source)))
        elif hasattr(source, "index") and hasattr(source, "items"):
            table = from_frame(
                source.rename_axis("id").to_frame(source.name or "label")
                if source.ndim == 1
                else source
            )
        else:
            raise UserError("It must be a path, a DataFrame, or a Series indexed by id.")
        return _joined(table, ids, id_name)
    except UserError as error:
        raise UserError(f"In the label table{f' {source}' if is_path else ''}: {error}") from error


def _joined(table: Table, ids: Array, id_name: str | None) -> tuple[Table, dict[str, UserError]]:
    wanted = ids.tolist()
    parts = (id_name or "").split(",")
    if len(parts) > 1 and all(map(table.find, parts)):
        keys = [table.select(parts)]
    else:
        keys = [[column] for column in table.columns if column.is_discrete] or [table.columns[:1]]
    found = [(key, _places(key, wanted)) for key in keys]

    def merit(candidate: tuple[list[Column], list[int]]) -> tuple[bool, int, bool]:
        (column, *_), places = candidate
        same_name = name_key(column.name) == name_key(parts[0])
        return same_name, sum(place >= 0 for place in places), says(column.name, ID)

    key, places = max(found, key=merit)
    if missing := list(
        dict.fromkeys(n for n, place in zip(wanted, places, strict=True) if place < 0)
    ):
        raise UserError(
            f"There is no row for {counted(len(missing), 'id')}: {listed(missing)}. "
            f"Its column {key[0].name!r} has {listed(key[0].encoded[1], 3)}; "
            "its first row must name the columns."
        )
    entries = combined(key)
    about, varying = per_case(table.without(key), entries, case_names(key, entries))
    return Table([column.take(np.array(places)) for column in about.columns]), varying


def _places(key: list[Column], ids: list[str]) -> list[int]:
    """Each id's place among the key's distinct values, or -1. Files may be named in full or not."""
    names = case_names(key, combined(key)).tolist()
    index = {without_suffix(name): place for place, name in enumerate(names)}
    index |= {name: place for place, name in enumerate(names)}
    stems = Counter(name.rpartition("/")[2] for name in set(ids))

    def place(name: str) -> int:
        stem = name.rpartition("/")[2]
        return index.get(name, index.get(stem, -1) if stems[stem] == 1 else -1)

    return [place(name) for name in ids]
