"""The command `automl-ts plugins`, which lists, writes and checks components."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from automl_ts.cli import options
from automl_ts.plugin import KINDS, Reader, Spec
from automl_ts.plugin.registry import Registry

app = typer.Typer(help="List the installed components, write a new one, or check them.")


@app.callback(invoke_without_command=True)
def plugins(context: typer.Context, as_json: options.Json = False) -> None:
    if context.invoked_subcommand:
        return
    registry = Registry()
    catalog = registry.catalog
    if as_json:
        for line in registry.switched_off.values():
            typer.echo(line, err=True)
        fields = ("name", "kind", "plugin", "description")
        specs = [spec for kind in KINDS for spec in catalog.of_kind(kind)]
        typer.echo(json.dumps([{f: getattr(s, f) for f in fields} for s in specs], indent=2))
        return
    sections: dict[str, Sequence[Spec | Reader]]
    sections = {f"{kind.capitalize()}s": catalog.of_kind(kind) for kind in KINDS}
    sections["File formats"] = registry.readers
    listed = [spec for section in sections.values() for spec in section]
    names = max((len(spec.name) for spec in listed), default=0)
    sources = max((len(spec.plugin) for spec in listed), default=0)
    for title, section in sections.items():
        typer.secho(title, bold=True)
        for spec in section:
            typer.echo(f"  {spec.name:{names}}  {spec.plugin:{sources}}  {spec.description}")
    for line in registry.switched_off.values():
        typer.echo(line)


@app.command()
def new(
    name: Annotated[str, typer.Argument(help="The component's name, and its new folder's.")],
    kind: Annotated[str, typer.Option(help=f"One of {', '.join(KINDS)}.")],
) -> None:
    """Write an installable plugin with a working component, a test and a README."""
    from automl_ts.plugin.scaffold import scaffold

    folder = scaffold(name, kind, Path())
    typer.echo(folder)
    typer.echo(f"Install it with: pip install -e ./{folder}\nIts README says what next.", err=True)


@app.command()
def check(
    name: Annotated[
        str | None, typer.Argument(help="A component or a distribution. All, if left out.")
    ] = None,
) -> None:
    """Test that components behave as the engine assumes. Exits with 1 if any does not."""
    from automl_ts.search.plan import read_portfolio
    from automl_ts.testing import check_component, select

    registry = Registry()
    for portfolio in registry.portfolios:
        read_portfolio(registry, portfolio)  # It records any recipe that cannot be read.
    skipped = [problem for problem in registry.problems if not name or name in problem.split()]
    if not name:
        skipped = [problem for problem in skipped if problem not in registry.switched_off.values()]
    if name and (name in registry.catalog or not skipped):
        specs = select(registry.catalog, name)
    else:
        specs = [spec for spec in registry.catalog.values() if name in (None, spec.plugin)]
    failed = 0
    for spec in specs:
        failures = check_component(spec)
        failed += bool(failures)
        typer.echo(f"{'FAIL' if failures else 'ok  '}  {spec.name}")
        for failure in failures:
            typer.echo(f"  {failure}")
    for problem in skipped:
        typer.echo(f"FAIL  {problem}")
    typer.echo(f"{len(specs) - failed} of {len(specs)} passed.")
    if failed or skipped:
        raise typer.Exit(1)
