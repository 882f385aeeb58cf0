"""Fits a recipe's branches, computing each stage once for as many folds as it can serve."""

import inspect
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from automl_ts.arrays import Array, Floats, Ints
from automl_ts.pipeline.cache import Cache
from automl_ts.pipeline.graph import Node
from automl_ts.pipeline.pipeline import FittedBranch, Stage
from automl_ts.pipeline.prepare import Preparer
from automl_ts.pipeline.problem import Problem
from automl_ts.pipeline.recipe import Prepare, Step
from automl_ts.pipeline.scaling import FeatureMask, Scaler
from automl_ts.pipeline.timing import Stopwatch
from automl_ts.pipeline.view import View
from automl_ts.plugin import Shape
from automl_ts.plugin.catalog import Catalog
from automl_ts.plugin.context import FitContext

_FITS = itertools.count()


@dataclass(frozen=True, eq=False)
class BranchOutput:
    """A branch as far as it is fitted, and what it gives for every case of the view.

    Attributes:
        identity: names this very fit. Two fits of the same steps may differ, so whatever is
            computed from `values` is cached under this, and not under the steps' names.
    """

    branch: FittedBranch
    values: Floats
    identity: str = field(default_factory=lambda: f"fit {next(_FITS)}")

    @property
    def nbytes(self) -> int:
        return self.values.nbytes


@dataclass(frozen=True)
class BranchFitter:
    """Fits branches on one view of a problem."""

    problem: Problem
    prepare: Prepare
    view: View
    catalog: Catalog
    cache: Cache
    stopwatch: Stopwatch
    context: FitContext

    def fit(self, nodes: Sequence[Node], fold: int | None) -> BranchOutput:
        """The branch through `nodes`, for a fold or, with None, for the final fit."""
        if not nodes:
            return self.cache.get(f"{self.prepare}{self.view.tag}", self._prepared)
        node = nodes[-1]
        if fold is not None and node.fitting == "shared":
            return self.fit(nodes, None)
        if fold is not None and node.fitting == "traced":
            masked = self._masked(self.fit(nodes, None), fold)
            if masked:
                return masked
        earlier = self.fit(nodes[:-1], fold)
        key = node.key + self.view.tag + ("" if fold is None else f" @{fold}")
        return self.cache.get(key, lambda: self._extended(earlier, node, fold))

    def build(self, step: Step) -> Any:
        return self.catalog.build(step, seed=self.problem.seed, threads=self.context.threads)

    def context_for(self, rows: Ints) -> FitContext:
        return replace(self.context, groups=self.view.groups[rows], jumps=self.view.jumps[rows])

    def shape_of(self, X: Floats) -> Shape:
        return Shape(len(X), X.shape[1] if X.ndim == 3 else 1, X.shape[-1], self.problem.task.width)

    def _prepared(self) -> BranchOutput:
        preparer = Preparer(self.prepare.length, self.prepare.normalise, self.prepare.window)
        preparer.fit(self.view.data.take(self.view.trained(None)))
        branch = FittedBranch((Stage.of_engine(preparer),))
        return BranchOutput(branch, preparer.transform(self.view.data))

    def _extended(self, earlier: BranchOutput, node: Node, fold: int | None) -> BranchOutput:
        spec, rows = node.spec, self.view.trained(fold)
        with self.stopwatch.running(node.step, self.shape_of(earlier.values)):
            estimator = self.build(node.step)
            y = None if spec.shareable else self.view.y[rows]
            call_fit(estimator.fit, earlier.values[rows], y, self.context_for(rows))
            # A copy, since a component that changed its input would spoil the cache.
            values = np.asarray(estimator.transform(earlier.values.copy()), dtype=np.float32)
            _check_output(values, len(earlier.values), 2 if spec.kind == "extractor" else 3)
            branch = earlier.branch.then(Stage(spec.name, spec.kind, estimator))
            if spec.kind == "extractor":
                scaler = Scaler(by_column=not getattr(estimator, "scaled", False))
                scaler.fit(values if len(rows) == len(values) else values[rows])
                branch, values = branch.then(Stage.of_engine(scaler)), scaler.transform(values)
        return BranchOutput(branch, values)

    def _masked(self, whole: BranchOutput, fold: int) -> BranchOutput | None:
        """Without what the fold must not know. None if that leaves no feature."""
        unseen = np.flatnonzero(~np.isin(self.view.trained(None), self.view.trained(fold)))
        mask = FeatureMask(whole.branch.extractor.features_without(unseen))
        if not mask.kept.any():
            return None
        branch = whole.branch.then(Stage.of_engine(mask))
        return BranchOutput(branch, mask.transform(whole.values), f"{whole.identity} @{fold}")


def call_fit(fit: Callable[..., Any], X: Floats, y: Array | None, context: FitContext) -> None:
    """Call a component's `fit`, with the context only if it asks for one."""
    if "context" in inspect.signature(fit).parameters:
        fit(X, y, context=context)
    else:
        fit(X, y)


def _check_output(output: Floats, cases: int, dimensions: int) -> None:
    if output.ndim != dimensions or len(output) != cases or not output.size:
        wanted = "(cases, features)" if dimensions == 2 else "(cases, channels, time)"
        raise ValueError(f"It gave the shape {output.shape} for {cases} cases, not {wanted}.")
    if not np.isfinite(output.min() + output.max()):
        raise ValueError("It gave values that are NaN or infinite.")
