"""What `summary.json` holds."""

from collections import Counter
from typing import Any

from automl_ts.run.concerns import concerns
from automl_ts.run.result import Result
from automl_ts.search.trial import Outcome

_OUTCOMES: tuple[Outcome, ...] = ("complete", "failed", "timed_out", "pruned")


def summary(result: Result) -> dict[str, Any]:
    """Return the result's findings, with what a reader would otherwise have to work out."""
    problem, splits = result.problem, result.problem.splits
    outcomes = Counter(trial.outcome for trial in result.trials)
    members = [(member.pipeline, member.weight) for member in result.model.members]
    return {
        "task": problem.task.name,
        "classes": result.model.classes.tolist(),
        "cases": len(splits.fitted),
        "channels": problem.shape.channels,
        "length": problem.shape.length,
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
        "windowing": result.windowing and result.windowing.model_dump(),
        "concerns": concerns(result),
        "unscored_classes": result.unscored_classes(),
        "failures": result.failures(),
        **result.to_json(),
    }
