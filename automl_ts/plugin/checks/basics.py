"""What every component must do."""

import inspect
from collections.abc import Iterator

import numpy as np

from automl_ts.arrays import Array, Floats
from automl_ts.plugin.checks.subject import CLASSES, Fault, Subject, check, require_same

_DIMENSIONS = {"decomposer": 3, "regressor": 1}


@check(
    "Point the spec's target at a class whose __init__ takes every parameter in params and space, "
    "and stores each under its own name."
)
def construction(subject: Subject) -> None:
    """The class imports, has the methods of its kind, and stores its parameters."""
    estimator = subject.build()
    for method in ("fit", subject.method):
        if not hasattr(estimator, method):
            raise Fault(f"It has no method {method}, which a {subject.spec.kind} needs.")
    named = inspect.signature(type(estimator)).parameters
    for name in {**subject.spec.params, **subject.step.params}:
        if name in named and name not in vars(estimator):
            raise Fault(f"The parameter {name} is not stored as self.{name}.")


@check(
    "A decomposer gives (cases, channels, time), an extractor or ranker (cases, features), a "
    "classifier (cases, classes) in the order of classes_, and a regressor (cases,). A shareable "
    "one is fitted with y=None."
)
def shapes(subject: Subject) -> None:
    """It fits, and gives one row per case in the shape of its kind. Probabilities sum to 1."""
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


@check("Guard each division, root and logarithm, and keep values within the range of float32.")
def finite_output(subject: Subject) -> None:
    """No output is NaN or infinite."""
    _require_finite(subject.output)


def _require_finite(output: Array) -> None:
    if not np.all(np.abs(output) <= np.finfo(np.float32).max):
        raise Fault("It gave values that are NaN or infinite.")


@check(
    "Give a finite answer of the usual shape, however useless. If series can be too short, "
    "raise the spec's min_length."
)
def awkward_data(subject: Subject) -> None:
    """It copes with constant values, one channel or feature, short series and few cases."""
    if not subject.is_default:
        return
    for description, X, y in _awkward(subject):
        try:
            output = subject.apply(subject.fit(X, y), X)
            _require_shape(subject, output, X)
            _require_finite(output)
        except Fault as fault:
            raise Fault(f"With {description}: {fault}") from fault
        except Exception as error:
            raise Fault(f"With {description}: {type(error).__name__}: {error}") from error


def _awkward(subject: Subject) -> Iterator[tuple[str, Floats, Array]]:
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


@check(
    "Take a random_state parameter, and draw everything from np.random.default_rng(random_state)."
)
def determinism(subject: Subject) -> None:
    """Two fits with one seed give the same output."""
    again = subject.apply(subject.fit(subject.X, subject.y), subject.new)
    require_same(subject.output, again, "between two fits with one seed")


@check("Work on a copy: write X = X - mean, not X -= mean. Other components share that array.")
def input_unchanged(subject: Subject) -> None:
    """Neither fitting nor applying it changes the arrays that it is given."""
    estimator, (X, y), new = subject.fitted, subject.lent, subject.new.copy()
    if not (np.array_equal(X, subject.X) and np.array_equal(y, subject.y)):
        raise Fault("fit changed its input.")
    getattr(estimator, subject.method)(new)
    if not np.array_equal(new, subject.new):
        raise Fault(f"{subject.method} changed its input.")


@check("Learn whatever is computed across cases in fit, and afterwards treat each case by itself.")
def batch_independence(subject: Subject) -> None:
    """A case gives the same output alone, and at any place in a batch."""
    for row in (0, len(subject.new) - 1):
        alone = subject.apply(subject.fitted, subject.new[row : row + 1])
        require_same(subject.output[row : row + 1], alone, "when a case is alone")
    backwards = subject.apply(subject.fitted, subject.new[::-1])[::-1]
    require_same(subject.output, backwards, "when the batch is reversed")


@check("Use n_jobs only to share out work. The engine changes it between fitting and predicting.")
def thread_independence(subject: Subject) -> None:
    """Its output does not depend on `n_jobs`."""
    estimator, expected = subject.fitted, subject.output
    if hasattr(estimator, "n_jobs"):
        estimator.n_jobs = 2
        try:
            require_same(expected, subject.apply(estimator, subject.new), "with n_jobs=2")
        finally:
            estimator.n_jobs = 1
