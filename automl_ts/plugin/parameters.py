"""Constraints on a component's parameters, which are declared in its constructor's annotations.

The base classes check them at the start of `fit`. Each error names the parameter and its value.

>>> class Smoother:
...     def __init__(self, points: Count = 3, ends: Annotated[str, one_of(["wrap"])] = "wrap"):
...         self.points, self.ends = points, ends
>>> check_parameters(Smoother(points=0))
Traceback (most recent call last):
automl_ts.errors.UserError: points must be a whole number from 1, not 0.
"""

import inspect
import math
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from functools import cache
from numbers import Integral
from typing import Annotated, Any

from automl_ts.errors import UserError


@dataclass(frozen=True)
class Constraint:
    """A condition on a parameter's value.

    Attributes:
        must_be: the words that complete "The parameter must be ...".
        accepts: tells whether a value meets the condition.
    """

    must_be: str
    accepts: Callable[[Any], Any] = field(repr=False)


def one_of(choices: Collection[str]) -> Constraint:
    """Return the constraint that a value is one of these strings."""
    words = f"one of {', '.join(map(repr, choices))}"
    return Constraint(words, lambda value: isinstance(value, str) and value in choices)


def at_least(least: int) -> Constraint:
    """Return the constraint that a value is a whole number of at least `least`."""
    words = f"a whole number from {least}"
    return Constraint(words, lambda value: isinstance(value, Integral) and int(value) >= least)


ABOVE_ZERO = Constraint("above 0", lambda value: 0 < value < math.inf)
Count = Annotated[int, at_least(1)]
Positive = Annotated[float, ABOVE_ZERO]
NonNegative = Annotated[float, Constraint("0 or more", lambda value: 0 <= value < math.inf)]


def check_parameters(estimator: Any) -> None:
    """Raise a `UserError` if a parameter breaks its constraint. Its default is always valid."""
    for parameter, constraint in _constraints(estimator.__class__):
        value = getattr(estimator, parameter.name, parameter.default)
        if value is not parameter.default and not constraint.accepts(value):
            raise UserError(f"{parameter.name} must be {constraint.must_be}, not {value!r}.")


@cache
def _constraints(kind: Any) -> list[tuple[inspect.Parameter, Constraint]]:
    """Return the constraints of a class's constructor and of its bases' constructors."""
    return [
        (parameter, note)
        for base in kind.__mro__
        for parameter in inspect.signature(base.__init__).parameters.values()
        for note in getattr(parameter.annotation, "__metadata__", ())
        if isinstance(note, Constraint)
    ]
