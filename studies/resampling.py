"""Fresh splits of a UCR set, so that a rule is never judged on the official test cases alone."""

from pathlib import Path

import numpy as np

from automl_ts.data import Dataset, as_dataset, read
from automl_ts.validation import subsample


def resplit(
    folder: Path, seed: int, most_test_cases: int, most_cases: int | None = None
) -> tuple[Dataset, Dataset]:
    """The official number of training cases, drawn from both parts; then cases from the rest."""
    parts = [read(folder / f"{folder.name}_{part}.tsv.gz") for part in ("TRAIN", "TEST")]
    X = np.concatenate([part.values for part in parts])
    y = np.concatenate([np.asarray(part.labels) for part in parts])
    train = subsample(y, min(len(parts[0]), most_cases or len(y)), seed)
    rest = np.setdiff1d(np.arange(len(y)), train)
    test = rest[subsample(y[rest], most_test_cases, seed)]
    return as_dataset(X[train], y[train]), as_dataset(X[test], y[test])
