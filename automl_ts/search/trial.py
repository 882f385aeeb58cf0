"""What a search reports: its trials, and how far it has come."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

from automl_ts.arrays import Floats
from automl_ts.pipeline.recipe import Recipe

Outcome: TypeAlias = Literal["complete", "failed", "timed_out", "pruned", "outdated"]
Source: TypeAlias = Literal["portfolio", "start", "search", "screening"]
WHOLE = 16
RUNGS = (1, 4, WHOLE)
"""The fidelities at which a trial may be validated. Only the last is the recipe in full."""


@dataclass(frozen=True, eq=False)
class Trial:
    """One recipe, validated on the run's folds.

    Attributes:
        number: its place in the Optuna study.
        outcome: a stored trial becomes "outdated" when the code of a component changes.
        source: who proposed it. A "screening" trial saw a subsample, and is never selected.
        seconds: how long it ran.
        finished_at: the run's age when it ended.
        loss: what trials are compared by; smaller is better. None unless it is complete.
        score: the run's metric on the held-out cases. The best of these is optimistic.
        variables: how many values per case its head received.
        outputs: (held-out cases, width), such as each class's probability.
        curve: its mean held-out loss on each of the `RUNGS` that it ran.
        error: why it did not complete.
        culprit: the component that raised the error, if one did.
        code: a digest of each of its components' code.
        params: its choices and searched parameters, defaults included, by their names in the study.
        perturbed: of spectra, the outputs for the same cases after a small perturbation.
    """

    number: int
    recipe: Recipe
    source: Source
    outcome: Outcome
    seconds: float
    finished_at: float
    loss: float | None = None
    score: float | None = None
    variables: int | None = None
    outputs: Floats | None = field(default=None, repr=False)
    curve: Mapping[int, float] = field(default_factory=dict, repr=False)
    error: str | None = None
    culprit: str | None = None
    code: Mapping[str, str] = field(default_factory=dict, repr=False)
    params: Mapping[str, Any] = field(default_factory=dict, repr=False)
    perturbed: Floats | None = field(default=None, repr=False)

    @property
    def is_selectable(self) -> bool:
        return self.outcome == "complete" and self.source != "screening"

    @property
    def rank(self) -> tuple[float, int]:
        """A sort key that puts the best trial first, and the earlier of equals."""
        return (float("inf") if self.loss is None else self.loss, self.number)


@dataclass(frozen=True)
class Progress:
    """A run's state, as observers see it. `budget` is None if only `trial_limit` ends it."""

    metric: str
    seconds: float
    budget: float | None
    trial_limit: int | None
    trials: tuple[Trial, ...]

    @property
    def best(self) -> Trial | None:
        return min((t for t in self.trials if t.is_selectable), key=lambda t: t.rank, default=None)
