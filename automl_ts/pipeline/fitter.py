"""Fits recipes and validates them. Trials, refits and the recipe estimators all use this code.

A fold's answers are those of the recipe when it is fitted on that fold's training cases alone, so
every stage is fitted in every fold, whether or not it sees labels. There is one exception, on large
data: a branch whose specs all say `fit_once` is fitted once, and only its scaling is learnt in each
fold. docs/methods/validation.md gives the measurements behind that.

The cache saves the rest of the time. Recipes that begin alike share those stages, and recipes that
join the same branches share their Gram matrices.
"""

import copy
import itertools
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Protocol, Self, TypeVar, cast

import numpy as np

from automl_ts.arrays import Floats, Ints
from automl_ts.errors import ComponentError
from automl_ts.pipeline.cases import FoldCases
from automl_ts.pipeline.graph import Ability, Node, StageGraph, abilities_of, cache_key, first_key
from automl_ts.pipeline.motion import three_axis_sensors
from automl_ts.pipeline.pipeline import (
    FittedBranch,
    Pipeline,
    Stage,
    branch_weights,
    join,
)
from automl_ts.pipeline.prepare import CovariateEncoder, FeatureMask, Preparer, Scaler
from automl_ts.pipeline.problem import Problem
from automl_ts.pipeline.recipe import Recipe, Step
from automl_ts.plugin import Shape
from automl_ts.plugin.catalog import Catalog
from automl_ts.plugin.context import FitContext, Pruned, call_fit
from automl_ts.plugin.protocols import SelfScaling

_FITS = itertools.count()


class Sized(Protocol):
    """A value that knows how much memory it takes, as a numpy array does."""

    @property
    def nbytes(self) -> int: ...


T = TypeVar("T", bound=Sized)


class Cache:
    """A store of results that holds at most `capacity` bytes. A pickled copy is empty.

    It first forgets the value whose size times age is greatest. Gram matrices therefore outlast
    the much larger features that they were computed from.
    """

    def __init__(self, capacity: int, name: str | None = None) -> None:
        self.capacity, self.name = capacity, name
        self._of_labels: set[str] = set()
        self._values: dict[str, Sized] = {}
        self._last_use: dict[str, int] = {}
        self._uses = self._held = 0

    @staticmethod
    def open(capacity: int, name: str | None) -> "Cache":
        """Return a new cache, or this process's last one if it has this name and capacity.

        A cache that is opened again first forgets every value that depends on labels.
        """
        if name is None or (name, capacity) not in _KEPT:
            _KEPT.clear()
            cache = Cache(capacity, name)
            return cache if name is None else _KEPT.setdefault((name, capacity), cache)
        cache = _KEPT[name, capacity]
        cache._held -= sum(cache._values.pop(key).nbytes for key in cache._of_labels & cache.keys())
        return cache

    def get(self, key: str, compute: Callable[[], T], *, sees_labels: bool = True) -> T:
        """Return the value that is stored under `key`, or else compute and store it.

        Only a value that never `sees_labels` is kept for the next target of the same cases.
        """
        self._of_labels |= {key} if sees_labels else set()
        value = cast(T, self._values[key]) if key in self._values else compute()
        self._uses += 1
        if key not in self._values and value.nbytes <= self.capacity:
            self._held += value.nbytes
            while self._held > self.capacity:
                self._held -= self._values.pop(max(self._values, key=self._staleness)).nbytes
            self._values[key] = value
        self._last_use[key] = self._uses
        return value

    def keys(self) -> frozenset[str]:
        """Return the keys of the values that are stored now."""
        return frozenset(self._values)

    def _staleness(self, key: str) -> int:
        return self._values[key].nbytes * (self._uses - self._last_use[key])

    def __reduce__(self) -> tuple[Any, ...]:
        return Cache.open, (self.capacity, self.name)


_KEPT: dict[tuple[str, int], Cache] = {}


@dataclass(frozen=True, eq=False)
class OutOfFold:
    """The result of validating a recipe.

    Attributes:
        rows: the rows of the problem that were held out.
        outputs: each of those cases' outputs, as the mean over the folds that held it out.
        variables: the most values per case that the head received in any fold.
    """

    rows: Ints
    outputs: Floats
    variables: int

    @classmethod
    def merged(cls, parts: Sequence[Self]) -> Self:
        """Return the results of several folds as one."""
        rows, places = np.unique(np.concatenate([part.rows for part in parts]), return_inverse=True)
        totals = np.zeros((len(rows), parts[0].outputs.shape[1]))
        np.add.at(totals, places, np.concatenate([part.outputs for part in parts]))
        means = (totals / np.bincount(places)[:, None]).astype(np.float32)
        return cls(rows, means, max(part.variables for part in parts))


@dataclass(frozen=True)
class Timing:
    """How long a step took on an input of some shape, and whether it worked from a Gram matrix."""

    step: Step
    shape: Shape
    seconds: float
    from_gram: bool


@contextmanager
def attributed_to(component: str) -> Iterator[None]:
    """Raise any error from the block as a `ComponentError` that names this component."""
    try:
        yield
    except Pruned:
        raise
    except Exception as error:
        raise ComponentError(component, f"{component}: {type(error).__name__}: {error}") from error


class Fitter:
    """Fits recipes on one problem, and caches what they have in common. Each worker holds one.

    Args:
        problem: the cases, the task and the folds.
        catalog: the components that recipes may name.
        cache_bytes: the most memory that the cache may hold.
        device: where networks are trained.

    Attributes:
        abilities: the optional protocols of each component that has been used so far.
        timings: each step that has run, from which the scheduler learns the worker's speed.
    """

    def __init__(
        self, problem: Problem, catalog: Catalog, *, cache_bytes: int = 2**29, device: str = "auto"
    ) -> None:
        self.problem = problem
        self.catalog = catalog
        self.device = device
        self.cache = Cache.open(cache_bytes, problem.cache_name)
        self.timings: list[Timing] = []
        self.abilities: dict[str, frozenset[Ability]] = {}

    def fit(self, recipe: Recipe, fold: int | None = None, *, threads: int = 1) -> Pipeline:
        """Fit a recipe on the training cases of a fold or, by default, of the final model."""
        # The one fold of a cognition set trains on the final model's cases, and may be cached.
        fold = 0 if self.problem.splits.is_cognition else fold
        with self._final_fit(recipe, threads).for_fold(fold).fitted() as (pipeline, _):
            return pipeline

    def validate(
        self,
        recipe: Recipe,
        *,
        folds: Sequence[int] | None = None,
        threads: int = 1,
        screening: bool = False,
        listener: Callable[[float, float], None] | None = None,
    ) -> OutOfFold:
        """Fit a recipe in each fold, and predict the cases that the fold holds out.

        Args:
            recipe: the recipe to validate.
            folds: the numbers of the folds to use. By default all are used.
            threads: the cores that a fit may use.
            screening: whether the recipe's limit on cases applies to the held-out ones too.
            listener: hears what a component reports of its progress, and may raise `Pruned`.
        """
        final = self._final_fit(recipe, threads, screening, listener)
        folds = range(len(self.problem.splits)) if folds is None else folds
        return OutOfFold.merged([final.for_fold(fold).predict() for fold in folds])

    def _final_fit(
        self,
        recipe: Recipe,
        threads: int,
        screening: bool = False,
        listener: Callable[[float, float], None] | None = None,
    ) -> "_Fit":
        """Return the fit on all training cases that shared branches use. It has done no work."""
        problem, abilities = self.problem, self._abilities_of
        graph = StageGraph.for_problem(
            recipe, self.catalog, problem, abilities, screening=screening
        )
        cases = FoldCases(problem, recipe.prepare, None, screening, is_shared=True)
        return _Fit(self, graph, cases, threads, listener)

    def _abilities_of(self, step: Step) -> frozenset[Ability]:
        if step.name not in self.abilities:
            with attributed_to(step.name):
                self.abilities[step.name] = abilities_of(self.catalog[step.name], self.problem.task)
        return self.abilities[step.name]


@dataclass(frozen=True, eq=False)
class _Output:
    """A fitted branch, with its values for the training cases and then for those to predict.

    Two fits of the same steps may differ, so `identity` names this very fit. The values of a
    borrowed branch are a fold's own copy of a shared branch's, and are not in the cache.
    """

    branch: FittedBranch
    values: Floats
    identity: object = field(default_factory=lambda: next(_FITS))
    is_borrowed: bool = False

    @property
    def nbytes(self) -> int:
        return self.values.nbytes


@dataclass(frozen=True, eq=False)
class _Result:
    """A value in the cache, with the number of features that it was computed from."""

    value: Any
    features: int
    nbytes: int


@dataclass(frozen=True, eq=False)
class _Fit:
    """One recipe's fit on one fold's cases. `shared` is the fit that all folds have in common."""

    fitter: Fitter
    graph: StageGraph
    cases: FoldCases
    threads: int
    listener: Callable[[float, float], None] | None = None
    shared: "_Fit | None" = None

    def for_fold(self, fold: int | None) -> "_Fit":
        """Return the fit of a fold or, for None, of the final model, which shares this one."""
        return replace(self, cases=replace(self.cases, fold=fold, is_shared=False), shared=self)

    @contextmanager
    def fitted(self) -> Iterator[tuple[Pipeline, Floats]]:
        """Yield the fitted pipeline, and its head's input for the cases to predict.

        The block counts as the head's work, since a head's cost includes its predictions.
        """
        graph, ranker, covariates = self.graph, None, None
        outputs = [self._branch(nodes) for nodes in graph.branches]
        branches, blocks = [each.branch for each in outputs], [each.values for each in outputs]
        if graph.recipe.covariates:
            covariates, columns = self._covariates()
            blocks.append(columns)
        inputs = join(blocks)
        if graph.ranker:
            ranker = self._ranker(graph.ranker, outputs, inputs)
            with attributed_to(ranker.name):
                inputs = np.asarray(ranker.estimator.transform(inputs))
        with self._timed(graph.head, inputs[: self._trained].shape):
            head = self._stage(graph.head)
            if graph.joint:
                decomposer, series = self._stage(graph.joint), inputs[: self._trained].copy()
                y = self.cases.y.copy()
                head.estimator.fit_jointly(decomposer.estimator, series, y, self._context)
                branches, inputs = [branches[0].then(decomposer)], _transform(decomposer, inputs)
            else:
                is_cached = inputs is blocks[0] and not outputs[0].is_borrowed
                self._train(head, inputs, copying=is_cached)
            width, ending = inputs[0].size, self._ending()
            yield (
                Pipeline(graph.recipe, tuple(branches), ranker, head, width, covariates, **ending),
                inputs[self._trained :].copy(),
            )

    def predict(self) -> OutOfFold:
        """Fit the recipe, and return its outputs for the fold's held-out cases."""
        task, rows = self.fitter.problem.task, self.cases.predicted
        if not len(rows):
            return OutOfFold(rows, np.zeros((0, task.width)), 0)
        if self.graph.from_gram:
            outputs, width = self._predict_from_gram()
        else:
            with self.fitted() as (pipeline, inputs):
                outputs, width = task.outputs(pipeline.head.estimator, inputs), pipeline.variables
        rescaling = self.cases.rescaling
        return OutOfFold(rows, rescaling.apply(outputs) if rescaling else outputs, width)

    def _ending(self) -> dict[str, Stage]:
        """Return the stage that undoes the scaling of the targets, by its field in a pipeline."""
        stage = self.cases.rescaling and Stage.of_engine(self.cases.rescaling)
        return {stage.name: stage} if stage else {}

    def _predict_from_gram(self) -> tuple[Floats, int]:
        task, head = self.fitter.problem.task, self.graph.head
        grams = [self._gram(nodes) for nodes in self.graph.branches]
        if self.graph.recipe.covariates:
            grams.append(_gram_of(self._covariates()[1], exact=True))
        widths = [gram.features for gram in grams]
        with self._timed(head, (self._trained, sum(widths)), from_gram=True):
            total = np.zeros(grams[0].value.shape)
            for gram, weight in zip(grams, branch_weights(widths), strict=True):
                total += np.float64(weight**2) * gram.value
            estimator, predicted = self._stage(head).estimator, len(total) - self._trained
            y = self.cases.y.copy()
            outputs = task.outputs_from_gram(estimator, total, y, predicted, self._context)
        return outputs, sum(widths)

    def _gram(self, nodes: Sequence[Node]) -> _Result:
        exact = self.fitter.problem.task.needs_exact_gram
        return self._cached(
            nodes[-1].gram_key, lambda: _gram_of(self._branch(nodes).values, exact), nodes
        )

    def _branch(self, nodes: Sequence[Node]) -> _Output:
        if not nodes:
            return self._cached(first_key(self.cases.prepare, self.cases.is_shared), self._prepare)
        if self.shared and nodes[-1].is_shared:
            return self._borrow(self.shared._branch(nodes), self.shared.cases, nodes[-1])
        return self._cached(
            nodes[-1].key, lambda: self._extend(self._branch(nodes[:-1]), nodes[-1]), nodes
        )

    def _prepare(self) -> _Output:
        prepare = self.graph.recipe.prepare
        preparer = Preparer(prepare.length, prepare.normalise, prepare.window)
        stage, values = self._train_on_cases(preparer)
        return _Output(FittedBranch((stage,)), values)

    def _covariates(self) -> tuple[Stage, Floats]:
        return self._train_on_cases(CovariateEncoder(self.graph.recipe.covariates))

    def _train_on_cases(self, estimator: Preparer | CovariateEncoder) -> tuple[Stage, Floats]:
        estimator.fit(self.cases.parts[0])
        values = np.concatenate([estimator.transform(part) for part in self.cases.parts])
        return Stage.of_engine(estimator), values

    def _extend(self, earlier: _Output, node: Node) -> _Output:
        with self._timed(node, earlier.values.shape):
            stage = self._train(self._stage(node), earlier.values, node.spec.sees_labels)
            values, branch = _transform(stage, earlier.values), earlier.branch.then(stage)
            if stage.kind == "extractor" and not self.cases.is_shared:
                branch, values = self._scale(branch, values)
        return _Output(branch, values)

    def _borrow(self, whole: _Output, shared: FoldCases, node: Node) -> _Output:
        """Return a shared branch for this fold, with all that it learnt of other cases removed."""
        branch, extractor = whole.branch, whole.branch.extractor
        values = whole.values[shared.places_of(self.cases.items)]
        unseen = np.flatnonzero(~np.isin(shared.rows, self.cases.rows))
        with attributed_to(node.step.name):
            if len(unseen) and isinstance(extractor, SelfScaling):
                extractor, values = extractor.rescaled(values, self._trained)
                *earlier, last = branch.stages
                branch = FittedBranch((*earlier, replace(last, estimator=extractor)))
            if len(unseen) and node.spec.sees_labels:
                mask = FeatureMask(extractor.features_without(unseen))
                if not mask.kept.any():
                    raise ValueError("All of its features come from held-out cases.")
                branch = branch.then(Stage("columns", "columns", mask))
                values = mask.transform(values)
            return _Output(
                *self._scale(branch, values, out=values), whole.identity, is_borrowed=True
            )

    def _scale(
        self, branch: FittedBranch, features: Floats, out: Floats | None = None
    ) -> tuple[FittedBranch, Floats]:
        scaler = Scaler(by_column=not getattr(branch.extractor, "scaled", False))
        scaler.fit(features[: self._trained])
        return branch.then(Stage.of_engine(scaler)), scaler.transform(features, out)

    def _ranker(self, node: Node, outputs: Sequence[_Output], X: Floats) -> Stage:
        from automl_ts.plugin.ranker import Ranker  # Only workers need scikit-learn this early.

        with attributed_to(node.step.name):
            stage = self._stage(node)

        def rank() -> _Result:
            with self._timed(node, X.shape):
                return _Result(self._train(stage, X).estimator, X.shape[1], 8 * X.shape[1])

        if not isinstance(stage.estimator, Ranker):
            return replace(stage, estimator=rank().value)
        # One ranking serves every value of `keep`.
        fits = [output.identity for output in outputs], self.graph.recipe.covariates
        ranking = self._cached(f"{fits} → {node.step.having(keep=None)}", rank, [node])
        ranker = copy.copy(ranking.value)
        return replace(stage, estimator=ranker.set_params(keep=stage.estimator.keep))

    def _stage(self, node: Node) -> Stage:
        seed = self.fitter.problem.seed
        estimator = self.fitter.catalog.build(node.step, seed=seed, threads=self.threads)
        return Stage(node.spec.name, node.spec.kind, estimator)

    def _train(
        self, stage: Stage, X: Floats, with_labels: bool = True, *, copying: bool = True
    ) -> Stage:
        # A component gets copies, since one that changed its input would spoil the cache.
        X, y = X[: self._trained], self.cases.y.copy() if with_labels else None
        call_fit(stage.estimator.fit, X.copy() if copying else X, y, self._context)
        return stage

    def _cached(self, name: str, compute: Callable[[], T], nodes: Sequence[Node] = ()) -> T:
        """Return a value from the cache, or compute it. `nodes` are the steps that it rests on."""
        key = cache_key(name + " (screening)" * self.cases.screening, self.cases.fold)
        sees_labels = any(node.spec.sees_labels for node in nodes)
        return self.fitter.cache.get(key, compute, sees_labels=sees_labels)

    @contextmanager
    def _timed(self, node: Node, size: Sequence[int], *, from_gram: bool = False) -> Iterator[None]:
        """Count the block's time and errors as those of a step whose input has this `size`."""
        channels, start = size[1] if len(size) == 3 else 1, time.perf_counter()
        with attributed_to(node.step.name):
            yield
        shape = Shape(size[0], channels, size[-1], self.fitter.problem.task.width)
        self.fitter.timings.append(Timing(node.step, shape, time.perf_counter() - start, from_gram))

    @property
    def _trained(self) -> int:
        return len(self.cases.trained)

    @cached_property
    def _context(self) -> FitContext:
        return FitContext(
            groups=self.cases.groups,
            threads=self.threads,
            device=self.fitter.device,
            listener=self.listener,
            task=self.fitter.problem.task.name,
            sensors=tuple(three_axis_sensors(self.fitter.problem.data.channels)),
        )


def _transform(stage: Stage, X: Floats) -> Floats:
    """Return the output of a fitted decomposer or extractor, after checking it."""
    output = np.asarray(stage.estimator.transform(X.copy()), dtype=np.float32)
    axes = ("cases", "features") if stage.kind == "extractor" else ("cases", "channels", "time")
    if output.ndim != len(axes) or len(output) != len(X) or not output.size:
        wanted = ", ".join(axes)
        raise ValueError(f"It gave the shape {output.shape} for {len(X)} cases, not ({wanted}).")
    if not np.isfinite(output.min() + output.max()):
        raise ValueError("It gave values that are NaN or infinite.")
    return output


def _gram_of(X: Floats, exact: bool) -> _Result:
    """Return `X @ X.T`, in double precision if it must be `exact` or would be singular."""
    # With few features the matrix is singular, and float32 rounding would fill its null space.
    if exact or X.shape[1] <= 2 * len(X):
        blocks = (block.astype(float) for block in np.array_split(X, 1 + X.size // 2**22, axis=1))
        gram = sum((block @ block.T for block in blocks), np.zeros((len(X), len(X))))
    else:
        gram = X @ X.T
    return _Result(gram, X.shape[1], gram.nbytes)
