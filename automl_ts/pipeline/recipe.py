"""Recipes, and the notation in which they are written.

A recipe is plain data: the names of components, with their parameters. It has this form:

    prepare → branch + branch + ... → ranker → head        branch = decomposer... → extractor

An example is "(difference → rocket) + quantiles → ridge". "->" may stand for "→". The text is
parsed as a Python expression, and is never evaluated.
"""

import ast
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal, Self, get_args, get_type_hints

from automl_ts.errors import UserError, unknown
from automl_ts.plugin.catalog import Catalog
from automl_ts.plugin.catalog import Step as Step


@dataclass(frozen=True)
class Prepare:
    """The first step of a recipe, which turns the training cases into one array.

    Attributes:
        length: whether to "stretch" every case to one length, or to "pad" the short ones.
        normalise: "channels" standardises each channel by its training mean and spread. "cases"
            standardises each series by its own. "none" keeps the zero and only removes the units.
        cases: train on at most this many cases. The scheduler sets it on large data.
        window: keep only this many rows of each window of a log.
        copies: train also on this many copies of each training case. Three-axis sensors are turned
            a little in them, and any other signal is warped along its axis.
        target: whether the head learns a number on the "linear" scale, or its "log".
    """

    length: Literal["stretch", "pad"] = "stretch"
    normalise: Literal["channels", "cases", "none"] = "channels"
    cases: int | None = None
    window: int | None = None
    copies: int | None = None
    target: Literal["linear", "log"] = "linear"

    def __str__(self) -> str:
        changed = {k: v for k, v in vars(self).items() if v != getattr(Prepare, k)}
        return str(Step("prepare", changed))


@dataclass(frozen=True)
class Branch:
    """Any number of decomposers, followed by an extractor. A network's branch has no extractor."""

    decomposers: tuple[Step, ...] = ()
    extractor: Step | None = None

    @property
    def steps(self) -> tuple[Step, ...]:
        """The decomposers and the extractor, in order."""
        return self.decomposers + ((self.extractor,) if self.extractor else ())

    def __str__(self) -> str:
        return " → ".join(map(str, self.steps))


@dataclass(frozen=True)
class Recipe:
    """The steps from a raw case to an answer. `str(recipe)` is the text that `parse_recipe` reads.

    Attributes:
        branches: the chains of steps whose features are joined.
        head: the classifier or regressor that gives the answer.
        ranker: the step that selects among the joined features, if any.
        prepare: how the cases become one array.
        covariates: the weight of the covariates, which are joined as one more branch. At 1 they
            vary as much as any other branch does, and at 0 they are not used.
    """

    branches: tuple[Branch, ...]
    head: Step
    ranker: Step | None = None
    prepare: Prepare = field(default_factory=Prepare)
    covariates: float = 0.0

    def steps(self) -> Iterator[Step]:
        """Yield the step of each component, from the first branch to the head."""
        for branch in self.branches:
            yield from branch.steps
        if self.ranker:
            yield self.ranker
        yield self.head

    @property
    def names(self) -> set[str]:
        """The names of the components that the recipe uses."""
        return {step.name for step in self.steps()}

    def map_steps(self, change: Callable[[Step], Step]) -> Self:
        """Return the recipe with `change` applied to every step, in the order of `steps`."""
        branches = tuple(
            Branch(tuple(map(change, b.decomposers)), b.extractor and change(b.extractor))
            for b in self.branches
        )
        ranker = self.ranker and change(self.ranker)
        return replace(self, branches=branches, ranker=ranker, head=change(self.head))

    def __str__(self) -> str:
        is_joined = len(self.branches) > 1 or self.covariates
        branches = [f"({b})" if is_joined and b.decomposers else str(b) for b in self.branches]
        if self.covariates:
            branches.append(f"covariates(weight={self.covariates!r})")
        prepare = self.prepare if self.prepare != Prepare() else None
        parts = [prepare, " + ".join(branches), self.ranker, self.head]
        return " → ".join(str(part) for part in parts if part)

    def to_json(self) -> dict[str, Any]:
        """Return the recipe as nested dictionaries."""
        return asdict(self)

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        """Return the recipe that `to_json` described."""
        branches = tuple(
            Branch(
                tuple(Step(**step) for step in branch["decomposers"]),
                branch["extractor"] and Step(**branch["extractor"]),
            )
            for branch in data["branches"]
        )
        ranker = data["ranker"] and Step(**data["ranker"])
        head, prepare = Step(**data["head"]), Prepare(**data["prepare"])
        return cls(branches, head, ranker, prepare, data.get("covariates", 0.0))


def parse_recipe(text: str, catalog: Catalog) -> Recipe:
    """Read a recipe from its notation, and check that its steps fit together.

    Args:
        text: the recipe, such as "difference → rocket(features=840) → ridge".
        catalog: the components that the recipe may name.

    Raises:
        UserError: if the text is not a recipe of those components.
    """
    try:
        expression = " ".join(text.replace("→", ">>").replace("->", ">>").split())
        recipe = _read_recipe(ast.parse(expression, mode="eval").body, catalog)
    except (SyntaxError, ValueError, TypeError) as error:
        reason = error.msg if isinstance(error, SyntaxError) else error
        raise UserError(f"Cannot read the recipe {text!r}: {reason}") from None
    name, extractors = recipe.head.name, [branch.extractor for branch in recipe.branches]
    if not catalog[name].is_network:
        if not (extractors and all(extractors)):
            raise UserError(f"In {text!r}, {name} takes features: add an extractor before it.")
    elif extractors != [None] or recipe.ranker or recipe.covariates:
        raise UserError(f"In {text!r}, {name} takes series: only decomposers can precede it.")
    return recipe


def prepare_from(params: Mapping[str, Any]) -> Prepare:
    """Check the parameters that a user gave for `prepare`, and return that step."""
    types = get_type_hints(Prepare)
    for name, value in params.items():
        if name not in types:
            raise unknown("prepare parameter", name, types)
        if name in ("cases", "window", "copies"):
            least = 1 if name == "copies" else 2
            if value is not None and not (isinstance(value, int) and value >= least):
                raise UserError(
                    f"prepare's {name} must be a whole number from {least}, not {value!r}."
                )
        elif value not in get_args(types[name]):
            raise unknown(f"way to prepare {name}", str(value), get_args(types[name]))
    return Prepare(**params)


def _read_recipe(tree: ast.expr, catalog: Catalog) -> Recipe:
    *nodes, last = _operands(tree, ast.RShift)
    head, prepare, ranker, covariates = _read_step(last), Prepare(), None, 0.0
    if not catalog.find(head.name).is_head:
        raise ValueError(f"it ends in {head.name}, which is not a classifier or a regressor.")
    if nodes and _name_of(nodes[0]) == "prepare":
        prepare = prepare_from(_read_step(nodes.pop(0)).params)
    if nodes and _name_of(nodes[-1]) in [spec.name for spec in catalog.of_kind("ranker")]:
        ranker = _read_step(nodes.pop())
    chains = [nodes]
    if len(nodes) == 1:
        chains = [_operands(node, ast.RShift) for node in _operands(nodes[0], ast.Add)]
    branches = []
    for steps in ([_read_step(node) for node in chain] for chain in chains):
        if [step.name for step in steps] == ["covariates"]:
            covariates = _read_weight(steps[0])
        else:
            branches.append(_read_branch(steps, catalog))
    return Recipe(tuple(branches), head, ranker, prepare, covariates)


def _read_branch(steps: list[Step], catalog: Catalog) -> Branch:
    extractor = steps.pop() if steps and catalog.find(steps[-1].name).kind == "extractor" else None
    for step in steps:
        if (kind := catalog.find(step.name).kind) != "decomposer":
            raise ValueError(f"the {kind} {step.name} is in a decomposer's place.")
    return Branch(tuple(steps), extractor)


def _read_weight(covariates: Step) -> float:
    weight = covariates.params.get("weight", 1.0)
    if covariates.params.keys() - {"weight"} or not 0 <= weight < math.inf:
        raise ValueError("covariates takes only a weight of 0 or more, as in covariates(weight=2).")
    return float(weight)


def _read_step(node: ast.expr) -> Step:
    match node:
        case ast.Name(id=name):
            return Step(name)
        case ast.Call(func=ast.Name(id=name), args=[], keywords=keywords):
            return Step(name, {str(k.arg): _read_value(k.value) for k in keywords})
    raise ValueError(
        f"{ast.unparse(node)!r} is not a step. Write name or name(param=value), "
        "and put each joined branch in brackets."
    )


def _read_value(node: ast.expr) -> object:
    """Return a literal's value. A bare word is text, so that kernel=cauchy needs no quotes."""
    return node.id if isinstance(node, ast.Name) else ast.literal_eval(node)


def _name_of(node: ast.expr) -> str | None:
    """Return the name of a single step, or None for steps that are joined."""
    return None if isinstance(node, ast.BinOp) else _read_step(node).name


def _operands(node: ast.expr, operator: type[ast.operator]) -> list[ast.expr]:
    if isinstance(node, ast.BinOp) and isinstance(node.op, operator):
        return _operands(node.left, operator) + _operands(node.right, operator)
    return [node]
