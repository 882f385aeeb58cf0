"""What every trial of a run shares: the cases, their classes and groups, and the folds."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from automl_ts.arrays import Floats, Ints
from automl_ts.data import Dataset
from automl_ts.plugin import Shape
from automl_ts.splits import ALWAYS_TRAINED


@dataclass(frozen=True, eq=False)
class Folds:
    """Where each case is held out.

    Attributes:
        of_case: each case's fold, counted from 0 without gaps, or `ALWAYS_TRAINED`.
        kind: a "holdout" joins the final fit, while nothing is ever fitted on "cognition" rows.
    """

    of_case: Ints
    kind: Literal["folds", "holdout", "cognition"]

    def __len__(self) -> int:
        return int(self.of_case.max()) + 1

    @cached_property
    def scored(self) -> Ints:
        """The rows that are held out in some fold. Trials keep probabilities in this order."""
        return np.flatnonzero(self.of_case != ALWAYS_TRAINED)

    @cached_property
    def fitted(self) -> Ints:
        """The rows that the final model is fitted on."""
        return np.flatnonzero((self.of_case == ALWAYS_TRAINED) | (self.kind != "cognition"))


@dataclass(frozen=True, eq=False)
class Problem:
    """The data, made ready for fitting.

    Attributes:
        y: each case's position in `data.classes`.
        groups: the user's groups, merged wherever they share an exact duplicate.
        tilt: a factor for each class's probability, which serves a balanced metric.
    """

    data: Dataset
    y: Ints
    groups: Ints
    folds: Folds
    tilt: Floats
    seed: int

    @property
    def shape(self) -> Shape:
        return Shape(len(self.data), len(self.data.channels), self.data.length, len(self.tilt))

    def fingerprint(self) -> str:
        """Equal for equal cases, classes, groups and cognition rows."""
        digest = hashlib.sha256(repr((self.shape, self.data.classes.tolist())).encode())
        values = np.where(np.isnan(self.data.values), np.inf, self.data.values)
        digest.update(np.ascontiguousarray(values, dtype="<f8").data)
        for numbers in (self.data.lengths, self.y, self.groups, self.folds.fitted):
            digest.update(numbers.astype("<i8").tobytes())
        return digest.hexdigest()
