"""Checks and repairs of labels and groups."""

import math
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from automl_ts.arrays import Array
from automl_ts.data.dataset import Dataset
from automl_ts.data.wording import Loss, counted
from automl_ts.errors import UserError

# A spelling is a slip when another one, which differs only in case, is this much more common.
_SLIP_RATIO = 3


def one_for_each_case(values: Any, cases: int, name: str, *, gaps: bool = False) -> Array:
    """Labels or groups from Python, as an array that keeps their type and value.

    With `gaps`, a missing number becomes NaN.
    """
    array = np.asarray(values)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.shape != (cases,):
        raise UserError(f"There are {counted(cases, 'case')}, but {name} has shape {array.shape}.")
    # numpy would turn the 1 of [1, "a"] into text.
    items = values if isinstance(values, list | tuple) and np.ndim(values) == 1 else array.tolist()
    if gaps and any(map(_is_missing, items)) and not any(isinstance(item, str) for item in items):
        return np.array([math.nan if _is_missing(item) else item for item in items])
    for number, item in enumerate(items, 1):
        if _is_missing(item):
            raise UserError(f"Case {number} has {item!r} in {name}. Fill it in, or drop the case.")
    if len({isinstance(item, str) for item in items}) > 1:
        raise UserError(f"There are both text and numbers in {name}. Use one kind.")
    if array.dtype == object:
        array = np.array(items)
        if array.dtype == object or array.ndim != 1:
            raise UserError(f"Unknown label type in {name}. Use text, integers or booleans.")
    return array


def covariates_from_python(covariates: Any, cases: int) -> dict[str, Array]:
    """Convert a DataFrame, a dict of columns or a 2-D array to columns of floats or of text."""
    if not hasattr(covariates, "items"):
        table = np.asarray(covariates, dtype=object)
        columns = table.reshape(len(table), -1).T
        covariates = {f"covariate {number}": column for number, column in enumerate(columns, 1)}
    converted = {}
    for name, column in covariates.items():
        items = np.asarray(column, dtype=object)
        if items.shape != (cases,):
            raise UserError(
                f"There are {counted(cases, 'case')}, but the covariate {name!r} has the shape "
                f"{items.shape}."
            )
        if any(isinstance(item, str) for item in items):
            converted[str(name)] = np.array(["" if _is_missing(x) else str(x) for x in items])
        else:
            converted[str(name)] = np.array([np.nan if _is_missing(x) else x for x in items], float)
    return converted


def _is_missing(item: Any) -> bool:
    if isinstance(item, float):
        return not math.isfinite(item)
    return item is None or type(item).__name__ in ("NAType", "NaTType")


def as_number(text: Any) -> float | None:
    """The finite number that `text` spells, if it spells one."""
    try:
        number = float(text)
    except (TypeError, ValueError):
        return None
    return number if math.isfinite(number) else None


def plain_spelling(label: str) -> str:
    """An archive's "1.0000000e+00" as "1"; any other label as it is."""
    number = as_number(label)
    if number is not None and number.is_integer() and ("." in label or "e+" in label.lower()):
        return str(int(number))
    return label


def folded(label: str) -> str:
    """What is left of a label without its letter case, spacing and closing full stop."""
    return " ".join(unicodedata.normalize("NFKC", label).split()).casefold().removesuffix(".")


def unify_spellings(dataset: Dataset) -> Dataset:
    """Merge labels that differ only in spaces, or in case where one spelling is rare."""
    if dataset.labels is None or dataset.labels.dtype.kind != "U":
        return dataset
    repaired, notes = repaired_spellings(Counter(dataset.labels.tolist()))
    if not notes:
        return dataset
    labels = np.array([repaired[label] for label in dataset.labels.tolist()])
    return replace(dataset, labels=labels).noting(*notes)


def repaired_spellings(written: Mapping[str, int]) -> tuple[dict[str, str], list[str]]:
    """How to read each label, given how often it is written, and a note if any changes."""
    families: dict[str, Counter[str]] = defaultdict(Counter)
    for label, count in written.items():
        families[folded(label)][label.strip()] += count
    repaired = {}
    for label in written:
        family = families[folded(label)]
        usual = max(sorted(family), key=family.__getitem__)
        count = family[label.strip()]
        slip = family[usual] >= _SLIP_RATIO * count or (count == 1 and family[usual] > 1)
        repaired[label] = usual if slip else label.strip()
    changes = [f"{old!r} as {new!r}" for old, new in repaired.items() if old != new]
    return repaired, [Loss(f"Read the label {', '.join(changes[:6])}.")] if changes else []


def spell_as(labels: Array, classes: Iterable[Any]) -> Array:
    """A new file's labels as the training classes that they spell, where there is just one."""
    exact = {str(known): known for known in classes}
    loose = defaultdict(list)
    for text, known in exact.items():
        loose[folded(plain_spelling(text))].append(known)

    def match(label: Any) -> Any:
        text = str(label) if str(label) in exact else str(label).strip()
        near = loose.get(folded(plain_spelling(text)), [])
        return exact.get(text, near[0] if len(near) == 1 else text)

    distinct, codes = np.unique(labels, return_inverse=True)
    matched = [match(label) for label in distinct.tolist()]
    if len({isinstance(label, str) for label in matched}) > 1:
        # A class unseen in training must not turn the known numbers into text.
        matched = [as_number(label) for label in matched]
        if None in matched:
            return labels
    return np.array(matched)[codes]
