"""A separate table of labels, joined to the cases by id and never by position."""

import os
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from automl_ts.arrays import Array
from automl_ts.data.extract.cases import Cases
from automl_ts.data.files import contents
from automl_ts.data.folders import without_suffix
from automl_ts.data.groups import group_key
from automl_ts.data.tables import from_content, from_frame
from automl_ts.data.tables.column import Column
from automl_ts.data.tables.rows import case_names, combined, per_case
from automl_ts.data.tables.table import Table
from automl_ts.data.tables.vocabulary import ID, name_key, says
from automl_ts.data.wording import counted, listed
from automl_ts.errors import UserError


def with_label_table(cases: Cases, source: Any, id_name: str | None) -> Cases:
    """The cases with the other columns of a label table, if there is one."""
    if source is None:
        return cases
    is_path = isinstance(source, str | os.PathLike)
    try:
        if is_path:
            table = from_content(contents(Path(source)), one_header=True)
        elif hasattr(source, "index") and hasattr(source, "items"):
            table = from_frame(
                source.rename_axis("id").to_frame(source.name or "label")
                if source.ndim == 1
                else source
            )
        else:
            raise UserError("It must be a path, a DataFrame, or a Series indexed by id.")
        about, varying = _joined(table, cases, id_name)
    except UserError as error:
        raise UserError(f"In the label table{f' {source}' if is_path else ''}: {error}") from error
    names = tuple(column.name for column in about.columns)
    return replace(cases.adding(about, varying), joined=names)


def _joined(table: Table, cases: Cases, id_name: str | None) -> tuple[Table, dict[str, UserError]]:
    parts = table.parts(id_name) or [""]
    if len(parts) > 1 and all(map(table.find, parts)):
        keys = [table.select(parts)]
    else:
        keys = [[column] for column in table.columns if column.is_discrete] or [table.columns[:1]]
    # A file that holds many cases may have one row for them all.
    names = [cases.ids.tolist()] + ([] if cases.paths is None else [cases.names()])
    found = [(key, _places(key, wanted)) for key in keys for wanted in names]

    def merit(candidate: tuple[list[Column], list[int]]) -> tuple[bool, int, bool]:
        (column, *_), places = candidate
        same_name = name_key(column.name) == name_key(parts[0])
        return same_name, sum(place >= 0 for place in places), says(column.name, ID)

    key, places = max(found, key=merit)
    if missing := list(dict.fromkeys(cases.ids[np.array(places) < 0].tolist())):
        raise UserError(
            f"There is no row for {counted(len(missing), 'id')}: {listed(missing)}. "
            f"Its column {key[0].name!r} has {listed(key[0].encoded[1], 3)}; "
            "its first row must name the columns."
        )
    entries = combined(key, len(table))
    about, varying = per_case(table.without(key), entries, case_names(key, entries))
    return Table([column.take(np.array(places)) for column in about.columns]), varying


def _places(key: list[Column], ids: list[str]) -> list[int]:
    """Each id's place among the key's distinct values, or -1. Files may be named in full or not."""
    names: Array = case_names(key, combined(key, len(key[0].cells)))
    spellings: tuple[Callable[[str], str], ...] = (
        lambda name: group_key(without_suffix(name)),
        without_suffix,
        str,
    )
    index = {spell(name): n for spell in spellings for n, name in enumerate(names.tolist())}
    stems = Counter(name.rpartition("/")[2] for name in set(ids))

    def place(name: str) -> int:
        stem = name.rpartition("/")[2]
        forms = [name, *([stem] if stems[stem] == 1 else [])]
        return next((index[form] for form in (*forms, *map(group_key, forms)) if form in index), -1)

    return [place(name) for name in ids]
