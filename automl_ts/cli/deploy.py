"""The command `automl-ts deploy`."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer


def deploy(
    run: Annotated[Path, typer.Argument(help="A finished run's folder.")],
    format: Annotated[
        str,
        typer.Option(metavar="onnx|c|equation", help="An equation is for a linear calibration."),
    ] = "onnx",
    out: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="Where to write.", show_default="RUN/deploy-FORMAT"),
    ] = None,
    max_size: Annotated[
        str | None, typer.Option(metavar="SIZE", help="The largest size, such as 16kB.")
    ] = None,
    max_latency: Annotated[
        str | None,
        typer.Option(
            metavar="TIME", help="The most time for one case on this computer, such as 1ms."
        ),
    ] = None,
    trials: Annotated[
        int, typer.Option(help="How many candidates to try, if the model must be made smaller.")
    ] = 30,
) -> None:
    """Write a model that runs without this package, and check it against Python."""
    from automl_ts.deploy import deploy_run
    from automl_ts.deploy.documents import in_bytes

    def show(candidate: Any) -> None:
        members = len(candidate.model.members)
        recipe = (
            candidate.recipe if members == 1 else f"a blend of the {members} best portable trials"
        )
        print(
            f"{in_bytes(candidate.size):>9}  held-out score {candidate.score:<7.4g} {recipe}",
            file=sys.stderr,
        )

    out = out or run / f"deploy-{format}"
    limits: dict[str, Any] = {"max_size": max_size, "max_latency": max_latency}
    deployment = deploy_run(run, out, format=format, trials=trials, listener=show, **limits)
    print(f"{deployment}\nWrote {out}. Its README.md shows how to use it.")
