"""Works through large arrays a part at a time, so that temporary arrays stay small."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from automl_ts.arrays import Floats
from automl_ts.resources import cores

CHUNK_VALUES = 2**17  # Large enough to hide numpy's overhead, small enough to stay in cache.
PRODUCT_VALUES = 2**22  # Matrix products mind the cache themselves, and are faster on more.


def chunks(count: int, size: int, most: int | None = None) -> Iterator[slice]:
    """Cut `count` items of `size` values each into slices of `most` values, or of one item."""
    step = max(1, (most or CHUNK_VALUES) // max(1, size))
    return (slice(start, start + step) for start in range(0, count, step))


def product_chunks(count: int, size: int) -> Iterator[slice]:
    """Return larger `chunks`, for the operands of a matrix product."""
    return chunks(count, size, PRODUCT_VALUES)


def in_chunks(
    compute: Callable[[Floats], Floats], X: Floats, n_jobs: int = 1, cases: int | None = None
) -> Floats:
    """Return `compute(X)` in float32, working on `cases` at a time in `n_jobs` threads."""
    parts = list(chunks(len(X), 1, cases) if cases else chunks(len(X), X[0].size))
    if len(parts) == 1:
        return np.ascontiguousarray(compute(X), np.float32)
    threads = min(len(parts), cores(n_jobs))
    output = np.empty(0, np.float32)
    with ThreadPoolExecutor(threads) as pool:
        each = pool.map if threads > 1 else map
        for rows, chunk in zip(parts, each(compute, (X[rows] for rows in parts)), strict=True):
            if rows.start == 0:
                output = np.empty((len(X), *chunk.shape[1:]), np.float32)
            output[rows] = chunk
    return output
