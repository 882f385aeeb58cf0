"""What `summary.json` holds."""

from collections import Counter
from dataclasses import asdict
from typing import Any

from automl_ts.evaluation.concerns import concerns
from automl_ts.evaluation.result import Result
from automl_ts.trial import Outcome

_OUTCOMES: tuple[Outcome, ...] = ("complete", "failed", "timed_out", "pruned")


def summary(result: Result) -> dict[str, Any]:
    problem, splits, importance = result.problem, result.problem.splits, result.importance
    outcomes = Counter(trial.outcome for trial in result.trials)
    members = [(member.pipeline, member.weight) for member in result.model.members]
    shared = {"test_shared": asdict(result.test_shared)} if result.test_shared else {}
    tested = {"test": result.test.to_json(), **shared} if result.test else {}
    return {
        "task": problem.task.name,
        "classes": result.model.classes.tolist(),
        "cases": len(splits.fitted),
        "channels": problem.shape.channels,
        "length": problem.shape.length,
        "seconds": round(result.seconds, 2),
        "stopped": result.stopped,
        "trials": {outcome: outcomes[outcome] for outcome in _OUTCOMES},
        "members": [
            {"recipe": str(pipeline.recipe), "weight": weight, "variables": pipeline.variables}
            for pipeline, weight in members
        ],
        "validation": {
            "scheme": splits.scheme,
            "folds": len(splits),
            "units": problem.units,
            "reason": splits.reason,
        },
        "windowing": result.model.windowing and result.model.windowing.model_dump(),
        "estimate": result.estimate and asdict(result.estimate),
        "operating_point": result.operating_point and asdict(result.operating_point),
        "concerns": concerns(result),
        "tolerance": result.tolerance and asdict(result.tolerance),
        "importance": None if importance is None else list(map(asdict, importance)),
        "importance_curve": list(map(asdict, result.importance_curve)),
        "channel_importance": list(map(asdict, result.channel_importance)),
        "unscored_classes": result.unscored_classes(),
        "unreached": list(result.unreached),
        "skipped": dict(result.skipped),
        "failures": result.failures(),
        "refit_errors": dict(result.refit_errors),
        "settings": result.settings.to_json(),
        "versions": dict(result.versions),
    } | tested
