"""Lengths along a log as users write them: a number of rows, or a duration such as "2.5s"."""

import re

from automl_ts.data import Stream
from automl_ts.errors import UserError

_SECONDS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1.0, "min": 60.0, "h": 3600.0, "d": 86400.0}
_LENGTH = re.compile(
    rf"(?P<rows>[0-9]+)|(?P<amount>[0-9]*\.?[0-9]+) ?(?P<unit>{'|'.join(_SECONDS)})"
)
# A column of times that names its unit, as "time_ms" and "t (min)" do.
_NAMED_UNIT = re.compile(rf"[ _(\[]({'|'.join(_SECONDS)})[)\]]?$")


def parse_length(name: str, length: int | str) -> tuple[float, bool]:
    """Return the amount of the option `name`, and whether it counts seconds rather than rows."""
    found = _LENGTH.fullmatch(str(length).strip())
    if not found or not float(found["rows"] or found["amount"]):
        raise UserError(
            f"The {name} must be a number of rows, as in 128, or a duration, as in 2.5s, not "
            f"{length!r}. The units are {', '.join(_SECONDS)}."
        )
    if found["rows"]:
        return int(found["rows"]), False
    return float(found["amount"]) * _SECONDS[found["unit"]], True


def time_unit(log: Stream) -> str:
    """Return the words that follow a difference of a log's `times`, such as "ms" or "in 'cycle'".

    A log without times has none.
    """
    if log.time_form == "number":
        found = _NAMED_UNIT.search((log.roles.time or "").lower())
        return found[1] if found else f"in {log.roles.time or 'time'!r}"
    return "" if log.time_form == "row" else "s"


def seconds_in(log: Stream) -> float:
    """Return the seconds in one unit of a log's `times`: 1, unless their column names another."""
    return _SECONDS.get(time_unit(log), 1.0)
