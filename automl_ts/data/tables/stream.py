"""The stream layout: a log with a target in each row."""

import numpy as np

from automl_ts.arrays import Floats
from automl_ts.data.grid import Points, usual_step
from automl_ts.data.options import Options
from automl_ts.data.roles import Roles
from automl_ts.data.stream import Stream, TimeForm
from automl_ts.data.tables.keys import case_names, combined, first_rows_of
from automl_ts.data.tables.table import Column, Table
from automl_ts.data.tables.times import _nanoseconds
from automl_ts.data.tables.vocabulary import GROUP, ranked
from automl_ts.data.targets import implied_task


def read_stream(
    table: Table,
    key: list[Column],
    time: Column | None,
    label: Column | None,
    signal: dict[Column, Floats],
    options: Options,
) -> Stream:
    """The recordings of a table, in which the rows that share `key` are one."""
    cases = combined(key)
    order = np.argsort(cases, kind="stable")
    starts = np.searchsorted(cases[order], np.arange(cases.max() + 2))
    form: TimeForm = "row" if time is None else "number" if time.is_numeric else "date"
    times: Floats = (np.arange(len(cases)) - starts[cases[order]]).astype(float)
    if time is not None:
        times = (time.numbers() if time.is_numeric else _nanoseconds(time)[0] / 1e9)[order]
    targets, classes, task = None, np.empty(0), options.task or "classification"
    if label is not None:
        codes, texts = label.encoded
        classes = np.unique([text for text in texts if text])
        task = options.task or implied_task(classes.tolist(), len(cases))
        targets = np.where(np.array(texts) == "", -1, np.searchsorted(classes, texts))[codes][order]
        if task == "regression":
            targets, classes = label.numbers()[order], np.empty(0)
    group = None if options.ungrouped else next(iter(ranked(table.columns, GROUP)), None)
    names = tuple(column.name for column in signal)
    return Stream(
        values=np.column_stack(list(signal.values()))[order],
        times=times,
        time_form=form,
        starts=starts,
        ids=case_names(key, cases),
        groups=group.take(first_rows_of(cases)).texts() if group else None,
        targets=targets,
        classes=classes,
        channels=names,
        task=task,
        roles=Roles(
            "stream",
            label=label.name if label else None,
            id=",".join(column.name for column in key),
            time=time.name if time else None,
            group=group.name if group else None,
            signal=names,
            step=usual_step(Points(cases[order], times, [], 0)) or 1.0,
            ungrouped=options.ungrouped,
        ),
    )
