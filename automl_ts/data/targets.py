"""Whether a target is a class or a quantity, and whether it can be learnt."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from automl_ts.arrays import Array, Floats
from automl_ts.data.dataset import Dataset
from automl_ts.data.labels import as_number, one_for_each_case
from automl_ts.data.stream import Stream
from automl_ts.data.wording import Loss, counted, listed
from automl_ts.errors import UserError
from automl_ts.plugin.spec import TaskName

# With more distinct values than this, numbers that hardly repeat are a quantity.
_FEW_WHOLE = 20
_FEW_FRACTIONS = 5


def implied_task(distinct: Sequence[Any], count: int) -> TaskName:
    """The task that a target asks for, going by its distinct values among `count`."""
    numbers = [number for value in distinct if (number := _quantity(value)) is not None]
    # A few words among many numbers, such as "n.d.", are mistakes in a quantity.
    if len(numbers) < 0.9 * len(distinct):
        return "classification"
    if all(number.is_integer() for number in numbers):
        continuous = len(numbers) > max(_FEW_WHOLE, min(count / 2, 1000))
    else:
        continuous = len(numbers) > min(_FEW_FRACTIONS, max(2, count / 2))
    return "regression" if continuous else "classification"


def _quantity(value: Any) -> float | None:
    return as_number(str(value).replace(",", "."))


def other_reading(classes: Array) -> list[str]:
    """A note, if classes that were inferred could as well be a quantity."""
    if len(classes) < 3 or any(_quantity(name) is None for name in classes.tolist()):
        return []
    return [
        f"The target's {len(classes):,} numbers are read as classes. "
        "If they are a quantity, pass --task regression."
    ]


def targets_from_python(y: Any, cases: int, task: TaskName | None) -> tuple[Array, TaskName]:
    """Targets that keep their type, and their task. By default, fractions are a quantity."""
    if np.ndim(y) == 2 and np.shape(y)[1] > 1 and task != "classification":
        columns = np.asarray(y).T
        labels = [one_for_each_case(column, cases, "y", gaps=True) for column in columns]
        return np.column_stack(labels), "regression"
    labels = one_for_each_case(y, cases, "y", gaps=True)
    fractions = labels.dtype.kind == "f" and bool(np.any(labels % 1 > 0))
    if task == "regression" or (task is None and fractions):
        return labels, "regression"
    if fractions:
        raise UserError("Unknown label type: y is continuous, which calls for regression.")
    return one_for_each_case(y, cases, "y"), "classification"


def with_task(dataset: Dataset, task: TaskName) -> Dataset:
    """The cases with labels that suit a task."""
    labels = dataset.labels
    if labels is not None and task == "regression":
        labels = _quantities(labels)
    elif labels is not None and labels.dtype.kind == "U" and (labels == "").any():
        raise UserError(f"Case {np.argmax(labels == '') + 1} has no label. Fill it in, or drop it.")
    return replace(dataset, labels=labels, task=task)


def _quantities(labels: Array) -> Floats:
    try:
        return (
            np.where(labels == "", "nan", labels) if labels.dtype.kind == "U" else labels
        ).astype(np.float64)
    except ValueError as error:
        raise UserError(f"Regression needs numbers as its target: {error}.") from None


def with_targets_only(dataset: Dataset) -> Dataset:
    """Leave out the cases whose numeric target is blank."""
    if dataset.labels is None or dataset.task != "regression":
        return dataset
    blank = np.isnan(dataset.labels).reshape(len(dataset), -1).all(axis=1)
    if blank.all():
        return replace(dataset, labels=None)
    if not blank.any():
        return dataset
    cases = counted(int(blank.sum()), "case")
    note = Loss(f"Left out {cases} with a blank target: {listed(dataset.ids[blank])}.")
    return dataset.take(np.flatnonzero(~blank)).noting(note)


def require_labels(data: Dataset | Stream) -> None:
    """Refuse data that a model cannot learn from."""
    roles = data.roles
    targets = data.targets if isinstance(data, Stream) else data.labels
    if targets is None:
        choices = "".join(f"{line}\n" for line in roles.candidates)
        raise UserError(
            "The data has no labels. "
            + (f"Choose:\n{choices}Or give" if choices else "Name their column with --label, give")
            + " a table of ids and labels with --labels, or find them in the names of cases or "
            'files with --names, as in "{label}_*". From Python, pass y.'
        )
    source = f"column {roles.label!r}" if roles.label else "the labels"
    if data.task == "regression":
        if np.nanmin(targets) == np.nanmax(targets):
            raise UserError(
                f"Every value of {source} is {np.nanmin(targets):g}: nothing varies. "
                "Regression needs more than one sample, with different values."
            )
    elif len(data.classes) < 2:
        raise UserError(
            f"There is only one class in {source}, {data.classes.tolist()[0]!r}. "
            "A classifier needs two or more."
        )
