"""A recipe compiled into a graph of stages, which the fitter follows and the scheduler prices."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Literal, Self, TypeAlias

from automl_ts.pipeline.problem import Problem
from automl_ts.pipeline.recipe import Prepare, Recipe, Step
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
        is_shared: whether one fit of the step serves all folds.
    """

    step: Step
    spec: Spec
    key: str
    shape: Shape
    output: Shape
    is_shared: bool

    @property
    def gram_key(self) -> str:
        """The name of the Gram matrix of this step's features."""
        return f"{self.key} → gram"


@dataclass(frozen=True)
class StageGraph:
    """The nodes of a recipe. Its branches join in the ranker, if it has one, and in the head.

    Attributes:
        joint: the last decomposer, if it is trained as the first layers of the head. Its branch
            then ends before it.
        from_gram: whether the head is validated from the Gram matrices of the branches.
    """

    recipe: Recipe
    branches: list[list[Node]]
    joint: Node | None
    ranker: Node | None
    head: Node
    from_gram: bool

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
        shape, branches = replace(shape, length=recipe.prepare.window or shape.length), []
        for branch in recipe.branches:
            fits_once = branch.extractor and all(catalog[s.name].fit_once for s in branch.steps)
            is_shared = bool(may_share and fits_once)
            key = first_key(recipe.prepare, is_shared)
            branches.append(_chain(branch.steps, key, shape, catalog, is_shared=is_shared))
        ends = [nodes[-1] for nodes in branches if nodes]
        has_features = recipe.branches[0].extractor is not None
        if has_features:
            shape = replace(shape, channels=1, length=sum(end.output.width for end in ends))
        elif ends:
            shape = ends[0].output
        key, able = " + ".join(end.key for end in ends), abilities(recipe.head)
        *rankers, head = _chain(filter(None, [recipe.ranker, recipe.head]), key, shape, catalog)
        # With fewer features than cases, the features themselves are the smaller matrix.
        is_wide = has_features and shape.cases <= min(GRAM_CASES, shape.width)
        from_gram = "gram" in able and is_wide and not rankers
        may_join = "joint" in able and not has_features and ends
        joint = branches[0].pop() if may_join and "joint" in abilities(ends[0].step) else None
        return cls(recipe, branches, joint, rankers[0] if rankers else None, head, from_gram)

    def __iter__(self) -> Iterator[Node]:
        for branch in self.branches:
            yield from branch
        yield from filter(None, (self.joint, self.ranker, self.head))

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
            if self.from_gram:
                needed = [f for f in folds if cache_key(nodes[-1].gram_key, f) not in cached]
            if needed and nodes[0].is_shared:
                needed = [None]
            for node in reversed(nodes):
                needed = [f for f in needed if cache_key(node.key, f) not in cached]
                yield node, len(needed)
        yield from ((node, len(folds)) for node in (self.joint, self.ranker, self.head) if node)


def output_of(step: Step, shape: Shape, catalog: Catalog) -> Shape:
    """Return the shape that a step's spec declares for its output."""
    spec = catalog[step.name]
    if spec.output:
        return spec.output(shape, catalog.params(step))
    return replace(shape, channels=1, length=shape.width) if spec.kind == "extractor" else shape


def _chain(
    steps: Iterable[Step], key: str, shape: Shape, catalog: Catalog, *, is_shared: bool = False
) -> list[Node]:
    """Return the nodes of steps that follow each other, after an input of this key and shape."""
    nodes = []
    for step in steps:
        key, output = f"{key} → {step}", output_of(step, shape, catalog)
        nodes.append(Node(step, catalog[step.name], key, shape, output, is_shared))
        shape = output
    return nodes
