"""The base class for rankers, which plugins import from `automl_ts.plugin.bases`.

It stands apart because scikit-learn's feature selection is slow to import, and most models that
are loaded to predict have no ranker.
"""

from numbers import Integral
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from automl_ts.arrays import Array, Floats, Ints, Mask
from automl_ts.errors import UserError
from automl_ts.plugin.bases import FLOATS, evident_task
from automl_ts.plugin.context import FitContext
from automl_ts.plugin.parameters import check_parameters, one_of
from automl_ts.plugin.portable import Expression
from automl_ts.plugin.spec import TASKS


class Ranker(SelectorMixin, BaseEstimator):
    """Base class for rankers, which order features and keep the best ones.

    A subclass writes `order`. The order must not depend on `keep`, because the search uses one
    fit for every value of `keep`.

    Args:
        keep: the number of features to keep or, as a float below 1, their share.
        task: "classification" or "regression", for use outside a recipe. It may be left out
            unless `y` holds more than 20 different whole numbers that repeat.

    Attributes:
        ranking_: each feature's place in the order, where 1 is the best.

    >>> class ByVariance(Ranker):
    ...     def order(self, X, y, context):
    ...         return np.argsort(-X.var(axis=0))
    >>> ByVariance(keep=1).fit([[0, 1], [1, 9]], ["a", "b"]).ranking_.tolist()
    [2, 1]
    """

    task: str | None = None  # For subclasses whose constructor does not take it.

    def __init__(self, keep: float = 10, task: Annotated[str | None, one_of(TASKS)] = None) -> None:
        self.keep = keep
        self.task = task

    def order(self, X: Floats, y: Array, context: FitContext) -> Ints:
        """Return all column numbers of X, the best first.

        `y` holds classes numbered from 0, or floats if `context.task` is "regression".
        """
        raise NotImplementedError

    def fit(self, X: ArrayLike, y: ArrayLike, context: FitContext | None = None) -> Self:
        """Rank the columns of X, which is (cases, features), by their use for predicting y."""
        check_parameters(self)
        features, target = validate_data(self, X, y, dtype=FLOATS)
        context = context or FitContext(task=self._task_for(target))
        if context.task == "regression":
            target = target.astype(np.float64)
        else:
            check_classification_targets(target)
            target = np.unique(target, return_inverse=True)[1]
        self.ranking_ = np.argsort(self.order(features, target, context)) + 1
        return self

    def transform(self, X: ArrayLike) -> Array:
        """Return the kept columns of X, in their original order."""
        # The mixin's `X[:, mask]` walks down one column after another, and misses the cache.
        support = self.get_support()
        return np.compress(support, validate_data(self, X, reset=False), axis=1)

    def portable(self, x: Expression) -> Expression:
        """Describe `transform` for one case, so that it can be deployed."""
        return x[self.get_support()]

    def _task_for(self, y: Array) -> str:
        if not (task := self.task or evident_task(y)):
            raise UserError(
                f"y holds {len(np.unique(y))} different whole numbers, which may be classes or a "
                'quantity. Give the ranker task="classification" or task="regression".'
            )
        return task

    def _get_support_mask(self) -> Mask:
        check_is_fitted(self)
        if isinstance(self.keep, Integral) and self.keep >= 1:
            return self.ranking_ <= self.keep
        if 0 < self.keep < 1:
            return self.ranking_ <= max(1, round(self.keep * len(self.ranking_)))
        raise ValueError(f"keep must be a count from 1, or a share below 1, not {self.keep!r}.")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags
