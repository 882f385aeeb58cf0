"""What every format's writer takes and gives."""

import time
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from automl_ts.arrays import Array, Floats
from automl_ts.plugin.portable import Expression, NotPortable, concatenate

_TIMED_CALLS = 30


@dataclass(frozen=True)
class Program:
    """A whole model as array operations on one case.

    Attributes:
        inputs: the variables, by name. The first is the signal, `X`.
        outputs: the results, by name. The first is the answer, and the last is `novelty`.
        input_names: the channel and position, or the covariate and level, of each input value.
        output_names: the name of each output value.
        answers: for each target, its probabilities or its prediction.
        examples: the input values of a few cases, each case's end to end.
    """

    inputs: Mapping[str, Expression]
    outputs: Mapping[str, Expression]
    input_names: Sequence[tuple[str, float | str | None]] = ()
    output_names: Sequence[str] = ()
    answers: Sequence[Expression] = ()
    examples: Floats = field(default_factory=lambda: np.empty(0))

    @property
    def answer_size(self) -> int:
        """The number of probabilities or predictions, with which the outputs begin."""
        return sum(answer.size for answer in self.answers)

    @cached_property
    def result(self) -> Expression:
        """All of the outputs, end to end."""
        return concatenate([one.reshape(-1) for one in self.outputs.values()])

    def given(self, case: Floats) -> dict[Expression, Floats]:
        """Cut one case's inputs, which lie end to end, into an array for each variable."""
        edges = np.cumsum([variable.size for variable in self.inputs.values()])
        parts = zip(self.inputs.values(), np.split(case, edges[:-1]), strict=True)
        return {variable: part.reshape(variable.shape) for variable, part in parts}


class Export(ABC):
    """A program in one format.

    Args:
        program: what is written.
        double: whether it computes in double precision. It always takes and gives float32.

    Attributes:
        size: the bytes that `--max-size` bounds.
        ram: the bytes of working memory, where the format fixes them.
    """

    size: int
    ram: int | None = None

    def __init__(self, program: Program, double: bool = False) -> None:
        self.program, self.double = program, double

    @abstractmethod
    def files(self) -> dict[str, bytes]:
        """Return the content of each file, by name."""

    @abstractmethod
    def predict(self, case: Floats) -> Floats:
        """Run what was written on one case's inputs, and return its outputs, both end to end."""

    @cached_property
    def seconds(self) -> float:
        """The median time for one of the program's examples."""
        examples, seconds = self.program.examples, []
        for case in np.resize(examples, (_TIMED_CALLS, examples.shape[1])):
            began = time.perf_counter()
            self.predict(case)
            seconds.append(time.perf_counter() - began)
        return float(np.median(seconds))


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
