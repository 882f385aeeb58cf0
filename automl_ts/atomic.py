"""Writing a file whole or not at all."""

import hashlib
import os
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from automl_ts.errors import UserError

# Windows replaces no file that is open. A virus scanner soon lets go, and a spreadsheet does not.
_PAUSES = (0.02, 0.1, 0.4)


class FileInUse(UserError):
    """Another program holds a file open, so that it cannot be replaced."""


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path to write to. It replaces `path` only if the block succeeds."""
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
    """Write a file in UTF-8. An earlier one is replaced only once the new one is whole."""
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8", newline="")


def write_files(folder: Path, files: Mapping[str, bytes], record: str) -> None:
    """Write files into a folder, in place of those that an earlier call wrote there.

    The file named `record` keeps their checksums. Nothing else is replaced, nor a file that has
    been edited since: in that case nothing is written.
    """
    try:
        folder.mkdir(parents=True, exist_ok=True)
        earlier = require_replaceable(folder, files, record)
        lines = [_record_line(name, content) for name, content in files.items()]
        # Both generations are on record while they are mixed, so that a second try is not refused.
        write_text(folder / record, "\n".join([*earlier.values(), *lines]))
        for name, content in files.items():
            with replacing(folder / name) as draft:
                draft.write_bytes(content)
        for name in earlier.keys() - files.keys():
            (folder / name).unlink()
        write_text(folder / record, "\n".join(lines))
    except OSError as error:
        raise UserError(f"Cannot write to {folder}: {error.strerror}.") from error


def require_replaceable(folder: Path, names: Iterable[str], record: str) -> dict[str, str]:
    """Refuse names that `write_files` may not replace. Return its unedited files' records."""
    path = folder / record
    lines = path.read_text("utf-8", "replace").splitlines() if path.is_file() else []
    recorded = {line.partition(" ")[2] for line in lines}
    ours = {
        file.name: line
        for file in folder.glob("*")
        if file.name in recorded and file.is_file() and not file.is_symlink()
        if (line := _record_line(file.name, file.read_bytes())) in lines
    }
    for name in sorted(set(names) - ours.keys()):
        if (folder / name).exists() or (folder / name).is_symlink():
            raise UserError(
                f"{folder / name} is not as an export wrote it, so nothing was written. Move it, "
                "or choose another folder."
            )
    return ours


def _record_line(name: str, content: bytes) -> str:
    return f"{hashlib.sha256(content).hexdigest()} {name}"


def _replace(draft: Path, path: Path) -> None:
    for pause in (0, *_PAUSES):
        time.sleep(pause)
        with suppress(PermissionError):
            draft.replace(path)
            return
    raise FileInUse(f"Cannot write {path}: it is open in another program, or is read-only.")
