"""The series as they are: the control that every other decomposer has to beat."""

from automl_ts.arrays import Floats
from automl_ts.plugin.bases import SeriesTransformer
from automl_ts.plugin.protocols import Origin


class Identity(SeriesTransformer):
    """Gives a copy of its input, as (cases, channels, time)."""

    def apply(self, X: Floats) -> Floats:
        return X.copy()

    def origins(self) -> list[Origin]:
        return [Origin(t, t + 1) for t in range(self.shape_[1])]
