"""The files that we write: a Dataset for a run's folder, and CSV for people."""

import csv
import json
import os
import re
import zipfile
from collections.abc import Iterable
from dataclasses import asdict
from itertools import chain
from pathlib import Path
from typing import Any, TextIO

import numpy as np
from pydantic import TypeAdapter

from automl_ts.data.dataset import Dataset, Roles
from automl_ts.errors import UserError

_ARRAYS = ("values", "lengths", "labels", "ids", "groups", "axis")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def save_dataset(dataset: Dataset, path: str | os.PathLike[str]) -> None:
    """Write a Dataset atomically, as arrays and JSON."""
    arrays = {name: array for name in _ARRAYS if (array := getattr(dataset, name)) is not None}
    about = {
        "channels": dataset.channels,
        "axis_name": dataset.axis_name,
        "notes": dataset.notes,
        "roles": asdict(dataset.roles),
    }
    partial = Path(f"{path}.{os.getpid()}.partial")
    try:
        with partial.open("wb") as file:
            np.savez(file, about=np.array(json.dumps(about).encode()), **arrays)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def load_dataset(path: str | os.PathLike[str]) -> Dataset:
    """Read what `save_dataset` wrote."""
    try:
        with Path(path).open("rb") as file, np.load(file, allow_pickle=False) as stored:
            about = json.loads(stored["about"].item())
            return Dataset(
                values=stored["values"],
                lengths=stored["lengths"],
                labels=stored.get("labels"),
                ids=stored["ids"],
                groups=stored.get("groups"),
                channels=tuple(about["channels"]),
                axis=stored["axis"],
                axis_name=about["axis_name"],
                notes=tuple(about["notes"]),
                roles=TypeAdapter(Roles).validate_python(about["roles"]),
            )
    except (OSError, EOFError, KeyError, TypeError, ValueError, zipfile.BadZipFile) as error:
        raise UserError(f"{path} is not a saved data set: {error}") from error


def write_csv(file: TextIO, header: Iterable[Any], rows: Iterable[Iterable[Any]]) -> None:
    """Write a table in which a spreadsheet finds no formula."""
    plain = csv.writer(file, lineterminator="\n")
    quoted = csv.writer(file, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    for row in chain([header], rows):
        cells = [_inert(cell) for cell in row]
        # csv may leave a carriage return unquoted, which would start a new row.
        returns = any(isinstance(cell, str) and "\r" in cell for cell in cells)
        (quoted if returns else plain).writerow(cells)


def _inert(cell: Any) -> Any:
    if not isinstance(cell, str):
        return cell
    text = cell.lstrip()
    # A sign alone, as in the labels "+" and "-", computes nothing.
    formula = (
        text.startswith(("=", "+", "-", "@")) and text.strip("+-") and not _NUMBER.fullmatch(text)
    )
    return f"'{cell}" if formula or cell.startswith(("\t", "\r")) else cell
