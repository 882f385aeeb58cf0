import threading
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest

from automl_ts.plugin import Choice, Effort, Float, Int, Spec
from automl_ts.plugin.bases import FeatureClassifier, FeatureRegressor, SeriesTransformer
from automl_ts.plugin.protocols import Origin
from automl_ts.plugin.registry import BUILT_IN, Registry
from automl_ts.testing import CHECKS, assert_conforms, check_component


class Sound(SeriesTransformer):
    def __init__(self, mode="plain", size=1.0, n_jobs=1):
        self.mode = mode
        self.size = size
        self.n_jobs = n_jobs

    def learn(self, X, y, context):
        self.offset_ = 0.0

    def apply(self, X):
        return X[:, 0] + self.offset_


def faulty(*, learn=Sound.learn, apply=Sound.apply, methods=(), **spec):
    target = type("Faulty", (Sound,), {"learn": learn, "apply": apply, **dict(methods)})
    return Spec("faulty", "extractor", "", target, **spec)


def learning(offset, **others):
    return lambda self, X, y, context: vars(self).update(offset_=offset(X, y), **others)


def never_drops(self, cases):
    return np.ones(self.shape_[1], bool)


class Linear(FeatureClassifier):
    def learn(self, X, y, context):
        self.coef_ = X.T @ np.eye(y.max() + 1)[y] / 50

    def probabilities(self, X):
        weights = np.exp(X @ self.coef_)
        return weights / weights.sum(axis=1, keepdims=True)


class WrongShortcut(Linear):
    def predict_proba_from_gram(self, gram, y, held_out, context):
        weights = np.exp(gram[-held_out:, :-held_out] @ np.eye(y.max() + 1)[y] / 40)
        return weights / weights.sum(axis=1, keepdims=True)


class Scores(Linear):
    def probabilities(self, X):
        return X @ self.coef_


class Column(FeatureRegressor):
    def learn(self, X, y, context):
        self.coef_ = X.T @ y[:, None]

    def predictions(self, X):
        return X @ self.coef_


FAULTY = [
    ("construction", Spec("faulty", "extractor", "", "no_such_module:Class")),
    ("construction", Spec("faulty", "classifier", "", "sklearn.linear_model:RidgeClassifier")),
    ("construction", faulty(space={"sizes": Int(1, 2)})),
    ("shapes", faulty(apply=lambda self, X: X)),
    ("shapes", Spec("faulty", "classifier", "", Scores)),
    (
        "finite_output",
        faulty(
            apply=lambda self, X: X[:, 0] * (np.nan if (self.mode, self.size) == ("c", 9) else 1),
            space={"mode": Choice(["a", "b", "c"]), "size": Float(9, 9, when={"mode": ["c"]})},
        ),
    ),
    ("awkward_data", faulty(apply=lambda self, X: X[:, 0] / X[:, 0].std(axis=1, keepdims=True))),
    ("awkward_data", faulty(apply=lambda self, X: X[:, 0, [9]])),
    (
        "determinism",
        faulty(learn=learning(lambda X, y: np.random.default_rng().normal(size=X.shape[2]))),
    ),
    ("input_unchanged", faulty(apply=lambda self, X: np.negative(X, out=X)[:, 0])),
    ("input_unchanged", faulty(learn=learning(lambda X, y: X.sort() or 0))),
    ("batch_independence", faulty(apply=lambda self, X: X[:, 0] - X.mean())),
    ("thread_independence", faulty(apply=lambda self, X: X[:, 0] * self.n_jobs)),
    ("declarations", faulty(cost=lambda shape, params: params["size"])),
    ("declarations", faulty(output=lambda shape, params: replace(shape, length=1))),
    (
        "shareable",
        faulty(learn=learning(lambda X, y: 0 if y is None else X[y == 0].mean()), shareable=True),
    ),
    ("gram_shortcut", Spec("faulty", "classifier", "", WrongShortcut)),
    (
        "traceable",
        faulty(learn=learning(lambda X, y: X.mean()), methods={"features_without": never_drops}),
    ),
    (
        "traceable",
        faulty(learn=learning(lambda X, y: y[0]), methods={"features_without": never_drops}),
    ),
    ("shapes", faulty(learn=learning(lambda X, y: np.bincount(y)[0]), tasks=["regression"])),
    ("shapes", Spec("faulty", "regressor", "", Column)),
    ("origins", faulty(methods={"origins": lambda self: [Origin(0, 1)]})),
    ("portable", faulty(methods={"portable": lambda self, x: x.reshape(74)[37:]})),
    ("portable", faulty(methods={"portable": lambda self, x: np.cumsum(x)})),
    ("pickling", faulty(params={}, cost=lambda shape, params, lock=threading.Lock(): 1.0)),  # noqa: B008
    ("model_file", faulty(learn=learning(lambda X, y: 0, share_=Fraction(1, 3)))),
    (
        "model_file",
        faulty(
            learn=learning(lambda X, y: 0, _cache=1),
            apply=lambda self, X: X[:, 0] * self._cache,
            plugin=BUILT_IN,
        ),
    ),
]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(("check", "spec"), FAULTY, ids=[check for check, _ in FAULTY])
def test_a_fault_fails_its_own_check_alone(check, spec):
    assert [failure.check for failure in check_component(spec)] == [check]


def test_every_check_has_a_faulty_component():
    assert {check for check, _ in FAULTY} == {check.__name__ for check in CHECKS}


def test_the_components_pass_without_their_faults():
    assert check_component(faulty(methods={"features_without": never_drops})) == []
    assert check_component(faulty(methods={"portable": lambda self, x: x.reshape(74)[:37]})) == []
    assert check_component(Spec("linear", "classifier", "", Linear)) == []


def test_a_failure_says_what_is_wrong_and_how_to_mend_it():
    spec = faulty(
        apply=lambda self, X: X[:, 0] - X.mean() * (self.size > 2), space={"size": Int(1, 3)}
    )
    with pytest.raises(AssertionError, match=r"faulty\(size=3\) .* is alone\.\n +Learn whatever"):
        assert_conforms(spec)


@pytest.mark.parametrize(
    "spec",
    [spec for spec in Registry().catalog.values() if spec.plugin == BUILT_IN],
    ids=lambda spec: spec.name,
)
def test_every_built_in_passes(spec):
    if spec.effort and spec.effort.param == "epochs":
        spec = replace(spec, effort=Effort("epochs", 1))
    if spec.is_network:
        # Widths differ only in their number of filters, so the full one is tried just once.
        space = {**spec.space, "width": Choice([0.25, 1.0])}
        spec = replace(spec, params={**spec.params, "width": 0.125}, space=space)
    assert_conforms(spec)
