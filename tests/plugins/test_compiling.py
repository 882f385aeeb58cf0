import os
import tempfile

import numba
import pytest
from numba.core import caching

from automl_ts_plugins.compiling import cached_njit


def double(x):
    return 2 * x


@pytest.fixture
def private(monkeypatch, tmp_path):
    """Neither the package nor the home can hold a cache. Gives the folder that is left."""
    user_provided, *_ = caching.CacheImpl._locator_classes
    monkeypatch.setattr(caching.CacheImpl, "_locator_classes", [user_provided])
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    return tmp_path / f"automl-ts-numba-{os.getuid()}"


def test_the_cache_moves_to_a_private_temporary_folder(private):
    assert cached_njit("i8(i8)")(double)(4) == 8
    assert list(private.rglob("*.nbc"))
    assert private.stat().st_mode & 0o77 == 0


def test_a_folder_that_others_can_write_to_is_not_used(private):
    private.mkdir()
    private.chmod(0o777)
    assert cached_njit("i8(i8)")(double)(4) == 8
    assert not list(private.iterdir())
