"""Sorts a folder's files into signals, tables that may describe the cases, and notes."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from automl_ts.data.files import EmptyFile, ids_of, match_path, stem_of, suffix_of
from automl_ts.data.limits import check_values
from automl_ts.data.parsing import has_own_names, matched, sensor_in
from automl_ts.data.propose.joins import interval_columns
from automl_ts.data.questions import Answer, Rivals
from automl_ts.data.roles import MOTION_SENSORS, ROW, Options, Roles, listed_names
from automl_ts.data.source import Source, size_of
from automl_ts.data.table import Table
from automl_ts.data.vocabulary import name_key
from automl_ts.data.wording import counted, listed
from automl_ts.errors import UserError

_MOST_CHANNELS, _LEAST_CORRELATION = 16, 0.9
# Files with these suffixes are meant as data, so one that cannot be read is never passed over.
_TABLES = (".csv", ".tsv", ".xlsx", ".xls", ".ods", ".parquet")
_REFERENCES = ("dark", "white", "blank", "background", "bg", "reference", "ref")
_SPLIT = re.compile(r"(?<![a-z])(train(?:ing)?|test(?:ing)?|val(?:id(?:ation)?)?)(?![a-z])", re.I)
_LABEL_FILE = re.compile(r"(.*/)?(labels(\.\w+)*|(y|labels?)([_-]\w+)?\.npy)", re.IGNORECASE)
# A folder that holds more files than this is not searched for tables of labels.
_MOST_TABLES = 12


def sort_folder(source: Source, roles: Roles, options: Options) -> tuple[Roles, list[str]]:
    """Return the roles with the files to skip, and the tables that may describe the cases."""
    patterns = [item for item in listed_names(options.ignore) if "*" in item]
    for pattern in (p for p in (*patterns, *roles.files) if not source.matching([p])):
        raise UserError(f"{pattern!r} matches none of its files: {listed(source.files, 3)}.")
    chosen = source.signal_files(replace(roles, skip=tuple(patterns)))
    named = [name for name in chosen if _LABEL_FILE.fullmatch(name)]
    names = _candidates([name for name in chosen if name not in named] or chosen, roles, options)
    if not (options.files or source.for_model):
        _ask_about_splits(names)
    signal, odd = _sorted(source, names, roles) if names[1:] else (names, {})
    left = set(source.files) - {*signal, *source.matching([*patterns, roles.labels or ""])}
    # Beside one half of a split, the other half's files describe nothing.
    left = {name for name in left if name in chosen or not _SPLIT.search(name)}
    crowded = Counter(name.rpartition("/")[0] for name in left)
    tables = [
        name
        for name in source.files
        if name in left and crowded[name.rpartition("/")[0]] <= _MOST_TABLES
        if name in odd or suffix_of(name) in (*_TABLES, ".json", ".npy", ".txt")
    ]
    # Each recording may have a track of intervals beside it, under its own name.
    stems = set(map(stem_of, signal))
    tracks = [f"*{suffix_of(name)}" for name in odd if stem_of(name) in stems]
    if roles.labels is None and tracks[1:] and interval_columns(source.label_table(tracks[0])):
        roles = replace(roles, labels=tracks[0])
    elif odd:
        _ask_about_unlike_files(source, signal, odd, roles, options)
    if roles.labels is None and len(named) == 1:
        roles = replace(roles, labels=named[0])
    unused = left - set(source.matching([roles.labels or ""]))
    roles = replace(roles, skip=(*patterns, *(name for name in chosen if name in unused)))
    if not (roles.sensors or source.for_model):
        roles = _with_sensors(source, signal, tables, roles)
    return roles, tables


def _candidates(names: list[str], roles: Roles, options: Options) -> list[str]:
    """Return the files that could be signal, going by their names alone."""
    names = [name for name in names if sensor_in(name, roles.sensors)] or names
    if options.names is not None:
        if matching := [name for name in names if match_path(options.names, name) is not None]:
            return matching
        raise UserError(f"--names {options.names!r} matches none of its files: {listed(names, 3)}.")
    # A few files such as dark.csv are reference scans, where the cases are numbered and sorted.
    cases = [name for name in names if stem_of(name).lower() not in _REFERENCES]
    numbered = all("/" in name and re.search(r"\d", stem_of(name)) for name in cases)
    return cases if numbered and 2 * len(cases) > len(names) and not options.labels else names


def _ask_about_splits(names: Sequence[str]) -> None:
    """Ask before test data is pooled with training data."""
    words = Counter(match[1] for name in names if (match := _SPLIT.search(name)))
    training = [word for word in words if word.lower().startswith("train")]
    if training and len(words) > 1 and 2 * words.total() >= len(names):
        raise Rivals(
            f"Its files are split into {listed(words)}. Which should be read?",
            [
                Answer(
                    "the training files, so that --test can take the others",
                    {"files": f"*{training[0]}*"},
                ),
                Answer("all of them as one set", {"files": "*"}),
            ],
            confirm=True,
        )


def _sorted(source: Source, names: list[str], roles: Roles) -> tuple[list[str], dict[str, Any]]:
    """Return the files of the kind that holds the most values, and the other files of numbers."""
    parts, unread, sizes = dict[str, Any](), dict[str, UserError](), Counter[frozenset[str]]()
    for name in names:
        try:
            part = source.part(name, roles)
        except EmptyFile:
            continue
        except UserError as error:
            unread[name] = error
            continue
        if not isinstance(part, Table) or (
            part.size > 2 and any(c.is_numeric for c in part.columns)
        ):
            parts[name] = part
            sizes[_headings(part)] += size_of(part)
            check_values(sizes.total())
    largest = max(sizes, key=sizes.__getitem__, default=None)
    usual = [part for part in parts.values() if _headings(part) == largest]
    # Files that share an axis may each name their other columns after their own samples.
    own_names = 2 * len(usual) <= len(parts)
    signal = [name for name, part in parts.items() if _is_like(part, usual[0], own_names)]
    # Pictures and scripts may lie among recordings, but no recording or class may go missing.
    suffixes = {*map(suffix_of, signal), *_TABLES}
    depths = {name.count("/") for name in signal if signal[1:] or roles.sheet}
    for name, problem in unread.items():
        is_sibling = suffix_of(name) in suffixes and name.count("/") in depths
        if not signal or is_sibling or source.is_array(name):
            raise problem
    if not signal:
        raise UserError(f"There is no recording in it, only {listed(names)}.")
    return signal, {name: parts[name] for name in sorted(parts.keys() - set(signal))}


def _headings(part: Any) -> frozenset[str]:
    """Return the names of a parsed file's columns. A file of arrays has none."""
    return frozenset(name_key(c.name) for c in (part.columns if isinstance(part, Table) else ()))


def _is_like(part: Any, model: Any, own_names: bool) -> bool:
    """Return whether two parsed files are both arrays, or are tables that can be stacked."""
    if not (isinstance(part, Table) and isinstance(model, Table)):
        return isinstance(part, Table) == isinstance(model, Table)
    return bool(matched(part, model)) or (own_names and has_own_names(model, part))


def _ask_about_unlike_files(
    source: Source, signal: list[str], odd: dict[str, Any], roles: Roles, options: Options
) -> None:
    """Ask before leaving out files that could be recordings too, going by their place or size."""
    parts = [source.part(name, roles) for name in signal]
    is_large = 4 * sum(map(size_of, odd.values())) > sum(map(size_of, parts))
    places = {(suffix_of(name), name.count("/")) for name in signal if signal[1:]}
    headings = _headings(parts[0]) if getattr(parts[0], "headed", False) else frozenset()

    def is_sibling(name: str) -> bool:
        shares = 2 * len(headings & _headings(odd[name])) > len(headings)
        is_placed = (suffix_of(name), name.count("/")) in places
        return is_placed and ("/" in name or shares or len(odd) > 3)

    if not (doubtful := [name for name in odd if is_large or is_sibling(name)]):
        return
    patterns, shown = _patterns(doubtful, source), listed(doubtful, 2)
    answers = [
        *(
            Answer("a table of labels", {"labels": name})
            for name in doubtful
            if not (doubtful[3:] or roles.labels)
        ),
        Answer(
            f"without {shown}", {"ignore": ",".join([*listed_names(options.ignore), *patterns])}
        ),
        *([Answer(f"only {shown}", {"files": ",".join(patterns)})] if is_large else []),
    ]
    columns = [
        listed(column.name for column in part.columns)
        for part in (odd[doubtful[0]], parts[0])
        if isinstance(part, Table)
    ]
    raise Rivals(
        f"{doubtful[0]} is unlike {signal[0]}"
        + (f": it has the columns {columns[0]}, and not {columns[1]}." if columns[1:] else ".")
        + f" What should become of {counted(len(doubtful), 'such file')}?",
        answers,
        confirm=True,
    )


def _patterns(names: list[str], source: Source) -> list[str]:
    """Return one pattern that matches just these files, or else a pattern for each."""
    whole, last = (os.path.commonprefix(texts) for texts in (names, list(map(stem_of, names))))  # noqa: RUF071
    by_name = sorted({f"*{name.rpartition('/')[2]}" for name in names})
    simple = ([f"*{suffix_of(names[0])}"], [f"{whole}*"], [f"*{last}*"], by_name)
    exact = (patterns for patterns in simple if set(source.matching(patterns)) == set(names))
    return next(exact, [f"{re.sub('[][,]', '?', name)}*" for name in names])


def _with_sensors(source: Source, signal: list[str], tables: list[str], roles: Roles) -> Roles:
    """Return the roles with the sensors in the files' names, if each file holds one channel.

    Bare matrices of one shape are asked about, since their files or their rows may be channels.
    """
    parts = [source.part(name, roles) for name in signal] if signal[1:] else []
    if not (parts and isinstance(first := parts[0], Table)):
        return roles
    found = [match for name in ids_of(signal) if (match := sensor_in(name, MOTION_SENSORS))]
    sensors = sorted({match[1].lower() for match in found})
    recordings = {match.string.replace(match[0], "") for match in found}
    if len(found) == len(signal) == len(recordings) * len(sensors) > len(recordings):
        return replace(roles, sensors=tuple(sensors))
    if first.headed or len(first.columns) < 16 or len(set(map(size_of, parts))) > 1 or roles.matrix:
        return roles
    channels, layouts = [], {"wide": "each row is a case"}
    stems, folders = list(map(stem_of, signal)), {name.rpartition("/")[0] for name in signal}
    if len(set(stems)) == len(stems) <= 64 and len(folders) == 1 and not roles.names:
        channels.append(Answer("each file is a channel", {"sensors": ",".join(stems)}))
        # A table with a label for each row shows that the files describe the same cases.
        rows = map(source.rows_of_labels, [roles.labels] if roles.labels else tables)
        layouts = {} if len(first) in rows else layouts | {"long": "each file is a case"}
    # Repeated scans of a sample are nearly alike. The few rows of one recording's channels are not.
    if 1 < len(first) <= _MOST_CHANNELS and len(parts) > 3 and not _rows_alike(first):
        channels.append(Answer("each row is a channel", {"sensors": ROW}))
    if channels:
        raise Rivals(
            f"Every file has {counted(len(first), 'row')} of numbers. Where are the cases?",
            [*channels, *(Answer(summary, {"layout": name}) for name, summary in layouts.items())],
        )
    return roles


def _rows_alike(table: Table) -> bool:
    """Return whether a table's rows of numbers all have nearly the shape of the first."""
    rows = np.column_stack([c.numbers() for c in table.columns if c.is_numeric] or [np.zeros(1)])
    centred = np.nan_to_num(rows - rows.mean(axis=1, keepdims=True))
    sizes = np.linalg.norm(centred, axis=1)
    return bool(np.all(centred @ centred[0] >= _LEAST_CORRELATION * sizes * sizes[0]))
