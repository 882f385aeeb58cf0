"""Pieces of the sentences that readers tell the user."""

from collections.abc import Iterable


def listed(items: Iterable[object], most: int = 6) -> str:
    """The first few items, quoted, and how many more there are."""
    texts = [str(item) for item in items]
    shown = ", ".join(repr(text[:60]) for text in texts[:most])
    return shown if len(texts) <= most else f"{shown} and {len(texts) - most:,} more"


def counted(count: int, noun: str) -> str:
    """Such as "1 case" or "3 classes"."""
    ending = "" if count == 1 else "es" if noun.endswith("s") else "s"
    return f"{count:,} {noun}{ending}"


class Loss(str):
    """A note that something was dropped, merged or changed. Python's users get it as a warning."""
