"""The text formats of the UCR and UEA archives: label-first rows, and .ts."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from itertools import islice
from typing import Any

import numpy as np

from automl_ts.arrays import Floats
from automl_ts.data.axis import looks_like_axis, runs_one_way
from automl_ts.data.dataset import Dataset
from automl_ts.data.grid import from_timed_cases
from automl_ts.data.labels import as_number, plain_spelling
from automl_ts.data.limits import MAX_LENGTH, check_cells, check_shape
from automl_ts.data.options import Options
from automl_ts.data.series import from_cases
from automl_ts.errors import UserError


def _lines(text: str, comments: tuple[str, ...]) -> Iterator[tuple[int, str]]:
    # Before the lines are split. Blank ones and comments may be as many again as the cases.
    check_shape(max(1, text.count("\n") // 2), 1, 1)
    for number, line in enumerate(text.splitlines(), 1):
        if line.strip() and not line.lstrip().startswith(comments):
            yield number, line.strip(" ")


def numbers_of(cells: Sequence[str], line: int) -> Floats:
    """A line's values, with NaN for the gaps."""
    try:
        values = np.array(cells, dtype=np.float64)
    except ValueError:
        values = np.array([_number(cell, line, place) for place, cell in enumerate(cells, 1)])
    if np.isinf(values).any():
        _number("inf", line, int(np.isinf(values).argmax()) + 1)
    return values


def _number(cell: str, line: int, place: int) -> float:
    if cell.strip().lower() in ("", "?", "nan", "na"):
        return np.nan
    if (number := as_number(cell)) is None:
        raise UserError(
            f"Line {line}, value {place}: {cell[:40]!r} is not a finite number. "
            "Correct it, or write NaN for a gap."
        )
    return number


def label_of(cell: str, line: int) -> str:
    """A line's class."""
    if cell.strip().lower() in ("", "?", "nan"):
        raise UserError(f"Line {line} has no label. Fill it in, or remove the line.")
    return plain_spelling(cell.strip())


def _labelled(dataset: Dataset, labels: list[str]) -> Dataset:
    return replace(dataset, labels=np.array(labels)) if labels else dataset


def _separator(line: str) -> str | None:
    return next((mark for mark in "\t," if mark in line), None)


def is_ucr(text: str) -> bool:
    """Whether the first lines hold only numbers, with an integer first that is no coordinate."""
    rows: list[list[float]] = []
    for match in islice(re.finditer(r"[^\r\n]+", text), 20):
        if len(match[0]) > MAX_LENGTH:
            check_cells(1, sum(map(match[0].count, ",\t")) + 1)
        cells = match[0].rstrip(",\t ").split(_separator(match[0]))
        try:
            rows.append([float(cell) for cell in cells])
        except ValueError:
            break
    rows = [row for row in rows if row]
    if not rows or not all(len(row) > 1 and row[0].is_integer() for row in rows):
        return False
    first = [row[0] for row in rows]
    wavelengths = runs_one_way(first) and min(first) >= 100
    # A few columns beside a counter, a clock or a sensor are a log.
    log = len(rows[0]) < 15 and len(set(first)) > 12
    return not (wavelengths or log or looks_like_axis(rows[0], rows[1:]))


def read_ucr(text: str, options: Options) -> Dataset:
    """A case on each line, with its label first, between tabs, commas or spaces."""
    lines = list(_lines(text, ("#",)))
    separator = _separator(lines[0][1])
    rows = ((number, line.rstrip(",\t").split(separator)) for number, line in lines)
    # A model's new cases may come without their labels.
    labelled = len(lines[0][1].rstrip(",\t").split(separator)) != options.width
    labels, cases = [], []
    for number, cells in rows:
        if labelled:
            labels.append(label_of(cells[0], number))
        cases.append([numbers_of(cells[labelled:], number)])
    dataset = _labelled(from_cases(cases, "archive"), labels)
    if labelled and separator != "\t" and not options.from_model:
        return dataset.noting("There is no header, so the first column is read as the label.")
    return dataset


def _sections(text: str) -> tuple[list[str], list[tuple[int, str]]]:
    """The lines before @data, and the numbered lines after it."""
    lines = [(number, line.strip()) for number, line in _lines(text, ("#", "%"))]
    for index, (_, line) in enumerate(lines):
        if line.lower() == "@data":
            return [line for _, line in lines[:index]], lines[index + 1 :]
    raise UserError("It has no @data line.")


def read_ts(text: str, step: float | None) -> Dataset:
    """The .ts format of sktime and aeon: colons between channels, and the label last."""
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
            labels.append("" if blank else label_of(cell, number))
            if not line or (declared and labels[-1].lower() not in declared):
                raise UserError(f"Line {number} does not end in a label that the header declares.")
        if says("@timestamps"):
            cases.append([_pairs(part, number) for part in re.split(r"(?<=\))\s*:", line)])
        else:
            cases.append([numbers_of(part.split(","), number) for part in line.split(":")])
    timed = says("@timestamps") and cases
    dataset = _labelled(
        from_timed_cases(cases, step) if timed else from_cases(cases, "archive"), labels
    )
    return replace(dataset, task="regression") if numeric else dataset


def _pairs(text: str, line: int) -> tuple[Floats, Floats]:
    """The times and values of "(time,value),(time,value)"."""
    pairs = [pair.rpartition(",") for pair in re.split(r"\)\s*,\s*\(", text.strip()[1:-1])]
    times = np.array([_seconds(time.strip(), line) for time, _, _ in pairs])
    return times, numbers_of([value for _, _, value in pairs], line)


def _seconds(text: str, line: int) -> float:
    if (number := as_number(text)) is not None:
        return number
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise UserError(f"Line {line}: {text[:40]!r} is not a number or an ISO date.") from None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
