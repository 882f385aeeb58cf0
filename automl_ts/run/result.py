"""Everything that a finished run knows."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from importlib.metadata import version
from platform import python_version
from typing import Annotated, Any, TypeAlias

import numpy as np
import optuna
from pydantic import PlainSerializer, PlainValidator, TypeAdapter

from automl_ts.arrays import Floats
from automl_ts.data import Description, describe
from automl_ts.model import Model
from automl_ts.pipeline.problem import Problem
from automl_ts.plugin.provenance import Provenance
from automl_ts.run.settings import Settings
from automl_ts.search.trial import Trial
from automl_ts.streams.model import LogModel
from automl_ts.streams.sample import Sample
from automl_ts.streams.training import smoother
from automl_ts.streams.windows import Windowing
from automl_ts.validation import METRICS, Metric, Scores, Task
from automl_ts.validation.estimate import Estimate
from automl_ts.validation.screening import Screening

_LIBRARIES = ("automl-ts", "numba", "numpy", "optuna", "pywavelets", "scikit-learn", "torch")
_ABOUT_TEST = ("test", "test_shared", "test_predictions")

StoredScores: TypeAlias = Annotated[
    Scores,
    PlainValidator(lambda stored, reading: reading.context.scores_type(**stored)),
    PlainSerializer(lambda scores: scores.to_json()),
]
"""Scores, which are read back as the type that their task gives."""


@dataclass(frozen=True)
class Band:
    """A stretch of one channel's axis, in the user's units, and how much the model reads there.

    Attributes:
        value: how far the model's answers follow the target when it is shown only this stretch of
            held-out cases: from 0, to 1 for a perfect model on whole cases. A narrowed band keeps
            the value of its peak.
        channel_value: the same for its whole channel; None if there is no other.
        low, high: the 95% interval of `value`; None in a run of format 1.
    """

    channel: str
    start: float
    end: float
    value: float
    channel_value: float | None = None
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True)
class Shared:
    """The test cases that are not independent of training.

    Attributes:
        groups: the groups that both sets have.
        twins: the ids of other test cases that are copies, twins or overlaps of training cases.
        rest: the scores without all of these; None if no case is left.
    """

    cases: int
    groups: Sequence[str]
    twins: Sequence[str]
    rest: StoredScores | None


@dataclass(frozen=True)
class Extent:
    """How far the measurement of importance and tolerance went.

    Attributes:
        weight: the share of the model that the measured members hold. It is below 1 only in
            runs of formats 1 and 2.
        was_hurried: whether some of the work was left undone.
    """

    weight: float
    was_hurried: bool


@dataclass(frozen=True)
class Tolerance:
    """The model's `scores` on some held-out `cases`, by the perturbation that was applied."""

    metric: str
    cases: int
    scores: Mapping[str, float]

    @property
    def kind(self) -> Metric:
        return METRICS[self.metric]


@dataclass(frozen=True)
class LearningCurve:
    """The held-out score of the model's leading member, when it is trained on fewer cases.

    Attributes:
        metric: the name of the metric.
        cases: the numbers of training cases, in rising order.
        scores: the score at each of those numbers.
        is_rising: whether the error is significantly lower with all of the cases than with half.
    """

    metric: str
    cases: tuple[int, ...]
    scores: tuple[float, ...]
    is_rising: bool

    @property
    def kind(self) -> Metric:
        return METRICS[self.metric]


@dataclass(frozen=True)
class OperatingPoint:
    """The `threshold` that gives a class the `wanted` recall, and what to expect of it."""

    label: str
    wanted: float
    threshold: float
    recall: Estimate
    precision: Estimate

    def __str__(self) -> str:
        recall, precision = (
            f"{one.value:.3f} (95% interval {one.low:.3f} to {one.high:.3f})"
            for one in (self.recall, self.precision)
        )
        return (
            f"To find {100 * self.wanted:g}% of {self.label!r}, its threshold is "
            f"{self.threshold:.3g}. Expect a precision of {precision}, and a recall of {recall}."
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class Findings:
    """The part of a result that only summary.json keeps. Each field is a key of that file.

    Attributes:
        settings: the options of the run.
        stopped: why the search ended, as a clause that follows "because".
        seconds: the run's age, over all the commands that have worked on it.
        versions: the versions of Python, the libraries and the plugins.
        date: when the model was fitted, in ISO 8601.
        sampler: the class of the Optuna sampler that proposed trials.
        selection: a sentence on how the members were chosen from the trials.
        estimate: the expected performance on new cases; None if nothing could be validated.
        operating_point: the threshold and what to expect of it, if a recall was asked for.
        refit_windows: how many windows of a log the members relearnt from; None if only the sample.
        row_confusion: the confusion matrix over a log's held-out rows, if a rare class needed it.
        screening: the cases and channels of the training data that seemed wrong.
        skipped: each component that completed no trial, with the reason.
        unreached: the portfolio's strong recipes, if most of them never ran.
        refit_errors: each chosen recipe that could not be refitted, with the cause.
        importance: the bands that matter, largest first; None if they were not measured.
        importance_curve: every window that was measured, along each leading channel.
        channel_importance: the importance of each whole channel, the largest first.
        covariate_importance: how much worse the score is without each covariate, in the metric of
            `tolerance`.
        tolerance: the scores under small perturbations, if they were measured.
        learning_curve: the score against the number of training cases, if it was measured.
        extent: how far those measurements went; None if none was begun.
        test: the scores on the test cases, if there were any.
        test_shared: the test cases that are not independent of training, if there are any.
        test_predictions: the id, measured value and prediction of up to 1,000 test cases, if the
            target is a number.
    """

    settings: Settings
    stopped: str
    seconds: Annotated[float, PlainSerializer(lambda seconds: round(seconds, 2))]
    versions: Mapping[str, str]
    date: str = ""
    sampler: str = ""
    selection: str = ""
    estimate: Estimate | None
    operating_point: OperatingPoint | None = None
    refit_windows: int | None = None
    row_confusion: list[list[int]] | None = None
    screening: Screening = field(default_factory=Screening)
    skipped: Mapping[str, str]
    unreached: tuple[str, ...] = ()
    refit_errors: Mapping[str, str]
    importance: tuple[Band, ...] | None = None
    importance_curve: tuple[Band, ...] = ()
    channel_importance: tuple[Band, ...] = ()
    covariate_importance: Mapping[str, float] = field(default_factory=dict)
    tolerance: Tolerance | None = None
    learning_curve: LearningCurve | None = None
    extent: Extent | None = None
    test: StoredScores | None = None
    test_shared: Shared | None = None
    test_predictions: tuple[tuple[str, float, float], ...] = ()

    def to_json(self) -> dict[str, Any]:
        """Return the findings as plain data. The keys about a test are absent if there was none."""
        absent = {"settings", *(key for key in _ABOUT_TEST if not getattr(self, key))}
        plain = _FINDINGS.dump_python(self, mode="json", exclude=absent)
        return {**plain, "settings": self.settings.to_json()}

    @staticmethod
    def from_json(stored: Mapping[str, Any], task: Task) -> "Findings":
        """Read the findings of a run of this task. Keys that are not fields are passed over."""
        return _FINDINGS.validate_python(stored, context=task)


_FINDINGS = TypeAdapter(Findings)


@dataclass(frozen=True, eq=False, kw_only=True)
class Result(Findings):
    """A finished run: its model, with the `Findings` about it and the evidence for them.

    Attributes:
        problem: the cases, the task, the metric and the splits.
        model: the fitted model.
        trials: every trial, in the order in which they ended.
        log: how the problem's cases were cut from a log; None if they are whole cases.
        study: the Optuna study that holds the trials; None in a result that was read from a folder.
    """

    problem: Problem
    model: Model
    trials: tuple[Trial, ...]
    log: Sample | None = None
    study: optuna.Study | None = None

    @cached_property
    def facts(self) -> Description:
        """A description of the data as the user gave it."""
        return self.log.facts if self.log else describe(self.problem.data)

    @property
    def windowing(self) -> Windowing | None:
        """How the model goes along a log; None if it was trained on whole cases."""
        return self.model.log.windowing if isinstance(self.model, LogModel) else None

    def smoothed(self, outputs: Floats) -> Floats:
        """Return held-out outputs, smoothed along the log as the model smooths its answers."""
        return smoother(self.model, self.problem, self.log)(outputs)

    @property
    def is_measured(self) -> bool:
        """Whether the importance of windows or of channels has been measured."""
        return bool(self.importance_curve or self.channel_importance)

    @property
    def is_measured_in_full(self) -> bool:
        """Whether more time would add nothing to its importance and tolerance."""
        return self.extent == Extent(1.0, was_hurried=False)

    def leaderboard(self) -> list[dict[str, Any]]:
        """Return a row for each trial, the best first. `weight` is its share of the model.

        After `error` comes each choice and parameter, which is None where it was not active.
        """
        # A study may repeat a recipe. Its last trial is the one that was selected.
        last = {trial.recipe: trial.number for trial in self.trials if trial.is_selectable}
        weights = {last.get(recipe): weight for recipe, weight in self.model.weights.items()}
        parameters = sorted({name for trial in self.trials for name in trial.params})
        return [
            {
                "trial": trial.number,
                "weight": weights.get(trial.number, 0.0),
                "loss": trial.loss,
                "score": trial.score,
                "variables": trial.variables,
                "seconds": round(trial.seconds, 3),
                "source": trial.source,
                "outcome": trial.outcome,
                "recipe": str(trial.recipe),
                "error": trial.error,
            }
            | {name: trial.params.get(name) for name in parameters}
            for trial in sorted(self.trials, key=lambda t: (not t.is_selectable, t.rank))
        ]

    def unscored_classes(self) -> list[str]:
        """Return the classes with too few cases or groups to hold one out."""
        scored = set(self.problem.y[self.problem.splits.scored].tolist())
        return [str(name) for code, name in enumerate(self.model.classes) if code not in scored]

    def skipped_by_reason(self) -> dict[str, list[str]]:
        """Return the components that completed no trial, grouped by the reason."""
        names: dict[str, list[str]] = {}
        for name, reason in self.skipped.items():
            names.setdefault(reason, []).append(name)
        return names

    def failures(self) -> list[dict[str, str]]:
        """Return each trial or refit that went wrong, with its cause."""
        failed = [t for t in self.trials if t.outcome in ("failed", "timed_out")]
        return [{"recipe": str(t.recipe), "error": str(t.error)} for t in failed] + [
            {"recipe": recipe, "error": f"In the refit: {error}"}
            for recipe, error in self.refit_errors.items()
        ]


def held_out_blend(model: Model, trials: Sequence[Trial]) -> Floats | None:
    """Return the members' mean held-out outputs, or None if the members were not validated."""
    outputs = {trial.recipe: trial.outputs for trial in trials if trial.is_selectable}
    if not model.weights.keys() <= outputs.keys():
        return None
    return model.blended(np.asarray(outputs[recipe]) for recipe in model.weights)


def held_out_outputs(result: Result) -> Floats | None:
    """Return the held-out outputs after the model's smoothing, class weights and threshold."""
    outputs = held_out_blend(result.model, result.trials)
    return None if outputs is None else result.model.decision(result.smoothed(outputs))


def versions(components: Iterable[Provenance]) -> dict[str, str]:
    """Return the versions of Python, the libraries, and the plugins of these components."""
    plugins = {source.plugin: source.version for source in components if source.version}
    return {"python": python_version()} | {name: version(name) for name in _LIBRARIES} | plugins
