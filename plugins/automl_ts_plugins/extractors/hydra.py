"""Hydra: Dempster, Schmidt and Webb (2023), "Hydra: competing convolutional kernels"."""

import copy
from typing import Annotated, ClassVar

import numpy as np
from numba import uintp

from automl_ts.arrays import Array, Floats, Ints
from automl_ts.plugin.bases import SeriesTransformer
from automl_ts.plugin.context import FitContext
from automl_ts.plugin.parameters import at_least
from automl_ts_plugins.extractors.lanes import (
    LANES,
    ONE,
    TAPS,
    TILE,
    ZERO,
    aligned_zeros,
    checked_floats,
    checked_indices,
    checked_subsets,
    compiled,
    convolve,
    draw_subsets,
    in_blocks,
    inner,
    lane_total,
    mix,
    with_difference,
)
from automl_ts_plugins.limits import HYDRA_OCTAVES, HYDRA_SCALING_CASES

RIVALS = 8


def plan_dilations(length: int, per_octave: int) -> Ints:
    """Return each group's dilation: every power of two at which a kernel fits, about equally often.

    Past `HYDRA_OCTAVES` of them the groups grow no more, so that the time is linear in the length.
    """
    octaves = max(1, ((length - 1) // (TAPS - 1)).bit_length())
    groups = per_octave * min(octaves, HYDRA_OCTAVES)
    return np.asarray(2 ** (np.arange(groups) * octaves // groups))


@inner
def _compete(responses: Floats, count: int, tallies: Floats) -> None:
    """Add each point's largest response to that kernel's total, and count whose is smallest."""
    for start in range(0, count, LANES):
        for lane in range(LANES):
            largest = smallest = responses[uintp(start + lane)]
            winner = loser = ZERO
            for rival in range(1, RIVALS):
                response = responses[uintp(rival * TILE + start + lane)]
                winner = np.float32(rival) if response > largest else winner
                largest = response if response > largest else largest
                loser = np.float32(rival) if response < smallest else loser
                smallest = response if response < smallest else smallest
            for rival in range(RIVALS):
                wins, losses = rival * LANES + lane, (RIVALS + rival) * LANES + lane
                tallies[wins] += largest if winner == np.float32(rival) else ZERO
                tallies[losses] += ONE if loser == np.float32(rival) else ZERO


@compiled("void(f4[:,::1], i8[::1], i8[:,::1], f4[:,:,::1], f4[::1], f4[::1], f4[::1], f4[:,:])")
def _tally(
    block: Floats,
    dilations: Ints,
    subsets: Ints,
    weights: Floats,
    padded: Floats,
    responses: Floats,
    tallies: Floats,
    roots: Floats,
) -> None:
    cases, length = len(roots), block.shape[1]
    margin = (len(padded) - length) // 2
    for group in range(len(dilations)):
        distance = dilations[group] * cases
        if len(block) > 1 or group == 0:
            mix(block, subsets[group], padded, margin)
        for i in range(len(tallies)):
            tallies[i] = ZERO
        for done in range(0, length, TILE):
            start, count = margin - TAPS // 2 * distance + done, min(TILE, length - done)
            for rival in range(RIVALS):
                output = responses[uintp(rival * TILE) :]
                convolve(padded, start, count, weights[group, rival], distance, output)
                for i in range(-count % LANES):
                    output[uintp(count + i)] = ZERO
            _compete(responses, count, tallies)
        # The first rival loses every tie, so it has lost at the zeros that fill the last lanes.
        tallies[RIVALS * LANES] -= np.float32(-length % LANES)
        for case in range(cases):
            for row in range(2 * RIVALS):
                total = lane_total(tallies, row, case, cases)
                roots[case, uintp(2 * RIVALS * group + row)] = np.sqrt(max(total, ZERO))


class Hydra(SeriesTransformer):
    """Hydra: how often, and by how much, each random kernel beats the rivals in its group.

    Args:
        groups: groups of eight kernels for each dilation, or fewer past 4,096 points. Half of them
            see the difference.
        random_state: seeds the kernels.
        n_jobs: the threads that `transform` uses.

    Attributes:
        dilations_: one per group of a view; the views are the series and its difference.
        subsets_: the channels that each group sums.
        weights_: (views, groups, rivals, taps).
        mean_, scale_: the centre and the spread of the square roots of the tallies.

    >>> Hydra(groups=2, random_state=0).fit_transform(np.eye(20)).shape
    (20, 64)
    """

    scaled: ClassVar[bool] = True

    def __init__(
        self,
        groups: Annotated[int, at_least(2)] = 64,
        random_state: int | None = None,
        n_jobs: int = 1,
    ) -> None:
        self.groups = groups
        self.random_state = random_state
        self.n_jobs = n_jobs

    def learn(self, X: Floats, y: Array | None, context: FitContext) -> None:
        rng = np.random.default_rng(self.random_state)
        cases, channels, length = X.shape
        self.dilations_ = plan_dilations(length, self.groups // 2)
        self.subsets_ = draw_subsets(rng, 2 * len(self.dilations_), channels)
        weights = rng.standard_normal((2, len(self.dilations_), RIVALS, TAPS), np.float32)
        weights -= weights.mean(axis=-1, keepdims=True)
        self.weights_ = weights / np.abs(weights).sum(axis=-1, keepdims=True)

        roots = self._roots(X[rng.permutation(cases)[:HYDRA_SCALING_CASES]])
        self._learn_scale(roots)

    def rescaled(self, features: Floats, trained: int) -> tuple["Hydra", Floats]:
        """Return a copy that is scaled by the first `trained` rows alone, and its features."""
        for row in features:
            row[:] = (row * self.scale_ + self.mean_) * (row != 0)
        other = copy.copy(self)
        other._learn_scale(features[: trained : -(-trained // HYDRA_SCALING_CASES)])
        return other, other._standardised(features)

    def _learn_scale(self, roots: Floats) -> None:
        self.mean_ = roots.mean(axis=0)
        # Neither a rare feature nor one that happens to be constant here may be blown up.
        rarity = (roots == 0).mean(axis=0, dtype=np.float32) ** 4
        self.scale_ = np.maximum(roots.std(axis=0) + rarity, self.mean_ / 100 + 1e-3)

    def apply(self, X: Floats) -> Floats:
        return self._standardised(self._roots(X))

    def _standardised(self, features: Floats) -> Floats:
        for row in features:
            row[:] = (row - self.mean_) / self.scale_ * (row > 0)
        return features

    def _roots(self, X: Floats) -> Floats:
        _, channels, length = X.shape
        groups = len(self.dilations_)
        dilations = checked_indices(self.dilations_, (groups,), 1, length)
        subsets = np.split(checked_subsets(self.subsets_, 2 * groups, channels), 2)
        weights = checked_floats(self.weights_, (2, groups, RIVALS, TAPS))

        def fill(block: Floats, roots: Floats) -> None:
            cases = len(roots)
            scratch = aligned_zeros(RIVALS * TILE), aligned_zeros(2 * RIVALS * LANES)
            halves = roots.reshape(cases, 2, -1)
            for i, view in enumerate(with_difference(block, cases)):
                padded = aligned_zeros(view.shape[1] + (TAPS - 1) * dilations.max() * cases)
                _tally(view, dilations, subsets[i], weights[i], padded, *scratch, halves[:, i])

        return in_blocks(fill, X, 2 * groups * 2 * RIVALS, self.n_jobs)
