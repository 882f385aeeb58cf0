"""A recipe, compiled into stages. The fitter follows them, and the cost model prices them."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from typing import Literal, Self, TypeAlias

from automl_ts.pipeline.recipe import Recipe, Step
from automl_ts.plugin import Shape, Spec
from automl_ts.plugin.catalog import Catalog
from automl_ts.plugin.protocols import JointDecomposer, JointNetwork, Traceable
from automl_ts.validation import Task

GRAM_CASES = 2000
"""Past this many cases, a Gram matrix costs more than it saves."""

Ability: TypeAlias = Literal["traceable", "gram", "joint"]
Fitting: TypeAlias = Literal["shared", "traced", "joint", "gram", "per_fold"]


def abilities_of(spec: Spec, task: Task) -> frozenset[Ability]:
    """This imports the component, so workers call it, and tell the scheduler what they found."""
    protocols: dict[Ability, type | tuple[type, ...]] = {
        "traceable": Traceable,
        "gram": task.gram_protocol,
        "joint": (JointDecomposer, JointNetwork),
    }
    return frozenset(name for name, kind in protocols.items() if issubclass(spec.load(), kind))


@dataclass(frozen=True)
class Node:
    """A step in its place in a recipe.

    Attributes:
        key: names it with all that comes before it. A worker caches its final fit under this.
        shape, output: what it takes and gives, as its spec declares.
        fitting: how it is validated.
            "shared": neither it nor what precedes it sees labels, so one fit serves all folds.
            "traced": fitted once; each fold drops the features that owe to its other cases.
            "joint": trained in each fold as the first layers of the head.
            "gram": a head that works from its branches' cached Gram matrices.
            "per_fold": fitted anew in each fold.
    """

    step: Step
    spec: Spec
    key: str
    shape: Shape
    output: Shape
    fitting: Fitting = "per_fold"


@dataclass(frozen=True)
class StageGraph:
    """The nodes of each branch, which join in the ranker if there is one, and in the head."""

    recipe: Recipe
    branches: tuple[tuple[Node, ...], ...]
    ranker: Node | None
    head: Node

    @classmethod
    def of(
        cls,
        recipe: Recipe,
        catalog: Catalog,
        shape: Shape,
        abilities: Callable[[Step], Collection[Ability]] = lambda step: (),
    ) -> Self:
        """The graph for prepared cases of this `shape`. Without `abilities`, none has any."""

        def node(step: Step, after: str, shape: Shape) -> Node:
            spec = catalog[step.name]
            return Node(step, spec, f"{after} → {step}", shape, output_of(step, shape, catalog))

        shape = replace(shape, length=recipe.prepare.window or shape.length)

        def branch(steps: tuple[Step, ...]) -> Iterator[Node]:
            key, given, is_shared = str(recipe.prepare), shape, True
            for step in steps:
                last = node(step, key, given)
                if is_shared and last.spec.shareable:
                    last = replace(last, fitting="shared")
                elif is_shared and last.spec.kind == "extractor" and "traceable" in abilities(step):
                    last = replace(last, fitting="traced")
                key, given, is_shared = last.key, last.output, last.fitting == "shared"
                yield last

        branches = [tuple(branch(each.steps)) for each in recipe.branches]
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
        if "gram" in able and has_features and not ranker and shape.cases <= GRAM_CASES:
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
        return any(node.fitting == "joint" for node in self)


def output_of(step: Step, shape: Shape, catalog: Catalog) -> Shape:
    """The shape that a step declares it gives."""
    spec = catalog[step.name]
    if spec.output:
        return spec.output(shape, catalog.params(step))
    return replace(shape, channels=1, length=shape.width) if spec.kind == "extractor" else shape
