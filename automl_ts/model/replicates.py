"""One answer for the replicates of each sample."""

from typing import Any

import numpy as np

from automl_ts.arrays import Floats
from automl_ts.data import Dataset
from automl_ts.errors import UserError
from automl_ts.model.novelty.assessment import OK, Assessment
from automl_ts.validation import Task

DISAGREE = "replicates_disagree"


def group_table(
    data: Dataset, task: Task, outputs: Floats, assessment: Assessment
) -> dict[str, list[Any]]:
    """Each group's mean answer and its most novel case's marks, in the order of the data."""
    if data.groups is None and data.roles.id is None:
        raise UserError(
            "This data does not say which cases belong to one sample. Give it the group or id "
            "column that the training data had; in Python, pass as_dataset(X, groups=...)."
        )
    names = data.ids if data.groups is None else data.groups
    _, firsts, codes = np.unique(names, return_index=True, return_inverse=True)
    codes = np.argsort(np.argsort(firsts))[codes]
    sizes = np.bincount(codes)
    means = np.column_stack([np.bincount(codes, column) / sizes for column in outputs.T])
    agreeing = np.bincount(codes, task.agrees(outputs, means[codes])).astype(int)
    marks = assessment.columns(np.lexsort((assessment.novelty, codes))[sizes.cumsum() - 1])
    for group in np.flatnonzero(agreeing < sizes):
        if marks["status"][group] == OK:
            marks["status"][group] = DISAGREE
            marks["reason"][group] = f"{agreeing[group]} of its {sizes[group]} cases agree"
    ids = names[np.sort(firsts)].tolist()
    return {"id": ids, **task.columns(means), "cases": sizes.tolist(), **marks}
