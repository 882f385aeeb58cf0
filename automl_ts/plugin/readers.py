"""How a plugin declares a file format, what its reader is asked for, and what it returns."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from automl_ts.arrays import Array


@dataclass(frozen=True)
class Reader:
    """A file format, as its plugin declares it. It needs `suffixes`, a `signature`, or both.

    Attributes:
        name: what messages call the format.
        description: one line.
        target: the function `read(path, request)` that gives a `Measurement`, as
            "module:function" or as the function itself.
        signature: a regular expression for a file's first bytes, of which it sees 512. A file
            that matches goes to this reader, whatever its name.
        suffixes: such as ".spc", in lower case. They apply to files that match no signature.
        options: which of the options "sheet" and "layout" the reader obeys.
        requires: what to `pip install` if importing `target` fails.
        plugin: the distribution that provides it. The registry fills this in.
    """

    name: str
    description: str
    target: str | Callable[[Path, Request], Measurement]
    _: KW_ONLY
    signature: bytes | None = None
    suffixes: tuple[str, ...] = ()
    options: tuple[Literal["sheet", "layout"], ...] = ()
    requires: str | None = None
    plugin: str = ""

    def __post_init__(self) -> None:
        wrong = f"The reader {self.name!r} is wrong"
        if isinstance(self.target, str) and ":" not in self.target:
            raise ValueError(
                f"{wrong}: its target is {self.target!r}, not of the form 'module:function'."
            )
        if not (self.signature or self.suffixes):
            raise ValueError(f"{wrong}: it claims no file: give it a signature or suffixes.")
        if not all(suffix[1:] and suffix == "." + suffix[1:].lower() for suffix in self.suffixes):
            raise ValueError(
                f"{wrong}: its suffixes are {self.suffixes!r}, not in lower case and like "
                "('.abc',)."
            )
        try:
            self.recognises(b"")
        except (re.error, TypeError) as error:
            raise ValueError(
                f"{wrong}: its signature is not a regular expression in bytes ({error})."
            ) from None

    def recognises(self, start: bytes) -> bool:
        """Return whether a file's first bytes match the signature."""
        return self.signature is not None and bool(re.match(self.signature, start, re.DOTALL))


@dataclass(frozen=True)
class Request:
    """What a reader is asked for.

    Attributes:
        check_shape: takes the numbers of cases, channels and points, and raises a `UserError`
            if they are over the limits. Call it before the memory is spent.
        check_bytes: raises a `UserError` if a size in bytes is over the limit, as in an archive.
        sheet: the block or variable that the user chose with `--sheet`, or None.
        channels: the channels that the user named. A reader may leave out the others.
        layout: what the user gave as `--layout`, for a format that holds bare matrices.
        in_folder: whether the file is one of a folder, and so is likely to be one case.
    """

    check_shape: Callable[[int, int, int], None]
    check_bytes: Callable[[int], None]
    _: KW_ONLY
    sheet: str | None = None
    channels: tuple[str, ...] = ()
    layout: str | None = None
    in_folder: bool = False


@dataclass(frozen=True, eq=False)
class Measurement:
    """What one file holds. Only `values` is required.

    Attributes:
        values: (cases, channels, points). NaN marks a gap.
        axis: each point's coordinate, for a spectrum. None if the file gives none.
        step: the seconds between points, for a recording. It takes the place of `axis`.
        axis_name: what the axis measures, such as "wavenumber", "Raman shift" or "time".
        axis_unit: such as "cm-1", "nm" or "s". Empty if the file does not say.
        channels: the channels' names. For a spectrum that is its quantity, such as "absorbance".
        columns: other facts by name, each with one value for each case. `--label`, `--id` and
            `--group` can name them.
        layout: how a bare matrix was read. A model asks for the same in its `Request`.
        notes: what was chosen or left out, in sentences for the user.
    """

    values: Array
    _: KW_ONLY
    axis: Array | None = None
    step: float | None = None
    axis_name: str = "position"
    axis_unit: str = ""
    channels: tuple[str, ...] = ()
    columns: Mapping[str, Array] = field(default_factory=dict)
    layout: str | None = None
    notes: tuple[str, ...] = ()
