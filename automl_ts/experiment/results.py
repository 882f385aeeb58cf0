"""A benchmark's results.csv, which has a row for each run and is rewritten after each."""

import csv
import hashlib
import io
import json
import logging
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from automl_ts.atomic import FileInUse, write_text
from automl_ts.data import csv_text, for_excel
from automl_ts.data.wording import counted, listed
from automl_ts.errors import UserError
from automl_ts.plugin.provenance import Provenance, changed_components
from automl_ts.run.result import versions

logger = logging.getLogger(__name__)

COLUMNS = [
    *("study", "dataset", "arm", "seed", "status", "accuracy", "balanced_accuracy", "log_loss"),
    *("classes", "train_cases", "test_cases", "variables", "estimate", "estimate_low"),
    *("estimate_high", "validation", "trials", "fit_seconds", "predict_seconds", "recipe"),
    *("error", "setup", "versions", "code", "rmse", "mae", "r2", "bias", "rpd", "coverage"),
    *("judged", "judged_trials", "judged_weight", "gain", "gain_error", "metric", "f1_macro"),
]


@dataclass(frozen=True)
class ArmRun:
    """One run of a benchmark. `setup` is a digest of its data set and its arm."""

    dataset: str
    arm: str
    seed: int
    setup: str


def digest(parts: Sequence[str | BaseModel]) -> str:
    """Return a short digest of some texts and of some tables' values."""
    plain = [p if isinstance(p, str) else p.model_dump(exclude_defaults=True) for p in parts]
    # The letter keeps a spreadsheet from reading a digest such as 12e45 as a number.
    return "x" + hashlib.sha256(json.dumps(plain, default=repr).encode()).hexdigest()[:11]


class ResultsTable:
    """The rows of results.csv, starting from those that the file already has.

    Args:
        path: the file.
        name: the benchmark's name, for the column `study`.
        components: the provenance of every component, by name.
        on_row: is called with each new row.
    """

    def __init__(
        self,
        path: Path,
        name: str,
        components: Mapping[str, Provenance],
        on_row: Callable[[Mapping[str, Any]], None],
    ) -> None:
        self.path, self._name, self._components, self._on_row = path, name, components, on_row
        installed = versions(components.values())
        self._versions = " ".join(f"{name}={version}" for name, version in installed.items())
        self._rows: list[Mapping[str, Any]] = []
        # Holds the table while a spreadsheet keeps the real one from being replaced.
        self._pending = path.with_name(f".pending.{path.name}")
        if not path.exists():
            self._pending.unlink(missing_ok=True)
        else:
            latest = self._pending if self._pending.exists() else path
            try:
                reader = csv.DictReader(io.StringIO(latest.read_text(encoding="utf-8-sig")))
            except UnicodeDecodeError:
                raise UserError(f"{path} is not UTF-8. Save it again as CSV UTF-8.") from None
            if not set(COLUMNS[: COLUMNS.index("code")]) <= set(reader.fieldnames or ()):
                raise UserError(f"{path} is not a benchmark's table. Choose another folder.")
            self._rows = list(reader)

    def lacks(self, run: ArmRun) -> bool:
        """Return whether a run has yet to complete. Refuse to mix in another setup's results."""
        complete = [row for row in self._rows if row["status"] == "complete"]
        namesakes = [r for r in complete if (r["dataset"], r["arm"]) == (run.dataset, run.arm)]
        if any(row["setup"] != run.setup for row in namesakes):
            raise UserError(
                f"{self.path} has results of the arm {run.arm!r} on {run.dataset!r} with other "
                "settings or data. Rename the arm, or choose another folder."
            )
        return not any(_is_of(row, run) for row in complete)

    def add(self, run: ArmRun, status: str, components: Iterable[str] = (), **columns: Any) -> None:
        """Record a run, in place of any earlier row for it. `components` are those that ran."""
        row = {"study": self._name, "status": status, "versions": self._versions}
        code = " ".join(f"{name}={self._components[name].code}" for name in sorted(components))
        row |= asdict(run) | columns | {"code": code}
        self._rows = [old for old in self._rows if not _is_of(old, run)] + [row]
        self._write()
        self._on_row(row)

    def forget_outdated(self, runs: Sequence[ArmRun]) -> None:
        """Drop the rows of any of these runs that used a component whose code has changed."""
        stale = [
            (row, names)
            for row in self._rows
            if (names := self._changed_in(row)) and any(_is_of(row, run) for run in runs)
        ]
        if stale:
            self._rows = [row for row in self._rows if all(row is not old for old, _ in stale)]
            self._write()
            logger.warning(
                "The code of %s has changed. The benchmark redoes %s, and keeps the other %d.",
                listed(sorted({name for _, names in stale for name in names})),
                counted(len(stale), "run"),
                len(self._rows),
            )

    def finish(self) -> None:
        """Write any rows that were held back because the file was open in another program."""
        if self._pending.exists():
            self._write()
        if self._pending.exists():
            raise UserError(
                f"Every run is done and kept, but {self.path} is open in another program. Close "
                "it and give the same command again, which only adds the rows."
            )

    def _changed_in(self, row: Mapping[str, Any]) -> set[str]:
        codes = dict(re.findall(r"(\w+)=(\w+)", row.get("code") or ""))
        return changed_components(codes, self._components)

    def _write(self) -> None:
        header = list(dict.fromkeys([*COLUMNS, *(name for row in self._rows for name in row)]))
        rows = ([_cell(row.get(name)) for name in header] for row in self._rows)
        text = for_excel(csv_text(header, rows))
        try:
            write_text(self.path, text)
        except FileInUse as error:
            if not self._pending.exists():
                logger.warning("%s The benchmark goes on, and adds its rows later.", error)
            write_text(self._pending, text)
        else:
            self._pending.unlink(missing_ok=True)


def _is_of(row: Mapping[str, Any], run: ArmRun) -> bool:
    # A name may not survive a spreadsheet, but the digest of the setup does.
    named_alike = (row["dataset"], row["arm"]) == (run.dataset, run.arm)
    return int(row["seed"]) == run.seed and (named_alike or row["setup"] == run.setup)


def _cell(value: Any) -> Any:
    return float(f"{value:.8g}") if isinstance(value, float) else value
