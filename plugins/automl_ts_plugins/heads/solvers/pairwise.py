"""libsvm's machines, one for each pair of classes, as two plain arrays."""

from dataclasses import dataclass

import numpy as np
from sklearn import config_context
from sklearn.svm import SVC

from automl_ts.arrays import Floats, Ints, Mask

RIVALS = 3


@dataclass(frozen=True)
class Machines:
    """A support vector machine for each pair of classes.

    Attributes:
        y: the class of each case.
        duals: (cases, classes), a case's multiplier in its own class's contest with each other.
        bias: (classes, classes), in favour of the row's class.
    """

    y: Ints
    duals: Floats
    bias: Floats

    def decisions(self, kernel: Floats) -> Floats:
        """(rows of `kernel`, classes, classes): by how much each class beats each other."""
        members = self.y == np.arange(len(self.bias))[:, None]
        pull = np.stack([kernel[:, own] @ self.duals[own] for own in members], axis=1)
        return np.asarray(pull - pull.mT + self.bias)

    def scores(self, kernel: Floats) -> Floats:
        """Each class's worst decision. It is positive only for a class that beats all others."""
        others = ~np.eye(len(self.bias), dtype=bool)
        return np.asarray(self.decisions(kernel).min(axis=2, where=others, initial=np.inf))

    def products(self) -> Floats:
        """(cases, cases): the weight of each kernel value in ‖w‖², summed over the machines."""
        y, duals = self.y, self.duals
        return np.where(y[:, None] == y, duals @ duals.T, -duals[:, y] * duals[:, y].T)

    def margins(self, kernel: Floats, rows: Ints) -> tuple[Mask, Floats, Floats]:
        """For each of `rows`, its contests with the classes that come nearest to beating its own.

        Returns:
            Whether the case is a support vector there, and its margin, both (rows, rivals); and the
            weight of each kernel value in each margin, (rows, rivals, cases).
        """
        y, each = self.y, np.arange(len(rows))
        own = y[rows]
        margins = self.decisions(kernel[rows])[each, own]
        margins[each, own] = np.inf
        rivals = np.argsort(margins, axis=1)[:, : min(RIVALS, margins.shape[1] - 1)]
        ours = (y == own[:, None, None]) * self.duals.T[rivals]
        theirs = (y == rivals[:, :, None]) * self.duals.T[own, None]
        return self.duals[rows[:, None], rivals] > 0, margins[each[:, None], rivals], ours - theirs


def train(kernel: Floats, y: Ints, C: float, rows: Ints | None = None) -> Machines:
    """Fit on `rows`, which must hold every class. The other cases get multipliers of zero."""
    rows = np.arange(len(y)) if rows is None else rows
    with config_context(assume_finite=True, skip_parameter_validation=True):
        svc = SVC(kernel="precomputed", C=C, random_state=0).fit(kernel[rows][:, rows], y[rows])
    classes = np.arange(len(svc.classes_))
    support = rows[svc.support_, None]
    duals = np.zeros((len(y), len(classes)))
    duals[support, classes[:-1] + (classes[:-1] >= y[support])] = np.abs(svc.dual_coef_.T)
    bias = np.zeros((len(classes), len(classes)))
    # scikit-learn favours the first class of each pair, except when there is only one pair.
    bias[classes[:, None] < classes] = svc.intercept_ if len(classes) > 2 else -svc.intercept_
    return Machines(y, duals, bias - bias.T)
