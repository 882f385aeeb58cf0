"""Sentences about a run that the terminal, the page and the methods paragraph share."""

import json
import tomllib

from automl_ts.data.wording import listed
from automl_ts.options import Flag, marker_of
from automl_ts.report.variables import kept
from automl_ts.run.result import Result
from automl_ts.run.settings import Settings
from automl_ts.shell import command_line
from automl_ts.streams.model import LogModel
from automl_ts.streams.sample import Sample
from automl_ts.validation.sklearn_scorers import is_custom

STUDY_FILE = "search.toml"
_HAVE_OPTIONS = {option.name for option in Settings.declared() if marker_of(option, Flag)}
_SECONDS_IN = {"days": 86400, "hours": 3600, "minutes": 60, "seconds": 1}


def target_label(result: Result) -> str:
    """Return the target's name, followed by its unit if the name does not already hold it."""
    data = result.problem.data
    name = (*data.target_names, result.facts.roles.label or "target")[0]
    unit = (*data.target_units, "")[0]
    return f"{name} ({unit})" if unit and not name.rstrip(")]").endswith(unit) else name


def time_unit(log: Sample, rows: float) -> tuple[str, float]:
    """Return the name of a unit that suits so many rows of a log, and the length of a row in it."""
    if (name := log.facts.axis_name) != "seconds":
        return "rows" if name == "row" else name, log.interval
    name = next(
        (unit for unit, size in _SECONDS_IN.items() if rows * log.interval > 3 * size), name
    )
    return name, log.interval / _SECONDS_IN[name]


def windowing_in_words(result: Result) -> str:
    """Say how the model of a log goes along it. For any other model, return ""."""
    if not isinstance(result.model, LogModel):
        return ""
    count = result.refit_windows
    refit = (
        f" After the search, its ridges were refitted on up to {count:,} windows." if count else ""
    )
    return result.model.windowing_in_words() + refit


def dropped_in_words(result: Result) -> str:
    """Name every case that the user left out, or return "" if there is none."""
    ids = result.problem.data.dropped
    return f"These cases were left out on request: {listed(ids, len(ids))}." * bool(ids)


def reliance_in_words(result: Result) -> str:
    """Name the three most important bands, or for a log channels. Return "" if there are none."""
    data, bands = result.problem.data, (result.importance or ())[:3]
    if result.log or not bands:
        return f"It relies most on {', '.join(band.channel for band in bands)}." * bool(bands)
    places = (
        f"{b.channel} " * (len(data.channels) > 1) + f"{b.start:g} to {b.end:g}" for b in bands
    )
    return f"It relies most on {data.axis_name}: {'; '.join(places)}."


def importance_caveat(result: Result) -> str:
    """Return the warning that goes wherever a partial importance is shown, or "" if it is whole."""
    if result.importance is None or result.is_measured_in_full:
        return ""
    weight = result.extent.weight if result.extent else 1.0
    part = f"members with {100 * weight:.3g}% of the weight" if weight < 1 else "part of the work"
    return (
        f"The importance is partial, since it covers only {part}. `automl-ts report RUN` "
        "completes it, as does importance() in Python."
    )


def variables_in_words(result: Result) -> list[str]:
    """Say where each variable that a ranker kept lies, in the user's units, the best first."""
    data, log, found = result.problem.data, result.log, []
    unit = f"{time_unit(log, 0)[0]} from the row that is answered" if log else data.axis_unit
    for variable in filter(lambda variable: variable.rank, kept(result)):
        ends = " to ".join(dict.fromkeys(f"{end:g}" for end in (variable.start, variable.end)))
        place = f"{data.axis_name} {ends} {unit}".strip()
        parts = variable.channel if len(data.channels) > 1 else "", place, variable.band
        found.append(", ".join(filter(None, parts)))
    return found


def command(result: Result) -> str | None:
    """Return the command that repeats the run, or None if only Python can state it.

    Words in capitals stand for the user's files.
    """
    settings, splits = result.settings, result.problem.splits
    study = study_file(settings)
    has_objects = settings.optuna_study or settings.callbacks or splits.scheme == "splitter"
    if study is None or has_objects or is_custom(settings.metric or ""):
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
    """Return the `STUDY_FILE` that the command needs, "" for none, or None if TOML fails."""
    given, usual = settings.to_json()["scope"], Settings().to_json()["scope"]
    # With these separators, JSON is also TOML, unless it holds a None.
    lines = [
        f"{key} = {json.dumps(value, ensure_ascii=False, separators=(', ', ' = '))}\n"
        for key, value in given.items()
        if value != usual[key] and key not in _HAVE_OPTIONS
    ]
    try:
        tomllib.loads("".join(lines))
    except tomllib.TOMLDecodeError:
        return None
    return "".join(["[search]\n", *lines]) if lines else ""
