"""Every hook that a plugin can implement."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

import pluggy

if TYPE_CHECKING:
    from automl_ts.plugin.readers import Reader
    from automl_ts.plugin.spec import Spec
    from automl_ts.search.trial import Progress, Trial

GROUP = "automl_ts"
hookspec = pluggy.HookspecMarker(GROUP)
hookimpl = pluggy.HookimplMarker(GROUP)


@hookspec
def automl_ts_decomposers() -> Iterable[Spec] | None:
    """Return the specs of components that turn series into series."""


@hookspec
def automl_ts_extractors() -> Iterable[Spec] | None:
    """Return the specs of components that turn series into features."""


@hookspec
def automl_ts_rankers() -> Iterable[Spec] | None:
    """Return the specs of components that keep the best features."""


@hookspec
def automl_ts_classifiers() -> Iterable[Spec] | None:
    """Return the specs of components that turn features or series into probabilities."""


@hookspec
def automl_ts_regressors() -> Iterable[Spec] | None:
    """Return the specs of components that turn features or series into a number."""


@hookspec
def automl_ts_readers() -> Iterable[Reader] | None:
    """Return a `Reader` for each file format that the plugin can read."""


@hookspec
def automl_ts_portfolio() -> Iterable[str] | None:
    """Return recipes to try before the search, such as "difference → rocket → ridge"."""


@hookspec
def automl_ts_spectra_portfolio() -> Iterable[str] | None:
    """Return recipes to try before the portfolio, if the cases are spectra."""


@hookspec
def automl_ts_stream_portfolio() -> Iterable[str] | None:
    """Return recipes to try before the portfolio, if the cases are the windows of a log."""


@hookspec
def automl_ts_motion_portfolio() -> Iterable[str] | None:
    """Return recipes to try early on a log that has three-axis sensors, such as accelerometers."""


@hookspec
def automl_ts_small_portfolio() -> Iterable[str] | None:
    """Return recipes that replace the portfolio under `--max-variables`, which sets `keep`."""


@hookspec
def automl_ts_portable_portfolio() -> Iterable[str] | None:
    """Return portable recipes. A small model that `deploy` distils picks from their features."""


@hookspec
def automl_ts_run_started(progress: Progress) -> None:
    """Called once before the first trial. A resumed run's `progress` has its earlier trials."""


@hookspec
def automl_ts_trial_finished(trial: Trial, progress: Progress) -> None:
    """Called after each trial, whatever its outcome."""


@hookspec
def automl_ts_run_finished(progress: Progress) -> None:
    """Called once when the run ends, with or without a model."""


@hookspec
def automl_ts_phase_started(description: str) -> None:
    """Called with a sentence as each long pass over a whole log begins, after the search."""
