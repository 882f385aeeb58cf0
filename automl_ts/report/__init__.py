"""Presents a run's result. It measures nothing itself.

`automl_ts.report.plots` has the page's plots as matplotlib figures.
"""

from importlib import import_module
from types import ModuleType

from automl_ts.report.coefficients import Coefficient, kept
from automl_ts.report.effects import what_matters
from automl_ts.report.parameter_effects import Effect

__all__ = ["Coefficient", "Effect", "kept", "what_matters"]


def __getattr__(name: str) -> ModuleType:
    # On first use, since a fit writes its page within the budget and matplotlib is slow to import.
    if name != "plots":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return import_module(f"{__name__}.plots")
