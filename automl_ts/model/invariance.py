"""Finds the changes to a series that do not matter to a model."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from automl_ts.arrays import Floats
from automl_ts.data import Dataset
from automl_ts.model.ensemble import Ensemble
from automl_ts.model.novelty.profile import Invariance
from automl_ts.pipeline.pipeline import FittedBranch, Memo, Pipeline

# Of the spread of a stage's output. Rounding in float32 stays well below it.
_TOLERANCE = 1e-3
# Of the spread of the values, and of that of the classes' probabilities.
_COARSEST_ROUNDING, _HARMLESS_MOVE = 0.01, 0.2
_TRIED_CASES = 32


def invariance_of(pipelines: Sequence[Pipeline], probe: Dataset) -> Invariance:
    """A change is ignored if in every branch some stage gives the same output with it as without.

    The changes are large, and differ between the channels and the probe's cases.
    """
    values, branches = probe.values, [b for pipeline in pipelines for b in pipeline.branches]
    amounts = np.random.default_rng(0).uniform(1, 3, (*values.shape[:2], 1))
    sizes = amounts * values.std(axis=(0, 2), keepdims=True)
    before: Memo = {}

    def ignores(changed: Floats) -> bool:
        other, after = replace(probe, values=changed), Memo()
        return all(_removes(branch, probe, before, other, after) for branch in branches)

    offset = ignores(values + sizes)
    slope = offset and ignores(values + sizes * np.linspace(-1, 1, probe.length))
    return Invariance(offset, slope, ignores(values * (1 + amounts)))


def harmlessly_rounded(model: Ensemble, data: Dataset) -> Dataset:
    """With the few decimals that an export may keep, unless the model's answers would notice."""
    some = data.take(np.random.default_rng(0).permutation(len(data))[:_TRIED_CASES])
    if not (spread := np.nanstd(some.values)) > 0:
        return data
    decimals = math.ceil(-math.log10(_COARSEST_ROUNDING * spread))
    plain, rounded = (model.blend(one, jobs=1) for one in (some, _rounded(some, decimals)))
    is_harmless = (rounded - plain).std() < _HARMLESS_MOVE * plain.std(axis=0).mean()
    return _rounded(data, decimals) if is_harmless else data


def _rounded(data: Dataset, decimals: int) -> Dataset:
    return replace(data, values=data.values.round(decimals))


def _removes(branch: FittedBranch, one: Dataset, before: Memo, other: Dataset, after: Memo) -> bool:
    # The scaler is left out: it clips, so two cases that are far from training may look alike.
    for part in (branch.up_to(stage) for stage in branch.stages if stage.name != "scale"):
        plain, changed = part.transform(one, before), part.transform(other, after)
        if np.abs(changed - plain).max() < _TOLERANCE * plain.std(axis=0).mean():
            return True
    return False
