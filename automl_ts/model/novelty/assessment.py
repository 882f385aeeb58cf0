"""What is said of new cases: each one's novelty, status and reason, and a verdict on them all."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from automl_ts.arrays import Array, Floats, Ints, Mask
from automl_ts.data.wording import counted, listed

OK, UNLIKE = "ok", "unlike_training"

# Ordinary batches vary too, as one subject does from the next. So a batch is compared with
# these shares, which are above training's 2% and 10%: (of an ordinary batch, the least to report).
_MARKED, _BEYOND_USUAL = (0.05, 0.15), (0.25, 0.5)
_ALPHA = 0.001
_MOST_REASONS = 6


@dataclass(frozen=True, eq=False)
class Assessment:
    """How unlike the training data some cases are.

    Attributes:
        evidence: (cases, reasons): each case's novelty, under its reason. The mean of several rows
            is therefore the evidence for those cases taken as one.
        usual: the novelty that nine in ten ordinary cases stay under.
    """

    evidence: Floats
    reasons: Sequence[str]
    usual: float = 1.0

    @cached_property
    def novelty(self) -> Floats:
        return np.asarray(self.evidence.sum(axis=1).round(3))

    @property
    def is_marked(self) -> Mask:
        return self.novelty > 1

    @cached_property
    def causes(self) -> Ints:
        """A place in `reasons` for each case, marked or not."""
        return np.asarray(self.evidence.argmax(axis=1))

    def having(self, evidence: Floats) -> Self:
        return replace(self, evidence=evidence)

    def columns(self, rows: Ints | slice = slice(None)) -> dict[str, list[Any]]:
        """What `predict` writes last."""
        is_marked = self.is_marked[rows]
        reasons = np.array([*self.reasons, ""], dtype=object)
        return {
            "novelty": self.novelty[rows].tolist(),
            "reason": reasons[np.where(is_marked, self.causes[rows], -1)].tolist(),
            "status": np.array([OK, UNLIKE], dtype=object)[is_marked.astype(int)].tolist(),
        }

    def by_reason(self, among: Mask | None = None) -> dict[str, Mask]:
        """The marked cases, or those `among`, under the commonest reasons, in that order."""
        among = self.is_marked if among is None else among
        causes, counts = np.unique(self.causes[among], return_counts=True)
        order = causes[np.argsort(-counts, kind="stable")[:_MOST_REASONS]]
        return {self.reasons[cause]: among & (self.causes == cause) for cause in order}

    def sentences(self, ids: Array) -> list[str]:
        """Names the marked cases."""
        found = {reason: ids[cases].tolist() for reason, cases in self.by_reason().items()}
        return [
            f"Unlike the training data, {counted(len(names), 'case')} "
            f"{'has' if len(names) == 1 else 'have'} {reason}: {listed(names)}."
            for reason, names in found.items()
        ]

    def verdict(self, units: float, noun: str = "cases") -> str:
        """In what way the batch differs from training as a whole; nothing if it does not.

        Args:
            units: how many of the cases are independent of each other.
        """
        among, finding = self.is_marked, "are marked, where about 2% would be"
        if not _exceeds(among, units, *_MARKED):
            among, finding = self.novelty > self.usual, "are unusual, where about 10% would be"
            if not _exceeds(among, units, *_BEYOND_USUAL):
                return ""
        shares = {reason: cases.mean() for reason, cases in self.by_reason(among).items()}
        ways = ", ".join(f"{share:.0%} have {reason}" for reason, share in list(shares.items())[:3])
        return (
            "The new data differs from training as a whole, so the estimate does not apply "
            f"to it. {among.mean():.0%} of its {noun} {finding}: {ways}."
        )


def _exceeds(found: Mask, units: float, ordinary: float, least: float) -> bool:
    """Whether the share found is large, and by Chernoff's bound no accident."""
    share = float(found.mean()) if len(found) else 0.0
    if share < least:
        return False
    pairs = (share, ordinary), (1 - share, 1 - ordinary)
    return units * sum(p * math.log(p / q) for p, q in pairs if p) > -math.log(_ALPHA)
