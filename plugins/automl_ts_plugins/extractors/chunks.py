"""Features for a few cases at a time, which bounds memory and shares the work among threads."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from automl_ts.arrays import Floats

CHUNK_VALUES = 2**17  # Large enough to hide numpy's overhead, small enough to stay in cache.


def in_chunks(
    extract: Callable[[Floats], Floats], X: Floats, n_jobs: int, cases: int | None = None
) -> Floats:
    """`extract(X)`, computed `cases` at a time on `n_jobs` threads; -1 means every core."""
    size = cases or max(1, CHUNK_VALUES // X[0].size)
    starts = range(0, len(X), size)
    threads = min(len(starts), n_jobs if n_jobs > 0 else os.cpu_count() or 1)
    features = np.empty((0, 0), np.float32)
    with ThreadPoolExecutor(threads) as pool:
        each = pool.map if threads > 1 else map
        chunks = each(extract, (X[start : start + size] for start in starts))
        for start, chunk in zip(starts, chunks, strict=True):
            if start == 0:
                features = np.empty((len(X), chunk.shape[1]), np.float32)
            features[start : start + size] = chunk
    return features
