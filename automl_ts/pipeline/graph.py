"""A recipe compiled into a graph of stages, which the fitter follows and the scheduler prices."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Literal, Self, TypeAlias

from automl_ts.pipeline.problem import Problem
from automl_ts.pipeline.recipe import Branch, Prepare, Recipe, Step
from automl_ts.plugin import Shape, Spec
from automl_ts.plugin.catalog import Catalog
from automl_ts.plugin.protocols import JointDecomposer, JointNetwork
from automl_ts.validation import Task

GRAM_CASES = 2000
"""With more cases than this, a Gram matrix costs more than it saves."""
EXACT_VALUES = 2**16
"""Up to this many values in all cases together, it is cheap to fit every stage in every fold."""

Ability: TypeAlias = Literal["gram", "joint"]


def abilities_of(spec: Spec, task: Task) -> frozenset[Ability]:
    """Return the optional protocols that a component follows.

    This imports the component, so workers call it and tell the scheduler what they found.
    """
    protocols: dict[Ability, type | tuple[type, ...]] = {
        "gram": task.gram_protocol,
        "joint": (JointDecomposer, JointNetwork),
    }
    return frozenset(name for name, kind in protocols.items() if issubclass(spec.load(), kind))


def first_key(prepare: Prepare, is_shared: bool) -> str:
    """Return the name of the prepared cases, with which the key of every node begins."""
    return f"shared {prepare}" if is_shared else str(prepare)


def cache_key(name: str, fold: int | None) -> str:
    """Return the key under which a worker caches a result for a fold, or for the final fit."""
    return name if fold is None else f"{name} @{fold}"


@dataclass(frozen=True)
class Node:
    """A step in its place in a recipe.

    Attributes:
        key: names the step together with all that comes before it.
        shape: the size of the step's input, as the specs declare it.
        output: the size of the step's output.
        fitting: how the step is fitted for validation. "per_fold" is by its own `fit` in each
            fold. "shared" is by one fit for all folds. "joint" is in each fold, as the first layers
            of the head. "gram" is in each fold, from the Gram matrices of the branches.
    """

    step: Step
    spec: Spec
    key: str
    shape: Shape
    output: Shape
    fitting: Literal["per_fold", "shared", "joint", "gram"] = "per_fold"

    @property
    def gram_key(self) -> str:
        """The name of the Gram matrix of this step's features."""
        return f"{self.key} → gram"


@dataclass(frozen=True)
class StageGraph:
    """The nodes of a recipe. Its branches join in the ranker, if it has one, and in the head."""

    recipe: Recipe
    branches: tuple[tuple[Node, ...], ...]
    ranker: Node | None
    head: Node

    @classmethod
    def for_problem(
        cls,
        recipe: Recipe,
        catalog: Catalog,
        problem: Problem,
        abilities: Callable[[Step], Collection[Ability]] = lambda step: (),
        *,
        screening: bool = False,
    ) -> Self:
        """Compile a recipe for the cases of a problem that it would train on and predict."""
        total, held_out = len(problem.y), len(problem.splits.scored) // (len(problem.splits) or 1)
        limit = recipe.prepare.cases or total
        cases = min(total, limit + (min(held_out, limit) if screening else held_out))
        shape = replace(
            problem.shape, cases=cases + min(total, limit) * (recipe.prepare.copies or 0)
        )
        may_share = shape.size > EXACT_VALUES and problem.folds_are_alike
        return cls.of(recipe, catalog, shape, abilities, may_share=may_share)

    @classmethod
    def of(
        cls,
        recipe: Recipe,
        catalog: Catalog,
        shape: Shape,
        abilities: Callable[[Step], Collection[Ability]] = lambda step: (),
        *,
        may_share: bool = False,
    ) -> Self:
        """Compile a recipe for cases of this `shape`, given each component's known `abilities`.

        With `may_share`, a branch is shared by the folds if all of its specs say `fit_once`.
        """

        def node(step: Step, after: str, shape: Shape) -> Node:
            spec = catalog[step.name]
            return Node(step, spec, f"{after} → {step}", shape, output_of(step, shape, catalog))

        def chain(steps: tuple[Step, ...], key: str, shape: Shape) -> tuple[Node, ...]:
            if not steps:
                return ()
            first = node(steps[0], key, shape)
            return first, *chain(steps[1:], first.key, first.output)

        def compile_branch(branch: Branch, shape: Shape) -> tuple[Node, ...]:
            fits_once = branch.extractor and all(catalog[s.name].fit_once for s in branch.steps)
            is_shared = bool(may_share and fits_once)
            nodes = chain(branch.steps, first_key(recipe.prepare, is_shared), shape)
            return tuple(replace(each, fitting="shared") for each in nodes) if is_shared else nodes

        shape = replace(shape, length=recipe.prepare.window or shape.length)
        branches = [compile_branch(branch, shape) for branch in recipe.branches]
        ends = [nodes[-1] for nodes in branches if nodes]
        key = " + ".join(end.key for end in ends) or str(recipe.prepare)
        has_features = recipe.branches[0].extractor is not None
        if has_features:
            shape = replace(shape, channels=1, length=sum(end.output.width for end in ends))
        elif ends:
            shape = ends[0].output
        ranker = node(recipe.ranker, key, shape) if recipe.ranker else None
        head = node(recipe.head, *((ranker.key, ranker.output) if ranker else (key, shape)))
        able = abilities(recipe.head)
        # With fewer features than cases, the features themselves are the smaller matrix.
        is_wide = has_features and shape.cases <= min(GRAM_CASES, shape.width)
        if "gram" in able and is_wide and not ranker:
            head = replace(head, fitting="gram")
        if "joint" in able and not has_features and ends and "joint" in abilities(ends[0].step):
            branches = [(*branches[0][:-1], replace(ends[0], fitting="joint"))]
        return cls(recipe, tuple(branches), ranker, head)

    def __iter__(self) -> Iterator[Node]:
        for branch in self.branches:
            yield from branch
        if self.ranker:
            yield self.ranker
        yield self.head

    @property
    def is_joint(self) -> bool:
        """Whether the last decomposer is trained together with the head."""
        return any(node.fitting == "joint" for node in self)

    def pending(
        self, cached: Collection[str], folds: Iterable[int | None]
    ) -> Iterator[tuple[Node, int]]:
        """Yield each node with how often a worker that has these cache keys must still fit it.

        Args:
            cached: the keys in the worker's cache.
            folds: the folds to validate on, or `[None]` for the final fit.
        """
        folds = list(folds)
        for nodes in filter(None, self.branches):
            needed = folds
            if self.head.fitting == "gram":
                needed = [f for f in folds if cache_key(nodes[-1].gram_key, f) not in cached]
            if needed and nodes[0].fitting == "shared":
                needed = [None]
            for node in reversed(nodes):
                if node.fitting != "joint":
                    needed = [f for f in needed if cache_key(node.key, f) not in cached]
                yield node, len(needed)
        yield from ((node, len(folds)) for node in (self.ranker, self.head) if node)


def output_of(step: Step, shape: Shape, catalog: Catalog) -> Shape:
    """Return the shape that a step's spec declares for its output."""
    spec = catalog[step.name]
    if spec.output:
        return spec.output(shape, catalog.params(step))
    return replace(shape, channels=1, length=shape.width) if spec.kind == "extractor" else shape
