"""Prints any text of the user's, but not its control characters, which a terminal would obey."""

import io
import os
import re
import stat
from contextlib import suppress
from typing import TextIO

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    r"""Return the text with its control characters spelt out, as JSON spells them.

    >>> print(printable("\x1b[2Jred"))
    \u001b[2Jred
    """
    return _CONTROLS.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


class PrintableStream(io.TextIOBase):
    """Writes only printable text to the `raw` stream."""

    def __init__(self, raw: TextIO) -> None:
        self.raw = raw

    def write(self, text: str) -> int:
        self.raw.write(printable(text))
        return len(text)

    def flush(self) -> None:
        self.raw.flush()

    def close(self) -> None:
        """Do nothing, since the raw stream belongs to the caller."""


def accept_any_text(stream: TextIO) -> None:
    """Make a redirected stream UTF-8, since on Windows its code page would lack most signs."""
    if isinstance(stream, io.TextIOWrapper):
        encoding = stream.encoding if stream.isatty() else "utf-8"
        stream.reconfigure(encoding=encoding, errors="backslashreplace")


def is_new_file(stream: TextIO) -> bool:
    """Return whether a stream was redirected to a file that is still empty, and not to a pipe."""
    with suppress(OSError):
        found = os.fstat(stream.fileno())
        return stat.S_ISREG(found.st_mode) and not found.st_size
    return False


def raw(stream: TextIO) -> TextIO:
    """Return the stream behind any `PrintableStream`, to write styled text or exact data to."""
    return stream.raw if isinstance(stream, PrintableStream) else stream
