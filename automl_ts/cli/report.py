"""The command `automl-ts report`."""

from pathlib import Path
from typing import Annotated

import typer


def report(run: Annotated[Path, typer.Argument(help="A finished run's folder.")]) -> None:
    """Measure a run's importance, robustness and learning curve, and write its report again."""
    from automl_ts.cli.printing import print_findings, print_targets
    from automl_ts.report import runs
    from automl_ts.run.targets import target_folders

    if target_folders(run):
        print_targets(runs.report_targets(run))
    else:
        print_findings(runs.report(run))
    print(f"\nReport: {run / 'report.html'}")
