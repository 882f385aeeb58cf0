"""scikit-learn follows a tree's indices without checking them, so we do before it predicts."""

import gc
from collections.abc import Iterator
from types import FunctionType, ModuleType
from typing import Any

import numpy as np
from sklearn.ensemble._hist_gradient_boosting.predictor import TreePredictor
from sklearn.neighbors import BallTree, KDTree
from sklearn.tree._tree import Tree

from automl_ts.arrays import Array
from automl_ts.model.archive import Damaged


def secure_trees(estimator: Any) -> None:
    """Refuse decision trees that point outside themselves or their input. Rebuild search trees."""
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
    """The trees that an estimator hands its input to, having checked only its own width."""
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
    """Children come after their parent, so every path ends."""
    children, parents = np.stack([left[inner], right[inner]]), np.flatnonzero(inner)
    return bool(
        len(inner)
        and np.all((parents < children) & (children < len(inner)))
        and np.all((feature[inner] >= 0) & (feature[inner] < width))
    )
