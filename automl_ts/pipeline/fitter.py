"""Fits and validates recipes. Each worker holds one fitter, and so one cache."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from automl_ts.arrays import Floats, Ints
from automl_ts.pipeline.branches import BranchFitter, Flow, call_fit
from automl_ts.pipeline.cache import Cache
from automl_ts.pipeline.fitted import Pipeline, Stage, classify, over_all_classes
from automl_ts.pipeline.problem import Problem
from automl_ts.pipeline.scaling import branch_weights, join
from automl_ts.pipeline.timing import Stopwatch
from automl_ts.pipeline.view import View
from automl_ts.plugin.catalog import Catalog
from automl_ts.plugin.context import FitContext
from automl_ts.plugin.protocols import GramClassifier, JointClassifier, JointDecomposer
from automl_ts.recipe import Recipe, Step
from automl_ts.splits import ALWAYS_TRAINED

GRAM_CASES = 2000
"""Past this many cases, a Gram matrix costs more than it saves."""


@dataclass(frozen=True, eq=False)
class OutOfFold:
    """Probabilities for the problem's `rows`, each from a fit that did not see that case."""

    rows: Ints
    probabilities: Floats
    variables: int


@dataclass(frozen=True)
class _Ranked:
    stage: Stage
    nbytes: int


class Fitter:
    """Fits recipes on a problem, and remembers the stages that they have in common."""

    def __init__(
        self, problem: Problem, catalog: Catalog, *, cache_bytes: int = 2**29, device: str = "auto"
    ) -> None:
        self.problem = problem
        self.catalog = catalog
        self.device = device
        self.cache = Cache(cache_bytes)
        self.stopwatch = Stopwatch()

    def fit(self, recipe: Recipe, fold: int | None = None, *, threads: int = 1) -> Pipeline:
        """The recipe fitted on a fold's training cases, or with None, the final pipeline."""
        return _fit(self._branches(recipe, threads), recipe, fold)[0]

    def validate(
        self,
        recipe: Recipe,
        *,
        threads: int = 1,
        screening: bool = False,
        listener: Callable[[float, float], None] | None = None,
    ) -> OutOfFold:
        """Predict every fold's held-out cases. `listener` hears the first fold's reports."""
        branches = self._branches(recipe, threads, screening)
        view = branches.view
        has_shortcut = (
            issubclass(self.catalog[recipe.classifier.name].load(), GramClassifier)
            and recipe.branches[0].extractor is not None
            and not recipe.ranker
            and len(view.rows) <= GRAM_CASES
        )
        predict = _predict_from_gram if has_shortcut else _predict_plainly
        listened = replace(branches, context=replace(branches.context, listener=listener))
        probabilities = np.zeros((len(view.rows), len(self.problem.tilt)), dtype=np.float32)
        variables = []
        for fold in np.unique(view.fold_of[view.fold_of != ALWAYS_TRAINED]).tolist():
            predicted, width = predict(branches if fold else listened, recipe, fold)
            probabilities[view.held_out(fold)] = predicted
            variables.append(width)
        scored = view.fold_of != ALWAYS_TRAINED
        return OutOfFold(view.rows[scored], probabilities[scored], max(variables))

    def _branches(self, recipe: Recipe, threads: int, screening: bool = False) -> BranchFitter:
        view = View.of(self.problem, recipe.prepare, screening)
        context = FitContext(threads=threads, device=self.device)
        return BranchFitter(
            self.problem, recipe.prepare, view, self.catalog, self.cache, self.stopwatch, context
        )


def _fit(branches: BranchFitter, recipe: Recipe, fold: int | None) -> tuple[Pipeline, Floats]:
    """The pipeline, and its classifier's input for every case of the view."""
    fold = branches.view.distinct(fold)
    if _trains_jointly(recipe, branches.catalog):
        return _fit_jointly(branches, recipe, fold)
    rows = branches.view.trained(fold)
    flows = [branches.fit(branch.steps, fold) for branch in recipe.branches]
    inputs, ranker = join([flow.output for flow in flows]), None
    if recipe.ranker:
        ranker = _fit_ranker(branches, recipe.ranker, flows, inputs, fold)
        inputs = ranker.estimator.transform(inputs)
    training = inputs[rows]
    with branches.stopwatch.running(recipe.classifier, branches.shape_of(training)):
        classifier = branches.build(recipe.classifier)
        call_fit(classifier.fit, training, branches.view.y[rows], branches.context_for(rows))
    stage = Stage(f"{recipe} @{fold}", recipe.classifier.name, classifier)
    stages = tuple(flow.stages for flow in flows)
    return Pipeline(recipe, stages, ranker, stage, branches.problem.tilt, inputs[0].size), inputs


def _trains_jointly(recipe: Recipe, catalog: Catalog) -> bool:
    branch = recipe.branches[0]
    return (
        branch.extractor is None
        and bool(branch.decomposers)
        and issubclass(catalog[branch.decomposers[-1].name].load(), JointDecomposer)
        and issubclass(catalog[recipe.classifier.name].load(), JointClassifier)
    )


def _fit_jointly(
    branches: BranchFitter, recipe: Recipe, fold: int | None
) -> tuple[Pipeline, Floats]:
    *earlier, step = recipe.branches[0].decomposers
    flow, rows = branches.fit(earlier, fold), branches.view.trained(fold)
    training = flow.output[rows]
    with branches.stopwatch.running(recipe.classifier, branches.shape_of(training)):
        decomposer, classifier = branches.build(step), branches.build(recipe.classifier)
        y, context = branches.view.y[rows], branches.context_for(rows)
        classifier.fit_jointly(decomposer, training, y, context)
        inputs = np.asarray(decomposer.transform(flow.output.copy()), dtype=np.float32)
    stages = (*flow.stages, Stage(f"{step} of {recipe} @{fold}", step.name, decomposer))
    stage = Stage(f"{recipe} @{fold}", recipe.classifier.name, classifier)
    return Pipeline(recipe, (stages,), None, stage, branches.problem.tilt, inputs[0].size), inputs


def _fit_ranker(
    branches: BranchFitter, step: Step, flows: Sequence[Flow], X: Floats, fold: int | None
) -> Stage:
    from automl_ts.plugin.bases import Ranker  # Only workers need scikit-learn this early.

    def key_of(step: Step) -> str:
        return f"{' + '.join(flow.key for flow in flows)} → {step} @{fold}"

    def rank() -> _Ranked:
        rows = branches.view.trained(fold)
        with branches.stopwatch.running(step, branches.shape_of(X)):
            ranker = branches.build(step)
            call_fit(ranker.fit, X[rows], branches.view.y[rows], branches.context_for(rows))
        return _Ranked(Stage(key_of(step), step.name, ranker), nbytes=8 * X.shape[1])

    if not issubclass(branches.catalog[step.name].load(), Ranker):
        return rank().stage
    # One ranking serves every value of `keep`.
    ranker = copy.copy(branches.cache.get(key_of(step.having(keep=None)), rank).stage.estimator)
    return Stage(key_of(step), step.name, ranker.set_params(keep=branches.build(step).keep))


def _predict_plainly(branches: BranchFitter, recipe: Recipe, fold: int) -> tuple[Floats, int]:
    pipeline, inputs = _fit(branches, recipe, fold)
    held_out = inputs[branches.view.held_out(fold)]
    with branches.stopwatch.continuing():
        return classify(pipeline.classifier.estimator, held_out, pipeline.tilt), pipeline.variables


def _predict_from_gram(branches: BranchFitter, recipe: Recipe, fold: int) -> tuple[Floats, int]:
    flows = [branches.fit(b.steps, branches.view.distinct(fold)) for b in recipe.branches]
    widths = [flow.output.shape[1] for flow in flows]
    trained, held_out = branches.view.trained(fold), branches.view.held_out(fold)
    rows, y = np.concatenate([trained, held_out]), branches.view.y[trained]
    shape = replace(branches.problem.shape, cases=len(trained), channels=1, length=sum(widths))
    with branches.stopwatch.running(recipe.classifier, shape, from_gram=True):
        gram = np.zeros((len(branches.view.rows),) * 2)
        for flow, weight in zip(flows, branch_weights(widths), strict=True):
            gram += weight**2 * branches.cache.get(f"{flow.key} → gram", partial(_gram, flow))
        probabilities = branches.build(recipe.classifier).predict_proba_from_gram(
            gram[np.ix_(rows, rows)], y, len(held_out), branches.context_for(trained)
        )
        return over_all_classes(probabilities, np.unique(y), branches.problem.tilt), sum(widths)


def _gram(flow: Flow) -> Floats:
    # With few features the matrix is singular, and float32 rounding would fill its null space.
    X = flow.output.astype(float) if flow.output.shape[1] <= 2 * len(flow.output) else flow.output
    gram: Floats = (X @ X.T).astype(np.float64)
    return gram
