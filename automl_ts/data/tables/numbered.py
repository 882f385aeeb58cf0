"""Columns whose names count along an axis: 900, 902, ... or "900 nm", or t1, t2, ..."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from automl_ts.arrays import Floats
from automl_ts.data.tables.numerals import decimal_mark, parse
from automl_ts.data.tables.table import Column
from automl_ts.data.tables.vocabulary import ROW_NUMBER, SPECTRAL, says, spectral_name

_NUMBERED = re.compile(r"(.*?)((?<![\w.])-)?(\d+(?:[.,]\d+)?)(\s*[(\[]?(?:cm-1|1/cm|\D*))[)\]]?")
_UNITS = re.compile(r"(nm|[µμu]m|cm-1|1/cm|ppm|hz|m?s|min|h)?", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Numbered:
    """The columns of one or more channels, which all have the same numbers.

    Attributes:
        channels: each channel's columns, under the text that comes before their numbers.
        axis: the numbers.
        unit: the text after the numbers.
    """

    channels: dict[str, list[Column]]
    axis: Floats
    unit: str

    @property
    def columns(self) -> list[Column]:
        """All the columns, channel after channel."""
        return [column for columns in self.channels.values() for column in columns]

    @property
    def bare(self) -> bool:
        """Whether the names are just coordinates. "emg1" may as well be a channel."""
        return list(self.channels) == [""]

    @property
    def axis_name(self) -> str:
        """What the numbers measure, going by their unit or else their range."""
        hint = self.unit or next(iter(self.channels))
        if says(hint, SPECTRAL) or hint.lower() in ("µm", "μm", "um", "1/cm"):
            return spectral_name(hint.replace("1/cm", "cm-1").replace("μ", "µ"))
        if self.unit:
            return "frequency" if self.unit.lower() == "hz" else "time"
        ordered = np.sort(self.axis)
        if ordered[0] in (0, 1) and np.all(np.diff(ordered) == 1):
            return "position"
        if ordered[0] >= 100:
            return "wavelength" if ordered[-1] <= 2600 else "wavenumber"
        return "coordinate"


def find_numbered(columns: Sequence[Column]) -> Numbered | None:
    """The largest set of numbered columns, if there are at least three."""
    decimal = decimal_mark(column.name for column in columns)
    decimal = decimal or (columns[0].origin.decimal if columns else None)
    families: dict[tuple[str, str], list[tuple[float, Column]]] = defaultdict(list)
    for column in columns:
        if (number := parse(column.name, decimal)) is not None:
            families["", ""].append((number, column))
        elif match := _NUMBERED.fullmatch(column.name[:200]):
            prefix, unit = match[1].strip(" _.-:"), match[4].strip(" _([)]")
            if _UNITS.fullmatch(unit) and not says(prefix, ROW_NUMBER):
                families[prefix, unit].append(
                    (float((match[2] or "") + match[3].replace(",", ".")), column)
                )
    largest = max(families, key=lambda key: len(families[key]), default=None)
    if largest is None or len(families[largest]) < 3:
        return None
    axis = [number for number, _ in families[largest]]
    channels = {
        prefix: [column for _, column in members]
        for (prefix, unit), members in families.items()
        if unit == largest[1] and [number for number, _ in members] == axis
    }
    return Numbered(channels, np.array(axis), largest[1]) if np.isfinite(axis).all() else None
