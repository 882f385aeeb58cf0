"""What a search reports: its trials, and how far it has come."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

from automl_ts.arrays import Floats
from automl_ts.pipeline.recipe import Recipe

Outcome: TypeAlias = Literal["complete", "failed", "timed_out", "pruned", "outdated"]
Source: TypeAlias = Literal["portfolio", "start", "queued", "search", "screening"]


@dataclass(frozen=True, eq=False)
class Trial:
    """One recipe, validated on the run's folds.

    Attributes:
        number: the trial's number in the Optuna study.
        recipe: what was fitted.
        source: who proposed the recipe. The user named a "start" or "queued" one, and the sampler
            a "search" one. A "screening" trial saw only a subsample, and is never selected.
        outcome: how the trial ended. It becomes "outdated" when a component's code changes.
        seconds: how long the trial ran.
        finished_at: the run's age in seconds when the trial ended.
        loss: the value by which trials are compared; smaller is better. None unless it is complete.
        score: the run's metric on the held-out cases. The best of many scores is optimistic.
        variables: how many values per case the head received.
        outputs: the held-out outputs, of shape (cases, width), such as each class's probability.
        error: why the trial did not complete.
        culprit: the component that raised the error, if one did.
        code: a digest of each component's code.
        params: the recipe's choices and searched parameters, with names such as "svm.C".
        original_number: the trial's number in the study where it ran. Optuna numbers a trial
            afresh when it is copied into another study. It is 0 if it was not recorded.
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
    error: str | None = None
    culprit: str | None = None
    code: Mapping[str, str] = field(default_factory=dict, repr=False)
    params: Mapping[str, Any] = field(default_factory=dict, repr=False)
    original_number: int = field(default=0, repr=False)

    @property
    def is_selectable(self) -> bool:
        """Whether the trial has outputs for all held-out cases, and so may become a member."""
        return self.outcome == "complete" and self.source != "screening"

    @property
    def rank(self) -> tuple[float, int]:
        """A sort key that puts the best trial first, and the earlier of equals."""
        return (float("inf") if self.loss is None else self.loss, self.number)


@dataclass(frozen=True)
class Progress:
    """The state of a run, as observers see it.

    Attributes:
        metric: the name of the metric that the trials' scores are in.
        seconds: the run's age.
        budget: the run's total seconds, or None if only `trial_limit` ends it.
        trial_limit: the run's total number of trials, or None if only `budget` ends it.
        trials: the trials so far, in the order in which they ended.
    """

    metric: str
    seconds: float
    budget: float | None
    trial_limit: int | None
    trials: tuple[Trial, ...]

    @property
    def best(self) -> Trial | None:
        """The trial with the least loss so far, or None if none is complete."""
        return min((t for t in self.trials if t.is_selectable), key=lambda t: t.rank, default=None)
