import os
import warnings

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from automl_ts.data import as_dataset
from automl_ts.errors import NoticeWarning
from automl_ts.launch import fit
from automl_ts.run.settings import Settings
from automl_ts.search.scope import Scope


def pytest_configure():
    """Tests run side by side on tiny data, where a library's idle threads only slow them down."""
    for library in ("OMP", "OPENBLAS", "MKL"):
        os.environ.setdefault(f"{library}_NUM_THREADS", "1")
    threadpool_limits(1)  # The libraries that are already loaded have read those variables.


@pytest.fixture(scope="session")
def fit_recipes():
    def run(data, *recipes, plugins=(), **options):
        scope = Scope(start=recipes or ("flatten → ridge",), portfolio=False, sample=False)
        settings = Settings(
            trials=len(scope.start), scope=scope, jobs=1, in_process=True, **options
        )
        return fit(data, settings, plugins=plugins)

    return run


@pytest.fixture(scope="session")
def planted():
    """Noise in which a bump at positions 38 to 42 of the last channel marks the second class."""

    def make(cases=60, channels=1, labels=("flat", "bump")):
        X = np.random.default_rng(0).normal(size=(cases, channels, 64))
        y = np.arange(cases) % 2
        X[y == 1, -1, 38:43] += [2, 4, 5, 4, 2]
        return as_dataset(X, np.array(labels)[y])

    return make


@pytest.fixture
def notices(recwarn):
    """Calling it gives the text of each `NoticeWarning` so far."""
    warnings.simplefilter("always", NoticeWarning)
    return lambda: [str(w.message) for w in recwarn if w.category is NoticeWarning]
