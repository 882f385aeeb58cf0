"""Reads a run's options from the table [search] of a TOML file, and overlays those of a call."""

import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import MISSING
from importlib.resources import files
from os import PathLike
from pathlib import Path
from typing import Any, Self, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError, create_model, model_validator

from automl_ts.errors import UserError, notify, unknown
from automl_ts.options import PerCommand, marker_of
from automl_ts.run.settings import Settings


class TomlTable(BaseModel):
    """A table of a TOML file, in which an unknown key or a wrong type is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)


Parsed = TypeVar("Parsed", bound=TomlTable)
_KEYS: dict[str, Any] = {
    key.name: (key.type, key.default if key.default is not MISSING else {})
    for key in Settings.declared()
    if not marker_of(key, PerCommand)
}
_SearchKeys: Any = create_model("SearchKeys", __base__=TomlTable, **_KEYS)


class SearchTable(_SearchKeys):
    """The table [search]. `fit --study` reads it, and every arm of a benchmark starts from it."""

    @model_validator(mode="after")
    def _is_sound(self) -> Self:
        self.settings()
        return self

    def settings(self, **options: Any) -> Settings:
        """Return the table's settings, overlaid with the options."""
        return Settings.of(**{name: getattr(self, name) for name in _KEYS} | options)


class SettingsFile(TomlTable):
    """A settings file or a benchmark file, as far as `fit` looks into it."""

    seeds: Any = None
    search: SearchTable = SearchTable()
    datasets: Any = None
    arms: Any = None


def settings_for(study: Any, *, space: Any = None, **options: Any) -> Settings:
    """Return the settings of one call.

    Args:
        study: a TOML file or "papers", whose table [search] gives the defaults; an Optuna study to
            keep the trials in; or None.
        space: a `Space`, which stands for the options that it was made from.
        options: further options. Those that are None are left out.
    """
    given = {name: value for name, value in options.items() if value is not None}
    if space is not None:
        for name in given.keys() & space.options.keys():
            raise UserError(f"A space says which recipes may be tried, so {name} cannot as well.")
        given |= space.options
    if "trials" in given:
        given.setdefault("budget", None)
    if not isinstance(study, str | PathLike):
        if study is not None and not hasattr(study, "enqueue_trial"):
            raise UserError(f"The study must be an Optuna study or a TOML file, not {study!r}.")
        return SearchTable().settings(optuna_study=study, **given)
    file = parse(SettingsFile, read_toml(study), study)
    if file.arms:
        notify(f"A fit reads only [search] from {study}. To run its arms, use: automl-ts study")
    return file.search.settings(**given)


def read_toml(source: str | PathLike[str]) -> dict[str, Any]:
    """Return the contents of a TOML file or, for "papers", of the one in this package."""
    path, shipped = Path(source), files("automl_ts.run") / f"{source}.toml"
    try:
        found = shipped if path.stem == str(source) and shipped.is_file() else path
        return tomllib.loads(found.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from error
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise UserError(f"{path} is not valid TOML in UTF-8: {error}") from error


def parse(
    kind: type[Parsed], document: Mapping[str, Any], source: object, keys: Iterable[str] = ()
) -> Parsed:
    """Validate a file's contents. `keys` are further keys to suggest for a misspelt one."""
    try:
        return kind.model_validate(document)
    except ValidationError as error:
        known = {*keys, *_KEYS, *kind.model_fields}
        lines = [f"\n  {'.'.join(map(str, e['loc']))}: {_reason(e, known)}" for e in error.errors()]
        raise UserError(f"{source} has mistakes:{''.join(lines[:8])}") from None


def _reason(error: Mapping[str, Any], known: set[str]) -> str:
    if error["type"] == "extra_forbidden":
        return str(unknown("key", str(error["loc"][-1]), known - {error["loc"][-1]}))
    return str(error["msg"]).removeprefix("Value error, ")
