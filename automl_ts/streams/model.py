"""Models that answer along a log. Each is a model of windows, with the means to slide it."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from typing import Any, Self

from automl_ts.arrays import Ints
from automl_ts.data import Dataset, Stream
from automl_ts.errors import UserError
from automl_ts.model.contents import Contents, contents_of
from automl_ts.model.ensemble import Ensemble
from automl_ts.model.file import read_model
from automl_ts.model.model import ALONG_A_LOG, Answers, Model
from automl_ts.model.targets import join_targets
from automl_ts.plugin.registry import Registry
from automl_ts.streams.answers import LogSection, Slider
from automl_ts.streams.feed import Feed
from automl_ts.streams.splits import labelled_hashes
from automl_ts.streams.windows import Windowing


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

    def feed(self, *, jobs: int | None = 1) -> Feed:
        """Begin a live log, to which chunks of any size can be pushed."""
        return Feed(Slider(self, self.log, jobs))

    def _is_log(self, source: Any) -> bool:
        return isinstance(source, Stream)

    def _read(
        self, source: Any, by: str | None = None, *, for_prediction: bool = True, **given: Any
    ) -> Any:
        if not (by in ALONG_A_LOG or self._is_log(source)):
            return super()._read(source, for_prediction=for_prediction, **given)
        if by == "group":
            raise UserError("A log has no replicates. For an answer per recording: --by case")
        if by == "segment" and not self.task.has_classes:
            raise UserError("A number has no segments. Predict it --by row, window or case.")
        return self.schema.read_stream(source, for_prediction=for_prediction, **given)

    def _answer(self, data: Dataset | Stream, jobs: int | None) -> Answers:
        if isinstance(data, Stream):
            return Slider(self, self.log, jobs).answer(data)
        return super()._answer(data, jobs)

    def _hashes(self, data: Dataset | Stream) -> Ints:
        return labelled_hashes(data) if isinstance(data, Stream) else super()._hashes(data)


@dataclass(frozen=True, eq=False)
class LogModel(SlidingModel):
    """A model that was trained on a log. It reads every source as one, and answers by row."""

    def __post_init__(self) -> None:
        section = self.log
        if section.windowing.window != self.schema.length:
            raise ValueError("the window is not as long as the schema's cases")
        watched = [limit.channel for limit in section.idle_limits]
        watched += [a for limit in (*section.tilt_limits, *section.swap_limits) for a in limit.axes]
        if not all(0 <= channel < len(self.schema.channels) for channel in watched):
            raise ValueError("a limit's channel is not in the schema")

    @classmethod
    def of(cls, model: Model, section: LogSection) -> Self:
        """Return a model of windows as a model of logs, with these settings."""
        sections = {**model.sections, "log": section.model_dump(mode="json")}
        return cls(**replace(model, sections=sections).fields())

    @cached_property
    def log(self) -> LogSection:
        """How a log is cut into windows, as it was chosen in training."""
        return LogSection.model_validate(self.sections["log"])

    def describe(self, plugins: Iterable[object] = ()) -> Contents:
        """Return what the model expects and holds, as `automl-ts inspect MODEL` prints it."""
        windowing, in_words = self.log.windowing, self.log.in_words
        extent = {
            "Expects": f"a continuous log, with a row every {windowing.interval:g}",
            "Windows": f"of {in_words(windowing.window)}, at steps of {in_words(windowing.step)}",
            "Delay": f"{in_words(windowing.delay)}, {'causal' if windowing.causal else 'centred'}",
        }
        contents = contents_of(self, Registry(plugins).catalog, extent)
        return replace(contents, facts=contents.facts | {"windowing": windowing.model_dump()})

    def windowing_in_words(self) -> str:
        """Return a few sentences on the windows, the smoothing and the delay, for a report."""
        windowing, in_words = self.log.windowing, self.log.in_words
        shortest = min(recipe.prepare.window or windowing.window for recipe in self.weights)
        lengths = in_words(windowing.window)
        if shortest < windowing.window:
            lengths = f"{in_words(shortest)} to {lengths}"
        place = "that end at their row" if windowing.causal else "that are centred on their row"
        smoothing = "does not smooth the answers, since validation showed no gain"
        if windowing.smoothing:
            reach = "over the last" if windowing.causal else "within"
            smoothing = f"averages the answers {reach} {in_words(windowing.smoothing)}"
        delay = f"a delay of at most {in_words(windowing.delay)}" if windowing.delay else "no delay"
        return (
            f"It reads windows of {lengths} {place}, at steps of {in_words(windowing.step)}, and "
            f"{smoothing}. A live feed is answered with {delay}."
        )

    def _is_log(self, source: Any) -> bool:
        return True


def for_logs(model: Ensemble) -> Model:
    """Return the model as the class that suits it, so that it takes a log if it can."""
    if "log" in model.sections:
        return LogModel(**model.fields())
    return (Model if model.schema.roles.step is None else SlidingModel)(**model.fields())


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
    return join_targets(read_model(path, registry, for_logs))
