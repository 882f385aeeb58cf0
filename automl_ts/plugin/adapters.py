"""Makes components of plain scikit-learn estimators, which come with no `Spec`.

Where an estimator lacks something that a recipe needs, its spec names a subclass that adds it. A
subclass keeps the estimator's own parameters and fitted attributes, which a wrapper would hide.
"""

import ast
import copyreg
import hashlib
import inspect
from abc import ABCMeta
from contextlib import suppress
from functools import cache, cached_property
from typing import Any, Self

import cloudpickle
import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, softmax
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.utils import get_tags

from automl_ts.arrays import Array, Floats
from automl_ts.errors import UserError
from automl_ts.plugin.context import FitContext
from automl_ts.plugin.provenance import pickled
from automl_ts.plugin.ranker import Ranker
from automl_ts.plugin.spec import OBJECT, TASKS, UNPACKAGED, Spec
from automl_ts.plugin.splits import complete_splits


class _EstimatorSpec(Spec):
    """The spec of a plain estimator.

    Its name, such as "SVC", does not say how the estimator was set, so each recipe says it.
    """

    @cached_property
    def spelt_params(self) -> dict[str, Any]:
        return {name: _spelling(value) for name, value in self.params.items()}


def spec_of(estimator: Any, name: str | None = None) -> Spec:
    """Return a spec for a scikit-learn estimator, with its parameters as the defaults.

    A classifier or a regressor becomes a head, and a transformer becomes an extractor. Unless its
    tags say that it takes 3-D arrays, a transformer is given each case's channels end to end. A
    classifier without `predict_proba` gets probabilities from its `decision_function`.

    Args:
        estimator: the estimator, which is never fitted itself.
        name: what recipes call it. The default is the name of its class.

    >>> from sklearn.linear_model import LogisticRegression
    >>> spec = spec_of(LogisticRegression(C=3))
    >>> spec.name, spec.kind, spec.params
    ('LogisticRegression', 'classifier', {'C': 3})
    """
    target: Any = type(estimator)
    tags = get_tags(estimator)
    name, kind = name or target.__name__, tags.estimator_type
    takes_series = tags.input_tags.three_d_array
    fields: dict[str, Any] = {"params": _changed_settings(estimator), "plugin": UNPACKAGED}
    if kind in ("classifier", "regressor"):
        fields["takes"] = "series" if takes_series else "features"
    elif hasattr(estimator, "transform"):
        kind = "ranker" if isinstance(estimator, Ranker) else "extractor"
        fields["tasks"] = TASKS
    else:
        raise UserError(f"{name} is not a classifier, a regressor or a transformer.")
    if kind == "classifier" and not hasattr(estimator, "predict_proba"):
        target = _subclass(_Calibrated, target)
    if kind == "extractor" and not takes_series:
        target = _subclass(_Flattening, target)
    return _EstimatorSpec(name, kind, target.__name__, target, **fields)


def _changed_settings(estimator: Any) -> dict[str, Any]:
    """Return the parameters that are not at their defaults. The rest may get the run's seed."""
    defaults = {key: p.default for key, p in inspect.signature(type(estimator)).parameters.items()}
    settings = estimator.get_params(deep=False).items()
    return {key: value for key, value in settings if repr(value) != repr(defaults.get(key))}


def _spelling(value: Any) -> Any:
    """Return a setting as a recipe holds it: as a literal, or else as text that identifies it."""
    text = _exact_text(value)
    with suppress(ValueError, SyntaxError):
        return ast.literal_eval(text)
    return OBJECT.format(text)


def _exact_text(value: Any) -> str:
    """Describe a value in full. A `repr` may round a kernel's numbers, or cut an array short."""
    match value:
        case np.generic():
            return repr(value.item())
        case None | int() | float() | str():
            return repr(value)
        case list():
            return f"[{', '.join(map(_exact_text, value))}]"
        case tuple():
            return f"({', '.join(map(_exact_text, value))}{',' * (len(value) == 1)})"
        case dict():
            entries = (f"{_exact_text(k)}: {_exact_text(v)}" for k, v in value.items())
            return f"{{{', '.join(entries)}}}"
    # What a frozen estimator has learnt is part of the setting.
    if hasattr(value, "get_params") and not isinstance(value, type | FrozenEstimator):
        settings = (f"{k}={_exact_text(v)}" for k, v in _changed_settings(value).items())
        return f"{type(value).__name__}({', '.join(settings)})"
    # An object's pickle changes once it has been unpickled, as in another process, and then stays.
    settled = cloudpickle.loads(cloudpickle.dumps(value))
    return f"{type(value).__name__} {hashlib.sha256(pickled(settled)).hexdigest()[:12]}"


@cache
def stock_spec(name: str) -> Spec | None:
    """Return the spec of scikit-learn's own estimator of this name, if it has one."""
    from sklearn.utils import all_estimators

    try:
        return spec_of(dict(all_estimators())[name]())
    except (KeyError, TypeError):  # A meta-estimator cannot be made without arguments.
        return None


class _Generated(ABCMeta):
    """The type of the generated subclasses, which tells pickle how to make them again."""


@cache
def _subclass(adapter: type, parent: type) -> Any:
    about = {"__module__": parent.__module__, "__doc__": parent.__doc__}
    return _Generated(parent.__name__, (adapter, parent), about)


# pickle would look for the class by its name, which it shares with its parent.
copyreg.pickle(_Generated, lambda generated: (_subclass, generated.__bases__))


class _Flattening:
    """Gives a transformer of tables the channels of each case end to end."""

    def fit(self, X: Floats, y: Array | None = None) -> Self:
        super().fit(np.reshape(X, (len(X), -1)), y)  # type: ignore[misc]
        return self

    def transform(self, X: Floats) -> Any:
        features = super().transform(np.reshape(X, (len(X), -1)))  # type: ignore[misc]
        return features.toarray() if hasattr(features, "toarray") else features


class _Calibrated:
    """Adds probabilities: a softmax of the decision values, at a scale fitted on inner folds."""

    def fit(self, X: Floats, y: Array, context: FitContext | None = None) -> Self:
        codes = np.unique(y, return_inverse=True)[1]
        splits = complete_splits((context or FitContext()).splits(codes, 3), codes)
        self.decision_scale_ = 1.0
        if splits:
            scores = np.vstack([self._held_out_scores(X, y, *split) for split in splits])
            truth = np.eye(scores.shape[1])[np.concatenate([codes[held] for _, held in splits])]
            # As in Platt scaling, softened targets keep separable classes from an infinite scale.
            targets = (len(truth) * truth + 1) / (len(truth) + truth.shape[1])
            best = minimize_scalar(
                lambda log: -np.sum(targets * log_softmax(np.exp(log) * scores, axis=1)),
                bounds=(-12, 12),
            )
            self.decision_scale_ = float(np.exp(best.x))
        super().fit(X, y)  # type: ignore[misc]
        return self

    def predict_proba(self, X: Floats) -> Floats:
        return np.asarray(softmax(self.decision_scale_ * self._class_scores(X), axis=1))

    def _held_out_scores(self, X: Floats, y: Array, trained: Array, held: Array) -> Floats:
        twin: Self = clone(self)
        super(_Calibrated, twin).fit(X[trained], y[trained])  # type: ignore[misc]
        return twin._class_scores(X[held])

    def _class_scores(self, X: Floats) -> Floats:
        scores: Floats = self.decision_function(X).astype(float)  # type: ignore[attr-defined]
        return np.column_stack([-scores, scores]) if scores.ndim == 1 else scores
