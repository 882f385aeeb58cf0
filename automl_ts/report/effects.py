"""What mattered in a run's search."""

from typing import Any

from automl_ts.report.parameter_effects import Effect, effects
from automl_ts.report.sources import open_result


def what_matters(source: Any) -> list[Effect]:
    """Each choice and parameter of a search, the surest large effect first.

    Args:
        source: a run's folder, a fitted estimator, or its `result_`.
    """
    return effects(open_result(source).trials)
