"""automl-ts predict, and automl-ts evaluate"""

import io
import sys
from json import dumps
from pathlib import Path
from typing import Annotated

import typer

from automl_ts.cli import columns, options
from automl_ts.errors import UserError

ModelPath = Annotated[Path, typer.Argument(help="A model file, or the run folder that holds one.")]


def predict(
    model: ModelPath,
    file: Annotated[Path, typer.Argument(help="The new cases: a file or a folder.")],
    out: Annotated[
        Path | None, typer.Option(help="The CSV to write.", show_default="stdout")
    ] = None,
) -> None:
    """Write each case's predicted class, and its probability for every class."""
    from automl_ts.atomic import write_text
    from automl_ts.data import write_csv
    from automl_ts.model import load

    if out and out.exists() and any(p.exists() and out.samefile(p) for p in (file, model)):
        raise UserError(f"{out} is one of the inputs. Choose another name for the predictions.")
    fitted = load(model)
    data = fitted.read(file)
    probabilities = fitted.predict_proba(data)
    classes = fitted.classes.tolist()
    rows = (
        [name, classes[row.argmax()], *(float(f"{p:.8g}") for p in row)]
        for name, row in zip(data.ids.tolist(), probabilities, strict=True)
    )
    table = io.StringIO()
    write_csv(table, ["id", "prediction", *(f"p_{name}" for name in classes)], rows)
    if out:
        write_text(out, table.getvalue())
        print(f"Wrote {len(data)} predictions to {out}.", file=sys.stderr)
    else:
        sys.stdout.write(table.getvalue())


def evaluate(
    model: ModelPath,
    file: Annotated[Path, typer.Argument(help="Labelled cases: a file or a folder.")],
    labels: columns.Labels = None,
    json: options.Json = False,
) -> None:
    """Score a model on labelled cases."""
    from automl_ts.cli.printing import describe_scores
    from automl_ts.model import load

    fitted = load(model)
    scores = fitted.evaluate(fitted.schema.read(file, labels=labels))
    print(dumps(scores.to_json(), indent=2) if json else describe_scores(scores).capitalize())
