"""The bytes of a file, within the size limit."""

import gzip
import io
import zipfile
import zlib
from pathlib import Path

from automl_ts.data.limits import check_bytes
from automl_ts.errors import UserError

_CHUNK = 1 << 24


def contents(path: Path) -> bytes:
    """What a plain or gzipped file holds."""
    try:
        check_bytes(path.stat().st_size)
        raw = path.read_bytes()
        if raw.startswith(b"\x1f\x8b"):
            raw = _gunzip(raw)
        if raw.startswith(b"PK\x03\x04"):
            with zipfile.ZipFile(io.BytesIO(raw)) as archive:
                check_bytes(sum(member.file_size for member in archive.infolist()))
    except (OSError, EOFError, zlib.error, zipfile.BadZipFile, NotImplementedError) as error:
        reason = getattr(error, "strerror", None) or error
        raise UserError(f"It cannot be read: {reason}.") from error
    if not raw or raw.isspace():
        raise UserError("It is empty.")
    return raw


def _gunzip(raw: bytes) -> bytes:
    # Deflate shrinks at most 1032 times, so only larger files need measuring before they are kept.
    try:
        check_bytes(len(raw) * 1032)
    except UserError:
        with gzip.GzipFile(fileobj=io.BytesIO(raw)) as stream:
            while stream.read(_CHUNK):
                check_bytes(stream.tell())
    return gzip.decompress(raw)


def split_name(path: Path) -> tuple[str, str]:
    """A file's stem and its suffix in lower case, both without any ".gz"."""
    plain = path.with_suffix("") if path.suffix.lower() == ".gz" else path
    return plain.stem, plain.suffix.lower()
