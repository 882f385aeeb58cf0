"""Models that answer along a log. Each is a model of windows, with the means to slide it."""

from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial
from os import PathLike
from typing import Any, Self

import numpy as np

from automl_ts.arrays import Floats, Ints
from automl_ts.data import Dataset, Stream
from automl_ts.data.wording import counted
from automl_ts.errors import UserError, notify
from automl_ts.model import Model
from automl_ts.model.archive import reason_of
from automl_ts.model.contents import Contents
from automl_ts.model.ensemble import Ensemble
from automl_ts.model.file import read_model
from automl_ts.model.model import no_labels
from automl_ts.model.targets import MultiTargetModel
from automl_ts.plugin.registry import Registry
from automl_ts.streams.answers import Answers, LogSection, Slider
from automl_ts.streams.feed import Feed
from automl_ts.streams.splits import labelled_hashes
from automl_ts.streams.windows import Windowing
from automl_ts.validation import Scores


@dataclass(frozen=True, eq=False)
class SlidingModel(Model):
    """A model of whole recordings with times, which can also be slid along a log."""

    @cached_property
    def log(self) -> LogSection:
        """How a log is cut into windows. They are as long as the training recordings were."""
        schema = self.schema
        window = ((schema.shortest or schema.length) + schema.length) // 2
        interval, step = schema.roles.step or 1.0, max(1, window // 4)
        return LogSection(windowing=Windowing(interval=interval, window=window, step=step))

    def predict_table(
        self,
        source: Any,
        *,
        by: str | None = None,
        jobs: int | None = None,
        sheet: str | None = None,
        header: int | str | None = None,
    ) -> dict[str, list[Any]]:
        """Return the columns that the command `predict` writes. See `Model.predict_table`."""
        is_along = by in ("segment", "window", "row")
        if not (is_along or (self._is_log(source) and by in (None, "case", "group"))):
            return super().predict_table(source, by=by, jobs=jobs, sheet=sheet, header=header)
        if by == "group":
            raise UserError("A log has no replicates. For an answer per recording: --by case")
        if by == "segment" and not len(self.classes):
            raise UserError("A number has no segments. Predict it --by row, window or case.")
        log = self.schema.read_stream(source, for_prediction=True, sheet=sheet, header=header)
        by = by or ("segment" if len(self.classes) else "row")
        return self._answers(log, jobs).table(by)

    def feed(self, *, jobs: int | None = 1) -> Feed:
        """Begin a live log, to which chunks of any size can be pushed."""
        return Feed(
            Slider(self, self.log, jobs), partial(self.schema.read_stream, for_prediction=True)
        )

    def _is_log(self, source: Any) -> bool:
        return isinstance(source, Stream)

    def _read(self, source: Any, *, for_prediction: bool = True, **given: Any) -> Any:
        read = self.schema.read_stream if self._is_log(source) else super()._read
        return read(source, for_prediction=for_prediction, **given)

    def _hashes(self, data: Dataset | Stream) -> Ints:
        return labelled_hashes(data) if isinstance(data, Stream) else super()._hashes(data)

    def _scores(self, data: Dataset | Stream, jobs: int | None) -> Scores:
        if isinstance(data, Dataset):
            return super()._scores(data, jobs)
        if data.targets is None:
            raise no_labels(self.schema.roles)
        return Slider(self, self.log, jobs).answer(data).scores()

    def _checked_outputs(self, source: Any, jobs: int | None) -> Floats:
        if not self._is_log(source):
            return super()._checked_outputs(source, jobs)
        answers = self._answers(log := self._read(source), jobs)
        return np.asarray(answers.outputs[answers.of_row[log.source_order()]])

    def _answers(self, log: Stream, jobs: int | None) -> Answers:
        answers = Slider(self, self.log, jobs).answer(log)
        if verdict := answers.verdict():
            notify(verdict)
        return answers


@dataclass(frozen=True, eq=False)
class LogModel(SlidingModel):
    """A model that was trained on a log. It reads every source as one, and answers by row."""

    @classmethod
    def of(cls, model: Model, section: LogSection) -> Self:
        """Return a model of windows as a model of logs, with these settings."""
        sections = {**model.sections, "log": section.model_dump(mode="json")}
        return cls(**_fields(replace(model, sections=sections)))

    @cached_property
    def log(self) -> LogSection:
        """How a log is cut into windows, as it was chosen in training."""
        section = LogSection.model_validate(self.sections["log"])
        if section.windowing.window != self.schema.length:
            raise ValueError("the window is not as long as the schema's cases")
        watched = [limit.channel for limit in section.idle_limits]
        watched += [a for limit in (*section.tilt_limits, *section.swap_limits) for a in limit.axes]
        if not all(0 <= channel < len(self.schema.channels) for channel in watched):
            raise ValueError("a limit's channel is not in the schema")
        return section

    def describe(self, plugins: Iterable[object] = ()) -> Contents:
        """Return what the model expects and holds, as `automl-ts inspect MODEL` prints it."""
        return _LogContents(self, Registry(plugins).catalog, self.log.windowing)

    def windowing_in_words(self) -> str:
        """Return a few sentences on the windows, the smoothing and the delay, for a report."""
        windowing = self.log.windowing
        lengths = sorted({recipe.prepare.window or windowing.window for recipe in self.weights})
        place = "that end at their row" if windowing.causal else "that are centred on their row"
        smoothing = "does not smooth the answers, since validation showed no gain"
        if windowing.smoothing:
            reach = "over the last" if windowing.causal else "within"
            smoothing = f"averages the answers {reach} {counted(windowing.smoothing, 'row')}"
        return (
            f"It reads windows of {' and '.join(map(str, lengths))} rows {place}, at steps of "
            f"{counted(windowing.step, 'row')}, and {smoothing}. A live feed is answered with a "
            f"delay of {'at most ' * bool(windowing.delay)}{counted(windowing.delay, 'row')}."
        )

    def _is_log(self, source: Any) -> bool:
        return True


@dataclass(frozen=True, repr=False)
class _LogContents(Contents):
    windowing: Windowing

    def to_json(self) -> dict[str, Any]:
        return super().to_json() | {"windowing": self.windowing.model_dump()}

    def extent(self) -> list[tuple[str, str]]:
        windowing = self.windowing
        return [
            ("Expects", f"a continuous log, with a row every {windowing.interval:g}"),
            ("Windows", f"of {windowing.window} rows, at steps of {windowing.step}"),
            ("Delay", f"{windowing.delay} rows ({'causal' if windowing.causal else 'centred'})"),
        ]


def for_logs(model: Ensemble) -> Model:
    """Return the model as the class that suits it, so that it takes a log if it can."""
    if "log" in model.sections:
        return LogModel(**_fields(model))
    return (Model if model.schema.roles.step is None else SlidingModel)(**_fields(model))


def _fields(model: Ensemble) -> dict[str, Any]:
    return {field.name: getattr(model, field.name) for field in fields(Model)}


def load(
    path: str | PathLike[str],
    plugins: Iterable[object] | Registry = (),
    *,
    trusted: Iterable[str | type] = (),
) -> Model:
    """Read a model file, or the one in a run's folder. No code in it is run.

    Args:
        path: the file, or the folder.
        plugins: the unpackaged specs or hook objects that the model was fitted with.
        trusted: further types, or their full names, that the file may hold, such as
            "lightgbm.basic.Booster". Their own code reads their data, so trust the file too.
    """
    registry = plugins if isinstance(plugins, Registry) else Registry(plugins, trusted)
    models = {name: for_logs(each) for name, each in read_model(path, registry).items()}
    model = MultiTargetModel.of(models) if len(models) > 1 else models[""]
    try:
        getattr(model, "log", None)  # A damaged section is refused now, not at the first use.
    except ValueError as error:
        raise UserError(f"{path} is not a sound model file: {reason_of(error)}.") from error
    return model
