"""What every format's writer takes and gives."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np

from automl_ts.arrays import Array, Floats
from automl_ts.plugin.portable import Expression, NotPortable

Predictor: TypeAlias = Callable[[Floats], Floats]
"""Runs written files on one case: from all its inputs, end to end, to all its outputs."""


@dataclass(frozen=True)
class Program:
    """A whole model as array operations on one case.

    Attributes:
        inputs: the variables, by name. The first is the signal, `X`.
        outputs: the results, by name. The first is the answer, and the last is `novelty`.
        input_names: the channel and position, or the covariate and level, of each input value.
        output_names: the name of each output value.
        examples: the input values of a few cases.
    """

    inputs: Mapping[str, Expression]
    outputs: Mapping[str, Expression]
    input_names: Sequence[tuple[str, float | str | None]] = ()
    output_names: Sequence[str] = ()
    examples: Floats = field(default_factory=lambda: np.empty(0))

    @property
    def answer(self) -> Expression:
        """The probabilities or the prediction."""
        return next(iter(self.outputs.values()))

    def split(self, case: Floats) -> dict[str, Floats]:
        """Cut one case's inputs, which lie end to end, into an array for each variable."""
        edges = np.cumsum([variable.size for variable in self.inputs.values()])
        parts = zip(self.inputs.items(), np.split(case, edges[:-1]), strict=True)
        return {name: part.reshape(variable.shape) for (name, variable), part in parts}


@dataclass(frozen=True)
class Export:
    """A program in one format.

    Attributes:
        files: returns the content of each file, by name.
        size: the bytes that `--max-size` bounds.
        load: compiles or opens those files, and returns what runs them.
        ram: the bytes of working memory, where the format fixes them.
        formulas: for an equation, each prediction in terms of the sums.
    """

    files: Callable[[], Mapping[str, bytes]]
    size: int
    load: Callable[[], Predictor]
    ram: int | None = None
    formulas: Sequence[str] = ()


def narrowest(values: Array, double: bool) -> Array:
    """Return the values in the smallest type that loses nothing at the working precision."""
    with np.errstate(invalid="ignore", over="ignore"):
        rounded = values.astype(np.float64 if double else np.float32)
        if not np.isfinite(rounded).all():
            raise NotPortable("its values are beyond the range of single precision")
        for kind in (np.int8, np.int16, np.int32, np.float32):
            if np.array_equal(narrow := rounded.astype(kind), rounded):
                return narrow
    return rounded
