"""automl-ts inspect"""

import json
from pathlib import Path
from typing import Annotated

import typer

from automl_ts.cli import options
from automl_ts.cli.columns import ColumnOptions, with_columns
from automl_ts.errors import UserError


@with_columns
def inspect(
    file: Annotated[Path, typer.Argument(help="A data file or folder; or a model or run.")],
    columns: ColumnOptions,
    as_json: options.Json = False,
) -> None:
    """Show how a file is understood, or what a model expects and holds."""
    if (file / "model.amts").is_file() or file.suffix.lower() == ".amts":
        _inspect_model(file, columns, as_json)
    else:
        _inspect_data(file, columns, as_json)


def _inspect_model(file: Path, columns: ColumnOptions, as_json: bool) -> None:
    from automl_ts.streams.model import load

    if columns != ColumnOptions():
        raise UserError(f"{file} is a model, and the column options are for data.")
    contents = load(file).describe()
    typer.echo(json.dumps(contents.to_json(), indent=2) if as_json else str(contents))


def _inspect_data(file: Path, columns: ColumnOptions, as_json: bool) -> None:
    from automl_ts.data import describe, require_labels

    dataset = columns.read(file)
    description = describe(dataset)
    typer.echo(json.dumps(description.to_json(), indent=2) if as_json else description.full())
    try:
        require_labels(dataset)
    except UserError as error:
        typer.echo(f"\nNot ready to fit. {error}", err=True)
