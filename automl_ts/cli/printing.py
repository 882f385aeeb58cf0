"""Prints a finished run on a terminal."""

import json
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table

from automl_ts.cli.terminal import raw
from automl_ts.data.wording import counted
from automl_ts.report.chart import NothingToPlot
from automl_ts.report.performance import HeldOutClasses
from automl_ts.report.wording import (
    importance_caveat,
    reliance_in_words,
    variables_in_words,
    windowing_in_words,
)
from automl_ts.run.concerns import concerns
from automl_ts.run.result import Result
from automl_ts.run.targets import summary_of_targets
from automl_ts.search.budget import Clock
from automl_ts.validation.classification import class_table

_ROWS = 10
_FAILURES = 5


def print_results(
    results: Mapping[str, Result], folder: Path, clock: Clock, *, as_json: bool
) -> None:
    """Print the result for each target of a fit, and where its files are."""
    if as_json:
        print(json.dumps(summary_of_targets(results), indent=2, ensure_ascii=False))
        for result in results.values():
            sys.stderr.writelines(f"Concern: {concern}\n" for concern in concerns(result))
        return
    if "" in results:
        _print_search(results[""], clock)
    else:
        trials = sum(len(result.trials) for result in results.values())
        print(f"{trials} trials for {len(results)} targets in {clock.now():.0f} s.")
    print_targets(results)
    print(f"\nModel:  {folder / 'model.amts'}\nReport: {folder / 'report.html'}")


def print_targets(results: Mapping[str, Result]) -> None:
    """Print the findings for each target under its name, if it has one."""
    for name, result in results.items():
        if name:
            print(f"\n{name}, from {counted(len(result.problem.y), 'case')}:")
        print_findings(result)


def _print_search(result: Result, clock: Clock) -> None:
    width = None if raw(sys.stdout).isatty() else 120
    console = Console(file=raw(sys.stdout), markup=False, emoji=False, highlight=False, width=width)
    console.print(_leaderboard(result))
    took = f"{clock.now():.0f} s"
    if clock.spent:
        took += f", of which this command took {clock.now() - clock.spent:.0f} s"
    print(f"{counted(len(result.trials), 'trial')} in {took}; it ended because {result.stopped}.")
    for failure in result.failures()[:_FAILURES]:
        print(f"Failed: {failure['recipe']}. {failure['error']}")
    for reason, names in result.skipped_by_reason().items():
        print(f"Skipped: {', '.join(names)} ({reason.rstrip('.')}).")
    print()


def print_findings(result: Result) -> None:
    """Print a run's estimate, test scores, concerns and most important bands."""
    first = result.screening.sentences()
    for sentence in first:
        print(f"Check the data: {sentence}")
    if result.estimate is None:
        print("No case could be held out, so there is no estimate of the model's performance.")
    else:
        print(result.estimate.verdict(result.problem.unit))
        if result.log:
            print(windowing_in_words(result))
        if result.operating_point:
            print(result.operating_point)
        with suppress(NothingToPlot):
            table = class_table(HeldOutClasses.of(result).class_scores(), result.problem.unit)
            print("In validation, which is a little optimistic:", *table, sep="\n")
    if result.test:
        print(f"Test: {result.test}", *result.test.details(), sep="\n")
    for concern in concerns(result)[len(first) :]:
        print(f"Concern: {concern}")
    if result.settings.scope.max_variables:
        print(_variables(result))
    if result.importance is not None:
        print(reliance_in_words(result) or "No single band or channel was shown to matter.")
    elif result.estimate:
        print("Importance did not fit the budget; `automl-ts report RUN` measures it.")
    if caveat := importance_caveat(result):
        print(caveat)


def _variables(result: Result) -> str:
    (member,) = result.model.members
    lines = (f"{rank:4}. {place}" for rank, place in enumerate(variables_in_words(result), 1))
    return "\n".join([f"The model has {counted(member.pipeline.variables, 'variable')}.", *lines])


def _leaderboard(result: Result) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for heading in ("Weight", "Loss", "Validation", "Seconds"):
        table.add_column(heading, justify="right", no_wrap=True)
    table.add_column("Recipe", overflow="fold")
    rows = [r for r in result.leaderboard() if r["loss"] is not None and r["source"] != "screening"]
    score = result.problem.metric.text
    for place, row in enumerate(rows):
        if place < _ROWS or row["weight"]:
            weight = f"{row['weight']:.1%}" if row["weight"] else ""
            numbers = f"{row['loss']:.4f}", score(row["score"]), f"{row['seconds']:.1f}"
            table.add_row(weight, *numbers, row["recipe"], style=None if row["weight"] else "dim")
    if not rows:
        for member in result.model.members:
            table.add_row(f"{member.weight:.1%}", "", "", "", str(member.pipeline.recipe))
    return table
