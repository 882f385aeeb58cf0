"""How a source was understood, for people and for JSON."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from automl_ts.data.dataset import Dataset, Roles
from automl_ts.data.wording import counted, listed

_LAYOUTS = {
    "array": "an array",
    "archive": "archive format, a case on each line",
    "wide": "wide, a case in each row",
    "transposed": "transposed, a case in each column",
    "long": "long, a row for each point of a case",
    "folder": "a folder, a case in each file",
}


@dataclass(frozen=True)
class Description:
    """The facts that `inspect` shows.

    Attributes:
        length: the length of the longest case.
        shortest: the length of the shortest.
        class_sizes: the number of cases in each of `classes`.
        groups: the number of groups, or None if each case is its own.
        gaps: the number of missing values within the cases' lengths.
        value_range: the lowest and highest value, or None if there is none.
    """

    cases: int
    channels: int
    length: int
    shortest: int
    channel_names: tuple[str, ...]
    classes: tuple[Any, ...]
    class_sizes: tuple[int, ...]
    groups: int | None
    gaps: int
    cases_with_gaps: int
    axis_name: str
    axis_range: tuple[float, float]
    value_range: tuple[float, float] | None
    roles: Roles
    notes: tuple[str, ...]

    def to_json(self) -> dict[str, Any]:
        """The same facts, as plain values that `json.dumps` takes."""
        facts = asdict(self, dict_factory=_with_lists)
        return {"layout": self.roles.layout, **facts}

    def short(self) -> str:
        """A few lines: the shape, the roles, and what was inferred or repaired."""
        classes = counted(len(self.classes), "class") if self.classes else "no labels"
        shape = f"{counted(self.cases, 'case')} × {counted(self.channels, 'channel')}"
        lines = [f"{shape} × {self._points()}, {classes}"]
        if columns := self._columns():
            lines.append("; ".join(f"{role}: {names}" for role, names in columns))
        if self.gaps:
            lines.append(f"Gaps: {self._gaps()}. The model fills them.")
        return "\n".join([*lines, *self.notes])

    def full(self) -> str:
        """Every fact, one to a line."""
        sizes = [
            f"{name} ({size})" for name, size in zip(self.classes, self.class_sizes, strict=True)
        ]
        more = f" and {len(sizes) - 40:,} more" if len(sizes) > 40 else ""
        rows = [
            ("layout", _LAYOUTS[self.roles.layout]),
            ("cases", f"{self.cases:,}"),
            ("channels", f"{self.channels:,}"),
            ("length", self._points()),
            ("axis", "{}, {:g} to {:g}".format(self.axis_name, *self.axis_range)),
            ("values", "{:g} to {:g}".format(*self.value_range) if self.value_range else "none"),
            ("gaps", self._gaps() if self.gaps else "none"),
            ("classes", ", ".join(sizes[:40]) + more or "none"),
            ("groups", f"{self.groups:,}" if self.groups else "none"),
        ]
        blocks = [
            [f"{name.capitalize():<10}{text}" for name, text in block]
            for block in (rows, self._columns(most=40))
        ]
        return "\n\n".join("\n".join(block) for block in (*blocks, self.notes) if block)

    def _points(self) -> str:
        longest = counted(self.length, "point")
        return longest if self.shortest == self.length else f"{self.shortest:,} to {longest}"

    def _gaps(self) -> str:
        return f"{counted(self.gaps, 'value')} in {counted(self.cases_with_gaps, 'case')}"

    def _columns(self, most: int = 8) -> list[tuple[str, str]]:
        roles = self.roles
        single = {"label": roles.label, "id": roles.id, "time": roles.time, "group": roles.group}
        columns = [(role, repr(name)) for role, name in single.items() if name is not None]
        if roles.layout == "wide" and len(roles.signal) > 2:
            ends = f"{roles.signal[0]!r} to {roles.signal[-1]!r}"
            columns.append(("signal", f"{ends} ({len(roles.signal):,} columns)"))
        elif roles.signal:
            columns.append(("signal", listed(roles.signal, most)))
        if roles.ignored:
            columns.append(("ignored", listed(roles.ignored, most)))
        return columns


def _with_lists(fields: list[tuple[str, Any]]) -> dict[str, Any]:
    return {name: list(value) if isinstance(value, tuple) else value for name, value in fields}


def describe(dataset: Dataset) -> Description:
    """Count what a Dataset holds."""
    labels = np.empty(0) if dataset.labels is None else dataset.labels
    classes, sizes = np.unique(labels, return_counts=True)
    channels = len(dataset.channels)
    gaps = dataset.lengths * channels - (~np.isnan(dataset.values)).sum(axis=(1, 2))
    low, high = (float(end.reduce(dataset.values, axis=None)) for end in (np.fmin, np.fmax))
    return Description(
        cases=len(dataset),
        channels=channels,
        length=dataset.length,
        shortest=int(dataset.lengths.min()),
        channel_names=dataset.channels,
        classes=tuple(classes.tolist()),
        class_sizes=tuple(sizes.tolist()),
        groups=None if dataset.groups is None else len(np.unique(dataset.groups)),
        gaps=int(gaps.sum()),
        cases_with_gaps=int(np.count_nonzero(gaps)),
        axis_name=dataset.axis_name,
        axis_range=(float(dataset.axis[0]), float(dataset.axis[-1])),
        value_range=None if np.isnan(low) else (low, high),
        roles=dataset.roles,
        notes=dataset.notes,
    )
