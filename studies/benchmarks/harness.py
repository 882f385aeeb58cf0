"""What the scripts share: their command line, their table of results, and the archives' files."""

import sys
import warnings
from collections.abc import Callable, Iterable
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any, TypeAlias

import pandas as pd
import typer

from automl_ts import Dataset, read

Row: TypeAlias = dict[str, Any]
Data: TypeAlias = Annotated[Path, typer.Option(help="The folder of data sets.")]
Out: TypeAlias = Annotated[Path, typer.Option(help="The folder for the results.")]

DATA = Path("data")
RESULTS = Path(__file__).with_name("results")


def run(main: Callable[..., None]) -> None:
    """Run a function as a command. Its help is the docstring of its module."""
    # A paragraph that starts with \b keeps its line breaks.
    text = str(sys.modules[main.__module__].__doc__).replace("\n\n", "\n\n\b\n")
    app = typer.Typer(add_completion=False, rich_markup_mode=None)
    app.command(help=text)(main)
    with warnings.catch_warnings(action="ignore"):  # Hundreds of fits would bury the figures.
        app()


def record(path: Path, measure: Callable[..., Iterable[Row]], keys: Iterable[Row]) -> pd.DataFrame:
    """Call `measure(**key)` for each key, add its rows to a CSV file, and return them all.

    Each row starts with the version of automl-ts and with its key. If the file already has such
    rows, they are returned and nothing is measured, so a script that was stopped can resume.
    """
    stored = pd.read_csv(path).to_dict("records") if path.exists() else []
    wanted: list[Row] = []
    for key in keys:
        start = {"version": version("automl-ts"), **key}
        rows = [row for row in stored if start.items() <= row.items()]
        if not rows:
            rows = [start | row for row in measure(**key)]
            stored += rows
            path.parent.mkdir(parents=True, exist_ok=True)
            pd.DataFrame(stored).round(5).to_csv(path, index=False)
        wanted += rows
    return pd.DataFrame(wanted).drop(columns="version")


def official_files(folder: Path) -> list[Path]:
    """Return the training and the test file of an archive's data set, such as `ucr/GunPoint`."""
    return [next(folder.glob(f"{folder.name}_{part}.ts*")) for part in ("TRAIN", "TEST")]


def official_split(folder: Path) -> list[Dataset]:
    """Return the training and the test cases of an archive's data set."""
    return [read(file) for file in official_files(folder)]
