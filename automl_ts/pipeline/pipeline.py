"""A fitted recipe, which takes raw cases and gives outputs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self, TypeAlias

import numpy as np

from automl_ts.arrays import Floats
from automl_ts.data import Dataset
from automl_ts.errors import ComponentError
from automl_ts.pipeline.prepare import CovariateEncoder, Preparer, Scaler
from automl_ts.pipeline.recipe import Recipe
from automl_ts.plugin.portable import Expression, softmax
from automl_ts.validation import Task

_ROUNDING = 1e-8  # Standardised targets are rounded to nine decimals.


@dataclass(eq=False)
class Correction:
    """The stage that may follow a head: `gain * outputs + offset + inputs @ coef`.

    Attributes:
        gain, offset: a number, or one for each output.
        coef: (the head's inputs, outputs), or None.
        of_classes: whether the outputs are probabilities. The formula then applies to their
            logarithms, and a softmax follows.
    """

    gain: Floats | float = 1.0
    offset: Floats | float = 0.0
    coef: Floats | None = None
    of_classes: bool = False

    def apply(self, outputs: Floats | Expression, inputs: Any = None) -> Any:
        """Return the corrected outputs. `inputs` are those of the head, which `coef` needs."""
        scores = np.log(np.maximum(outputs, 1e-12)) if self.of_classes else outputs
        scores = self.gain * scores + self.offset
        if self.coef is not None:
            scores = scores + inputs.reshape(*outputs.shape[:-1], -1) @ self.coef
        return softmax(scores) if self.of_classes else scores

    def invert(self, y: Floats) -> Floats:
        """Return the numbers that the gain and the offset turn into these."""
        return np.asarray((y - self.offset) / self.gain)


@dataclass(eq=False)
class LogScale:
    """The stage after a head that learnt the logarithm of its target, which undoes that.

    The outputs are `exp(min(gain * outputs + centre, ceiling)) + offset`. The ceiling keeps a wild
    case from overflowing.
    """

    gain: float
    centre: float
    ceiling: float
    offset: float

    @classmethod
    def of(cls, y: Floats, zero: float) -> Self:
        """Fit the scale to standardised targets, among which the value 0 stands at `zero`."""
        sizes = y - zero
        is_positive = sizes > _ROUNDING
        if sizes.min() < -_ROUNDING or not is_positive.any():
            raise ComponentError("prepare", "A logarithmic scale needs targets from 0 upward.")
        # Blank samples have no logarithm, so all targets are raised by the least of the others.
        offset = zero - (0 if is_positive.all() else sizes[is_positive].min())
        logs = np.log(y - offset)
        return cls(*map(float, (logs.std() or 1, logs.mean(), logs.max() + np.log(10), offset)))

    def apply(self, outputs: Floats | Expression) -> Any:
        """Return the head's outputs on the scale of the standardised targets."""
        logs = np.minimum(self.gain * outputs + self.centre, self.ceiling)
        return np.exp(logs) + self.offset

    def invert(self, y: Floats) -> Floats:
        """Return the values that the head must learn for these standardised targets."""
        return np.asarray((np.log(y - self.offset) - self.centre) / self.gain)

    def invert_any(self, y: Floats) -> Floats:
        """Invert targets that `of` did not see. A zero counts as far below the usual targets."""
        return self.invert(np.maximum(y, self.apply(np.array(-6.0))))


ENGINE_STAGES: dict[str, type] = {
    "prepare": Preparer,
    "scale": Scaler,
    "covariates": CovariateEncoder,
    "log_scale": LogScale,
    "correction": Correction,
}
"""The stages that belong to the engine, and not to a plugin, by their names in a model file."""


@dataclass(frozen=True, eq=False)
class Stage:
    """One fitted estimator in a pipeline. Two stages are equal only if they are one object.

    Attributes:
        name: the name of its component, or its key in `ENGINE_STAGES`.
        kind: the kind of its component. For a stage of the engine, it is the name again.
    """

    name: str
    kind: str
    estimator: Any

    @classmethod
    def of_engine(cls, estimator: Any) -> Self:
        """Return the stage for an instance of one of the `ENGINE_STAGES`."""
        name = next(name for name, kind in ENGINE_STAGES.items() if type(estimator) is kind)
        return cls(name, name, estimator)


Memo: TypeAlias = dict[tuple[Stage, ...], Floats]
"""The output of each chain of stages for one batch of cases, so that it is computed once."""


@dataclass(frozen=True, eq=False)
class FittedBranch:
    """The stages of a branch: the preparer, any decomposers, and an extractor with its scaler."""

    stages: tuple[Stage, ...]

    @property
    def decomposers(self) -> tuple[Stage, ...]:
        """The stages of the decomposers, in order."""
        return self._of_kind("decomposer")

    @property
    def extractor(self) -> Any:
        """The fitted extractor, or None in the branch of a network."""
        return next((stage.estimator for stage in self._of_kind("extractor")), None)

    @property
    def features(self) -> int:
        """The number of features that the extractor gives."""
        return sum(len(stage.estimator.mean_) for stage in self._of_kind("scale"))

    def then(self, stage: Stage) -> "FittedBranch":
        """Return the branch with one more stage at its end."""
        return FittedBranch((*self.stages, stage))

    def up_to(self, stage: Stage) -> "FittedBranch":
        """Return the part of the branch that ends with this stage."""
        return FittedBranch(self.stages[: self.stages.index(stage) + 1])

    def transform(self, data: Dataset, memo: Memo) -> Floats:
        """Return the output of the last stage, and keep that of every stage in `memo`."""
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
    """The fitted stages of a recipe.

    Attributes:
        variables: how many values per case the head receives.
        covariates: the stage whose columns follow those of the branches, if the recipe has one.
        correction: the stage that changes the head's outputs, if any.
        log_scale: the stage that then undoes the logarithm of the target, if the recipe takes one.
    """

    recipe: Recipe
    branches: tuple[FittedBranch, ...]
    ranker: Stage | None
    head: Stage
    variables: int
    covariates: Stage | None = None
    correction: Stage | None = None
    log_scale: Stage | None = None

    def stages(self) -> Iterator[Stage]:
        """Yield every stage, from the first branch to the last."""
        for branch in self.branches:
            yield from branch.stages
        yield from filter(
            None, (self.covariates, self.ranker, self.head, self.correction, self.log_scale)
        )

    def with_stage(self, old: Stage, new: Stage) -> Self:
        """Return the pipeline with a component's stage replaced by another."""
        swap = {old: new}
        branches = (FittedBranch(tuple(swap.get(s, s) for s in b.stages)) for b in self.branches)
        ranker, head = (
            self.ranker and swap.get(self.ranker, self.ranker),
            swap.get(self.head, self.head),
        )
        return replace(self, branches=tuple(branches), ranker=ranker, head=head)

    def inputs(self, data: Dataset, memo: Memo | None = None) -> Floats:
        """Return what the head receives for these cases."""
        memo = {} if memo is None else memo
        blocks = [branch.transform(data, memo) for branch in self.branches]
        if self.covariates:
            blocks.append(self.covariates.estimator.transform(data))
        inputs = join(blocks)
        return np.asarray(self.ranker.estimator.transform(inputs)) if self.ranker else inputs

    def outputs(self, data: Dataset, task: Task, memo: Memo | None = None) -> Floats:
        """Return the outputs as (cases, width). Pipelines that share a `memo` share their work."""
        inputs = self.inputs(data, memo)
        outputs = task.outputs(self.head.estimator, inputs)
        outputs = self.correction.estimator.apply(outputs, inputs) if self.correction else outputs
        return self.log_scale.estimator.apply(outputs) if self.log_scale else outputs

    def use_threads(self, threads: int) -> None:
        """Set `n_jobs` in every stage that has it."""
        for stage in self.stages():
            if hasattr(stage.estimator, "n_jobs"):
                stage.estimator.n_jobs = threads


def branch_weights(widths: Sequence[int]) -> list[float]:
    """Return factors that give every branch the same total variance, whatever its width."""
    return [(sum(widths) / len(widths) / width) ** 0.5 for width in widths]


def join(blocks: Sequence[Floats]) -> Floats:
    """Return the weighted features of the branches side by side. A lone block is not copied."""
    if len(blocks) == 1:
        return blocks[0]
    widths = [block.shape[1] for block in blocks]
    joined = np.concatenate(blocks, axis=1)
    joined *= np.repeat(branch_weights(widths), widths).astype(np.float32)
    return joined
