"""Reads a study's data set, and splits it the same way for every arm."""

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from automl_ts.arrays import Ints
from automl_ts.data import Dataset, Stream, concatenate, read, read_further
from automl_ts.errors import UserError
from automl_ts.experiment.study_file import DataTable, ReadingTable, SplitSizes
from automl_ts.pipeline.problem import task_for
from automl_ts.validation import hold_out, known_groups


@dataclass(frozen=True, eq=False)
class Parts:
    train: Dataset
    test: Dataset
    cognition: Dataset | None = None


def missing_files(table: DataTable, folder: Path) -> list[str]:
    return [name for name in table.paths() if not (folder / name).exists()]


def fingerprint(table: DataTable, folder: Path) -> str:
    """Changes with the contents of the data set's files, and with their names in a folder."""
    digest = hashlib.sha256()
    for source in (folder / name for name in table.paths()):
        for path in filter(
            Path.is_file, [source, *sorted(source.rglob("*"), key=lambda path: path.parts)]
        ):
            digest.update("/".join(path.relative_to(source).parts).encode(errors="replace"))
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def parts_by_seed(table: DataTable, folder: Path, seeds: list[int]) -> dict[int, Parts]:
    options = table.model_dump(include=set(ReadingTable.model_fields))
    labels = folder / table.labels if table.labels else None
    data = read(folder / str(table.file or table.train), labels=labels, **options)
    if isinstance(data, Stream):
        raise UserError("It is a stream, and a study splits whole cases. Use `automl-ts fit`.")
    if table.test:
        test = read_further(data, folder / table.test, labels)
        if table.split is None:
            return dict.fromkeys(seeds, Parts(_classes(data, table), _classes(test, table)))
        data = concatenate(data, test)
    assert table.split is not None
    data = _classes(data, table)
    return {seed: _split(data, table.split, seed) for seed in seeds}


def _classes(data: Dataset, table: DataTable) -> Dataset:
    """The data with its target thresholded, or with only the classes that are asked for."""
    if data.labels is None:
        raise UserError("The data has no label column. Name one with the key label.")
    if table.threshold is not None:
        try:
            above = data.labels.astype(float) > table.threshold
        except ValueError as error:
            raise UserError(f"A threshold needs a numeric label: {error}") from error
        names = f"above {table.threshold:g}", f"up to {table.threshold:g}"
        return replace(data, labels=np.where(above, *names), task="classification")
    if table.classes:
        wanted, labels = list(map(str, table.classes)), data.labels.astype(str)
        if absent := set(wanted) - set(labels.tolist()):
            raise UserError(f"The data has no case of these classes: {', '.join(sorted(absent))}.")
        return data.take(np.flatnonzero(np.isin(labels, wanted)))
    return data


def _split(data: Dataset, split: SplitSizes, seed: int) -> Parts:
    task, labels = task_for(data), np.asarray(data.labels)
    groups = known_groups(data.values, data.groups)
    strata = task.strata(task.encode(labels), groups)
    rest = np.arange(len(data))

    def count(size: float | None) -> float:
        return (size or 0) * (len(data) if (size or 0) < 1 else 1)

    if sum(map(count, (split.test, split.cognition, split.train))) > len(data) + 0.5:
        raise UserError(f"The split asks for more than the {len(data)} cases that there are.")

    def take(size: float) -> Ints:
        nonlocal rest
        if round(cases := count(size)) >= len(rest):
            taken, rest = rest, rest[:0]
        else:
            left, held = hold_out(strata[rest], groups[rest], cases / len(rest), seed)
            taken, rest = rest[held], rest[left]
        return taken

    test = data.take(take(split.test))
    cognition = data.take(take(split.cognition)) if split.cognition else None
    train = data.take(take(split.train) if split.train else rest)
    if not (len(train) and len(test)):
        raise UserError("The split leaves no case for training or for testing.")
    return Parts(train, test, cognition)
