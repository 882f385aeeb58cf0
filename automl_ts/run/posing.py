"""Turns the user's data and options into the problem that a run solves."""

from numbers import Integral
from typing import Any

from automl_ts.data import Dataset, Schema, Stream, require_labels
from automl_ts.errors import UserError
from automl_ts.pipeline.prepare import are_spectra
from automl_ts.pipeline.problem import Problem
from automl_ts.run.settings import Settings
from automl_ts.streams.sample import Sample, sample_log
from automl_ts.validation.scoring import check_suits
from automl_ts.validation.screening import Screening, screen


def screened(
    data: Dataset | Stream, *, leave_out: bool, cv: Any = None
) -> tuple[Dataset | Stream, Screening]:
    """Return the training data without its gross faults, and the record of what was found."""
    require_labels(data)
    spectra = isinstance(data, Dataset) and are_spectra(data)
    own_folds = not (cv is None or isinstance(cv, str | Integral))
    screening = screen(data, spectra=spectra, leave_out=leave_out, keep_cases=own_folds)
    return screening.applied_to(data), screening


def pose_problem(
    data: Dataset | Stream,
    settings: Settings,
    cognition: Dataset | float | None = None,
    test: Dataset | Stream | None = None,
) -> tuple[Problem, Sample | None]:
    """Return the problem, and how its cases were cut if the data is a log.

    Whatever could not be done after the search, such as scoring on `test`, is refused here.
    """
    metric, seed, cv, log = settings.scorer or settings.metric, settings.seed, settings.cv, None
    if isinstance(data, Dataset):
        problem = Problem.of(data, metric=metric, seed=seed, cv=cv, cognition=cognition)
    elif cognition is None:
        problem, log = sample_log(
            data,
            window=settings.window,
            step=settings.step,
            causal=settings.causal,
            metric=metric,
            cv=cv,
            seed=seed,
        )
    else:
        raise UserError(
            "A log takes no cognition set: it is validated by subject, recording or time. To "
            "score the model on another log, use --test."
        )
    check_suits(problem.task, problem.metric.name)
    if test is not None:
        schema = Schema.of(problem.data)
        if (schema.read_stream(test).targets if log else schema.conform(test).labels) is None:
            raise UserError(
                "The test data has no labels of its own, and no label table gives them under ids "
                "that training lacks. Fit without it, then use: automl-ts evaluate --labels"
            )
    return problem, log


def as_log_if_asked(data: Dataset | Stream, settings: Settings) -> Dataset | Stream:
    """Return whole recordings as a log if an option for logs is given, and else the data."""
    if isinstance(data, Dataset) and (settings.window or settings.step or settings.causal):
        if data.roles.spectral or data.roles.layout not in ("long", "folder"):
            raise UserError(
                "--window, --step and --causal are for logs and recordings, but this data was read "
                "as whole cases. If each row is a moment, read it with --layout stream."
            )
        return Stream.of(data)
    return data
