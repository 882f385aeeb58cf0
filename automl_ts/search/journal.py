"""Keeps a run's trials as an Optuna study.

A failure is stored as PRUNED, with its true outcome in an attribute: TPE ignores FAIL, and would
keep returning to a family that always fails. Only an outdated trial is FAIL.
"""

from collections.abc import Iterable
from datetime import datetime, timedelta

import optuna
from optuna.trial import FrozenTrial, TrialState

from automl_ts.pipeline.recipe import Recipe
from automl_ts.search.encoding import encode
from automl_ts.search.space import Space
from automl_ts.search.trial import Trial

STUDY_NAME = "automl-ts"
_ATTRIBUTES = ("source", "outcome", "seconds", "finished_at", "loss", "score", "variables", "error")


def new_study(storage: optuna.storages.BaseStorage | None = None) -> optuna.Study:
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    try:
        return optuna.create_study(storage=storage, study_name=STUDY_NAME, load_if_exists=True)
    finally:
        optuna.logging.set_verbosity(verbosity)


def study_of(trials: Iterable[Trial], space: Space) -> optuna.Study:
    """A study in memory that holds these trials."""
    study = new_study()
    study.add_trials(to_optuna(trial, space) for trial in trials)
    return study


def to_optuna(trial: Trial, space: Space, *, widen: bool = True) -> FrozenTrial:
    params, distributions = encode(space, trial.recipe, trial.params, widen=widen)
    state = TrialState.COMPLETE if trial.is_selectable else TrialState.PRUNED
    frozen = optuna.trial.create_trial(
        state=TrialState.FAIL if trial.outcome == "outdated" else state,
        value=trial.loss if trial.is_selectable else None,
        params=params,
        distributions=distributions,
        intermediate_values=dict(trial.curve),
        user_attrs={name: getattr(trial, name) for name in _ATTRIBUTES}
        | {"recipe": str(trial.recipe), "steps": trial.recipe.to_json()}
        | {"culprit": trial.culprit, "code": dict(trial.code)},
    )
    frozen.datetime_start = datetime.now() - timedelta(seconds=trial.seconds)
    return frozen


def from_optuna(frozen: FrozenTrial) -> Trial:
    """The trial without its outputs, which the study does not hold."""
    attributes = frozen.user_attrs
    return Trial(
        number=frozen.number,
        recipe=Recipe.from_json(attributes["steps"]),
        curve=frozen.intermediate_values,
        params=frozen.params,
        culprit=attributes.get("culprit"),
        code=attributes.get("code", {}),
        **{name: attributes[name] for name in _ATTRIBUTES},
    )
