"""What each column, row and part of a path means."""

from dataclasses import dataclass, field
from typing import Literal, TypeAlias

Layout: TypeAlias = Literal["array", "archive", "wide", "transposed", "long", "folder", "stream"]
Packing: TypeAlias = Literal["YYYYMMDD", "HHMMSS"]
Ranges: TypeAlias = tuple[tuple[float, float], ...]

# Parts of an id that are not columns: a row's file, its block between blank lines, and how often
# its recording has started again.
FILE, BLOCK, RESTART = "file", "block", "restart"


@dataclass(frozen=True)
class Roles:
    """How a source was understood, which is how new files will be read.

    In a transposed table, the rows that describe the cases take the place of columns.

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
        spectral: whether a coordinate means the same in every case, as a wavelength does.
        channel: the column that names each row's channel, where channels are stacked.
        names: the pattern that finds roles in paths or ids.
        sheet: the sheet or block that was chosen.
        header: the row of names that the user chose, or "none".
        matrix: the layout in which a format's bare matrix was read.
        ranges: the parts of a spectrum's axis that were chosen.
        packing: how the digits of a time spell a date or a time of day.
        codes: the numbers that stand for no value in the signal.
        candidates: if no label was found, the options that would give one, each with its effect.
        given: the options of `read` that the user gave, as they are typed.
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
    spectral: bool = False
    channel: str | None = None
    names: str | None = None
    sheet: str | None = None
    header: str | None = None
    matrix: str | None = None
    ranges: Ranges = ()
    packing: Packing | None = None
    codes: tuple[float, ...] = ()
    candidates: tuple[str, ...] = ()
    given: tuple[tuple[str, str], ...] = field(default=(), compare=False)

    @property
    def row_per_point(self) -> bool:
        """Whether the source has a row for each point, and a column for each channel."""
        return self.layout in ("long", "folder", "stream")

    @property
    def time_column(self) -> str | None:
        """`time`, as it is told. A transposed table's corner may name its first row instead."""
        return None if self.layout == "transposed" else self.time

    @property
    def channels_named(self) -> bool:
        """Whether the user chose the signal's columns, rather than leaving them to be proposed."""
        return "channels" in dict(self.given)

    @property
    def has_step(self) -> bool:
        """Whether the cases are recordings, whose points follow each other in time."""
        return self.step is not None

    def as_options(self) -> dict[str, str]:
        """The options of `read` that state these roles."""
        in_rows = self.layout in ("long", "stream")
        options = {
            "layout": "stream" if self.layout == "stream" else self.matrix,
            "sheet": self.sheet,
            "header": self.header,
            "names": self.names,
            "label": self.label,
            "id": self.id if in_rows else None,
            "time": self.time if in_rows else None,
            "group": "none" if self.ungrouped else self.group,
            "channels": ",".join(f"{low:g}..{high:g}" for low, high in self.ranges),
        }
        return {name: value for name, value in options.items() if value} | dict(self.given)
