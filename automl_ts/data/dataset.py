"""Cases, as every reader gives them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from automl_ts.arrays import Array, Floats, Ints
from automl_ts.data.roles import Roles
from automl_ts.plugin.spec import TaskName


@dataclass(frozen=True)
class Origin:
    """Where data was read from, so that a report can identify it.

    Attributes:
        name: the name of the file or folder, without the folders above it.
        sha256: the file's SHA-256 checksum. A folder's covers the names and bytes of its files.
    """

    name: str
    sha256: str


@dataclass(frozen=True, eq=False)
class Dataset:
    """Labelled or unlabelled cases on one regular axis.

    Attributes:
        values: (cases, channels, time). NaN marks a gap, and fills each case past its length.
        lengths: the number of positions in each case.
        labels: each case's class exactly as given, or for regression its value; or None.
            Several numeric targets have the shape (cases, targets), with NaN for blanks.
        ids: each case's name, as text.
        groups: cases that share a value stay in one fold. None makes each case its own group.
        channels: the channels' names.
        axis: each position's coordinate, in the user's units.
        axis_name: what the axis measures, such as "wavelength" or "position".
        notes: what was inferred or repaired in reading, in sentences for the user.
        roles: how the source was understood.
        task: what the labels ask for.
        axis_unit: the axis's unit, if the source gives it.
        target_names: the name of each target. It is empty if a single target has no name.
        target_units: the unit of each of `target_names`, or "" if unknown. It may be empty.
        covariates: columns that the model uses beside the signal, with one value for each case.
            Numbers are floats with NaN for blanks, and categories are text with "" for blanks.
        metadata: the source's other columns and the levels of its paths, with one value for each
            case: floats, text or `datetime64`. The model never learns from them.
        dropped: the ids of the cases that the user asked to leave out.
        weights: how much each case counts in training and in scores. None counts them alike.
        origin: the file or folder that was read, or None for data from Python.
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
    roles: Roles = field(default_factory=Roles)
    task: TaskName = "classification"
    axis_unit: str = ""
    target_names: tuple[str, ...] = ()
    target_units: tuple[str, ...] = ()
    covariates: Mapping[str, Array] = field(default_factory=dict)
    metadata: Mapping[str, Array] = field(default_factory=dict)
    dropped: tuple[str, ...] = ()
    origin: Origin | None = None
    weights: Floats | None = None

    def __len__(self) -> int:
        return len(self.values)

    @property
    def length(self) -> int:
        """The length of the longest case."""
        return int(self.values.shape[2])

    @property
    def classes(self) -> Array:
        """The distinct labels, sorted. Regression has none."""
        if self.labels is None or self.task == "regression":
            return np.empty(0)
        return np.unique(self.labels)

    @property
    def acquisition(self) -> Ints:
        """The cases in the order in which they were probably measured.

        That is the file's order, except in long tables and folders. There it is the natural order
        of the ids, so that shuffling rows changes nothing.
        """
        if self.roles.layout not in ("long", "folder"):
            return np.arange(len(self))
        ids = self.ids.tolist()
        return np.array(sorted(range(len(ids)), key=lambda case: natural_order(ids[case])))

    def extremes(self) -> tuple[Floats, Floats]:
        """The lowest and highest value of each case and channel; NaN where it has none."""
        return np.fmin.reduce(self.values, axis=2), np.fmax.reduce(self.values, axis=2)

    def take(self, rows: Ints | slice) -> Self:
        """The cases at `rows`."""
        return replace(
            self,
            values=self.values[rows],
            lengths=self.lengths[rows],
            labels=None if self.labels is None else self.labels[rows],
            ids=self.ids[rows],
            groups=None if self.groups is None else self.groups[rows],
            covariates={name: column[rows] for name, column in self.covariates.items()},
            metadata={name: column[rows] for name, column in self.metadata.items()},
            weights=None if self.weights is None else self.weights[rows],
        )

    def noting(self, *notes: str) -> Self:
        """The same cases, with more to tell the user."""
        return replace(self, notes=(*self.notes, *notes))


def natural_order(name: str) -> tuple[list[str | tuple[int, str]], str]:
    """A key that sorts "scan 2" before "scan 10", alike on every platform."""
    parts = re.split(r"([0-9]+)", name.casefold())
    # Numbers are compared by their length and digits, since int() refuses very long ones.
    return [
        (len(part.lstrip("0")), part.lstrip("0")) if place % 2 else part
        for place, part in enumerate(parts)
    ], name
