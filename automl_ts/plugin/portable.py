"""The array operations in which a fitted component describes itself, so that it can be deployed.

A component is portable if it has a method `portable(x)`. That method receives an `Expression`,
which stands for one case, and does arithmetic on it as if it were a numpy array. Nothing is
computed: the operations are recorded, and `automl-ts deploy` writes them as ONNX or as C.

Example:
    >>> x = variable((2, 3))
    >>> energy = np.sqrt((x * x).sum())
    >>> evaluate(energy, {x: [[3, 4, 0], [0, 0, 2]]})
    array([5., 2.])
"""

import itertools
import math
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import ArrayLike

from automl_ts.arrays import Array, Floats, Ints

ELEMENTWISE = (
    *("add", "subtract", "multiply", "divide", "maximum", "minimum", "greater"),
    *("absolute", "sqrt", "exp", "log", "tanh"),
)
"""The numpy functions that work on an expression, with broadcasting. `greater` gives 0 or 1."""
REDUCTIONS = ("sum", "max", "min")
"""The operations that remove the last axis."""

_SERIAL_NUMBERS = itertools.count()


class NotPortable(Exception):
    """Raised by `portable` when the component, as it was fitted, cannot be described."""


@runtime_checkable
class Portable(Protocol):
    """A component that can describe its fitted self in array operations."""

    def portable(self, x: "Expression") -> "Expression":
        """Describe what `transform`, `predict_proba` or `predict` gives for one case.

        Args:
            x: a series of shape (channels, time), or features of shape (features,).

        Returns:
            A series, features, one probability for each of `classes_`, or one number.

        Raises:
            NotPortable: if these parameters need an operation that does not exist.
        """


class Expression(NDArrayOperatorsMixin):
    """An array that is yet to be computed from one case.

    It supports `+ - * / > <`, `** 2`, `@` with a matrix on the right, the numpy functions in
    `ELEMENTWISE`, the methods below, and this module's functions, such as `correlate` and
    `concatenate`. Indexing and reductions work along the last axis.

    Attributes:
        operation: what computes it.
        arguments: the expressions that it is computed from.
        shape: its shape, which has no axis for cases.
        value: a constant's array, the indices of a `take`, or a torch module.
    """

    __hash__ = object.__hash__
    __eq__ = object.__eq__

    def __init__(
        self,
        operation: str,
        arguments: Iterable["Expression"],
        shape: Iterable[int],
        value: Any = None,
    ) -> None:
        self.operation = operation
        self.arguments = tuple(arguments)
        self.shape = tuple(map(int, shape))
        self.value = value
        self.size = math.prod(self.shape)
        self.serial_number = next(_SERIAL_NUMBERS)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        name, arguments = ufunc.__name__, [constant(one) for one in inputs]
        first, last = arguments[0], arguments[-1]
        if method != "__call__" or options:
            raise NotPortable(f"np.{name} can only be called plainly, and not in place")
        if name in ELEMENTWISE:
            return Expression(name, arguments, np.broadcast_shapes(*(a.shape for a in arguments)))
        if name == "matmul" and len(last.shape) == 1:
            return (first * last).sum()
        if name == "matmul" and last.shape[:-1] == first.shape[-1:]:
            return Expression(name, arguments, (*first.shape[:-1], last.shape[-1]))
        if name == "negative":
            return -1 * first
        if name == "log1p":
            return np.log(1 + first)
        if name == "less":
            return last > first
        if name == "square" or (name == "power" and np.array_equal(last.value, 2)):
            return first * first
        shapes = " and ".join(str(argument.shape) for argument in arguments)
        raise NotPortable(f"there is no operation np.{name} for the shapes {shapes}")

    def __array__(self, *_: Any, **__: Any) -> Array:
        raise NotPortable(
            "an expression has no values yet, so it cannot become a numpy array. Write the step "
            "with @, or with a function of automl_ts.plugin.portable, such as correlate"
        )

    def __bool__(self) -> bool:
        raise NotPortable("an expression has no values yet, so no `if` can depend on it")

    def __getitem__(self, key: Any) -> "Expression":
        """Select along the last axis, as in `x[..., 2:]` or `features[mask]`.

        Selecting features also drops all that is computed only for the other features.
        """
        *leading, last = key if isinstance(key, tuple) else (key,)
        if leading != [...] and (leading or len(self.shape) != 1):
            raise NotPortable("only the last axis can be indexed, as in x[..., 1:]")
        if last is None:
            return self.reshape(*self.shape, 1)
        every = np.arange(self.shape[-1])
        indices = every[last]
        if np.array_equal(indices, every):
            return self
        if len(self.shape) == 1 and indices.size < self.size:
            taken: Expression = _first_axis(self, indices.ravel(), {})
        else:
            taken = _take(self, indices.ravel())
        return taken.reshape(*self.shape[:-1], *indices.shape)

    def reshape(self, *shape: int) -> "Expression":
        """Give the values another shape, in which one size may be -1."""
        shape = np.broadcast_to(0, self.shape).reshape(shape).shape
        source = self.arguments[0] if self.operation == "reshape" else self
        return source if shape == source.shape else Expression("reshape", [source], shape)

    def sum(self, axis: int = -1, keepdims: bool = False) -> "Expression":
        """Add up along the last axis."""
        return self._reduce("sum", axis, keepdims)

    def max(self, axis: int = -1, keepdims: bool = False) -> "Expression":
        """Take the largest value along the last axis."""
        return self._reduce("max", axis, keepdims)

    def min(self, axis: int = -1, keepdims: bool = False) -> "Expression":
        """Take the smallest value along the last axis."""
        return self._reduce("min", axis, keepdims)

    def mean(self, axis: int = -1, keepdims: bool = False) -> Any:
        """Average along the last axis."""
        return self.sum(axis, keepdims) / self.shape[-1]

    def std(self, axis: int = -1, keepdims: bool = False) -> Any:
        """Take the population standard deviation along the last axis."""
        return np.sqrt(((self - self.mean(axis, keepdims=True)) ** 2).mean(axis, keepdims))

    def clip(self, low: ArrayLike, high: ArrayLike) -> Any:
        """Limit the values to a range."""
        return np.minimum(np.maximum(self, low), high)

    def _reduce(self, operation: str, axis: int, keepdims: bool) -> "Expression":
        if axis not in (-1, len(self.shape) - 1):
            raise NotPortable(f"{operation} works along the last axis only")
        reduced = Expression(operation, [self], self.shape[:-1])
        return reduced[..., None] if keepdims else reduced


def variable(shape: Iterable[int]) -> Expression:
    """Return an input of this shape, whose values `evaluate` is given."""
    return Expression("variable", (), shape)


def constant(values: ArrayLike | Expression) -> Expression:
    """Return an array as an expression.

    Arrays become constants by themselves when they meet an expression. Call this to keep a large
    table that follows from two small ones out of the deployed file: `constant(a)[..., None] > b`.
    """
    if isinstance(values, Expression):
        return values
    array = np.asarray(values, dtype=np.float64)
    if not np.isfinite(array).all():
        raise NotPortable("a constant is NaN or infinite")
    return Expression("constant", (), array.shape, array)


def concatenate(parts: Sequence[Expression]) -> Expression:
    """Join expressions along the last axis. Their other axes must be equal."""
    (leading,) = {part.shape[:-1] for part in parts}
    length = sum(part.shape[-1] for part in parts)
    return parts[0] if len(parts) == 1 else Expression("concatenate", parts, (*leading, length))


def convolve(x: Expression, kernels: Floats, dilations: Ints, mixing: Floats) -> Expression:
    """Slide a bank of dilated kernels along a series, which is taken to be zero beyond its ends.

    Row `r` at time `t` is the sum over the taps `k` of
    `kernels[r, k] * (mixing[r] @ x)[t + (k - taps // 2) * dilations[r]]`.

    Args:
        x: the series, as (channels, time).
        kernels: the weights, as (rows, taps).
        dilations: the distance between each kernel's taps, as (rows,).
        mixing: the weight of each channel in each kernel's input, as (rows, channels).

    Returns:
        The outputs, as (rows, time). C computes them one row at a time.
    """
    if np.shape(mixing) != (len(kernels), *x.shape[:-1]) or np.shape(dilations) != (len(kernels),):
        raise ValueError("Every kernel needs one dilation, and one weight for each channel.")
    tables = map(constant, (kernels, dilations, mixing))
    return Expression("convolve", [x, *tables], (len(kernels), x.shape[1]))


def correlate(x: Expression, taps: ArrayLike) -> Expression:
    """Filter each channel of (channels, time), as `np.correlate(channel, taps, "valid")` does."""
    (channels, length), width = x.shape, np.size(taps)
    rows = convolve(x, np.tile(taps, (channels, 1)), np.ones(channels, int), np.eye(channels))
    return rows[..., width // 2 : length - (width - 1) // 2]


def standardise(x: Expression | Floats, flat: Any = 0.0) -> Any:
    """Centre and scale along the last axis. A spread of at most `flat` gives zeros."""
    centred = x - x.mean(axis=-1, keepdims=True)
    spread = np.sqrt((centred**2).mean(axis=-1, keepdims=True))
    return centred * ((spread > flat) / np.maximum(spread, 1e-30))


def softmax(scores: Expression | Floats) -> Any:
    """Turn scores into probabilities along the last axis. It works on numpy arrays too."""
    odds = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return odds / odds.sum(axis=-1, keepdims=True)


def through_torch(x: Expression, module: Any) -> Expression:
    """Apply a torch module that takes a batch of float32 cases. Only ONNX can hold the result."""
    return Expression("torch", [x], _call_module(module, np.zeros(x.shape)).shape, module)


def in_order(outputs: Iterable[Expression], known: Container[Expression] = ()) -> list[Expression]:
    """Return the outputs and all that they are computed from, each after its arguments.

    Expressions that are `known` are left out, with whatever only they need.
    """
    found: set[Expression] = set()
    waiting = list(outputs)
    while waiting:
        if (expression := waiting.pop()) not in found and expression not in known:
            found.add(expression)
            waiting += expression.arguments
    return sorted(found, key=lambda expression: expression.serial_number)


def evaluate(output: Expression, given: Mapping[Expression, ArrayLike]) -> Floats:
    """Compute an expression with numpy, in double precision. This defines the operations.

    Args:
        output: the expression to compute.
        given: the values of its variables, for one case. Any other expression may be given too.
    """
    values = {key: np.asarray(value, dtype=np.float64) for key, value in given.items()}
    for one in in_order([output], known=values):
        compute: Callable[..., Any] = _DEFINITIONS.get(one.operation, _call_numpy)
        values[one] = np.asarray(compute(one, *map(values.get, one.arguments)), np.float64)
    return values[output]


def _call_numpy(expression: Expression, *arrays: Floats) -> Any:
    options = {"axis": -1} if expression.operation in REDUCTIONS else {}
    return getattr(np, expression.operation)(*arrays, **options)


def _call_module(module: Any, case: Floats) -> Floats:
    import torch

    with torch.no_grad():
        return np.asarray(module(torch.tensor(case[None], dtype=torch.float32))[0])


def _convolve(_: Expression, x: Floats, kernels: Floats, dilations: Floats, mixing: Floats) -> Any:
    length, taps = x.shape[1], kernels.shape[1]
    padded = np.pad(mixing @ x, ((0, 0), (1, 1)))
    total = np.zeros((len(kernels), length))
    for tap in range(taps):
        times = np.arange(length) + (tap - taps // 2) * dilations[:, None].astype(int)
        total += kernels[:, [tap]] * np.take_along_axis(padded, times.clip(-1, length) + 1, axis=1)
    return total


_DEFINITIONS: dict[str, Callable[..., Any]] = {
    "constant": lambda one: one.value,
    "reshape": lambda one, x: x.reshape(one.shape),
    "take": lambda one, x: x[..., one.value],
    "concatenate": lambda _, *parts: np.concatenate(parts, axis=-1),
    "convolve": _convolve,
    "torch": lambda one, x: _call_module(one.value, x),
}


def _take(x: Expression, indices: Ints) -> Expression:
    return Expression("take", [x], (*x.shape[:-1], len(indices)), indices)


def _first_axis(x: Expression, rows: Ints, done: dict[Expression, Any]) -> Any:
    """Return an expression that computes only these rows of `x`, or None if there is none.

    The selection moves back through every operation that treats the rows separately, until it
    reaches the constants. That is how kernels which no kept feature needs are dropped.
    """
    if x not in done:
        done[x] = _selected_rows(x, rows, done)
        if done[x] is None and len(x.shape) == 1:
            done[x] = _take(x, rows)
    return done[x]


def _selected_rows(x: Expression, rows: Ints, done: dict[Expression, Any]) -> Expression | None:
    if x.operation == "constant":
        return constant(x.value[rows])
    if x.operation == "take" and len(x.shape) == 1:
        return x.arguments[0][x.value[rows]]
    if x.operation == "concatenate" and len(x.shape) == 1 and np.all(np.diff(rows) > 0):
        edges = np.cumsum([0, *(part.size for part in x.arguments)])
        shares = np.split(rows, rows.searchsorted(edges[1:-1]))
        parts = zip(x.arguments, shares, edges, strict=False)
        return concatenate([part[own - first] for part, own, first in parts if len(own)])
    if x.operation in ELEMENTWISE:
        # An argument that is broadcast along the rows serves any of them as it is.
        has_rows = [len(a.shape) == len(x.shape) and a.shape[0] == x.shape[0] for a in x.arguments]
    elif x.operation == "convolve":
        has_rows = [False, True, True, True]
    elif (
        x.operation in (*REDUCTIONS, "reshape", "take") and x.arguments[0].shape[:1] == x.shape[:1]
    ):
        has_rows = [True]
    else:
        return None
    pairs = zip(x.arguments, has_rows, strict=True)
    arguments = [_first_axis(argument, rows, done) if own else argument for argument, own in pairs]
    if any(argument is None for argument in arguments):
        return None
    return Expression(x.operation, arguments, (len(rows), *x.shape[1:]), x.value)
