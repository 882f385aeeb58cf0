"""Options that several commands share."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import Field
from inspect import Parameter, Signature, signature
from typing import Annotated, Any, TypeVar

import typer

Command = TypeVar("Command", bound=Callable[..., None])

Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Jobs = Annotated[int | None, typer.Option(help="Cores to use.", show_default="all")]
Device = Annotated[str, typer.Option(help="Where networks train: auto, cpu, cuda or mps.")]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run on the Dask cluster at this address.")
]


def with_flags(
    options: Iterable[Field[Any]], panel: str | None = None
) -> Callable[[Command], Command]:
    """Offer the flags that these options declare, in place of a command's `**flags`.

    The command receives each as text, or as None if it was not given. The options convert them.
    `panel` is the heading under which `--help` lists them.
    """

    def add_flags(command: Command) -> Command:
        own = [p for p in signature(command).parameters.values() if p.kind != p.VAR_KEYWORD]
        vars(command)["__signature__"] = Signature([*own, *_parameters(options, panel)])
        return command

    return add_flags


def _parameters(options: Iterable[Field[Any]], panel: str | None) -> Iterator[Parameter]:
    from automl_ts.options import Flag, marker_of

    for option in options:
        if flag := marker_of(option, Flag):
            names = "/".join(filter(None, [f"--{option.name.replace('_', '-')}", flag.opposite]))
            shown = typer.Option(
                names,
                help=flag.help,
                metavar=flag.value,
                show_default=flag.default or False,
                rich_help_panel=panel,
            )
            kind: Any = (bool if flag.opposite else str) | None
            yield Parameter(
                option.name, Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind, shown]
            )
