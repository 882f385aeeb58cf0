"""A fitted pipeline: raw cases in, outputs out."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import numpy as np

from automl_ts.arrays import Floats
from automl_ts.data import Dataset
from automl_ts.pipeline.prepare import Preparer
from automl_ts.pipeline.recipe import Recipe
from automl_ts.pipeline.scaling import FeatureMask, Scaler, join
from automl_ts.validation import Task

ENGINE_STAGES: dict[str, type] = {"prepare": Preparer, "scale": Scaler, "columns": FeatureMask}


@dataclass(frozen=True, eq=False)
class Stage:
    """One fitted estimator. Two stages are the same only if they are one object.

    Attributes:
        name, kind: its component's; or for both, its name in `ENGINE_STAGES`.
    """

    name: str
    kind: str
    estimator: Any

    @classmethod
    def of_engine(cls, estimator: Any) -> Self:
        name = next(name for name, kind in ENGINE_STAGES.items() if type(estimator) is kind)
        return cls(name, name, estimator)


Memo: TypeAlias = dict[tuple[Stage, ...], Floats]
"""What chains of stages gave for one batch of cases."""


@dataclass(frozen=True, eq=False)
class FittedBranch:
    """The stages of a branch: prepare, any decomposers, and an extractor with its scaler."""

    stages: tuple[Stage, ...]

    @property
    def decomposers(self) -> tuple[Stage, ...]:
        return self._of_kind("decomposer")

    @property
    def extractor(self) -> Any:
        """The estimator; None in a network's branch."""
        return next((stage.estimator for stage in self._of_kind("extractor")), None)

    @property
    def features(self) -> int:
        """How many its extractor gives."""
        return sum(len(stage.estimator.mean_) for stage in self._of_kind("scale"))

    def then(self, stage: Stage) -> "FittedBranch":
        return FittedBranch((*self.stages, stage))

    def up_to(self, stage: Stage) -> "FittedBranch":
        return FittedBranch(self.stages[: self.stages.index(stage) + 1])

    def transform(self, data: Dataset, memo: Memo) -> Floats:
        values: Any = data
        for count, stage in enumerate(self.stages, 1):
            if (chain := self.stages[:count]) not in memo:
                memo[chain] = np.asarray(stage.estimator.transform(values), dtype=np.float32)
            values = memo[chain]
        return memo[self.stages]

    def _of_kind(self, kind: str) -> tuple[Stage, ...]:
        return tuple(stage for stage in self.stages if stage.kind == kind)


@dataclass(frozen=True, eq=False)
class Pipeline:
    """A recipe, fitted.

    Attributes:
        variables: how many values per case the head receives.
    """

    recipe: Recipe
    branches: tuple[FittedBranch, ...]
    ranker: Stage | None
    head: Stage
    variables: int

    def stages(self) -> Iterator[Stage]:
        for branch in self.branches:
            yield from branch.stages
        if self.ranker:
            yield self.ranker
        yield self.head

    def outputs(self, data: Dataset, task: Task, memo: Memo | None = None) -> Floats:
        """(cases, width). Pipelines that are given one `memo` compute shared stages once."""
        memo = {} if memo is None else memo
        inputs = join([branch.transform(data, memo) for branch in self.branches])
        if self.ranker:
            inputs = np.asarray(self.ranker.estimator.transform(inputs))
        return task.outputs(self.head.estimator, inputs)

    def use_threads(self, threads: int) -> None:
        for stage in self.stages():
            if hasattr(stage.estimator, "n_jobs"):
                stage.estimator.n_jobs = threads
