"""Shows a run's progress on stderr, through the same observer hooks that any plugin can use."""

import sys
import time

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from automl_ts.cli.terminal import printable, raw
from automl_ts.plugin import hookimpl
from automl_ts.search.trial import Progress, Trial


class ProgressDisplay:
    """A live bar on a terminal, and a plain line per trial elsewhere."""

    def __init__(self) -> None:
        self._console = Console(file=raw(sys.stderr), highlight=False, markup=False, emoji=False)
        self._live: Live | None = None

    @hookimpl
    def automl_ts_run_started(self, progress: Progress) -> None:
        self._see(progress)
        if progress.trials:
            self._console.print(f"Resuming after {len(progress.trials)} trials.")
        if self._console.is_terminal:
            self._live = Live(console=self._console, get_renderable=self._status, transient=True)
            self._live.start()

    @hookimpl
    def automl_ts_trial_finished(self, trial: Trial, progress: Progress) -> None:
        self._see(progress)
        if self._live is None:
            result = f"loss {trial.loss:.4f}" if trial.error is None else trial.outcome
            best = " (best so far)" if trial is progress.best else ""
            line = f"{_limit(progress, progress.seconds)}  trial {trial.number}  {result}{best}"
            self._console.print(
                printable(f"{line}  {trial.recipe}  {trial.error or ''}".rstrip()), soft_wrap=True
            )

    @hookimpl
    def automl_ts_run_finished(self) -> None:
        if self._live:
            self._live.stop()

    @hookimpl
    def automl_ts_phase_started(self, description: str) -> None:
        self._console.print(description)

    def _see(self, progress: Progress) -> None:
        self._progress, self._seen_at = progress, time.monotonic()

    def _status(self) -> RenderableType:
        progress, count = self._progress, len(self._progress.trials)
        seconds = progress.seconds + time.monotonic() - self._seen_at
        done = max(
            seconds / (progress.budget or float("inf")),
            count / (progress.trial_limit or float("inf")),
        )
        row = Table.grid(padding=(0, 2))
        bar = ProgressBar(total=1, completed=min(done, 1), width=30)
        row.add_row(bar, _limit(progress, seconds), f"trials: {count}")
        best = progress.best
        line = f"Best so far, with loss {best.loss:.4f}: {best.recipe}" if best else "Starting"
        return Group(row, Text(line, style="dim", no_wrap=True, overflow="ellipsis"))


def _limit(progress: Progress, seconds: float) -> str:
    if progress.budget is None:
        return f"{seconds:4.0f} s in"
    return f"{max(0, progress.budget - seconds):4.0f} s left"
