"""Reads a recipe from its text, as in "(difference → rocket) + quantiles → ridge".

"->" may stand for "→". The text is parsed as a Python expression, and never evaluated.
"""

import ast
from collections.abc import Callable
from typing import get_args, get_type_hints

from automl_ts.errors import UserError, unknown
from automl_ts.pipeline.recipe import Branch, Prepare, Recipe, Step
from automl_ts.plugin.spec import HEADS, Kind, Params


def parse_recipe(text: str, kind_of: Callable[[str], Kind]) -> Recipe:
    try:
        expression = " ".join(text.replace("→", ">>").replace("->", ">>").split())
        return _recipe(ast.parse(expression, mode="eval").body, kind_of)
    except (SyntaxError, ValueError, TypeError) as error:
        reason = error.msg if isinstance(error, SyntaxError) else error
        raise UserError(f"Cannot read the recipe {text!r}: {reason}") from None


def prepare_from(params: Params) -> Prepare:
    """A `Prepare` from parameters that a user typed."""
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


def _recipe(tree: ast.expr, kind_of: Callable[[str], Kind]) -> Recipe:
    *nodes, last = _operands(tree, ast.RShift)
    head = _step(last)
    if kind_of(head.name) not in HEADS.values():
        raise ValueError(f"it ends in {head.name}, which is not a classifier or a regressor.")
    prepare, ranker = Prepare(), None
    if nodes and not isinstance(nodes[0], ast.BinOp) and _step(nodes[0]).name == "prepare":
        prepare = prepare_from(_step(nodes.pop(0)).params)
    if nodes and not isinstance(nodes[-1], ast.BinOp):
        ranker = _step(nodes.pop()) if kind_of(_step(nodes[-1]).name) == "ranker" else None
    if len(nodes) == 1:
        chains = [_operands(node, ast.RShift) for node in _operands(nodes[0], ast.Add)]
    else:
        chains = [nodes]
    branches = tuple(_branch([_step(node) for node in chain], kind_of) for chain in chains)
    return Recipe(branches, head, ranker, prepare)


def _branch(steps: list[Step], kind_of: Callable[[str], Kind]) -> Branch:
    extractor = steps.pop() if steps and kind_of(steps[-1].name) == "extractor" else None
    for step in steps:
        if kind_of(step.name) != "decomposer":
            raise ValueError(f"the {kind_of(step.name)} {step.name} is in a decomposer's place.")
    return Branch(tuple(steps), extractor)


def _operands(node: ast.expr, operator: type[ast.operator]) -> list[ast.expr]:
    if isinstance(node, ast.BinOp) and isinstance(node.op, operator):
        return _operands(node.left, operator) + _operands(node.right, operator)
    return [node]


def _step(node: ast.expr) -> Step:
    match node:
        case ast.Name(id=name):
            return Step(name)
        case ast.Call(func=ast.Name(id=name), args=[], keywords=keywords):
            return Step(name, {str(k.arg): _value(k.value) for k in keywords})
    raise ValueError(
        f"{ast.unparse(node)!r} is not a step. Write name or name(param=value), "
        "and put each joined branch in brackets."
    )


def _value(node: ast.expr) -> object:
    """A literal; a bare word is text, so that kernel=cauchy needs no quotes."""
    return node.id if isinstance(node, ast.Name) else ast.literal_eval(node)
