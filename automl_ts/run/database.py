"""Opens the Optuna study of a run: the folder's study.db, or one in the user's storage."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

import optuna
from optuna.exceptions import StorageInternalError
from optuna.storages import RDBStorage
from optuna.trial import TrialState
from sqlalchemy import URL, NullPool
from sqlalchemy.exc import SQLAlchemyError

from automl_ts.atomic import replacing
from automl_ts.errors import UserError
from automl_ts.search.journal import STUDY_NAME, abandon, new_study

_LOCK_SECONDS = 30  # How long to wait for a reader, such as optuna-dashboard.


class StudyFile:
    """A run folder's study.db, which is a plain Optuna SQLite database.

    Attributes:
        study: the study in the file. It holds no connection open between its calls.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        if not path.exists():
            self._write(new_study())
        with self.explaining():
            self.study = new_study(_sqlite(path))

    def is_home_of(self, study: optuna.Study) -> bool:
        """Return whether a study is stored in this very file."""
        engine = getattr(getattr(study._storage, "_backend", None), "engine", None)
        is_here = engine and Path(engine.url.database or "").resolve() == self._path.resolve()
        return bool(is_here) and study.study_name == STUDY_NAME

    def sweep(self) -> None:
        """Mark as failed the trials that a killed run left running."""
        running = self.study.get_trials(deepcopy=False, states=[TrialState.RUNNING])
        abandon(self.study, {trial.number for trial in running})

    def require_part_of(self, study: optuna.Study) -> None:
        """Raise a `UserError` if a copy of that study would overwrite trials that it lacks."""
        if not _finished(self.study.trials) <= _finished(study.trials):
            raise UserError(
                f"{self._path} holds trials that the study {study.study_name!r} lacks. Choose "
                "another folder, or leave out the study to go on with this folder's own."
            )

    def copy(self, study: optuna.Study) -> None:
        """Replace the file with a copy of a study, so that the folder needs nothing else."""
        self._write(study)
        self.study = new_study(_sqlite(self._path))

    def explaining(self) -> AbstractContextManager[None]:
        """Turn the database's errors into a message that names the file."""
        return explaining(str(self._path), " If it is damaged, restore it from a copy.")

    def _write(self, study: optuna.Study) -> None:
        # It is written aside, since a kill among Optuna's first tables would leave it unusable.
        with self.explaining(), replacing(self._path) as draft:
            copy = new_study(_sqlite(draft), directions=study.directions)
            for name, value in study.user_attrs.items():
                copy.set_user_attr(name, value)
            copy.add_trials(study.get_trials(deepcopy=False))


def open_storage(url: str, name: str) -> optuna.Study:
    """Create or load the study of this name, in the database at a SQLAlchemy URL."""
    try:
        with explaining("the storage"):
            return new_study(url, name)
    except ImportError as error:
        driver = getattr(error.__cause__, "name", None) or error
        raise UserError(f"The storage needs a database driver. Install {driver}.") from error


@contextmanager
def explaining(place: str, advice: str = "") -> Iterator[None]:
    """Turn a database's errors into a `UserError` that says which `place` failed."""
    try:
        yield
    except (SQLAlchemyError, StorageInternalError) as error:
        cause = getattr(error, "orig", None) or getattr(error.__cause__, "orig", error)
        raise UserError(f"Cannot use {place}: {str(cause).strip()}.{advice}") from error


def _sqlite(path: Path) -> RDBStorage:
    url = URL.create("sqlite", database=str(path.resolve())).render_as_string()
    options = {"poolclass": NullPool, "connect_args": {"timeout": _LOCK_SECONDS}}
    return RDBStorage(url, engine_kwargs=options)


def _finished(trials: Sequence[optuna.trial.FrozenTrial]) -> set[tuple[int, object]]:
    return {(t.number, t.user_attrs.get("recipe")) for t in trials if t.state.is_finished()}
