"""A study's results.csv: a row per run, written again whole after each."""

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
    *("judged", "judged_trials", "judged_weight", "gain", "gain_error"),
]


@dataclass(frozen=True)
class ArmRun:
    """One run of a study. `setup` is a digest of its data set and arm."""

    dataset: str
    arm: str
    seed: int
    setup: str


def digest(parts: Sequence[str | BaseModel]) -> str:
    plain = [p if isinstance(p, str) else p.model_dump(exclude_defaults=True) for p in parts]
    # The letter keeps a spreadsheet from reading a digest such as 12e45 as a number.
    return "x" + hashlib.sha256(json.dumps(plain, default=repr).encode()).hexdigest()[:11]


class ResultsTable:
    def __init__(
        self,
        path: Path,
        study: str,
        components: Mapping[str, Provenance],
        on_row: Callable[[Mapping[str, Any]], None],
    ) -> None:
        self.path, self._study, self._components, self._on_row = path, study, components, on_row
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
            # Later columns may be missing, since they were added later.
            header = list(reader.fieldnames or ())
            if header != COLUMNS[: max(len(header), COLUMNS.index("code"))]:
                raise UserError(f"{path} is not a study's table. Choose another folder.")
            self._rows = list(reader)

    def lacks(self, run: ArmRun) -> bool:
        """Whether the run has yet to complete. Results of another setup are never mixed in."""
        complete = [row for row in self._rows if row["status"] == "complete"]
        namesakes = [r for r in complete if (r["dataset"], r["arm"]) == (run.dataset, run.arm)]
        if any(row["setup"] != run.setup for row in namesakes):
            raise UserError(
                f"{self.path} has results of the arm {run.arm!r} on {run.dataset!r} with other "
                "settings or data. Rename the arm, or choose another folder."
            )
        return not any(_is_of(row, run) for row in complete)

    def add(self, run: ArmRun, status: str, components: Iterable[str] = (), **columns: Any) -> None:
        row = {"study": self._study, "status": status, "versions": self._versions}
        code = " ".join(f"{name}={self._components[name].code}" for name in sorted(components))
        row |= asdict(run) | columns | {"code": code}
        self._rows = [old for old in self._rows if not _is_of(old, run)] + [row]
        self._write()
        self._on_row(row)

    def forget_outdated(self, runs: Sequence[ArmRun]) -> None:
        """Drop the rows of these runs whose components have changed their code since."""
        stale = [
            (row, names)
            for row in self._rows
            if (names := self._changed_in(row)) and any(_is_of(row, run) for run in runs)
        ]
        if stale:
            self._rows = [row for row in self._rows if all(row is not old for old, _ in stale)]
            self._write()
            logger.warning(
                "The code of %s has changed, or was not recorded. The study redoes %s, and keeps "
                "the other %d.",
                listed(sorted({name for _, names in stale for name in names})),
                counted(len(stale), "run"),
                len(self._rows),
            )

    def finish(self) -> None:
        """Make sure that the file lacks no row."""
        if self._pending.exists():
            self._write()
        if self._pending.exists():
            raise UserError(
                f"Every run is done and kept, but {self.path} is open in another program. Close "
                "it and give the same command again, which only adds the rows."
            )

    def _changed_in(self, row: Mapping[str, Any]) -> set[str]:
        # A row that recorded no code still names its members' components.
        codes: dict[str, str | None] = dict.fromkeys(re.findall(r"\w+", row["recipe"] or ""))
        codes = dict(re.findall(r"(\w+)=(\w+)", row.get("code") or "")) or codes
        return changed_components(codes, self._components)

    def _write(self) -> None:
        rows = ([_cell(row.get(name)) for name in COLUMNS] for row in self._rows)
        text = for_excel(csv_text(COLUMNS, rows))
        try:
            write_text(self.path, text)
        except FileInUse as error:
            if not self._pending.exists():
                logger.warning("%s The study goes on, and adds its rows once it is closed.", error)
            write_text(self._pending, text)
        else:
            self._pending.unlink(missing_ok=True)


def _is_of(row: Mapping[str, Any], run: ArmRun) -> bool:
    named_alike = (row["dataset"], row["arm"]) == (run.dataset, run.arm)
    return int(row["seed"]) == run.seed and (named_alike or row["setup"] == run.setup)


def _cell(value: Any) -> Any:
    if isinstance(value, float):
        # An error in small units needs more than eight decimals.
        return round(value, 8) if abs(value) > 1e-3 else float(f"{value:.6g}")
    return "" if value is None else value
