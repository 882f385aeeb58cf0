"""What the user, or a trained model, says about a source's columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from automl_ts.arrays import Floats
from automl_ts.data.roles import Roles, TaskName


@dataclass(frozen=True, eq=False)
class Options:
    """The column options of `read`. None leaves a role to be inferred.

    Attributes:
        learnt: the roles of the training data, when a model reads a new file.
        axis: the training data's axis, if new cases must have the same length.
    """

    label: str | None = None
    id: str | None = None
    time: str | None = None
    group: str | None = None
    channels: str | Sequence[str] | None = None
    ignore: str | Sequence[str] | None = None
    labels: Any = None
    layout: str | None = None
    task: TaskName | None = None
    learnt: Roles | None = None
    axis: Floats | None = None

    @property
    def width(self) -> int | None:
        """The length that new cases must have, if there is one."""
        return None if self.axis is None else len(self.axis)

    @property
    def step(self) -> float | None:
        """The training data's time step, if it had one."""
        return self.learnt.step if self.learnt else None

    @property
    def ungrouped(self) -> bool:
        """Whether groups were turned off."""
        return self.group is not None and str(self.group).lower() == "none"

    @property
    def given(self) -> list[str]:
        """The options that name a column or a label table, as they are typed."""
        names = ("label", "id", "time", "group", "channels", "ignore", "labels")
        used = [name for name in names if getattr(self, name) is not None]
        return [f"--{name}" for name in used if not (name == "group" and self.ungrouped)]
