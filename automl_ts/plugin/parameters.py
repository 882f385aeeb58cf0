"""Checks of a component's parameters, whose errors give the name and the value."""

import math
from collections.abc import Collection
from numbers import Integral

from automl_ts.errors import UserError


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise UserError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")


def check_count(name: str, value: int, least: int = 1) -> None:
    if not isinstance(value, Integral) or value < least:
        raise UserError(f"{name} must be a whole number from {least}, not {value!r}.")


def check_positive(name: str, value: float) -> None:
    if not 0 < value < math.inf:
        raise UserError(f"{name} must be above 0, not {value!r}.")
