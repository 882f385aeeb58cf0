"""A weighted ensemble of pipelines, which is all that a model file holds."""

import copy
from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import joblib
import numpy as np

from automl_ts import resources
from automl_ts.arrays import Floats, Ints
from automl_ts.data import Dataset, Schema
from automl_ts.model.lengths import Lengths
from automl_ts.model.novelty import Assessment, Detector, assess
from automl_ts.pipeline.pipeline import FittedBranch, Memo, Pipeline, Stage
from automl_ts.pipeline.prepare import Preparer
from automl_ts.pipeline.problem import Problem
from automl_ts.pipeline.recipe import Recipe
from automl_ts.plugin import Spec
from automl_ts.plugin.provenance import Provenance, provenance_of
from automl_ts.validation import Decision, Task

# The most values that the series and features of one batch of cases may hold together.
_BATCH_VALUES = 2**25
_PROBE_CASES, _PROBE_SOURCES, _PROBE_NOISE = 8, 32, 0.3


@dataclass(frozen=True, eq=False)
class Member:
    """A fitted pipeline, with its share of the ensemble."""

    pipeline: Pipeline
    weight: float


@dataclass(frozen=True, eq=False)
class Ensemble:
    """The members of a model, with what checks their input and decides from their outputs.

    Attributes:
        task: what is predicted, with the classes or the scale of the target.
        members: the pipelines, whose weights sum to 1.
        decision: the class weights and the threshold that follow the members' weighted mean.
        schema: what new data is checked against.
        components: where the code of each component in use came from.
        specs: for each of those components, what a model file needs in order to restore it.
        probe: a few made-up cases. The model file stores each member's answers for them.
        detector: what the training data looks like. Without it, only the schema's ranges tell.
        fingerprints: hashes by which the training data is recognised.
        sections: JSON data that a subclass keeps in the model file, by name.
    """

    task: Task
    members: tuple[Member, ...]
    decision: Decision
    schema: Schema
    components: dict[str, Provenance]
    specs: dict[str, Spec]
    probe: Floats
    detector: Detector | None = None
    fingerprints: Ints = field(default_factory=lambda: np.empty(0, dtype=np.int64))
    sections: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def assemble(
        cls,
        weights: Mapping[Pipeline, float],
        problem: Problem,
        catalog: Mapping[str, Spec],
        components: Mapping[str, Provenance] | None = None,
    ) -> Self:
        """Return the model of some pipelines. It has no novelty detector or intervals yet.

        Args:
            weights: each pipeline, with its share of the model.
            problem: what they were fitted on.
            catalog: the specs of their components.
            components: where the code of those components came from, if that is known already.
        """
        windows = [pipeline.recipe.prepare.window or problem.data.length for pipeline in weights]
        data, fitted = problem.cases(max(windows)), problem.splits.fitted
        data = data if len(fitted) == len(data) else data.take(fitted)
        names = sorted({name for pipeline in weights for name in pipeline.recipe.names})
        components = components or provenance_of(catalog[name] for name in names)
        return cls(
            task=problem.task,
            members=tuple(map(Member, with_shared_stages(weights), weights.values())),
            decision=problem.decision,
            schema=Schema.of(data),
            components={name: components[name] for name in names},
            specs={name: essentials_of(catalog[name]) for name in names},
            probe=_make_probe(data, problem.seed),
        )

    @property
    def weights(self) -> dict[Recipe, float]:
        """Each member's recipe, with its share of the model."""
        return {member.pipeline.recipe: member.weight for member in self.members}

    @property
    def probe_cases(self) -> Dataset:
        """The probe as a data set. Any covariates are blank."""
        blanks = {"number": np.nan, "category": ""}
        columns = {k: [blanks[v]] * len(self.probe) for k, v in self.schema.covariates.items()}
        return self.schema.conform(self.probe, covariates=columns or None)

    def fields(self) -> dict[str, Any]:
        """Return the arguments from which any subclass can be made with the same contents."""
        return {name: getattr(self, name) for name in Ensemble.__match_args__}

    def blended(self, outputs: Iterable[Floats]) -> Floats:
        """Return the weighted mean of the members' outputs, before the decision."""
        parts = [m.weight * own for m, own in zip(self.members, outputs, strict=True)]
        return np.asarray(np.sum(parts, axis=0))

    def outputs(self, data: Dataset, jobs: int | None = None) -> Floats:
        """Return the outputs as (cases, width), for data that conforms to the schema."""
        if self.schema.roles.step is None:
            return self.decision(self.blend(data, jobs))
        lengths = Lengths(self.schema.shortest, self.schema.length)
        return self.decision(lengths.pooled(data, partial(self.blend, jobs=jobs)))

    def blend(self, data: Dataset, jobs: int | None = None) -> Floats:
        """Return the outputs before the decision. Each case is taken whole, whatever its length."""
        pipelines = [member.pipeline for member in self.members]
        # Counting the cores takes longer than predicting one case.
        threads = resources.cores(jobs) if len(data) > 1 else 1
        for pipeline in pipelines:
            pipeline.use_threads(threads)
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
        encoder = next(filter(None, (m.pipeline.covariates for m in self.members)), None)
        further = encoder.estimator.novelty(data) if encoder else {}
        further |= self.task.extrapolation(outputs)
        # A case that is marked for its signal keeps that reason.
        found = assess(data, self.schema, self.detector)
        return found.overruled({k: np.where(found.is_marked, 0, v) for k, v in further.items()})

    def _batch_size(self, data: Dataset) -> int:
        branches = {b.stages: b for member in self.members for b in member.pipeline.branches}
        stages = {stage for member in self.members for stage in member.pipeline.stages()}
        features = sum(branch.features for branch in branches.values())
        series = len(data.channels) * max(data.length, self.schema.length) * len(stages)
        return max(1, min(4096, _BATCH_VALUES // (2 * features + series)))


def essentials_of(spec: Spec) -> Spec:
    """Return a spec with only what restoring a stage needs. Unlike most, it can be pickled."""
    kept = {name: getattr(spec, name) for name in ("params", "trusted", "plugin")}
    return Spec(spec.name, spec.kind, spec.description, spec.target, **kept)


def with_shared_stages(pipelines: Iterable[Pipeline]) -> Iterator[Pipeline]:
    """Yield the pipelines with their equal stages made one, so that each is run and saved once."""
    known: dict[Hashable, Stage] = {}

    def shared(branch: FittedBranch) -> FittedBranch:
        return FittedBranch(tuple(known.setdefault(_contents(s), s) for s in branch.stages))

    for pipeline in pipelines:
        yield replace(pipeline, branches=tuple(map(shared, pipeline.branches)))


def _contents(stage: Stage) -> Hashable:
    """Return a key for a stage's fitted state. Its name would not do: random fits differ."""
    try:
        estimator = copy.copy(stage.estimator)
        if hasattr(estimator, "n_jobs"):
            estimator.n_jobs = 1
        return stage.name, joblib.hash(estimator, "sha1")
    except Exception:
        return stage  # What cannot be compared is not shared.


def _make_probe(training: Dataset, seed: int) -> Floats:
    """Return noisy blends of training cases, which are like the data but far from any one case."""
    random = np.random.default_rng(seed)
    data = training.take(random.permutation(len(training))[:_PROBE_SOURCES])
    preparer = Preparer(normalise="none").fit(data)
    preparer.length_ = training.length
    series = preparer.transform(data) * preparer.spread_
    blends = np.tensordot(random.dirichlet(np.ones(len(data)), _PROBE_CASES), series, axes=1)
    return np.asarray(blends + _PROBE_NOISE * series.std(axis=0) * random.normal(size=blends.shape))
