"""Plugin-based AutoML for time series and spectra: classification and regression."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from automl_ts import report as report
    from automl_ts.data import Dataset, ReadingWarning, Stream, read
    from automl_ts.deploy import deploy_run
    from automl_ts.errors import ConcernWarning, NoticeWarning, UserError
    from automl_ts.estimator import AutoClassifier, AutoRegressor
    from automl_ts.model import Model
    from automl_ts.model.recipe_estimators import RecipeClassifier, RecipeRegressor
    from automl_ts.objective import Objective
    from automl_ts.plugin.registry import component
    from automl_ts.report.export import export_run
    from automl_ts.search.space import Space
    from automl_ts.streams.model import load

__all__ = [
    "AutoClassifier",
    "AutoRegressor",
    "ConcernWarning",
    "Dataset",
    "Model",
    "NoticeWarning",
    "Objective",
    "ReadingWarning",
    "RecipeClassifier",
    "RecipeRegressor",
    "Space",
    "Stream",
    "UserError",
    "component",
    "deploy_run",
    "export_run",
    "load",
    "read",
]

# Imported on first use, so that `--help` and `plugins` do not wait for scikit-learn.
_HOMES = {
    "AutoClassifier": "automl_ts.estimator",
    "AutoRegressor": "automl_ts.estimator",
    "ConcernWarning": "automl_ts.errors",
    "Dataset": "automl_ts.data",
    "Model": "automl_ts.model",
    "NoticeWarning": "automl_ts.errors",
    "ReadingWarning": "automl_ts.data",
    "RecipeClassifier": "automl_ts.model.recipe_estimators",
    "RecipeRegressor": "automl_ts.model.recipe_estimators",
    "Objective": "automl_ts.objective",
    "Space": "automl_ts.search.space",
    "Stream": "automl_ts.data",
    "UserError": "automl_ts.errors",
    "component": "automl_ts.plugin.registry",
    "deploy_run": "automl_ts.deploy",
    "export_run": "automl_ts.report.export",
    "load": "automl_ts.streams.model",
    "read": "automl_ts.data",
}


def __getattr__(name: str) -> Any:
    if name == "report":
        return import_module("automl_ts.report")
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
