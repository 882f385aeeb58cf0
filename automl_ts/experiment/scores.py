"""The scores in one table of results: tidy (a row per run) or wide (a column per method)."""

import re
from dataclasses import dataclass
from statistics import median

from automl_ts.errors import UserError
from automl_ts.experiment.sheets import Sheet

SHARES = ("accuracy", "balanced_accuracy")
"""Metrics from 0 to 1, where higher is better."""
COSTS = ("log_loss", "variables", "fit_seconds", "predict_seconds")
"""Metrics from 0 up, where lower is better."""
EXACT = 1e-6

NAME_COLUMNS = {"dataset", "datasets", "data set", "data_set", "dataset_name", "name", "problem"}
CLASS_COLUMNS = {"class", "classes", "n_classes"}
OTHER_COLUMNS = {"id", "type", "train", "test", "length", "channels"}
SEED_COLUMNS = {"seed", "resample", "fold"}
FOOTER = re.compile(
    r"((mean|average|avg|median|std|total|accuracy|wins?|ranks?|ar|gr|mpce)(\W+|$))+", re.IGNORECASE
)


@dataclass(frozen=True)
class Score:
    """One result, or with no `value`, one run that gave none.

    Attributes:
        source: the study, or else the file's name.
        status: why a run has no value. Empty for a gap in a wide table, where nothing was run.
        tolerance: how far rounding may have moved the value.
    """

    source: str
    method: str
    dataset: str
    value: float | None
    seed: str = ""
    status: str = ""
    tolerance: float = EXACT


def is_tidy(sheet: Sheet) -> bool:
    return sheet.find({"arm", "method"}) is not None and sheet.find(NAME_COLUMNS) is not None


def tidy_scores(sheet: Sheet, metric: str) -> list[Score]:
    if (column := sheet.find({metric})) is None:
        raise UserError(f"{sheet.path} has no column {metric!r}.")
    study, seed, status = sheet.find({"study"}), sheet.find(SEED_COLUMNS), sheet.find({"status"})
    arm = sheet.find({"arm", "method"}) or 0
    statuses = {row: sheet.text(row, status).lower() or "complete" for row in sheet.rows}
    values = _values(sheet, [r for r in sheet.rows if statuses[r] == "complete"], column, metric)
    return [
        Score(
            source=sheet.text(row, study) or sheet.path.stem,
            method=_name(sheet, row, arm),
            dataset=_name(sheet, row, _name_column(sheet)),
            value=values.get(row),
            seed=sheet.text(row, seed),
            status="blank" if statuses[row] == "complete" else statuses[row],
        )
        for row in sheet.rows
    ]


def wide_scores(sheet: Sheet, metric: str) -> list[Score]:
    names, seed = _name_column(sheet), sheet.find(SEED_COLUMNS)
    rows = _dataset_rows(sheet)
    scores = []
    for column, method in enumerate(sheet.header):
        if column in (names, seed) or method.lower() in CLASS_COLUMNS | OTHER_COLUMNS:
            continue
        if not method:
            if column > names and (row := next((r for r in rows if sheet.text(r, column)), None)):
                raise sheet.error(row, column, "stands in a column with no method's name")
            continue
        values = _values(sheet, rows, column, metric)
        tolerance = _tolerance(list(values.values()))
        scores += [
            Score(
                source=sheet.path.stem,
                method=method,
                dataset=_name(sheet, row, names),
                value=values.get(row),
                seed=sheet.text(row, seed),
                status="blank" if seed else "",
                tolerance=tolerance,
            )
            for row in rows
        ]
    return scores


def footers(sheet: Sheet) -> dict[int, str]:
    """The rows that sum up the others, such as "Mean", which are not data sets."""
    column = _name_column(sheet)
    names = {row: sheet.text(row, column) for row in sheet.rows}
    return {row: name for row, name in names.items() if FOOTER.fullmatch(name)}


def class_counts(sheet: Sheet) -> dict[str, int]:
    """Each data set's number of classes, if the table has a column for it."""
    if (column := sheet.find(CLASS_COLUMNS)) is None:
        return {}
    counts = {}
    for row in _dataset_rows(sheet):
        if (count := sheet.number(row, column)) is not None:
            if count < 1 or not count.is_integer():
                raise sheet.error(row, column, "is not a number of classes")
            counts[sheet.text(row, _name_column(sheet))] = int(count)
    return counts


def _dataset_rows(sheet: Sheet) -> list[int]:
    return sorted(sheet.rows.keys() - footers(sheet).keys())


def _name_column(sheet: Sheet) -> int:
    return sheet.find(NAME_COLUMNS) or 0


def _name(sheet: Sheet, row: int, column: int) -> str:
    if not (name := sheet.text(row, column)):
        raise sheet.error(row, column, "is blank, but every result needs a name here")
    return " ".join(name.split())


def _values(sheet: Sheet, rows: list[int], column: int, metric: str) -> dict[int, float]:
    """A column's numbers. Shares are percentages if they say so, or if most are above 1."""
    values = {row: value for row in rows if (value := sheet.number(row, column)) is not None}
    bare = {row: value for row, value in values.items() if "%" not in sheet.text(row, column)}
    percentages = metric in SHARES and bare and median(bare.values()) > 1
    for row in values:
        if percentages or row not in bare:
            values[row] /= 100
        if values[row] < 0 or (metric in SHARES and values[row] > 1):
            raise sheet.error(row, column, f"is out of range for {metric}")
    return values


def _tolerance(values: list[float]) -> float:
    """Half of the last digit printed. Short numbers such as 0.9 are taken to have three."""
    for digits in (3, 4, 5):
        if all(abs(value - round(value, digits)) < 1e-12 for value in values):
            return 0.5 * 10.0**-digits
    return EXACT
