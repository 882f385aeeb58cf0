"""What `summary.json` holds, and the way back from it to a `Result`."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from automl_ts.run.concerns import concerns
from automl_ts.run.result import Band, Extent, OperatingPoint, Result, Shared, Tolerance
from automl_ts.search.trial import Outcome
from automl_ts.validation import Task
from automl_ts.validation.estimate import Estimate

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
        "windowing": result.windowing and result.windowing.model_dump(),
        "estimate": result.estimate and asdict(result.estimate),
        "operating_point": result.operating_point and asdict(result.operating_point),
        "concerns": concerns(result),
        "tolerance": result.tolerance and asdict(result.tolerance),
        "importance": None if importance is None else list(map(asdict, importance)),
        "importance_curve": list(map(asdict, result.importance_curve)),
        "channel_importance": list(map(asdict, result.channel_importance)),
        "extent": result.extent and asdict(result.extent),
        "unscored_classes": result.unscored_classes(),
        "unreached": list(result.unreached),
        "skipped": dict(result.skipped),
        "failures": result.failures(),
        "refit_errors": dict(result.refit_errors),
        "settings": result.settings.to_json(),
        "versions": dict(result.versions),
    } | tested


def findings_in(found: Mapping[str, Any], task: Task) -> dict[str, Any]:
    """The fields of a `Result` that only its summary keeps."""
    plain = ("skipped", "refit_errors", "stopped", "seconds", "versions")
    point, shared = found.get("operating_point"), found.get("test_shared")
    rest = shared and shared["rest"] and task.scores_type(**shared["rest"])
    return {
        **{name: found[name] for name in plain},
        **importance_in(found),
        "unreached": found.get("unreached", ()),
        "estimate": found["estimate"] and Estimate(**found["estimate"]),
        "operating_point": point and OperatingPoint.from_json(point),
        "test": task.scores_type(**found["test"]) if "test" in found else None,
        "test_shared": shared and Shared(**shared | {"rest": rest}),
    }


def importance_in(found: Mapping[str, Any]) -> dict[str, Any]:
    """Those that hold the importance and the tolerance, if they were measured."""
    bands = {
        name: tuple(Band(**band) for band in found[name])
        for name in ("importance", "importance_curve", "channel_importance")
        if found.get(name) is not None
    }
    if not found.get("extent"):
        return bands
    tolerance = found["tolerance"] and Tolerance(**found["tolerance"])
    return bands | {"extent": Extent(**found["extent"]), "tolerance": tolerance}
