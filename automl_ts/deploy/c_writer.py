"""Writes a program as C99.

Most operations get no array of their own: their formula is written into the loop of the operation
that reads them. So a bank of kernels, the comparison with its biases and the mean over time become
one loop, which holds a single kernel's output at a time.
"""

import ctypes
import os
import shlex
import shutil
import subprocess
import tempfile
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from automl_ts.arrays import Array, Floats
from automl_ts.deploy.documents import render
from automl_ts.deploy.program import Export, Program, narrowest
from automl_ts.errors import UserError
from automl_ts.plugin.portable import REDUCTIONS, Expression, NotPortable, in_order

# Allowances for machine code. The tests hold them above what gcc gives.
_FIXED_BYTES, _LOOP_BYTES, _TERM_BYTES = 400, 28, 16
_ALIGNMENT, _LOCAL_BYTES = 32, 512

_FORMULAS = {
    "add": "({0} + {1})",
    "subtract": "({0} - {1})",
    "multiply": "({0} * {1})",
    "divide": "({0} / {1})",
    "maximum": "larger({0}, {1})",
    "minimum": "smaller({0}, {1})",
    "greater": "(real)({0} > {1})",
    "absolute": "fabs{f}({0})",
    "sqrt": "sqrt{f}({0})",
    "exp": "exp{f}({0})",
    "log": "log{f}({0})",
    "tanh": "tanh{f}({0})",
}
_ACCUMULATIONS = {
    "sum": ("0", "total + {}"),
    "max": ("-INFINITY", "larger(total, {})"),
    "min": ("INFINITY", "smaller(total, {})"),
}
_TYPES = {
    "int8": "signed char",
    "int16": "short",
    "int32": "int",
    "float32": "float",
    "float64": "double",
}


def find_compiler() -> list[str]:
    """Return the command of the C compiler that checks what is written."""
    for command in (os.environ.get("CC", ""), "cc", "gcc", "clang"):
        words = [command] if shutil.which(command) else shlex.split(command)
        if words and shutil.which(words[0]):
            return words
    raise UserError(
        "deploy compiles and runs the C that it writes, but it found no compiler. "
        "Install gcc or clang, or name one in the environment variable CC."
    )


class Writer(Export):
    """Writes `model.c`, whose `model_predict_all` gives the program's outputs end to end.

    Attributes:
        tables: each constant table's name and values, by its content.
        arrays: the length of each work array, by name. One is used again once it has been read.
        stored_in: the array of each expression that has one.
        terms: how many values and operators the statements mention.
    """

    def __init__(self, program: Program, double: bool = False) -> None:
        super().__init__(program, double)
        sizes = [one.size for one in program.inputs.values()]
        self.offsets = dict(zip(program.inputs.values(), np.cumsum([0, *sizes]), strict=False))
        self.tables: dict[tuple[str, bytes], tuple[str, Array]] = {}
        self.arrays: dict[str, int] = {}
        self.stored_in: dict[Expression, str] = {}
        self.lines: list[str] = []
        self.terms = 0
        self._spare: dict[int, list[str]] = defaultdict(list)
        self._rows: list[str] = []
        self._preamble: list[str] = []
        steps = _steps(program.result, 4 * sum(sizes))
        last_reader = {read: step for step, reads in steps.items() for read in reads}
        for step, reads in steps.items():
            self._write_step(step)
            finished = [self.stored_in[read] for read in reads if last_reader[read] is step]
            for array in sorted(finished + self._rows):
                self._spare[self.arrays[array]].append(array)
        self.ram = (8 if double else 4) * sum(self.arrays.values()) + _LOCAL_BYTES
        loops = sum(line.count("for (") for line in self.lines)
        self.size = sum(table.nbytes + _ALIGNMENT for _, table in self.tables.values())
        self.size += _FIXED_BYTES + _LOOP_BYTES * loops + _TERM_BYTES * self.terms

    def files(self) -> dict[str, bytes]:
        tables = [_declaration(*table) for table in self.tables.values()]
        return {"model.c": render("model.c", code=self, tables=tables, body="\n".join(self.lines))}

    def predict(self, case: Floats) -> Floats:
        out = np.empty(self.program.result.size, np.float32)
        self._library.model_predict_all(np.ascontiguousarray(case, np.float32).ctypes, out.ctypes)
        return out

    @cached_property
    def _library(self) -> Any:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            file, library = Path(folder, "model.c"), Path(folder, "model.so")
            file.write_bytes(self.files()["model.c"])
            Path(folder, "model.h").touch()
            flags = ["-std=c99", "-O2", "-shared", "-fPIC", "-o", str(library), str(file), "-lm"]
            compiled = subprocess.run([*find_compiler(), *flags], capture_output=True, text=True)
            try:
                return ctypes.CDLL(str(library))
            except OSError as error:
                raise UserError(
                    f"The C compiler did not build a library for this computer. "
                    f"Name one that does in the environment variable CC. {compiled.stderr or error}"
                ) from error

    def _array(self, size: int) -> str:
        name = self._spare[size].pop() if self._spare[size] else f"a{len(self.arrays)}"
        self.arrays[name] = size
        return name

    def _write_step(self, one: Expression) -> None:
        target, self._rows = self._array(one.size), []
        lines, start = [], 0
        for part in one.arguments if one.operation == "concatenate" else [one]:
            index = [f"i{axis}" if size > 1 else "0" for axis, size in enumerate(part.shape)]
            place = [*index[:-1], f"({start} + {index[-1]})"] if start else index
            body, value = self._statements(part, index, is_inner=part is not one)
            body.append(f"{target}[{_flat(place, one.shape)}] = {value};")
            loops = [_loop(i, size) for i, size in zip(index, part.shape, strict=True) if size > 1]
            lines += _block(" ".join(loops), body)
            start += part.shape[-1] if part.shape else 0
        held = [f"int {row}_holds = -1;" for row in self._rows]
        self.lines += _block("", held + lines) if held else lines
        self.stored_in[one] = target

    def _statements(
        self, one: Expression, index: list[str], is_inner: bool
    ) -> tuple[list[str], str]:
        """Return the statements that prepare one element, and the formula of that element."""
        self._preamble = []
        if is_inner or one.operation not in (*REDUCTIONS, "matmul"):
            value = self._read(one, index)
            return self._preamble, value
        first = one.arguments[0]
        if one.operation == "matmul":
            left = self._read(first, [*index[:-1], "k"])
            term = f"{left} * {self._read(one.arguments[1], ['k', index[-1]])}"
        else:
            term = self._read(first, [*index, "k"])
        initial, update = _ACCUMULATIONS.get(one.operation, _ACCUMULATIONS["sum"])
        body = [*self._preamble, f"total = {update.format(term)};"]
        return [f"real total = {initial};", *_block(_loop("k", first.shape[-1]), body)], "total"

    def _read(self, one: Expression, index: Sequence[str]) -> str:
        """Return the formula of one element. The index is broadcast, as in numpy."""
        own = index[len(index) - len(one.shape) :]
        index = [i if size > 1 else "0" for i, size in zip(own, one.shape, strict=True)]
        flat = _flat(index, one.shape)
        self.terms += 1
        if one in self.stored_in:
            return f"{self.stored_in[one]}[{flat}]"
        match one.operation:
            case "variable":
                return f"(real)x[{f'{self.offsets[one]} + ' if self.offsets[one] else ''}{flat}]"
            case "constant":
                return f"(real){self._lookup(one.value, flat)}"
            case "take":
                position = self._lookup(one.value, index[-1])
                return self._read(one.arguments[0], [*index[:-1], position])
            case "reshape":
                return self._read(one.arguments[0], _reshaped(index, one.shape, one.arguments[0]))
            case "convolve":
                return f"{self._convolved(one, index[0])}[{index[1]}]"
            case "torch":
                raise NotPortable("a network can be written as ONNX only")
        terms = (self._read(argument, index) for argument in one.arguments)
        return _FORMULAS[one.operation].format(*terms, f="" if self.double else "f")

    def _convolved(self, one: Expression, row: str) -> str:
        """Return an array that is filled with this row of a convolution when the row changes."""
        series, kernels, dilations, mixing = one.arguments
        (channels, length), taps = series.shape, kernels.shape[1]
        self._rows.append(array := self._array(length))
        tap = [
            f"const real weight = share * {self._read(kernels, [row, 'tap'])};",
            f"const int shift = (tap - {taps // 2}) * {self._lookup(dilations.value, row)};",
            f"const int end = shift > 0 ? {length} - shift : {length};",
            "for (int t = shift < 0 ? -shift : 0; t < end; t++)",
            f"    {array}[t] += weight * {self._read(series, ['c', '(t + shift)'])};",
        ]
        channel = [
            f"const real share = {self._read(mixing, [row, 'c'])};",
            *_block(f"if (share != 0) {_loop('tap', taps)}", tap),
        ]
        fill = [f"{array}_holds = {row};", f"{_loop('t', length)} {array}[t] = 0;"]
        fill += _block(_loop("c", channels), channel)
        self._preamble += _block(f"if ({array}_holds != {row})", fill)
        return array

    def _lookup(self, values: Array, index: str) -> str:
        """Return the formula of a constant's element. Only an irregular constant needs a table."""
        narrow = narrowest(values.ravel(), self.double)
        if np.all(narrow == narrow[0]):
            return f"({_literal(narrow[0])})"
        if narrow.dtype.kind == "i":
            first, step = int(narrow[0]), int(narrow[1]) - int(narrow[0])
            line, period = first + step * np.arange(len(narrow)), int(narrow.max()) + 1
            formula = f"({first} + {index})" if step == 1 else f"({first} + {step} * ({index}))"
            if np.array_equal(narrow, line):
                return formula
            if step > 0 and period > 0 and np.array_equal(narrow, line % period):
                return f"({formula} % {period})"
        key = narrow.dtype.name, narrow.tobytes()
        name, _ = self.tables.setdefault(key, (f"c{len(self.tables)}", narrow))
        return f"{name}[{index}]"


def _steps(result: Expression, most_values: int) -> Mapping[Expression, set[Expression]]:
    """Return the expressions that get an array, in order, each with those that it reads."""
    order = in_order([result])
    readers = Counter(argument for one in order for argument in one.arguments)
    read_often = {one.arguments[0] for one in order if one.operation in ("matmul", "convolve")}
    steps: dict[Expression, set[Expression]] = {}
    reads: dict[Expression, set[Expression]] = {}
    for one in order:
        reads[one] = set().union(*({a} if a in steps else reads[a] for a in one.arguments))
        is_small = len(one.shape) < 2 or one.size <= most_values
        saves_work = is_small and (readers[one] > 1 or one in read_often)
        needs_loop = one.operation in (*REDUCTIONS, "matmul", "concatenate")
        if one is result or needs_loop or (saves_work and one.arguments):
            steps[one] = reads[one]
    return steps


def _flat(index: Sequence[str], shape: Sequence[int]) -> str:
    strides = (int(np.prod(shape[axis + 1 :])) for axis in range(len(shape)))
    terms = [i if n == 1 else f"{n} * {i}" for i, n in zip(index, strides, strict=True) if i != "0"]
    return " + ".join(terms) or "0"


def _reshaped(index: Sequence[str], shape: Sequence[int], source: Expression) -> list[str]:
    """Return the index in `source` of an element of its reshaped form."""
    if [size for size in shape if size > 1] == [size for size in source.shape if size > 1]:
        moving = (i for i, size in zip(index, shape, strict=True) if size > 1)
        return [next(moving) if size > 1 else "0" for size in source.shape]
    return [
        f"(({_flat(index, shape)}) / {int(np.prod(source.shape[axis + 1 :]))} % {size})"
        for axis, size in enumerate(source.shape)
    ]


def _declaration(name: str, table: Array) -> str:
    rows = (", ".join(map(_literal, table[start : start + 8])) for start in range(0, len(table), 8))
    numbers = ",\n    ".join(rows)
    return f"{_TYPES[table.dtype.name]} {name}[{len(table)}] = {{\n    {numbers}\n}}"


def _literal(number: np.generic) -> str:
    return f"{number!s}f" if number.dtype == np.float32 else str(number)


def _loop(variable: str, count: int) -> str:
    return f"for (int {variable} = 0; {variable} < {count}; {variable}++)"


def _block(head: str, body: Sequence[str]) -> list[str]:
    return [f"{head} {{".lstrip(), *(f"    {line}" for line in body), "}"]
