"""The Python front door."""

import signal
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeGuard

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from automl_ts.arrays import Array, Floats
from automl_ts.cli.display import ProgressDisplay
from automl_ts.data import Dataset, Stream, as_dataset
from automl_ts.data.objects import in_case_order
from automl_ts.errors import ConcernWarning, UserError
from automl_ts.launch import fit
from automl_ts.plugin.registry import Registry
from automl_ts.report.page import render_card
from automl_ts.report.runs import with_importance
from automl_ts.run.concerns import concerns
from automl_ts.run.result import Band
from automl_ts.run.search_table import settings_for
from automl_ts.run.settings import Settings
from automl_ts.search.budget import Clock
from automl_ts.search.space import Space

if TYPE_CHECKING:
    import optuna
    import pandas as pd

_INPUT_ATTRIBUTES = ("n_features_in_", "feature_names_in_")


class _Auto(BaseEstimator):
    """What `AutoClassifier` and `AutoRegressor` share.

    Args:
        budget: seconds for all of `fit`; 60 unless `trials` or `study` says otherwise.
        trials: how many recipes to try. Without a budget, the same seed and `n_jobs` then give
            the same model.
        cv: a number of folds; "groups" to leave one out at a time; "time" to train on the past; or
            a scikit-learn splitter. By default the data decides.
        metric: accuracy (the default), balanced_accuracy, f1_macro, roc_auc, average_precision or
            log_loss. For a number, rmse (the default) or mae. Or a scikit-learn scorer or its name.
        only: component names. Each kind named here is mandatory, and drawn from these.
        exclude: component names to leave out.
        ensemble: whether to blend several recipes (the default) or keep a single winner.
        window: of a log, in rows or as a duration such as "2.5s". By default it is searched.
        step: from one of a log's windows to the next, in the same form.
        causal: whether a log's window ends at its row, so that no answer depends on later rows,
            or is centred on it. By default it is causal for a number, and centred for classes.
        max_variables: find the best single model on at most this many points or bands.
        recall: such as {"freeze": 0.9}: sets the threshold that finds this share of a class.
        recipe: fit exactly this recipe, such as "rocket → ridge", with no search.
        space: a `Space` of the recipes to search, in place of `only` and `exclude`.
        portfolio: whether the built-in recipes are tried before the sampler (the default).
        study: an `optuna.Study`, whose sampler, pruner, storage and queue are obeyed, and whose
            trials from an `Objective` are reused. Or a TOML file of options, or "papers".
        storage, study_name: the URL of a database to keep the study in, and its name there.
        callbacks: functions `f(study, trial)`, called after each trial. They may end the search
            with `study.stop()`.
        plugins: extra components as `Spec` objects, or modules or objects with hooks.
        random_state: the seed of the search and every component.
        n_jobs: the cores to use; None or -1 for all, and -2 for all but one.
        device: where networks train: auto, cpu, cuda or mps.
        scheduler: a Dask scheduler's address, or a Dask client, to run the trials on.
        in_process: run trials in this process, where a debugger sees them and no limit holds.
        out: a folder to keep the run and its report in, or to resume it from.
        verbose: show progress on stderr.

    Attributes:
        model_: the fitted `Model`.
        estimate_: the expected performance on new cases; None if nothing could be validated.
        study_: the Optuna study itself. With `out`, a trial enqueued on it runs in the next `fit`.
        n_features_in_, feature_names_in_: how many columns hold the signal, and their names.
        result_: all that the run knows, as the plots of `automl_ts.report` take it.
    """

    def __init_subclass__(cls, **options: Any) -> None:
        """`help` then shows the arguments under either name."""
        super().__init_subclass__(**options)
        if cls.__doc__ and _Auto.__doc__:
            cls.__doc__ += _Auto.__doc__.partition("\n")[2]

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
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.device = device
        self.scheduler = scheduler
        self.in_process = in_process
        self.out = out
        self.verbose = verbose

    def fit(
        self, X: Any, y: Any = None, groups: Any = None, cognition: Dataset | float | None = None
    ) -> Self:
        """Search and refit. Ctrl-C ends the search early, with the best model so far.

        Args:
            X: a `Dataset`; or (cases, time) or (cases, channels, time) as an array, a DataFrame
                or a list of arrays of unequal lengths. NaN marks a gap. Or a log, as the `Stream`
                that `read` gives.
            y: the classes or the numbers, unless `X` holds them.
            groups: cases that share a value stay in one fold. "none" says that all cases are
                independent, so that no replicates are looked for.
            cognition: a validation set that replaces the folds: more cases, or a share of `X`.
        """
        seed = self.random_state
        if not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(2**31 - 1)
        given = self.get_params(deep=False)
        options = {o.name: given[o.name] for o in Settings.declared() if o.name in given}
        settings = settings_for(
            self.study, space=self.space, seed=int(seed), jobs=self.n_jobs, **options
        )
        clock = Clock()
        for name in _INPUT_ATTRIBUTES:
            self.__dict__.pop(name, None)
        self._fitted_plainly = _is_plain(X)
        if self._fitted_plainly:
            X, y = validate_data(self, X, y, allow_nd=True, ensure_all_finite="allow-nan")
        data = self._dataset(X, y, groups)
        registry = Registry([*self._plugins(), *([ProgressDisplay()] if self.verbose else [])])
        with clock.stopping_on(signal.SIGINT):
            self.result_ = fit(
                data,
                settings,
                cognition=cognition,
                out=None if self.out is None else Path(self.out),
                plugins=registry,
                clock=clock,
            )
        self.model_, self.estimate_ = self.result_.model, self.result_.estimate
        for name in _INPUT_ATTRIBUTES:
            if not self._fitted_plainly and hasattr(self.model_, name):
                setattr(self, name, getattr(self.model_, name))
        self.study_ = self.result_.study
        caveat = self.estimate_.caveat() if self.estimate_ else ""
        for concern in filter(None, [caveat, *concerns(self.result_)]):
            warnings.warn(concern, ConcernWarning, stacklevel=2)
        return self

    def predict(self, X: Any) -> Array:
        """Each case's class or number. `X` is as for `fit`, or a path."""
        checked = self._checked(X)
        return self.model_.predict(checked, jobs=self.n_jobs)

    def predict_frame(self, X: Any, by: str | None = None) -> "pd.DataFrame":
        """The table that the command `predict` writes."""
        checked = self._checked(X)
        return self.model_.predict_frame(checked, by=by, jobs=self.n_jobs)

    @property
    def leaderboard_(self) -> "pd.DataFrame":
        """A row per trial, the best first."""
        import pandas as pd

        return pd.DataFrame(self.result_.leaderboard())

    def importance(self) -> tuple[Band, ...]:
        """The bands that the model relies on, largest first, measured with no limit of time."""
        check_is_fitted(self)
        self.result_ = with_importance(self.result_, self._plugins())
        return self.result_.importance or ()

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model file, which `automl_ts.load` and the commands read."""
        check_is_fitted(self)
        self.model_.save(path)

    def _plugins(self) -> list[object]:
        """Return the estimator's plugins, and any further ones that its space has."""
        own = list(self.plugins)
        return own + [p for p in (self.space.plugins if self.space else ()) if p not in own]

    def _dataset(self, X: Any, y: Any, groups: Any) -> Dataset | Stream:
        """The training cases, for this estimator's task."""
        raise NotImplementedError

    def _checked(self, X: Any) -> Any:
        """New cases, after those of scikit-learn's checks that suit them."""
        check_is_fitted(self)
        if _is_plain(X) and self._fitted_plainly and not self.model_.schema.any_length:
            return validate_data(self, X, allow_nd=True, ensure_all_finite="allow-nan", reset=False)
        return X

    def _score(self, X: Any, y: Any, sample_weight: Any, name: str, function: Any) -> float:
        check_is_fitted(self)
        if y is None:
            value = self.model_.evaluate(X, jobs=self.n_jobs).to_json()[name]
            return np.nan if value is None else float(value)
        if hasattr(X, "columns") and self.model_.schema.roles.layout != "stream":
            # The rows of a long table are not cases, so its labels are matched by id.
            X, frame = self.model_.schema.conform(X, for_prediction=True), X
            y = in_case_order(y, frame, X, "y")
        return float(function(y, self.predict(X), sample_weight=sample_weight))

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        if not hasattr(self, "result_"):
            return dict(super()._repr_mimebundle_(**options))
        return {"text/plain": repr(self), "text/html": render_card(self.result_)}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = tags.input_tags.allow_nan = True
        tags.non_deterministic = self.budget is not None or self.trials is None
        return tags


class AutoClassifier(ClassifierMixin, _Auto):
    """Finds the best classifier of series that a time budget allows.

    >>> X = np.random.default_rng(0).normal(size=(20, 30))
    >>> X[10:, 5:15] += 3
    >>> auto = AutoClassifier(trials=1, in_process=True).fit(X, ["flat"] * 10 + ["bump"] * 10)
    >>> auto.predict(X[[0, -1]]).tolist()
    ['flat', 'bump']
    """

    @property
    def classes_(self) -> Array:
        """The labels, exactly as they were given, sorted."""
        return self.model_.classes

    def predict_proba(self, X: Any) -> Floats:
        """(cases, classes), in the order of `classes_`."""
        checked = self._checked(X)
        return self.model_.predict_proba(checked, jobs=self.n_jobs)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The accuracy. A `Dataset` brings its own labels."""
        return self._score(X, y, sample_weight, "accuracy", accuracy_score)

    def _dataset(self, X: Any, y: Any, groups: Any) -> Dataset | Stream:
        if _is_plain(X):
            check_classification_targets(y)
        data = X if _is_log(X, y, groups) else as_dataset(X, y, groups)
        if data.task != "classification":
            raise UserError(
                "Unknown label type: the target is continuous. Use AutoRegressor or, if its values "
                'are classes, pass them as text or read the file with task="classification".'
            )
        return data


class AutoRegressor(RegressorMixin, _Auto):
    """Finds the best way from a series to a number that a time budget allows.

    >>> y = np.linspace(10, 20, 30)
    >>> X = np.outer(y, np.hanning(16)) + np.random.default_rng(0).normal(0, 0.01, (30, 16))
    >>> AutoRegressor(trials=1, in_process=True).fit(X, y).predict([15 * np.hanning(16)]).round(1)
    array([15.])
    """

    def predict_interval(self, X: Any) -> Floats:
        """(cases, 2): the low and high end of each 95% prediction interval."""
        checked = self._checked(X)
        return self.model_.predict_interval(checked, jobs=self.n_jobs)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """R². A `Dataset` brings its own targets."""
        return self._score(X, y, sample_weight, "r2", r2_score)

    def _dataset(self, X: Any, y: Any, groups: Any) -> Dataset | Stream:
        if _is_log(X, y, groups) and X.task == "regression":
            return X
        return as_dataset(X, y, groups, task="regression")


def _is_log(X: Any, y: Any, groups: Any) -> TypeGuard[Stream]:
    return isinstance(X, Stream) and y is None and groups is None


def _is_plain(X: Any) -> bool:
    """Whether scikit-learn's checks suit X: it has no names, mask or unequal lengths."""
    is_special = isinstance(X, Dataset | Stream | str | PathLike | np.ma.MaskedArray)
    if is_special or hasattr(X, "columns"):
        return False
    if isinstance(X, list | tuple):
        return all(np.ndim(case) == 0 for case in X) and len(X) > 0
    return not (isinstance(X, np.ndarray) and X.dtype.kind == "O" and X.ndim == 1)
