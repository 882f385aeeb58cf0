"""A worker's disposable store of intermediate results."""

from collections import OrderedDict
from collections.abc import Callable
from typing import Any, Protocol, TypeVar, cast


class Sized(Protocol):
    @property
    def nbytes(self) -> int: ...


T = TypeVar("T", bound=Sized)


class Cache:
    """Keeps the most recently used values that fit in `capacity` bytes."""

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self._values: OrderedDict[str, Sized] = OrderedDict()
        self._held = 0

    def get(self, key: str, compute: Callable[[], T]) -> T:
        if key in self._values:
            self._values.move_to_end(key)
            return cast(T, self._values[key])
        value = compute()
        if value.nbytes <= self.capacity:
            self._values[key] = value
            self._held += value.nbytes
            while self._held > self.capacity:
                self._held -= self._values.popitem(last=False)[1].nbytes
        return value

    def keys(self) -> frozenset[str]:
        return frozenset(self._values)

    def __reduce__(self) -> tuple[Any, ...]:
        return Cache, (self.capacity,)
