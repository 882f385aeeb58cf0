"""What a run tells its user: the estimate, the importance, and the page.

`automl_ts.report.plots` has the page's plots as matplotlib figures.
"""

from automl_ts.report.coefficients import Coefficient, kept

__all__ = ["Coefficient", "kept"]
