"""A trial on its way: what runs next, and what it has shown so far."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

import optuna

from automl_ts.pipeline.recipe import Recipe
from automl_ts.search.fidelity import Evaluation
from automl_ts.search.trial import WHOLE, Source


@dataclass(frozen=True, eq=False)
class Launch:
    """One job of a trial. Only a sampled trial may take several.

    Attributes:
        evaluation, rungs: what the job runs, and the rungs which that stands for.
        limit: the seconds of work after which it is taken to hang.
        overrun: the seconds after which a fit that reports its progress is ended.
        ticket, entry: the trial, as the sampler and as successive halving know it.
        curve, seconds: the losses and the time of its earlier jobs.
    """

    recipe: Recipe
    source: Source
    evaluation: Evaluation
    rungs: tuple[int, ...] = (WHOLE,)
    limit: float = math.inf
    overrun: float = math.inf
    ticket: optuna.Trial | None = None
    entry: optuna.Trial | None = None
    curve: Mapping[int, float] = field(default_factory=dict)
    seconds: float = 0.0

    @property
    def is_whole(self) -> bool:
        return WHOLE in self.rungs
