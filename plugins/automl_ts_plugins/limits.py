"""Sizes that both a component and its spec need, such as those at which it changes its method."""

from collections.abc import Iterator
from itertools import pairwise

EXACT_CASES = 2500  # Up to here, the matrix of all cases against each other pays.
LANDMARKS = 2000  # Beyond it, a kernel compares each case with this many.
RANKED_CASES = 500  # The most that recursive elimination uses.
ONE_BY_ONE = 50  # With no more features than this, it drops one in a round.
HYDRA_OCTAVES = 9  # Series with more octaves share out the groups of this many.
HYDRA_SCALING_CASES = 256  # Enough for a mean and a deviation.
ROCKET_DILATIONS = 32
SUBSET_CHANNELS = 9  # The most channels that one kernel, shapelet or dictionary reads.


def scattering_levels(length: int) -> int:
    """Return the number of detail bands. It is capped, since the second order costs its square."""
    return min(max(1, length.bit_length() - 3), 10)


def intervals(length: int, depth: int) -> Iterator[tuple[int, int]]:
    """Yield the whole, its halves, its quarters and so on, and those shifted by half a width."""
    for level in range(min(depth, length.bit_length())):
        parts = 2**level
        edges = [length * part // parts for part in range(parts + 1)]
        yield from pairwise(edges)
        if length >= 2 * parts:
            yield from pairwise(edge + length // (2 * parts) for edge in edges[:-1])
