"""The command `automl-ts update`."""

from json import dumps
from pathlib import Path
from typing import Annotated, Any

import typer

from automl_ts.cli import columns, options
from automl_ts.errors import UserError


@columns.with_columns("label", "labels", "sheet", "header", "drop")
def update(
    run: Annotated[Path, typer.Argument(help="A finished run's folder. It is not changed.")],
    file: Annotated[Path, typer.Argument(help="A few labelled cases from the new conditions.")],
    out: Annotated[Path, typer.Option(metavar="FOLDER", help="Where to keep the updated model.")],
    json: options.Json = False,
    target: columns.MistakenTarget = None,
    **given: Any,
) -> None:
    """Adapt a model to a new instrument, season or batch, with no new search."""
    from automl_ts.report.runs import open_results
    from automl_ts.run.updating import RECORD, require_free, save_update, update_targets
    from automl_ts.streams.model import load

    if (run / RECORD).exists():
        raise UserError(f"{run} is itself an update. Update its run, with all of the new cases.")
    require_free(out)
    results, _ = open_results(run)
    reader = results[""].model if "" in results else load(run)
    drop = given.pop("drop")
    updates = update_targets(results, reader.read(file, **given), drop)
    record = save_update(updates, run, out)
    tables = (f"For {name}:\n{each}" if name else str(each) for name, each in updates.items())
    print(dumps(record, indent=2) if json else "\n\n".join([*tables, f"Wrote the model to {out}."]))
