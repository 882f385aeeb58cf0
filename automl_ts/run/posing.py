"""Turns the user's data and options into the problem that a run solves."""

from dataclasses import dataclass
from typing import Any

from automl_ts.data import Dataset, Schema, Stream, require_labels
from automl_ts.errors import UserError
from automl_ts.pipeline.prepare import are_spectra
from automl_ts.pipeline.problem import Problem
from automl_ts.run.folder import RunFolder
from automl_ts.run.settings import Settings
from automl_ts.run.targets import SharedFolds
from automl_ts.streams.sample import Sample, sample_log
from automl_ts.validation.scoring import check_suits
from automl_ts.validation.screening import Screening, screen


@dataclass(frozen=True, eq=False)
class Posed:
    """A problem, with where it came from.

    Attributes:
        given: the user's cases or log.
        screening: the faults that were found in that data.
        data: that data without the cases and channels that the screening left out.
        log: how the problem's cases were cut from a log; None if they are whole cases.
        folds: the folds that the user asked for, as a `cv` or a share of cognition cases.
    """

    given: Dataset | Stream
    screening: Screening
    data: Dataset | Stream
    problem: Problem
    log: Sample | None
    folds: Any


def pose_problem(
    data: Dataset | Stream,
    settings: Settings,
    cognition: Dataset | float | None = None,
    test: Dataset | Stream | None = None,
    folder: RunFolder | None = None,
    shared: SharedFolds | None = None,
) -> Posed:
    """Screen the data, find its groups and cut its folds.

    Whatever could not be done after the search, such as scoring on `test`, is refused here. A run
    that is resumed from a `folder` keeps the cases and the kind of windows that it began with.
    One of several targets takes the folds and the channels that are `shared` by all of them.
    """
    given = as_log_if_asked(data, settings)
    require_labels(given)
    metric, seed, cv, log = settings.scorer or settings.metric, settings.seed, settings.cv, None
    screening = screen(
        given,
        spectra=isinstance(given, Dataset) and are_spectra(given),
        leave_out=settings.screen and (not folder or folder.may_screen()),
        cv=cv,
        giveaways=shared.giveaways if shared else None,
    )
    data = screening.applied_to(given)
    if isinstance(data, Dataset):
        problem = Problem.of(data, metric=metric, seed=seed, cv=cv, cognition=cognition)
        problem = shared.applied_to(problem, screening.left_out) if shared else problem
    elif cognition is None:
        problem, log = sample_log(
            data,
            window=settings.window,
            step=settings.step,
            causal=folder.was_causal() if folder and settings.causal is None else settings.causal,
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
    folds = cognition if isinstance(cognition, float) else cv
    return Posed(given, screening, data, problem, log, folds)


def as_log_if_asked(data: Dataset | Stream, settings: Settings) -> Dataset | Stream:
    """Return whole recordings as a log if an option for logs is given, and else the data."""
    if isinstance(data, Dataset) and (settings.window or settings.step or settings.causal):
        if data.roles.spectral or data.roles.layout not in ("long", "folder"):
            raise UserError(
                "--window, --step and --causal are for logs and recordings, but this data was read "
                "as whole cases. If each row is a moment, read it with --layout stream."
            )
        if data.covariates or data.weights is not None or len(data.target_names) > 1:
            raise UserError(
                "A log takes no covariates, sample weights or second target. Leave those out, or "
                "fit whole recordings, without --window, --step and --causal."
            )
        return Stream.of(data)
    return data
