"""The values themselves as features: all of them, or those of one spectral region."""

import math
from typing import Annotated, Any

import numpy as np

from automl_ts.arrays import Array, Floats
from automl_ts.plugin.bases import SeriesTransformer
from automl_ts.plugin.context import FitContext
from automl_ts.plugin.parameters import Constraint, Positive, one_of
from automl_ts.plugin.portable import Expression
from automl_ts.plugin.protocols import Origin

POWERS = {"none": 0.0, "pareto": 0.5, "auto": 1.0}
LEAST_SPREAD = 1e-3  # A share of the mean spread, so that a nearly constant point cannot dominate.


class Flatten(SeriesTransformer):
    """One feature per channel and position, except those that are constant in training.

    Attributes:
        columns_: the kept places among the channels laid end to end; at least one.

    >>> Flatten().fit_transform([[1, 7, 2], [3, 7, 4]]).tolist()
    [[1.0, 2.0], [3.0, 4.0]]
    """

    def learn(self, X: Floats, y: Array | None, context: FitContext) -> None:
        varies = X.min(axis=0) < X.max(axis=0)
        self.columns_ = np.flatnonzero(varies) if varies.any() else np.array([0])

    def apply(self, X: Floats) -> Floats:
        return X.reshape(len(X), -1).take(self.columns_, axis=1)

    def portable(self, x: Expression) -> Expression:
        return x.reshape(-1)[self.columns_]

    def origins(self) -> list[Origin]:
        places = (divmod(column, self.shape_[1]) for column in self.columns_.tolist())
        return [Origin(position, position + 1, channel=channel) for channel, position in places]


class Region(SeriesTransformer):
    """The values in one stretch of every channel.

    Unlike `flatten`, it can leave strong bands strong, and it clips nothing, so that a linear
    head stays linear beyond the training range.

    Args:
        start: where the stretch begins, as a share of the axis.
        width: its length, as a share of the axis. It ends with the axis at the latest.
        scaling: divide each point by its spread over the training cases ("auto"), by the root of
            that ("pareto"), or by nothing ("none").

    Example:
        >>> Region(start=0.5, width=0.25).fit_transform([[0, 1, 2, 3, 4, 5, 6, 7]])
        array([[4., 5.]], dtype=float32)
    """

    scaled = True

    def __init__(
        self,
        start: Annotated[
            float, Constraint("a share from 0 to below 1", lambda v: 0 <= v < 1)
        ] = 0.0,
        width: Positive = 1.0,
        scaling: Annotated[str, one_of(POWERS)] = "none",
    ) -> None:
        self.start = start
        self.width = width
        self.scaling = scaling

    def learn(self, X: Floats, y: Array | None, context: FitContext) -> None:
        spread = self._values(X).std(axis=0, dtype=np.float64)
        spread = np.maximum(spread, LEAST_SPREAD * spread.mean() or 1.0)
        self.factor_ = (spread ** -POWERS[self.scaling]).astype(np.float32)

    def apply(self, X: Floats) -> Floats:
        return np.asarray(self._values(X) * self.factor_)

    def portable(self, x: Expression) -> Any:
        return x[..., self._positions()].reshape(-1) * self.factor_

    def origins(self) -> list[Origin]:
        channels = range(self.shape_[0])
        return [Origin(t, t + 1, channel=c) for c in channels for t in self._positions()]

    def _positions(self) -> range:
        length = self.shape_[1]
        first = math.floor(self.start * length)
        return range(first, min(first + math.ceil(self.width * length), length))

    def _values(self, X: Floats) -> Floats:
        positions = self._positions()
        return X[:, :, positions.start : positions.stop].reshape(len(X), -1)
