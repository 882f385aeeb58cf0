"""The folder that keeps a run, so that it can be resumed, reported on and exported."""

from automl_ts.folder.run_folder import RunFolder

__all__ = ["RunFolder"]
