"""Python values as JSON, with their arrays and other objects set aside.

None, booleans, strings, finite numbers and lists are themselves. All else is `{tag: content}`.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from automl_ts.arrays import Array
from automl_ts.model.archive import ARRAY_KINDS, Archive, Damaged, to_array

_COLLECTIONS: dict[str, type] = {"tuple": tuple, "set": set, "frozenset": frozenset}


class Encoder:
    """Attributes: `entries`, the archive entries that the encoded values refer to."""

    def __init__(self) -> None:
        self.entries: dict[str, bytes | Array] = {}
        self._names: dict[int, str] = {}

    def encode(self, value: Any, objects: list[Any]) -> Any:
        """The JSON for `value`. Whatever is not plain data is appended to `objects`."""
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
        name = self._names.setdefault(id(array), f"arrays/{len(self.entries)}.npy")
        self.entries[name] = array
        return name


class Decoder:
    """Undoes `Encoder`. An entry is read once, however often it is referred to."""

    def __init__(self, archive: Archive) -> None:
        self.archive = archive
        self._parsed: dict[tuple[str, object], Any] = {}

    def decode(self, value: Any, objects: Sequence[Any] = ()) -> Any:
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
                return self.once(name, to_array)
            case [("scalar", str(name))]:
                return self.once(name, _to_scalar)
            case [("cells", [list(shape), list(items)])]:
                return np.fromiter(self.decode(items, objects), object).reshape(shape)
            case [("object", int(place))] if 0 <= place < len(objects):
                return objects[place]
        raise Damaged(f"the manifest holds an unknown kind of value, {str(value)[:60]}")

    def once(self, name: str, parse: Callable[[bytes], Any]) -> Any:
        """An entry, parsed."""
        if (name, parse) not in self._parsed:
            self._parsed[name, parse] = parse(self.archive.read(name))
        return self._parsed[name, parse]


def _to_bytes(content: bytes) -> bytes:
    return to_array(content).tobytes()


def _to_scalar(content: bytes) -> Any:
    return to_array(content).reshape(())[()]
