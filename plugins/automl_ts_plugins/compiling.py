"""Compiles functions with numba, and caches them wherever a cache can be kept."""

import os
import stat
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba


def cached_njit(*signature: str, **options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Return a decorator like `njit(cache=True)` that also works in a read-only installation.

    If neither the package nor the home folder is writable, the cache goes to the temporary folder.
    Failing that, each process compiles for itself.
    """

    def decorate(function: Callable[..., Any]) -> Any:
        if not _can_cache(function):
            numba.config.CACHE_DIR = _private_folder()
        return numba.njit(*signature, cache=_can_cache(function), **options)(function)

    return decorate


def _can_cache(function: Callable[..., Any]) -> bool:
    try:
        numba.njit(cache=True)(function)  # With no signature, this compiles nothing.
    except RuntimeError:
        return False
    return True


def _private_folder() -> str:
    """Return a temporary folder for the cache, or "" if there is no safe one.

    A cache holds code, so no other user may be able to write to it.
    """
    with suppress(OSError):
        if sys.platform == "win32":  # Each user has their own temporary folder.
            return str(Path(tempfile.gettempdir(), "automl-ts-numba"))
        folder = Path(tempfile.gettempdir(), f"automl-ts-numba-{os.getuid()}")
        folder.mkdir(mode=0o700, exist_ok=True)
        found = folder.lstat()
        if stat.S_ISDIR(found.st_mode) and found.st_uid == os.getuid() and not found.st_mode & 0o22:
            return str(folder)
    return ""
