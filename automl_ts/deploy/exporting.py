"""Writes a model in one format, and checks what was written against Python and the limits."""

from dataclasses import replace
from importlib import import_module

import numpy as np

from automl_ts.data import Dataset, concatenate
from automl_ts.deploy import describing
from automl_ts.deploy.distilling import altered_copies
from automl_ts.deploy.documents import in_bytes
from automl_ts.deploy.novelty import fit_novelty
from automl_ts.deploy.program import Export, Program
from automl_ts.errors import UserError, unknown
from automl_ts.model import Model
from automl_ts.pipeline.prepare import CovariateEncoder
from automl_ts.plugin.portable import NotPortable, evaluate

FORMATS = ("onnx", "c", "equation")

# The allowed differences from Python, in probability or in standard deviations of the target. A
# rare case may differ more than the rest, since rounding can tip a value over a threshold.
_MEAN_DIFFERENCE, _LARGEST_DIFFERENCE = 1e-3, 0.1
_CHECKED_CASES, _NOVELTY_CASES, _EXAMPLES = 100, 500, 5


class Exporter:
    """Exports models of one data set in one format.

    Args:
        format: one of `FORMATS`.
        data: the training cases, as the models read them.
        checks_shift: whether the novelty also measures a shift of the axis.
        max_bytes, max_seconds: the limits on the size, and on the time for one case.
    """

    def __init__(
        self,
        format: str,
        data: Dataset,
        checks_shift: bool,
        max_bytes: float | None,
        max_seconds: float | None,
    ) -> None:
        self.format, self.data, self.checks_shift = format, data, checks_shift
        self._max_bytes, self._max_seconds = max_bytes, max_seconds
        self._least_size = self._least_seconds = np.inf  # Among those beyond the limits.
        rows = np.random.default_rng(0).permutation(len(data))
        X = describing.complete_cases(data.take(rows[:_NOVELTY_CASES])).values
        self._novelty = fit_novelty(
            X, in_spreadsheet=format == "equation", checks_shift=checks_shift
        )
        # Besides training cases, it checks mixtures of them, on which a model is less than certain.
        cases = data.take(rows[:_CHECKED_CASES])
        self._checked = concatenate(cases, altered_copies(cases, len(cases), 0, may_warp=False))
        inputs = describing.complete_cases(self._checked).values.reshape(len(self._checked), -1)
        self._covariates: list[describing.Covariate] = []
        if data.covariates:
            encoder = CovariateEncoder().fit(data)
            self._covariates = encoder.column_names()
            inputs = np.hstack([inputs, encoder.columns(self._checked)])
        self._inputs = inputs.astype(np.float32)

    def size_within_limits(self, model: Model) -> int | None:
        """Return a model's size, or None if it exceeds a limit. It may raise `NotPortable`."""
        export = writer_of(self.format)(self._program({"": model}))
        return None if self._excess(export) else export.size

    def nearest_miss(self) -> str:
        """Say how near to the limits the models that exceeded them came, as a clause."""
        if self._least_seconds < np.inf:
            return f"the quickest that was tried takes {1000 * self._least_seconds:.2g} ms"
        if self._least_size < np.inf:
            return f"the smallest that was tried takes {in_bytes(self._least_size)}"
        return "none of those that were tried can be written in that format"

    def verify(self, models: describing.Models, is_student: bool = False) -> tuple[Export, float]:
        """Write the models, run what was written, and compare it with Python.

        It is written in single precision if that is exact enough, and otherwise in double.

        Args:
            models: the model of each target.
            is_student: whether a model was validated on complete cases. Any other must answer
                for those as Python does for the cases with their own gaps and lengths.

        Returns:
            What was written, and the largest difference between its answer and Python's.

        Raises:
            NotPortable: if it cannot be written, differs from Python, or exceeds a limit.
        """
        program = self._program(models)
        inputs = self._inputs[:, : len(program.input_names)]
        cases = describing.complete_cases(self._checked) if is_student else self._checked
        answers = [describing.python_answers(model, cases) for model in models.values()]
        # The intervals and the novelty follow from the inputs and from Python's answers.
        givens = (
            program.given(case) | dict(zip(program.answers, own, strict=True))
            for case, *own in zip(inputs, *answers, strict=True)
        )
        expected = np.array([evaluate(program.result, given) for given in givens])
        units = np.maximum(expected.std(axis=0), 1e-30)
        units[: -1 if "probabilities" in program.outputs else 0] = 1
        units[-1] = max(1, expected[:, -1].max())
        for double in (False, True):
            export = writer_of(self.format)(program, double)
            if excess := self._excess(export):
                raise NotPortable(f"it takes {excess}")
            differences = np.abs([export.predict(case) for case in inputs] - expected)
            gaps = (differences / units).max(axis=1)
            if gaps.mean() <= _MEAN_DIFFERENCE and gaps.max() <= _LARGEST_DIFFERENCE:
                return export, float(differences[:, : program.answer_size].max())
        raise NotPortable(f"its outputs differ from Python's by up to {differences.max():.2g}")

    def _program(self, models: describing.Models) -> Program:
        program = describing.describe(models, self.data, self._covariates, self._novelty)
        program = replace(program, examples=self._inputs[:_EXAMPLES, : len(program.input_names)])
        # The workbook counts its cells instead.
        return program if self.format == "equation" else describing.with_nan_for_gaps(program)

    def _excess(self, export: Export) -> str | None:
        """Return the size or the time that an export takes, if that is beyond its limit."""
        if self._max_bytes and export.size > self._max_bytes:
            self._least_size = min(self._least_size, export.size)
            return in_bytes(export.size)
        if self._max_seconds and export.seconds > self._max_seconds:
            self._least_seconds = min(self._least_seconds, export.seconds)
            return f"{1000 * export.seconds:.3g} ms for one case"
        return None


def writer_of(format: str) -> type[Export]:
    """Return a format's writer, or say what must be installed for it."""
    if format not in FORMATS:
        raise unknown("format", format, FORMATS)
    try:
        writer: type[Export] = import_module(f"automl_ts.deploy.{format}_writer").Writer
    except ModuleNotFoundError as error:
        raise UserError(
            f"The format {format} needs {error.name}. Install it with: "
            'pip install "automl-ts[deploy]"'
        ) from error
    return writer
