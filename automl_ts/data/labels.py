"""Checks on targets and groups: their task, their spellings, and whether they can be learnt."""

import math
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from automl_ts.arrays import Array
from automl_ts.data.dataset import Dataset, Stream
from automl_ts.data.wording import Loss, counted, listed
from automl_ts.errors import UserError
from automl_ts.plugin.spec import TaskName
from automl_ts.plugin.splits import merge_groups

# With more distinct values than these, numbers that hardly repeat are a quantity.
_FEW_WHOLE, _FEW_FRACTIONS = 20, 5


def as_number(text: Any) -> float | None:
    """Return the finite number that `text` spells, or None."""
    try:
        number = float(text)
    except (TypeError, ValueError):
        return None
    return number if math.isfinite(number) else None


def implied_task(numbers: Sequence[float], count: int) -> TaskName:
    """Return the task that `count` numeric targets suggest, given their distinct values."""
    whole = all(number.is_integer() for number in numbers)
    most = (
        max(_FEW_WHOLE, min(count / 2, 1000)) if whole else min(_FEW_FRACTIONS, max(2, count / 2))
    )
    return "regression" if len(numbers) > most else "classification"


def plain_spelling(label: str) -> str:
    """Return an archive's "1.0000000e+00" as "1", and any other label as it is."""
    number = as_number(label)
    is_padded = "." in label or "e+" in label.lower()
    return str(int(number)) if number is not None and number.is_integer() and is_padded else label


def folded(label: str) -> str:
    """Return a label without its letter case, extra spaces and closing full stop."""
    return " ".join(unicodedata.normalize("NFKC", label).split()).casefold().removesuffix(".")


def group_key(name: str) -> str:
    """Return an id or a group's name without its letter case and spaces."""
    return "".join(name.split()).casefold()


def typing_slips(counts: Mapping[str, int]) -> tuple[tuple[str, str], ...]:
    """Pair each rare spelling of a word with the usual one, given how often each label occurs.

    Short symbols are left alone: "aa" and "AA" are two genotypes, and "Co" is not "CO".
    """
    usual = {folded(label): label for label in sorted(counts, key=counts.__getitem__)}
    return tuple(
        (label, usual[key])
        for label, count in counts.items()
        if len(set(filter(str.isalpha, key := folded(label)))) >= 3
        and 3 * count <= counts[usual[key]]
    )


def spell_as(labels: Array, classes: Iterable[Any]) -> Array:
    """Return a new file's labels as the training classes that they spell, where just one fits."""
    exact = {str(known): known for known in classes}
    loose = defaultdict(list)
    for text, known in exact.items():
        loose[folded(plain_spelling(text))].append(known)

    def match(label: str) -> Any:
        near = loose.get(folded(plain_spelling(label)), [])
        return exact.get(label, near[0] if len(near) == 1 else label.strip())

    distinct, codes = np.unique(labels, return_inverse=True)
    matched = [match(label) for label in distinct.tolist()]
    if len({isinstance(label, str) for label in matched}) > 1:
        # A class unseen in training must not turn the known numbers into text.
        matched = [as_number(label) for label in matched]
    return labels if None in matched else np.array(matched)[codes]


def with_task(dataset: Dataset, task: TaskName) -> Dataset:
    """Return the cases with labels that suit a task: floats, if it is regression."""
    labels = dataset.labels
    if labels is not None and task == "regression":
        try:
            filled = np.where(labels == "", "nan", labels) if labels.dtype.kind == "U" else labels
            labels = filled.astype(np.float64)
        except ValueError as error:
            raise UserError(f"Regression needs numbers as its target: {error}.") from None
    return replace(dataset, labels=labels, task=task)


def with_targets_only(dataset: Dataset) -> Dataset:
    """Leave out the cases that have no target at all."""
    if (labels := dataset.labels) is None or (
        dataset.task != "regression" and labels.dtype.kind != "U"
    ):
        return dataset
    blank = (
        (labels == "" if labels.dtype.kind == "U" else np.isnan(labels))
        .reshape(len(labels), -1)
        .all(axis=1)
    )
    if blank.all() or not blank.any():
        return replace(dataset, labels=None) if blank.all() else dataset
    cases = counted(int(blank.sum()), "case")
    note = Loss(f"Left out {cases} with a blank target: {listed(dataset.ids[blank])}.")
    return dataset.take(np.flatnonzero(~blank)).noting(note)


def require_labels(data: Dataset | Stream) -> None:
    """Refuse data that a model cannot learn from. If it has rival targets, raise its `Question`."""
    targets = data.targets if isinstance(data, Stream) else data.labels
    if targets is None:
        raise data.question or UserError(
            "The data has no labels. Name their column with --label, give a table of ids and "
            "labels with --labels, or find them in the names of cases or files with --names, as in "
            '"{label}_*". From Python, pass y.'
        )
    source = f"column {data.roles.label!r}" if data.roles.label else "the labels"
    if data.task == "regression" and np.nanmin(targets) == np.nanmax(targets):
        raise UserError(
            f"Every value of {source} is {np.nanmin(targets):g}: nothing varies. "
            "Regression needs more than one sample, with different values."
        )
    if data.task != "regression" and len(data.classes) < 2:
        raise UserError(
            f"There is only one class in {source}, {data.classes.tolist()[0]!r}. "
            "A classifier needs two or more."
        )


def linked(columns: Sequence[Array]) -> tuple[Array, list[str]]:
    """Return groups that join the cases which share a value in any column, and notes for the user.

    Names that differ only in letter case or spaces are one. Each group is named as its first case
    is in the first column.
    """
    spelt, notes = [_one_spelling(names) for names in columns], list[str]()
    for written, names in zip(columns, spelt, strict=True):
        if (changed := written != names).any():
            example = f"{str(written[changed][0])!r} and {str(names[changed][0])!r}"
            notes.append(
                Loss(f"Merged groups that differ only in case or spaces, such as {example}.")
            )
    if len(spelt) == 1:
        return spelt[0], notes
    groups = merge_groups(*spelt)
    return spelt[0][np.unique(groups, return_index=True)[1][groups]], notes


def _one_spelling(names: Array) -> Array:
    """Return each name in the commonest of the spellings that share its `group_key`."""
    if names.dtype.kind != "U":
        return names
    distinct, codes, counts = np.unique(names, return_inverse=True, return_counts=True)
    usual = {group_key(name): name for name in distinct[np.argsort(-counts, kind="stable")][::-1]}
    return np.asarray(np.array([usual[group_key(name)] for name in distinct])[codes])


def with_bound_ids(dataset: Dataset) -> Dataset:
    """Put the cases that share an id in one group, and spell each group's name in one way."""
    if dataset.roles.ungrouped:
        return replace(dataset, groups=None)
    if dataset.groups is not None:
        groups, notes = linked([dataset.groups])
        dataset = replace(dataset, groups=groups).noting(*notes)
    if not 1 < len(set(map(group_key, dataset.ids.tolist()))) < len(dataset):
        return dataset
    groups = linked([names for names in (dataset.groups, dataset.ids) if names is not None])[0]
    count = len(np.unique(groups))
    if dataset.groups is not None and count in (1, len(np.unique(dataset.groups))):
        return dataset
    return replace(dataset, groups=groups).noting(
        f"Cases with the same id stay in one fold ({counted(count, 'group')}). "
        "--group none turns that off."
    )
