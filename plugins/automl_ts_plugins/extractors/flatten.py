"""The values themselves as features."""

import numpy as np

from automl_ts.arrays import Array, Floats
from automl_ts.plugin.bases import SeriesTransformer
from automl_ts.plugin.context import FitContext
from automl_ts.plugin.portable import Expression
from automl_ts.plugin.protocols import Origin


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
