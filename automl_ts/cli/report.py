"""automl-ts report"""

from pathlib import Path
from typing import Annotated

import typer


def report(run: Annotated[Path, typer.Argument(help="A finished run's folder.")]) -> None:
    """Measure in full what a run's model looks at, and write its report again."""
    from automl_ts.cli.printing import print_findings
    from automl_ts.run import reporting

    print_findings(reporting.report(run))
    print(f"\nReport: {run / 'report.html'}")
