"""The command `automl-ts plugins`, which lists, writes and checks components."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from automl_ts.cli import options
from automl_ts.plugin import KINDS
from automl_ts.plugin.registry import Registry

app = typer.Typer(help="List the installed components, write a new one, or check them.")


@app.callback(invoke_without_command=True)
def plugins(context: typer.Context, as_json: options.Json = False) -> None:
    if context.invoked_subcommand:
        return
    registry = Registry()
    if as_json:
        fields = ("name", "kind", "plugin", "description")
        rows = [{f: getattr(spec, f) for f in fields} for spec in registry.catalog.values()]
        typer.echo(json.dumps(rows, indent=2))
    else:
        _print_sections(registry)
    for line in registry.switched_off.values():
        typer.echo(line, err=as_json)


def _print_sections(registry: Registry) -> None:
    sections: dict[str, Any] = {f"{k.capitalize()}s": registry.catalog.of_kind(k) for k in KINDS}
    sections["File formats"] = registry.readers
    listed = [spec for section in sections.values() for spec in section]
    names = max((len(spec.name) for spec in listed), default=0)
    sources = max((len(spec.plugin) for spec in listed), default=0)
    for title, section in sections.items():
        typer.secho(title, bold=True)
        for spec in section:
            typer.echo(f"  {spec.name:{names}}  {spec.plugin:{sources}}  {spec.description}")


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
    if name:
        skipped = [problem for problem in registry.problems if name in problem.split()]
        specs = select(registry.catalog, name, may_be_empty=bool(skipped))
    else:
        skipped = [p for p in registry.problems if p not in registry.switched_off.values()]
        specs = list(registry.catalog.values())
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
