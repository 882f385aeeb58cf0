"""The command `automl-ts compare`."""

from __future__ import annotations

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from automl_ts.cli import options

if TYPE_CHECKING:
    from automl_ts.experiment.comparison import Comparison

OUT = Path("comparison")


def compare(
    tables: Annotated[
        list[Path],
        typer.Argument(help="A benchmark's results.csv, or any table with a column per method."),
    ],
    methods: Annotated[
        str, typer.Option(metavar="NAME,...", help="Compare only these, in this order.")
    ] = "",
    metric: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            show_default="the benchmark's own",
            help="A column of results.csv, such as balanced_accuracy, log_loss or mae.",
        ),
    ] = None,
    classes: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Each data set's class count, for the per-class error."),
    ] = None,
    alpha: Annotated[float, typer.Option(help="The level of significance.")] = 0.05,
    skip_failed: Annotated[
        bool, typer.Option("--skip-failed", help="Leave failed runs out, at no cost to a method.")
    ] = False,
    out: Annotated[
        Path, typer.Option(metavar="FOLDER", help="Where the tables and figures go.")
    ] = OUT,
    as_json: options.Json = False,
) -> None:
    """Rank methods over data sets, test their differences, and write tables and figures."""
    from automl_ts.experiment import comparison, outputs

    names = [name.strip() for name in methods.split(",") if name.strip()]
    found = comparison.compare(
        tables, methods=names, metric=metric, classes=classes, alpha=alpha, skip_failed=skip_failed
    )
    for note in found.results.notes:
        typer.echo(note, err=True)
    typer.echo(json.dumps(found.to_json(), indent=2) if as_json else _text(found))
    paths = outputs.write_comparison(found, out)
    typer.echo(f"Wrote {', '.join(path.name for path in paths)} in {out}.", err=True)


def _text(found: Comparison) -> str:
    results = found.results
    left_out = f" ({len(results.left_out)} more lack a result)" if results.left_out else ""
    better = "higher" if results.higher_is_better else "lower"
    return "\n\n".join(
        [
            f"Methods: {len(results.methods)}. Data sets: {len(results.datasets)}{left_out}. "
            f"Metric: {results.metric}, where {better} is better.",
            _standings(found),
            f"Friedman: chi-square {found.friedman:.2f}, p = {found.friedman_p:.2g}.\n"
            f"Nemenyi: critical difference {found.critical_difference:.3f} at {found.alpha:g}.",
            _pairs(found),
        ]
    )


def _standings(found: Comparison) -> str:
    is_relative = found.results.is_relative
    table = _table(
        [
            "method",
            "geometric mean" if is_relative else "mean",
            "wins",
            "sole wins",
            "rank",
            "geometric rank",
            "per-class error",
            "",
        ],
        [
            [
                s.method,
                _number(s.mean, ".4g" if is_relative else ".4f"),
                str(s.wins),
                str(s.sole_wins),
                f"{s.rank:.3f}",
                f"{s.geometric_rank:.3f}",
                _number(s.per_class_error, ".4f"),
                f"{s.failed_runs} failed" if s.failed_runs else "",
            ]
            for s in found.standings
        ],
    )
    results = found.results
    uncounted = [name for name in results.datasets if name not in results.classes]
    if uncounted and results.metric == "accuracy":
        table += f"\nThe per-class error needs --classes: {uncounted[0]} has no class count."
    return table


def _pairs(found: Comparison) -> str:
    table = _table(
        ["first", "second", "win/tie/loss", "difference", "Wilcoxon p", "Holm p", ""],
        [
            [
                p.first,
                p.second,
                f"{p.wins}/{p.ties}/{p.losses}",
                _number(p.difference, "+.1%" if found.results.is_relative else "+.4f"),
                f"{p.p_value:.2g}",
                f"{p.p_holm:.2g}",
                "significant" if p.p_holm < found.alpha else "",
            ]
            for p in found.leading_pairs
        ],
        names=2,
    )
    if len(found.leading_pairs) < len(found.pairs):
        table += f"\nHolm's correction counts all {len(found.pairs)} pairs, which --json lists."
    return table


def _number(value: float | None, style: str) -> str:
    return "-" if value is None else format(value, style)


def _table(header: list[str], rows: list[list[str]], names: int = 1) -> str:
    """Lay out plain columns that never wrap or cut a name. The first `names` are aligned left."""
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    return "\n".join(
        "  ".join(
            cell.ljust(widths[i]) if i < names else cell.rjust(widths[i])
            for i, cell in enumerate(row)
        ).rstrip()
        for row in [header, *rows]
    )
