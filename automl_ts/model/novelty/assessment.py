"""The result of judging cases: each one's novelty, status and reason, and a verdict on them all."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from automl_ts.arrays import Floats, Ints, Mask
from automl_ts.data import Dataset, Schema

OK, UNLIKE = "ok", "unlike_training"
MOST_NOVELTY = 100.0
"""The highest novelty, which every case that breaks a range rule gets."""

# Ordinary batches vary too, as one subject does from the next. So a batch is compared with
# these shares, which are above training's 2% and 10%: (of an ordinary batch, the least to report).
_MARKED, _BEYOND_USUAL = (0.05, 0.15), (0.25, 0.5)
_ALPHA, _MOST_REASONS = 0.001, 6
# How many times beyond the training data's extremes a case's values, and its length, may lie.
_FAR, _FAR_LENGTH = 10.0, 1.5


@dataclass(frozen=True, eq=False)
class Assessment:
    """How unlike the training data some cases are.

    Attributes:
        evidence: (cases, reasons). Each row holds a case's novelty in the column of its reason,
            so the mean of several rows is the evidence for those cases taken as one.
        reasons: what a case may be said to have, such as "a shifted axis".
        usual: the novelty that nine in ten ordinary cases stay under.
    """

    evidence: Floats
    reasons: Sequence[str]
    usual: float = 1.0

    @cached_property
    def novelty(self) -> Floats:
        """Each case's novelty: about 0 for a typical case, and 1 at the limit."""
        return np.asarray(self.evidence.sum(axis=1).round(3))

    @property
    def is_marked(self) -> Mask:
        """Whether each case is beyond the limit."""
        return self.novelty > 1

    @cached_property
    def causes(self) -> Ints:
        """Each case's index into `reasons`, whether it is marked or not."""
        return np.asarray(self.evidence.argmax(axis=1))

    def overruled(self, findings: Mapping[str, Floats]) -> Self:
        """Return the assessment with further reasons, and each case's score for them.

        A case that scores above 1 is marked for the first of its highest-scoring reasons, in place
        of any reason that it had. Its novelty never falls.
        """
        scores = np.reshape(list(findings.values()), (len(findings), len(self.evidence))).T
        evidence = np.hstack([self.evidence, np.zeros(scores.shape)])
        if len(rows := np.flatnonzero((scores > 1).any(axis=1))):
            novelty = np.maximum(evidence[rows].sum(axis=1), np.nanmax(scores[rows], axis=1))
            causes = len(self.reasons) + np.nanargmax(scores[rows], axis=1)
            evidence[rows] = 0
            evidence[rows, causes] = novelty.clip(max=MOST_NOVELTY)
        return replace(self, evidence=evidence, reasons=[*self.reasons, *findings])

    def columns(self, rows: Ints | slice = slice(None)) -> dict[str, list[Any]]:
        """Return the columns `novelty`, `reason` and `status` of a table of predictions."""
        is_marked = self.is_marked[rows]
        reasons = np.array([*self.reasons, ""], dtype=object)
        return {
            "novelty": self.novelty[rows].tolist(),
            "reason": reasons[np.where(is_marked, self.causes[rows], -1)].tolist(),
            "status": np.array([OK, UNLIKE], dtype=object)[is_marked.astype(int)].tolist(),
        }

    def by_reason(self, among: Mask | None = None) -> dict[str, Mask]:
        """Group the marked cases, or the cases `among`, by reason, the commonest first."""
        among = self.is_marked if among is None else among
        causes, counts = np.unique(self.causes[among], return_counts=True)
        order = causes[np.argsort(-counts, kind="stable")[:_MOST_REASONS]]
        return {self.reasons[cause]: among & (self.causes == cause) for cause in order}

    def verdict(self, units: float, noun: str = "cases") -> str:
        """Say how the batch as a whole differs from training, or return "" if it does not.

        Args:
            units: how many of the cases are independent of each other.
            noun: what the sentence calls the cases.
        """
        among, finding = self.is_marked, "are marked, where about 2% would be"
        if not _is_significant(among, units, *_MARKED):
            among, finding = self.novelty > self.usual, "are unusual, where about 10% would be"
            if not _is_significant(among, units, *_BEYOND_USUAL):
                return ""
        shares = [(cases.mean(), reason) for reason, cases in self.by_reason(among).items()]
        ways = ", ".join(f"{share:.0%} have {reason}" for share, reason in shares[:3])
        return (
            "The new data differs from training as a whole, so the estimate does not apply "
            f"to it. {among.mean():.0%} of its {noun} {finding}: {ways}."
        )


def broken_rules(schema: Schema, dataset: Dataset, *, sizes: bool = True) -> dict[str, Mask]:
    """Apply the range rules, which find lengths and values far beyond the training data's.

    Args:
        schema: what the training data looked like.
        dataset: cases that conform to the schema.
        sizes: whether to judge the size of the values, which some models ignore.

    Returns:
        For each rule's reason, whether each case breaks that rule.
    """
    lows, highs = dataset.extremes()
    shortest, lengths = schema.shortest or schema.length, dataset.lengths
    usual = shortest if schema.shortest else f"longest, {schema.length}"
    found = {f"far fewer points than training's {usual}": _FAR_LENGTH * lengths < shortest}
    if not schema.roles.has_step:  # A long recording is judged in windows.
        found[f"far more points than training's {schema.length}"] = (
            lengths > _FAR_LENGTH * schema.length
        )
    for name, seen, low, high in zip(
        schema.channels, schema.envelopes, lows.T, highs.T, strict=True
    ):
        margin = _FAR / 2 * ((seen.high - seen.low) or abs(seen.high))
        size = np.maximum(abs(low), abs(high))
        flat = (low == high) & (seen.least_spread > 0) & (dataset.lengths > 1)
        where = f" in {name!r}" if len(schema.channels) > 1 else ""
        trained = f"training's {seen.low:.4g} to {seen.high:.4g}"
        found[f"no values{where}"] = np.isnan(low) & seen.always_present
        found[f"a constant value{where}"] = flat
        if sizes:
            is_far = (low < seen.low - margin) | (high > seen.high + margin)
            found[f"values far outside {trained}{where}"] = is_far
            found[f"values far smaller than {trained}{where}"] = size * 2 * _FAR < seen.least_size
    return found


def _is_significant(found: Mask, units: float, ordinary: float, least: float) -> bool:
    """Whether the share found is at least `least`, and by Chernoff's bound above `ordinary`."""
    share = float(found.mean()) if len(found) else 0.0
    pairs = (share, ordinary), (1 - share, 1 - ordinary)
    surprise = units * sum(p * math.log(p / q) for p, q in pairs if p)
    return share >= least and surprise > -math.log(_ALPHA)
