"""Runs one arm on one split."""

import time
import warnings
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from automl_ts.data import concatenate
from automl_ts.errors import NoticeWarning, UserError
from automl_ts.experiment.ablation import ablate
from automl_ts.experiment.splitting import Parts
from automl_ts.experiment.study_file import Arm
from automl_ts.launch import fit
from automl_ts.model import Model, assemble
from automl_ts.pipeline.fitter import Fitter
from automl_ts.pipeline.problem import Problem, task_for
from automl_ts.plugin.catalog import Catalog
from automl_ts.plugin.registry import Registry
from automl_ts.run.settings import Settings
from automl_ts.validation import Scores


def run_arm(arm: Arm, parts: Parts, settings: Settings, out: Path | None = None) -> dict[str, Any]:
    """The measured columns of one row of results, and under "components", those that ran."""
    if arm.cognition and parts.cognition is None:
        raise UserError("This arm needs a cognition set, and the data set's split has none.")
    if parts.cognition is not None and not arm.cognition:
        parts = Parts(concatenate(parts.train, parts.cognition), parts.test)
    row: dict[str, Any] = {
        "classes": len(parts.train.classes) or None,
        "train_cases": len(parts.train),
        "test_cases": len(parts.test),
    }
    if arm.baseline:
        return row | _columns(_constant(parts))
    started, registry = time.perf_counter(), Registry()
    if arm.recipe:
        model = _fit_recipe(arm.recipe, parts, settings, registry.catalog)
        tried = [*model.weights]
    else:
        result = fit(parts.train, settings, cognition=parts.cognition, out=out, plugins=registry)
        model, estimate = result.model, result.estimate
        scores = [t.score for t in result.trials if t.is_selectable and t.score is not None]
        best = max(scores, key=result.problem.metric.merit, default=None)
        tried = [*model.weights, *(trial.recipe for trial in result.trials)]
        row |= {"trials": len(result.trials), "validation": best}
        if estimate:
            row |= {
                "estimate": estimate.value,
                "estimate_low": estimate.low,
                "estimate_high": estimate.high,
            }
    fitted = time.perf_counter()
    with warnings.catch_warnings(action="ignore", category=NoticeWarning):  # About single cases.
        row |= _columns(model.evaluate(parts.test, jobs=settings.jobs))
    row["predict_seconds"] = round(time.perf_counter() - fitted, 3)
    if arm.judge:
        row["judged"] = " ".join(arm.judge)
        row |= asdict(ablate(result, arm.judge, parts.test, registry.catalog))
    return row | {
        "fit_seconds": round(fitted - started, 3),
        "variables": sum(member.pipeline.variables for member in model.members),
        "components": {name for recipe in tried for name in recipe.names},
        "recipe": " | ".join(str(member.pipeline.recipe) for member in model.members),
    }


def _fit_recipe(text: str, parts: Parts, settings: Settings, catalog: Catalog) -> Model:
    if settings.window or settings.step:
        raise UserError("A fixed recipe takes no window or step. Give it as a search's start.")
    problem = Problem.of(parts.train, metric=settings.metric, seed=settings.seed)
    fitter = Fitter(problem, catalog, device=settings.device)
    pipeline = fitter.fit(catalog.recipe(text), threads=settings.jobs or 1)
    return assemble({pipeline: 1.0}, problem, catalog)


def _constant(parts: Parts) -> Scores:
    task = task_for(parts.train)
    guess = task.baseline(task.encode(np.asarray(parts.train.labels)))
    return task.scores(np.tile(guess, (len(parts.test), 1)), np.asarray(parts.test.labels))


def _columns(scores: Scores) -> dict[str, float]:
    return {name: value for name, value in scores.to_json().items() if name != "cases"}
