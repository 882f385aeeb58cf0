"""The search part of a study file. Its keys are the fields of `Settings` and `Scope`."""

import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import MISSING
from importlib.resources import files
from os import PathLike
from pathlib import Path
from typing import Any, Self, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError, create_model, model_validator

from automl_ts.errors import UserError, unknown
from automl_ts.options import PerCommand, marker_of
from automl_ts.run.settings import Settings


class TomlTable(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)


Parsed = TypeVar("Parsed", bound=TomlTable)
_KEYS: dict[str, Any] = {
    key.name: (key.type, key.default if key.default is not MISSING else {})
    for key in Settings.declared()
    if not marker_of(key, PerCommand)
}
_SearchKeys: Any = create_model("SearchKeys", __base__=TomlTable, **_KEYS)


class SearchTable(_SearchKeys):
    """How to search. `fit --study` reads this part, and every arm starts from it."""

    @model_validator(mode="after")
    def _is_sound(self) -> Self:
        self.settings()
        return self

    def settings(self, **options: Any) -> Settings:
        """These settings, overlaid with the options."""
        return Settings.of(**{name: getattr(self, name) for name in _KEYS} | options)


class StudyFile(TomlTable):
    """A study file, as far as `fit` looks into it."""

    seeds: Any = None
    search: SearchTable = SearchTable()
    datasets: Any = None
    arms: Any = None


def settings_for(study: str | PathLike[str] | None, **options: Any) -> Settings:
    """The settings of a study file's search part, overlaid with the options that are not None."""
    given = {name: value for name, value in options.items() if value is not None}
    if "trials" in given:
        given.setdefault("budget", None)
    search = parse(StudyFile, read_toml(study), study).search if study else SearchTable()
    return search.settings(**given)


def read_toml(source: str | PathLike[str]) -> dict[str, Any]:
    """A study file, or with "papers", the one that ships in this package."""
    path, shipped = Path(source), files("automl_ts.run") / f"{source}.toml"
    try:
        found = shipped if path.stem == str(source) and shipped.is_file() else path
        return tomllib.loads(found.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise UserError(f"Cannot read the study file {path}: {error.strerror}.") from error
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise UserError(f"{path} is not valid TOML in UTF-8: {error}") from error


def parse(
    kind: type[Parsed], document: Mapping[str, Any], source: object, keys: Iterable[str] = ()
) -> Parsed:
    """Validate a study file. `keys` are those of its other tables, to suggest for a misspelling."""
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
