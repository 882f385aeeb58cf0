"""Pieces of the sentences that are told to the user."""

import warnings
from collections.abc import Iterable, Mapping

from automl_ts.shell import quoted


def listed(items: Iterable[object], most: int = 6) -> str:
    """The first few items, quoted, and how many more there are."""
    texts = [str(item) for item in items]
    shown = ", ".join(
        repr(text if len(text) <= 80 else f"{text[:40]}...{text[-37:]}") for text in texts[:most]
    )
    return shown if len(texts) <= most else f"{shown} and {len(texts) - most:,} more"


def counted(count: int, noun: str) -> str:
    """Such as "1 case" or "3 classes"."""
    ending = "" if count == 1 else "es" if noun.endswith("s") else "s"
    return f"{count:,} {noun}{ending}"


def shortened(name: str, most: int) -> str:
    """A name without its middle: long names often differ only at one end.

    >>> shortened("accelerometer_wrist_12", 12)
    'accel…ist_12'
    """
    return name if len(name) <= most else f"{name[: (most - 1) // 2]}…{name[-(most // 2) :]}"


def option(name: str, value: str) -> str:
    """An option as it is typed."""
    return f"--{name} {quoted(value)}"


def side_by_side(choices: Mapping[str, str]) -> str:
    """A line for each option, with what it gives."""
    width = max(map(len, choices), default=0)
    return "\n".join(f"  {typed:<{width}}  {effect}" for typed, effect in choices.items())


class Loss(str):
    """A note that something was dropped, merged or changed. Python's users get it as a warning."""


class ReadingWarning(UserWarning):
    """Something in a source was left out, merged, averaged or interpolated."""


def warn(notes: Iterable[str]) -> None:
    """Tell the caller's caller of the notes that are losses."""
    for note in notes:
        if isinstance(note, Loss):
            warnings.warn(str(note), ReadingWarning, stacklevel=3)
