"""How to repeat a run: its command, and the study file for what options cannot state."""

import json
import tomllib
from collections.abc import Mapping
from typing import Any

from automl_ts.options import Flag, marker_of
from automl_ts.run.result import Result
from automl_ts.run.settings import Settings
from automl_ts.shell import command_line
from automl_ts.validation.sklearn_scorers import is_custom

STUDY_FILE = "search.toml"
_HAVE_OPTIONS = {option.name for option in Settings.declared() if marker_of(option, Flag)}


def command(result: Result) -> str | None:
    """The `fit` command, with capitals for the user's files; None if only Python can state it."""
    settings, splits = result.settings, result.problem.splits
    study = study_file(settings)
    if study is None or splits.scheme == "splitter" or is_custom(settings.metric or ""):
        return None
    options = {
        **result.problem.data.roles.as_options(),
        "test": result.test and "TEST",
        "cognition": splits.is_cognition and "COGNITION",
        "study": study and STUDY_FILE,
    }
    words = [word for name, value in options.items() if value for word in (f"--{name}", str(value))]
    words += settings.words()
    return command_line(["automl-ts", "fit", "FILE", "--out", "RUN", *words])


def study_file(settings: Settings) -> str | None:
    """The text of `STUDY_FILE`: empty if none is needed, and None if TOML cannot hold it."""
    given, usual = settings.to_json()["scope"], Settings().to_json()["scope"]
    keys = [key for key in given if given[key] != usual[key] and key not in _HAVE_OPTIONS]
    if not keys:
        return ""
    try:
        text = "".join(["[search]\n", *(f"{key} = {_toml(given[key])}\n" for key in keys)])
        tomllib.loads(text)
    except (TypeError, tomllib.TOMLDecodeError):  # Such as for a parameter that is None.
        return None
    return text


def _toml(value: Any) -> str:
    """But for its tables, TOML writes values as JSON does."""
    if isinstance(value, Mapping):
        return "{ " + ", ".join(f"{_toml(k)} = {_toml(v)}" for k, v in value.items()) + " }"
    return json.dumps(value, ensure_ascii=False)
