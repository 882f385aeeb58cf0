"""Joins the descriptions of a model's stages into one program, from raw values to answers."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache, reduce
from typing import Any, TypeAlias

import numpy as np

from automl_ts.arrays import Floats
from automl_ts.data import Dataset
from automl_ts.deploy.novelty import Novelty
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
    variable,
)
from automl_ts.streams.model import LogModel
from automl_ts.validation import Regression

Models: TypeAlias = Mapping[str, Model]
"""The model of each target, by name. A lone target's name is empty."""
Covariate: TypeAlias = tuple[str, str | None]
"""The name of a covariate's input, and its level. A number has no level."""


def describe(
    models: Models, data: Dataset, covariates: list[Covariate], novelty: Novelty
) -> Program:
    """Return the models as one program, whose inputs are laid out as `data` and `covariates` are.

    Raises:
        NotPortable: with the name of a component that cannot be described.
    """
    inputs = {"X": variable(data.values.shape[1:])}
    names: list[Any] = [(channel, at) for channel in data.channels for at in data.axis.tolist()]
    if any(member.pipeline.covariates for model in models.values() for member in model.members):
        inputs["covariates"] = variable([len(covariates)])
        names += covariates
    each = {name: _answers(model, inputs, covariates) for name, model in models.items()}
    outputs, task = next(iter(each.values())), next(iter(models.values())).task
    columns = [f"p_{name}" for name in task.class_names] or list(outputs)
    answers = [next(iter(own.values())) for own in each.values()]
    if len(each) > 1:
        kinds = [kind for kind in outputs if all(kind in own for own in each.values())]
        outputs = {k: concatenate([own[k].reshape(1) for own in each.values()]) for k in kinds}
        columns = [f"{name}_{kind}".removesuffix("_prediction") for kind in kinds for name in each]
    score = novelty(inputs["X"])
    for model, answer in zip(models.values(), answers, strict=True):
        if isinstance(model.task, Regression) and model.task.deciles:
            score = np.maximum(score, model.task.excess(answer))
    return Program(inputs, outputs | {"novelty": score}, names, [*columns, "novelty"], answers)


def with_nan_for_gaps(program: Program) -> Program:
    """Make every output NaN if an input is NaN or infinite. A comparison might hide it."""
    zero = sum(0 * one.reshape(-1).sum() for one in program.inputs.values())
    return replace(program, outputs={name: one + zero for name, one in program.outputs.items()})


def _answers(
    model: Model, inputs: dict[str, Expression], covariates: list[Covariate]
) -> dict[str, Expression]:
    """Describe one model's probabilities, or its prediction with any interval."""
    signal = inputs["X"]
    if (mixing := remounting(model)) is not None:
        signal = convolve(signal, np.ones((len(mixing), 1)), np.ones(len(mixing), int), mixing)

    @cache
    def through(stages: tuple[Stage, ...]) -> Expression:
        return _apply(stages[-1], through(stages[:-1])) if stages else signal

    parts = []
    for member in model.members:
        pipeline = member.pipeline
        blocks = [through(branch.stages) for branch in pipeline.branches]
        if pipeline.covariates:
            encoder = pipeline.covariates.estimator
            chosen = inputs["covariates"][list(map(covariates.index, encoder.column_names()))]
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


def python_answers(model: Model, data: Dataset) -> Floats:
    """Return the probabilities or the prediction that the model itself gives for raw cases."""
    if (mixing := remounting(model)) is not None:
        data = replace(data, values=mixing @ data.values)
    outputs = model.outputs(data, jobs=1)
    return outputs if model.task.has_classes else model.task.predictions(outputs)
