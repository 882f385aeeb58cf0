"""The `inspect` command, which shows how data is read or what a model holds."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from automl_ts.cli import options
from automl_ts.cli.columns import MistakenTarget, read_asking, with_columns
from automl_ts.data import describe, require_labels
from automl_ts.errors import UserError


@with_columns()
def inspect(
    file: Annotated[Path, typer.Argument(help="A data file or folder; or a model or run.")],
    out: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="Write roles.toml and preview.html to this folder."),
    ] = None,
    as_json: options.Json = False,
    target: MistakenTarget = None,
    **columns: Any,
) -> None:
    """Show how a file is understood, or what a model expects and holds."""
    if not ((file / "model.amts").is_file() or file.suffix.lower() == ".amts"):
        _inspect_data(file, columns, out, as_json)
    elif out or any(columns.values()):
        raise UserError(f"{file} is a model. --out and the column options are for data.")
    else:
        from automl_ts.streams.model import load

        contents = load(file).describe()
        typer.echo(json.dumps(contents.to_json(), indent=2) if as_json else str(contents))


def _inspect_data(file: Path, columns: dict[str, Any], out: Path | None, as_json: bool) -> None:
    dataset = read_asking(file, columns, as_json=as_json, must_answer=out is None)
    description = describe(dataset)
    typer.echo(json.dumps(description.to_json(), indent=2) if as_json else description.full())
    if out is not None:
        from automl_ts.report.preview import write_preview

        roles, page = write_preview(file, dataset, out)
        typer.echo(
            f"\nWrote {page} and {roles}. Edit the roles, and pass them with --roles.", err=True
        )
    if dataset.question:
        raise dataset.question
    try:
        require_labels(dataset)
    except UserError as error:
        typer.echo(f"\nNot ready to fit. {error}", err=True)
