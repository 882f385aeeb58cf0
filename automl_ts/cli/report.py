"""The command `automl-ts report`."""

from pathlib import Path
from typing import Annotated

import typer


def report(run: Annotated[Path, typer.Argument(help="A finished run's folder.")]) -> None:
    """Measure a run's importance, robustness and learning curve, and write its report again."""
    from automl_ts.cli.printing import print_targets
    from automl_ts.report.runs import report_targets

    print_targets(report_targets(run))
    print(f"\nReport: {run / 'report.html'}")
