"""Writes a model in one format, and checks what was written against Python and the limits."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pkgutil import resolve_name

import numpy as np

from automl_ts.arrays import Floats, Ints
from automl_ts.data import Dataset, concatenate
from automl_ts.deploy import describing
from automl_ts.deploy.distilling import altered_copies
from automl_ts.deploy.documents import in_bytes
from automl_ts.deploy.program import Export, Predictor, Program
from automl_ts.errors import UserError, unknown
from automl_ts.model import Model
from automl_ts.plugin.portable import NotPortable

FORMATS = ("onnx", "c", "equation")

# The allowed differences from Python, in probability or in standard deviations of the target. A
# rare case may differ more than the rest, since rounding can tip a value over a threshold.
_MEAN_DIFFERENCE, _LARGEST_DIFFERENCE = 1e-3, 0.1
_CHECKED_CASES, _NOVELTY_CASES, _TIMED_CALLS, _EXAMPLES = 100, 500, 30, 5


@dataclass(frozen=True, eq=False)
class Verified:
    """An export that gave Python's answers.

    Attributes:
        outputs: what it gave for each case that it was checked on, the program's examples first.
        difference: the largest difference between its answer and Python's.
        seconds: the median time for one case.
    """

    program: Program
    export: Export
    outputs: Floats
    difference: float
    seconds: float


@dataclass(eq=False)
class Exporter:
    """Exports models of one data set in one format.

    Attributes:
        format: one of `FORMATS`.
        data: the training cases, as the models read them.
        max_bytes, max_seconds: the limits on the size, and on the time for one case.
        excessive_sizes, excessive_seconds: what `measure` has found beyond those limits.
    """

    format: str
    data: Dataset
    max_bytes: float | None = None
    max_seconds: float | None = None
    excessive_sizes: list[int] = field(default_factory=list)
    excessive_seconds: list[float] = field(default_factory=list)

    def measure(self, model: Model) -> tuple[int, bool]:
        """Return a model's size, and whether it is within the limits. May raise `NotPortable`."""
        models = {"": model}
        export = writer_of(self.format)(self._program(models), False)
        if self.max_bytes and export.size > self.max_bytes:
            self.excessive_sizes.append(export.size)
            return export.size, False
        if self.max_seconds:
            seconds = _latency(export.load(), self._inputs(models))
            self.excessive_seconds += [seconds] * (seconds > self.max_seconds)
            return export.size, seconds <= self.max_seconds
        return export.size, True

    def nearest_miss(self) -> str:
        """Say how near to the limits the measured models came, as a clause."""
        if seconds := min(self.excessive_seconds, default=None):
            return f"the quickest that was tried takes {1000 * seconds:.2g} ms"
        if size := min(self.excessive_sizes, default=None):
            return f"the smallest that was tried takes {in_bytes(size)}"
        return "none of those that were tried can be written in that format"

    def verify(self, models: describing.Models, *, is_student: bool = False) -> Verified:
        """Write the models, run what was written, and compare it with Python.

        It is written in single precision if that is exact enough, and otherwise in double.

        Args:
            models: the model of each target.
            is_student: whether a model was validated on complete cases. Any other must answer
                for those as Python does for the cases with their own gaps and lengths.

        Raises:
            NotPortable: if it cannot be written, differs from Python, or exceeds a limit.
        """
        program, inputs = self._program(models), self._inputs(models)
        program = replace(program, examples=inputs[:_EXAMPLES])
        cases = describing.complete_cases(self._checked) if is_student else self._checked
        expected = describing.python_outputs(models, cases, self._novelty)
        units = np.maximum(expected.std(axis=0), 1e-30)
        units[: -1 if "probabilities" in program.outputs else 0] = 1
        units[-1] = max(1, expected[:, -1].max())
        for double in (False, True):
            export = writer_of(self.format)(program, double)
            if self.max_bytes and export.size > self.max_bytes:
                raise NotPortable(f"it takes {in_bytes(export.size)}")
            predict = export.load()
            outputs = np.array([predict(case) for case in inputs])
            differences = np.abs(outputs - expected)
            gaps = (differences / units).max(axis=1)
            if gaps.mean() <= _MEAN_DIFFERENCE and gaps.max() <= _LARGEST_DIFFERENCE:
                break
        else:
            raise NotPortable(f"its outputs differ from Python's by up to {differences.max():.2g}")
        seconds = _latency(predict, inputs)
        if self.max_seconds and seconds > self.max_seconds:
            raise NotPortable(f"it takes {1000 * seconds:.3g} ms for one case")
        difference = float(differences[:, : program.answer.size].max())
        return Verified(program, export, outputs, difference, seconds)

    def _program(self, models: describing.Models) -> Program:
        program = describing.describe(models, self.data, self._novelty)
        # The workbook counts its cells instead.
        return program if self.format == "equation" else describing.with_nan_for_gaps(program)

    def _inputs(self, models: describing.Models) -> Floats:
        signals = describing.complete_cases(self._checked).values.reshape(len(self._checked), -1)
        # The copies have the covariates of the cases that they were made from.
        rows = np.tile(self._rows(_CHECKED_CASES), 2)
        columns = [one[rows] for one in describing.covariate_columns(models, self.data).values()]
        return np.column_stack([signals, *columns]).astype(np.float32)

    def _rows(self, most: int) -> Ints:
        return np.random.default_rng(0).permutation(len(self.data))[:most]

    @cached_property
    def _checked(self) -> Dataset:
        """Some training cases, and mixtures of them, on which a model is less than certain."""
        cases = replace(self.data.take(self._rows(_CHECKED_CASES)), labels=None)
        return concatenate(cases, altered_copies(cases, len(cases), 0, may_warp=False))

    @cached_property
    def _novelty(self) -> describing.Novelty:
        X = describing.complete_cases(self.data.take(self._rows(_NOVELTY_CASES))).values
        return (describing.fit_distance if self.format == "equation" else describing.fit_novelty)(X)


def writer_of(format: str) -> Callable[[Program, bool], Export]:
    """Return a format's writer, or say what must be installed for it."""
    if format not in FORMATS:
        raise unknown("format", format, FORMATS)
    try:
        writer: Callable[..., Export] = resolve_name(
            f"automl_ts.deploy.{format}_writer:write_{format}"
        )
    except ModuleNotFoundError as error:
        raise UserError(
            f"The format {format} needs {error.name}. Install it with: "
            'pip install "automl-ts[deploy]"'
        ) from error
    return writer


def _latency(predict: Predictor, inputs: Floats) -> float:
    seconds = []
    for case in np.resize(inputs, (_TIMED_CALLS, inputs.shape[1])):
        began = time.perf_counter()
        predict(case)
        seconds.append(time.perf_counter() - began)
    return float(np.median(seconds))
