"""Cases, as every reader gives them."""

from dataclasses import dataclass, replace
from typing import Literal, Self, TypeAlias

import numpy as np

from automl_ts.arrays import Array, Floats, Ints

Layout: TypeAlias = Literal["array", "archive", "wide", "transposed", "long", "folder"]


@dataclass(frozen=True)
class Roles:
    """How a source was understood, which is how new files will be read.

    Attributes:
        layout: where the cases lie in the source.
        label: the column of classes.
        id: the column that names cases.
        time: the column that orders a case's rows.
        group: the column whose values keep cases together.
        signal: the columns that hold values: positions if wide, channels if long.
        ignored: the columns that play no part.
        step: the spacing of the grid that timestamps were put on.
    """

    layout: Layout = "array"
    label: str | None = None
    id: str | None = None
    time: str | None = None
    group: str | None = None
    signal: tuple[str, ...] = ()
    ignored: tuple[str, ...] = ()
    step: float | None = None


@dataclass(frozen=True, eq=False)
class Dataset:
    """Labelled or unlabelled cases on one regular axis.

    Attributes:
        values: (cases, channels, time). NaN marks a gap, and fills each case past its length.
        lengths: the number of positions in each case.
        labels: each case's class exactly as given, or None.
        ids: each case's name, as text.
        groups: cases that share a value stay in one fold. None makes each case its own group.
        channels: the channels' names.
        axis: each position's coordinate, in the user's units.
        axis_name: what the axis measures, such as "wavelength" or "position".
        notes: what was inferred or repaired in reading, in sentences for the user.
        roles: how the source was understood.
    """

    values: Floats
    lengths: Ints
    labels: Array | None
    ids: Array
    groups: Array | None
    channels: tuple[str, ...]
    axis: Floats
    axis_name: str = "position"
    notes: tuple[str, ...] = ()
    roles: Roles = Roles()

    def __len__(self) -> int:
        return len(self.values)

    @property
    def length(self) -> int:
        """The length of the longest case."""
        return int(self.values.shape[2])

    @property
    def classes(self) -> Array:
        """The distinct labels, sorted."""
        return np.empty(0) if self.labels is None else np.unique(self.labels)

    def take(self, rows: Ints | slice) -> Self:
        """The cases at `rows`."""
        return replace(
            self,
            values=self.values[rows],
            lengths=self.lengths[rows],
            labels=None if self.labels is None else self.labels[rows],
            ids=self.ids[rows],
            groups=None if self.groups is None else self.groups[rows],
        )

    def noting(self, *notes: str) -> Self:
        """The same cases, with more to tell the user."""
        return replace(self, notes=(*self.notes, *notes))
