"""The bytes and text of a file, within the size limits."""

import gzip
import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, cast

import numpy as np

from automl_ts.data.limits import check_bytes, check_rows
from automl_ts.data.wording import Loss
from automl_ts.errors import UserError

ZIP, PARQUET, NPY, XLS = b"PK\x03\x04", b"PAR1\x15", b"\x93NUMPY", b"\xd0\xcf\x11\xe0"
_BINARY = (ZIP, PARQUET, NPY, XLS)
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1f]")
_CHUNK = 1 << 24
# More than this is kept only once the whole file is known to be within the limits.
_UNCHECKED_BYTES = 1 << 27


class EmptyFile(UserError):
    """A file with nothing in it, which a folder can do without."""


@dataclass(frozen=True)
class Content:
    """What a file holds: bytes for a binary format that we read, else text."""

    data: bytes | str
    notes: tuple[str, ...] = ()


@contextmanager
def opened(path: Path) -> Iterator[IO[bytes]]:
    """A plain or gzipped file. A failure to read it becomes a `UserError`."""
    try:
        check_bytes(path.stat().st_size)
        with path.open("rb", buffering=0) as file:
            packed = file.read(2) == b"\x1f\x8b"
            file.seek(0)
            yield cast(IO[bytes], gzip.GzipFile(fileobj=file)) if packed else file
    except (OSError, EOFError, zlib.error, zipfile.BadZipFile, NotImplementedError) as error:
        reason = getattr(error, "strerror", None) or error
        raise UserError(f"It cannot be read: {reason}.") from error


def contents(path: Path) -> Content:
    """All that a plain or gzipped file holds."""
    with opened(path) as file:
        raw = _within_limits(file)
        if raw.startswith(ZIP):
            with zipfile.ZipFile(io.BytesIO(raw)) as archive:
                check_bytes(sum(member.file_size for member in archive.infolist()))
    if not raw or raw.isspace():
        raise EmptyFile("It is empty.")
    return Content(raw) if raw.startswith(_BINARY) else _decoded(raw)


def _within_limits(file: IO[bytes]) -> bytes:
    kept: list[bytes] = []
    size, lines, is_text = 0, 0, True
    packed = isinstance(file, gzip.GzipFile)
    while chunk := file.read(_CHUNK if packed else -1):
        is_text = is_text and (size > 0 or not chunk.startswith(_BINARY))
        check_bytes(size := size + len(chunk))
        if is_text:
            check_rows(lines := lines + _lines(chunk))
        kept = [*kept, chunk] if size <= _UNCHECKED_BYTES or not packed else []
    if kept:
        return b"".join(kept)
    file.seek(0)
    return file.read(size)


def _lines(raw: bytes) -> int:
    """numpy counts several times faster than `bytes.count`."""
    codes, end = np.frombuffer(raw, np.uint8), ord("\n" if b"\n" in raw else "\r")
    pieces = (codes[start : start + (1 << 18)] for start in range(0, len(codes), 1 << 18))
    return sum(int(np.count_nonzero(piece == end)) for piece in pieces)


def _decoded(raw: bytes) -> Content:
    from bs4 import UnicodeDammit

    decoded = UnicodeDammit(raw, user_encodings=["utf-8", "cp1252", "latin-1"])
    text, encoding = decoded.unicode_markup or "", decoded.original_encoding or ""
    if len(_CONTROL.findall(text, 0, 4000)) > max(8, min(len(text), 4000) / 20):
        raise UserError("It is not text, or a format that can be read. Save it as UTF-8 CSV.")
    if encoding.startswith("utf"):
        return Content(text)
    name = "Windows-1252" if encoding == "cp1252" else encoding
    note = (
        f"The text is not UTF-8, and was read as {name}. If letters look wrong, save it as UTF-8."
    )
    return Content(text, (Loss(note),))


def split_name(path: Path) -> tuple[str, str]:
    """A file's stem and its suffix in lower case, both without any ".gz"."""
    plain = path.with_suffix("") if path.suffix.lower() == ".gz" else path
    return plain.stem, plain.suffix.lower()
