"""Joins the descriptions of a model's stages into one program, from raw values to answers."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import reduce
from typing import Any, TypeAlias

import numpy as np

from automl_ts.arrays import Floats
from automl_ts.data import Dataset
from automl_ts.deploy.program import Program
from automl_ts.model import Model
from automl_ts.pipeline.motion import turned
from automl_ts.pipeline.pipeline import Pipeline, Stage, branch_weights
from automl_ts.plugin.portable import (
    Expression,
    NotPortable,
    Portable,
    concatenate,
    convolve,
    evaluate,
    variable,
)
from automl_ts.streams.model import LogModel
from automl_ts.validation import Regression

Models: TypeAlias = Mapping[str, Model]
"""The model of each target, by name. A lone target's name is empty."""
Novelty: TypeAlias = Callable[[Expression], Expression]
"""Describes a score of how unlike the training data a signal is. Above 1 is unusual."""

_SEGMENTS = 8
_RESOLUTION = 0.01  # No summary is taken to be steadier than this, in units of the channel.


def describe(models: Models, data: Dataset, novelty: Novelty) -> Program:
    """Return the models as one program. `data` gives the layout of its inputs.

    Raises:
        NotPortable: with the name of a component that cannot be described.
    """
    inputs, columns = {"X": variable(data.values.shape[1:])}, list(covariate_columns(models, data))
    if columns:
        inputs["covariates"] = variable([len(columns)])
    each = {name: _answers(model, inputs, columns) for name, model in models.items()}
    outputs, task = next(iter(each.values())), next(iter(models.values())).task
    names = [f"p_{name}" for name in task.class_names] or list(outputs)
    if len(each) > 1:
        kinds = [kind for kind in outputs if all(kind in own for own in each.values())]
        outputs = {k: concatenate([own[k].reshape(1) for own in each.values()]) for k in kinds}
        names = [f"{name}_{kind}".removesuffix("_prediction") for kind in kinds for name in each]
    points = [(channel, place) for channel in data.channels for place in data.axis.tolist()]
    predictions = [own.get("prediction") for own in each.values()]
    outputs = outputs | {"novelty": _with_excess(novelty(inputs["X"]), models, predictions)}
    return Program(inputs, outputs, [*points, *columns], [*names, "novelty"])


def _with_excess(novelty: Any, models: Models, predictions: Sequence[Any]) -> Any:
    """Raise a signal's novelty to how far each predicted number lies outside the training range."""
    for model, own in zip(models.values(), predictions, strict=True):
        if isinstance(model.task, Regression) and model.task.deciles:
            novelty = np.maximum(novelty, model.task.excess(own))
    return novelty


def with_nan_for_gaps(program: Program) -> Program:
    """Make every output NaN if an input is NaN or infinite. A comparison might hide it."""
    zero = sum(0 * one.reshape(-1).sum() for one in program.inputs.values())
    return replace(program, outputs={name: one + zero for name, one in program.outputs.items()})


def _answers(
    model: Model, inputs: dict[str, Expression], columns: list[tuple[str, str | None]]
) -> dict[str, Expression]:
    """Describe one model's probabilities, or its prediction with any interval."""
    signal = inputs["X"]
    if (mixing := remounting(model)) is not None:
        signal = convolve(signal, np.ones((len(mixing), 1)), np.ones(len(mixing), int), mixing)
    memo: dict[tuple[Stage, ...], Expression] = {(): signal}
    parts = []
    for member in model.members:
        pipeline = member.pipeline
        blocks = [_chain(branch.stages, memo) for branch in pipeline.branches]
        if pipeline.covariates:
            encoder = pipeline.covariates.estimator
            own = [(name, level) for name, some in encoder.levels_.items() for level in _each(some)]
            chosen = inputs["covariates"][[columns.index(column) for column in own]]
            blocks.append((chosen - encoder.mean_) * encoder.factor_)
        parts.append(member.weight * _outputs(pipeline, blocks, model))
    blend = reduce(np.add, parts)
    task: Any = model.task
    if task.has_classes:
        weighed = blend * model.decision(np.ones((1, task.width)))[0]
        return {"probabilities": weighed / weighed.sum()}
    prediction = blend.reshape() * task.spread + task.mean
    if task.margin is None:
        return {"prediction": prediction}
    margin = task.margins(prediction)
    return {"prediction": prediction, "low": prediction - margin, "high": prediction + margin}


def remounting(model: Model) -> Floats | None:
    """Return the (channels, channels) matrix that undoes a sensor's turn, if `update` found one."""
    if not isinstance(model, LogModel) or model.log.rotation is None:
        return None
    channels = model.schema.channels
    return np.asarray(
        turned(np.eye(len(channels))[None], channels, np.array(model.log.rotation))[0]
    )


def mixed(data: Dataset, mixing: Floats | None) -> Dataset:
    """Return the cases with their channels multiplied by a matrix, if there is one."""
    return data if mixing is None else replace(data, values=mixing @ data.values)


def _chain(stages: tuple[Stage, ...], memo: dict[tuple[Stage, ...], Expression]) -> Expression:
    if stages not in memo:
        memo[stages] = _apply(stages[-1], _chain(stages[:-1], memo))
    return memo[stages]


def _apply(stage: Stage, x: Expression) -> Expression:
    if not isinstance(stage.estimator, Portable):
        raise NotPortable(f"{stage.name} has no portable form")
    try:
        return stage.estimator.portable(x)
    except NotPortable as error:
        raise NotPortable(f"in {stage.name}, {error}") from error
    except Exception as error:  # A plugin's fault must not keep another model from being deployed.
        raise NotPortable(f"the portable form of {stage.name} raised {error!r}") from error


def _outputs(pipeline: Pipeline, blocks: list[Expression], model: Model) -> Any:
    """Describe `Pipeline.outputs`, from the outputs of the branches."""
    x = blocks[0]
    if len(blocks) > 1:
        weights = branch_weights([block.size for block in blocks])
        x = concatenate([block * weight for block, weight in zip(blocks, weights, strict=True)])
    x = _apply(pipeline.ranker, x) if pipeline.ranker else x
    outputs, every = _apply(pipeline.head, x).reshape(-1), np.arange(model.task.width)
    seen = pipeline.head.estimator.classes_ if model.task.has_classes else every
    if not np.array_equal(seen, every):
        outputs = outputs @ (np.asarray(seen)[:, None] == every)
    if pipeline.correction:
        outputs = pipeline.correction.estimator.apply(outputs, x)
    return pipeline.log_scale.estimator.apply(outputs) if pipeline.log_scale else outputs


def covariate_columns(models: Models, data: Dataset) -> dict[tuple[str, str | None], Floats]:
    """Return the deployed model's covariate inputs, by name and level. A number has no level.

    A category has an input for each level, which is 1 or 0. A blank becomes the column's mean.
    """
    is_used = any(
        member.pipeline.covariates for model in models.values() for member in model.members
    )
    columns = {}
    for name, values in data.covariates.items() if is_used else ():
        is_number = values.dtype.kind == "f"
        known = ~np.isnan(values) if is_number else values != ""
        for level in _each(None if is_number else np.unique(values[known])):
            column = values if is_number else values == level
            columns[name, level] = np.where(known, column, column[known].mean())
    return columns


def _each(levels: Any) -> list[Any]:
    return [None] if levels is None else list(map(str, levels))


def complete_cases(data: Dataset) -> Dataset:
    """Return the cases as a deployed model needs them: without gaps, and of one length."""
    values = data.values.copy()
    for case, channel in np.argwhere(np.isnan(values).any(axis=2)):
        series, length = values[case, channel], data.lengths[case]
        known = np.flatnonzero(~np.isnan(series))
        places = np.linspace(0, length - 1, data.length)
        series[:] = (
            np.interp(places, known, series[known])
            if len(known)
            else np.nanmean(data.values[:, channel])
        )
    return replace(data, values=values, lengths=np.full(len(data), data.length))


def fit_novelty(X: Floats) -> Novelty:
    """Return a score that is the largest deviation among a few summaries of each channel.

    They are its spread, its roughness, and its level in each of up to eight stretches.
    """
    means, units = X.mean(axis=(0, 2))[:, None], X.std(axis=(0, 2))[:, None]
    units = np.where(units > 0, units, 1)
    count = min(_SEGMENTS, X.shape[2])

    def summaries(signal: Expression) -> Expression:
        x = (signal - means) / units
        levels = x[..., : X.shape[2] // count * count].reshape(len(units), count, -1).mean()
        changes = [x, x[..., 1:] - x[..., :-1]] if count > 1 else []
        spreads = [np.log(change.std(keepdims=True) + _RESOLUTION) for change in changes]
        return concatenate([levels, *spreads]).reshape(-1)

    seen = _values_of(summaries, X)
    centre, scale = seen.mean(axis=0), np.hypot(seen.std(axis=0), _RESOLUTION)
    scale *= _limit(np.abs((seen - centre) / scale).max(axis=1))
    return lambda signal: (abs(summaries(signal) - centre) / scale).max()


def fit_distance(X: Floats) -> Novelty:
    """Return a score that a spreadsheet can hold: the distance from the mean training signal."""
    mean = X.mean(axis=0).ravel()
    limit = _limit(np.linalg.norm(X.reshape(len(X), -1) - mean, axis=1))
    return lambda signal: np.sqrt(((signal.reshape(-1) - mean) ** 2).sum()) / limit


def _limit(scores: Floats) -> float:
    """Return the score that new, ordinary cases rarely exceed. Few cases need a wider margin."""
    return float(np.quantile(scores, 0.99) * (1.1 + 2 / np.sqrt(len(scores)))) or 1.0


def _values_of(function: Novelty, X: Floats) -> Floats:
    signal = variable(X.shape[1:])
    output = function(signal)
    return np.array([evaluate(output, {signal: case}) for case in X])


def python_outputs(models: Models, data: Dataset, novelty: Novelty) -> Floats:
    """Return what the models' program should give for each case, with its outputs end to end."""
    columns = [model.outputs(mixed(data, remounting(model)), jobs=1) for model in models.values()]
    tasks: list[Any] = [model.task for model in models.values()]
    middles = [task.predictions(own) for task, own in zip(tasks, columns, strict=True)]
    if not tasks[0].has_classes:
        margins = np.array([task.margins(own) for task, own in zip(tasks, middles, strict=True)])
        has_intervals = not np.isnan(margins).any()
        columns = (
            [*middles, *(middles - margins), *(middles + margins)] if has_intervals else middles
        )
    of_signal = _values_of(novelty, complete_cases(data).values)
    return np.column_stack([*columns, _with_excess(of_signal, models, middles)])
