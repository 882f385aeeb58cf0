"""What is not plain data, such as a wrapped estimator, goes through skops.

Importing this takes seconds, so it is imported only for a model that needs it.
"""

import io
from typing import Any

import skops.io

from automl_ts.model.archive import ARRAY_KINDS, NPY_MAGIC, Archive, Damaged, check_header

# Beyond skops's own list. The trees among them are safe only after `trees.secure_trees`.
_TRUSTED = [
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


def dump_objects(objects: list[Any]) -> bytes:
    """Raises now if `load_objects` would refuse them later."""
    content: bytes = skops.io.dumps(objects)
    _audit(content)
    return content


def load_objects(content: bytes) -> list[Any]:
    _audit(content)
    return list(skops.io.loads(content, trusted=_TRUSTED))


def _audit(content: bytes) -> None:
    archive = Archive(io.BytesIO(content), len(content))
    for name in archive.names:
        entry = archive.unchecked(name)
        if entry.startswith(b"PK"):
            raise Damaged("it holds a sparse matrix, and a model file takes only dense arrays")
        if entry.startswith(NPY_MAGIC):
            check_header(entry, ARRAY_KINDS + "V")
    if strangers := sorted(set(skops.io.get_untrusted_types(data=content)) - set(_TRUSTED)):
        raise Damaged(f"it holds {', '.join(strangers)}, which a model file does not trust")
