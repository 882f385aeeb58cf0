"""Random dilated dictionaries, after WEASEL 2.0 (Schäfer and Leser 2023)."""

from typing import Annotated, ClassVar

import numpy as np
from numba import uintp

from automl_ts.arrays import Array, Floats, Ints
from automl_ts.plugin.bases import SeriesTransformer
from automl_ts.plugin.context import FitContext
from automl_ts.plugin.parameters import Count, at_least
from automl_ts_plugins.extractors.lanes import (
    FLAT,
    LANES,
    ONE,
    TILE,
    ZERO,
    aligned_zeros,
    checked_floats,
    checked_indices,
    checked_subsets,
    compiled,
    draw_subsets,
    in_blocks,
    inner,
    mix,
    with_difference,
)
from automl_ts_plugins.extractors.summaries import require_length

LETTERS = 8
WORDS = 2**LETTERS
NARROWEST = 4
SAMPLE = 512  # Windows from which a dictionary's letters are learnt.
STRIDE = 4  # Taps added per pass over a tile. Filters are filled up to a multiple of it.


def fourier_basis(width: int) -> Floats:
    """Return `width` filters: the constant, then the cosine and sine of each frequency."""
    order = np.arange(width)[:, None]
    angles = 2 * np.pi * ((order + 1) // 2) * np.arange(width) / width
    return np.where((order == 0) | (order % 2 == 1), np.cos(angles), np.sin(angles))


def learn_letters(windows: Floats, letters: int) -> tuple[Floats, Floats]:
    """Return the Fourier filters whose outputs on rescaled windows vary most, and their medians."""
    basis = fourier_basis(windows.shape[1])
    deviation = windows.std(axis=1)
    coefficients = basis @ windows.T / np.where(deviation > FLAT, deviation, 1)
    chosen = np.argsort(-coefficients.var(axis=1), kind="stable")[:letters]
    return basis[chosen], np.median(coefficients[chosen], axis=1)


@inner
def _deviations(
    padded: Floats, start: int, count: int, distance: int, width: int, tile: Floats
) -> None:
    """Put each window's mean in the first row of `tile`, and its deviation in the second."""
    share = ONE / np.float32(width)
    for tap in range(width):
        for i in range(count):
            tile[i] += share * padded[uintp(start + tap * distance + i)]
    for tap in range(width):
        for i in range(count):
            centred = padded[uintp(start + tap * distance + i)] - tile[i]
            tile[TILE + i] += centred * centred
    for i in range(count):
        deviation = np.sqrt(share * tile[TILE + i])
        tile[TILE + i] = deviation if deviation > FLAT else ONE


@inner
def _filter(
    padded: Floats, start: int, count: int, distance: int, weights: Floats, output: Floats
) -> None:
    for i in range(count):
        output[i] = ZERO
    for first in range(0, len(weights), STRIDE):
        for i in range(count):
            total = output[i]
            for step in range(STRIDE):
                tap = first + step
                total += weights[uintp(tap)] * padded[uintp(start + tap * distance + i)]
            output[i] = total


@compiled(
    "void(f4[:,::1], i8[::1], i8, i8, f4[:,::1], f4[::1], f4[::1], f4[::1], f4[::1], f4[:,:])"
)
def _count_words(
    block: Floats,
    subset: Ints,
    width: int,
    dilation: int,
    filters: Floats,
    cuts: Floats,
    padded: Floats,
    tile: Floats,
    counts: Floats,
    roots: Floats,
) -> None:
    cases, length = len(roots), block.shape[1]
    distance, taps = dilation * cases, width + -width % STRIDE
    for i in range(length + LANES + taps * distance):
        padded[i] = ZERO
    for i in range(WORDS * cases):
        counts[i] = ZERO
    mix(block, subset, padded, (width - 1) * dilation // 2 * cases)
    scales, words, output = tile[TILE:], tile[2 * TILE :], tile[3 * TILE :]
    for start in range(0, length, TILE):
        count = min(TILE, length - start)
        whole = count + -count % LANES  # Whole vectors are quicker than a scalar remainder.
        for i in range(3 * TILE):
            tile[i] = ZERO
        _deviations(padded, start, whole, distance, width, tile)
        for letter in range(len(filters)):
            _filter(padded, start, whole, distance, filters[letter, :taps], output)
            cut, bit = cuts[letter], np.float32(1 << letter)
            for i in range(whole):
                # The margin keeps rounding noise from choosing the letters of flat windows.
                words[i] += bit if output[i] > cut * scales[i] + FLAT else ZERO
        for i in range(count):
            counts[uintp((i & (cases - 1)) * WORDS + np.int32(words[i]))] += ONE
    for case in range(cases):
        for word in range(WORDS):
            roots[case, word] = np.sqrt(counts[uintp(case * WORDS + word)])


class Dictionary(SeriesTransformer):
    """Counts words in a series, as WEASEL 2.0 does.

    Each dilated window becomes a word, with one binary letter for each of a few Fourier
    coefficients. The features are the square roots of the counts.

    Args:
        dictionaries: how many, of 256 words each; every other one reads the difference.
        window: the most points in a window.
        random_state: seeds the windows.
        n_jobs: the threads that `transform` uses.

    Attributes:
        widths_, dilations_: the number of points in each one's window, and their spacing.
        subsets_: the channels that each dictionary sums.
        filters_: (dictionaries, letters, widest window); zero where a window or word is shorter.
        cuts_: (dictionaries, letters): above these, a rescaled window's coefficients are high.

    >>> Dictionary(dictionaries=2, random_state=0).fit_transform(np.eye(20)).shape
    (20, 512)
    """

    scaled: ClassVar[bool] = True

    def __init__(
        self,
        dictionaries: Count = 128,
        window: Annotated[int, at_least(NARROWEST)] = 24,
        random_state: int | None = None,
        n_jobs: int = 1,
    ) -> None:
        self.dictionaries = dictionaries
        self.window = window
        self.random_state = random_state
        self.n_jobs = n_jobs

    def learn(self, X: Floats, y: Array | None, context: FitContext) -> None:
        require_length(X, NARROWEST)
        rng = np.random.default_rng(self.random_state)
        _, channels, length = X.shape
        count, widest = self.dictionaries, min(self.window, length)
        self.widths_ = rng.integers(NARROWEST, widest + 1, count)
        self.dilations_ = (((length - 1) / (self.widths_ - 1)) ** rng.random(count)).astype(int)
        self.subsets_ = draw_subsets(rng, count, channels)
        self.filters_ = np.zeros((count, LETTERS, widest), np.float32)
        self.cuts_ = np.zeros((count, LETTERS), np.float32)
        for i, width in enumerate(self.widths_):
            letters = min(width - 2, rng.choice([LETTERS - 1, LETTERS]))
            filters, cuts = learn_letters(self._sample_windows(rng, X, i), letters)
            self.filters_[i, :letters, :width], self.cuts_[i, :letters] = filters, cuts

    def _sample_windows(self, rng: np.random.Generator, X: Floats, i: int) -> Floats:
        """Draw random windows as dictionary `i` sees them, with zeros beyond the ends."""
        lag = i % 2
        length, offsets = X.shape[2] - lag, np.arange(self.widths_[i]) * self.dilations_[i]
        places = rng.integers(length, size=(SAMPLE, 1)) + offsets - offsets[-1] // 2
        inside = places.clip(0, length - 1)
        cases = rng.integers(len(X), size=(SAMPLE, 1))
        windows = np.zeros(places.shape)
        for channel in self.subsets_[i][self.subsets_[i] >= 0]:
            windows += X[cases, channel, inside + lag]
            if lag:
                windows -= X[cases, channel, inside]
        return np.where(places == inside, windows, 0)

    def apply(self, X: Floats) -> Floats:
        _, channels, length = X.shape
        count, widest = len(self.widths_), min(self.window, length)
        widths = checked_indices(self.widths_, (count,), 1, widest)
        dilations = checked_indices(self.dilations_, (count,), 1, length)
        subsets = checked_subsets(self.subsets_, count, channels)
        filters = checked_floats(self.filters_, (count, LETTERS, widest))
        cuts = checked_floats(self.cuts_, (count, LETTERS))
        banks = np.pad(filters, ((0, 0), (0, 0), (0, STRIDE)))
        reach = int(((widths + STRIDE) * dilations).max())

        def fill(block: Floats, features: Floats) -> None:
            cases = len(features)
            views, roots = with_difference(block, cases), features.reshape(cases, count, WORDS)
            padded = aligned_zeros((length + reach) * cases + LANES)
            scratch = padded, aligned_zeros(4 * TILE), aligned_zeros(WORDS * cases)
            for i in range(count):
                spelling = widths[i], dilations[i], banks[i], cuts[i]
                _count_words(views[i % 2], subsets[i], *spelling, *scratch, roots[:, i])

        return in_blocks(fill, X, count * WORDS, self.n_jobs)
