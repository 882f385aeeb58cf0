"""Recognises training data when it comes again, from a few hashes of it.

The lowest hashes of a set are a sample of it that any other set can be compared with (Broder 1997).
"""

from hashlib import blake2b

import numpy as np

from automl_ts.arrays import Floats, Ints
from automl_ts.data import Dataset

_MOST = 2048


def fingerprints(hashes: Ints) -> Ints:
    """Return the few of the training data's hashes that a model keeps."""
    # On the millions of rows of a log, np.unique takes fifty times as long as sorting does.
    ordered = np.sort(hashes)
    is_new = np.r_[True, ordered[1:] != ordered[:-1]][: len(ordered)]
    return np.array(ordered[is_new][:_MOST])


def share_seen(hashes: Ints, known: Ints) -> float:
    """Estimate the share of these hashes that the training data had too, from its fingerprints."""
    sample = hashes[hashes <= known[-1]] if len(known) == _MOST else hashes
    return float(np.isin(sample, known).mean()) if len(sample) else 0.0


def case_hashes(data: Dataset) -> Ints:
    """Return a hash of each case's values."""
    cases = (value_bits(case[:, :n]) for case, n in zip(data.values, data.lengths, strict=True))
    digests = b"".join(blake2b(case.tobytes(), digest_size=8).digest() for case in cases)
    return np.frombuffer(digests, dtype="<i8")


def value_bits(values: Floats) -> Ints:
    """Return the values' bits in single precision, which survives a copy through text."""
    # NaN and zero each have several bit patterns, which must hash alike.
    with np.errstate(over="ignore"):
        plain = np.where(np.isnan(values), np.inf, values + 0.0).astype("<f4")
    return plain.view("<i4")
