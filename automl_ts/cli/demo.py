"""automl-ts demo"""

import itertools
import shlex
import shutil
import sys
from pathlib import Path
from typing import Annotated

import typer

from automl_ts.cli.fit import fit
from automl_ts.errors import UserError

_FOLDER = "automl-ts-demo"


def demo(
    context: typer.Context,
    out: Annotated[Path | None, typer.Option(help="A new folder.", show_default=_FOLDER)] = None,
    budget: Annotated[float, typer.Option(help="Seconds for the fit.")] = 15,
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
    fit(context, folder / "spectra.csv", out=folder / "run", label="variety", budget=budget)
    # The command may not be on the PATH, when its environment was never activated.
    program = "automl-ts" if shutil.which("automl-ts") else shlex.quote(sys.argv[0])
    here = shlex.quote(str(folder))
    print(f"""
Predict new spectra with this model, and see how recordings and a continuous log are understood:
  {program} predict {here}/run {here}/new_spectra.csv
  {program} inspect {here}/sensors.csv
  {program} inspect {here}/stream.csv

Calibrate the same spectra against a number:
  {program} fit {here}/spectra.csv --label caffeine --out {here}/caffeine-run

Do the same with your own data:
  {program} inspect FILE
  {program} fit FILE --label COLUMN --out run
  {program} predict run NEW_FILE --out predictions.csv""")
