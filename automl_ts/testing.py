"""The conformance checks, which test that a component behaves as the engine assumes.

Each check runs on small made-up data, with several samples of the component's search space.
`assert_conforms` runs them all from a plugin's own tests.
"""

import inspect
import math
from collections.abc import Callable, Iterator
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias
from unittest.mock import patch

import cloudpickle
import numpy as np

from automl_ts.arrays import Array, Floats, Mask
from automl_ts.errors import unknown
from automl_ts.model.archive import Damaged
from automl_ts.model.file import reloaded
from automl_ts.plugin import Choice, Dimension, Int, Params, Shape, Spec
from automl_ts.plugin.catalog import Catalog, Step
from automl_ts.plugin.context import FitContext, call_fit
from automl_ts.plugin.portable import NotPortable, Portable, evaluate, variable
from automl_ts.plugin.protocols import GramClassifier, GramRegressor, Locatable, Traceable
from automl_ts.plugin.registry import Registry, as_spec
from automl_ts.plugin.spec import TASKS, TaskName

CASES, NEW_CASES, CLASSES = 18, 6, 3
_CHANNELS, _LENGTH, _FEATURES = 2, 37, 12
_MOST_SAMPLES = 12
_DIMENSIONS = {"decomposer": 3, "regressor": 1}
_METHODS = {"classifier": "predict_proba", "regressor": "predict"}


class Fault(Exception):
    """Raised by a check, with a sentence on what it found wrong."""


class Subject:
    """A component under test, with one sample of its parameters and made-up data for it.

    Attributes:
        X, y: the training cases and their targets.
        new: cases that no fit sees.
        given_to_fit: the copies of `X` and `y` that `fitted` is given, and must not change.
    """

    def __init__(self, spec: Spec, params: Params, is_default: bool, task: TaskName) -> None:
        self.spec, self.is_default, self.task = spec, is_default, task
        self.step = Step(spec.name, params)
        self.takes_series = spec.kind in ("decomposer", "extractor") or spec.is_network
        self.method = _METHODS.get(spec.kind, "transform")
        self.context = FitContext(groups=np.arange(CASES), device="cpu", task=task)
        self.y = self.targets(CASES)
        self.X = self.cases(self.y, seed=0)
        self.new = self.cases(self.targets(NEW_CASES), seed=1)
        self.given_to_fit = self.X.copy(), self.y.copy()

    @cached_property
    def fitted(self) -> Any:
        return self._fit(*self.given_to_fit)

    @cached_property
    def output(self) -> Array:
        return self.apply(self.fitted, self.new)

    def targets(self, count: int) -> Array:
        """Return classes in turn or, for regression, distinct numbers of about unit size."""
        classes = np.arange(count) % CLASSES
        return (
            classes if self.task == "classification" else classes + np.linspace(-1.2, -0.8, count)
        )

    def cases(self, y: Array, seed: int) -> Floats:
        """Return noisy waves whose frequency shows their target, though not beyond doubt."""
        length = max(_LENGTH, self.spec.min_length)
        shape = (_CHANNELS, length) if self.takes_series else (_FEATURES,)
        waves = np.sin(np.outer(y + 1, np.linspace(0, 9, np.prod(shape))))
        noise = np.random.default_rng(seed).normal(scale=0.7, size=waves.shape)
        return np.asarray((waves + noise).reshape(len(y), *shape), dtype=np.float32)

    def build(self) -> Any:
        return Catalog([self.spec]).build(self.step, seed=0, threads=1)

    def fit(self, X: Floats, y: Array) -> Any:
        """Return a new estimator, fitted on copies of the data as the engine would fit it."""
        return self._fit(X.copy(), y.copy())

    def _fit(self, X: Floats, y: Array) -> Any:
        estimator, context = self.build(), self.context.take(np.arange(len(y)))
        call_fit(estimator.fit, X, y if self.spec.sees_labels else None, context)
        return estimator

    def apply(self, estimator: Any, X: Floats) -> Array:
        return np.array(getattr(estimator, self.method)(X.copy()), dtype=np.float64)

    def require_same_from(self, estimator: Any, when: str) -> None:
        """Raise a fault unless another estimator gives the output that `fitted` gives."""
        require_same(self.output, self.apply(estimator, self.new), when)


Check: TypeAlias = Callable[[Subject], None]
"""Raises an exception if a subject fails it."""
CHECKS: dict[Check, str] = {}
"""Every check in order, with what to do if it fails."""


def _check(remedy: str) -> Callable[[Check], Check]:
    """Return a decorator that adds a function to `CHECKS`, with this remedy."""

    def register(check: Check) -> Check:
        CHECKS[check] = remedy
        return check

    return register


def require_same(first: Array, second: Array, when: str, tolerance: float = 1e-4) -> None:
    """Raise a fault unless the two outputs agree up to rounding."""
    if first.shape != second.shape:
        raise Fault(f"The output has the shape {second.shape}, not {first.shape}, {when}.")
    scale = np.abs(first[np.isfinite(first)]).max(initial=0)
    if not np.allclose(first, second, rtol=0, atol=tolerance * scale, equal_nan=True):
        raise Fault(f"The output differs by up to {np.abs(first - second).max():.3g} {when}.")


@_check(
    "Point the spec's target at a class whose __init__ takes every parameter in params and space, "
    "and stores each under its own name."
)
def construction(subject: Subject) -> None:
    """The class can be imported, has the methods of its kind, and stores its parameters."""
    estimator = subject.build()
    for method in ("fit", subject.method):
        if not hasattr(estimator, method):
            raise Fault(f"It has no method {method}, which a {subject.spec.kind} needs.")
    named = inspect.signature(type(estimator)).parameters
    for name in {**subject.spec.params, **subject.step.params}:
        if name in named and name not in vars(estimator):
            raise Fault(f"The parameter {name} is not stored as self.{name}.")


@_check(
    "A decomposer gives (cases, channels, time), an extractor or ranker (cases, features), a "
    "classifier (cases, classes) in the order of classes_, and a regressor (cases,). A shareable "
    "one is fitted with y=None."
)
def shapes(subject: Subject) -> None:
    """The component gives one row per case in the shape of its kind. Probabilities sum to 1."""
    _require_shape(subject, subject.output, subject.new)
    if subject.spec.kind == "classifier":
        classes = getattr(subject.fitted, "classes_", None)
        if classes is None or sorted(np.asarray(classes).tolist()) != list(range(CLASSES)):
            raise Fault(f"After a fit on the labels 0 to {CLASSES - 1}, classes_ is {classes}.")


def _require_shape(subject: Subject, output: Array, X: Floats) -> None:
    kind = subject.spec.kind
    wrong = output.ndim != _DIMENSIONS.get(kind, 2) or len(output) != len(X)
    if wrong or not output.size or (kind == "classifier" and output.shape[1] != CLASSES):
        raise Fault(f"It turned the shape {X.shape} into {output.shape}.")
    if kind == "ranker" and output.shape[1] > X.shape[1]:
        raise Fault(f"It turned {X.shape[1]} features into {output.shape[1]}, which is more.")
    if kind == "classifier" and (np.any(output < 0) or np.any(abs(output.sum(axis=1) - 1) > 1e-3)):
        raise Fault("Its probabilities are negative, or do not sum to 1.")


@_check("Guard each division, root and logarithm, and keep values within the range of float32.")
def finite_output(subject: Subject) -> None:
    """No output is NaN or infinite."""
    _require_finite(subject.output)


def _require_finite(output: Array) -> None:
    if not np.all(np.abs(output) <= np.finfo(np.float32).max):
        raise Fault("It gave values that are NaN or infinite.")


@_check(
    "Give a finite answer of the usual shape, however useless. If series can be too short, "
    "raise the spec's min_length."
)
def awkward_data(subject: Subject) -> None:
    """The component copes with constants, one channel or feature, short series and few cases."""
    if not subject.is_default:
        return
    for description, X, y in _awkward_data_sets(subject):
        try:
            output = subject.apply(subject.fit(X, y), X)
            _require_shape(subject, output, X)
            _require_finite(output)
        except Exception as error:
            raise Fault(f"With {description}: {_problem(error)}") from error


def _awkward_data_sets(subject: Subject) -> Iterator[tuple[str, Floats, Array]]:
    X, y = subject.X, subject.y
    flat = X.copy()
    flat[0], flat[:, -1] = 1, 0
    column = "channel" if subject.takes_series else "feature"
    yield f"a constant case and a constant {column}", flat, y
    yield f"one {column}", X[:, :1], y
    if subject.task == "classification":
        lone = np.flatnonzero((y != 0) | (np.arange(len(y)) == 0))
        yield "a class of one case", X[lone], y[lone]
    else:
        yield "a constant target", X, np.zeros_like(y)
        yield "two cases", X[:2], y[:2]
    if subject.takes_series:
        length = max(4, subject.spec.min_length)
        yield f"series of {length} points", X[:, :, :length], y


@_check(
    "Take a random_state parameter, and draw everything from np.random.default_rng(random_state)."
)
def determinism(subject: Subject) -> None:
    """Two fits with one seed give the same output."""
    subject.require_same_from(subject.fit(subject.X, subject.y), "between two fits with one seed")


@_check("Work on a copy: write X = X - mean, not X -= mean. Other components share that array.")
def input_unchanged(subject: Subject) -> None:
    """Neither fitting nor applying the component changes the arrays that it is given."""
    estimator, (X, y), new = subject.fitted, subject.given_to_fit, subject.new.copy()
    if not (np.array_equal(X, subject.X) and np.array_equal(y, subject.y)):
        raise Fault("fit changed its input.")
    getattr(estimator, subject.method)(new)
    if not np.array_equal(new, subject.new):
        raise Fault(f"{subject.method} changed its input.")


@_check("Learn whatever is computed across cases in fit, and afterwards treat each case by itself.")
def batch_independence(subject: Subject) -> None:
    """A case gives the same output alone, and at any place in a batch."""
    for row in (0, len(subject.new) - 1):
        alone = subject.apply(subject.fitted, subject.new[row : row + 1])
        require_same(subject.output[row : row + 1], alone, "when a case is alone")
    backwards = subject.apply(subject.fitted, subject.new[::-1])[::-1]
    require_same(subject.output, backwards, "when the batch is reversed")


@_check("Use n_jobs only to share out work. The engine changes it between fitting and predicting.")
def thread_independence(subject: Subject) -> None:
    """The component's output does not depend on `n_jobs`."""
    estimator, expected = subject.fitted, subject.output
    if hasattr(estimator, "n_jobs"):
        with patch.object(estimator, "n_jobs", 2):
            require_same(expected, subject.apply(estimator, subject.new), "with n_jobs=2")


@_check(
    "Correct the spec's cost or output, by which trials are scheduled. Put the default of each "
    "parameter that they read in params."
)
def declarations(subject: Subject) -> None:
    """`cost` gives seconds, and `output` gives the true size within a factor of 2."""
    spec, X = subject.spec, subject.X
    classes = CLASSES if subject.task == "classification" else 1
    shape = Shape(len(X), X.shape[1] if X.ndim == 3 else 1, X.shape[-1], classes)
    params = {**spec.params, **subject.step.params}
    if spec.cost and not 0 <= (seconds := spec.cost(shape, params)) < math.inf:
        raise Fault(f"Its cost is {seconds} seconds.")
    if spec.output:
        declared, given = spec.output(shape, params).width, subject.output[0].size
        if not given / 2 <= declared <= given * 2:
            raise Fault(f"It declares {declared} values per case, but gives {given}.")


@_check("Remove shareable=True from the spec, so that its fit is given the labels.")
def shareable(subject: Subject) -> None:
    """A `shareable` component gives the same output with labels as without."""
    if not subject.spec.sees_labels:
        estimator = subject.build()
        call_fit(estimator.fit, subject.X.copy(), subject.y.copy(), subject.context)
        subject.require_same_from(estimator, "when fit sees labels")


@_check("Make the method that takes a Gram matrix compute what a plain fit does, or remove it.")
def gram_shortcut(subject: Subject) -> None:
    """The shortcut of a `GramClassifier` or `GramRegressor` equals the plain prediction."""
    if isinstance(subject.fitted, GramClassifier | GramRegressor):
        X = np.concatenate([subject.X, subject.new]).astype(np.float64)
        shortcut = getattr(subject.build(), f"{subject.method}_from_gram")(
            X @ X.T, subject.y.copy(), len(subject.new), subject.context
        )
        require_same(subject.output, np.asarray(shortcut), "by way of the Gram matrix", 5e-3)


@_check(
    "Make features_without drop every feature that those cases or their labels shaped, or remove "
    "it. As it is, held-out cases leak into their own scores."
)
def traceable(subject: Subject) -> None:
    """The features that a `Traceable` keeps do not change with held-out values or labels."""
    if not isinstance(subject.fitted, Traceable):
        return
    held_out = np.arange(0, CASES, 4)
    kept = np.asarray(subject.fitted.features_without(held_out))
    if kept.dtype != bool or kept.shape != subject.output.shape[1:]:
        raise Fault(f"features_without gave {kept.dtype} {kept.shape}, not a bool per feature.")
    X, y = subject.X.copy(), subject.y.copy()
    X[held_out] = 3 * subject.cases(y[held_out], seed=2) + 1
    y[held_out] = y[held_out + 1]
    others = {"values": subject.fit(X, subject.y), "labels": subject.fit(subject.X, y)}
    for what, other in others.items():
        output = subject.apply(other, subject.new)
        when = f"in the kept features when the held-out cases' {what} change"
        if output.shape != subject.output.shape:
            require_same(subject.output[:, kept], output[:, other.features_without(held_out)], when)
        else:
            # The other fit may draw a feature from other cases, and is then free to differ.
            alike = kept & np.all(
                _depends_on_cases(subject.fitted) == _depends_on_cases(other), axis=0
            )
            require_same(subject.output[:, alike], output[:, alike], when)


def _depends_on_cases(extractor: Any) -> Mask:
    """Return whether each feature depends on each training case, as (cases, features)."""
    return ~np.array([extractor.features_without(np.array([case])) for case in range(CASES)])


@_check("Return one Origin per output position or feature, each within the input.")
def origins(subject: Subject) -> None:
    """A `Locatable` maps each of its outputs to a stretch of the input."""
    if isinstance(subject.fitted, Locatable):
        found, outputs = subject.fitted.origins(), subject.output.shape[-1]
        if len(found) != outputs:
            raise Fault(f"It gave {len(found)} origins for {outputs} outputs.")
        for origin in found:
            if not 0 <= origin.start <= origin.stop <= subject.X.shape[-1]:
                raise Fault(f"{origin} lies outside series of {subject.X.shape[-1]} points.")


@_check(
    "Make portable describe exactly what the component computes. It may raise NotPortable, but not "
    "with the default parameters."
)
def portable(subject: Subject) -> None:
    """The description that a `Portable` gives to `deploy` computes the component's output."""
    if isinstance(subject.fitted, Portable):
        with nullcontext() if subject.is_default else suppress(NotPortable):
            description = subject.fitted.portable(x := variable(subject.new.shape[1:]))
            described = np.array([evaluate(description, {x: case}) for case in subject.new])
            if subject.spec.kind == "regressor":
                described = described.ravel()
            require_same(subject.output, described, "in its portable description", 1e-3)


@_check("Keep no open file, lock or generator in its attributes: workers send it back pickled.")
def pickling(subject: Subject) -> None:
    """The component's spec and fitted estimator can pass between processes."""
    _, copy = cloudpickle.loads(cloudpickle.dumps((subject.spec, subject.fitted)))
    subject.require_same_from(copy, "after pickling")


@_check(
    "Keep all that fit learns in attributes that hold arrays, numbers, strings, containers of "
    "those, or scikit-learn estimators. Store a network as arrays, and rebuild it on use."
)
def model_file(subject: Subject) -> None:
    """The component gives the same output after being written to a model file and read back."""
    try:
        subject.require_same_from(
            reloaded(subject.fitted, subject.spec), "after saving and loading"
        )
    except Damaged as error:
        raise Fault(f"It cannot be saved: {error}.") from error


# Nothing else can be tried while one of these fails.
_PRECONDITIONS = (construction, shapes)


@dataclass(frozen=True)
class Failure:
    """A check that a component failed, with the first parameters that showed it."""

    check: str
    step: Step
    problem: str
    remedy: str

    def __str__(self) -> str:
        return f"{self.step} fails {self.check}: {self.problem}\n    {self.remedy}"


def select(catalog: Catalog, name: str, may_be_empty: bool = False) -> list[Spec]:
    """Return the spec of the component of this name, or all of a distribution's specs."""
    specs = [spec for spec in catalog.values() if name in (spec.name, spec.plugin)]
    if specs or may_be_empty:
        return specs
    raise unknown("component or plugin", name, {*catalog, *(s.plugin for s in catalog.values())})


def check_component(spec: Spec) -> list[Failure]:
    """Run every check on a component, and return one failure for each check that fails."""
    failures: dict[Check, Failure] = {}
    for subject in _subjects(spec):
        for check, remedy in CHECKS.items():
            try:
                if check not in failures:
                    check(subject)
            except Exception as error:
                problem = _problem(error)
                if subject.task == "regression" and not spec.is_head:
                    problem += " The target was a number."
                failures[check] = Failure(check.__name__, subject.step, problem, remedy)
            if check in failures and check in _PRECONDITIONS:
                break
    return list(failures.values())


def _problem(error: Exception) -> str:
    return str(error) if isinstance(error, Fault) else f"It raised {type(error).__name__}: {error}"


def _subjects(spec: Spec) -> Iterator[Subject]:
    """Yield each sample of the parameters, for each task whose targets the component sees."""
    tasks = [task for task in TASKS if spec.serves(task)]
    for task in tasks if spec.sees_labels else tasks[:1]:
        for place, params in enumerate(_parameter_samples(spec)):
            yield Subject(spec, params, place == 0, task)


def _parameter_samples(spec: Spec) -> list[Params]:
    """Return the defaults, then every choice and both ends of every range, at the least effort."""
    least = {spec.effort.param: spec.effort.least} if spec.effort else {}
    samples: list[Params] = [least]
    untried = {
        name: list(one.values) if isinstance(one, Choice) else [one.low, one.high]
        for name, one in spec.space.items()
    }
    random = np.random.default_rng(0)
    for _ in range(_MOST_SAMPLES):
        if not any(untried.values()):
            break
        params: dict[str, object] = {}
        for name, dimension in spec.space.items():
            if dimension.applies({**spec.params, **params}):
                params[name] = untried[name].pop(0) if untried[name] else _drawn(dimension, random)
        if params | least not in samples:
            samples.append(params | least)
    return samples


def _drawn(dimension: Dimension, random: np.random.Generator) -> object:
    if isinstance(dimension, Choice):
        return dimension.values[int(random.integers(len(dimension.values)))]
    value = random.uniform(dimension.low, dimension.high)
    return round(value) if isinstance(dimension, Int) else value


def assert_conforms(component: object) -> None:
    """Run the checks of `automl-ts plugins check`, and fail with everything that they find.

    Args:
        component: a spec, an estimator, or the name of an installed component or distribution.

    >>> assert_conforms("difference")
    """
    __tracebackhide__ = True
    given = as_spec(component)
    specs = [given] if given else select(Registry().catalog, str(component))
    if failures := [failure for spec in specs for failure in check_component(spec)]:
        raise AssertionError("\n".join(map(str, failures)))
