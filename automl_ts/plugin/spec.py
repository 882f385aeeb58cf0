"""A component's `Spec`, by which it can be listed and scheduled without being imported."""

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

BUILT_IN = "automl-ts"
UNPACKAGED = "(unpackaged)"
"""The `plugin` of a component that was passed in, and not installed."""
OBJECT = "<object {}>"
"""How a recipe writes a scikit-learn estimator's setting that is an object, such as a kernel."""
_RESERVED = ("prepare", "scale", "columns", "covariates", "correction", "log_scale", "none")


@dataclass(frozen=True)
class Shape:
    """The size of a step's input or output.

    Features count as one channel, whose length is their number. A numeric target is one class.
    """

    cases: int
    channels: int
    length: int
    classes: int

    @property
    def width(self) -> int:
        """The number of values in one case."""
        return self.channels * self.length

    @property
    def size(self) -> int:
        """The number of values in all cases."""
        return self.cases * self.width


@dataclass(frozen=True)
class Effort:
    """A whole-number parameter that may be lowered, down to `least`, to meet a budget."""

    param: str
    least: int


@dataclass(frozen=True)
class Method:
    """A fitted step, as a paper's methods section describes it.

    Attributes:
        words: a phrase such as "PLS with 8 components".
        works: the references to cite for it.
    """

    words: str
    works: tuple[str, ...] = ()


@dataclass(frozen=True)
class Spec:
    """A component, as its plugin declares it. Only the first four arguments are required.

    Args:
        name: what recipes, `--only` and model files call it.
        kind: "decomposer", "extractor", "ranker", "classifier" or "regressor".
        description: one line, for `automl-ts plugins`.
        target: the estimator's class. As the text "module:Class", it is imported only when used.
        space: the parameters to search, each as a `Float`, `Int`, `Choice` or Optuna distribution.
            `params` should hold their defaults.
        params: the constructor's arguments, unless a recipe gives others.
        takes: whether a classifier or regressor is given "features" or "series".
        tasks: whether a decomposer, extractor or ranker serves "classification", "regression" or
            both. The default is both if it is `shareable`, and otherwise classification.
        min_length: the shortest series that it accepts.
        cost: a function of its input's `Shape` and its parameters. It returns the rough seconds
            that one core takes to fit it and then to transform or predict.
        output: a function of the same arguments, which returns the `Shape` of its output.
        warm_up: the rough seconds of importing and compiling on first use.
        effort: the parameter to lower when time or memory is short. `params` holds its default.
        shareable: whether a decomposer or extractor ignores labels, so that `fit` is given none.
        fit_once: on large data, one fit on all cases may serve every fold. Set it only if it learns
            nothing from the values, or if you have measured that this changes no validation score.
            It must be `shareable`, or else a `Traceable` extractor.
        local: whether each output comes from one stretch of the axis, which its `origins` name.
            `--max-variables` uses only such decomposers and extractors.
        preset: whether it is searched only when it is named, by the user or in a portfolio. That
            suits another component with some parameters fixed, or one for a special kind of data.
        standard: for a regressor that is its field's usual method, the name under which the report
            compares the model with it.
        trusted: the full names of the types that its fitted state may hold in a model file, beyond
            plain data, scikit-learn's estimators and the objects in `params`.
        method: a function from the fitted estimator to a `Method`, which describes it in the
            exported methods section. The default gives its name and its parameters.
        plugin: the distribution that provides it. The registry fills this in.

    >>> Spec("lda", "classifier", "LDA", "sklearn.discriminant_analysis:LinearDiscriminantAnalysis",
    ...      params={"solver": "lsqr"}).serves("regression")
    False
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
        """Whether its `fit` is given the targets."""
        return not (self.shareable and self.kind in ("decomposer", "extractor"))

    @property
    def is_network(self) -> bool:
        """Whether this is a head that takes series, so its recipe has no extractor or ranker."""
        return self.is_head and self.takes == "series"

    @property
    def spelt_params(self) -> dict[str, Any]:
        """The defaults that every recipe writes out. A declared component has none."""
        return {}

    def serves(self, task: TaskName) -> bool:
        """Return whether the component can be used for a task."""
        if self.is_head:
            return self.kind == HEADS[task]
        if self.tasks is None:
            return task == "classification" or not self.sees_labels
        return task in self.tasks

    def load(self) -> Any:
        """Import and return the estimator's class."""
        return resolve_name(self.target) if isinstance(self.target, str) else self.target

    def _problem(self) -> str | None:
        if not self.name.isidentifier() or keyword.iskeyword(self.name):
            return "a name must be a Python identifier, such as my_method"
        if self.name in _RESERVED:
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


def stands_for_object(value: object) -> bool:
    """Return whether a parameter's value in a recipe is text that stands for an object."""
    return isinstance(value, str) and value.startswith(OBJECT.partition("{}")[0])
