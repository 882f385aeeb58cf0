"""What a component declares or offers must be true, and it must be able to travel."""

import math
from typing import Any

import cloudpickle
import numpy as np

from automl_ts.arrays import Mask
from automl_ts.model.archive import Damaged
from automl_ts.model.stages import reloaded
from automl_ts.plugin import Shape
from automl_ts.plugin.checks.subject import (
    CASES,
    Fault,
    Subject,
    check,
    require_same,
)
from automl_ts.plugin.context import call_fit
from automl_ts.plugin.protocols import GramClassifier, GramRegressor, Locatable, Traceable


@check(
    "Correct the spec's cost or output, by which trials are scheduled. Put the default of each "
    "parameter that they read in params."
)
def declarations(subject: Subject) -> None:
    """`cost` gives seconds, and `output` gives the true size within a factor of 2."""
    spec, X = subject.spec, subject.X
    shape = Shape(len(X), X.shape[1] if X.ndim == 3 else 1, X.shape[-1], subject.classes)
    params = {**spec.params, **subject.step.params}
    if spec.cost and not 0 <= (seconds := spec.cost(shape, params)) < math.inf:
        raise Fault(f"Its cost is {seconds} seconds.")
    if spec.output:
        declared, given = spec.output(shape, params).width, subject.output[0].size
        if not given / 2 <= declared <= given * 2:
            raise Fault(f"It declares {declared} values per case, but gives {given}.")


@check("Remove shareable=True from the spec, so that it is fitted inside each fold.")
def shareable(subject: Subject) -> None:
    """A `shareable` component gives the same output with labels as without."""
    if not subject.spec.sees_labels:
        estimator = subject.build()
        call_fit(estimator.fit, subject.X.copy(), subject.y.copy(), subject.context(subject.y))
        require_same(subject.output, subject.apply(estimator, subject.new), "when fit sees labels")


@check("Make the method that takes a Gram matrix compute what a plain fit does, or remove it.")
def gram_shortcut(subject: Subject) -> None:
    """The shortcut of a `GramClassifier` or `GramRegressor` equals the plain prediction."""
    if isinstance(subject.fitted, GramClassifier | GramRegressor):
        X = np.concatenate([subject.X, subject.new]).astype(np.float64)
        shortcut = getattr(subject.build(), f"{subject.method}_from_gram")(
            X @ X.T, subject.y.copy(), len(subject.new), subject.context(subject.y)
        )
        require_same(subject.output, np.asarray(shortcut), "by way of the Gram matrix", 5e-3)


@check(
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
            alike = kept & np.all(_owed(subject.fitted) == _owed(other), axis=0)
            require_same(subject.output[:, alike], output[:, alike], when)


def _owed(extractor: Any) -> Mask:
    """(cases, features): whether the feature owes something to the case."""
    return ~np.array([extractor.features_without(np.array([case])) for case in range(CASES)])


@check("Return one Origin per output position or feature, each within the input.")
def origins(subject: Subject) -> None:
    """A `Locatable` maps each of its outputs to a stretch of the input."""
    if isinstance(subject.fitted, Locatable):
        found, outputs = subject.fitted.origins(), subject.output.shape[-1]
        if len(found) != outputs:
            raise Fault(f"It gave {len(found)} origins for {outputs} outputs.")
        for origin in found:
            if not 0 <= origin.start <= origin.stop <= subject.X.shape[-1]:
                raise Fault(f"{origin} lies outside series of {subject.X.shape[-1]} points.")


@check("Keep no open file, lock or generator in its attributes: workers send it back pickled.")
def pickling(subject: Subject) -> None:
    """Its spec and its fitted estimator can pass between processes."""
    _, copy = cloudpickle.loads(cloudpickle.dumps((subject.spec, subject.fitted)))
    require_same(subject.output, subject.apply(copy, subject.new), "after pickling")


@check(
    "Keep all that fit learns in attributes that hold arrays, numbers, strings, containers of "
    "those, or scikit-learn estimators. Store a network as arrays, and rebuild it on use."
)
def model_file(subject: Subject) -> None:
    """It gives the same output after being written to a model file and read back."""
    try:
        loaded = reloaded(subject.fitted, subject.spec)
    except Damaged as error:
        raise Fault(f"It cannot be saved: {error}.") from error
    require_same(subject.output, subject.apply(loaded, subject.new), "after saving and loading")
