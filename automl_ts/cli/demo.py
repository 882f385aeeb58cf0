"""The command `automl-ts demo`."""

import itertools
import shutil
import sys
from pathlib import Path
from typing import Annotated

import typer

from automl_ts.cli.fit import fit
from automl_ts.errors import UserError
from automl_ts.shell import command_line

_FOLDER = "automl-ts-demo"
# Small forms of the two papers' methods. In the portfolio they come too late for a short budget.
_PAPERS = (
    "prepare(normalise=none) → mcwt → flatten → icomp_rfe → svm",
    "lifting(channels=8) → fcn(width=0.125, epochs=30, learning_rate=0.005)",
)


def demo(
    context: typer.Context,
    out: Annotated[Path | None, typer.Option(help="A new folder.", show_default=_FOLDER)] = None,
    budget: Annotated[float, typer.Option(help="Seconds for the fit.")] = 45,
) -> None:
    """Write a sheet of made-up spectra, and fit it."""
    from automl_ts.cli.samples import write_samples

    numbered = (Path(f"{_FOLDER}-{n}" if n > 1 else _FOLDER) for n in itertools.count(1))
    folder = out or next(path for path in numbered if not path.exists())
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if any(folder.iterdir()):
            raise UserError(f"{folder} is not empty. Choose a new folder.")
        write_samples(folder)
    except OSError as error:
        raise UserError(f"Cannot write to {folder}: {error.strerror}.") from error
    run, spectra = folder / "run", folder / "spectra.csv"
    fit(context, spectra, out=run, label="variety", budget=budget, start=_PAPERS)
    print(f"""
The demo puts wavelet thresholding (mcwt) and a learned wavelet (lifting) first in the search.
{run / "leaderboard.csv"} has the score of every recipe that there was time for.

Predict new spectra with this model, and see how recordings and a continuous log are understood:
  {_typed("predict", run, folder / "new_spectra.csv")}
  {_typed("inspect", folder / "sensors.csv")}
  {_typed("inspect", folder / "stream.csv")}

Calibrate the same spectra against a number:
  {_typed("fit", spectra, "--label", "caffeine", "--out", folder / "caffeine-run")}

Do the same with your own data:
  {_typed("inspect", "FILE")}
  {_typed("fit", "FILE", "--label", "COLUMN", "--out", "run")}
  {_typed("predict", "run", "NEW_FILE", "--out", "predictions.csv")}""")


def _typed(*words: object) -> str:
    """Return a command as the user must type it, even if its environment is not on the PATH."""
    if shutil.which("automl-ts"):
        return command_line(["automl-ts", *words])
    if sys.argv[0].endswith("__main__.py"):
        return command_line([sys.executable, "-m", "automl_ts", *words])
    return command_line([sys.argv[0], *words])
