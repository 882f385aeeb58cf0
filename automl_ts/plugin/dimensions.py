"""The values that a parameter may take in a search."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias


@dataclass(frozen=True)
class _Conditional:
    when: Mapping[str, Sequence[Any]] = field(default_factory=dict, kw_only=True)
    """Search this parameter only while earlier ones have these values."""

    def applies(self, params: Mapping[str, Any]) -> bool:
        return all(params.get(name) in values for name, values in self.when.items())


@dataclass(frozen=True)
class _Range(_Conditional):
    low: float
    high: float
    log: bool = False

    def __post_init__(self) -> None:
        if not self.low <= self.high:
            raise ValueError(f"low ({self.low}) is above high ({self.high})")
        if self.log and self.low <= 0:
            raise ValueError(f"a logarithmic range must start above 0, not at {self.low}")

    def __str__(self) -> str:
        return f"{self.low:g} to {self.high:g}" + (" (log)" if self.log else "")


@dataclass(frozen=True)
class Float(_Range):
    """A real number from `low` to `high`."""


@dataclass(frozen=True)
class Int(_Range):
    """A whole number from `low` to `high`, both included."""

    low: int
    high: int


@dataclass(frozen=True)
class Choice(_Conditional):
    """One of `values`: strings, numbers, booleans, None, or tuples of these."""

    values: Sequence[Any]

    def __post_init__(self) -> None:
        if isinstance(self.values, str) or not self.values:
            raise ValueError(f"Choice takes a list of one value or more, not {self.values!r}")

    def __str__(self) -> str:
        return ", ".join(map(str, self.values))


Dimension: TypeAlias = Float | Int | Choice
