"""The commands `automl-ts predict` and `automl-ts evaluate`."""

import csv
import sys
from json import dumps
from pathlib import Path
from typing import Annotated, Any

import typer

from automl_ts.cli import columns, options
from automl_ts.cli.terminal import is_new_file, raw
from automl_ts.errors import UserError

_OUR_COLUMNS = ["id", "time", "start", "end", "prediction", "low", "high"]
_OUR_COLUMNS += ["cases", "novelty", "reason", "status"]

ModelPath = Annotated[Path, typer.Argument(help="A model file, or the run folder that holds one.")]


@columns.with_columns("sheet", "header")
def predict(
    model: ModelPath,
    file: Annotated[Path, typer.Argument(help="The new cases: a file or a folder.")],
    out: Annotated[
        Path | None, typer.Option(help="The CSV to write.", show_default="stdout")
    ] = None,
    by: Annotated[
        str | None,
        typer.Option(
            metavar="UNIT",
            help="A row for each case or group, or along a log for each segment, window or row.",
            show_default="case; segment for a stream",
        ),
    ] = None,
    **given: Any,
) -> None:
    """Write each case's class or number, with how far to trust it; or the segments of a log."""
    from automl_ts.atomic import write_text
    from automl_ts.data import csv_text, for_excel
    from automl_ts.streams.model import load

    if out and out.is_file():
        _require_replaceable(out, file)
    predictions = load(model).predict_table(file, by=by, **given)
    table = csv_text(predictions, zip(*predictions.values(), strict=True))
    if out:
        write_text(out, for_excel(table))
        statuses = predictions["status"]
        marked = len(statuses) - statuses.count("ok")
        note = f" The column status marks {marked:,} of them." if marked else ""
        print(f"Wrote {len(statuses)} predictions to {out}.{note}", file=sys.stderr)
    elif raw(sys.stdout).isatty():
        sys.stdout.write(table)
    else:
        # Another program gets the labels exactly; only a terminal would obey their escape codes.
        raw(sys.stdout).write(for_excel(table) if is_new_file(raw(sys.stdout)) else table)


def _require_replaceable(out: Path, source: Path) -> None:
    """Refuse to write over anything but earlier predictions to which no column was added."""
    if source.exists() and any(source.samefile(path) for path in (out, *out.resolve().parents)):
        raise UserError(f"{out} is one of the inputs. Choose another name for the predictions.")
    try:
        with out.open(encoding="utf-8-sig", newline="") as existing:
            header = next(csv.reader(existing), _OUR_COLUMNS)
    except (OSError, ValueError, csv.Error):
        header = []
    targets = [name for name in header if {f"{name}_low", f"{name}_high"} <= set(header)]
    ours = _OUR_COLUMNS + [name + end for name in targets for end in ("", "_low", "_high")]
    known = all(name in ours or name.startswith("p_") for name in header)
    has_answers = "prediction" in header or (targets and "status" in header)
    if not (known and has_answers and len(header) > 2):
        raise UserError(f"{out} exists, and predict did not write it. Choose another name.")


@columns.with_columns("label", "labels", "sheet", "header")
def evaluate(
    model: ModelPath,
    file: Annotated[Path, typer.Argument(help="Labelled cases: a file or a folder.")],
    json: options.Json = False,
    target: columns.MistakenTarget = None,
    **given: Any,
) -> None:
    """Score a model on labelled cases, or on the labelled rows of a log."""
    from automl_ts.streams.model import load

    fitted = load(model)
    data = fitted.read(file, **given)
    scores = fitted.evaluate(data)
    text = "\n".join([str(scores), *scores.details(), scores.batch or ""]).rstrip()
    print(dumps(scores.to_json(), indent=2) if json else text[0].upper() + text[1:])
