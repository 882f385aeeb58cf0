"""Writes a picture of how a source was read, in which a wrong reading is obvious at a glance."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from automl_ts.arrays import Array, Ints
from automl_ts.atomic import write_text
from automl_ts.data import Dataset, Description, Roles, Stream, describe
from automl_ts.data.source import Source
from automl_ts.data.table import Table, cell_text
from automl_ts.errors import UserError
from automl_ts.report.chart import GREY, PALETTE, Chart, Line
from automl_ts.report.page import templates

_ROWS, _COLUMNS, _CHANNELS, _CURVES, _POINTS, _BARS = 6, 12, 6, 48, 500, 20


def write_preview(source: Path, data: Dataset | Stream, folder: Path) -> tuple[Path, Path]:
    """Write roles.toml and preview.html for data read from `source`, and return their paths."""
    roles, opened = data.roles, Source(source).open(data.roles)
    table = opened if isinstance(opened, Table) else None
    if table and len(roles.signal) > _COLUMNS:
        ranges = table.as_ranges(columns := table.matching(roles.signal))
        roles = replace(roles, signal=tuple(ranges)) if table.select(ranges) == columns else roles
    facts = describe(data)
    page = templates().get_template("preview.html")
    text = page.render(
        name=source.name,
        facts=facts,
        question=data.question,
        rows=table and _first_rows(table, data.roles),
        cases=_first_cases(data),
        curves=list(_curves(data)),
        bars=_distribution(data, facts),
    )
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UserError(f"Cannot create {folder}: {error.strerror}.") from error
    write_text(folder / "roles.toml", roles.to_toml())
    write_text(folder / "preview.html", text)
    return folder / "roles.toml", folder / "preview.html"


def _first_rows(table: Table, roles: Roles) -> list[list[tuple[str, str]]]:
    """Return the header and the first rows as (text, role) cells, with long runs of columns cut."""
    stated = {"label": roles.label, "id": roles.id, "group": roles.group, "channel": roles.channel}
    named = (
        dict.fromkeys(roles.ignored, "ignored")
        | dict.fromkeys(roles.covariates, "covariate")
        | {name: role for role, names in stated.items() for name in table.parts(names)}
    )
    in_columns = roles.layout == "transposed"
    kinds = [
        "time" if column.name == roles.time else named.get(column.name, "signal")
        for column in table.columns
    ]
    # A column is shown unless it is in the middle of a run with one role.
    near = 2 if len(kinds) > _COLUMNS else len(kinds)
    shown = [
        place
        for place in range(len(kinds))
        if not (
            near <= place < len(kinds) - near
            and len(set(kinds[place - near : place + near + 1])) == 1
        )
    ][: 2 * _COLUMNS]
    numbers = table.columns[0].places.rows
    cells = [[cell_text(c) for c in table.columns[p].cells[:_ROWS].to_pylist()] for p in shown]
    rows = [
        (0, [table.columns[place].name for place in shown]),
        *((number, [row[place] for place in shown]) for number, row in table.subheads),
        *zip(numbers.tolist(), map(list, zip(*cells, strict=True)), strict=False),
    ]
    grid = []
    for number, texts in rows:
        # In a transposed table, a row that describes the cases has the role.
        across = named.get(texts[0]) or named.get(f"row {number}") or (None if number else "id")
        row = []
        for before, place, text in zip([-1, *shown], shown, texts, strict=False):
            role = across if in_columns and across and kinds[place] != "ignored" else kinds[place]
            row += [("…", role)] * (place > before + 1) + [(text, role)]
        grid.append(row)
    return grid


def _first_cases(data: Dataset | Stream) -> list[tuple[str, str, list[str]]]:
    """Return what is known of a few cases from all over the data, as (heading, role, cells)."""
    rows = _spaced(len(data.ids), _ROWS)
    columns: list[tuple[str, str, Any]] = [("id", "id", data.ids), ("group", "group", data.groups)]
    if isinstance(data, Dataset):
        targets: Any = [] if data.labels is None else data.labels.reshape(len(data), -1).T
        columns += [
            (n, "label", y) for n, y in zip(data.target_names or ["label"], targets, strict=False)
        ]
        columns += [(name, "covariate", column) for name, column in data.covariates.items()]
    return [
        (name, role, [cell_text(cell) for cell in column[rows].tolist()])
        for name, role, column in [*columns, ("points", "signal", data.lengths)]
        if column is not None
    ]


def _spaced(count: int, most: int) -> Ints:
    return np.unique(np.linspace(0, count - 1, min(count, most)).astype(int))


def _categories(data: Dataset | Stream) -> tuple[Ints, list[str]]:
    """Return each case's or row's class or quarter of the target, and the names of those.

    The code is -1 where there is no target.
    """
    targets = _targets(data)
    if targets is None:
        return np.full(len(data), -1), []
    if data.task == "classification":
        codes = targets if isinstance(data, Stream) else np.searchsorted(data.classes, targets)
        return codes, [str(name) for name in data.classes.tolist()]
    edges = np.nanquantile(targets, np.linspace(0, 1, 5))
    names = [f"{low:.4g} to {high:.4g}" for low, high in pairwise(edges)]
    return np.where(np.isnan(targets), -1, np.searchsorted(edges[1:-1], targets)), names


def _targets(data: Dataset | Stream) -> Array | None:
    """Return the first target of each case, or of each row of a log."""
    targets = data.targets if isinstance(data, Stream) else data.labels
    return None if targets is None else targets.reshape(len(data), -1)[:, 0]


def _curves(data: Dataset | Stream) -> Iterator[Chart]:
    """Yield a chart for each of the first channels, with its curves coloured by their target."""
    codes, names = _categories(data)

    def line(x: Array, y: Array, code: int) -> Line:
        is_coloured = 0 <= code < len(PALETTE)
        label = names[code] if is_coloured else "other classes" if code >= 0 else "no label"
        return Line(x, y, PALETTE[code] if is_coloured else GREY, label)

    for channel, name in enumerate(data.channels[:_CHANNELS]):
        if isinstance(data, Stream):
            rows = _spaced(int(data.starts[1]), 4 * _POINTS)
            y = data.values[rows, channel]
            lines = [
                line(rows, np.where(codes[rows] == k, y, np.nan), k) for k in np.unique(codes[rows])
            ]
            yield Chart(f"{name}, in {data.ids[0]}", "row", "", lines)
        else:
            points, cases = _spaced(data.length, _POINTS), np.argsort(codes, kind="stable")
            x, values = data.axis[points], data.values[:, channel]
            # In a mixed order, so that no class hides the others.
            drawn = np.random.default_rng(0).permutation(cases[_spaced(len(data), _CURVES)])
            lines = [line(x, values[n, points], int(codes[n])) for n in drawn]
            yield Chart(name, f"{data.axis_name} {data.axis_unit}", "", lines)


def _distribution(data: Dataset | Stream, facts: Description) -> list[tuple[str, int, str]]:
    """Return the bars of the target's distribution as (name, count, colour)."""
    if (targets := _targets(data)) is None:
        return []
    if data.task == "regression":
        counts, edges = np.histogram(targets[~np.isnan(targets)], bins=10)
        ends = zip(edges, edges[1:], counts.tolist(), strict=False)
        return [(f"{low:.4g} to {high:.4g}", count, PALETTE[0]) for low, high, count in ends]
    colours = [*PALETTE, *[GREY] * _BARS][:_BARS]
    return list(zip(map(str, facts.classes), facts.class_sizes, colours, strict=False))
