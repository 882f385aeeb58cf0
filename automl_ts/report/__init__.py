"""Presents a run's result. It measures nothing itself.

`automl_ts.report.plots` has the page's plots as matplotlib figures.
"""

from automl_ts.evaluation.effects import Effect, what_matters
from automl_ts.report.coefficients import Coefficient, kept

__all__ = ["Coefficient", "Effect", "kept", "what_matters"]
