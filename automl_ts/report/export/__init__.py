"""A run's tables, figures and methods paragraph, as files for a paper."""

from automl_ts.report.export.writing import export_run

__all__ = ["export_run"]
