"""A fitted pipeline: raw cases in, probabilities out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from automl_ts.arrays import Floats, Ints
from automl_ts.data import Dataset
from automl_ts.pipeline.scaling import join
from automl_ts.recipe import Recipe

Memo: TypeAlias = dict[str, Any]


@dataclass(frozen=True, eq=False)
class Stage:
    """One fitted estimator.

    Attributes:
        key: names it with all that comes before it. Within a run, equal keys mean equal fits.
        name: its component; or "prepare", "scale" or "columns" for the engine's own stages.
    """

    key: str
    name: str
    estimator: Any


@dataclass(frozen=True, eq=False)
class Pipeline:
    """A recipe, fitted.

    Attributes:
        branches: for each, its stages from "prepare" on.
        tilt: a factor for each class's probability, which serves a balanced metric.
        variables: how many values per case the classifier receives.
    """

    recipe: Recipe
    branches: tuple[tuple[Stage, ...], ...]
    ranker: Stage | None
    classifier: Stage
    tilt: Floats
    variables: int

    def stages(self) -> Iterator[Stage]:
        for branch in self.branches:
            yield from branch
        if self.ranker:
            yield self.ranker
        yield self.classifier

    def predict_proba(self, data: Dataset, memo: Memo | None = None) -> Floats:
        """(cases, classes). Pipelines that are given one `memo` compute shared stages once."""
        memo = {} if memo is None else memo
        inputs = join([run_stages(branch, data, memo) for branch in self.branches])
        if self.ranker:
            inputs = self.ranker.estimator.transform(inputs)
        return classify(self.classifier.estimator, inputs, self.tilt)

    def use_threads(self, threads: int) -> None:
        for stage in self.stages():
            if hasattr(stage.estimator, "n_jobs"):
                stage.estimator.n_jobs = threads


def run_stages(stages: Sequence[Stage], data: Dataset, memo: Memo) -> Floats:
    """What the last of a branch's `stages` gives for `data`."""
    *earlier, last = stages
    if last.key not in memo:
        inputs = run_stages(earlier, data, memo) if earlier else data
        memo[last.key] = np.asarray(last.estimator.transform(inputs), dtype=np.float32)
    output: Floats = memo[last.key]
    return output


def classify(classifier: Any, inputs: Floats, tilt: Floats) -> Floats:
    return over_all_classes(classifier.predict_proba(inputs), classifier.classes_, tilt)


def over_all_classes(probabilities: Floats, seen: Ints, tilt: Floats) -> Floats:
    """Probabilities for every class of the run, from those for the classes `seen` in one fit."""
    probabilities = np.asarray(probabilities, dtype=np.float64)
    if probabilities.shape[1:] != (len(seen),):
        raise ValueError(f"It gave the shape {probabilities.shape} for {len(seen)} classes.")
    if not (np.all(probabilities >= 0) and np.allclose(probabilities.sum(axis=1), 1, atol=1e-3)):
        raise ValueError("It gave probabilities that are NaN or negative, or do not sum to 1.")
    full = np.zeros((len(probabilities), len(tilt)))
    full[:, seen] = probabilities * tilt[seen]
    full /= full.sum(axis=1, keepdims=True)
    return full
