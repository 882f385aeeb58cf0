"""Takes up a run where earlier commands left it, keeping only what today's code would repeat."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

from automl_ts.data.wording import counted, listed
from automl_ts.errors import UserError, notify
from automl_ts.pipeline.pipeline import Pipeline
from automl_ts.plugin.provenance import Provenance, changed_components
from automl_ts.plugin.registry import Registry
from automl_ts.run.folder import RunFolder
from automl_ts.search.budget import Budget
from automl_ts.search.history import History
from automl_ts.search.space import Space
from automl_ts.search.trial import Trial


def resume_clock(folder: RunFolder, history: History, budget: Budget) -> None:
    """Set the budget's clock to the time that the run has spent."""
    if not history.redo or folder.state.get("finished"):
        ages = (trial.finished_at for trial in history.trials)
        budget.clock.spent = max([folder.state.get("seconds", 0.0), *ages])
    is_stranded = folder.model.exists() and history.trials and not history.candidates()
    if is_stranded and budget.is_nearly_spent():
        raise UserError(
            f"None of the trials in {folder.path} suits these options, and it has spent "
            f"{budget.clock.spent:.0f} s of its budget. Give a larger --budget, or another folder."
        )


def sound_trials(
    folder: RunFolder, space: Space, components: Mapping[str, Provenance]
) -> list[Trial]:
    """The folder's trials, with those whose components have changed marked as outdated."""
    trials = folder.trials()
    changed = {
        trial.number: names
        for trial in trials
        if trial.outcome != "outdated" and (names := _changed_in(trial, components))
    }
    if changed:
        folder.update(finished=None)
        kept = sum(trial.outcome != "outdated" for trial in trials) - len(changed)
        notify(
            f"The code of {listed(sorted(set().union(*changed.values())))} has changed "
            "since this run began, or was not recorded. The run redoes "
            f"{counted(len(changed), 'trial')} with a fresh budget, and keeps the other "
            f"{kept}."
        )
    marked = [replace(t, outcome="outdated") if t.number in changed else t for t in trials]
    return folder.restate(marked, space)


def sound_pipelines(
    folder: RunFolder, registry: Registry, components: Mapping[str, Provenance]
) -> list[Pipeline]:
    """The saved members that need no refit. One whose plugin has gone or changed does."""
    with suppress(UserError):
        model = folder.load_model(registry)
        changed = changed_components(
            {n: source.code for n, source in model.components.items()}, components
        )
        return [m.pipeline for m in model.members if not m.pipeline.recipe.names & changed]
    return []


def _changed_in(trial: Trial, components: Mapping[str, Provenance]) -> set[str]:
    return changed_components({n: trial.code.get(n) for n in trial.recipe.names}, components)
