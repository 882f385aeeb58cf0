"""The bytes and text of a file, the files of a folder, and patterns that match their names."""

import gzip
import io
import re
import unicodedata
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import IO, cast

from automl_ts.data.dataset import natural_order
from automl_ts.data.limits import check_bytes, check_cells
from automl_ts.data.wording import Loss
from automl_ts.errors import UserError

ZIP, PARQUET, NPY, XLS = b"PK\x03\x04", b"PAR1\x15", b"\x93NUMPY", b"\xd0\xcf\x11\xe0"
_BINARY = (ZIP, PARQUET, NPY, XLS)
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1f]")
_CHUNK = 1 << 24
# More than this is kept only once the whole file is known to be within the limits.
_UNCHECKED_BYTES = 1 << 27
_PAPERWORK = ("readme", "license", "licence", "thumbs", "desktop")
# Digits after a dot count scans, as in "oak.1", and so are part of the id.
_SUFFIX = re.compile(r"(?<=[^/])(\.[A-Za-z][A-Za-z0-9]{0,7})(\.gz)?$", re.IGNORECASE)
_WILDCARD = re.compile(r"(\{number\}\{sample\}|\{\w+\}|\*\*/?|\*)")
# Each wildcard multiplies the ways in which a name can fail to match.
_MOST_WILDCARDS = 12


class EmptyFile(UserError):
    """Raised for a file with nothing in it, which a folder can do without."""


@dataclass(frozen=True)
class Content:
    """What a file holds: bytes for a binary format that we read, and otherwise text."""

    data: bytes | str
    notes: tuple[str, ...] = ()


@contextmanager
def opened(path: Path) -> Iterator[IO[bytes]]:
    """Open a plain or gzipped file. A failure to read it becomes a `UserError`."""
    try:
        check_bytes(path.stat().st_size)
        with path.open("rb", buffering=0) as file:
            packed = file.read(2) == b"\x1f\x8b"
            file.seek(0)
            yield cast(IO[bytes], gzip.GzipFile(fileobj=file)) if packed else file
    except (OSError, EOFError, zlib.error, zipfile.BadZipFile, NotImplementedError) as error:
        raise UserError(
            f"It cannot be read: {getattr(error, 'strerror', None) or error}."
        ) from error


@contextmanager
def parsing_as(kind: str, advice: str = "") -> Iterator[None]:
    """Turn whatever a format's library raises on a damaged file into a `UserError`."""
    try:
        yield
    except UserError:
        raise
    except Exception as error:
        problem = f"{type(error).__name__}: {error}"
        raise UserError(f"It cannot be read as {kind} ({problem}). {advice}".strip()) from error


def contents(path: Path) -> Content:
    """Read the whole of a plain or gzipped file, if it is within the size limits."""
    with opened(path) as file:
        raw = _within_limits(file)
        if raw.startswith(ZIP):
            with zipfile.ZipFile(io.BytesIO(raw)) as archive:
                check_bytes(sum(member.file_size for member in archive.infolist()))
    if not raw or raw.isspace():
        raise EmptyFile("It is empty.")
    return Content(raw) if raw.startswith(_BINARY) else _decoded(raw)


def _within_limits(file: IO[bytes]) -> bytes:
    """Return a file's bytes, checking their number and their lines as they are unpacked."""
    kept: list[bytes] = []
    size, lines, is_text, packed = 0, 0, True, isinstance(file, gzip.GzipFile)
    while chunk := file.read(_CHUNK if packed else -1):
        is_text = is_text and (size > 0 or not chunk.startswith(_BINARY))
        check_bytes(size := size + len(chunk))
        lines += (chunk.count(b"\n") or chunk.count(b"\r")) if is_text else 0
        check_cells(lines, 1)
        kept = [*kept, chunk] if size <= _UNCHECKED_BYTES or not packed else []
    file.seek(0)
    return b"".join(kept) if kept else file.read(size)


def _decoded(raw: bytes) -> Content:
    """Decode a file as text, with a note unless it is Unicode."""
    from bs4 import UnicodeDammit

    decoded = UnicodeDammit(raw, user_encodings=["utf-8", "cp1252", "latin-1"])
    text, encoding = decoded.unicode_markup or "", decoded.original_encoding or ""
    if len(_CONTROL.findall(text, 0, 4000)) > max(8, min(len(text), 4000) / 20):
        raise UserError("It is not text, or a format that can be read. Save it as UTF-8 CSV.")
    name = "Windows-1252" if encoding == "cp1252" else encoding
    note = (
        f"The text is not UTF-8, and was read as {name}. If letters look wrong, save it as UTF-8."
    )
    return Content(text, () if encoding.startswith("utf") else (Loss(note),))


def without_suffix(name: str) -> str:
    """Return a path without its suffix, which is the id of the recording in that file."""
    return _SUFFIX.sub("", name.replace("\\", "/").removeprefix("./"))


def suffix_of(name: str) -> str:
    """Return a path's suffix in lower case, without any ".gz", or "" if it has none."""
    return match[1].lower() if (match := _SUFFIX.search(name)) else ""


def stem_of(name: str) -> str:
    """Return a path without its folders and its suffix."""
    return without_suffix(name).rpartition("/")[2]


def ids_of(names: Sequence[str]) -> list[str]:
    """Return the ids of files, which keep their suffixes only if nothing else tells them apart."""
    ids = [without_suffix(name) for name in names]
    return ids if len(set(ids)) == len(ids) else list(names)


def files_in(folder: Path) -> dict[str, Path]:
    """Return the files under a folder that could hold data, by relative path in natural order."""
    found = {}
    for path in folder.rglob("*"):
        name = unicodedata.normalize("NFC", path.relative_to(folder).as_posix())
        hidden = re.search(r"(^|/)(\.|~\$|__)", name) or stem_of(name).lower() in _PAPERWORK
        if not hidden and path.is_file():
            found[name] = path
    return {name: found[name] for name in sorted(found, key=natural_order)}


def match_fields(pattern: str, name: str) -> dict[str, str] | None:
    """Return the value of each field of a pattern in a path or an id, or None if it does not match.

    `{field}` and `*` stand for part of one level, `**` for any levels, and `{number}` for digits.
    `{sample}` includes all that precedes it, since samples are often numbered anew for each class.
    A pattern without a slash is for the last level alone.

    Example:
        >>> match_fields("{label}/{sample}/*", "oak/piece1/scan2")
        {'label': 'oak', 'sample': 'oak/piece1'}
    """
    if not (match := _compiled(pattern).fullmatch(name)):
        return None
    return {
        field: name[: match.end(field)] if field == "sample" else value.strip()
        for field, value in match.groupdict().items()
    }


def match_path(pattern: str, path: str) -> dict[str, str] | None:
    """Match a file's path, with its suffix only if the pattern ends in one."""
    return match_fields(pattern, path if suffix_of(pattern) else without_suffix(path))


@lru_cache(maxsize=256)
def _compiled(pattern: str) -> re.Pattern[str]:
    """Translate a pattern of fields and stars into a regular expression."""
    pieces = _WILDCARD.split(pattern.replace("\\", "/"))
    wildcards = {"*": "[^/]*?", "**": ".*", "**/": "(?:.*/)?", "{number}": r"\d+"}
    wildcards["{number}{sample}"] = r"\d+(?P<sample>)"
    parts = [
        wildcards.get(piece, f"(?P<{piece[1:-1]}>[^/]+?)") if place % 2 else re.escape(piece)
        for place, piece in enumerate(pieces)
    ]
    try:
        if len(pieces) > 2 * _MOST_WILDCARDS + 1 or re.search("[{}]", "".join(pieces[::2])):
            raise re.error("stray braces, or too many wildcards")
        return re.compile(("" if "/" in pattern else "(?:.*/)?") + "".join(parts))
    except re.error:
        raise UserError(
            f"--names {pattern!r} is not a pattern. Use each field once, with at most "
            f'{_MOST_WILDCARDS} fields and stars, as in "{{label}}/{{group}}/*".'
        ) from None
