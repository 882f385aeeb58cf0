"""The container of a model file, and the notation for the Python values in it.

The container is an uncompressed zip with checksums, so its contents never outgrow the file.

In the notation, None, booleans, strings, finite numbers and lists are themselves. Any other value
is `{tag: content}`, and an array is an entry of its own.
"""

import hashlib
import io
import json
import math
import zipfile
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import IO, Any

import numpy as np
from pydantic import ValidationError

from automl_ts.arrays import Array

FILE_NAME = "model.amts"
CHECKSUMS = "checksums.json"
NPY_MAGIC = b"\x93NUMPY"
MOST_ENTRIES = 200_000
MOST_JSON_BYTES = 2**26
ARRAY_KINDS = "biufcSUMm"
"""The kinds of dtype that hold plain values, and not objects or records."""

_COLLECTIONS: dict[str, type] = {"tuple": tuple, "set": set, "frozenset": frozenset}


class Damaged(ValueError):
    """A model file, or what was to be saved in one, is not sound. The message is a clause."""


class Untrusted(Damaged):
    """A stage holds objects of types that nobody has said to trust."""


def locate(path: str | PathLike[str]) -> Path:
    """Return the path of a model file, given that path or its folder's."""
    path = Path(path).expanduser()
    return path / FILE_NAME if path.is_dir() else path


def reason_of(error: Exception) -> str:
    """Return what went wrong with a file, as a clause."""
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        return f"{'.'.join(map(str, ('manifest', *first['loc'])))}: {first['msg']}"
    if isinstance(error, zipfile.BadZipFile):
        return f"it is cut short, corrupted, or another kind of file ({error})"
    return str(error) if isinstance(error, Damaged) else f"{type(error).__name__}: {error}"


def write_archive(file: Path | IO[bytes], entries: Mapping[str, bytes]) -> None:
    """Write the entries, and one more that holds their checksums."""
    sums = {name: hashlib.sha256(content).hexdigest() for name, content in entries.items()}
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in {**entries, CHECKSUMS: json.dumps(sums, indent=0).encode()}.items():
            # The entries are undated, so that equal models give equal files.
            archive.writestr(zipfile.ZipInfo(name), content)


class Archive:
    """Reads the entries and the values of an open model file. It refuses one over a limit."""

    def __init__(self, file: IO[bytes]) -> None:
        size = file.seek(0, io.SEEK_END)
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
        self._parsed: dict[tuple[str, object], Any] = {}

    def unchecked(self, name: str) -> bytes:
        """Return an entry without comparing it with its checksum."""
        try:
            return self._zip.read(name)
        except KeyError:
            raise Damaged(f"{name} is missing") from None

    def read(self, name: str) -> bytes:
        """Return an entry, if it matches its checksum."""
        content = self.unchecked(name)
        if hashlib.sha256(content).hexdigest() != self._sums.get(name):
            raise Damaged(f"{name} does not match its checksum")
        return content

    def decode(self, value: Any, objects: Sequence[Any] = ()) -> Any:
        """Return the value that `Encoder` turned into this JSON data, with these `objects`."""
        if isinstance(value, list):
            return [self.decode(item, objects) for item in value]
        if not isinstance(value, dict):
            return value
        match list(value.items()):
            case [("float", str(text))]:
                return float(text)
            case [(tag, list(items))] if tag in _COLLECTIONS:
                return _COLLECTIONS[tag](self.decode(items, objects))
            case [("dict", list(pairs))]:
                return dict(self.decode(pairs, objects))
            case [("bytes", str(name))]:
                return self.once(name, _to_bytes)
            case [("array", str(name))]:
                return self.once(name, _to_array)
            case [("scalar", str(name))]:
                return self.once(name, _to_scalar)
            case [("cells", [list(shape), list(items)])]:
                return np.fromiter(self.decode(items, objects), object).reshape(shape)
            case [("object", int(place))] if 0 <= place < len(objects):
                return objects[place]
        raise Damaged(f"the manifest holds an unknown kind of value, {str(value)[:60]}")

    def once(self, name: str, parse: Callable[[bytes], Any]) -> Any:
        """Return an entry as `parse` reads it. Later calls return the same object."""
        key = name, getattr(parse, "func", parse)
        if key not in self._parsed:
            self._parsed[key] = parse(self.read(name))
        return self._parsed[key]

    @cached_property
    def _sums(self) -> dict[str, str]:
        return dict(json.loads(self.unchecked(CHECKSUMS)))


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


def _to_array(content: bytes) -> Array:
    check_header(content)
    return np.asarray(np.load(io.BytesIO(content), allow_pickle=False))


def _to_bytes(content: bytes) -> bytes:
    return _to_array(content).tobytes()


def _to_scalar(content: bytes) -> Any:
    return _to_array(content).reshape(())[()]


class Encoder:
    """Turns Python values into JSON data.

    Attributes:
        entries: the archive entries that the encoded values refer to, by name.
    """

    def __init__(self) -> None:
        self.entries: dict[str, bytes] = {}
        # Each array is kept beside its name, so that no other object can take over its id.
        self._known: dict[int, tuple[str, Array]] = {}

    def encode(self, value: Any, objects: list[Any]) -> Any:
        """Return the JSON data for a value. Whatever is not plain data is appended to `objects`."""
        kind = type(value)
        if value is None or kind in (bool, int, str):
            return value
        if kind is float:
            return value if math.isfinite(value) else {"float": str(value)}
        if kind is list:
            return [self.encode(item, objects) for item in value]
        if kind in _COLLECTIONS.values():
            return {kind.__name__: self.encode(list(value), objects)}
        if kind is dict:
            return {"dict": self.encode([list(pair) for pair in value.items()], objects)}
        if kind is bytes:
            return {"bytes": self._entry(np.frombuffer(value, np.uint8))}
        if kind is np.ndarray and value.dtype.kind in ARRAY_KINDS:
            return {"array": self._entry(value)}
        if kind is np.ndarray and value.dtype.kind == "O":
            return {"cells": self.encode([list(value.shape), list(value.flat)], objects)}
        if isinstance(value, np.generic) and value.dtype.kind in ARRAY_KINDS:
            return {"scalar": self._entry(np.asarray(value))}
        objects.append(value)
        return {"object": len(objects) - 1}

    def _entry(self, array: Array) -> str:
        if id(array) not in self._known:
            name, buffer = f"arrays/{len(self.entries)}.npy", io.BytesIO()
            np.save(buffer, array, allow_pickle=False)
            self.entries[name], self._known[id(array)] = buffer.getvalue(), (name, array)
        return self._known[id(array)][0]
