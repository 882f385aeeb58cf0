"""A run's files, and the lock that keeps other processes out of them."""

import hashlib
import json
import logging
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from filelock import FileLock, Timeout

from automl_ts.arrays import Array, Floats
from automl_ts.atomic import FileInUse, replacing, write_text
from automl_ts.data import csv_text, for_excel, load_dataset, save_dataset
from automl_ts.errors import UserError
from automl_ts.model import Model
from automl_ts.model.targets import MultiTargetModel
from automl_ts.pipeline.problem import Problem, score_weights
from automl_ts.plugin.registry import Registry
from automl_ts.run.database import StudyFile
from automl_ts.run.identity import identity_of
from automl_ts.run.migration import (
    FORMAT,
    migrate_folds,
    migrate_identity,
    migrate_outputs,
    migrate_state,
    migrate_windows,
)
from automl_ts.run.result import Findings, Result
from automl_ts.run.summary import summary
from automl_ts.search.journal import Journal
from automl_ts.search.trial import Trial
from automl_ts.streams.model import LogModel, load
from automl_ts.streams.sample import Sample
from automl_ts.validation import Dependence, Fold, Splits, Task, metric_for

logger = logging.getLogger(__name__)

_LEAST_FREE_BYTES = 2**24
_FIT_AGAIN = "The fit command that made the run writes it again."
_START_AGAIN = "Restore it from a copy, or fit into another folder."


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
        self._data = path / "data.npz"
        self._splits = path / "folds.npz"
        self._sample = path / "windows.json"
        self._lock = FileLock(path / ".lock", timeout=0)
        self._database: StudyFile | None = None
        self.state: dict[str, Any] = {}

    @classmethod
    def finished(cls, path: Path) -> Self:
        """Return the folder at this path, or raise a `UserError` if it holds no finished run."""
        if not (folder := cls(path)).summary.exists():
            raise UserError(
                f"{path} holds no finished run. Make one with: automl-ts fit FILE --out RUN"
            )
        return folder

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
            self.state = self.read_state()
        except UserError:
            self._lock.release()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._lock.release()

    def claim(self, problem: Problem, asked: Any, log: Sample | None = None) -> Problem:
        """Begin a run of this problem here, or check that it is the run that was begun here.

        `asked` is the user's cv or cognition share. The problem is returned on the run's folds.
        """
        stored = self.state.get("identity", {})
        if "targets" in stored:
            raise UserError(f"{self.path} holds a run of several targets. Choose another folder.")
        is_begun = bool(stored) and (self._splits.exists() or bool(self.database.study.trials))
        resumed = replace(problem, **self._read_folds()) if is_begun else problem
        identity = identity_of(problem, resumed, asked)
        if is_begun and "groups" not in stored:
            stored = migrate_identity(stored, identity, load_dataset(self._data), problem.data)
        if is_begun and (differing := [k for k, v in stored.items() if identity[k] != v]):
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
        if not is_begun:
            if log:
                write_text(self._sample, log.model_dump_json())
            save_dataset(problem.data, self._data)
            self._write_folds(problem)
        return resumed

    def read_outputs(self, trial: Trial) -> Floats:
        """Return the held-out outputs of a trial in the folder's study."""
        scored = self._read_folds()["splits"].scored
        with _reading(path := self._outputs_path(trial.number), _START_AGAIN):
            outputs = migrate_outputs(np.load(path), None if trial.code else self._fold_arrays())
            if len(outputs) != len(scored):
                raise ValueError("it holds another number of cases")
            return outputs

    def write_outputs(self, trial: Trial) -> None:
        """Keep a trial's held-out outputs."""
        with replacing(self._outputs_path(trial.number)) as draft:
            draft.parent.mkdir(exist_ok=True)
            np.save(draft, np.asarray(trial.outputs))

    def save_model(self, model: Model) -> None:
        """Write the model, and note its checksum."""
        model.save(self.model)
        self.update(model=self._model_digest())

    def load_model(self, registry: Registry) -> Model:
        """Return this run's own model, and refuse one that was saved here from elsewhere."""
        model, digest = load(self.model, registry), self.state.get("model")
        if digest and digest != self._model_digest():
            raise UserError(f"{self.model} is not the model of this run. {_FIT_AGAIN}")
        return model

    def result(self, model: Model) -> Result:
        """Return the finished run whose model this is."""
        if isinstance(model, MultiTargetModel):
            raise UserError(
                f"This run has several targets. Name the run of one, in {self.path / 'targets'}."
            )
        data, task, folds = load_dataset(self._data), model.task, self._read_folds()
        findings = self.findings(task)
        settings = replace(findings.settings, device="auto")
        log = self._stored_sample() if isinstance(model, LogModel) else None
        if log:
            problem = log.problem(data, task, settings.metric, folds["splits"], settings.seed)
        else:
            y, weights = task.encode(np.asarray(data.labels)), score_weights(data)
            metric = metric_for(task, settings.metric, y, weights)
            problem = Problem(data, task, metric, y, seed=settings.seed, weights=weights, **folds)
        with self.database.explaining():
            stored = Journal(self.database.study, problem, self).read()
        trials = tuple(trial for trial in stored if trial.outcome != "outdated")
        known: dict[str, Any] = vars(findings) | {"settings": settings}
        return Result(problem=problem, model=model, trials=trials, log=log, **known)

    def findings(self, task: Task) -> Findings:
        """Return what summary.json says about this run of that task."""
        with _reading(self.summary, _FIT_AGAIN):
            return Findings.from_json(json.loads(self.summary.read_bytes()), task)

    def write(self, result: Result) -> None:
        """Write the summary and the leaderboard."""
        self.write_tables(result.leaderboard(), summary(result))

    def write_tables(self, rows: Sequence[Mapping[str, Any]], facts: Mapping[str, Any]) -> None:
        """Write these rows as the leaderboard, and these facts as the summary."""
        table = csv_text(rows[0] if rows else ["trial", "recipe"], (row.values() for row in rows))
        try:
            write_text(self.path / "leaderboard.csv", for_excel(table))
        except FileInUse as error:
            logger.warning("%s It stays as it was until the same command is run again.", error)
        write_text(self.summary, json.dumps(facts, indent=2, ensure_ascii=False) + "\n")

    def update(self, **state: Any) -> None:
        """Change these keys of run.json."""
        self.state |= state
        write_text(self._state, json.dumps(self.state, indent=2) + "\n")

    @property
    def database(self) -> StudyFile:
        """The folder's study.db, which is made on first use."""
        if self._database is None:
            self._database = StudyFile(self.path / "study.db")
        return self._database

    def read_state(self) -> dict[str, Any]:
        """Return the contents of run.json, or nothing if no run was begun here."""
        if not self._state.exists():
            return {}
        with _reading(self._state, "If it is not a run's, choose a new folder."):
            state: dict[str, Any] = json.loads(self._state.read_bytes())
            if state["format"] > FORMAT:
                raise UserError(f"{self.path} is from a newer automl-ts. Upgrade to open it.")
            return migrate_state(state) | {"identity": dict(state["identity"])}

    def _model_digest(self) -> str:
        with self.model.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    def _write_folds(self, problem: Problem) -> None:
        dependence, splits, cases = problem.dependence, problem.splits, np.arange(len(problem.y))
        sides = [[np.isin(cases, rows) for rows in fold] for fold in splits.folds]
        with replacing(self._splits) as draft:
            np.savez_compressed(
                draft,
                groups=dependence.groups,
                jumps=dependence.jumps,
                findings=np.array(dependence.findings, dtype=str),
                bound=np.array(dependence.bound, dtype=str),
                drifts=dependence.drifts,
                sides=np.array(sides, dtype=bool),
                fitted=splits.fitted,
                scheme=splits.scheme,
                reason=splits.reason,
            )

    def _read_folds(self) -> dict[str, Any]:
        """Return the fields of the `Problem` that folds.npz keeps."""
        with _reading(self._splits, _START_AGAIN):
            stored = migrate_folds(self._fold_arrays())
            folds = tuple(Fold(*map(np.flatnonzero, sides)) for sides in stored["sides"])
            scheme, reason = str(stored["scheme"]), str(stored["reason"])
            findings, bound = (tuple(map(str, stored[key])) for key in ("findings", "bound"))
            return {
                "dependence": Dependence(
                    stored["groups"],
                    stored["jumps"],
                    findings,
                    bound,
                    drifts=bool(stored.get("drifts")),
                ),
                "splits": Splits(folds, stored["fitted"], scheme, reason),
            }

    def _fold_arrays(self) -> dict[str, Array]:
        with self._splits.open("rb") as file, np.load(file) as stored:
            return dict(stored)

    def may_screen(self) -> bool:
        """Return False if the run here began before data was screened, and so must keep it all."""
        return bool(self.read_state().get("may_screen", True))

    def was_causal(self) -> bool | None:
        """Return whether the run here began with causal windows; None if it is no run on a log."""
        return self._stored_sample().causal if self._sample.exists() else None

    def _stored_sample(self) -> Sample:
        with _reading(self._sample, _START_AGAIN):
            return Sample.model_validate(migrate_windows(json.loads(self._sample.read_bytes())))

    def _outputs_path(self, number: int) -> Path:
        return self.path / "trials" / f"{number:05}.npy"


@contextmanager
def _reading(path: Path, remedy: str) -> Iterator[None]:
    """Turn whatever a damaged file raises into a message that names it."""
    try:
        yield
    except UserError:
        raise
    except Exception as error:
        cause = f"{type(error).__name__}: {error}"
        raise UserError(f"{path} is damaged or missing ({cause}). {remedy}") from error
