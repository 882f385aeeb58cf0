"""Traces the coefficients that a member keeps back to the user's channels and axis."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from os import PathLike
from typing import Any

import numpy as np

from automl_ts.errors import UserError
from automl_ts.model import Model
from automl_ts.model.targets import MultiTargetModel
from automl_ts.pipeline.pipeline import Pipeline, Stage
from automl_ts.plugin.protocols import Locatable, Origin, Selective
from automl_ts.streams.model import load


@dataclass(frozen=True)
class Coefficient:
    """A value that a member's head receives, and the part of the signal that it describes.

    Attributes:
        member: the member's index in `model.members`.
        channel: the channel's name, or "" if the value is not tied to one.
        band: the sub-band, such as "detail 2", or "" for the series itself.
        start, end: its range on the axis, in the user's units.
        rank: its place in the ranker's order, from 1, or None if there is no ranker.
    """

    member: int
    channel: str
    band: str
    start: float
    end: float
    rank: int | None = None


def kept(source: Any) -> list[Coefficient]:
    """List what each member's ranker, or else its thresholding decomposer, keeps, the best first.

    Features that have no place on the axis, such as pooled convolutions, are not listed.

    Args:
        source: a run's folder, a fitted estimator, its `result_`, or a `Model`.

    Example:
        >>> import numpy as np
        >>> from automl_ts import AutoClassifier
        >>> X, y = np.random.default_rng(0).normal(size=(40, 20)), np.arange(40) % 2
        >>> X[:, 7] += 5 * y
        >>> auto = AutoClassifier(trials=1, only="anova", max_variables=1, in_process=True)
        >>> kept(auto.fit(X, y))[0].start
        7.0
    """
    if isinstance(source, str | PathLike):
        source = load(source)
    model = getattr(source, "model_", None) or getattr(source, "model", source)
    if not isinstance(model, Model):
        raise UserError(
            "This needs a run's folder, a fitted estimator or a Model. The "
            f"{type(source).__name__} that it was given holds no model."
        )
    if isinstance(model, MultiTargetModel):
        raise UserError('This model has several targets. Name one, as in model_.targets["fat"].')
    axis, channels = np.array(model.schema.axis), model.schema.channels
    names = dict(enumerate(channels)) | ({None: channels[0]} if len(channels) == 1 else {})
    found = []
    for place, member in enumerate(model.members):
        # A shorter window of a log lies in the middle of the longest, or if causal at its end.
        length = member.pipeline.recipe.prepare.window or len(axis)
        own = axis[-length if axis[-1] == 0 > axis[0] else len(axis) // 2 - length // 2 :]
        for origin, rank in _kept_origins(member.pipeline):
            ends = own.take([origin.start, max(origin.start, origin.stop - 1)], mode="clip")
            start, end = sorted(ends.tolist())
            found.append(
                Coefficient(place, names.get(origin.channel, ""), origin.band, start, end, rank)
            )
    return found


def trace(origins: Sequence[Origin], decomposers: Sequence[Stage]) -> list[Origin] | None:
    """Map stretches of the last decomposer's output back to the first one's input.

    Returns None if one of the decomposers does not say where its outputs come from.
    """
    for stage in reversed(decomposers):
        if not isinstance(stage.estimator, Locatable):
            return None
        earlier = stage.estimator.origins()
        origins = [_through(origin, earlier) for origin in origins]
    return list(origins)


def _through(origin: Origin, earlier: Sequence[Origin]) -> Origin:
    parts = earlier[origin.start : origin.stop] or earlier
    bands = list(dict.fromkeys(part.band for part in parts))
    band = bands[0] if len(bands) == 1 else "several bands"
    return Origin(
        min(part.start for part in parts),
        max(part.stop for part in parts),
        " of ".join(filter(None, (origin.band, band))),
        origin.channel if parts[0].channel is None else parts[0].channel,
    )


def _kept_origins(pipeline: Pipeline) -> Sequence[tuple[Origin, int | None]]:
    ranker = pipeline.ranker and pipeline.ranker.estimator
    if hasattr(ranker, "get_support") and (ranked := list(_ranked(pipeline, ranker))):
        return sorted(ranked, key=lambda pair: pair[1] or 0)
    return [
        (origin, None)
        for branch in pipeline.branches
        for place, stage in enumerate(branch.decomposers)
        if isinstance(stage.estimator, Selective)
        for origin in trace(stage.estimator.kept(), branch.decomposers[:place]) or ()
    ]


def _ranked(pipeline: Pipeline, ranker: Any) -> Iterator[tuple[Origin, int | None]]:
    support, ranking, first = ranker.get_support(), getattr(ranker, "ranking_", None), 0
    for branch in pipeline.branches:
        columns = np.flatnonzero(support[first : first + branch.features])
        if isinstance(branch.extractor, Locatable):
            features = branch.extractor.origins()
            origins = trace([features[column] for column in columns], branch.decomposers)
            for column, origin in zip(columns, origins or (), strict=False):
                yield origin, None if ranking is None else int(ranking[first + column])
        first += branch.features
