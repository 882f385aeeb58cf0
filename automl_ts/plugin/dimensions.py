"""The values that a parameter may take in a search.

These classes say what Optuna's distributions say. They add `when`, and they let a plugin be listed
without importing Optuna.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any, TypeAlias


@dataclass(frozen=True)
class _Conditional:
    when: Mapping[str, Sequence[Any]] = field(default_factory=dict, kw_only=True)
    """Search this parameter only while earlier ones have these values."""

    def applies(self, params: Mapping[str, Any]) -> bool:
        """Return whether the parameter is searched, given the component's other parameters."""
        return all(params.get(name) in values for name, values in self.when.items())


@dataclass(frozen=True)
class _Range(_Conditional):
    low: float
    high: float
    log: bool = False
    step: float | None = None

    def __post_init__(self) -> None:
        if not self.low <= self.high:
            raise ValueError(f"low ({self.low}) is above high ({self.high})")
        if self.log and self.low <= 0:
            raise ValueError(f"a logarithmic range must start above 0, not at {self.low}")
        if self.step is not None and (self.log or self.step <= 0):
            raise ValueError("a step must be above 0, and its range cannot be logarithmic")

    def __contains__(self, value: Any) -> bool:
        if not isinstance(value, Integral if isinstance(self, Int) else Real):
            return False
        steps = (float(value) - self.low) / self.step if self.step else 0
        is_on_a_step = math.isclose(steps, round(steps), abs_tol=1e-8)
        return is_on_a_step and self.low <= float(value) <= self.high

    def nearest(self, value: Any) -> Any:
        """Return the value if it is in the range, and otherwise one of the range's ends."""
        if value in self:
            return value
        return self.high if isinstance(value, int | float) and value > self.high else self.low

    def __str__(self) -> str:
        note = " (log)" if self.log else f" (step {self.step:g})" if self.step else ""
        return f"{self.low:g} to {self.high:g}{note}"


@dataclass(frozen=True)
class Float(_Range):
    """A real number from `low` to `high`, optionally on a `log` scale or in equal `step`s."""


@dataclass(frozen=True)
class Int(_Range):
    """A whole number from `low` to `high`, both included. `log` and `step` are as for `Float`."""

    low: int
    high: int


@dataclass(frozen=True)
class Choice(_Conditional):
    """One of `values`: strings, numbers, booleans, None, or tuples of these."""

    values: Sequence[Any]

    def __post_init__(self) -> None:
        if isinstance(self.values, str) or not self.values:
            raise ValueError(f"Choice takes a list of one value or more, not {self.values!r}")
        # JSON, TOML and recipes all spell a sequence as they like, so one spelling is kept.
        vars(self)["values"] = [tuple(v) if isinstance(v, list) else v for v in self.values]

    def __contains__(self, value: Any) -> bool:
        return value in self.values

    def nearest(self, value: Any) -> Any:
        """Return the value if it is one of the choices, and otherwise the first choice."""
        return value if value in self else self.values[0]

    def __str__(self) -> str:
        return ", ".join(map(str, self.values))


Dimension: TypeAlias = Float | Int | Choice


def from_optuna(value: Any) -> Any:
    """Return one of Optuna's distributions as a dimension. Any other value is left as it is."""
    if type(value).__module__ != "optuna.distributions":
        return value
    if hasattr(value, "choices"):
        return Choice(value.choices)
    if isinstance(value.step, int) and isinstance(value.low, int):
        return Int(value.low, value.high, value.log, None if value.step == 1 else value.step)
    return Float(value.low, value.high, value.log, value.step)
