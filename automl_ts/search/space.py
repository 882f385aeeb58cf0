"""The search space: which recipes a search may try, and how each maps to Optuna's parameters."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, Self, TypeAlias

import cloudpickle
import optuna

from automl_ts.errors import UserError, notify, unknown
from automl_ts.pipeline.graph import StageGraph
from automl_ts.pipeline.problem import Problem
from automl_ts.pipeline.recipe import Branch, Prepare, Recipe, Step, parse_recipe, prepare_from
from automl_ts.plugin import KINDS, Choice, Dimension, Int, Kind, Spec
from automl_ts.plugin.catalog import Catalog
from automl_ts.plugin.registry import Registry, as_spec
from automl_ts.plugin.spec import HEADS, TaskName
from automl_ts.search.parameters import Draw, Recorder, Suggester
from automl_ts.search.scope import Scope

Stage: TypeAlias = Sequence[object] | object

COPIES = 3
"""How many warped copies of each training case an augmented recipe adds."""
COVARIATE_WEIGHTS = (0.0, 0.3, 1.0, 3.0)
NOT_ALLOWED = "conflicts with the other options, or needs longer series"
_FEW_CASES = 110
_NONE = "none"
_SPACE_OPTIONS = ("only", "exclude", "params", "optional", "tune", "max_variables")
# The default space is as wide and as deep as the portfolio's largest recipes.
_BRANCH_PREFIXES = ("", "second.", "third.", "fourth.", "fifth.", "sixth.")
_LONGEST_CHAIN = 2


class Space:
    """The recipes that a search may try, with the ranges of their parameters.

    `suggest(trial)` gives the recipe for an Optuna trial, and `params(recipe)` undoes that.

    A stage that is left out is searched over every installed component. With no arguments, the
    space holds every recipe of the built-in portfolio. In place of a name, a stage may list a
    `Spec` or a scikit-learn estimator.

    Args:
        decomposer: the names of the decomposers to choose from. None among them allows a recipe
            without one.
        extractor: the names of the extractors.
        ranker: the names of the rankers. None among them allows a recipe without one.
        head: the names of the classifiers or regressors. A network takes the series themselves,
            so its recipes have no extractor or ranker.
        params: for each "component.parameter", a fixed value or an Optuna distribution.
            "prepare" counts as a component.
        exclude: the names of components to leave out.
        tune: whether the other parameters are searched in the ranges that their components
            declare. Otherwise they keep their defaults.
        max_variables: the most points or bands that a recipe may keep.
        task: "classification" or "regression". By default it follows from `head`, and
            `Objective` and the estimators take it from their data.
        plugins: extra components, as for `AutoClassifier`.

    >>> import optuna
    >>> C = optuna.distributions.FloatDistribution(0.1, 100, log=True)
    >>> space = Space(decomposer=[None], extractor=["flatten"], ranker=[None], head=["svm"],
    ...               params={"svm.C": C}, tune=False)
    >>> space.params("flatten → svm(C=3)")
    {'classifier': 'svm', 'svm.C': 3, 'decomposer': 'none', 'extractor': 'flatten', \
'ranker': 'none'}
    >>> print(space.suggest(optuna.trial.FixedTrial(_)))
    flatten → svm(C=3)
    """

    def __init__(
        self,
        *,
        decomposer: Stage = None,
        extractor: Stage = None,
        ranker: Stage = None,
        head: Stage = None,
        params: Mapping[str, Any] | None = None,
        exclude: str | Sequence[str] = (),
        tune: bool = True,
        max_variables: int | None = None,
        task: TaskName | None = None,
        plugins: Iterable[object] = (),
    ) -> None:
        stages = {"decomposer": decomposer, "extractor": extractor, "ranker": ranker, "head": head}
        listed = {
            stage: list(given) if isinstance(given, list | tuple) else [given]
            for stage, given in stages.items()
            if given is not None
        }
        self.plugins = (*plugins, *(i for items in listed.values() for i in items if as_spec(i)))
        catalog = Registry(self.plugins).catalog
        options = _stage_options(listed, Scope.of(exclude=exclude).exclude, catalog)
        nested: dict[str, dict[str, Any]] = {}
        for key, value in (params or {}).items():
            component, dot, param = key.partition(".")
            if not dot:
                raise UserError(f"Name a parameter with its component, as in svm.C, not {key!r}.")
            nested.setdefault(component, {})[param] = value
        scope = Scope(**options, params=nested, tune=tune, max_variables=max_variables)
        if task not in (None, *HEADS):
            raise unknown("task", str(task), HEADS)
        has_regressor = any(catalog[name].kind == "regressor" for name in scope.only)
        self._build(scope, catalog, task or ("regression" if has_regressor else "classification"))

    @classmethod
    def of(cls, scope: Scope, catalog: Catalog, problem: Problem) -> Self:
        """Return the space of a search's options, without what does not suit the problem."""
        space = cls.__new__(cls)
        space.plugins = ()
        space._build(scope, catalog, problem.task.name, problem)
        return space

    def _build(
        self, scope: Scope, catalog: Catalog, task: TaskName, problem: Problem | None = None
    ) -> None:
        scope.check(catalog)
        self.given = scope
        self.scope = _within_max_variables(scope, catalog, task)
        self.catalog, self.task, self.head, self.problem = catalog, task, HEADS[task], problem
        self._named_kinds = {catalog[name].kind for name in self.scope.only}
        self.required = {kind for kind in self._named_kinds if kind not in self.scope.optional}
        self.skipped = {
            spec.name: f"needs {spec.min_length} points, and the data has {problem.shape.length}"
            for spec in catalog.values()
            if problem and spec.min_length > problem.shape.length and self._is_wanted(spec)
        }
        self.choices = {kind: self._choices(kind) for kind in KINDS}
        if not self.choices["extractor"]:
            self.choices[self.head] = [spec for spec in self.choices[self.head] if spec.is_network]
        self.named = [self._completed(parse_recipe(text, catalog)) for text in scope.named]
        self._check()

    def suggest(self, trial: optuna.trial.BaseTrial) -> Recipe:
        """Return the recipe that an Optuna trial's sampler suggests.

        The recipe's text is recorded in `trial.user_attrs["recipe"]`. The values of an enqueued
        trial are used as they are, even if they lie outside the space.

        Args:
            trial: a trial from `study.optimize` or `study.ask`.
        """
        suggester = Suggester(trial)
        recipe = self._compose(suggester.given, suggester)
        for step in recipe.steps():
            self.catalog.check(step)
        if unused := sorted(suggester.given.keys() - self.params(recipe).keys()):
            notify(f"The enqueued {', '.join(unused)} had no effect on the recipe {recipe}.")
        trial.set_user_attr("recipe", str(recipe))
        return recipe

    def params(self, recipe: Recipe | str) -> dict[str, Any]:
        """Return the Optuna parameters from which `suggest` gives this recipe.

        Args:
            recipe: a recipe, or its text.

        Returns:
            A dictionary for `study.enqueue_trial`.
        """
        return self.record(recipe).params

    def record(self, recipe: Recipe | str) -> Recorder:
        """Return the parameters of a recipe, together with their dimensions."""
        recipe = parse_recipe(recipe, self.catalog) if isinstance(recipe, str) else recipe
        recorder = Recorder(self._values(self._completed(recipe)))
        self._compose(recorder.given, recorder)
        return recorder

    def dimensions(self, name: str) -> dict[str, Dimension]:
        """Return the searched parameters of a component, or of "prepare"."""
        declared = self._preparation() if name == "prepare" else self.catalog[name].space
        merged = {**(declared if self.scope.tune else {}), **self.scope.params.get(name, {})}
        return {param: value for param, value in merged.items() if isinstance(value, Dimension)}

    def fixed(self, name: str) -> dict[str, Any]:
        """Return the parameters that the user has fixed for a component, or for "prepare"."""
        params = self.scope.params.get(name, {})
        return {param: value for param, value in params.items() if not isinstance(value, Dimension)}

    def allows(self, recipe: Recipe) -> bool:
        """Return whether a recipe obeys the user's options and suits the data."""
        if not all(map(self.offers, recipe.names)):
            return False
        if "decomposer" in self.required and not all(b.decomposers for b in recipe.branches):
            return False
        if "ranker" in self.required and recipe.branches[0].extractor and not recipe.ranker:
            return False
        lacks_objects = any(map(self.catalog.missing_objects, recipe.steps()))
        if lacks_objects or recipe != recipe.map_steps(self._spelt_out):
            return False  # It is from a time when an estimator had other settings.
        steps = (Step("prepare", vars(recipe.prepare)), *recipe.steps())
        limited = (step for step in steps if step.name in self.scope.params)
        obeys = all(self._all_params(s) == self._all_params(self.clipped(s)) for s in limited)
        return obeys and self.suits_data(recipe)

    def suits_data(self, recipe: Recipe) -> bool:
        """Return whether every step of a recipe is given series that are long enough."""
        if self.problem is None:
            return True
        graph = StageGraph.of(recipe, self.catalog, self.problem.shape)
        has_window = (recipe.prepare.window or 0) <= max(self.problem.windows, default=0)
        return has_window and all(node.shape.length >= node.spec.min_length for node in graph)

    def offers(self, name: str) -> bool:
        """Return whether a recipe may use the component of this name."""
        is_usable = name in self.catalog and name not in self.skipped
        return is_usable and self._is_wanted(self.catalog[name])

    def clipped(self, step: Step) -> Step:
        """Return a step with the user's fixed values, and within the user's ranges."""
        current, limits = self._all_params(step), self.scope.params.get(step.name, {})
        moved = {
            param: limit.nearest(current.get(param)) if isinstance(limit, Dimension) else limit
            for param, limit in limits.items()
        }
        return self._spelt_out(step.having(**moved))

    @property
    def can_augment(self) -> bool:
        """Whether warped copies are worth trying, as they are for classes with few cases."""
        problem = self.problem
        is_small = problem is None or (len(problem.y) <= _FEW_CASES and not problem.windows)
        return is_small and self.task == "classification" and not self.scope.max_variables

    @property
    def options(self) -> dict[str, Any]:
        """The options of a run that stand for this space."""
        return {name: getattr(self.given, name) for name in _SPACE_OPTIONS}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Space) and self._definition() == other._definition()

    def __hash__(self) -> int:
        return hash(self.task)

    def __deepcopy__(self, memo: object) -> Self:
        return self  # A space never changes.

    def __getstate__(self) -> bytes:
        # Specs may hold lambdas, which only cloudpickle can store.
        return bytes(cloudpickle.dumps(vars(self)))

    def __setstate__(self, state: bytes) -> None:
        vars(self).update(cloudpickle.loads(state))

    def __repr__(self) -> str:
        given = {k: v for k, v in self.options.items() if v != getattr(Scope(), k)}
        return f"<Space for {self.task}{''.join(f', {k}={v}' for k, v in given.items())}>"

    def _definition(self) -> tuple[object, ...]:
        stages = {kind: [spec.name for spec in specs] for kind, specs in self.choices.items()}
        return stages, self.required, self.scope.params, self.scope.tune

    def _compose(self, given: Mapping[str, Any], draw: Draw) -> Recipe:
        """Build a recipe by drawing each choice, in an order that makes every answer valid.

        A parameter that is `given` is drawn even if it is not searched, unless it has its default.
        """

        def choose(name: str, dimension: Dimension | None, default: Any = _NONE) -> Any:
            is_default = dimension is None and given.get(name, default) == default
            return default if is_default else draw(name, dimension)

        def count(name: str, most: int) -> range:
            return range(choose(name, Int(1, most, log=True) if most > 1 else None, 1))

        def configured(name: str, prefix: str = "") -> Step:
            prefix, defaults = f"{prefix}{name}.", self._all_params(Step(name))
            params, dimensions = {**defaults, **self.fixed(name)}, self.dimensions(name)
            extra = [key.removeprefix(prefix) for key in given if key.startswith(prefix)]
            for param in dict.fromkeys([*dimensions, *extra]):
                dimension = dimensions.get(param)
                dimension = dimension if dimension and dimension.applies(params) else None
                params[param] = choose(prefix + param, dimension, params.get(param, ...))
            # Without its defaults, a recipe that has been tried cannot look like a new one.
            changed = {k: v for k, v in params.items() if v != defaults.get(k, ...)}
            return self._spelt_out(Step(name, changed))

        def step(kind: Kind, prefix: str = "", *, optional: bool = False) -> Step | None:
            names = [_NONE] * optional + [spec.name for spec in self.choices[kind]]
            name = choose(prefix + kind, Choice(names) if names else None)
            return None if name == _NONE else configured(self.catalog.find(name).name, prefix)

        def decomposers(prefix: str) -> tuple[Step, ...]:
            first = step("decomposer", prefix, optional="decomposer" not in self.required)
            most = 1 if "decomposer" in self._named_kinds else _LONGEST_CHAIN
            places = count(f"{prefix}chain", most)[1:] if first else ()
            later = (step("decomposer", prefix + "then." * place) for place in places)
            return tuple(filter(None, (first, *later)))

        prepare = prepare_from(configured("prepare").params)
        head = step(next((kind for kind in HEADS.values() if kind in given), self.head))
        if head is None:
            raise UserError(f"A recipe cannot go without a {self.head}.")
        if self.catalog[head.name].is_network:
            return Recipe((Branch(decomposers("")),), head, prepare=prepare)
        most = 2 if "extractor" in self._named_kinds else len(_BRANCH_PREFIXES)
        prefixes = map(_branch_prefix, count("branches", min(most, len(self.choices["extractor"]))))
        branches = tuple(Branch(decomposers(p), step("extractor", p)) for p in prefixes)
        ranker = step("ranker", optional="ranker" not in self.required)
        has_covariates = self.problem and self.problem.data.covariates
        weight = choose("covariates", Choice(COVARIATE_WEIGHTS) if has_covariates else None, 0.0)
        return Recipe(branches, head, ranker, prepare, weight)

    def _values(self, recipe: Recipe) -> dict[str, Any]:
        """Return the answers from which `_compose` builds this recipe."""
        values: dict[str, Any] = {"branches": len(recipe.branches), "covariates": recipe.covariates}
        values |= {f"prepare.{param}": value for param, value in vars(recipe.prepare).items()}

        def add(kind: str, step: Step | None, prefix: str = "") -> None:
            values[prefix + kind] = step.name if step else _NONE
            if step:
                params = self._all_params(step)
                if self.dimensions(step.name).keys() - params.keys():
                    with suppress(Exception):  # If it cannot be imported, its trial will say so.
                        params = self.catalog.defaults(step.name) | params
                wanted = (*self.dimensions(step.name), *step.params)
                values.update(
                    {f"{prefix}{step.name}.{k}": params[k] for k in wanted if k in params}
                )

        add(self.catalog[recipe.head.name].kind, recipe.head)
        add("ranker", recipe.ranker)
        for place, branch in enumerate(recipe.branches):
            prefix = _branch_prefix(place)
            values[f"{prefix}chain"] = len(branch.decomposers)
            add("extractor", branch.extractor, prefix)
            for depth, decomposer in enumerate(branch.decomposers or [None]):
                add("decomposer", decomposer, prefix + "then." * depth)
        return values

    def _completed(self, recipe: Recipe) -> Recipe:
        """Return a recipe with the user's fixed values wherever it gives none of its own."""
        own = {k: v for k, v in vars(recipe.prepare).items() if v != getattr(Prepare(), k)}
        recipe = replace(recipe, prepare=prepare_from(self.fixed("prepare") | own))
        recipe = recipe.map_steps(lambda s: Step(s.name, {**self.fixed(s.name), **s.params}))
        return recipe.map_steps(self._spelt_out)

    def _spelt_out(self, step: Step) -> Step:
        spelt = {} if step.name == "prepare" else self.catalog.find(step.name).spelt_params
        return Step(step.name, {**spelt, **step.params}) if spelt else step

    def _all_params(self, step: Step) -> dict[str, Any]:
        if step.name == "prepare":
            return {**vars(Prepare()), **step.params}
        return self.catalog.params(step)

    def _preparation(self) -> dict[str, Dimension]:
        """Return the dimensions of "prepare" that make a difference to this data."""
        found: dict[str, Dimension] = {"normalise": Choice(["channels", "cases", "none"])}
        if self.problem and len(set(self.problem.data.lengths.tolist())) > 1:
            found["length"] = Choice(["stretch", "pad"])
        if self.problem and len(self.problem.windows) > 1:
            found["window"] = Choice([None, *self.problem.windows[1:]])
        if self.problem and self.problem.spans_magnitudes:
            found["target"] = Choice(["linear", "log"])
        if self.can_augment and not self.scope.only:
            found["copies"] = Choice([None, COPIES])
        return found

    def _is_wanted(self, spec: Spec) -> bool:
        if spec.name in self.scope.exclude or not spec.serves(self.task):
            return False
        if spec.kind in self._named_kinds:
            return spec.name in self.scope.only
        return not (spec.is_network and self.required & {"extractor", "ranker"})

    def _choices(self, kind: Kind) -> list[Spec]:
        """Return the components that may be drawn, in their order of registration."""
        specs = (spec for spec in self.catalog.of_kind(kind) if self.offers(spec.name))
        drawn = (spec for spec in specs if not spec.preset or spec.name in self.scope.only)
        return sorted(drawn, key=lambda spec: spec.is_network)

    def _check(self) -> None:
        catalog, task = self.catalog, self.task
        names = (*self.scope.only, *(name for each in self.named for name in sorted(each.names)))
        for spec in (catalog[name] for name in names if not catalog[name].serves(task)):
            kind = self.head if spec.is_head else spec.kind
            others = [s.name for s in catalog.of_kind(kind) if s.serves(task) and not s.preset]
            raise UserError(
                f"This is {task}, which {spec.name} does not serve. "
                f"The {kind}s that do are {', '.join(others)}."
            )
        for kind in (k for k in KINDS if k in {*self.required, self.head} and not self.choices[k]):
            reasons = "".join(f" {name} {why}." for name, why in self.skipped.items())
            raise UserError(f"No {kind} is left that can be used on this data.{reasons}")
        if self.required & {"extractor", "ranker"} and self.choices[self.head][0].is_network:
            raise UserError(
                "A network takes series, so it cannot follow the extractor or ranker that "
                f"--only names. Name a {self.head} of features as well."
            )
        if self.scope.recipe is not None and not self.allows(self.named[0]):
            raise UserError(f"The recipe {self.named[0]} {NOT_ALLOWED}.")
        for param, limit in self.scope.params.get("prepare", {}).items():
            for value in limit.values if isinstance(limit, Choice) else [limit]:
                prepare_from({param: getattr(value, "low", value)})


def _branch_prefix(place: int) -> str:
    return _BRANCH_PREFIXES[place] if place < len(_BRANCH_PREFIXES) else f"branch{place + 1}."


def _stage_options(
    stages: Mapping[str, list[Any]], exclude: Sequence[str], catalog: Catalog
) -> dict[str, Any]:
    """Return the options `only`, `optional` and `exclude` that stand for the names by stage."""
    options: dict[str, Any] = {"only": [], "optional": [], "exclude": [*exclude]}
    for stage, listed in stages.items():
        specs = [
            as_spec(item) or catalog.find(item) for item in listed if item not in (None, _NONE)
        ]
        for spec in (s for s in specs if ("head" if s.is_head else s.kind) != stage):
            raise UserError(f"{spec.name} is a {spec.kind}, so it cannot be the space's {stage}.")
        options["only"] += [spec.name for spec in specs]
        if len(specs) < len(listed) or not specs:
            options["optional"].append(stage)
        if not specs:
            options["exclude"] += [spec.name for spec in catalog.values() if spec.kind == stage]
    return options


def _within_max_variables(scope: Scope, catalog: Catalog, task: TaskName) -> Scope:
    """Return options in which every recipe has a ranker that keeps at most `max_variables`.

    Features that have no place on the axis are left out, unless the user has named them.
    """
    if (most := scope.max_variables) is None:
        return scope
    named = [catalog[name] for name in scope.only]
    rankers = [spec for spec in named if spec.kind == "ranker"] or [
        spec
        for spec in catalog.of_kind("ranker")
        if "keep" in spec.params and spec.serves(task) and spec.name not in scope.exclude
    ]
    if not rankers or "ranker" in scope.optional:
        raise UserError("--max-variables needs a ranker in every recipe to choose the variables.")
    for spec in (*named, *rankers):
        if spec.is_network or (spec.kind == "ranker" and "keep" not in spec.params):
            raise UserError(f"--max-variables cannot limit {spec.name}, which --only names.")
    params = dict(scope.params)
    for spec in rankers:
        params[spec.name] = {"keep": Int(1, most, log=True), **params.get(spec.name, {})}
        keep = params[spec.name]["keep"]
        counts = keep.values if isinstance(keep, Choice) else [getattr(keep, "high", keep)]
        if not all(isinstance(count, int) and count <= most for count in counts):
            raise UserError(f"{spec.name}.keep must be a count up to --max-variables, {most}.")
    placeless = [
        spec.name
        for spec in catalog.values()
        if spec.kind in ("decomposer", "extractor") and not (spec.local or spec in named)
    ]
    only = tuple(dict.fromkeys((*scope.only, *(spec.name for spec in rankers))))
    return replace(scope, only=only, exclude=(*scope.exclude, *placeless), params=params)
