"""A Dataset on disk, as a run's folder keeps it."""

import json
import os
import zipfile
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from automl_ts.atomic import replacing
from automl_ts.data.dataset import Dataset, Origin
from automl_ts.data.roles import Roles
from automl_ts.errors import UserError

_ARRAYS = ("values", "lengths", "labels", "ids", "groups", "axis", "weights")
_NAMES = ("target_names", "target_units", "dropped")
_COLUMNS = ("covariates", "metadata")


def save_dataset(dataset: Dataset, path: str | os.PathLike[str]) -> None:
    """Write a Dataset atomically, as arrays and JSON."""
    arrays = {name: array for name in _ARRAYS if (array := getattr(dataset, name)) is not None}
    about = {
        "channels": dataset.channels,
        "axis_name": dataset.axis_name,
        "axis_unit": dataset.axis_unit,
        "task": dataset.task,
        "notes": dataset.notes,
        "roles": asdict(dataset.roles),
        "origin": dataset.origin and asdict(dataset.origin),
        **{name: getattr(dataset, name) for name in _NAMES},
    }
    for kind in _COLUMNS:
        columns = getattr(dataset, kind)
        about[kind] = list(columns)
        arrays |= {f"{kind}_{place}": column for place, column in enumerate(columns.values())}
    with replacing(Path(path)) as draft, draft.open("wb") as file:
        np.savez(file, about=np.array(json.dumps(about).encode()), **arrays)


def load_dataset(path: str | os.PathLike[str]) -> Dataset:
    """Read what `save_dataset` wrote."""
    try:
        with Path(path).open("rb") as file, np.load(file, allow_pickle=False) as stored:
            about = json.loads(stored["about"].item())
            extras: dict[str, Any] = {name: tuple(about.get(name, ())) for name in _NAMES}
            for kind in _COLUMNS:
                names = enumerate(about.get(kind, ()))
                extras[kind] = {name: stored[f"{kind}_{place}"] for place, name in names}
            return Dataset(
                values=stored["values"],
                lengths=stored["lengths"],
                labels=stored.get("labels"),
                ids=stored["ids"],
                groups=stored.get("groups"),
                weights=stored.get("weights"),
                channels=tuple(about["channels"]),
                axis=stored["axis"],
                axis_name=about["axis_name"],
                axis_unit=about.get("axis_unit", ""),
                task=about.get("task", "classification"),
                notes=tuple(about["notes"]),
                roles=TypeAdapter(Roles).validate_python(about["roles"]),
                origin=Origin(**about["origin"]) if about.get("origin") else None,
                **extras,
            )
    except (OSError, EOFError, KeyError, TypeError, ValueError, zipfile.BadZipFile) as error:
        raise UserError(
            f"{path} is not a saved data set, or is damaged. Restore it from a copy."
        ) from error
