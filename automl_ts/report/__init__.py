"""Measures and presents a finished run: its page, its plots and its exported tables.

`automl_ts.report.plots` has the page's plots as matplotlib figures.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from automl_ts.report.runs import what_matters
    from automl_ts.report.trials import Effect
    from automl_ts.report.variables import Coefficient, kept

__all__ = ["Coefficient", "Effect", "kept", "what_matters"]

# Imported on first use, since workers need only `probing`, and matplotlib is slow to import.
_HOMES = {
    "Coefficient": "variables",
    "kept": "variables",
    "Effect": "trials",
    "what_matters": "runs",
}


def __getattr__(name: str) -> Any:
    if name == "plots":
        return import_module(f"{__name__}.plots")
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
