"""One recipe as an ordinary scikit-learn estimator."""

from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.utils import Bunch
from sklearn.utils.validation import check_is_fitted

from automl_ts import resources
from automl_ts.arrays import Floats
from automl_ts.data import Dataset, Stream
from automl_ts.errors import UserError, unknown
from automl_ts.model.ensemble import Member
from automl_ts.model.estimator import ModelClassifier, ModelEstimator, ModelRegressor
from automl_ts.model.model import Model
from automl_ts.model.targets import (
    has_several_targets,
    join_targets,
    measured_rows,
    split_targets,
)
from automl_ts.pipeline.fitter import Fitter
from automl_ts.pipeline.pipeline import ENGINE_STAGES, Stage
from automl_ts.pipeline.problem import Problem
from automl_ts.pipeline.recipe import Recipe, Step, parse_recipe, prepare_from
from automl_ts.plugin.catalog import Catalog
from automl_ts.plugin.registry import Registry
from automl_ts.validation import Decision, Regression

# The estimator itself sets these two in every step.
_INHERITED = ("random_state", "n_jobs")


class RecipeEstimator(ModelEstimator):
    """The base of `RecipeClassifier` and `RecipeRegressor`, which document its arguments."""

    def __init__(
        self,
        recipe: str | Recipe,
        *,
        random_state: int | np.random.RandomState | None = 0,
        n_jobs: int | None = 1,
        device: str = "auto",
        plugins: Iterable[object] = (),
        trusted: Iterable[str | type] = (),
    ) -> None:
        self.recipe = recipe
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.device = device
        self.plugins = plugins
        self.trusted = trusted

    def fit(
        self,
        X: Any,
        y: Any = None,
        groups: Any = None,
        sample_weight: Any = None,
        covariates: Any = None,
    ) -> Self:
        """Fit the recipe on these cases, exactly as a trial or a refit of a search would.

        Args:
            X: a `Dataset`; or (cases, time) or (cases, channels, time) as an array, a DataFrame
                or a list of arrays of unequal lengths. NaN marks a gap.
            y: the classes or the numbers, unless `X` holds them.
            groups: cases that share a value stay together when a step tunes itself on inner
                splits. Identical cases always do. Unlike a search, this looks for no other groups.
            sample_weight: how much each case counts. Cases are repeated in these proportions.
            covariates: numbers or categories that stand beside the signal, as a DataFrame, a dict
                of columns or an array. The recipe must have the branch `covariates`.
        """
        beside = {"groups": groups, "sample_weight": sample_weight, "covariates": covariates}
        data, catalog = self._training_data(X, y, **beside), self._catalog()
        recipe = self._parsed(catalog)
        if isinstance(data, Stream):
            raise UserError("A log must be cut into windows. Use AutoClassifier(recipe=...).")
        if not catalog[recipe.head.name].serves(data.task):
            raise UserError(f"The recipe ends in {recipe.head.name}, which is not for {data.task}.")
        if covariates is not None and not recipe.covariates:
            raise UserError(
                'The recipe uses no covariates. Join them, as in "rocket + covariates".'
            )
        data = data if recipe.covariates else replace(data, covariates={})

        def fitted(cases: Dataset) -> Model:
            problem = Problem.without_folds(cases, self._seed())
            fitter = Fitter(problem, catalog, device=self.device)
            pipeline = fitter.fit(recipe, threads=resources.cores(self.n_jobs))
            return Model.assemble({pipeline: 1.0}, problem, catalog)

        if has_several_targets(data):
            each = split_targets(data).items()
            self._adopt(join_targets({k: fitted(v.take(measured_rows(v))) for k, v in each}))
        else:
            self._adopt(fitted(data))
        return self

    @property
    def named_steps(self) -> Bunch:
        """The fitted components by name. A name that occurs twice gives "name-1" and "name-2"."""
        return Bunch(**{name: stage.estimator for name, stage in self._stages().items()})

    def input_of(self, name: str, X: Any) -> Floats:
        """Return what a decomposer or an extractor of `named_steps` receives for these cases."""
        stages, model = self._stages(), self.model_
        for branch in model.members[0].pipeline.branches:
            if stages.get(name) in branch.stages:
                before = branch.stages[branch.stages.index(stages[name]) - 1]
                return branch.up_to(before).transform(model.read(X), {})
        early = [key for key, stage in stages.items() if stage.kind in ("decomposer", "extractor")]
        raise unknown("decomposer or extractor", name, early)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the parameters. With `deep`, they include each step's, such as `svm__C`."""
        params: dict[str, Any] = super().get_params(deep=False)
        # scikit-learn lets any value be set, and expects `fit` to be the first to refuse it.
        with suppress(Exception):
            params |= self._nested_params(self._catalog()) if deep else {}
        return params

    def set_params(self, **params: Any) -> Self:
        """Set parameters. One of a step, such as `svm__C`, is written into `recipe`."""
        nested = {key: params.pop(key) for key in list(params) if "__" in key}
        super().set_params(**params)
        if nested:
            catalog = self._catalog()
            recipe = _with_params(self._parsed(catalog), nested)
            for step in recipe.steps():
                catalog.check(step)
            self.recipe = str(parse_recipe(str(recipe), catalog))
        return self

    def _catalog(self) -> Catalog:
        return Registry(self.plugins, self.trusted).catalog

    def _parsed(self, catalog: Catalog) -> Recipe:
        return parse_recipe(str(self.recipe), catalog)

    def _nested_params(self, catalog: Catalog) -> dict[str, Any]:
        recipe = self._parsed(catalog)
        values = {"prepare": vars(recipe.prepare)}
        if recipe.covariates:
            values["covariates"] = {"weight": recipe.covariates}
        for name, step in zip(_step_names(recipe), recipe.steps(), strict=True):
            values[name] = catalog.defaults(step.name) | catalog.params(step)
        pairs = ((name, param) for name, own in values.items() for param in own)
        return {f"{name}__{p}": values[name][p] for name, p in pairs if p not in _INHERITED}

    def _stages(self) -> dict[str, Stage]:
        check_is_fitted(self)
        pipeline = self.model_.members[0].pipeline
        stages = (stage for stage in pipeline.stages() if stage.name not in ENGINE_STAGES)
        return dict(zip(_step_names(pipeline.recipe), stages, strict=True))


class RecipeClassifier(ModelClassifier, RecipeEstimator):
    """A classifier of series that follows one recipe, with its preparation and scaling.

    It fits exactly what a trial of that recipe fits. Each step's parameters are nested in the
    estimator's, as in `set_params(svm__C=10)` or `set_params(prepare__normalise="cases")`.

    Args:
        recipe: the steps, as text in the leaderboard's notation or as a `Recipe`.
        random_state: the seed of every step.
        n_jobs: the cores to use; None or -1 for all.
        device: where networks train: auto, cpu, cuda or mps.
        plugins: extra components, as `AutoClassifier` takes them.
        trusted: further types, or their full names, that `save` may write to the model file.

    Attributes:
        model_: the fitted `Model`, which has one member.
        named_steps: the fitted components, by name.
        classes_: the labels, exactly as they were given, sorted.

    >>> X = np.random.default_rng(0).normal(size=(20, 30))
    >>> X[10:, 5:15] += 3
    >>> model = RecipeClassifier("dwt → flatten → svm").set_params(svm__C=10)
    >>> model.recipe
    'dwt → flatten → svm(C=10)'
    >>> model.fit(X, ["flat"] * 10 + ["bump"] * 10).predict(X[[0, -1]]).tolist()
    ['flat', 'bump']
    """


class RecipeRegressor(ModelRegressor, RecipeEstimator):
    """A regressor of series that follows one recipe, with its preparation and scaling.

    It fits exactly what a trial of that recipe fits. Each step's parameters are nested in the
    estimator's, as in `set_params(pls__components=8)`.

    Args:
        recipe: the steps, as text in the leaderboard's notation or as a `Recipe`.
        random_state: the seed of every step.
        n_jobs: the cores to use; None or -1 for all.
        device: where networks train: auto, cpu, cuda or mps.
        plugins: extra components, as `AutoRegressor` takes them.
        trusted: further types, or their full names, that `save` may write to the model file.

    Attributes:
        model_: the fitted `Model`, which has one member.
        named_steps: the fitted components, by name. They see the target standardised.

    >>> y = np.linspace(10, 20, 30)
    >>> model = RecipeRegressor("region → pls").fit(np.outer(y, np.hanning(16)), y)
    >>> model.predict([15 * np.hanning(16)]).round(1), model.named_steps["pls"].components_
    (array([15.]), 1)
    """


def members_of(model: Model, **options: Any) -> list[RecipeEstimator]:
    """Return each member of a model as a fitted recipe estimator, whose `weight_` is its share.

    Args:
        model: the ensemble.
        options: arguments for each estimator, such as the `random_state` that it was fitted with.
    """
    kind = RecipeClassifier if model.task.has_classes else RecipeRegressor
    # The threshold and the intervals were set for the whole ensemble.
    task = replace(model.task, margin=None) if isinstance(model.task, Regression) else model.task
    estimators: list[RecipeEstimator] = []
    for member in model.members:
        estimator = kind(str(member.pipeline.recipe), **options)
        estimator._fitted_plainly, estimator.weight_ = False, member.weight
        alone = (Member(member.pipeline, 1.0),)
        estimator._adopt(replace(model, task=task, members=alone, decision=Decision()))
        estimators.append(estimator)
    return estimators


def _step_names(recipe: Recipe) -> list[str]:
    """Return a unique name for each step. As in `make_pipeline`, equal names are numbered."""
    names = [step.name for step in recipe.steps()]
    totals = Counter(names)
    return [
        f"{name}-{names[: place + 1].count(name)}" if totals[name] > 1 else name
        for place, name in enumerate(names)
    ]


def _with_params(recipe: Recipe, nested: dict[str, Any]) -> Recipe:
    """Return the recipe with parameters set, whose keys have the form "step__parameter"."""
    names = _step_names(recipe)
    changes: dict[str, dict[str, Any]] = {name: {} for name in (*names, "prepare", "covariates")}
    for key, value in nested.items():
        name, _, param = key.partition("__")
        if name not in changes:
            raise unknown("step", name, changes)
        changes[name][param] = (
            value.tolist() if isinstance(value, np.generic | np.ndarray) else value
        )
    turns = iter(names)

    def change(step: Step) -> Step:
        return step.having(**changes[next(turns)])

    for param in changes["covariates"].keys() - {"weight"}:
        raise unknown("covariates parameter", param, ["weight"])
    return replace(
        recipe.map_steps(change),
        prepare=prepare_from(vars(recipe.prepare) | changes["prepare"]),
        covariates=changes["covariates"].get("weight", recipe.covariates),
    )
