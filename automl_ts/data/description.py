"""Summarises how a source was understood, for people and as JSON."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from automl_ts.arrays import Floats
from automl_ts.data.dataset import Dataset, Stream
from automl_ts.data.roles import Roles
from automl_ts.data.wording import counted, listed
from automl_ts.plugin.spec import TaskName

_LAYOUTS = {
    "array": "arrays, as in NumPy's or an instrument's file",
    "archive": "archive format, a case on each line",
    "wide": "wide, a case in each row",
    "transposed": "transposed, a case in each column",
    "long": "long, a row for each point of a case",
    "folder": "a folder of recordings or spectra",
    "stream": "a stream, with a target in each row",
}
_STACKED = "wide, one channel of a case in each row"


@dataclass(frozen=True)
class Description:
    """The facts that `inspect` shows.

    Attributes:
        cases: the number of cases, or of a stream's recordings.
        length: the length of the longest.
        shortest: the length of the shortest.
        class_sizes: the number of cases in each of `classes`, or of a stream's rows.
        target_range: the lowest and highest target of a regression, or None.
        target_ranges: where there are several targets, the range of each by its name.
        unlabelled_rows: how many of a stream's rows have no target.
        groups: the number of groups, or None if each case is its own.
        gaps: the number of missing values within the cases' lengths.
        value_range: the lowest and highest value, or None if there is none.
    """

    cases: int
    channels: int
    length: int
    shortest: int
    channel_names: tuple[str, ...]
    task: TaskName
    target_range: tuple[float, float] | None
    target_ranges: dict[str, tuple[float, float]]
    unlabelled_rows: int
    classes: tuple[Any, ...]
    class_sizes: tuple[int, ...]
    groups: int | None
    gaps: int
    cases_with_gaps: int
    axis_name: str
    axis_unit: str
    axis_range: tuple[float, float]
    value_range: tuple[float, float] | None
    roles: Roles
    notes: tuple[str, ...]

    def to_json(self) -> dict[str, Any]:
        """Return the facts as plain values that `json.dumps` takes."""
        return {
            "layout": self.roles.layout,
            **TypeAdapter(type(self)).dump_python(self, mode="json"),
        }

    def short(self) -> str:
        """Return a few lines: the shape, the roles, and what was inferred or repaired."""
        classes = counted(len(self.classes), "class") if self.classes else "no labels"
        if self.target_range:
            classes = f"regression on {self._ranges()}"
        shape = f"{counted(self.cases, self._unit)} × {counted(self.channels, 'channel')}"
        lines = [f"{shape} × {self._points()}, {classes}"]
        if columns := self._columns():
            lines.append("; ".join(f"{role}: {names}" for role, names in columns))
        if self.gaps:
            lines.append(f"Gaps: {self._gaps()}. The model fills them.")
        return "\n".join([*lines, *self.notes])

    def one_line(self) -> str:
        """Return the shape and the target, to tell one reading of a source from another."""
        shape = f"{self.cases:,} × {self.channels:,} × {self._points()}"
        if self.target_range:
            return f"a quantity, {self._ranges()}; {shape}"
        classes = f"{counted(len(self.classes), 'class')} ({listed(self.classes, 3)})"
        return f"{classes if self.classes else 'no labels'}; {shape}"

    def full(self) -> str:
        """Return every fact, one to a line."""
        sizes = [
            f"{name} ({size})" for name, size in zip(self.classes, self.class_sizes, strict=True)
        ]
        more = f" and {len(sizes) - 40:,} more" if len(sizes) > 40 else ""
        first, last = self.axis_range
        is_stacked = self.roles.layout == "wide" and self.roles.channel
        rows = [
            ("layout", _STACKED if is_stacked else _LAYOUTS[self.roles.layout]),
            (f"{self._unit}s", f"{self.cases:,}"),
            ("channels", f"{self.channels:,}"),
            ("length", self._points()),
            ("axis", f"{self.axis_name}, {first:g} to {last:g} {self.axis_unit}"),
            ("values", "{:g} to {:g}".format(*self.value_range) if self.value_range else "none"),
            ("gaps", self._gaps() if self.gaps else "none"),
            ("task", self.task),
            ("target", self._ranges())
            if self.target_range
            else ("classes", ", ".join(sizes[:40]) + more or "none"),
            ("groups", f"{self.groups:,}" if self.groups else "none"),
        ]
        if self.unlabelled_rows:
            rows.insert(-1, ("no label", counted(self.unlabelled_rows, "row")))
        blocks = [
            [f"{name.capitalize():<10} {text}".rstrip() for name, text in block]
            for block in (rows, self._columns(most=40))
        ]
        return "\n\n".join("\n".join(block) for block in (*blocks, self.notes) if block)

    @property
    def _unit(self) -> str:
        return "recording" if self.roles.layout == "stream" else "case"

    def _ranges(self) -> str:
        ranges = self.target_ranges or {"": self.target_range or (0, 0)}
        return ", ".join(
            f"{name} {low:g} to {high:g}".strip() for name, (low, high) in ranges.items()
        )

    def _points(self) -> str:
        longest = counted(self.length, "point")
        return longest if self.shortest == self.length else f"{self.shortest:,} to {longest}"

    def _gaps(self) -> str:
        return f"{counted(self.gaps, 'value')} in {counted(self.cases_with_gaps, self._unit)}"

    def _columns(self, most: int = 8) -> list[tuple[str, str]]:
        roles = self.roles
        single = {
            "label": roles.label,
            "id": roles.id,
            "time": roles.time_column,
            "group": roles.group,
            "covariates": ",".join(roles.covariates) or None,
            "labels": roles.labels,
        }
        columns = [(role, repr(name)) for role, name in single.items() if name is not None]
        if roles.layout == "wide" and len(roles.signal) > 2:
            ends = f"{roles.signal[0]!r} to {roles.signal[-1]!r}"
            columns.append(("signal", f"{ends} ({len(roles.signal):,} columns)"))
        elif roles.signal:
            columns.append(("signal", listed(roles.signal, most)))
        if roles.ignored:
            columns.append(("ignored", listed(roles.ignored, most)))
        return columns


def describe(data: Dataset | Stream) -> Description:
    """Summarise what a Dataset or a Stream holds, and how it was read."""
    if isinstance(data, Stream):
        targets = data.targets
        gaps = np.add.reduceat(np.isnan(data.values).sum(axis=1), data.starts[:-1])
        axis_name = {"row": "row", "number": data.roles.time}.get(data.time_form) or "seconds"
        origin = data.times.min() if data.time_form == "date" else 0.0
        axis, unit = np.array([data.times.min(), data.times.max()]) - origin, ""
        if targets is not None:
            targets = targets[~np.isnan(targets) if data.task == "regression" else targets >= 0]
        unlabelled = 0 if targets is None else len(data) - len(targets)
    else:
        targets, unlabelled = data.labels, 0
        gaps = data.lengths * len(data.channels) - (~np.isnan(data.values)).sum(axis=(1, 2))
        axis, axis_name, unit = data.axis, data.axis_name, data.axis_unit
    numeric = data.task == "regression"
    sizes = [] if targets is None or numeric else np.unique(targets, return_counts=True)[1].tolist()
    return Description(
        cases=len(data.lengths),
        channels=len(data.channels),
        length=int(data.lengths.max()),
        shortest=int(data.lengths.min()),
        channel_names=data.channels,
        task=data.task,
        target_range=_range(targets) if numeric and targets is not None else None,
        target_ranges={
            name: _range(column) or (0, 0)
            for name, column in zip(data.target_names, targets.T, strict=True)
        }
        if isinstance(data, Dataset) and targets is not None and targets.ndim == 2
        else {},
        unlabelled_rows=unlabelled,
        classes=tuple(data.classes.tolist()),
        class_sizes=tuple(sizes),
        groups=None if data.groups is None else len(np.unique(data.groups)),
        gaps=int(gaps.sum()),
        cases_with_gaps=int(np.count_nonzero(gaps)),
        axis_name=axis_name,
        axis_unit=unit,
        axis_range=(float(axis[0]), float(axis[-1])),
        value_range=_range(data.values),
        roles=data.roles,
        notes=data.notes,
    )


def _range(values: Floats) -> tuple[float, float] | None:
    low, high = (float(end.reduce(values, axis=None)) for end in (np.fmin, np.fmax))
    return None if np.isnan(low) else (low, high)
