"""Writing a file whole or not at all."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from automl_ts.errors import UserError

# Windows replaces no file that is open. A virus scanner soon lets go, and a spreadsheet does not.
_PAUSES = (0.02, 0.1, 0.4)


class FileInUse(UserError):
    """Another program holds a file open, so that it cannot be replaced."""


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft to write, which takes the place of `path` only if the block succeeds."""
    path = path.resolve()
    if path.exists() and not path.is_file():
        raise UserError(f"Cannot write {path}: it is not a regular file.")
    draft = path.with_name(f".{os.getpid()}.{path.name}")
    try:
        yield draft
        with draft.open("r+b") as file:
            os.fsync(file.fileno())
        _replace(draft, path)
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        if draft.exists():
            draft.unlink()


def write_text(path: Path, text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8", newline="")


def _replace(draft: Path, path: Path) -> None:
    for pause in (0, *_PAUSES):
        time.sleep(pause)
        with suppress(PermissionError):
            draft.replace(path)
            return
    raise FileInUse(f"Cannot write {path}: it is open in another program, or is read-only.")
