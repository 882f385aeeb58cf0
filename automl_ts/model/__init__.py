"""The fitted model: its ensemble, its file, its novelty detector, and its updating."""

from automl_ts.model.ensemble import Member
from automl_ts.model.model import Model

__all__ = ["Member", "Model"]
