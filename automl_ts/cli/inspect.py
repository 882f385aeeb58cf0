"""automl-ts inspect"""

import json
from pathlib import Path
from typing import Annotated

import typer

from automl_ts.cli import options
from automl_ts.cli.columns import Columns, with_columns
from automl_ts.errors import UserError


@with_columns
def inspect(
    file: Annotated[Path, typer.Argument(help="A data file, or a folder of recordings.")],
    columns: Columns,
    as_json: options.Json = False,
) -> None:
    """Show how a file is understood: its layout, columns, classes, groups and gaps."""
    from automl_ts.data import describe, require_labels

    dataset = columns.read(file)
    description = describe(dataset)
    typer.echo(json.dumps(description.to_json(), indent=2) if as_json else description.full())
    try:
        require_labels(dataset)
    except UserError as error:
        typer.echo(f"\nNot ready to fit. {error}", err=True)
