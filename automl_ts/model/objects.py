"""Stores what is not plain data, such as a wrapped estimator, through skops.

Importing skops takes seconds, so this module is imported only for a model that needs it.
"""

import gc
import io
from collections.abc import Collection, Iterator
from contextlib import suppress
from types import FunctionType, ModuleType
from typing import Any

import numpy as np
import skops.io
from sklearn.ensemble._hist_gradient_boosting.predictor import TreePredictor
from sklearn.neighbors import BallTree, KDTree
from sklearn.tree._tree import Tree

from automl_ts.arrays import Array
from automl_ts.model.archive import (
    ARRAY_KINDS,
    NPY_MAGIC,
    Archive,
    Damaged,
    Untrusted,
    check_header,
)
from automl_ts.plugin import Spec

# What is trusted beyond skops's own list. The trees are safe only after `secure_trees`.
_TRUSTED = [
    "collections.OrderedDict",
    "collections.defaultdict",
    "numpy.dtype",
    "sklearn.calibration._CalibratedClassifier",
    "sklearn.calibration._SigmoidCalibration",
    "sklearn.calibration._TemperatureScaling",
    "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
    "sklearn.feature_selection._mutual_info.mutual_info_classif",
    "sklearn.feature_selection._univariate_selection.f_classif",
    "sklearn.metrics._dist_metrics.ChebyshevDistance64",
    "sklearn.metrics._dist_metrics.EuclideanDistance64",
    "sklearn.metrics._dist_metrics.ManhattanDistance64",
    "sklearn.model_selection._split.KFold",
    "sklearn.model_selection._split.StratifiedKFold",
    "sklearn.neighbors._ball_tree.BallTree",
    "sklearn.neighbors._kd_tree.KDTree",
    "sklearn.neural_network._stochastic_optimizers.AdamOptimizer",
    "sklearn.neural_network._stochastic_optimizers.SGDOptimizer",
    "sklearn.tree._tree.Tree",
    "sklearn.utils._bunch.Bunch",
]


def dump_objects(objects: list[Any], spec: Spec) -> bytes:
    """Return a component's objects as bytes. This raises if `load_objects` would refuse them."""
    content: bytes = skops.io.dumps(objects)
    _audit(content, _trusted_for(spec))
    return content


def load_objects(content: bytes, spec: Spec) -> list[Any]:
    """Return the objects that `dump_objects` stored, if all of their types are trusted."""
    _audit(content, trusted := _trusted_for(spec))
    return list(skops.io.loads(content, trusted=trusted))


def _trusted_for(spec: Spec) -> list[str]:
    """Return the types to trust. Those in a spec's own parameters are the user's code already."""
    trusted = [*_TRUSTED, *spec.trusted]
    for value in spec.params.values():
        with suppress(Exception):  # What skops cannot store is not in any file.
            trusted += skops.io.get_untrusted_types(data=skops.io.dumps(value))
    return trusted


def _audit(content: bytes, trusted: Collection[str]) -> None:
    archive = Archive(io.BytesIO(content))
    for name in archive.names:
        entry = archive.unchecked(name)
        if entry.startswith(b"PK"):
            raise Damaged("it holds a sparse matrix, and a model file takes only dense arrays")
        if entry.startswith(NPY_MAGIC):
            check_header(entry, ARRAY_KINDS + "V")
    if strangers := sorted(set(skops.io.get_untrusted_types(data=content)) - set(trusted)):
        raise Untrusted(
            f"it holds {', '.join(strangers)}, which a model file does not trust. Loading such "
            "an object runs its code on the file's data. To allow that, pass "
            f"trusted={strangers}, or --trusted {','.join(strangers)}"
        )


def secure_trees(estimator: Any) -> None:
    """Refuse decision trees that point outside themselves or their input, and rebuild search trees.

    scikit-learn follows a tree's indices without checking them.
    """
    for item in _reachable(estimator):
        if isinstance(item, KDTree | BallTree):
            state = item.__getstate__()
            item.__init__(np.array(state[0]), state[4], state[11], sample_weight=state[12])
        elif hasattr(item, "__dict__"):
            width = vars(item).get("n_features_in_", 0)
            for tree in _trees_run_by(vars(item)):
                _check_tree(tree, width)


def _reachable(root: Any) -> Iterator[Any]:
    seen, waiting = {}, [root]
    while waiting:
        item = waiting.pop()
        if id(item) in seen or isinstance(item, type | ModuleType | FunctionType):
            continue
        seen[id(item)] = item
        yield item
        is_cells = isinstance(item, np.ndarray) and item.dtype == object
        waiting.extend(item.flat if is_cells else gc.get_referents(item))


def _trees_run_by(state: dict[str, Any]) -> Iterator[Any]:
    """Yield the trees to which an estimator hands its input after checking only its own width."""
    if isinstance(state.get("tree_"), Tree):
        yield state["tree_"]
    if isinstance(state.get("estimators_"), np.ndarray):  # Gradient boosting.
        yield from (tree for tree in _reachable(state["estimators_"]) if isinstance(tree, Tree))
    for tree in _reachable(state.get("_predictors")):
        if isinstance(tree, TreePredictor):
            if state.get("_preprocessor") is not None or tree.nodes["is_categorical"].any():
                raise Damaged("it holds trees of categorical features")
            yield tree


def _check_tree(tree: Any, width: int) -> None:
    if isinstance(tree, TreePredictor):
        nodes = tree.nodes
        inner = nodes["is_leaf"] == 0
        sound = _is_sound(inner, nodes["left"], nodes["right"], nodes["feature_idx"], width)
    else:
        sound = 0 < tree.node_count <= tree.capacity and _is_sound(
            tree.children_left != -1, tree.children_left, tree.children_right, tree.feature, width
        )
    if not sound:
        raise Damaged("one of its trees points to a node or a feature that does not exist")


def _is_sound(inner: Array, left: Array, right: Array, feature: Array, width: int) -> bool:
    """Return whether all indices are in range, and children follow their parents, so paths end."""
    children, parents = np.stack([left[inner], right[inner]]), np.flatnonzero(inner)
    return bool(
        len(inner)
        and np.all((parents < children) & (children < len(inner)))
        and np.all((feature[inner] >= 0) & (feature[inner] < width))
    )
