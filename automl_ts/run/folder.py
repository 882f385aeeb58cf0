"""The folder that keeps a run, so that it can be resumed and reported on."""

import io
import json
import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from filelock import FileLock, Timeout

from automl_ts.arrays import Array
from automl_ts.atomic import replacing, write_text
from automl_ts.data import Dataset, load_dataset, save_dataset, write_csv
from automl_ts.errors import UserError
from automl_ts.pipeline.problem import Folds, Problem
from automl_ts.report.result import Result
from automl_ts.run.database import Database
from automl_ts.search.journal import freeze, thaw
from automl_ts.search.space import Space
from automl_ts.settings import Settings
from automl_ts.trial import Trial

FORMAT = 1
_LEAST_FREE_BYTES = 2**24


class RunFolder:
    """A run's files. As a context manager, it keeps other processes out of them.

    Attributes:
        state: run.json, which holds the run's identity and the seconds that it has spent.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.model = path / "model.amts"
        self.page = path / "report.html"
        self.summary = path / "summary.json"
        self._state = path / "run.json"
        self._lock = FileLock(path / ".lock", timeout=0)
        self._database: Database | None = None
        self.state: dict[str, Any] = {}

    def __enter__(self) -> Self:
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            others = [p.name for p in self.path.iterdir() if not p.name.startswith(".")]
            if others and not self._state.exists():
                raise UserError(
                    f"{self.path} holds other files ({others[0]}). Choose a new folder."
                )
            self._lock.acquire()
        except Timeout:
            raise UserError(f"Another run is using {self.path}. Choose another folder.") from None
        except OSError as error:
            raise UserError(f"Cannot write to {self.path}: {error.strerror}.") from error
        try:
            self.state = self._read_state()
        except UserError:
            self._lock.release()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        if self._database:
            self._database.close()
        self._lock.release()

    def claim(self, problem: Problem, settings: Settings) -> Problem:
        """Begin this run here, or make sure that it is the one here. Returns it, with its folds."""
        identity = {
            "data": problem.fingerprint(),
            "validation": "cognition" if problem.folds.kind == "cognition" else "folds",
            "metric": settings.metric,
            "seed": settings.seed,
        }
        if differing := [
            k for k, v in self.state.get("identity", identity).items() if identity[k] != v
        ]:
            raise UserError(
                f"{self.path} holds a run that differs from this one in its "
                f"{' and '.join(differing)}. Choose another folder, or delete that one."
            )
        # A run that was killed may have left a draft as large as its model.
        for draft in self.path.glob(f".[0-9]*.{self.model.name}"):
            draft.unlink()
        free = shutil.disk_usage(self.path).free
        if free < _LEAST_FREE_BYTES + problem.data.values.nbytes:
            raise UserError(f"The disk of {self.path} is full: it has {free / 1e6:.0f} MB free.")
        self.update(format=FORMAT, identity=identity)
        if (self.path / "folds.npz").exists():
            return replace(problem, folds=self._stored_problem(problem.data).folds)
        save_dataset(problem.data, self.path / "data.npz")
        arrays: dict[str, Any] = {"of_case": problem.folds.of_case, "kind": problem.folds.kind}
        with replacing(self.path / "folds.npz") as draft:
            np.savez(draft, y=problem.y, groups=problem.groups, tilt=problem.tilt, **arrays)
        return problem

    def problem(self) -> Problem:
        return self._stored_problem(load_dataset(self.path / "data.npz"))

    def trials(self, space: Space | None = None) -> list[Trial]:
        """The trials so far. With `space`, the study is made ready to take more from it."""
        trials = [thaw(t, self._probabilities(t.number, t.value)) for t in self.database.trials()]
        if space:
            self.database.restate([freeze(trial, space) for trial in trials])
        return trials

    def add(self, trial: Trial, space: Space) -> None:
        """The probabilities go first, so that Optuna never knows a trial that lacks them."""
        if trial.probabilities is not None:
            with replacing(self._probabilities_path(trial.number)) as draft:
                draft.parent.mkdir(exist_ok=True)
                np.save(draft, trial.probabilities)
        self.database.add(freeze(trial, space))

    def write(self, result: Result) -> None:
        """Write the summary and the leaderboard."""
        if rows := result.leaderboard():
            header: Sequence[str] = list(rows[0])
        else:
            header = ["trial", "recipe"]
        table = io.StringIO()
        write_csv(table, header, ([("" if v is None else v) for v in r.values()] for r in rows))
        write_text(self.path / "leaderboard.csv", table.getvalue())
        write_text(self.summary, json.dumps(result.summary(), indent=2, ensure_ascii=False) + "\n")

    def update(self, **state: Any) -> None:
        self.state |= state
        write_text(self._state, json.dumps(self.state, indent=2) + "\n")

    @property
    def database(self) -> Database:
        if self._database is None:
            self._database = Database(self.path / "study.db")
        return self._database

    def _read_state(self) -> dict[str, Any]:
        if not self._state.exists():
            return {}
        try:
            state: dict[str, Any] = json.loads(self._state.read_bytes())
            newer = state["format"] > FORMAT
        except (ValueError, KeyError, TypeError) as error:
            raise UserError(f"{self._state} is damaged, or is not a run's: {error}") from error
        if newer:
            raise UserError(f"{self.path} was written by a newer automl-ts. Upgrade to open it.")
        return state

    def _stored_problem(self, data: Dataset) -> Problem:
        with np.load(self.path / "folds.npz") as stored:
            folds = Folds(stored["of_case"], stored["kind"].item())
            seed = self.state["identity"]["seed"]
            return Problem(data, stored["y"], stored["groups"], folds, stored["tilt"], seed)

    def _probabilities_path(self, number: int) -> Path:
        return self.path / "trials" / f"{number:05}.npy"

    def _probabilities(self, number: int, loss: float | None) -> Array | None:
        if loss is None:
            return None
        try:
            return np.asarray(np.load(self._probabilities_path(number)))
        except (OSError, ValueError, EOFError) as error:
            raise UserError(f"The run in {self.path} is damaged: {error}") from error
