"""Teaches a small linear model to answer as the full model does.

The teacher labels the training cases and many altered copies of them. The student takes a recipe's
features, picks those that best reproduce the teacher's scores, and fits a ridge regression on them.
In a fold, both are fitted on that fold's training cases alone.
"""

from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from automl_ts.arrays import Floats, Ints
from automl_ts.data import Dataset, concatenate
from automl_ts.deploy.describing import complete_cases
from automl_ts.model import Model
from automl_ts.pipeline.fitter import Fitter
from automl_ts.pipeline.perturbations import warped
from automl_ts.pipeline.pipeline import Pipeline, Stage
from automl_ts.pipeline.recipe import Recipe, Step
from automl_ts.plugin.portable import Expression, softmax

MOST_FEATURES = 512
_MOST_CANDIDATES = 5120
_MOST_CASES, _MOST_COPIES, _COPIES_PER_CASE = 3000, 1000, 25
_MOST_VALUES = 10**7  # Bounds the memory of the cases, where those are large.
_MOST_COPIED_VALUES = 5 * 10**5  # Bounds the teacher's work, which is most of a search's time.
_BATCH = 256


@dataclass(frozen=True, eq=False)
class StudentHead:
    """A linear head on some of the features. A classifier's weights are whole numbers of a byte.

    Attributes:
        columns: the features that it reads, in ascending order.
        weights, steps, intercept: its scores are `X[:, columns] @ weights * steps + intercept`.
        classes_: the classes' numbers, or None if it predicts numbers.
    """

    columns: Ints
    weights: Floats
    steps: Floats
    intercept: Floats
    classes_: Ints | None

    def predict(self, X: Floats | Expression) -> Any:
        return X[..., self.columns] @ self.weights * self.steps + self.intercept

    def predict_proba(self, X: Floats) -> Any:
        return softmax(self.predict(X))

    def portable(self, x: Expression) -> Any:
        return self.predict(x) if self.classes_ is None else softmax(self.predict(x))


@dataclass(frozen=True, eq=False)
class _Ranking:
    """A recipe's best features in one fold, with all that a ridge on the first few needs.

    Attributes:
        order: the features' numbers, best first. The other arrays follow this order.
        scatter, cross: the centred features' mean products with each other and with the scores.
        held_out: the features of the fold's held-out cases.
    """

    pipeline: Pipeline
    order: Ints
    means: Floats
    mean_scores: Floats
    scatter: Floats
    cross: Floats
    held_out: Floats

    def head(self, count: int, penalty: float, has_classes: bool) -> StudentHead:
        scatter = self.scatter[:count, :count]
        ridge = penalty * (scatter.trace() or 1.0) * np.eye(count)
        weights, steps = np.linalg.solve(scatter + ridge, self.cross[:count]), np.ones(1)
        if has_classes:
            steps = np.abs(weights).max(axis=0).clip(1e-30) / 127
            weights = np.rint(weights / steps)
        intercept = self.mean_scores - self.means[:count] @ weights * steps
        ascending = self.order[:count].argsort()
        classes = np.arange(weights.shape[1]) if has_classes else None
        return StudentHead(self.order[ascending], weights[ascending], steps, intercept, classes)


class Distiller:
    """Makes students of one model. It keeps the work that students of one recipe share.

    Args:
        model: the teacher.
        fitter: fits recipes on the teacher's problem and folds.
    """

    def __init__(self, model: Model, fitter: Fitter) -> None:
        self._model, self._fitter, self._problem = model, fitter, fitter.problem
        self._lesson, self._ranking = cache(self._make_lesson), cache(self._rank)
        # Students learn on the scale of the leading member, which may be logarithmic.
        self._log_scale = max(model.members, key=lambda member: member.weight).pipeline.log_scale

    def most_features(self, recipe: Recipe) -> int:
        """Return the number of features that a student of this recipe can have."""
        return len(self._ranking(recipe, None, MOST_FEATURES).order)

    def student(self, recipe: Recipe, count: int, penalty: float) -> Pipeline:
        """Return the student with `count` of the recipe's features, taught on all the cases."""
        ranking = self._ranking(recipe, None, MOST_FEATURES)
        head = ranking.head(count, penalty, self._model.task.has_classes)
        step = Step("distilled", {"features": count, "penalty": float(f"{penalty:.2g}")})
        stage = Stage(step.name, ranking.pipeline.head.kind, head)
        return replace(ranking.pipeline, recipe=replace(recipe, head=step), head=stage)

    def validate(self, recipe: Recipe, count: int, penalty: float, most: int) -> Floats:
        """Return such a student's held-out outputs. Of repeated folds, only the first are used.

        Each fold ranks `most` features once, for all the students of this recipe.
        """
        task, splits = self._model.task, self._problem.splits
        outputs = np.full((len(self._problem.y), task.width), np.nan)
        for number, fold in enumerate(splits.folds):
            if np.isnan(outputs[fold.held_out]).any():
                ranking = self._ranking(recipe, number, most)
                head = ranking.head(min(count, len(ranking.order)), penalty, task.has_classes)
                head = replace(head, columns=ranking.order[:count].argsort())
                outputs[fold.held_out] = task.outputs(head, ranking.held_out)
        outputs = outputs[splits.scored]
        return self._log_scale.estimator.apply(outputs) if self._log_scale else outputs

    def _make_lesson(self, fold: int | None) -> tuple[Dataset, Floats]:
        """Return the cases to teach on, and the scores that the teacher gives them."""
        problem, model = self._problem, self._model
        rows = problem.splits.fitted if fold is None else problem.splits.folds[fold].trained
        rows = np.random.default_rng(problem.seed).permutation(rows)
        size = problem.data.values[0].size
        real = problem.data.take(rows[: min(_MOST_CASES, max(_BATCH, _MOST_VALUES // size))])
        count = min(_MOST_COPIES, _COPIES_PER_CASE * len(real), 1 + _MOST_COPIED_VALUES // size)
        # In a calibration, a warp of the axis would change the answer far too much.
        may_warp = model.task.has_classes or not problem.are_spectra
        cases = concatenate(real, altered_copies(real, count, problem.seed, may_warp))
        if fold is not None:
            members = (
                replace(member, pipeline=self._fitter.fit(member.pipeline.recipe, fold))
                for member in model.members
            )
            model = replace(model, members=tuple(members))
        scores = model.task.additive(model.blend(cases, jobs=1))
        if self._log_scale:
            scores = self._log_scale.estimator.invert(scores.clip(problem.y[rows].min()))
        return complete_cases(cases), scores

    def _rank(self, recipe: Recipe, fold: int | None, most: int) -> _Ranking:
        problem, pipeline = self._problem, self._fitter.fit(recipe, fold)
        cases, scores = self._lesson(fold)
        pool = np.random.default_rng(problem.seed).permutation(pipeline.variables)
        pool = np.sort(pool[:_MOST_CANDIDATES])
        X = _features(pipeline, cases, pool)
        means, mean_scores = X.mean(axis=0, dtype=np.float64), scores.mean(axis=0)
        best = greedy_order(X - means.astype(X.dtype), scores - mean_scores, most)
        X, order = X[:, best] - means[best], pool[best]
        held_out = X[:0]
        if fold is not None:
            cases = complete_cases(problem.data.take(problem.splits.folds[fold].held_out))
            held_out = _features(pipeline, cases, order)
        products = X.T @ X / len(X), X.T @ scores / len(X)
        pipeline = replace(pipeline, correction=None, log_scale=self._log_scale)
        return _Ranking(pipeline, order, means[best], mean_scores, *products, held_out)


def altered_copies(cases: Dataset, count: int, seed: int, may_warp: bool) -> Dataset:
    """Return copies of the cases, each mixed with a little of another and perhaps warped."""
    random = np.random.default_rng(seed)
    copies = cases.take(np.arange(count) % len(cases))
    if not np.ptp(cases.lengths):
        partners = cases.values[random.integers(len(cases), size=count)]
        shares = random.random((count, 1, 1)) ** 2 / 2
        copies = replace(copies, values=copies.values + shares * (partners - copies.values))
    return warped(copies, [(seed, number) for number in range(count)]) if may_warp else copies


def greedy_order(X: Floats, Y: Floats, count: int) -> Ints:
    """Return up to `count` columns of X in the order in which forward selection adds them.

    Each is the one that lowers a slightly penalised regression's squared error on Y most, given
    those before it. X and Y must be centred.

    >>> X = np.array([[1.0, 1, 1], [-1, -1, 1], [1, 0.9, -1], [-1, -0.9, -1]])
    >>> greedy_order(X, X @ [[2], [0], [1]], 2).tolist()
    [0, 2]
    """
    scatter, cross = X.T @ X, Y.T.astype(X.dtype) @ X
    penalty = 1e-3 * scatter.diagonal().mean() or 1.0
    unexplained = scatter.diagonal() + penalty
    # Row i is the part of the i-th chosen column that the earlier ones lack (Cholesky).
    factor = np.zeros((min(count, len(scatter)), len(scatter)), X.dtype)
    order: list[int] = []
    for i, row in enumerate(factor):
        gains = np.einsum("kj,kj->j", cross, cross) / unexplained
        gains[order] = -1
        order.append(best := int(gains.argmax()))
        norm = np.sqrt(unexplained[best])
        row[:] = (scatter[best] - factor[:i, best] @ factor[:i]) / norm
        cross -= np.outer(cross[:, best] / norm, row)
        unexplained = np.maximum(unexplained - row**2, penalty)
    return np.array(order)


def _features(pipeline: Pipeline, cases: Dataset, columns: Ints) -> Floats:
    """Return some of the features that a pipeline's head receives, in bounded memory."""
    batches = (cases.take(slice(start, start + _BATCH)) for start in range(0, len(cases), _BATCH))
    return np.vstack([pipeline.inputs(batch)[:, columns] for batch in batches])
