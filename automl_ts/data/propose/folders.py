"""Sorts a folder's files into signals, tables that may describe the cases, and notes."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from automl_ts.data.files import EmptyFile, ids_of, match_path, stem_of, suffix_of
from automl_ts.data.joins import interval_columns
from automl_ts.data.limits import check_values
from automl_ts.data.parsing import has_own_names, matched, sensor_in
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
        n for n in source.files if n in left and crowded[n.rpartition("/")[0]] <= _MOST_TABLES
    ]
    stems = set(map(stem_of, signal))
    tracks = [name for name in odd if stem_of(name) in stems]
    if (
        roles.labels is None
        and tracks[1:]
        and interval_columns(source.label_table(f"*{suffix_of(tracks[0])}"))
    ):
        roles = replace(roles, labels=f"*{suffix_of(tracks[0])}")
    else:
        _ask_about_unlike_files(source, signal, odd, roles, options)
    if roles.labels is None and len(named) == 1:
        roles = replace(roles, labels=named[0])
    unused = left - set(source.matching([roles.labels or ""]))
    roles = replace(roles, skip=(*patterns, *(name for name in chosen if name in unused)))
    tables = [
        name
        for name in tables
        if name in odd or suffix_of(name) in (*_TABLES, ".json", ".npy", ".txt")
    ]
    if not (roles.sensors or source.for_model):
        roles = _with_sensors(source, signal, tables, roles)
    return roles, tables


def _candidates(names: list[str], roles: Roles, options: Options) -> list[str]:
    """Return the files that could be signal, going by their names alone."""
    names = [name for name in names if sensor_in(name, roles.sensors)] or names
    if options.names is not None:
        if not (
            matching := [name for name in names if match_path(options.names, name) is not None]
        ):
            raise UserError(
                f"--names {options.names!r} matches none of its files: {listed(names, 3)}."
            )
        return matching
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
    parts, unread, sizes = dict[str, Any](), dict[str, UserError](), Counter[Any]()
    for name in names:
        try:
            part = source.part(name, roles)
        except EmptyFile:
            continue
        except UserError as error:
            unread[name] = error
            continue
        if not isinstance(part, Table) or part.holds_numbers:
            parts[name] = part
            sizes[_kind(part)] += size_of(part)
            check_values(sizes.total())
    largest = max(sizes, key=sizes.__getitem__, default=None)
    model = next((part for part in parts.values() if _kind(part) == largest), None)
    # Files that share an axis may each name their other columns after their own samples.
    own_names = 2 * sum(_kind(part) == largest for part in parts.values()) <= len(parts)
    signal = [name for name, part in parts.items() if _is_like(part, model, own_names)]
    # Pictures and scripts may lie among recordings, but no recording or class may go missing.
    suffixes = {*map(suffix_of, signal), *_TABLES}
    for name, problem in unread.items():
        if (
            not signal
            or (
                suffix_of(name) in suffixes
                and (signal[1:] or roles.sheet)
                and _depth(name) in map(_depth, signal)
            )
            or source.is_array(name)
        ):
            raise problem
    if not signal:
        raise UserError(f"There is no recording in it, only {listed(names)}.")
    return signal, {name: parts[name] for name in sorted(parts.keys() - set(signal))}


def _depth(name: str) -> int:
    return name.count("/")


def _kind(part: Any) -> Any:
    if not isinstance(part, Table):
        return "array"
    return frozenset(name_key(column.name) for column in part.columns)


def _is_like(part: Any, model: Any, own_names: bool) -> bool:
    if not (isinstance(part, Table) and isinstance(model, Table)):
        return isinstance(part, Table) == isinstance(model, Table)
    return bool(matched(part, model)) or (own_names and has_own_names(model, part))


def _ask_about_unlike_files(
    source: Source, signal: list[str], odd: dict[str, Any], roles: Roles, options: Options
) -> None:
    """Ask before leaving out files that could be recordings too, going by their place or size."""
    if not odd:
        return
    model, places = (
        source.part(signal[0], roles),
        {(suffix_of(name), _depth(name)) for name in signal},
    )
    is_large = 4 * sum(map(size_of, odd.values())) > sum(
        size_of(source.part(name, roles)) for name in signal
    )

    def is_sibling(name: str) -> bool:
        shares = getattr(model, "headed", False) and 2 * len(
            _kind(model) & set(_kind(odd[name]))
        ) > len(_kind(model))
        return bool(
            signal[1:]
            and (suffix_of(name), _depth(name)) in places
            and ("/" in name or shares or len(odd) > 3)
        )

    if not (doubtful := [name for name in odd if is_large or is_sibling(name)]):
        return
    ignored = ",".join([*listed_names(options.ignore), *_patterns(doubtful, source)])
    answers = [
        Answer("a table of labels", {"labels": name})
        for name in doubtful
        if not (doubtful[3:] or roles.labels)
    ]
    answers.append(Answer(f"without {listed(doubtful, 2)}", {"ignore": ignored}))
    answers += [
        Answer(f"only {listed(doubtful, 2)}", {"files": ",".join(_patterns(doubtful, source))})
    ] * is_large
    columns = [
        listed(c.name for c in getattr(part, "columns", ()) if isinstance(part, Table))
        for part in (odd[doubtful[0]], model)
    ]
    raise Rivals(
        f"{doubtful[0]} is unlike {signal[0]}"
        + (f": it has the columns {columns[0]}, and not {columns[1]}." if all(columns) else ".")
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
    """Return the roles with the sensors in the files' names, if each file holds one channel."""
    parts = [source.part(name, roles) for name in signal] if signal[1:] else []
    if not (parts and isinstance(first := parts[0], Table)):
        return roles
    found = [match for name in ids_of(signal) if (match := sensor_in(name, MOTION_SENSORS))]
    sensors = sorted({match[1].lower() for match in found})
    recordings = {match.string.replace(match[0], "") for match in found}
    if len(found) == len(signal) == len(recordings) * len(sensors) > len(recordings):
        return replace(roles, sensors=tuple(sensors))
    # Bare matrices of one shape may be a file for each channel, with a row for each case.
    stems = list(map(stem_of, signal))
    is_matrix = (
        not first.headed
        and len(first.columns) >= 16
        and len({size_of(part) for part in parts}) == 1
    )
    is_open = is_matrix and not roles.matrix
    # Repeated scans of a sample are nearly alike. The few rows of one recording's channels are not.
    by_row = [Answer("each row is a channel", {"sensors": ROW})] * (
        is_open and 1 < len(first) <= _MOST_CHANNELS and len(parts) > 3 and not _rows_alike(first)
    )
    if (
        is_open
        and len(set(stems)) == len(stems) <= 64
        and len({n.rpartition("/")[0] for n in signal}) == 1
        and not roles.names
    ):
        channels = Answer("each file is a channel", {"sensors": ",".join(stems)})
        rows = [
            source.rows_of_labels(name) for name in ([roles.labels] if roles.labels else tables)
        ]
        others = [
            Answer("", {"layout": layout}) for layout in ("wide", "long") if len(first) not in rows
        ]
        raise Rivals(
            "The files all have one shape. Are they channels of the same cases?",
            [channels, *by_row, *others],
        )
    if by_row:
        raise Rivals(
            f"Every file has {len(first)} rows of numbers. What are they?",
            [*by_row, Answer("each row is a case", {"layout": "wide"})],
        )
    return roles


def _rows_alike(table: Table) -> bool:
    """Return whether a table's rows of numbers all have nearly the shape of the first."""
    rows = np.column_stack([c.numbers() for c in table.columns if c.is_numeric] or [np.zeros(1)])
    centred = np.nan_to_num(rows - rows.mean(axis=1, keepdims=True))
    sizes = np.linalg.norm(centred, axis=1)
    return bool(np.all(centred @ centred[0] >= _LEAST_CORRELATION * sizes * sizes[0]))
