"""Fits and validates recipes. Each worker holds one fitter, and so one cache."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from automl_ts.arrays import Floats, Ints
from automl_ts.pipeline.branches import BranchFitter, BranchOutput, call_fit
from automl_ts.pipeline.cache import Cache
from automl_ts.pipeline.graph import Ability, Node, StageGraph, abilities_of
from automl_ts.pipeline.pipeline import Pipeline, Stage
from automl_ts.pipeline.problem import Problem
from automl_ts.pipeline.recipe import Recipe, Step
from automl_ts.pipeline.scaling import branch_weights, join
from automl_ts.pipeline.timing import Stopwatch, attributed_to
from automl_ts.pipeline.view import View
from automl_ts.plugin.catalog import Catalog
from automl_ts.plugin.context import FitContext


@dataclass(frozen=True, eq=False)
class OutOfFold:
    """Outputs for the problem's `rows`, each the mean over the folds that held that case out.

    Attributes:
        perturbed: the same, with each case that has a perturbed copy replaced by it; or None.
    """

    rows: Ints
    outputs: Floats
    variables: int
    perturbed: Floats | None = None


@dataclass(frozen=True)
class _Ranking:
    ranker: Any
    nbytes: int


class Fitter:
    """Fits recipes on a problem, and remembers the stages that they have in common.

    Attributes:
        abilities: those of each component that it has met.
    """

    def __init__(
        self, problem: Problem, catalog: Catalog, *, cache_bytes: int = 2**29, device: str = "auto"
    ) -> None:
        self.problem = problem
        self.catalog = catalog
        self.device = device
        self.cache = Cache(cache_bytes)
        self.stopwatch = Stopwatch()
        self.abilities: dict[str, frozenset[Ability]] = {}

    def fit(self, recipe: Recipe, fold: int | None = None, *, threads: int = 1) -> Pipeline:
        """The recipe fitted on a fold's training cases, or with None, the final pipeline."""
        return _fit(*self.compile(recipe, threads), fold)[0]

    def validate(
        self,
        recipe: Recipe,
        *,
        folds: int | None = None,
        threads: int = 1,
        screening: bool = False,
        listener: Callable[[float, float], None] | None = None,
    ) -> OutOfFold:
        """Predict the held-out cases of every fold, or of the first `folds`."""
        branches, graph = self.compile(recipe, threads, screening)
        view, variables = branches.view, 0
        predict = _predict_from_gram if graph.head.fitting == "gram" else _predict_plainly
        branches = replace(branches, context=replace(branches.context, listener=listener))
        totals = np.zeros((len(view.data), self.problem.task.width))
        counts = np.zeros((len(view.data), 1))
        for fold in range(len(view.splits))[:folds]:
            if len(held_out := view.held_out(fold)):
                outputs, width = predict(branches, graph, fold)
                totals[held_out] += outputs
                counts[held_out] += 1
                variables = max(variables, width)
        scored = np.flatnonzero(counts[: len(view.rows)])
        means = (totals / counts.clip(1)).astype(np.float32)
        clean = means[scored]
        means[view.perturbed] = means[len(view.rows) :]
        perturbed = means[scored] if len(view.perturbed) else None
        return OutOfFold(view.rows[scored], clean, variables, perturbed)

    def compile(
        self, recipe: Recipe, threads: int = 1, screening: bool = False
    ) -> tuple[BranchFitter, StageGraph]:
        """The recipe's graph, and what fits its branches on the cases that it works on."""
        problem, view = self.problem, View.of(self.problem, recipe.prepare, screening)
        context = FitContext(threads=threads, device=self.device, task=problem.task.name)
        branches = BranchFitter(
            problem, recipe.prepare, view, self.catalog, self.cache, self.stopwatch, context
        )
        shape = replace(problem.shape, cases=len(view.rows))
        return branches, StageGraph.of(recipe, self.catalog, shape, self._abilities_of)

    def _abilities_of(self, step: Step) -> frozenset[Ability]:
        if step.name not in self.abilities:
            with attributed_to(step.name):
                self.abilities[step.name] = abilities_of(self.catalog[step.name], self.problem.task)
        return self.abilities[step.name]


def _fit(branches: BranchFitter, graph: StageGraph, fold: int | None) -> tuple[Pipeline, Floats]:
    """The pipeline, and its head's input for every case of the view."""
    fold = branches.view.distinct(fold)
    if graph.is_joint:
        return _fit_jointly(branches, graph, fold)
    outputs = [branches.fit(nodes, fold) for nodes in graph.branches]
    inputs, ranker = join([output.values for output in outputs]), None
    if graph.ranker:
        ranker = _fit_ranker(branches, graph.ranker, outputs, inputs, fold)
        with attributed_to(ranker.name):
            inputs = np.asarray(ranker.estimator.transform(inputs))
    rows = branches.view.trained(fold)
    training = inputs[rows]
    with branches.stopwatch.running(graph.head.step, branches.shape_of(training)):
        head = _stage(branches, graph.head)
        call_fit(head.estimator.fit, training, branches.view.y[rows], branches.context_for(rows))
    fitted = tuple(output.branch for output in outputs)
    return Pipeline(graph.recipe, fitted, ranker, head, inputs[0].size), inputs


def _fit_jointly(
    branches: BranchFitter, graph: StageGraph, fold: int | None
) -> tuple[Pipeline, Floats]:
    ((*nodes, last),) = graph.branches
    earlier, rows = branches.fit(nodes, fold), branches.view.trained(fold)
    training = earlier.values[rows]
    with branches.stopwatch.running(graph.head.step, branches.shape_of(training)):
        decomposer, head = _stage(branches, last), _stage(branches, graph.head)
        y, context = branches.view.y[rows], branches.context_for(rows)
        head.estimator.fit_jointly(decomposer.estimator, training, y, context)
        inputs = np.asarray(decomposer.estimator.transform(earlier.values.copy()), dtype=np.float32)
    branch = earlier.branch.then(decomposer)
    return Pipeline(graph.recipe, (branch,), None, head, inputs[0].size), inputs


def _fit_ranker(
    branches: BranchFitter, node: Node, outputs: Sequence[BranchOutput], X: Floats, fold: int | None
) -> Stage:
    from automl_ts.plugin.bases import Ranker  # Only workers need scikit-learn this early.

    with attributed_to(node.step.name):
        stage = _stage(branches, node)

    def rank() -> _Ranking:
        rows, ranker = branches.view.trained(fold), stage.estimator
        with branches.stopwatch.running(node.step, branches.shape_of(X)):
            call_fit(ranker.fit, X[rows], branches.view.y[rows], branches.context_for(rows))
        return _Ranking(ranker, nbytes=8 * X.shape[1])

    if not isinstance(stage.estimator, Ranker):
        return replace(stage, estimator=rank().ranker)
    # One ranking serves every value of `keep`.
    key = f"{[output.identity for output in outputs]} → {node.step.having(keep=None)} @{fold}"
    ranker = copy.copy(branches.cache.get(key, rank).ranker)
    return replace(stage, estimator=ranker.set_params(keep=stage.estimator.keep))


def _stage(branches: BranchFitter, node: Node) -> Stage:
    return Stage(node.spec.name, node.spec.kind, branches.build(node.step))


def _predict_plainly(branches: BranchFitter, graph: StageGraph, fold: int) -> tuple[Floats, int]:
    pipeline, inputs = _fit(branches, graph, fold)
    held_out = inputs[branches.view.held_out(fold)]
    with branches.stopwatch.continuing():
        return branches.problem.task.outputs(pipeline.head.estimator, held_out), pipeline.variables


def _predict_from_gram(branches: BranchFitter, graph: StageGraph, fold: int) -> tuple[Floats, int]:
    view, step = branches.view, graph.head.step
    outputs = [branches.fit(nodes, view.distinct(fold)) for nodes in graph.branches]
    widths = [output.values.shape[1] for output in outputs]
    trained, held_out = view.trained(fold), view.held_out(fold)
    shape = replace(graph.head.shape, cases=len(trained), length=sum(widths))
    with branches.stopwatch.running(step, shape, from_gram=True):
        gram = np.zeros((len(view.data),) * 2)
        for output, weight in zip(outputs, branch_weights(widths), strict=True):
            compute = partial(_gram, output.values, branches.problem.task.needs_exact_gram)
            gram += weight**2 * branches.cache.get(f"{output.identity} → gram", compute)
        rows = np.concatenate([trained, held_out])
        return branches.problem.task.outputs_from_gram(
            branches.build(step),
            gram[np.ix_(rows, rows)],
            view.y[trained],
            len(held_out),
            branches.context_for(trained),
        ), sum(widths)


def _gram(X: Floats, exact: bool) -> Floats:
    if exact:
        blocks = (block.astype(float) for block in np.array_split(X, 1 + X.size // 2**22, axis=1))
        return sum((block @ block.T for block in blocks), np.zeros((len(X), len(X))))
    # With few features the matrix is singular, and float32 rounding would fill its null space.
    X = X.astype(float) if X.shape[1] <= 2 * len(X) else X
    gram: Floats = (X @ X.T).astype(np.float64)
    return gram
