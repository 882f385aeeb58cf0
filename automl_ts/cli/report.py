"""automl-ts report"""

from pathlib import Path
from typing import Annotated

import typer


def report(run: Annotated[Path, typer.Argument(help="A finished run's folder.")]) -> None:
    """Measure a run's importance, robustness and learning curve, and write its report again."""
    from automl_ts.cli.printing import print_findings
    from automl_ts.report import runs

    print_findings(runs.report(run))
    print(f"\nReport: {run / 'report.html'}")
