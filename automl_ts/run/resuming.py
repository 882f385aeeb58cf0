"""Takes up a run where earlier commands left it, keeping what today's code would repeat."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

from automl_ts.data.wording import counted, listed
from automl_ts.errors import UserError, notify
from automl_ts.pipeline.pipeline import Pipeline
from automl_ts.pipeline.problem import Problem
from automl_ts.plugin.provenance import Provenance, changed_components
from automl_ts.plugin.registry import Registry
from automl_ts.run.database import open_storage
from automl_ts.run.folder import RunFolder
from automl_ts.run.settings import Settings
from automl_ts.search.budget import Budget
from automl_ts.search.history import History
from automl_ts.search.journal import STUDY_NAME, Journal, new_study
from automl_ts.search.trial import Trial


def open_journal(settings: Settings, problem: Problem, folder: RunFolder | None) -> Journal:
    """Return the journal of the user's study or storage, or else of the run's own study."""
    study = settings.optuna_study
    if settings.storage:
        name = settings.study_name or (folder.path.resolve().name if folder else STUDY_NAME)
        study = open_storage(settings.storage, name)
    if folder is None:
        return Journal(study or new_study(), problem)
    if study is None or folder.database.is_home_of(study):
        folder.database.sweep()
        return Journal(study or folder.database.study, problem, folder)
    folder.database.require_part_of(study)
    return Journal(study, problem)


def resume_clock(folder: RunFolder, history: History, budget: Budget, is_own: bool) -> None:
    """Set the budget's clock to the time that the run has spent.

    `is_own` says that the study is the folder's, so that its trials' times are this run's.
    """
    has_model = bool(history.candidates())
    needs_fresh_budget = history.space.scope.is_pinned and not has_model
    if not needs_fresh_budget and (not history.redo or folder.state.get("finished")):
        ages = (trial.finished_at for trial in history.trials if is_own)
        budget.clock.spent = max([folder.state.get("seconds", 0.0), *ages])
    if folder.model.exists() and history.trials and not has_model and budget.is_nearly_spent():
        raise UserError(
            f"None of the trials in {folder.path} suits these options, and it has spent "
            f"{budget.clock.spent:.0f} s of its budget. Give a larger --budget, or another folder."
        )


def sound_trials(
    journal: Journal, components: Mapping[str, Provenance], folder: RunFolder | None
) -> list[Trial]:
    """Return the study's trials, after marking those whose components have changed as outdated."""
    trials = journal.read()
    changed = {
        trial.number: names
        for trial in trials
        if trial.outcome != "outdated" and (names := _changed_in(trial, components))
    }
    if changed:
        if folder:
            folder.update(finished=None)
        journal.mark_outdated(changed)
        kept = sum(trial.outcome != "outdated" for trial in trials) - len(changed)
        notify(
            f"The code of {listed(sorted(set().union(*changed.values())))} has changed "
            "since this run began, or was not recorded. The run redoes "
            f"{counted(len(changed), 'trial')} with a fresh budget, and keeps the other "
            f"{kept}."
        )
    return [replace(t, outcome="outdated") if t.number in changed else t for t in trials]


def sound_pipelines(
    folder: RunFolder, registry: Registry, components: Mapping[str, Provenance]
) -> list[Pipeline]:
    """Return the saved members whose components are unchanged, so that they need no refit."""
    with suppress(UserError):
        model = folder.load_model(registry)
        changed = changed_components(
            {n: source.code for n, source in model.components.items()}, components
        )
        return [m.pipeline for m in model.members if not m.pipeline.recipe.names & changed]
    return []


def _changed_in(trial: Trial, components: Mapping[str, Provenance]) -> set[str]:
    return changed_components({n: trial.code.get(n) for n in trial.recipe.names}, components)
