"""What the user, or a trained model, says about a source."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from automl_ts.arrays import Floats
from automl_ts.data.roles import Ranges
from automl_ts.errors import UserError, unknown
from automl_ts.plugin.spec import TASKS, TaskName

LAYOUTS = ("wide", "transposed", "long", "stream")
_NUMBER = r"\s*([-+]?\d+(?:\.\d+)?)\s*"
_RANGE = re.compile(rf"{_NUMBER}\.\.{_NUMBER}")


@dataclass(frozen=True, eq=False)
class Options:
    """The options of `read`. None leaves a role to be inferred.

    Attributes:
        has_targets: whether the targets are given apart, so that no column is the label.
        for_prediction: whether they are not needed, so that no fault in them matters.
        from_model: whether the options are a model's, and so need not all suit this source.
        axis: the coordinates that a model's new cases must have, if their length is fixed.
        step: the time between the points of a model's recordings.
    """

    label: str | None = None
    id: str | None = None
    time: str | None = None
    group: str | None = None
    channels: str | Sequence[str] | None = None
    ignore: str | Sequence[str] | None = None
    labels: Any = None
    layout: str | None = None
    sheet: str | None = None
    header: str | None = None
    names: str | None = None
    task: TaskName | None = None
    has_targets: bool = False
    for_prediction: bool = False
    from_model: bool = False
    axis: Floats | None = None
    step: float | None = None

    def __post_init__(self) -> None:
        if self.layout not in (None, *LAYOUTS):
            raise unknown("layout", str(self.layout), LAYOUTS)
        if self.task not in (None, *TASKS):
            raise unknown("task", str(self.task), TASKS)
        if self.header is not None and not re.fullmatch(r"none|[1-9]\d{0,5}", self.header):
            raise UserError(f"--header takes a row's number, from 1, or none; not {self.header!r}.")

    @property
    def width(self) -> int | None:
        """The length that a model's new cases must have, if there is one."""
        return None if self.axis is None else len(self.axis)

    @property
    def ungrouped(self) -> bool:
        """Whether groups were turned off."""
        return self.group is not None and str(self.group).lower() == "none"

    @cached_property
    def ranges(self) -> Ranges:
        """The parts of `channels` that select on the axis by value, such as 900..1500."""
        matches = map(_RANGE.fullmatch, listed_names(self.channels))
        ends = [(float(match[1]), float(match[2])) for match in matches if match]
        return tuple((min(pair), max(pair)) for pair in ends)

    @cached_property
    def channel_names(self) -> str | Sequence[str] | None:
        """The rest of `channels`, or None."""
        if not self.ranges:
            return self.channels
        return [name for name in listed_names(self.channels) if not _RANGE.fullmatch(name)] or None

    def typed(self) -> tuple[tuple[str, str], ...]:
        """Those that no role records. A table's path is left out, since a model may be shared."""
        options = {
            "layout": self.layout,
            "task": self.task,
            "id": self.id,
            "time": self.time,
            "channels": ",".join(listed_names(self.channels)),
            "ignore": ",".join(listed_names(self.ignore)),
            "labels": None if self.labels is None else "TABLE",
        }
        return tuple((name, str(value)) for name, value in options.items() if value)

    def used(self, *names: str) -> list[str]:
        """Those of these options that were given, as they are typed."""
        given = [name for name in names if getattr(self, name) is not None]
        return [f"--{name}" for name in given if not (name == "group" and self.ungrouped)]

    def refuse(self, source: str, *names: str) -> None:
        """No option is ignored: refuse those that mean nothing for this kind of source."""
        if (used := self.used(*names)) and not self.from_model:
            raise UserError(f"{used[0]} does not apply to {source}.")


def header_row(header: int | str | None) -> str | None:
    """The option `header`, as `Options` holds it."""
    return None if header is None else str(header).lower()


def listed_names(names: str | Sequence[str] | None) -> list[str]:
    """The items of a sequence, or of comma-separated text."""
    if isinstance(names, str):
        return [name.strip() for name in names.split(",")]
    return [] if names is None else [str(name) for name in names]
