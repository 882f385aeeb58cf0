"""A run's study.db: plain Optuna SQLite, with one writer."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from optuna.exceptions import StorageInternalError
from optuna.storages import RDBStorage
from optuna.trial import FrozenTrial
from sqlalchemy import URL
from sqlalchemy.exc import SQLAlchemyError

from automl_ts.atomic import replacing
from automl_ts.errors import UserError
from automl_ts.search.journal import new_study


class Database:
    def __init__(self, path: Path) -> None:
        self._path = path
        if not path.exists():
            # Made aside, since a kill among Optuna's first tables would leave it unusable.
            self._write([])
        self._open()

    def trials(self) -> list[FrozenTrial]:
        with self._explaining():
            return self._study.get_trials(deepcopy=False)

    def add(self, trial: FrozenTrial) -> None:
        with self._explaining():
            self._study.add_trial(trial)

    def restate(self, trials: Sequence[FrozenTrial]) -> None:
        """Store the same trials in today's states, and in the terms of today's space.

        Optuna refuses to let a parameter's choices change within a study, as they do when a
        plugin is added or removed.
        """
        stored = self.trials()
        if any(
            (new.distributions, new.state) != (old.distributions, old.state)
            for new, old in zip(trials, stored, strict=True)
        ):
            for new, old in zip(trials, stored, strict=True):
                new.datetime_start, new.datetime_complete = (
                    old.datetime_start,
                    old.datetime_complete,
                )
            self.close()
            self._write(trials)
            self._open()

    def close(self) -> None:
        self._storage.remove_session()
        self._storage.engine.dispose()

    def _open(self) -> None:
        with self._explaining():
            self._storage = _storage(self._path)
            self._study = new_study(self._storage)

    def _write(self, trials: Sequence[FrozenTrial]) -> None:
        with self._explaining(), replacing(self._path) as draft:
            storage = _storage(draft)
            new_study(storage).add_trials(trials)
            storage.remove_session()
            storage.engine.dispose()

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except (SQLAlchemyError, StorageInternalError) as error:
            cause = getattr(error, "orig", None) or getattr(error.__cause__, "orig", error)
            raise UserError(
                f"Cannot use {self._path}: {cause}. If it is damaged, restore it from a copy."
            ) from error


def _storage(path: Path) -> RDBStorage:
    return RDBStorage(URL.create("sqlite", database=str(path.resolve())).render_as_string())
