"""What each column, row and part of a path means."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

Layout: TypeAlias = Literal["array", "archive", "wide", "transposed", "long", "folder", "stream"]
TaskName: TypeAlias = Literal["classification", "regression"]


@dataclass(frozen=True)
class Roles:
    """How a source was understood, which is how new files will be read.

    Attributes:
        layout: where the cases lie in the source.
        label: the column of targets.
        id: the column that names cases, or several with commas between them.
        time: the column that orders a case's rows.
        group: the column whose values keep cases together, or several.
        signal: the columns that hold values: positions if wide, else channels.
        ignored: the columns that play no part.
        step: the usual time between points. None if the cases are not recordings.
        ungrouped: whether the user declared that every case is independent.
    """

    layout: Layout = "array"
    label: str | None = None
    id: str | None = None
    time: str | None = None
    group: str | None = None
    signal: tuple[str, ...] = ()
    ignored: tuple[str, ...] = ()
    step: float | None = None
    ungrouped: bool = False
