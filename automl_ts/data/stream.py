"""Continuous logs, which have a target for each row and are not yet cut into cases."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self, TypeAlias

import numpy as np

from automl_ts.arrays import Array, Floats, Ints
from automl_ts.data.dataset import Dataset, Origin, numbered_channels
from automl_ts.data.questions import Question
from automl_ts.data.roles import Roles
from automl_ts.errors import UserError
from automl_ts.plugin.spec import TaskName

TimeForm: TypeAlias = Literal["row", "number", "date", "clock"]


@dataclass(frozen=True, eq=False)
class Stream:
    """One or more recordings end to end, with the rows of the file and on no grid.

    Attributes:
        values: (rows, channels). NaN marks a gap.
        times: each row's time, which may repeat, jump or step back.
        time_form: what `times` are: row numbers from 0 within each recording, the file's own
            numbers, seconds since 1970 for dates, or seconds since the first midnight for a clock.
        starts: the first row of each recording, and then the number of rows.
        ids: each recording's name, as text.
        groups: recordings that share a value stay in one fold. None if there are no groups.
        targets: each row's index in `classes`, or -1 where it is unlabelled. For regression,
            its value or NaN. None if no row is labelled.
        classes: the distinct labels, sorted. Empty for regression.
        channels: the channels' names.
        task: what the targets ask for.
        notes: what was inferred or repaired in reading, in sentences for the user.
        roles: how the source was understood. Its `step` is the usual spacing of `times`.
        sources: each row's place in the source, if interleaved or unsorted rows were moved.
        time_values: each row's time exactly as the source has it, in the order of `values`. It is
            a pandas array: of text for dates and clock times in a text file, of numbers, or of
            dates with their zone. Index it with row numbers. None if there is no time column.
        metadata: the source's other columns and the levels of its paths that have one value for
            each recording: floats, text or `datetime64`. The model never learns from them.
        row_metadata: the other columns that vary within a recording, with one value for each row.
        target_units: the unit of a numeric target, if its name gives one.
        dropped: the ids of the recordings that the user asked to leave out.
        origin: the file or folder that was read, or None for data from Python.
        question: the question to answer before fitting, if the source has rival targets.
    """

    values: Floats
    times: Floats
    time_form: TimeForm
    starts: Ints
    ids: Array
    groups: Array | None
    targets: Array | None
    classes: Array
    channels: tuple[str, ...]
    roles: Roles
    task: TaskName = "classification"
    notes: tuple[str, ...] = ()
    sources: Ints | None = None
    time_values: Any = None
    metadata: Mapping[str, Array] = field(default_factory=dict)
    row_metadata: Mapping[str, Array] = field(default_factory=dict)
    target_units: tuple[str, ...] = ()
    dropped: tuple[str, ...] = ()
    origin: Origin | None = None
    question: Question | None = None

    def __len__(self) -> int:
        return len(self.values)

    @classmethod
    def of(cls, recordings: Dataset) -> Self:
        """Join whole recordings end to end, giving each row its recording's target."""
        lengths, labels, step = recordings.lengths, recordings.labels, recordings.roles.step
        if labels is not None and recordings.task == "classification":
            labels = np.searchsorted(recordings.classes, labels)
        inside = np.arange(recordings.length) < lengths[:, np.newaxis]
        return cls(
            values=recordings.values.transpose(0, 2, 1)[inside],
            times=np.nonzero(inside)[1] * (step or 1.0),
            time_form="row" if step is None else "number",
            starts=np.r_[0, np.cumsum(lengths)],
            ids=recordings.ids,
            groups=recordings.groups,
            targets=None if labels is None else np.repeat(labels, lengths),
            classes=recordings.classes,
            channels=recordings.channels,
            roles=replace(recordings.roles, layout="stream", step=step or 1.0),
            task=recordings.task,
            notes=recordings.notes,
            metadata=recordings.metadata,
            target_units=recordings.target_units,
            dropped=recordings.dropped,
        )

    @classmethod
    def of_rows(cls, values: Floats, roles: Roles) -> Self:
        """Make one unlabelled recording from (rows, channels), or from a single channel's rows."""
        if values.ndim not in (1, 2) or np.isinf(values).any():
            raise UserError("A log must be (rows, channels) of finite numbers, or NaN for gaps.")
        values = values if values.ndim == 2 else values[:, np.newaxis]
        return cls(
            values=values,
            times=np.arange(len(values), dtype=np.float64),
            time_form="row",
            starts=np.array([0, len(values)]),
            ids=np.array(["1"]),
            groups=None,
            targets=None,
            classes=np.empty(0),
            channels=numbered_channels(values.shape[1]),
            roles=replace(roles, time=None, step=1.0),
        )

    def source_order(self) -> Ints:
        """Return the indices of the rows in the order in which the source had them."""
        return np.arange(len(self)) if self.sources is None else np.argsort(self.sources)

    def labelled(self) -> tuple[Ints, Array]:
        """Return the indices of the rows that have a label, and those labels."""
        targets: Array = np.empty(0, int) if self.targets is None else self.targets
        if not len(self.classes):
            return np.flatnonzero(~np.isnan(targets)), targets[~np.isnan(targets)]
        return np.flatnonzero(targets >= 0), self.classes[targets[targets >= 0]]

    def noting(self, *notes: str) -> Self:
        """Return the same rows with more notes for the user."""
        return replace(self, notes=(*self.notes, *notes))


def has_few_long_recordings(labels: Array | None, lengths: Ints) -> bool:
    """Return whether each class has too few recordings to validate, but long ones."""
    if labels is None or labels.dtype.kind == "f":
        return False
    sizes = np.unique(labels, return_counts=True)[1]
    return bool(len(sizes) > 1 and np.median(lengths) >= {1: 100, 2: 500}.get(sizes.max(), np.inf))
