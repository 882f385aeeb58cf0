"""A weighted ensemble of pipelines: all that a model file holds."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from automl_ts import resources
from automl_ts.arrays import Floats, Ints
from automl_ts.data import Dataset, Schema
from automl_ts.model.lengths import Lengths
from automl_ts.model.novelty import assess
from automl_ts.model.novelty.assessment import Assessment
from automl_ts.model.novelty.detector import Detector
from automl_ts.pipeline.pipeline import Memo, Pipeline
from automl_ts.pipeline.recipe import Recipe
from automl_ts.plugin.provenance import Provenance
from automl_ts.validation import Decision, Task

# Per batch of cases: the values held in all its series and features.
_BATCH_VALUES = 2**25


@dataclass(frozen=True, eq=False)
class Member:
    """A pipeline with its weight. Only a member from a file of format 1 has its own decision."""

    pipeline: Pipeline
    weight: float
    decision: Decision = field(default_factory=Decision)


@dataclass(frozen=True, eq=False)
class Ensemble:
    """The members, and what precedes and follows them.

    Attributes:
        schema: what new data is checked against.
        components: for each one in use, where its code came from.
        probe: a few made-up cases. The model file stores each member's answers for them.
        detector: what the training data looks like. Without it, only the schema's ranges tell.
        fingerprints: by which the training data is recognised.
        sections: JSON data that a subclass keeps in the model file, by name. It is not read here.
    """

    task: Task
    members: tuple[Member, ...]
    decision: Decision
    schema: Schema
    components: dict[str, Provenance]
    probe: Floats
    detector: Detector | None = None
    fingerprints: Ints = field(default_factory=lambda: np.empty(0, dtype=np.int64))
    sections: Mapping[str, Any] = field(default_factory=dict)

    @property
    def weights(self) -> dict[Recipe, float]:
        """Each member's recipe, with its share of the model."""
        return {member.pipeline.recipe: member.weight for member in self.members}

    def blended(self, outputs: Iterable[Floats]) -> Floats:
        """The weighted mean of the members' outputs, which the decision then follows."""
        parts = [m.weight * m.decision(own) for m, own in zip(self.members, outputs, strict=True)]
        return np.asarray(np.sum(parts, axis=0))

    def outputs(self, data: Dataset, jobs: int | None = None) -> Floats:
        """(cases, width), for data that conforms to the schema."""
        if self.schema.roles.step is None:
            return self.decision(self.blend(data, jobs))
        lengths = Lengths(self.schema.shortest, self.schema.length)
        return self.decision(lengths.pooled(data, partial(self.blend, jobs=jobs)))

    def blend(self, data: Dataset, jobs: int | None = None) -> Floats:
        """The outputs before the decision, with each case taken whole."""
        pipelines = [member.pipeline for member in self.members]
        for pipeline in pipelines:
            pipeline.use_threads(resources.cores(jobs))
        outputs, size = np.zeros((len(data), self.task.width)), self._batch_size(data)
        for start in range(0, len(data), size):
            rows = slice(start, start + size)
            batch: Dataset = data.take(rows)
            memo: Memo = {}
            outputs[rows] = self.blended(p.outputs(batch, self.task, memo) for p in pipelines)
        return outputs

    def assess(self, data: Dataset, outputs: Floats | None = None) -> Assessment:
        """Judge how unlike the training data these conformed cases, and any `outputs`, are."""
        outputs = np.zeros((len(data), self.task.width)) if outputs is None else outputs
        return assess(data, self.schema, self.detector).adding(self.task.extrapolation(outputs))

    def _batch_size(self, data: Dataset) -> int:
        branches = {b.stages: b for member in self.members for b in member.pipeline.branches}
        stages = {stage for member in self.members for stage in member.pipeline.stages()}
        features = sum(branch.features for branch in branches.values())
        series = len(data.channels) * max(data.length, self.schema.length) * len(stages)
        return max(1, min(4096, _BATCH_VALUES // (2 * features + series)))
