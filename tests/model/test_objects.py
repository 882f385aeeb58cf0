from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
import skops.io
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import (
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from automl_ts import UserError, load
from automl_ts.plugin import Spec
from tests.model.building import build, rewrite, stage_named, waves

X = waves(9, seed=5)[0]
FOREST = (RandomForestClassifier, {"n_estimators": 3})
BOOSTED = (GradientBoostingClassifier, {"n_estimators": 2})
BINNED = (HistGradientBoostingClassifier, {"max_iter": 2, "min_samples_leaf": 2})
TREE = (DecisionTreeClassifier, {})
NEIGHBOURS = (KNeighborsClassifier, {"algorithm": "kd_tree", "leaf_size": 2})


class Centre(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        self.mean_ = X.mean(axis=0) + 1
        return self

    def transform(self, X):
        return X - self.mean_


def fitted(target, params, trusted=()):
    plugins = [Spec("theirs", "classifier", "", target, params=params, trusted=trusted)]
    model = build("flatten → theirs", plugins=plugins)
    return model, model.members[0].pipeline.head.estimator, plugins


@pytest.mark.parametrize(
    ("target", "params"),
    [
        FOREST,
        BOOSTED,
        BINNED,
        TREE,
        NEIGHBOURS,
        (LogisticRegression, {}),
        (LinearDiscriminantAnalysis, {}),
        (MLPClassifier, {"hidden_layer_sizes": (4,), "tol": 1.0}),
        (CalibratedClassifierCV, {"estimator": SVC(), "cv": 2}),
        (Pipeline, {"steps": [("scale", StandardScaler()), ("head", LogisticRegression())]}),
        (Pipeline, {"steps": [("own", Centre()), ("head", LogisticRegression())]}),
    ],
)
@pytest.mark.filterwarnings("ignore:'n_jobs' has no effect")
def test_a_scikit_learn_estimator_needs_only_a_spec(target, params, tmp_path):
    model, _, plugins = fitted(target, params)
    model.save(tmp_path)
    np.testing.assert_allclose(load(tmp_path, plugins).predict_proba(X), model.predict_proba(X))


@pytest.mark.parametrize("value", [10**6, -2, 0])
@pytest.mark.parametrize(
    ("kind", "children"),
    [
        (TREE, lambda tree: tree.tree_.children_right),
        (FOREST, lambda forest: forest.estimators_[2].tree_.children_left),
        (BOOSTED, lambda boosted: boosted.estimators_[1, 1].tree_.children_left),
        (BINNED, lambda binned: binned._predictors[1][0].nodes["left"].view(np.int32)),
    ],
)
def test_a_tree_with_a_stray_child_is_refused(kind, children, value, tmp_path):
    path, plugins = altered(kind, lambda estimator: children(estimator).put(0, value), tmp_path)
    with pytest.raises(UserError, match="node or a feature that does not exist"):
        load(path, plugins)


def test_a_tree_with_a_stray_feature_is_refused(tmp_path):
    path, plugins = altered(FOREST, lambda f: f.estimators_[0].tree_.feature.put(0, 48), tmp_path)
    with pytest.raises(UserError, match="node or a feature that does not exist"):
        load(path, plugins)


def test_a_search_tree_is_rebuilt_from_its_points(tmp_path):
    path, plugins = altered(NEIGHBOURS, lambda k: k._tree.get_arrays()[1].fill(10**9), tmp_path)
    expected = fitted(*NEIGHBOURS)[0].predict_proba(X)
    np.testing.assert_array_equal(load(path, plugins).predict_proba(X), expected)


def altered(kind, change, folder):
    """A model file whose estimator was changed after the self-check's answers were taken."""
    model, estimator, plugins = fitted(*kind)
    answers = estimator.predict_proba
    memory = {}

    def remembered(self, X):
        if not memory:
            memory["answers"] = answers(X)
        return memory["answers"]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(type(estimator), "predict_proba", remembered)
        patch.setattr("automl_ts.model.file._restore", lambda *_: None)
        model.predict_proba(model.probe)
        change(estimator)
        model.save(folder)
    return folder, plugins


def test_an_untrusted_object_is_refused_at_once_when_saving(tmp_path):
    model, estimator, _ = fitted(*TREE)
    estimator.share_ = Fraction(1, 3)
    with pytest.raises(UserError, match=r"theirs cannot be saved: it holds fractions\.Fraction"):
        model.save(tmp_path)
    assert not list(tmp_path.iterdir())


def test_an_untrusted_object_is_refused_when_loading(tmp_path):
    def plant(manifest, entries):
        entries[stage_named(manifest, "theirs")["objects"]] = skops.io.dumps([Fraction(1, 3)])

    model, _, plugins = fitted(*TREE)
    model.save(tmp_path)
    rewrite(tmp_path / "model.amts", plant)
    with pytest.raises(UserError, match=r"fractions\.Fraction, which a model file does not trust"):
        load(tmp_path, plugins)


@pytest.mark.parametrize("trusted", [[Centre], [f"{__name__}.Centre"]])
def test_a_type_is_saved_and_loaded_only_by_those_who_name_it(trusted, tmp_path):
    model, estimator, (spec,) = fitted(*TREE, trusted=[f"{__name__}.Centre"])
    estimator.extra_ = Centre().fit(np.ones((2, 2)))
    model.save(tmp_path)
    plugins = [replace(spec, trusted=())]
    with pytest.raises(UserError, match=f"--trusted {__name__}.Centre"):
        load(tmp_path, plugins)
    head = load(tmp_path, plugins, trusted=trusted).members[0].pipeline.head.estimator
    assert head.extra_.mean_.tolist() == [2, 2]
