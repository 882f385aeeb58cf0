"""Fits a recipe's branches, computing each stage once for as many folds as it can serve."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from automl_ts.arrays import Floats, Ints, Mask
from automl_ts.pipeline.cache import Cache
from automl_ts.pipeline.fitted import Stage
from automl_ts.pipeline.prepare import Preparer
from automl_ts.pipeline.problem import Problem
from automl_ts.pipeline.scaling import Scaler
from automl_ts.pipeline.timing import Stopwatch
from automl_ts.pipeline.view import View
from automl_ts.plugin import Shape
from automl_ts.plugin.catalog import Catalog
from automl_ts.plugin.context import FitContext
from automl_ts.plugin.protocols import Traceable
from automl_ts.recipe import Prepare, Step


@dataclass(frozen=True, eq=False)
class Flow:
    """The stages of a branch so far, and their output for every case of the view.

    `shared` says that no stage has seen a label, so that the flow is the same in every fold.
    """

    stages: tuple[Stage, ...]
    output: Floats
    shared: bool

    @property
    def key(self) -> str:
        return self.stages[-1].key

    @property
    def nbytes(self) -> int:
        return self.output.nbytes


@dataclass(frozen=True, eq=False)
class Columns:
    """The stage that drops what a `Traceable` extractor learnt from a fold's held-out cases."""

    kept: Mask

    def transform(self, X: Floats) -> Floats:
        return X.compress(self.kept, axis=1)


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

    def fit(self, steps: Sequence[Step], fold: int | None) -> Flow:
        """The flow through `steps`, for a fold or, with None, for the final fit."""
        if not steps:
            return self.cache.get(self.view.key, self._prepared)
        flow, step = self.fit(steps[:-1], fold), steps[-1]
        key = f"{flow.key} → {step}"
        spec = self.catalog[step.name]
        if flow.shared and spec.shareable:
            return self.cache.get(key, lambda: self._extended(flow, step, key, None, shared=True))
        traceable = flow.shared and spec.kind == "extractor" and issubclass(spec.load(), Traceable)
        if fold is None or traceable:
            whole = self.cache.get(key, lambda: self._extended(flow, step, key, None))
            if fold is None:
                return whole
            if masked := self._without_held_out(whole, fold):
                return masked
        fold_key = f"{key} @{fold}"
        return self.cache.get(fold_key, lambda: self._extended(flow, step, fold_key, fold))

    def build(self, step: Step) -> Any:
        return self.catalog.build(step, seed=self.problem.seed, threads=self.context.threads)

    def context_for(self, rows: Ints) -> FitContext:
        return replace(self.context, groups=self.view.groups[rows])

    def shape_of(self, X: Floats) -> Shape:
        return Shape(len(X), X.shape[1] if X.ndim == 3 else 1, X.shape[-1], len(self.problem.tilt))

    def _prepared(self) -> Flow:
        preparer = Preparer(self.prepare.length, self.prepare.normalise)
        preparer.fit(self.view.data.take(self.view.fitted))
        stage = Stage(self.view.key, "prepare", preparer)
        return Flow((stage,), preparer.transform(self.view.data), shared=True)

    def _extended(
        self, flow: Flow, step: Step, key: str, fold: int | None, *, shared: bool = False
    ) -> Flow:
        spec, rows = self.catalog[step.name], self.view.trained(fold)
        with self.stopwatch.running(step, self.shape_of(flow.output)):
            estimator = self.build(step)
            y = None if spec.shareable else self.view.y[rows]
            call_fit(estimator.fit, flow.output[rows], y, self.context_for(rows))
            # A copy, since a component that changed its input would spoil the cache.
            output = np.asarray(estimator.transform(flow.output.copy()), dtype=np.float32)
            _check_output(output, len(flow.output), 2 if spec.kind == "extractor" else 3)
            stages = (*flow.stages, Stage(key, step.name, estimator))
            if spec.kind == "extractor":
                scaler = Scaler(by_column=not getattr(estimator, "scaled", False))
                scaler.fit(output if len(rows) == len(output) else output[rows])
                stages = (*stages, Stage(f"{key} → scale", "scale", scaler))
                output = scaler.transform(output)
        return Flow(stages, output, shared)

    def _without_held_out(self, whole: Flow, fold: int) -> Flow | None:
        """None if no feature is left, in which case the fold needs a fit of its own."""
        held_out = np.flatnonzero(self.view.fold_of[self.view.fitted] == fold)
        columns = Columns(whole.stages[-2].estimator.features_without(held_out))
        if not columns.kept.any():
            return None
        stage = Stage(f"{whole.key} without {fold}", "columns", columns)
        return Flow((*whole.stages, stage), columns.transform(whole.output), shared=False)


def call_fit(fit: Callable[..., Any], X: Floats, y: Ints | None, context: FitContext) -> None:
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
