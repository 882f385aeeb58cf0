"""Weka's format: numeric attributes as one channel, or a relational one as several."""

import re
from dataclasses import replace

import numpy as np

from automl_ts.data.archives import label_of, numbers_of
from automl_ts.data.dataset import Dataset
from automl_ts.data.limits import check_shape
from automl_ts.data.series import from_cases
from automl_ts.data.wording import Loss, listed
from automl_ts.errors import UserError

# A quoted text, a comment, a brace, or a bare word. Commas and white space only part them.
_TOKEN = re.compile(r"""'((?:[^'\\]|\\.)*)'|"((?:[^"\\]|\\.)*)"|(%.*)|([{}]|[^\s,{}%]+)""")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}
_NUMERIC = ("numeric", "real", "integer")


def read_arff(text: str) -> Dataset:
    """The instances. The label is the attribute called class, or else the last nominal one."""
    if not (data := re.search(r"^[ \t]*@data\b.*$", text, re.IGNORECASE | re.MULTILINE)):
        raise UserError("It has no @data line.")
    check_shape(max(1, text.count("\n", data.end()) // 2), 1, 1)
    header = text[: data.start()].splitlines()
    names, kinds = _attributes(header)
    label = _label(names, kinds)
    relational = [place for place, kind in enumerate(kinds) if kind == ["relational"]][:1]
    signal = relational or [p for p, kind in enumerate(kinds) if kind[0] in _NUMERIC and p != label]

    labels, cases = [], []
    for number, line in enumerate(text[data.end() :].splitlines(), len(header) + 1):
        if not (cells := _cells(line, number, kinds)):
            continue
        if label is not None:
            labels.append((cells[label], number))
        series = [_tokens(row) for row in cells[signal[0]].split("\n")] if relational else None
        cases.append([numbers_of(row, number) for row in series or [[cells[p] for p in signal]]])
    dataset = from_cases(cases, "archive")
    if unused := [name for place, name in enumerate(names) if place not in {label, *signal}]:
        dataset = dataset.noting(Loss(f"Left out the attributes {listed(unused)}."))
    # Weka marks the labels of cases to predict with "?".
    if label is None or all(cell == "?" for cell, _ in labels):
        return dataset
    if kinds[label][0] in _NUMERIC:
        return replace(dataset, labels=np.array([cell.replace("?", "") for cell, _ in labels]))
    for cell, number in labels:
        if kinds[label][0] == "{" and cell not in ("?", *kinds[label]):
            raise UserError(f"Line {number}: the header does not declare the class {cell!r}.")
    return replace(dataset, labels=np.array([label_of(*pair) for pair in labels]))


def _tokens(line: str) -> list[str]:
    if not any(mark in line for mark in "'\"%{"):
        return line.replace(",", " ").split()
    return [
        bare or re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), single or double)
        for single, double, comment, bare in _TOKEN.findall(line)
        if not comment
    ]


def _attributes(header: list[str]) -> tuple[list[str], list[list[str]]]:
    """The names and types of the attributes, without those inside a relational one."""
    names, kinds, inside = [], [], False
    for keyword, *words in filter(None, map(_tokens, header)):
        if keyword.lower() == "@end":
            inside = False
        elif keyword.lower() == "@attribute" and len(words) > 1 and not inside:
            names.append(words[0])
            kinds.append([words[1].lower(), *words[2:]])
            inside = kinds[-1] == ["relational"]
    return names, kinds


def _label(names: list[str], kinds: list[list[str]]) -> int | None:
    named = [p for p, name in enumerate(names) if name.lower() in ("class", "label", "target")]
    nominal = [place for place, kind in enumerate(kinds) if kind[0] == "{"]
    beside_bag = [len(kinds) - 1] if kinds[:-1] == [["relational"]] else []
    return max(named or nominal or beside_bag, default=None)


def _cells(line: str, number: int, kinds: list[list[str]]) -> list[str]:
    """An instance's values, without any weight. A sparse one leaves out its zeros."""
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
