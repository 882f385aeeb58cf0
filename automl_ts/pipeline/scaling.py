"""The engine's stages that follow an extractor, and the joining of branches."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from automl_ts.arrays import Floats, Mask

# A feature that barely moved in training must not outvote the rest when it moves later.
_MOST_DEVIATIONS = 10.0


class Scaler:
    """Centres features, and brings their mean variance to 1.

    Args:
        by_column: give every column unit variance, or else scale them all by one factor.
    """

    def __init__(self, by_column: bool = True) -> None:
        self.by_column = by_column

    def fit(self, X: Floats) -> Self:
        self.mean_ = X.mean(axis=0, dtype=np.float64).astype(np.float32)
        squares = np.zeros(X.shape[1])
        for start in range(0, len(X), 64):
            deviations = X[start : start + 64] - self.mean_
            squares += np.einsum("ij,ij->j", deviations, deviations, dtype=np.float64)
        spread = np.sqrt(squares / len(X))
        if self.by_column:
            rounding = 1e-6 * np.maximum(np.abs(self.mean_), np.median(spread))
            spread[spread <= rounding] = np.inf
        else:
            spread[:] = np.sqrt(np.mean(spread**2)) or np.inf
        self.factor_ = (1 / spread).astype(np.float32)
        return self

    def transform(self, X: Floats) -> Floats:
        scaled: Floats = X - self.mean_
        scaled *= self.factor_
        if self.by_column:
            scaled.clip(-_MOST_DEVIATIONS, _MOST_DEVIATIONS, out=scaled)
        return scaled


@dataclass(frozen=True, eq=False)
class FeatureMask:
    """Drops what a `Traceable` extractor learnt from the cases that a fold does not train on."""

    kept: Mask

    def transform(self, X: Floats) -> Floats:
        return X.compress(self.kept, axis=1)


def branch_weights(widths: Sequence[int]) -> list[float]:
    """Factors that give every branch the same total variance, however many features it has."""
    return [(sum(widths) / len(widths) / width) ** 0.5 for width in widths]


def join(blocks: Sequence[Floats]) -> Floats:
    """The branches' features side by side. A single block is returned as it is."""
    if len(blocks) == 1:
        return blocks[0]
    widths = [block.shape[1] for block in blocks]
    joined = np.concatenate(blocks, axis=1)
    joined *= np.repeat(branch_weights(widths), widths).astype(np.float32)
    return joined
