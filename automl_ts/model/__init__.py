"""The fitted model, and its file."""

from automl_ts.model.file import load
from automl_ts.model.model import Member, Model, Scores

__all__ = ["Member", "Model", "Scores", "load"]
