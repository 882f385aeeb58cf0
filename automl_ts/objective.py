"""An objective for the user's own Optuna study."""

import threading
import time
from collections.abc import Callable, Sequence
from typing import Any

import optuna

from automl_ts.data import as_dataset
from automl_ts.errors import UserError, notify, unknown
from automl_ts.pipeline.fitter import Fitter
from automl_ts.plugin.provenance import provenance_of
from automl_ts.plugin.spec import TaskName
from automl_ts.resources import cores
from automl_ts.run.posing import pose_problem
from automl_ts.run.settings import Settings
from automl_ts.search import jobs
from automl_ts.search.journal import VALUES, Journal
from automl_ts.search.space import Space


class Objective:
    """Cross-validates the recipe that an Optuna trial suggests, and returns values to minimise.

    All trials share the folds that `AutoClassifier` and `AutoRegressor` would make, and reuse the
    steps that their recipes have in common. The mean loss so far is reported to the study's pruner
    after each fold. Each trial records its `recipe`, `score`, `seconds` and `outcome` as user
    attributes, and keeps its held-out outputs in the study. `AutoClassifier(study=study)` can
    therefore blend the trials without running them again.

    Trials run in the calling process, exactly as they are suggested. One that is pruned, or whose
    component raises an error, raises `optuna.TrialPruned`.

    Args:
        X: a `Dataset`, or cases of shape (cases, time) or (cases, channels, time).
        y: the classes or the numbers, unless `X` holds them.
        groups: cases that share a value stay in one fold. "none" says that all are independent.
        space: the recipes to choose from. By default it is `Space()`.
        values: what to return, from "loss" (see `metric`), "latency" (seconds to predict one
            case), "size" (bytes of the fitted recipe) and "variables" (the head's inputs).
        metric: as for the estimators. The loss is the Brier score for most metrics of classes, and
            the squared error of the standardised target for "rmse".
        cv: a number of folds, "groups", "time" or a splitter. By default the data decides.
        task: "classification" or "regression". By default it follows from the space's heads if it
            names any, and otherwise from `y`.
        screen: whether grossly wrong cases, and channels that give the label away, are left out.
        random_state: the seed of the folds and of every component.
        n_jobs: the cores that one trial may use.
        device: where networks are trained: "auto", "cpu", "cuda" or "mps".

    >>> import numpy as np
    >>> X, y = np.random.default_rng(0).normal(size=(20, 30)), np.arange(20) % 2
    >>> X[y == 1, 5:15] += 3
    >>> space = Space(decomposer=[None], extractor=["flatten"], ranker=[None], head=["svm"])
    >>> study = optuna.create_study()
    >>> study.enqueue_trial(space.params("flatten → svm(C=3)"))
    >>> study.optimize(Objective(X, y, space=space), n_trials=1)
    >>> study.best_trial.user_attrs["recipe"], study.best_trial.user_attrs["score"]
    ('flatten → svm(C=3)', 1.0)
    """

    def __init__(
        self,
        X: Any,
        y: Any = None,
        *,
        groups: Any = None,
        space: Space | None = None,
        values: Sequence[str] = ("loss",),
        metric: str | Callable[..., float] | None = None,
        cv: Any = None,
        task: TaskName | None = None,
        screen: bool = True,
        random_state: int = 0,
        n_jobs: int = 1,
        device: str = "auto",
    ) -> None:
        self.values = [values] if isinstance(values, str) else list(values)
        for name in set(self.values) - set(VALUES):
            raise unknown("value", name, VALUES)
        space = space or Space()
        if any(space.catalog[name].is_head for name in space.scope.only):
            task = task or space.task
        settings = Settings.of(metric=metric, cv=cv, screen=screen, seed=random_state)
        posed = pose_problem(as_dataset(X, y, groups, task=task), settings)
        for sentence in posed.screening.sentences():
            notify(sentence)
        self._problem = posed.problem
        if not self._problem.splits.folds:
            raise UserError("No case can be held out, so a recipe cannot be validated.")
        self._space = Space.of(space.given, space.catalog, self._problem)
        self._components = provenance_of(space.catalog.values())
        self._threads, self._device = cores(n_jobs), device
        # `study.optimize(n_jobs=2)` calls from two threads, which cannot share a cache.
        self._fitters: dict[int, Fitter] = {}

    def __call__(self, trial: optuna.Trial) -> float | tuple[float, ...]:
        """Validate the trial's recipe, and return its value, or a tuple of several."""
        fitter, journal = self._fitter(), self._journal(trial.study)
        recipe = self._space.suggest(trial)
        if not self._space.suits_data(recipe):
            journal.skip(trial, "the series are too short for it")
            raise optuna.TrialPruned(f"The series are too short for {recipe}.")
        running, last = journal.adopt(trial, recipe, "search"), None
        while last is None:
            began = time.monotonic()
            reply = jobs.validate(fitter, threads=self._threads, **journal.job_options(running))
            running.seconds += time.monotonic() - began
            last = journal.advance(running, reply, may_prune=True)
        _, values = journal.finish(running, last, self._space, self._components)
        if last.outcome == "failed":
            notify(f"Trial {trial.number} failed, and counts as pruned. {last.error}")
        if values is None:
            raise optuna.TrialPruned(last.error)
        return values[0] if len(values) == 1 else tuple(values)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_fitters": {}}

    def _fitter(self) -> Fitter:
        if (thread := threading.get_ident()) not in self._fitters:
            self._fitters[thread] = Fitter(self._problem, self._space.catalog, device=self._device)
        return self._fitters[thread]

    def _journal(self, study: optuna.Study) -> Journal:
        """Return a journal of the study, which then records that it has this objective's values."""
        if "values" not in study.user_attrs and len(study.directions) == len(self.values):
            study.set_user_attr("values", self.values)
            study.set_user_attr("sampler", type(study.sampler).__name__)
        if study.user_attrs.get("values") != self.values:
            raise UserError(
                f"The objective gives {', '.join(self.values)}, but the study has others. "
                f"Create one with directions={['minimize'] * len(self.values)}."
            )
        return Journal(study, self._problem)
