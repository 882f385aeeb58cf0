"""What a user can decide about a run: as options, or in the search part of a study file."""

from automl_ts.settings.options import Scope, Settings
from automl_ts.settings.search_table import settings_for

__all__ = ["Scope", "Settings", "settings_for"]
