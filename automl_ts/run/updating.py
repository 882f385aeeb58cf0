"""Updates the model of a finished run with new cases, and keeps the result in a new folder."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from automl_ts.atomic import write_text
from automl_ts.data import Dataset, Stream
from automl_ts.data.roles import listed_names
from automl_ts.errors import UserError, unknown
from automl_ts.model.model import Model, require_new_labels
from automl_ts.model.targets import join_targets, match_targets
from automl_ts.model.update import MOST_CASES, Update, adapt
from automl_ts.run.result import Result
from automl_ts.run.testing import without_cases
from automl_ts.streams.model import LogModel, load
from automl_ts.streams.updating import update_from_log
from automl_ts.validation import subsample

RECORD = "update.json"


def update_result(result: Result, new: Dataset | Stream) -> Update:
    """Adapt a run's model to labelled cases that the model has read."""
    model, problem, splits = result.model, result.problem, result.problem.splits
    trials = {trial.recipe: trial.outputs for trial in result.trials if trial.is_selectable}
    is_validated = model.weights.keys() <= trials.keys()
    rows = splits.scored if is_validated else splits.fitted
    places = subsample(problem.task.class_codes(problem.y[rows]), MOST_CASES, problem.seed)
    held_out = [np.asarray(trials[r])[places] for r in model.weights] if is_validated else None
    old = problem.cases(model.schema.length).take(rows[places])
    adapted = partial(adapt, old=old, held_out=held_out, metric=problem.metric)
    if isinstance(new, Dataset):
        return adapted(model, new)
    if not isinstance(model, LogModel):
        raise UserError("This model was trained on whole recordings. Update it with those too.")
    return update_from_log(model, new, adapted)


def update_targets(
    results: Mapping[str, Result], new: Dataset | Stream, drop: str | Iterable[object] | None
) -> dict[str, Update]:
    """Adapt the model of each target, by its name. A run of one target has the name "".

    `drop` has the ids of cases or recordings to leave out, as a list or separated by commas.
    """
    require_new_labels(new, next(iter(results.values())).model)
    dropped, ids = listed_names(drop), new.ids.tolist()
    for name in sorted(set(dropped) - set(ids)):
        raise unknown("case", name, list(dict.fromkeys(ids))[:30])
    if set(dropped) == set(ids):
        raise UserError("--drop leaves no case.")
    if dropped:
        new = without_cases(new, np.flatnonzero(np.isin(ids, dropped)))
    parts = match_targets(new, results) if len(results) > 1 else [new]
    updates = map(update_result, results.values(), parts)
    return {name: replace(own, dropped=dropped) for name, own in zip(results, updates, strict=True)}


def model_of(updates: Mapping[str, Update]) -> Model:
    """Return the one model of these targets' updates."""
    return join_targets({name: update.model for name, update in updates.items()})


def require_free(out: Path) -> None:
    """Refuse a folder for an update, unless it is new, empty, or holds only an earlier update."""
    names = {path.name for path in out.iterdir()} if out.is_dir() else set()
    if out.is_file() or (names and not (RECORD in names and "run.json" not in names)):
        raise UserError(f"{out} exists, and is not an earlier update. Choose another folder.")


def save_update(updates: Mapping[str, Update], run: Path, out: Path) -> dict[str, object]:
    """Write the updated model and its record to a folder, and return that record."""
    each = {name: update.to_json() for name, update in updates.items()}
    record = {"run": str(run.resolve()), **each.get("", {"targets": each})}
    try:
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UserError(f"Cannot make the folder {out}: {error.strerror}.") from error
    write_text(out / RECORD, json.dumps(record, indent=2, ensure_ascii=False) + "\n")
    model_of(updates).save(out)
    return record


def run_and_update(source: Any, plugins: Iterable[object]) -> tuple[Any, Model | None]:
    """Return the run behind a folder or an estimator, and its updated model if it has one."""
    if isinstance(source, str | PathLike) and (record := Path(source, RECORD)).exists():
        return Path(json.loads(record.read_text("utf-8"))["run"]), load(source, plugins)
    return source, source.model_ if hasattr(source, "update_") else None
