"""The fitted model, and its file. Nothing here can search or train."""

from automl_ts.model.ensemble import Member
from automl_ts.model.model import Model

__all__ = ["Member", "Model"]
