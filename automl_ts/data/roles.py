"""The complete description of a source, which the user can read and edit as roles.toml."""

import json
import os
import re
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields
from inspect import cleandoc
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeAlias, get_args

from pydantic import PositiveFloat, TypeAdapter, ValidationError

from automl_ts.errors import UserError, unknown
from automl_ts.options import Flag
from automl_ts.plugin.spec import TaskName

Layout: TypeAlias = Literal["array", "archive", "wide", "transposed", "long", "folder", "stream"]
Repair: TypeAlias = Literal[
    "sort", "average", "spread", "count_on", "interpolate", "resample", "fractions", "summaries"
]
Ranges: TypeAlias = tuple[tuple[float, float], ...]

# Parts of an id that are not columns: a row's file, its block between blank lines, how often its
# recording has started again, and its number within its file.
FILE, BLOCK, RESTART, ROW = "file", "block", "restart", "row"
# The column that a table gains when each of its files, or of their rows, holds one sensor.
SENSOR = "sensor"
# The column that a folder gains when several sheets of each workbook are read.
SHEET = "sheet"
MOTION_SENSORS = (
    "acc",
    "accel",
    "accelerometer",
    "gyr",
    "gyro",
    "gyroscope",
    "mag",
    "magnetometer",
)
# The ways to join a label table, other than on a column.
BY_ID, BY_ORDER, BY_TIME = "id", "row order", "time intervals"


@dataclass(frozen=True)
class Roles:
    """A description of a source, from which `load` reads it without guessing.

    `read` proposes one and keeps it in its result, and a model stores it for new files. In a
    transposed table, the rows that describe the cases take the place of columns.

    Attributes:
        layout: Where the cases lie: wide (rows), transposed (columns), long (runs of rows), folder,
            stream (a log with a label in each row), archive (UCR, .ts) or array.
        label: The column to predict, or several numeric ones with commas between them.
        task: Whether the label is for classification or regression.
        spellings: Pairs of a label as it is written and the class that it means.
        id: The column that names each case, or several with commas between them.
        time: The column of times or wavelengths that orders a case's points.
        group: The columns whose values keep cases in one fold.
        ungrouped: True declares that every case is independent, even if ids repeat.
        covariates: Columns that the model uses beside the signal.
        names: A pattern whose fields turn paths or ids into columns, as in "{label}/{group}/*".
        drop: The ids of cases to leave out.
        files: Patterns for the files of a folder to read. Without any, all are read.
        skip: The files of a folder to leave out, as paths or patterns.
        labels: A separate table that describes the cases: a path, or a sheet of the same workbook.
        join_key: The columns of that table that identify its rows. For intervals they are the
            start, the end and perhaps the recording.
        join_on: What those columns match: "id", "file", a column, a field of `names`, a part of
            the path such as "name part 1", "row order" or "time intervals".
        sheet: A workbook's sheets, with "*" for all of them, or an instrument file's block.
        header: The number of the row that names the columns, or "none".
        separator: The character between the cells of a text file.
        decimal: The decimal mark, for numbers such as 1,234 that fit either.
        date_format: How times are written, in the codes of strptime, as in "%d/%m/%Y %H:%M".
        codes: Numbers that stand for a missing value, such as -999.
        repairs: The repairs that may be made. Data that needs another is refused.
        spectral: True if a coordinate means the same in every case, as a wavelength does.
        step: The time between the points of a recording.
        ranges: The parts of a spectrum's axis to keep, as pairs of a low and a high end.
        matrix: The layout of a bare matrix in a NumPy or MATLAB file.
        channel: The column that names each row's channel, where channels are stacked.
        sensors: The words in file names that mark the channels of one recording, or "row" if
            each row of a file is a channel.
        ignored: The columns that the model does not learn from.
        signal: The columns of values: points in a wide table, and channels otherwise. "A..Z"
            stands for the columns from A to Z.
        given: The options that the user gave, as typed. They are not part of roles.toml.

    Example:
        >>> Roles("wide", label="fat").to_toml().splitlines()[7]
        'label = "fat"'
    """

    layout: Layout = "array"
    label: str | None = None
    task: TaskName | None = None
    spellings: tuple[tuple[str, str], ...] = ()
    id: str | None = None
    time: str | None = None
    group: str | None = None
    ungrouped: bool = False
    covariates: tuple[str, ...] = ()
    names: str | None = None
    drop: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    skip: tuple[str, ...] = ()
    labels: str | None = None
    join_key: str | None = None
    join_on: str | None = None
    sheet: str | None = None
    header: str | None = None
    separator: str | None = None
    decimal: Literal[".", ","] | None = None
    date_format: str | None = None
    codes: tuple[float, ...] = ()
    repairs: tuple[Repair, ...] = get_args(Repair)
    spectral: bool = False
    step: PositiveFloat | None = None
    ranges: Ranges = ()
    matrix: str | None = None
    channel: str | None = None
    sensors: tuple[str, ...] = ()
    ignored: tuple[str, ...] = ()
    signal: tuple[str, ...] = ()
    given: tuple[tuple[str, str], ...] = field(default=(), compare=False)

    def __post_init__(self) -> None:
        if self.header is not None and not re.fullmatch(r"none|[1-9]\d{0,5}", self.header):
            raise UserError(f"--header takes a row's number, from 1, or none; not {self.header!r}.")
        if self.separator is not None and not re.fullmatch(r"[\t !#-~]", self.separator):
            raise UserError(f"The separator must be one character, not {self.separator!r}.")

    @property
    def row_per_point(self) -> bool:
        """Whether the source has a row for each point, and a column for each channel."""
        return self.layout in ("long", "folder", "stream")

    @property
    def time_column(self) -> str | None:
        """The time column to show the user. A transposed table's corner cell may mislead."""
        return None if self.layout == "transposed" else self.time

    @property
    def has_step(self) -> bool:
        """Whether the cases are recordings, whose points follow each other in time."""
        return self.step is not None

    @property
    def channels_named(self) -> bool:
        """Whether the user chose the signal's columns, rather than leaving them to be proposed."""
        return self.was_given("channels")

    def was_given(self, option: str) -> bool:
        """Return whether the user stated an option, directly or in a file of roles."""
        return any(name in (option, "roles") for name, _ in self.given)

    def require(self, repair: Repair, fault: str) -> None:
        """Refuse data that has a fault, unless these roles name the repair for it."""
        if repair not in self.repairs:
            raise UserError(
                f'{fault}. Correct that, or add "{repair}" to the repairs in the roles.'
            )

    def as_options(self) -> dict[str, str]:
        """Return the command-line options that repeat this reading, without their dashes."""
        if self.was_given("roles"):
            return dict(self.given)
        layout = "stream" if self.layout == "stream" else self.matrix
        group = "none" if self.ungrouped else self.group
        options = {"layout": layout, "names": self.names, "label": self.label, "group": group}
        return {name: value for name, value in options.items() if value} | dict(self.given)

    def to_toml(self) -> str:
        """Return the text of roles.toml, with a comment on each key. Unset keys are left blank."""
        described = re.findall(
            r"^    (\w+): (.*(?:\n {8}.*)*)", cleandoc(Roles.__doc__ or ""), re.M
        )
        comments = {name: re.sub(r"\n +", "\n# ", text) for name, text in described}
        lines = ["# How the data is read. Edit this file, and pass it with --roles."]
        for name, value in asdict(self).items():
            setting = f"{name} = {json.dumps(value, ensure_ascii=False)}"
            if name != "given":
                lines += [
                    f"# {comments.get(name)}",
                    f"# {name} =" if value is None else setting,
                    "",
                ]
        return "\n".join([lines[0], "", *lines[1:]])

    @classmethod
    def from_toml(cls, path: str | os.PathLike[str]) -> Self:
        """Read a file that `to_toml` wrote, and that the user may have edited."""
        try:
            stated = tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
            known = [each.name for each in fields(cls) if each.name != "given"]
            for name in stated.keys() - known:
                raise unknown("role", name, known)
            for name in stated.keys() & {"label", "id", "group", "header", "join_key"}:
                stated[name] = ",".join(listed_names(stated[name]))
            return TypeAdapter(cls).validate_python(stated)
        except ValidationError as error:
            first = error.errors()[0]
            raise UserError(
                f"In {path}: {', '.join(map(str, first['loc'][:1]))} {first['msg']}."
            ) from None
        except (OSError, ValueError) as error:
            raise UserError(f"In {path}: {error}") from error


def migrated_roles(stored: Mapping[str, Any]) -> dict[str, Any]:
    """Convert the stored roles of formats 1 and 2 to the present fields."""
    if "repairs" in stored:
        return dict(stored)
    roles = {name: value for name, value in stored.items() if name not in ("packing", "candidates")}
    # Format 1 did not say `spectral`: a time without a step meant it.
    roles["spectral"] = bool(roles.get("spectral") or (roles.get("time") and not roles.get("step")))
    roles["date_format"] = {"YYYYMMDD": "%Y%m%d", "HHMMSS": "%H%M%S"}.get(stored.get("packing", ""))
    if roles.get("label") == "folder" and not roles.get("names"):
        roles["names"] = "{folder}/**"
    if roles.get("channel") == SENSOR:
        roles["sensors"] = list(MOTION_SENSORS)
    chosen = [[name, roles[name]] for name in ("sheet", "header") if roles.get(name)]
    return roles | {"given": [*roles.get("given", ()), *chosen]}


_RANGE = re.compile(r"\s*([-+]?\d+(?:\.\d+)?)\s*\.\.\s*([-+]?\d+(?:\.\d+)?)\s*")
Names: TypeAlias = str | Sequence[str] | None


@dataclass(frozen=True, eq=False)
class Options:
    """The part of the roles that the user has stated, as the options of `read`.

    Each option's `Flag` offers it on the command line.

    Attributes:
        has_targets: whether the targets are given apart, so that no column is the label.
        width: the number of points that a model needs, if it is fixed and the data is for a model.
    """

    label: Annotated[
        str | None, Flag("The column to predict, or several quantities.", "COLUMN")
    ] = None
    id: Annotated[str | None, Flag("The column that names each case.", "COLUMN")] = None
    time: Annotated[
        str | None, Flag("The column of times or wavelengths, if in rows.", "COLUMN")
    ] = None
    group: Annotated[
        str | None, Flag("Cases that share its value stay in one fold; or 'none'.", "COLUMN")
    ] = None
    channels: Annotated[Names, Flag("The signal's columns, or ranges: 900..1500.", "A,B")] = None
    ignore: Annotated[Names, Flag("Columns to leave out.", "A,B")] = None
    labels: Annotated[str | None, Flag("A table of labels, or of labelled intervals.", "FILE")] = (
        None
    )
    layout: Annotated[str | None, Flag("wide, transposed, long or stream.", "NAME")] = None
    sheet: Annotated[str | None, Flag("A workbook's sheets, or an instrument's block.", "NAME")] = (
        None
    )
    header: Annotated[str | None, Flag("The row that names the columns; or 'none'.", "ROW")] = None
    names: Annotated[
        str | None, Flag("Roles in paths or ids, as in '{label}/{group}/*'.", "PATTERN")
    ] = None
    task: Annotated[TaskName | None, Flag("classification or regression.", "NAME")] = None
    covariates: Annotated[Names, Flag("Columns that the model uses beside the signal.", "A,B")] = (
        None
    )
    drop: Annotated[Names, Flag("Cases to leave out.", "ID,ID")] = None
    files: Annotated[Names, Flag("The files of a folder to read: 'train/*'.", "PATTERN")] = None
    sensors: Annotated[
        Names, Flag("The words in file names that mark channels, or row.", "A,B")
    ] = None
    decimal: Annotated[
        Literal[".", ","] | None, Flag("The decimal mark, where 1,234 fits either.", ".|,")
    ] = None
    date_format: Annotated[str | None, Flag("How times are written: '%d/%m/%Y'.", "FORMAT")] = None
    roles: Annotated[
        Roles | str | os.PathLike[str] | None,
        Flag("Read by this roles.toml, and guess nothing.", "FILE"),
    ] = None
    has_targets: bool = False
    width: int | None = None

    def __post_init__(self) -> None:
        choices = {
            "layout": ("wide", "transposed", "long", "stream"),
            "task": get_args(TaskName),
            "decimal": (".", ","),
        }
        for name, known in choices.items():
            if (value := getattr(self, name)) not in (None, *known):
                raise unknown(name, str(value), known)

    @property
    def ungrouped(self) -> bool:
        """Whether groups were turned off with `--group none`."""
        return self.group is not None and str(self.group).lower() == "none"

    @property
    def ranges(self) -> Ranges:
        """The items of `channels` that select on the axis by value, such as 900..1500."""
        matches = filter(None, map(_RANGE.fullmatch, listed_names(self.channels)))
        return tuple(
            (min(ends), max(ends)) for m in matches for ends in [[*map(float, m.groups())]]
        )

    @property
    def channel_names(self) -> Names:
        """The items of `channels` that are not ranges of values."""
        names = [name for name in listed_names(self.channels) if not _RANGE.fullmatch(name)]
        return names if self.ranges else self.channels

    def used(self, *names: str) -> list[str]:
        """Return those of the named options that were given. `--group none` suits any source."""
        given = [name for name in names if getattr(self, name) is not None]
        return [name for name in given if not (name == "group" and self.ungrouped)]

    def refuse(self, source: str, *names: str) -> None:
        """Refuse options that mean nothing for a kind of source, so that none is ignored."""
        if used := self.used(*names):
            raise UserError(f"--{used[0]} does not apply to {source}.")

    def as_roles(self) -> Roles:
        """Return the roles that these options state outright, which a proposal starts from."""
        # A model may be shared, so it keeps no path of the user's.
        masked = {"labels": self.labels and "TABLE", "roles": self.roles and "ROLES"}
        given = tuple(
            (name.replace("_", "-"), ",".join(listed_names(value)))
            for name, value in (vars(self) | masked).items()
            if value and name != "has_targets"
        )
        same = ("task", "names", "sheet", "header", "decimal", "date_format", "labels")
        lists = ("drop", "files", "sensors", "covariates")
        shared: dict[str, Any] = {name: getattr(self, name) for name in same}
        shared |= {name: tuple(listed_names(getattr(self, name))) for name in lists}
        return Roles(
            ungrouped=self.ungrouped, matrix=self.layout, ranges=self.ranges, given=given, **shared
        )


def listed_names(names: Any) -> list[str]:
    """Return the items of a sequence, or of text with commas between them."""
    if isinstance(names, str | int | float):
        return [name.strip() for name in str(names).split(",")]
    return [] if names is None else [str(name) for name in names]
