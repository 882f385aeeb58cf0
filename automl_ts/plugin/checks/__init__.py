"""Checks that a component behaves as the engine assumes, over samples of its search space."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from automl_ts.errors import unknown
from automl_ts.pipeline.recipe import Step
from automl_ts.plugin import Choice, Dimension, Int, Params, Spec
from automl_ts.plugin.catalog import Catalog
from automl_ts.plugin.checks import abilities, basics
from automl_ts.plugin.checks.subject import Check, Fault, Subject
from automl_ts.plugin.spec import TASKS

__all__ = ["CHECKS", "Failure", "check_component", "select"]

# Nothing else can be tried while one of these fails.
_PRECONDITIONS = (basics.construction, basics.shapes)
CHECKS: tuple[Check, ...] = (
    *_PRECONDITIONS,
    basics.finite_output,
    basics.awkward_data,
    basics.determinism,
    basics.input_unchanged,
    basics.batch_independence,
    basics.thread_independence,
    abilities.declarations,
    abilities.shareable,
    abilities.gram_shortcut,
    abilities.traceable,
    abilities.origins,
    abilities.pickling,
    abilities.model_file,
)
_MOST_SAMPLES = 12


@dataclass(frozen=True)
class Failure:
    """A check that a component failed, with the first parameters that showed it."""

    check: str
    step: Step
    problem: str
    remedy: str

    def __str__(self) -> str:
        return f"{self.step} fails {self.check}: {self.problem}\n    {self.remedy}"


def select(catalog: Catalog, name: str) -> list[Spec]:
    """The component of that name, or all of a distribution's."""
    if specs := [spec for spec in catalog.values() if name in (spec.name, spec.plugin)]:
        return specs
    raise unknown("component or plugin", name, {*catalog, *(s.plugin for s in catalog.values())})


def check_component(spec: Spec) -> list[Failure]:
    """The checks that fail, each at most once."""
    failures: dict[Check, Failure] = {}
    for subject in _subjects(spec):
        for check in CHECKS:
            if check not in failures and (problem := _problem(check, subject)):
                if subject.task == "regression" and not spec.is_head:
                    problem += " The target was a number."
                failures[check] = Failure(check.name, subject.step, problem, check.remedy)
            if check in failures and check in _PRECONDITIONS:
                break
    return list(failures.values())


def _subjects(spec: Spec) -> Iterator[Subject]:
    """Each sample of the parameters, in each task whose targets the component sees."""
    tasks = [task for task in TASKS if spec.serves(task)]
    for task in tasks if spec.sees_labels else tasks[:1]:
        for place, params in enumerate(_samples(spec)):
            yield Subject(spec, Step(spec.name, params), place == 0, task)


def _problem(check: Check, subject: Subject) -> str | None:
    try:
        check.run(subject)
    except Fault as fault:
        return str(fault)
    except Exception as error:
        return f"It raised {type(error).__name__}: {error}"
    return None


def _samples(spec: Spec) -> Iterator[Params]:
    """The defaults; then every choice, and both ends of every range. All at the least effort."""
    least = {spec.effort.param: spec.effort.least} if spec.effort else {}
    yield least
    uses = dict.fromkeys(spec.space, 0)
    random = np.random.default_rng(0)
    seen: list[Params] = [least]
    for _ in range(_MOST_SAMPLES):
        if all(uses[name] >= len(_landmarks(d)) for name, d in spec.space.items()):
            return
        params: dict[str, object] = {}
        for name, dimension in spec.space.items():
            if dimension.applies({**spec.params, **params}):
                params[name] = _value(dimension, uses[name], random)
                uses[name] += 1
        if (sample := {**params, **least}) not in seen:
            seen.append(sample)
            yield sample


def _landmarks(dimension: Dimension) -> list[Any]:
    if isinstance(dimension, Choice):
        return list(dimension.values)
    return [dimension.low, dimension.high]


def _value(dimension: Dimension, turn: int, random: np.random.Generator) -> object:
    landmarks = _landmarks(dimension)
    if isinstance(dimension, Choice):
        return landmarks[turn % len(landmarks)]
    value = landmarks[turn] if turn < 2 else random.uniform(dimension.low, dimension.high)
    return round(value) if isinstance(dimension, Int) else float(value)
