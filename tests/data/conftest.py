import warnings

import pytest

from automl_ts.data import ReadingWarning


@pytest.fixture
def write(tmp_path):
    """Write text or bytes to a file, and give its path."""

    def write(content, name="data.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture(autouse=True)
def _quiet():
    """Tests that are about warnings catch them themselves."""
    with warnings.catch_warnings(action="ignore", category=ReadingWarning):
        yield
