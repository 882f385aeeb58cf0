"""`AutoClassifier` and `AutoRegressor`: the whole search, as scikit-learn estimators."""

import signal
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from automl_ts.arrays import Floats
from automl_ts.cli.display import ProgressDisplay
from automl_ts.data import Dataset, as_dataset
from automl_ts.errors import ConcernWarning
from automl_ts.launch import fit_targets
from automl_ts.model.estimator import ModelClassifier, ModelEstimator, ModelRegressor
from automl_ts.model.recipe_estimators import members_of
from automl_ts.model.targets import MultiTargetModel, join_targets
from automl_ts.plugin.registry import Registry
from automl_ts.report.page import render_card
from automl_ts.report.runs import with_importance
from automl_ts.run.concerns import concerns
from automl_ts.run.result import Result
from automl_ts.run.search_table import settings_for
from automl_ts.run.settings import Settings
from automl_ts.run.targets import leaderboard_of_targets
from automl_ts.run.updating import model_of, update_targets
from automl_ts.search.budget import Clock
from automl_ts.search.space import Space

if TYPE_CHECKING:
    import optuna
    import pandas as pd


class _Auto(ModelEstimator):
    """The base of `AutoClassifier` and `AutoRegressor`, which document its arguments."""

    def __init__(
        self,
        budget: float | None = None,
        *,
        trials: int | None = None,
        metric: str | Callable[..., float] | None = None,
        cv: Any = None,
        only: str | Sequence[str] | None = None,
        exclude: str | Sequence[str] | None = None,
        ensemble: bool | None = None,
        screen: bool | None = None,
        window: int | str | None = None,
        step: int | str | None = None,
        causal: bool | None = None,
        max_variables: int | None = None,
        recall: str | Mapping[Any, float] | None = None,
        recipe: str | None = None,
        space: Space | None = None,
        portfolio: bool | None = None,
        study: "optuna.Study | str | PathLike[str] | None" = None,
        storage: str | None = None,
        study_name: str | None = None,
        callbacks: Sequence[Callable[..., object]] | None = None,
        plugins: Iterable[object] = (),
        trusted: Iterable[str | type] = (),
        random_state: int | np.random.RandomState | None = 0,
        n_jobs: int | None = None,
        device: str = "auto",
        scheduler: Any = None,
        in_process: bool = False,
        out: str | PathLike[str] | None = None,
        verbose: bool = False,
    ) -> None:
        self.budget = budget
        self.trials = trials
        self.metric = metric
        self.cv = cv
        self.only = only
        self.exclude = exclude
        self.ensemble = ensemble
        self.screen = screen
        self.window = window
        self.step = step
        self.causal = causal
        self.max_variables = max_variables
        self.recall = recall
        self.recipe = recipe
        self.space = space
        self.portfolio = portfolio
        self.study = study
        self.storage = storage
        self.study_name = study_name
        self.callbacks = callbacks
        self.plugins = plugins
        self.trusted = trusted
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.device = device
        self.scheduler = scheduler
        self.in_process = in_process
        self.out = out
        self.verbose = verbose

    def fit(
        self,
        X: Any,
        y: Any = None,
        groups: Any = None,
        cognition: Dataset | float | None = None,
        sample_weight: Any = None,
        covariates: Any = None,
    ) -> Self:
        """Search and refit. Ctrl-C ends the search early, with the best model so far.

        Args:
            X: a `Dataset`; or (cases, time) or (cases, channels, time) as an array, a DataFrame
                or a list of arrays of unequal lengths. NaN marks a gap. Or a log, as the `Stream`
                that `read` gives.
            y: the classes or the numbers, unless `X` holds them. Several numeric targets are
                (cases, targets), with NaN for a blank.
            groups: cases that share a value stay in one fold. "none" says that all cases are
                independent, so that no replicates are looked for.
            cognition: a validation set that replaces the folds: more cases, or a share of `X`.
            sample_weight: how much each case counts, both in training and in the scores.
            covariates: numbers or categories that stand beside the signal, as a DataFrame, a dict
                of columns or an array with a row for each case. Their weight is searched.
        """
        given = self.get_params(deep=False)
        options = {o.name: given[o.name] for o in Settings.declared() if o.name in given}
        settings = settings_for(
            self.study, space=self.space, seed=self._seed(), jobs=self.n_jobs, **options
        )
        clock = Clock()
        beside = {"groups": groups, "sample_weight": sample_weight, "covariates": covariates}
        data = self._training_data(X, y, **beside)
        observers = [ProgressDisplay()] if self.verbose else []
        registry = Registry([*self.all_plugins, *observers], self.trusted)
        with clock.stopping_on(signal.SIGINT):
            results = fit_targets(
                data,
                settings,
                cognition=cognition,
                out=None if self.out is None else Path(self.out),
                plugins=registry,
                clock=clock,
            )
        self.result_: Any = results.get("", results)
        self.__dict__.pop("update_", None)
        self._adopt(join_targets({name: result.model for name, result in results.items()}))
        self.estimate_ = self._each(lambda result: result.estimate)
        self.study_ = self._each(lambda result: result.study)
        for name, result in self._results.items():
            caveat = result.estimate.caveat() if result.estimate else ""
            for concern in filter(None, [caveat, *concerns(result)]):
                text = f"For {name}: {concern}" if name else concern
                warnings.warn(text, ConcernWarning, stacklevel=2)
        return self

    def update(
        self,
        X: Any,
        y: Any = None,
        groups: Any = None,
        covariates: Any = None,
        drop: str | Iterable[object] | None = None,
    ) -> Self:
        """Adapt `model_` to a few labelled cases from a new instrument, season or batch.

        It takes seconds, and searches nothing. `update_` then has the scores before and after.
        `result_` and `estimate_` stay those of the search, and every call starts from its model.

        Args:
            X: the new cases, in any form that `predict` takes.
            y: their classes or numbers, unless `X` holds them.
            groups: cases that share a value, such as scans of one sample, are left out together.
            covariates: their covariates, if `fit` had any and `X` does not hold them.
            drop: the ids of cases to leave out. The cases of an array are numbered from 1.
        """
        checked = self._checked(X)
        new = self.model_.read(checked, covariates=covariates)
        if y is not None or groups is not None:
            y, groups = (self._in_case_order(each, X, new) for each in (y, groups))
            new = as_dataset(new, y, groups, self.model_.task.name)
        updates = update_targets(self._results, new, drop)
        self.model_, self.update_ = model_of(updates), updates.get("", updates)
        return self

    @property
    def members_(self) -> Any:
        """The members of the model, each as a fitted recipe estimator with its `weight_`."""
        check_is_fitted(self)
        options: dict[str, Any] = {"plugins": self.all_plugins, "trusted": self.trusted}
        options["random_state"] = next(iter(self._results.values())).settings.seed
        if isinstance(self.model_, MultiTargetModel):
            return {name: members_of(own, **options) for name, own in self.model_.targets.items()}
        return members_of(self.model_, **options)

    @property
    def leaderboard_(self) -> "pd.DataFrame":
        """A row for each trial, the best first."""
        import pandas as pd

        return pd.DataFrame(leaderboard_of_targets(self._results))

    def importance(self) -> Any:
        """Return the `Band`s that the model relies on, largest first, however long that takes."""
        check_is_fitted(self)
        self.result_ = self._each(lambda result: with_importance(result, self.all_plugins))
        return self._each(lambda result: result.importance or ())

    @property
    def _results(self) -> dict[str, Result]:
        return self.result_ if isinstance(self.result_, dict) else {"": self.result_}

    def _each(self, get: Callable[[Result], Any]) -> Any:
        """Return a value of the result or, with several targets, a dictionary of each one's."""
        values = {name: get(result) for name, result in self._results.items()}
        return values.get("", values)

    @property
    def all_plugins(self) -> list[object]:
        """The estimator's `plugins`, and any further ones that its `space` has."""
        own = list(self.plugins)
        return own + [p for p in (self.space.plugins if self.space else ()) if p not in own]

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        if not hasattr(self, "result_"):
            return dict(super()._repr_mimebundle_(**options))
        return {
            "text/plain": repr(self),
            "text/html": "".join(map(render_card, self._results.values())),
        }

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.non_deterministic = self.budget is not None or self.trials is None
        return tags


class AutoClassifier(ModelClassifier, _Auto):
    """Finds the best classifier of series that a time budget allows.

    Args:
        budget: the seconds for all of `fit`. It is 60 unless `trials` or `study` says otherwise.
        trials: how many recipes to try. Without a budget, the same seed and `n_jobs` then give the
            same model.
        metric: accuracy (the default), balanced_accuracy, f1_macro, roc_auc, average_precision or
            log_loss. Or a scikit-learn scorer, or its name.
        cv: a number of folds; "groups" to leave one group out at a time; "time" to train on the
            past; or a scikit-learn splitter. By default the data decides.
        only: the names of components to use in their stages. Other stages are still searched.
        exclude: the names of components to leave out.
        ensemble: whether to blend several recipes (the default) or keep a single winner.
        screen: whether to leave out grossly wrong cases, and channels that give the label away
            (the default), or only to name them.
        window: the length of a log's window, in rows or as a duration such as "2.5s". By default
            it is searched.
        step: the distance from one window of a log to the next, in rows or as a duration.
        causal: whether a log's window ends at its row, so that no answer depends on later rows, or
            is centred on it. By default it is centred.
        max_variables: find the best single model on at most this many points or bands.
        recall: the share of a class to find, such as {"freeze": 0.9}. It sets the threshold.
        recipe: fit exactly this recipe, such as "rocket → ridge", with no search.
        space: a `Space` of the recipes to search, in place of `only` and `exclude`.
        portfolio: whether the built-in recipes are tried before the sampler (the default).
        study: an `optuna.Study`, whose sampler, pruner, storage and queue are obeyed, and whose
            trials from an `Objective` are reused. Or a TOML file of options, or "papers".
        storage: the URL of a database to keep the study in.
        study_name: the name of the study in that database.
        callbacks: functions `f(study, trial)`, which are called after each trial. They may end the
            search with `study.stop()`.
        plugins: extra components, as `Spec` objects, scikit-learn estimators, or modules or
            objects with hooks.
        trusted: further types, or their full names, that the model file may hold, such as
            "lightgbm.basic.Booster". `load` must then be given them too.
        random_state: the seed of the search and of every component.
        n_jobs: the cores to use; None or -1 for all, and -2 for all but one.
        device: where networks train: auto, cpu, cuda or mps.
        scheduler: a Dask scheduler's address, or a Dask client, to run the trials on.
        in_process: whether trials run in this process, where a debugger sees them and no limit of
            time or memory holds.
        out: a folder to keep the run and its report in, or to resume it from.
        verbose: whether to show progress on stderr.

    Attributes:
        model_: the fitted `Model`.
        members_: the members of the model, each as a fitted recipe estimator with its `weight_`.
        estimate_: the expected performance on new cases; None if nothing could be validated.
        study_: the Optuna study itself. With `out`, a trial enqueued on it runs in the next `fit`.
        result_: all that the run knows, as the plots of `automl_ts.report` take it.
        n_features_in_: how many columns hold the signal.
        feature_names_in_: the names of those columns, if they had any.

    >>> X = np.random.default_rng(0).normal(size=(20, 30))
    >>> X[10:, 5:15] += 3
    >>> auto = AutoClassifier(trials=1, in_process=True).fit(X, ["flat"] * 10 + ["bump"] * 10)
    >>> auto.predict(X[[0, -1]]).tolist()
    ['flat', 'bump']
    """


class AutoRegressor(ModelRegressor, _Auto):
    """Finds the best regression from a series to a number that a time budget allows.

    With several targets, `members_`, `estimate_`, `study_` and `result_` are dictionaries by the
    name of the target.

    Args:
        budget: the seconds for all of `fit`. It is 60 unless `trials` or `study` says otherwise.
        trials: how many recipes to try. Without a budget, the same seed and `n_jobs` then give the
            same model.
        metric: rmse (the default) or mae. Or a scikit-learn scorer, or its name.
        cv: a number of folds; "groups" to leave one group out at a time; "time" to train on the
            past; or a scikit-learn splitter. By default the data decides.
        only: the names of components to use in their stages. Other stages are still searched.
        exclude: the names of components to leave out.
        ensemble: whether to blend several recipes (the default) or keep a single winner.
        screen: whether to leave out grossly wrong cases, and channels that give the label away
            (the default), or only to name them.
        window: the length of a log's window, in rows or as a duration such as "2.5s". By default
            it is searched.
        step: the distance from one window of a log to the next, in rows or as a duration.
        causal: whether a log's window ends at its row, so that no answer depends on later rows, or
            is centred on it. By default it is causal.
        max_variables: find the best single model on at most this many points or bands.
        recall: only for classes. It must be None.
        recipe: fit exactly this recipe, such as "region → pls", with no search.
        space: a `Space` of the recipes to search, in place of `only` and `exclude`.
        portfolio: whether the built-in recipes are tried before the sampler (the default).
        study: an `optuna.Study`, whose sampler, pruner, storage and queue are obeyed, and whose
            trials from an `Objective` are reused. Or a TOML file of options, or "papers".
        storage: the URL of a database to keep the study in.
        study_name: the name of the study in that database.
        callbacks: functions `f(study, trial)`, which are called after each trial. They may end the
            search with `study.stop()`.
        plugins: extra components, as `Spec` objects, scikit-learn estimators, or modules or
            objects with hooks.
        trusted: further types, or their full names, that the model file may hold, such as
            "lightgbm.basic.Booster". `load` must then be given them too.
        random_state: the seed of the search and of every component.
        n_jobs: the cores to use; None or -1 for all, and -2 for all but one.
        device: where networks train: auto, cpu, cuda or mps.
        scheduler: a Dask scheduler's address, or a Dask client, to run the trials on.
        in_process: whether trials run in this process, where a debugger sees them and no limit of
            time or memory holds.
        out: a folder to keep the run and its report in, or to resume it from.
        verbose: whether to show progress on stderr.

    Attributes:
        model_: the fitted `Model`.
        members_: the members of the model, each as a fitted recipe estimator with its `weight_`.
        estimate_: the expected performance on new cases; None if nothing could be validated.
        study_: the Optuna study itself. With `out`, a trial enqueued on it runs in the next `fit`.
        result_: all that the run knows, as the plots of `automl_ts.report` take it.
        n_features_in_: how many columns hold the signal.
        feature_names_in_: the names of those columns, if they had any.

    >>> y = np.linspace(10, 20, 30)
    >>> X = np.outer(y, np.hanning(16)) + np.random.default_rng(0).normal(0, 0.01, (30, 16))
    >>> AutoRegressor(trials=1, in_process=True).fit(X, y).predict([15 * np.hanning(16)]).round(1)
    array([15.])
    """

    def predict_interval(self, X: Any, covariates: Any = None) -> Floats:
        """Return the low and the high end of each 95% prediction interval, as (cases, 2)."""
        checked = self._checked(X)
        return self.model_.predict_interval(checked, jobs=self.n_jobs, covariates=covariates)
