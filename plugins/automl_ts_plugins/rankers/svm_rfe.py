"""SVM-RFE (Guyon et al., 2002), with any kernel."""

import numpy as np

from automl_ts.arrays import Floats
from automl_ts_plugins.rankers.elimination import Elimination, Splits
from automl_ts_plugins.rankers.subset import Subset


class SvmRfe(Elimination):
    """Drops the feature whose removal lowers ‖w‖² least, summed over all pairs of classes.

    With the multipliers u held fixed, that is (u'Ku − u'K₋ⱼu) / 2, or wⱼ² / 2 if K is linear.
    """

    def worth(self, subset: Subset, splits: Splits) -> Floats:
        products = subset.targets.machine(subset.matrix, self.C).products()
        losses = subset.losses(products[:, None])
        return np.concatenate([block.sum(axis=(0, 1)) / 2 for block in losses])
