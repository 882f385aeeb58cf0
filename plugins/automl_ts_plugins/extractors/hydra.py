"""Hydra: Dempster, Schmidt and Webb (2023), "Hydra: competing convolutional kernels"."""

from typing import ClassVar

import numpy as np
from numba import uintp

from automl_ts.arrays import Array, Floats, Ints
from automl_ts.plugin.bases import SeriesTransformer
from automl_ts.plugin.context import FitContext
from automl_ts.plugin.parameters import check_count
from automl_ts_plugins.extractors.channels import draw_subsets, stored_subsets
from automl_ts_plugins.extractors.checks import stored_floats, stored_indices
from automl_ts_plugins.extractors.lanes import (
    LANES,
    ONE,
    ROW,
    TAPS,
    TILE,
    ZERO,
    compiled,
    convolve,
    difference,
    in_blocks,
    inner,
    mix,
    rows,
)
from automl_ts_plugins.limits import HYDRA_OCTAVES, HYDRA_SCALING_CASES

RIVALS = 8


def plan_dilations(length: int, per_octave: int) -> Ints:
    """Each group's dilation: every power of two at which a kernel fits, about equally often.

    Past `HYDRA_OCTAVES` of them the groups grow no more, so that the time is linear in the length.
    """
    octaves = max(1, ((length - 1) // (TAPS - 1)).bit_length())
    groups = per_octave * min(octaves, HYDRA_OCTAVES)
    return np.asarray(2 ** (np.arange(groups) * octaves // groups))


@inner
def _compete(responses: Floats, points: int, tallies: Floats) -> None:
    """Add each point's largest response to that kernel's total, and count whose is smallest."""
    for point in range(points):
        for lane in range(LANES):
            largest = smallest = responses[uintp(point * LANES + lane)]
            winner = loser = ZERO
            for rival in range(1, RIVALS):
                response = responses[uintp(rival * ROW + point * LANES + lane)]
                winner = np.float32(rival) if response > largest else winner
                largest = response if response > largest else largest
                loser = np.float32(rival) if response < smallest else loser
                smallest = response if response < smallest else smallest
            for rival in range(RIVALS):
                wins, losses = rival * LANES + lane, (RIVALS + rival) * LANES + lane
                tallies[wins] += largest if winner == np.float32(rival) else ZERO
                tallies[losses] += ONE if loser == np.float32(rival) else ZERO


@compiled("void(f4[:,::1], i8[::1], i8[:,::1], f4[:,:,::1], f4[::1], f4[::1], f4[:,::1])")
def _tally(
    block: Floats,
    dilations: Ints,
    subsets: Ints,
    weights: Floats,
    padded: Floats,
    responses: Floats,
    tallies: Floats,
) -> None:
    length = block.shape[1] // LANES
    margin = (len(padded) // LANES - length) // 2
    for group in range(len(dilations)):
        dilation = dilations[group]
        if len(block) > 1 or group == 0:
            mix(block, subsets[group], padded, margin)
        for done in range(0, length, TILE):
            start, points = margin - TAPS // 2 * dilation + done, min(TILE, length - done)
            for rival in range(RIVALS):
                output = responses[uintp(rival * ROW) :]
                convolve(padded, start, points, weights[group, rival], dilation, output)
            _compete(responses, points, tallies[group])


class Hydra(SeriesTransformer):
    """How often, and by how much, each random kernel beats the rivals in its group.

    Args:
        groups: groups of eight kernels for each dilation, or fewer past 4,096 points. Half of them
            see the difference.

    Attributes:
        dilations_: one per group of a view; the views are the series and its difference.
        subsets_: the channels that each group sums.
        weights_: (views, groups, rivals, taps).
        mean_, scale_: of the square roots of the tallies.
    """

    scaled: ClassVar[bool] = True

    def __init__(self, groups: int = 64, random_state: int | None = None, n_jobs: int = 1) -> None:
        self.groups = groups
        self.random_state = random_state
        self.n_jobs = n_jobs

    def learn(self, X: Floats, y: Array | None, context: FitContext) -> None:
        check_count("groups", self.groups, least=2)
        rng = np.random.default_rng(self.random_state)
        cases, channels, length = X.shape
        self.dilations_ = plan_dilations(length, self.groups // 2)
        self.subsets_ = draw_subsets(rng, 2 * len(self.dilations_), channels)
        weights = rng.standard_normal((2, len(self.dilations_), RIVALS, TAPS), np.float32)
        weights -= weights.mean(axis=-1, keepdims=True)
        self.weights_ = weights / np.abs(weights).sum(axis=-1, keepdims=True)

        roots = self._roots(X[rng.permutation(cases)[:HYDRA_SCALING_CASES]])
        self.mean_ = roots.mean(axis=0)
        # Neither a rare feature nor one that happens to be constant here may be blown up.
        rarity = (roots == 0).mean(axis=0, dtype=np.float32) ** 4
        self.scale_ = np.maximum(roots.std(axis=0) + rarity, self.mean_ / 100 + 1e-3)

    def apply(self, X: Floats) -> Floats:
        features = self._roots(X)
        for row in features:
            row[:] = (row - self.mean_) / self.scale_ * (row > 0)
        return features

    def _roots(self, X: Floats) -> Floats:
        _, channels, length = X.shape
        groups = len(self.dilations_)
        dilations = stored_indices(self.dilations_, (groups,), 1, length)
        subsets = np.split(stored_subsets(self.subsets_, 2 * groups, channels), 2)
        weights = stored_floats(self.weights_, (2, groups, RIVALS, TAPS))

        def extract(block: Floats) -> Floats:
            tallies = rows(2 * groups * 2 * RIVALS).reshape(2, groups, -1)
            responses = rows(RIVALS * TILE)
            for i, view in enumerate((block, difference(block))):
                padded = rows(view.shape[1] // LANES + (TAPS - 1) * dilations.max())
                _tally(view, dilations, subsets[i], weights[i], padded, responses, tallies[i])
            roots: Floats = np.sqrt(tallies.clip(min=0))
            return roots

        return in_blocks(extract, X, self.n_jobs)
