"""`automl-ts inspect`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from automl_ts.cli.columns import Channels, Group, Id, Ignore, Label, Labels, Time
from automl_ts.errors import UserError


def inspect(
    file: Annotated[Path, typer.Argument(help="A data file, or a folder of recordings.")],
    label: Label = None,
    id: Id = None,
    time: Time = None,
    group: Group = None,
    channels: Channels = None,
    ignore: Ignore = None,
    labels: Labels = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the facts as JSON.")] = False,
) -> None:
    """Show how a file is understood: its layout, columns, classes, groups and gaps."""
    from automl_ts.data import describe, read, require_labels

    dataset = read(
        file,
        label=label,
        id=id,
        time=time,
        group=group,
        channels=channels,
        ignore=ignore,
        labels=labels,
    )
    description = describe(dataset)
    typer.echo(json.dumps(description.to_json(), indent=2) if as_json else description.full())
    try:
        require_labels(dataset)
    except UserError as error:
        typer.echo(f"\nNot ready to fit. {error}", err=True)
