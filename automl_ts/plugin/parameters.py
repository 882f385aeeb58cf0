"""Checks for a component's parameters. Each error gives the parameter's name and its value."""

import math
from collections.abc import Collection
from numbers import Integral

from automl_ts.errors import UserError


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    """Raise a `UserError` unless the value is one of these strings."""
    if not isinstance(value, str) or value not in choices:
        raise UserError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")


def check_count(name: str, value: int, least: int = 1) -> None:
    """Raise a `UserError` unless the value is a whole number of at least `least`."""
    if not isinstance(value, Integral) or value < least:
        raise UserError(f"{name} must be a whole number from {least}, not {value!r}.")


def check_positive(name: str, value: float) -> None:
    """Raise a `UserError` unless the value is finite and above 0."""
    if not 0 < value < math.inf:
        raise UserError(f"{name} must be above 0, not {value!r}.")
