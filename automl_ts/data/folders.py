"""Which of a folder's files are its recordings."""

import os
import re
import unicodedata
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from automl_ts.data.dataset import natural_order
from automl_ts.data.files import split_name
from automl_ts.data.limits import check_shape
from automl_ts.data.names import Pattern
from automl_ts.data.options import Options, listed_names
from automl_ts.data.wording import Loss, counted, listed
from automl_ts.errors import UserError

_PAPERWORK = ("readme", "license", "licence", "thumbs", "desktop")
_REFERENCES = ("dark", "white", "blank", "background", "bg", "reference", "ref")
# Digits after a dot count scans, as in "oak.1", and so are part of the id.
_SUFFIX = re.compile(r"(?<=[^/])(\.[A-Za-z][A-Za-z0-9]{0,7})(\.gz)?$", re.IGNORECASE)


def without_suffix(name: str) -> str:
    """The id of the recording in a file of this name."""
    return _SUFFIX.sub("", name.replace("\\", "/").removeprefix("./"))


def ids_of(names: Sequence[str]) -> list[str]:
    """The files' ids, which keep their suffixes only if nothing else tells them apart."""
    ids = [without_suffix(name) for name in names]
    return ids if len(set(ids)) == len(ids) else list(names)


def files_in(folder: Path) -> dict[str, Path]:
    """The files under a folder that could hold data, by their relative paths in natural order."""
    found = {}
    for path in folder.rglob("*"):
        parts = path.relative_to(folder).parts
        hidden = any(part.startswith((".", "~$", "__")) for part in parts)
        if not hidden and split_name(path)[0].lower() not in _PAPERWORK and path.is_file():
            found[unicodedata.normalize("NFC", "/".join(parts))] = path
    return {name: found[name] for name in sorted(found, key=natural_order)}


def label_table_in(folder: Path) -> Path | None:
    """The folder's own table of labels, such as labels.csv."""
    found = [path for path in files_in(folder).values() if split_name(path)[0].lower() == "labels"]
    return found[0] if len(found) == 1 else None


def recordings_in(folder: Path, options: Options) -> tuple[dict[str, Path], list[str]]:
    """The files that are no label table and that no option leaves out, and notes on the rest."""
    labels, names = options.labels, options.names
    given = Path(labels).resolve() if isinstance(labels, str | os.PathLike) else None
    files = {
        name: path
        for name, path in files_in(folder).items()
        if split_name(path)[0].lower() != "labels" and not (given and path.resolve() == given)
    }
    for item in filter(is_file_pattern, listed_names(options.ignore)):
        if not (unwanted := [name for name in files if fnmatchcase(name, item)]):
            raise UserError(f"--ignore {item!r} matches none of its files: {listed(files, 3)}.")
        for name in unwanted:
            del files[name]
    if not files:
        raise UserError("There is no recording in it.")
    check_shape(len(files), 1, 1)
    if names is None:
        references = _reference_scans(list(files)) if labels is None else []
        for name in references:
            del files[name]
        return files, left_out(references, "reference scans, which --names would read")
    pattern = Pattern(names)
    matching = {
        name: path
        for name, path in files.items()
        if pattern.fields(name if pattern.suffix else without_suffix(name)) is not None
    }
    if not matching:
        raise UserError(f"--names {names!r} matches none of its files: {listed(files, 3)}.")
    return matching, left_out([name for name in files if name not in matching], "not in --names")


def _reference_scans(names: Sequence[str]) -> list[str]:
    """A few files such as dark.csv, where the cases are numbered and lie in subfolders."""
    stems = {name: without_suffix(name).rpartition("/")[2].lower() for name in names}
    found = [name for name, stem in stems.items() if stem in _REFERENCES]
    cases = [name for name, stem in stems.items() if stem not in _REFERENCES]
    numbered = all("/" in name and re.search(r"\d", stems[name]) for name in cases)
    return found if numbered and len(cases) > len(found) else []


def is_file_pattern(item: str) -> bool:
    """Whether an item of `--ignore` stands for files, and not for a column."""
    return "*" in item


def left_out(names: Sequence[str], reason: str) -> list[str]:
    """A note on files that were not read, if there are any."""
    if not names:
        return []
    return [Loss(f"Left out {counted(len(names), 'file')} ({reason}): {listed(names)}.")]
