"""Parses the text formats of the time series archives: UCR's label-first rows, .ts and ARFF."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from itertools import islice
from typing import Any

import numpy as np

from automl_ts.arrays import Floats
from automl_ts.data.axis import in_order, looks_like_axis, on_grid, runs_one_way
from automl_ts.data.dataset import Dataset, from_cases, numbered_ids
from automl_ts.data.files import suffix_of
from automl_ts.data.labels import as_number, plain_spelling
from automl_ts.data.limits import check_cells, check_shape
from automl_ts.data.roles import Roles
from automl_ts.errors import UserError

# A quoted text, a comment, a brace, or a bare word. Commas and white space only part them.
_TOKEN = re.compile(r"""'((?:[^'\\]|\\.)*)'|"((?:[^"\\]|\\.)*)"|(%.*)|([{}]|[^\s,{}%]+)""")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}


def _lines(text: str, comments: tuple[str, ...]) -> list[tuple[int, str]]:
    """Return the lines that are neither blank nor comments, with their numbers."""
    # Checked before the lines are split. Blank ones and comments may be as many as the cases.
    check_shape(max(1, text.count("\n") // 2), 1, 1)
    return [
        (number, line.strip(" "))
        for number, line in enumerate(text.splitlines(), 1)
        if line.strip() and not line.lstrip().startswith(comments)
    ]


def _numbers(cells: Sequence[str], line: int) -> Floats:
    """Return a line's values, with NaN for the gaps."""
    with suppress(ValueError):
        values = np.array(cells, dtype=np.float64)
        if not np.isinf(values).any():
            return values
    return np.array([_number(cell, line, place) for place, cell in enumerate(cells, 1)])


def _number(cell: str, line: int, place: int) -> float:
    """Return the value in one cell, or raise an error that names its place."""
    if cell.strip().lower() in ("", "?", "nan", "na"):
        return np.nan
    if (number := as_number(cell)) is None:
        raise UserError(
            f"Line {line}, value {place}: {cell[:40]!r} is not a finite number. "
            "Correct it, or write NaN for a gap."
        )
    return number


def _label(cell: str, line: int) -> str:
    """Return a line's class."""
    if cell.strip().lower() in ("", "?", "nan"):
        raise UserError(f"Line {line} has no label. Fill it in, or remove the line.")
    return plain_spelling(cell.strip())


def _split(line: str, first: str) -> list[str]:
    """Split a line of the UCR format at tabs, commas or spaces, whichever the `first` line uses."""
    return line.rstrip(",\t ").split(next((mark for mark in "\t," if mark in first), None))


def _sections(text: str) -> tuple[list[str], list[tuple[int, str]]]:
    """Return the lines before @data, and the numbered lines after it."""
    lines = [(number, line.strip()) for number, line in _lines(text, ("#", "%"))]
    for index, (_, line) in enumerate(lines):
        if re.match(r"@data\b", line, re.IGNORECASE):
            return [line for _, line in lines[:index]], lines[index + 1 :]
    raise UserError("It has no @data line.")


def archive_format(name: str, text: str) -> str | None:
    """Return "arff" or "ts" if a file is in that format, going by its suffix or its first lines."""
    tags = {"arff": r"^\s*@relation\s", "ts": r"^@problemname\s"}
    suffix, start = suffix_of(name)[1:], text[:100_000].lower()
    marked = (kind for kind, tag in tags.items() if "@" in start and re.search(tag, start, re.M))
    return suffix if suffix in tags else next(marked, None)


def is_ucr(text: str) -> bool:
    """Return whether the first lines hold only numbers, of which only the first is like a class."""
    rows: list[list[float]] = []
    for match in islice(re.finditer(r"[^\r\n]+", text), 20):
        check_cells(1, sum(map(match[0].count, ",\t")) + 1)
        try:
            rows.append([float(cell) for cell in _split(match[0], match[0])])
        except ValueError:
            break
    rows = [row for row in rows if row]
    if not rows or not all(len(row) > 1 and row[0].is_integer() for row in rows):
        return False
    first, before, last = ({row[place] for row in rows} for place in (0, -2, -1))
    wavelengths = runs_one_way([row[0] for row in rows]) and min(first) >= 100
    # A few columns beside a counter, a clock or a sensor are a log.
    log = len(rows[0]) < 15 and len(first) > 12
    class_last = all(value.is_integer() for value in last) and 3 * len(last) < len(before)
    return not (wavelengths or log or class_last or looks_like_axis(rows[0], rows[1:]))


def read_ucr(text: str, width: int | None) -> Dataset:
    """Read a case from each line, with its label first unless it has just `width` values."""
    lines = _lines(text, ("#",))
    labelled = bool(lines) and len(_split(lines[0][1], lines[0][1])) != width
    labels, cases = [], []
    for number, line in lines:
        cells = _split(line, lines[0][1])
        labels += [_label(cells[0], number)] if labelled else []
        cases.append([_numbers(cells[labelled:], number)])
    return replace(from_cases(cases, "archive"), labels=np.array(labels) if labels else None)


def read_ts(text: str, roles: Roles) -> Dataset:
    """Read the .ts format of sktime and aeon, with colons between channels and the label last."""
    header, lines = _sections(text)
    tags = {words[0].lower(): words[1:] for words in map(str.split, header)}

    def says(tag: str) -> bool:
        return [word.lower() for word in tags.get(tag, [])[:1]] == ["true"]

    numeric = says("@targetlabel")
    labelled = numeric or says("@classlabel")
    declared = {plain_spelling(word).lower() for word in tags.get("@classlabel", [])[1:]}
    labels, cases = [], list[Any]()
    for number, line in lines:
        if labelled:
            line, _, cell = line.rpartition(":")
            blank = numeric and cell.strip().lower() in ("", "?", "nan")
            labels.append("" if blank else _label(cell, number))
            if not line or (declared and labels[-1].lower() not in declared):
                raise UserError(f"Line {number} does not end in a label that the header declares.")
        if says("@timestamps"):
            cases.append([_pairs(part, number) for part in re.split(r"(?<=\))\s*:", line)])
        else:
            cases.append([_numbers(part.split(","), number) for part in line.split(":")])
    dataset = (
        _on_grid(cases, roles) if says("@timestamps") and cases else from_cases(cases, "archive")
    )
    return replace(
        dataset,
        labels=np.array(labels) if labels else None,
        task="regression" if numeric else "classification",
    )


def _on_grid(cases: Sequence[Sequence[tuple[Floats, Floats]]], roles: Roles) -> Dataset:
    """Put cases on a regular grid, given the times and values of each of their channels."""
    if len({len(case) for case in cases}) > 1:
        raise UserError("The cases have different numbers of channels.")
    times, values = zip(*(pair for case in cases for pair in case), strict=True)
    series = np.repeat(np.arange(len(times)), [len(own) for own in times])
    starts = np.repeat([min(when.min() for when, _ in case) for case in cases], len(cases[0]))
    points = in_order(
        series, np.concatenate(times) - starts[series], [np.concatenate(values)], roles
    )
    return on_grid(points, numbered_ids(len(cases)), replace(roles, layout="archive"))


def _pairs(text: str, line: int) -> tuple[Floats, Floats]:
    """Return the times and values in "(time,value),(time,value)"."""
    pairs = [pair.rpartition(",") for pair in re.split(r"\)\s*,\s*\(", text.strip()[1:-1])]
    times = np.array([_seconds(time.strip(), line) for time, _, _ in pairs])
    return times, _numbers([value for _, _, value in pairs], line)


def _seconds(text: str, line: int) -> float:
    """Return a timestamp as a number, which for a date is its seconds since 1970."""
    if (number := as_number(text)) is not None:
        return number
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise UserError(f"Line {line}: {text[:40]!r} is not a number or an ISO date.") from None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def read_arff(text: str) -> tuple[Dataset | None, dict[str, list[str]], str | None]:
    """Read Weka's format.

    Returns:
        The cases in a relational attribute, or None if there is none; the other attributes as
        columns of text; and the name of the target. That is the attribute called class, label or
        target, or else the last one, unless that continues the numbered attributes before it.
    """
    header, lines = _sections(text)
    names, kinds = _attributes(header)
    rows = {number: cells for number, line in lines if (cells := _cells(line, number, kinds))}
    check_shape(len(rows), 1, len(names))
    columns, dataset = {}, None
    for name, kind, own in zip(names, kinds, zip(*rows.values(), strict=True), strict=True):
        numbered = zip(rows, own, strict=True)
        if kind == ["relational"] and dataset is None:
            cases = [
                [_numbers(_tokens(row), n) for row in cell.split("\n")] for n, cell in numbered
            ]
            dataset = from_cases(cases, "archive")
            continue
        for number, cell in numbered if kind[0] == "{" else ():
            if cell not in ("?", *kind):
                raise UserError(f"Line {number}: the header does not declare the class {cell!r}.")
        columns[name] = ["" if cell == "?" else cell for cell in own]
    named = [name for name in columns if name.lower() in ("class", "label", "target")]
    nominal = [name for name, kind in zip(names, kinds, strict=True) if kind[0] == "{"]
    is_point = len({re.sub(r"[\d.]+", "", name) for name in names[-2:]}) == 1
    last = [] if is_point or names[-1] not in columns else names[-1:]
    return dataset, columns, next(reversed(named or last or nominal), None)


def _tokens(line: str) -> list[str]:
    """Split a line of ARFF into its words, without quotation marks, escapes or comments."""
    if not any(mark in line for mark in "'\"%{"):
        return line.replace(",", " ").split()
    return [
        bare or re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), single or double)
        for single, double, comment, bare in _TOKEN.findall(line)
        if not comment
    ]


def _attributes(header: list[str]) -> tuple[list[str], list[list[str]]]:
    """Return the names and types of the attributes, without those inside a relational one."""
    names, kinds, inside = [], [], False
    for keyword, *words in filter(None, map(_tokens, header)):
        if keyword.lower() == "@end":
            inside = False
        elif keyword.lower() == "@attribute" and len(words) > 1 and not inside:
            names.append(words[0])
            kinds.append([words[1].lower(), *words[2:]])
            inside = kinds[-1] == ["relational"]
    return names, kinds


def _cells(line: str, number: int, kinds: list[list[str]]) -> list[str]:
    """Return an instance's values, without any weight. A sparse one leaves out its zeros."""
    cells = _tokens(line)
    if len(cells) > 3 and cells[-3] == "{" and cells[-1] == "}":
        cells = cells[:-3]
    if line.lstrip().startswith("{"):
        given = dict(zip(cells[1:-1:2], cells[2:-1:2], strict=False))
        zeros = (kind[1] if kind[0] == "{" and len(kind) > 1 else "0" for kind in kinds)
        cells = [given.pop(str(place), zero) for place, zero in enumerate(zeros)] + list(given)
    if cells and len(cells) != len(kinds):
        raise UserError(
            f"Line {number} has {len(cells)} values, but the header declares {len(kinds)}."
        )
    return cells
