"""The bytes and text of a file, within the size limit."""

import gzip
import io
import zipfile
import zlib
from pathlib import Path

import charset_normalizer

from automl_ts.data.limits import check_bytes
from automl_ts.errors import UserError

_CHUNK = 1 << 24
ZIP, PARQUET, NPY, XLS = b"PK\x03\x04", b"PAR1\x15", b"\x93NUMPY", b"\xd0\xcf\x11\xe0"
_BINARY = (ZIP, PARQUET, NPY, XLS)


def contents(path: Path) -> bytes | str:
    """What a plain or gzipped file holds: bytes for a binary format that we read, else text."""
    try:
        check_bytes(path.stat().st_size)
        raw = path.read_bytes()
        if raw.startswith(b"\x1f\x8b"):
            raw = _gunzip(raw)
        if raw.startswith(ZIP):
            with zipfile.ZipFile(io.BytesIO(raw)) as archive:
                check_bytes(sum(member.file_size for member in archive.infolist()))
    except (OSError, EOFError, zlib.error, zipfile.BadZipFile, NotImplementedError) as error:
        reason = getattr(error, "strerror", None) or error
        raise UserError(f"It cannot be read: {reason}.") from error
    if not raw or raw.isspace():
        raise UserError("It is empty.")
    return raw if raw.startswith(_BINARY) else _decoded(raw)


def _gunzip(raw: bytes) -> bytes:
    # Deflate shrinks at most 1032 times, so only larger files need measuring before they are kept.
    try:
        check_bytes(len(raw) * 1032)
    except UserError:
        with gzip.GzipFile(fileobj=io.BytesIO(raw)) as stream:
            while stream.read(_CHUNK):
                check_bytes(stream.tell())
    return gzip.decompress(raw)


def _decoded(raw: bytes) -> str:
    """The text of a file in UTF-8, UTF-16 or Windows-1252."""
    encodings = ["utf_8", "utf_16", "cp1252"]
    match = charset_normalizer.from_bytes(raw, cp_isolation=encodings, threshold=10).best()
    if match is None:
        raise UserError("It is not text, or a format that can be read. Save it as UTF-8 CSV.")
    return str(match)


def split_name(path: Path) -> tuple[str, str]:
    """A file's stem and its suffix in lower case, both without any ".gz"."""
    plain = path.with_suffix("") if path.suffix.lower() == ".gz" else path
    return plain.stem, plain.suffix.lower()
