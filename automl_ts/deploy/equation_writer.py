"""Writes a linear calibration as a table of coefficients, and as a workbook that applies them.

Every linear step, such as a derivative, a wavelet transform, scaling or the blend of several
members, is folded into the coefficients. What remains is an intercept, a coefficient for each raw
value and, if any member uses SNV, a coefficient for each value of the standardised spectrum.
"""

import io
from collections.abc import Mapping
from functools import cached_property
from itertools import zip_longest
from typing import Any

import numpy as np
from openpyxl import Workbook
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
from openpyxl.utils import get_column_letter

from automl_ts.arrays import Floats
from automl_ts.data import csv_text, for_excel
from automl_ts.deploy.program import Export, Program
from automl_ts.plugin.portable import Expression, NotPortable, evaluate, in_order, standardise

_LINEAR = ("add", "subtract", "reshape", "take", "concatenate", "sum")
_PRODUCTS = ("multiply", "matmul", "convolve")
_FORMULAS = {
    "add": "({}+{})",
    "subtract": "({}-{})",
    "multiply": "({}*{})",
    "divide": "({}/{})",
    "maximum": "MAX({},{})",
    "minimum": "MIN({},{})",
    "sqrt": "SQRT({})",
    "exp": "EXP({})",
    "sum": "SUMPRODUCT({})",
    "reshape": "{}",
}


def write_equation(program: Program, double: bool = False) -> Export:
    """Return `equation.csv`, and `equation.xlsx`. A spreadsheet always has double precision."""
    if "prediction" not in program.outputs:
        raise NotPortable("an equation can give a number, but not a class")
    equation = _Equation(program)
    size = 8 * equation.count * equation.linear.size * (2 if equation.spectra else 1)
    return Export(equation.files, size, lambda: equation.predict)


class _Equation:
    """The coefficients of a program's linear part, and the formulas of the rest.

    Attributes:
        count: the number of inputs.
        linear: the last expression before the prediction that is a weighted sum.
        spectra: the expressions in that sum that are the SNV of the signal.
    """

    def __init__(self, program: Program) -> None:
        self.program, self.signal = program, program.inputs["X"]
        self.count = sum(one.size for one in program.inputs.values())
        self.linear = program.outputs["prediction"]
        while self.linear.operation in ("exp", "maximum", "minimum"):
            self.linear = self.linear.arguments[0]
        self.spectra = self._standardised_spectra()

    @cached_property
    def coefficients(self) -> tuple[Floats, Floats, Floats]:
        """The intercepts, and the (inputs, targets) coefficients of the raw and the SNV values."""

        def response(values: Floats, standard: Floats) -> Floats:
            spectra = {one: standard[: one.size].reshape(one.shape) for one in self.spectra}
            return evaluate(self.linear, self._given(values) | spectra).ravel()

        zeros = np.zeros(self.count)
        intercept, raw = response(zeros, zeros), np.zeros((self.count, self.linear.size))
        snv = raw.copy()
        for row in range(self.count):
            unit = np.eye(1, self.count, row)[0]
            raw[row] = response(unit, zeros) - intercept
            snv[row] = response(zeros, unit) - intercept if self.spectra else 0
        return intercept, raw, snv

    def files(self) -> dict[str, bytes]:
        """Return the table and the workbook."""
        intercept, raw, snv = self.coefficients
        targets = self.program.output_names[: len(intercept)]
        prefixes = [f"{name} " for name in targets] if len(targets) > 1 else [""]
        kinds = ["coefficient", "snv coefficient"][: 1 + bool(self.spectra)]
        header = ["input", "position", *(name + kind for kind in kinds for name in prefixes)]
        numbers = np.hstack([raw, snv][: len(kinds)]).tolist()
        rows = [
            ["intercept", None, *intercept.tolist()] + [None] * (len(header) - 2 - len(targets))
        ]
        rows += [[*name, *own] for name, own in zip(self.program.input_names, numbers, strict=True)]
        table = for_excel(csv_text(header, rows), anywhere=True).encode()
        return {"equation.csv": table, "equation.xlsx": self._workbook(header, rows)}

    def _workbook(self, header: list[str], rows: list[list[Any]]) -> bytes:
        """Return a sheet with the results at the top, and a column for each example below them."""
        book, names, examples = Workbook(), self.program.output_names, self.program.examples
        sheet, novelty = book.active, self.program.outputs["novelty"]
        mean = next(e for e in in_order([novelty]) if e.operation == "constant" and e.shape)
        values = [[], *zip_longest(mean.value.tolist(), *examples.tolist())]
        titles = [*header, "training mean", *(f"case {n + 1}" for n in range(len(examples)))]
        table = ([*row, *own] for row, own in zip(rows, values, strict=True))
        for number, row in enumerate([titles, *([name] for name in names), *table], 1):
            for column, value in enumerate(row, 1):
                if isinstance(value, str):  # A name that begins with "=" must stay text.
                    sheet.cell(number, column, ILLEGAL_CHARACTERS_RE.sub("", value)).data_type = "s"
                else:
                    sheet.cell(number, column, value)
        first, targets = len(names) + 3, self.linear.size

        def cells(column: int, count: int, start: int = 0, mark: str = "$") -> str:
            letter = mark + get_column_letter(column)
            return f"{letter}${first + start}:{letter}${first + start + count - 1}"

        for column in range(len(header) + 2, len(titles) + 1):
            case, x = cells(column, self.count, mark=""), cells(column, self.signal.size, mark="")
            known = dict.fromkeys(self.program.inputs.values(), case)
            known |= {self.signal: x, mean: cells(len(header) + 1, self.signal.size)}
            outputs = [(one, n) for one in self.program.outputs.values() for n in range(one.size)]
            for row, (output, n) in enumerate(outputs, 2):
                total = f"${get_column_letter(3 + n)}${first - 1}"
                total += f"+SUMPRODUCT({cells(3 + n, self.count)},{case})"
                if self.spectra:
                    weights = cells(3 + targets + n, self.signal.size)
                    total += f"+SUMPRODUCT({weights},{x}-AVERAGE({x}))/STDEVP({x})"
                formula = _formula(output, n, known | {self.linear: f"({total})"})
                sheet.cell(row, column, f"=IF(COUNT({case})={self.count},{formula},NA())")
        sheet.freeze_panes = f"C{first - 1}"
        book.save(content := io.BytesIO())
        return content.getvalue()

    def predict(self, case: Floats) -> Floats:
        """Return the outputs for one case, with the coefficients in place of the model."""
        given, values = self._given(case), case.astype(np.float64)
        intercept, raw, snv = self.coefficients
        signal = values[: self.signal.size]
        standard = (signal - signal.mean()) / (signal.std() or 1)
        total = intercept + values @ raw + standard @ snv[: len(signal)]
        given[self.linear] = total.reshape(self.linear.shape)
        return np.hstack([evaluate(one, given) for one in self.program.outputs.values()])

    def _given(self, case: Floats) -> dict[Expression, Floats]:
        return {self.program.inputs[name]: x for name, x in self.program.split(case).items()}

    def _standardised_spectra(self) -> list[Expression]:
        """Return the nonlinear expressions that are summed, after checking that each is SNV."""
        is_fixed: dict[Expression, bool] = {}
        for one in in_order([self.linear]):
            is_fixed[one] = one.operation != "variable" and all(map(is_fixed.get, one.arguments))
        probe = self._given(np.random.default_rng(0).normal(3, 2, self.count))
        snv = evaluate(standardise(self.signal.reshape(-1)), probe)
        needed, spectra = {self.linear}, []
        for one in reversed(is_fixed):
            if one not in needed or is_fixed[one] or one.operation == "variable":
                continue
            is_product = (
                one.operation in _PRODUCTS and sum(not is_fixed[a] for a in one.arguments) == 1
            )
            is_quotient = one.operation == "divide" and is_fixed[one.arguments[1]]
            if one.operation in _LINEAR or is_product or is_quotient:
                needed.update(one.arguments)
            elif one.size == snv.size and np.allclose(evaluate(one, probe).ravel(), snv):
                spectra.append(one)
            else:
                raise NotPortable("it is not linear in the values, or in their SNV")
        return spectra


def _formula(one: Expression, target: int, known: Mapping[Expression, str]) -> str:
    """Return an output as a spreadsheet's formula, given the formulas of its known parts."""
    if one in known:
        return known[one]
    if one.operation == "constant":
        return repr(float(one.value.flat[target % one.size]))
    return _FORMULAS[one.operation].format(*(_formula(a, target, known) for a in one.arguments))
