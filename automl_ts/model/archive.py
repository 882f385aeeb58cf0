"""The container: an uncompressed zip with checksums, whose contents never outgrow the file."""

import hashlib
import io
import json
import math
import zipfile
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import IO

import numpy as np
from pydantic import ValidationError

from automl_ts.arrays import Array
from automl_ts.atomic import replacing

FILE_NAME = "model.amts"
CHECKSUMS = "checksums.json"
NPY_MAGIC = b"\x93NUMPY"
MOST_ENTRIES = 200_000
MOST_JSON_BYTES = 2**26
ARRAY_KINDS = "biufcSUMm"
"""The dtypes that are plain values: no objects and no records."""


class Damaged(ValueError):
    """The file is not as it was written. The message says how."""


def locate(path: str | PathLike[str]) -> Path:
    """A model file, from its own path or its folder's."""
    path = Path(path).expanduser()
    return path / FILE_NAME if path.is_dir() else path


def reason_of(error: Exception) -> str:
    """What went wrong with a file, as a clause."""
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        return f"{'.'.join(map(str, ('manifest', *first['loc'])))}: {first['msg']}"
    if isinstance(error, zipfile.BadZipFile):
        return f"it is cut short, corrupted, or another kind of file ({error})"
    return str(error) if isinstance(error, Damaged) else f"{type(error).__name__}: {error}"


def write_archive(path: Path, entries: Mapping[str, bytes | Array]) -> None:
    """Replace `path` in one step, once all of the entries are on the disk."""
    with replacing(path) as draft, zipfile.ZipFile(draft, "w") as archive:
        sums = {name: _write(archive, name, value) for name, value in entries.items()}
        _write(archive, CHECKSUMS, json.dumps(sums, indent=0).encode())


def _write(archive: zipfile.ZipFile, name: str, value: bytes | Array) -> str:
    if not isinstance(value, bytes):
        buffer = io.BytesIO()
        np.save(buffer, value, allow_pickle=False)
        value = buffer.getvalue()
    archive.writestr(zipfile.ZipInfo(name), value)  # Undated, so equal models give equal files.
    return hashlib.sha256(value).hexdigest()


class Archive:
    """Reads the entries of an open file of `size` bytes."""

    def __init__(self, file: IO[bytes], size: int) -> None:
        self._zip = zipfile.ZipFile(file)
        entries = self._zip.infolist()
        if len(entries) > MOST_ENTRIES:
            raise Damaged(f"it has {len(entries):,} entries, over the limit of {MOST_ENTRIES:,}")
        if (claimed := sum(entry.file_size for entry in entries)) > size:
            raise Damaged(f"its {size:,} bytes would unpack to {claimed:,}")
        for entry in entries:
            if entry.compress_type != zipfile.ZIP_STORED:
                raise Damaged(f"{entry.filename} is compressed, which the format does not allow")
            if entry.filename.endswith(".json") and entry.file_size > MOST_JSON_BYTES:
                raise Damaged(f"{entry.filename} is over the limit of {MOST_JSON_BYTES:,} bytes")
        self.names = self._zip.namelist()
        self._sums: dict[str, str] | None = None

    def unchecked(self, name: str) -> bytes:
        try:
            return self._zip.read(name)
        except KeyError:
            raise Damaged(f"{name} is missing") from None

    def read(self, name: str) -> bytes:
        """An entry that matches its checksum."""
        if self._sums is None:
            self._sums = dict(json.loads(self.unchecked(CHECKSUMS)))
        content = self.unchecked(name)
        if hashlib.sha256(content).hexdigest() != self._sums.get(name):
            raise Damaged(f"{name} does not match its checksum")
        return content


def check_header(content: bytes, kinds: str = ARRAY_KINDS) -> None:
    """Refuse a .npy entry whose header lies, before numpy allocates what it claims."""
    stream = io.BytesIO(content)
    if stream.read(len(NPY_MAGIC) + 2) != NPY_MAGIC + b"\1\0":
        raise Damaged("an array is not in version 1.0 of the .npy format")
    shape, _, dtype = np.lib.format.read_array_header_1_0(stream)  # type: ignore[no-untyped-call]
    if dtype.kind not in kinds or dtype.hasobject or not dtype.itemsize:
        raise Damaged(f"an array holds {dtype}, not plain values")
    claimed, held = math.prod(shape) * dtype.itemsize, len(content) - stream.tell()
    if claimed != held:
        raise Damaged(f"an array claims {claimed:,} bytes of values, but holds {held:,}")


def to_array(content: bytes) -> Array:
    check_header(content)
    array: Array = np.load(io.BytesIO(content), allow_pickle=False)
    return array
