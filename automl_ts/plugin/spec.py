"""The light description of a component, which can be listed without importing it."""

import json
import keyword
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from pkgutil import resolve_name
from typing import Any, Literal, TypeAlias, get_args

from automl_ts.plugin.dimensions import Choice, Dimension, from_optuna

Kind: TypeAlias = Literal["decomposer", "extractor", "ranker", "classifier", "regressor"]
KINDS: tuple[Kind, ...] = get_args(Kind)
TaskName: TypeAlias = Literal["classification", "regression"]
TASKS: tuple[TaskName, ...] = get_args(TaskName)
HEADS: Mapping[TaskName, Kind] = {"classification": "classifier", "regression": "regressor"}
"""The kind of component that ends a recipe."""
Params: TypeAlias = Mapping[str, Any]


@dataclass(frozen=True)
class Shape:
    """The size of a step's input. Features are one channel, as long as their number.

    A numeric target counts as one class.
    """

    cases: int
    channels: int
    length: int
    classes: int

    @property
    def width(self) -> int:
        """Values per case."""
        return self.channels * self.length

    @property
    def size(self) -> int:
        return self.cases * self.width


@dataclass(frozen=True)
class Effort:
    """A whole-number parameter that may be lowered, down to `least`, to meet a budget."""

    param: str
    least: int


@dataclass(frozen=True)
class Method:
    """A step in a paper's `words`, such as "PLS with 8 components", and the `works` to cite."""

    words: str
    works: tuple[str, ...] = ()


@dataclass(frozen=True)
class Spec:
    """A component, as its plugin declares it. Only the first four fields are required.

    Attributes:
        name: what recipes, `--only` and model files call it.
        kind: its place in a recipe.
        description: one line.
        target: the scikit-learn estimator, as "module:Class" or as the class itself.
        space: the parameters to search, each as a `Float`, `Int`, `Choice` or Optuna distribution.
            `params` should hold their defaults.
        params: constructor arguments for wherever a recipe gives none.
        takes: for a classifier or regressor, whether it is fed "features" or "series".
        tasks: for a decomposer, extractor or ranker, which of "classification" and "regression"
            it serves. By default that is both if it is `shareable`, and else classification.
        min_length: the shortest series that it accepts.
        cost: rough seconds on one core to fit on a shape and then transform or predict it.
            Both this and `output` receive `params`, overlaid with the recipe's.
        output: the shape that it gives for a shape that it takes.
        warm_up: rough seconds of importing and compiling on first use.
        effort: the parameter to lower when time or memory is short. `params` holds its default.
        shareable: a decomposer or extractor ignores labels, so its `fit` is given none.
        fit_once: on large data, one fit on all cases may serve every fold. Set it only if it learns
            nothing from the values, or if you have measured that this changes no validation score.
            It must be `shareable`, or else a `Traceable` extractor.
        local: each value that it gives comes from one stretch of the axis, which its `origins`
            name. `--max-variables` draws only such decomposers and extractors.
        preset: another component with some parameters fixed; searched only when named.
        standard: for a regressor that is its field's usual method, the name under which the report
            compares the model with it.
        trusted: the full names of the types that its fitted state may hold in a model file, beyond
            plain data, scikit-learn's estimators and the objects in `params`.
        method: words a fitted one, with its actual settings, for a paper's methods section. By
            default that is its name and parameters.
        plugin: the distribution that provides it. The registry fills this in.
    """

    name: str
    kind: Kind
    description: str
    target: str | type
    _: KW_ONLY
    space: Mapping[str, Any] = field(default_factory=dict)
    params: Params = field(default_factory=dict)
    takes: Literal["features", "series"] = "features"
    tasks: Sequence[TaskName] | None = None
    min_length: int = 1
    cost: Callable[[Shape, Params], float] | None = None
    output: Callable[[Shape, Params], Shape] | None = None
    warm_up: float = 0.0
    effort: Effort | None = None
    shareable: bool = False
    fit_once: bool = False
    local: bool = False
    preset: bool = False
    standard: str = ""
    trusted: Sequence[str] = ()
    method: Callable[[Any], Method] | None = None
    plugin: str = ""

    def __post_init__(self) -> None:
        vars(self)["space"] = {name: from_optuna(values) for name, values in self.space.items()}
        if problem := self._problem():
            raise ValueError(f"The spec of {self.name!r} is wrong: {problem}.")

    @property
    def is_head(self) -> bool:
        """Whether this is a classifier or a regressor."""
        return self.kind in HEADS.values()

    @property
    def sees_labels(self) -> bool:
        return not (self.shareable and self.kind in ("decomposer", "extractor"))

    @property
    def is_network(self) -> bool:
        """Whether this is a head of series, whose recipe has no extractor or ranker."""
        return self.is_head and self.takes == "series"

    def serves(self, task: TaskName) -> bool:
        if self.is_head:
            return self.kind == HEADS[task]
        if self.tasks is None:
            return task == "classification" or not self.sees_labels
        return task in self.tasks

    def load(self) -> Any:
        """Import the estimator's class."""
        return resolve_name(self.target) if isinstance(self.target, str) else self.target

    def _problem(self) -> str | None:
        if not self.name.isidentifier() or keyword.iskeyword(self.name):
            return "a name must be a Python identifier, such as my_method"
        if self.name in (
            "prepare",
            "scale",
            "columns",
            "covariates",
            "correction",
            "log_scale",
            "none",
        ):
            return "that name is reserved"
        if self.fit_once and self.sees_labels and self.kind != "extractor":
            return "only an extractor or a shareable decomposer can be fitted once for all folds"
        if self.kind not in KINDS:
            return f"its kind is {self.kind!r}, not one of {', '.join(KINDS)}"
        if isinstance(self.target, str) and ":" not in self.target:
            return f"its target is {self.target!r}, not of the form 'module:Class'"
        if self.takes not in ("features", "series"):
            return f"it takes {self.takes!r}, not 'features' or 'series'"
        if self.tasks is not None and self.is_head:
            return f"a {self.kind}'s task follows from its kind, so it takes no tasks"
        if self.tasks is not None and not (self.tasks and set(self.tasks) <= set(TASKS)):
            return f"its tasks are {self.tasks!r}, not a list from {', '.join(TASKS)}"
        if self.effort and self.effort.param not in self.params:
            return f"params must hold the default of its effort, {self.effort.param!r}"
        for name, dimension in self.space.items():
            if not isinstance(dimension, Dimension):
                return f"space[{name!r}] is {dimension!r}, not a Float, Int, Choice or distribution"
        try:
            json.dumps([list(d.values) for d in self.space.values() if isinstance(d, Choice)])
        except TypeError as error:
            return f"a Choice must hold plain data ({error})"
        return None
