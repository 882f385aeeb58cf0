"""Recognises training data when it comes again, from a few hashes of it.

The lowest hashes of a set are a sample of it that any other set can be compared with (Broder 1997).
"""

from hashlib import blake2b

import numpy as np

from automl_ts.arrays import Floats, Ints
from automl_ts.data import Dataset, Stream

_MOST = 2048
# A log is recognised by runs of this many rows, since single rows recur by chance.
_RUN = 32
# Any large odd number scatters the bits.
_MULTIPLIER = 6364136223846793005


def fingerprints(training: Dataset | Stream) -> Ints:
    """Return the lowest hashes of the training cases, or of a log's runs of rows."""
    return np.unique(_hashes(training))[:_MOST]


def share_seen(data: Dataset | Stream, known: Ints) -> float:
    """Estimate the share of the cases, or of a log's labelled rows, that are in training too."""
    hashes = _hashes(data)
    sample = hashes[hashes <= known[-1]] if len(known) == _MOST else hashes
    return float(np.isin(sample, known).mean()) if len(sample) else 0.0


def _hashes(data: Dataset | Stream) -> Ints:
    if isinstance(data, Stream):
        return _hashes_of_runs(data)
    cases = (_bits(case[:, :n]) for case, n in zip(data.values, data.lengths, strict=True))
    digests = b"".join(blake2b(case.tobytes(), digest_size=8).digest() for case in cases)
    return np.frombuffer(digests, dtype="<i8")


def _hashes_of_runs(log: Stream) -> Ints:
    """Hash the run that begins at each labelled row, as the wrapping sum of its rows' hashes."""
    rows: Ints = np.zeros(len(log), dtype=np.int64)
    for channel in log.values.T:
        rows = (rows + _bits(channel)) * _MULTIPLIER
        rows = (rows ^ (rows >> 32)) * _MULTIPLIER
    sums, changes = np.r_[0, np.cumsum(rows)], np.cumsum(np.diff(rows, prepend=0) != 0)
    firsts = log.labelled()[0]
    firsts = firsts[firsts + _RUN <= len(log)]
    # A run that mostly stands still could be from any log.
    firsts = firsts[changes[firsts + _RUN - 1] - changes[firsts] > _RUN / 2]
    return np.asarray(sums[firsts + _RUN] - sums[firsts])


def _bits(values: Floats) -> Ints:
    """Return the values' bits in single precision, which survives a copy through text."""
    # NaN and zero each have several bit patterns, which must hash alike.
    with np.errstate(over="ignore"):
        plain = np.where(np.isnan(values), np.inf, values + 0.0).astype("<f4")
    return plain.view("<i4")
