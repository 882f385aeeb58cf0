"""A study's results.csv: a row per run, written again whole after each."""

import csv
import hashlib
import io
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from automl_ts.atomic import write_text
from automl_ts.data import write_csv
from automl_ts.errors import UserError
from automl_ts.report.result import versions

COLUMNS = [
    *("study", "dataset", "arm", "seed", "status", "accuracy", "balanced_accuracy", "log_loss"),
    *("classes", "train_cases", "test_cases", "variables", "estimate", "estimate_low"),
    *("estimate_high", "validation", "trials", "fit_seconds", "predict_seconds", "recipe"),
    *("error", "setup", "versions"),
]


@dataclass(frozen=True)
class Job:
    """One run of a study. `setup` is a digest of its data set and arm."""

    dataset: str
    arm: str
    seed: int
    setup: str


def digest(parts: Sequence[str | BaseModel]) -> str:
    plain = [p if isinstance(p, str) else p.model_dump(exclude_defaults=True) for p in parts]
    # The letter keeps a spreadsheet from reading a digest such as 12e45 as a number.
    return "x" + hashlib.sha256(json.dumps(plain, default=repr).encode()).hexdigest()[:11]


class Table:
    def __init__(self, path: Path, study: str, on_row: Callable[[Mapping[str, Any]], None]) -> None:
        self.path, self._study, self._on_row = path, study, on_row
        self._versions = " ".join(f"{name}={version}" for name, version in versions().items())
        self._rows: list[Mapping[str, Any]] = []
        if path.exists():
            try:
                reader = csv.DictReader(io.StringIO(path.read_text(encoding="utf-8-sig")))
            except UnicodeDecodeError:
                raise UserError(f"{path} is not UTF-8. Save it again as CSV UTF-8.") from None
            if reader.fieldnames != COLUMNS:
                raise UserError(f"{path} is not a study's table. Choose another folder.")
            self._rows = list(reader)

    def lacks(self, job: Job) -> bool:
        """Whether the job has yet to complete. Results of another setup are never mixed in."""
        complete = [row for row in self._rows if row["status"] == "complete"]
        namesakes = [r for r in complete if (r["dataset"], r["arm"]) == (job.dataset, job.arm)]
        if any(row["setup"] != job.setup for row in namesakes):
            raise UserError(
                f"{self.path} has results of the arm {job.arm!r} on {job.dataset!r} with other "
                "settings or data. Rename the arm, or choose another folder."
            )
        return not any(_is_of(row, job) for row in complete)

    def add(self, job: Job, status: str, **columns: Any) -> None:
        row = {"study": self._study, "status": status, "versions": self._versions}
        row |= asdict(job) | columns
        self._rows = [old for old in self._rows if not _is_of(old, job)] + [row]
        text = io.StringIO()
        write_csv(text, COLUMNS, ([_cell(r.get(name)) for name in COLUMNS] for r in self._rows))
        write_text(self.path, text.getvalue())
        self._on_row(row)


def _is_of(row: Mapping[str, Any], job: Job) -> bool:
    named_alike = (row["dataset"], row["arm"]) == (job.dataset, job.arm)
    return int(row["seed"]) == job.seed and (named_alike or row["setup"] == job.setup)


def _cell(value: Any) -> Any:
    return "" if value is None else round(value, 8) if isinstance(value, float) else value
