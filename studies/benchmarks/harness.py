"""What the benchmark scripts share: their options, their table of results, and fresh splits."""

import argparse
from collections.abc import Callable, Iterable
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split

from automl_ts import Dataset, read
from automl_ts.data import concatenate

Row: TypeAlias = dict[str, Any]
RESULTS = Path(__file__).with_name("results")


def argument_parser(description: str | None) -> argparse.ArgumentParser:
    """Return a parser with the options that every script has, `--data` and `--out`."""
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--data", type=Path, default=Path("data"), help="the folder of data sets")
    parser.add_argument("--out", type=Path, default=RESULTS, help="the folder for the results")
    return parser


def record(path: Path, measure: Callable[[], Iterable[Row]], **key: object) -> pd.DataFrame:
    """Add the rows of one measurement to a CSV file, and return them.

    Each row starts with the version of automl-ts and with `key`. If the file already has such
    rows, they are returned and nothing is measured, so a script that was stopped can resume.
    """
    key = {"version": version("automl-ts"), **key}
    rows = pd.read_csv(path).to_dict("records") if path.exists() else []
    found = [row for row in rows if all(row.get(name) == key[name] for name in key)]
    if not found:
        found = [key | row for row in measure()]
        path.parent.mkdir(parents=True, exist_ok=True)
        pd.DataFrame(rows + found).round(5).to_csv(path, index=False)
    return pd.DataFrame(found)


def official_split(folder: Path) -> tuple[Dataset, Dataset]:
    """Return the training and test cases of an archive's data set, such as `ucr/GunPoint`."""
    train, test = (
        read(next(folder.glob(f"{folder.name}_{part}.ts*"))) for part in ("TRAIN", "TEST")
    )
    return train, test


def resplit(
    folder: Path, seed: int, most_test_cases: int, most_cases: int | None = None
) -> tuple[Dataset, Dataset]:
    """Pool an archive's data set and split it afresh, with as many training cases as before.

    A default that was judged only on the official test cases would be tuned to them.
    """
    train, test = official_split(folder)
    cases = concatenate(train, test)
    trained, tested = train_test_split(
        np.arange(len(cases)),
        train_size=min(len(train), most_cases or len(train)),
        test_size=min(len(test), most_test_cases),
        stratify=cases.labels if cases.task == "classification" else None,
        random_state=seed,
    )
    return cases.take(trained), cases.take(tested)
