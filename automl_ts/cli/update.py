"""The command `automl-ts update`."""

from json import dumps
from pathlib import Path
from typing import Annotated

import typer

from automl_ts.cli import columns, options
from automl_ts.errors import UserError


def update(
    run: Annotated[Path, typer.Argument(help="A finished run's folder. It is not changed.")],
    file: Annotated[Path, typer.Argument(help="A few labelled cases from the new conditions.")],
    out: Annotated[Path, typer.Option(metavar="FOLDER", help="Where to keep the updated model.")],
    label: columns.Label = None,
    labels: columns.Labels = None,
    sheet: columns.Sheet = None,
    header: columns.Header = None,
    json: options.Json = False,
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
    new = reader.read(file, label=label, labels=labels, sheet=sheet, header=header)
    updates = update_targets(results, new)
    record = save_update(updates, run, out)
    tables = (f"For {name}:\n{each}" if name else str(each) for name, each in updates.items())
    print(dumps(record, indent=2) if json else "\n\n".join([*tables, f"Wrote the model to {out}."]))
