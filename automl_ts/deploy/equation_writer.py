"""Writes a linear calibration as a table of coefficients, and as a workbook that applies them.

Every linear step, such as a derivative, a wavelet transform, scaling or the blend of several
members, is folded into the coefficients. What remains is a *sum*: an intercept, a coefficient for
each raw value and, if SNV is used, a coefficient for each value of the standardised spectrum. The
prediction is that sum or, for a target on a logarithmic scale, a short formula of such sums.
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
from automl_ts.plugin.portable import (
    Expression,
    NotPortable,
    concatenate,
    evaluate,
    in_order,
    standardise,
)

_LINEAR = ("variable", "constant", "add", "subtract", "reshape", "take", "concatenate", "sum")
_PRODUCTS = ("multiply", "matmul", "convolve")
_FORMULAS = {
    "add": "({}+{})",
    "subtract": "({}-{})",
    "multiply": "({}*{})",
    "divide": "({}/{})",
    "maximum": "MAX({},{})",
    "minimum": "MIN({},{})",
    "absolute": "ABS({})",
    "sqrt": "SQRT({})",
    "exp": "EXP({})",
    "sum": "SUMPRODUCT({})",
    "reshape": "{}",
}


class Writer(Export):
    """Writes `equation.csv` and `equation.xlsx`. A spreadsheet always has double precision.

    It divides a program into weighted sums of its inputs, and the short formulas that follow them.

    Attributes:
        count: the number of inputs.
        sums: the largest parts of the predictions that are linear in the inputs or their SNV.
        spectra: the expressions that are the SNV of the signal.
        formulas: each target's prediction, in terms of the sums.
    """

    def __init__(self, program: Program, double: bool = False) -> None:
        super().__init__(program, double)
        self.signal, self.count = program.inputs["X"], len(program.input_names)
        probe = program.given(np.random.default_rng(0).normal(3, 2, self.count))
        snv = evaluate(standardise(self.signal), probe)
        self.spectra: list[Expression] = []
        varying: set[Expression] = set(probe)
        linear: set[Expression] = set()
        for one in in_order(program.answers):
            factors = [argument for argument in one.arguments if argument in varying]
            varying.update([one] if factors else [])
            is_product = one.operation in _PRODUCTS and len(factors) == 1
            is_quotient = one.operation == "divide" and one.arguments[1] not in varying
            if linear.issuperset(factors) and (
                one.operation in _LINEAR or is_product or is_quotient
            ):
                linear.add(one)
            elif one.shape == (1, snv.size) and np.allclose(evaluate(one, probe), snv.ravel()):
                linear.add(one)
                self.spectra.append(one)

        def sums_in(one: Expression) -> list[Expression]:
            if one.size > 1 or not (one in linear or one.operation in _FORMULAS):
                raise NotPortable("it is not linear in the values, or in their SNV")
            if one in linear:
                return [one] if one in varying else []
            return [found for argument in one.arguments for found in sums_in(argument)]

        self.sums = list(dict.fromkeys(s for one in program.answers for s in sums_in(one)))
        self.size = 8 * self.count * len(self.sums) * (2 if self.spectra else 1)
        names = {one: f"sum{number}" for number, one in enumerate(self.sums, 1)}
        self.formulas = [_formula(one, names) for one in program.answers]

    @cached_property
    def coefficients(self) -> tuple[Floats, Floats, Floats]:
        """The intercepts, and the (inputs, sums) coefficients of the raw and the SNV values."""
        sums = concatenate([one.reshape(1) for one in self.sums])

        def response(values: Floats, standard: Floats) -> Floats:
            spectra = {one: standard[: one.size].reshape(one.shape) for one in self.spectra}
            return evaluate(sums, self.program.given(values) | spectra)

        zeros = np.zeros(self.count)
        intercept, (raw, snv) = response(zeros, zeros), np.zeros((2, self.count, sums.size))
        for row in range(self.count):
            unit = np.eye(1, self.count, row)[0]
            raw[row] = response(unit, zeros) - intercept
            snv[row] = response(zeros, unit) - intercept if self.spectra else 0
        return intercept, raw, snv

    def predict(self, case: Floats) -> Floats:
        """Return the outputs for one case, with the coefficients in place of the model."""
        values, (intercept, raw, snv) = case.astype(np.float64), self.coefficients
        standard = standardise(values[: self.signal.size])
        totals = intercept + values @ raw + standard @ snv[: len(standard)]
        sums = {one: total.reshape(one.shape) for one, total in zip(self.sums, totals, strict=True)}
        return evaluate(self.program.result, self.program.given(values) | sums)

    def files(self) -> dict[str, bytes]:
        """Return the table and the workbook."""
        intercept, raw, snv = self.coefficients
        suffixes = [f" {n + 1}" for n in range(len(intercept))] if len(intercept) > 1 else [""]
        kinds = ["coefficient", "snv coefficient"][: 1 + bool(self.spectra)]
        header = ["input", "position", *(kind + suffix for kind in kinds for suffix in suffixes)]
        numbers = np.hstack([raw, snv][: len(kinds)]).tolist()
        rows = [
            ["intercept", None, *intercept.tolist()] + [None] * len(intercept) * (len(kinds) - 1)
        ]
        rows += [[*name, *own] for name, own in zip(self.program.input_names, numbers, strict=True)]
        table = for_excel(csv_text(header, rows), anywhere=True).encode()
        return {"equation.csv": table, "equation.xlsx": self._workbook(header, rows)}

    def _workbook(self, header: list[str], rows: list[list[Any]]) -> bytes:
        """Return a sheet with a column for each example: its results, and below them its values."""
        book, names, examples = Workbook(), self.program.output_names, self.program.examples
        sheet, novelty = book.active, self.program.outputs["novelty"]
        parts = in_order([novelty], known=self.program.answers)
        tables = [one for one in parts if one.operation == "constant" and one.shape]
        values = [[], *zip_longest(*(one.value.tolist() for one in tables), *examples.tolist())]
        titles = [*header, *("training mean", "shift filter")[: len(tables)]]
        titles += [f"case {number + 1}" for number in range(len(examples))]
        table = ([*row, *own] for row, own in zip(rows, values, strict=True))
        for number, row in enumerate([titles, *([name] for name in names), *table], 1):
            for column, value in enumerate(row, 1):
                if isinstance(value, str):  # A name that begins with "=" must stay text.
                    sheet.cell(number, column, ILLEGAL_CHARACTERS_RE.sub("", value)).data_type = "s"
                else:
                    sheet.cell(number, column, value)
        first, points = len(names) + 3, self.signal.size

        def cells(column: int, count: int, mark: str = "$") -> str:
            letter = mark + get_column_letter(column)
            return f"{letter}${first}:{letter}${first + count - 1}"

        for column in range(len(header) + len(tables) + 1, len(titles) + 1):
            case, x = cells(column, self.count, mark=""), cells(column, points, mark="")
            known = {one: cells(own, points) for own, one in enumerate(tables, len(header) + 1)}
            known[self.signal] = x
            for own, one in enumerate(self.sums, 3):
                terms = [f"${get_column_letter(own)}${first - 1}"]
                terms.append(f"SUMPRODUCT({cells(own, self.count)},{case})")
                if self.spectra:
                    weights = cells(own + len(self.sums), points)
                    terms.append(f"SUMPRODUCT({weights},{x}-AVERAGE({x}))/STDEVP({x})")
                known[one] = f"({'+'.join(terms)})"
            outputs = (one for output in self.program.outputs.values() for one in _scalars(output))
            for number, one in enumerate(outputs, 2):
                formula = f"=IF(COUNT({case})={self.count},{_formula(one, known)},NA())"
                known[one] = sheet.cell(number, column, formula).coordinate
        sheet.freeze_panes = f"C{first - 1}"
        book.save(content := io.BytesIO())
        return content.getvalue()


def _scalars(output: Expression) -> list[Expression]:
    """Return an output's expression for each target."""
    return [one.arguments[0] for one in output.arguments] if output.shape else [output]


def _formula(one: Expression, known: Mapping[Expression, str]) -> str:
    """Return an expression as a spreadsheet's formula, given the formulas of some of its parts."""
    if one in known:
        return known[one]
    if one.operation == "constant":
        return repr(one.value.item())
    return _FORMULAS[one.operation].format(*(_formula(a, known) for a in one.arguments))
