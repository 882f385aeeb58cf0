"""Finds columns whose names count along an axis, such as 900, 902 or t1, t2."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from automl_ts.arrays import Floats
from automl_ts.data.axis import UNNAMED_SPECTRAL
from automl_ts.data.numerals import decimal_mark, parse
from automl_ts.data.table import Column
from automl_ts.data.vocabulary import ROW_NUMBER, SPECTRAL, TIME, says, spectral_axis

_NUMBERED = re.compile(
    r"(.*?)((?<![^\W_])(?<!\.)-)?(\d+(?:[.,]\d+)?)(\s*[(\[]?(?:cm-1|1/cm|\D*))[)\]]?"
)
_COPY = re.compile(r"(.+)(\.[1-9])")
_UNITS = re.compile(r"(nm|[µμu]m|cm-1|1/cm|ppm|hz|m?s|min|h)?", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Block:
    """The numbered columns of one or more channels, which all have the same numbers.

    Attributes:
        channels: each channel's columns, under the text that comes before their numbers.
        axis: the numbers.
        suffix: the text after the numbers.
        others: the table's other numbered sets of columns, with other numbers or suffixes.
    """

    channels: dict[str, list[Column]]
    axis: Floats
    suffix: str
    others: list[list[Column]]

    @property
    def columns(self) -> list[Column]:
        """All the channels' columns, channel after channel."""
        return [column for columns in self.channels.values() for column in columns]

    @property
    def prefix(self) -> str:
        """The text before the first channel's numbers."""
        return next(iter(self.channels))

    @property
    def unit(self) -> str:
        """The suffix, if it is a unit."""
        return self.suffix if _UNITS.fullmatch(self.suffix) else ""

    @property
    def bare(self) -> bool:
        """Whether the names are just coordinates. "emg1" may as well be a channel."""
        return list(self.channels) == [""] and self.suffix == self.unit

    @property
    def counts(self) -> bool:
        """Whether the numbers only count the columns, as they may count sensors."""
        ordered = np.sort(self.axis)
        return not self.unit and ordered[0] in (0, 1) and bool(np.all(np.diff(ordered) == 1))

    @property
    def is_axis(self) -> bool:
        """Whether the names are surely places along a series."""
        placed = self.bare or self.unit or len(self.axis) > 32 or self.axis.min() >= 100
        once = self.split()
        distinct = len(np.unique(once.axis)) > 0.6 * len(once.axis)
        return says(self.prefix, TIME, SPECTRAL) or (bool(placed) and distinct and not once.counts)

    def split(self) -> "Block":
        """Return the block with a channel for each time that its numbers start all over again."""
        size = int(np.argmax(self.axis[1:] == self.axis[0])) + 1
        copies = len(self.axis) // size
        if size < 3 or not np.array_equal(self.axis, np.tile(self.axis[:size], copies)):
            return self
        channels = {
            f"{prefix} block {copy + 1}".strip(): columns[copy * size : (copy + 1) * size]
            for prefix, columns in self.channels.items()
            for copy in range(copies)
        }
        return replace(self, channels=channels, axis=self.axis[:size])

    def measures(self, hints: Sequence[str] = ()) -> tuple[str, str, bool]:
        """Return the axis's name and unit, and whether it is a spectrum's.

        `hints` are the names of other columns, such as "Sample / Wavenumber (cm-1)".
        """
        if self.counts:
            return "position", "", False
        for hint in (self.unit, self.prefix, *hints):
            name, unit = spectral_axis(hint)
            is_own = hint in (self.unit, self.prefix) and says(hint, SPECTRAL)
            if is_own or name in ("wavelength", "wavenumber", "Raman shift"):
                return name, unit, True
        if self.unit:
            return (
                ("frequency", "Hz", True)
                if self.unit.lower() == "hz"
                else ("time", self.unit, False)
            )
        return (UNNAMED_SPECTRAL, "", True) if self.axis.min() >= 100 else ("coordinate", "", False)


def find_block(columns: Sequence[Column]) -> Block | None:
    """Return the largest set of numbered columns, or None unless there are at least three."""
    decimal = decimal_mark(column.name for column in columns)
    decimal = decimal or (columns[0].places.decimal if columns else None)
    families: dict[tuple[str, str], list[tuple[float, Column]]] = defaultdict(list)
    dashed = set()
    for column, name in zip(columns, _as_first_named(columns), strict=True):
        if (number := parse(name, decimal)) is not None:
            families["", ""].append((number, column))
        elif match := _NUMBERED.fullmatch(name[:200]):
            prefix, suffix = match[1].strip(" _.-:"), match[4].strip(" _([)]")
            if not says(prefix, ROW_NUMBER):
                number = float((match[2] or "") + match[3].replace(",", "."))
                families[prefix, suffix].append((number, column))
                dashed |= {column} if match[1].endswith("-") else set()
    for members in families.values():
        # A dash that only some names have, as in t-1, t0 and t1, is a sign.
        if not all(column in dashed for _, column in members):
            members[:] = [(-number if c in dashed else number, c) for number, c in members]
    largest = max(families, key=lambda key: len(families[key]), default=None)
    if largest is None or len(families[largest]) < 3:
        return None
    axis = [number for number, _ in families[largest]]
    channels, others = {}, []
    for (prefix, suffix), members in families.items():
        own = [column for _, column in members]
        beside = suffix == largest[1] and _UNITS.fullmatch(suffix)
        if (prefix, suffix) == largest or (beside and [number for number, _ in members] == axis):
            channels[prefix] = own
        elif len(own) >= 3:
            others.append(own)
    return Block(channels, np.array(axis), largest[1], others) if np.isfinite(axis).all() else None


def _as_first_named(columns: Sequence[Column]) -> list[str]:
    """Return the names without the ".1" that pandas and R add to a repeated one.

    Unlike the tenths of an axis, it ends the names of neighbouring columns alike.
    """
    names = [column.name for column in columns]
    known = set(names)
    matches = map(_COPY.fullmatch, names)
    ends = ["", *(match[2] if match and match[1] in known else "" for match in matches), ""]
    return [
        name.removesuffix(end) if end in (before, after) else name
        for name, before, end, after in zip(names, ends, ends[1:], ends[2:], strict=False)
    ]
