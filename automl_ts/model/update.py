"""Adapts a model to a few labelled cases from a new instrument, season or batch.

Each member gets a linear correction, which is a blend of several candidates: no change, a bias,
refits that add the new cases to the old ones, and fits on the new cases alone. Each candidate is a
ridge regression with a free offset, so its error on left-out new cases has a closed form. The
smaller that error is, the more weight it gets. docs/methods/regression.md has the formulas.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from automl_ts.arrays import Array, Floats, Ints
from automl_ts.data import Dataset, Schema, concatenate
from automl_ts.data.wording import counted, listed
from automl_ts.errors import UserError, notify
from automl_ts.model.ensemble import Member
from automl_ts.model.lengths import Lengths
from automl_ts.model.model import Model
from automl_ts.model.novelty import case_hashes, fingerprints
from automl_ts.model.novelty.profiles import SpectraProfile
from automl_ts.pipeline.pipeline import Correction, Memo, Pipeline, Stage
from automl_ts.plugin.portable import softmax
from automl_ts.validation import Metric, Regression, Task, known_groups, subsample
from automl_ts.validation.screening import Screening, Suspect, screen_new_references

MOST_CASES = 500
"""The most new cases, and the most old ones, that an update uses."""
METHODS = ("no change", "a bias correction", "a refit", "the new cases alone")

_FEWEST_UNITS = 3
# The old fit's penalty, as a share of the mean eigenvalue of the old cases' Gram matrix.
_PENALTIES = (1e-2, 1e-4)
# How much of the new cases' errors a candidate takes for signal, relative to their noise.
_STRENGTHS = (0.3, 3.0, 30.0)
# A candidate's weight is its left-out loss to the power of -1 for each this many new units.
_UNITS_PER_POWER = 8
_STAND_INS = 3
# Beyond this factor, a value is nearer to a tenth or to ten times the expected one than to it.
_UNIT_FACTOR = 10**0.5


@dataclass(frozen=True, eq=False)
class Update:
    """An adapted model, with its scores before and after. It prints as the command `update` does.

    Attributes:
        model: the adapted model.
        metric: what the scores measure.
        cases: the number of new cases.
        new: the scores on the new cases, before and after. For the second, each was left out.
        old: the scores on held-out training cases, or None if the run had none.
        methods: the weight that each kind of correction got.
        dropped: the ids of the new cases that the user asked to leave out.
    """

    model: Model
    metric: Metric
    cases: int
    new: tuple[float, float]
    old: tuple[float, float] | None
    methods: dict[str, float]
    dropped: Sequence[str] = ()

    def to_json(self) -> dict[str, Any]:
        """Return the scores and the weights, as update.json holds them."""
        pairs = {"new_cases": self.new, "old_cases": self.old}
        scores = {k: pair and {"before": pair[0], "after": pair[1]} for k, pair in pairs.items()}
        about = {"metric": self.metric.name, "cases": self.cases, "dropped": list(self.dropped)}
        return {**about, **scores, "methods": self.methods}

    def __repr__(self) -> str:
        rows = {
            f"{counted(self.cases, 'new case')}, each left out": self.new,
            "Old cases": self.old,
        }
        lines = [f"{self.metric.label:<32} {'before':>9} {'after':>9}"] + [
            "{:<32} {:>9} {:>9}".format(name, *map(self.metric.text, pair))
            for name, pair in rows.items()
            if pair
        ]
        shares = [f"{share:.0%} {name}" for name, share in self.methods.items() if share >= 0.005]
        lines.append(f"The update blends {', '.join(shares)}.")
        if self.metric.merit(self.new[1]) <= self.metric.merit(self.new[0]):
            lines.append(
                "It did not help on the new cases. Keep the original model, unless more of them "
                "show otherwise: with so few, one case can decide this."
            )
        return "\n".join(lines)


def adapt(
    model: Model, new: Dataset, old: Dataset, held_out: Sequence[Floats] | None, metric: Metric
) -> Update:
    """Return a model that is corrected for the conditions of some new cases.

    Args:
        model: the model to start from, which is not changed.
        new: the labelled new cases, which conform to its schema. Groups are left out together.
        old: some of its training cases, with their labels.
        held_out: each member's held-out outputs for those old cases, if it was validated.
        metric: what to report.
    """
    schema, known = model.schema, fingerprints(np.r_[model.fingerprints, case_hashes(new)])
    if schema.roles.step is not None:  # Long recordings are learnt in windows, as they are judged.
        new = Lengths(schema.shortest, schema.length).cut(new)
    new = _usable(new, model)
    if not model.task.has_classes:
        _check_unit(new, old, model)
    if model.detector and isinstance(model.detector.profile, SpectraProfile):
        # So few scans cannot show each other's spikes, but the detector knows the usual noise.
        rows, detail = np.flatnonzero(model.detector.odd_among(new)), "is far from the other scans"
        suspects = (Suspect(str(new.ids[row]), row, "scan", detail, True) for row in rows.tolist())
        new = _without_faults(new, Screening(tuple(suspects)))
    return _corrected(replace(model, fingerprints=known), new, old, held_out, metric)


def _corrected(
    model: Model, new: Dataset, old: Dataset, held_out: Sequence[Floats] | None, metric: Metric
) -> Update:
    """Blend the candidates of every member, and begin again if a reference proves to be wrong."""
    task = model.task
    cases, real = _with_absent_classes(new, old, task), slice(len(new))
    y, old_y = (task.encode(np.asarray(part.labels)) for part in (cases, old))
    units = _units_of(new)
    units = np.r_[units, units.max() + 1 + np.arange(len(cases) - len(new))]
    both, memo = concatenate(cases, old), Memo()
    members = [_Candidates(m.pipeline, task, both, y, old_y, units, memo) for m in model.members]

    # Each case is scored under the weights that the other units would have chosen.
    losses = np.array([member.losses for member in members])
    priors, is_other = np.array([m.weight for m in model.members]), units != units[:, None]
    weights = _weigh(losses.mean(axis=2, keepdims=True), priors, units.max() + 1)[..., 0]
    left_out = _weigh(losses @ is_other / is_other.sum(axis=0), priors, units.max())
    shares = left_out.sum(axis=1)[..., None]
    after = np.sum(shares * [m.blend(w) for m, w in zip(members, left_out, strict=True)], axis=0)

    if isinstance(task, Regression):
        predictions = task.predictions(after[real]), task.predictions(model.blend(new))
        sound = _without_faults(new, screen_new_references(new, *predictions, task.spread))
        if len(sound) < len(new):
            return _corrected(model, sound, old, held_out, metric)

    corrected = [member.corrected(own) for member, own in zip(members, weights, strict=True)]
    updated = replace(
        model,
        members=tuple(map(Member, corrected, weights.sum(axis=1).tolist())),
        task=_recalibrated(task, after[real], y[real], units[real]),
        schema=_widened(model.schema, new),
        detector=model.detector and model.detector.adapted(new),
    )

    def scores(labels: Array, *outputs: Floats) -> Any:
        counts = np.ones(len(labels))
        return tuple(metric.score(model.decision(each), labels, counts) for each in outputs)

    on_old = None
    if held_out is not None:
        moved = [m.moved(*pair) for m, *pair in zip(members, weights, held_out, strict=True)]
        on_old = scores(old_y, model.blended(held_out), updated.blended(moved))
    methods = np.bincount(members[0].methods, weights.sum(axis=0)).round(3).tolist()
    on_new = scores(y[real], model.blend(new), after[real])
    return Update(
        updated, metric, len(new), on_new, on_old, dict(zip(METHODS, methods, strict=True))
    )


class _Candidates:
    """The candidate corrections of one member, fitted on the new cases.

    They work on scores that add up: log probabilities for classes, and the head's own outputs for
    a number. A candidate's coefficients are a weighted sum of the cases' inputs to the head.

    Attributes:
        methods: each candidate's place in `METHODS`.
        losses: (candidates, new cases): the squared error of each case when its unit is left out.
    """

    def __init__(
        self,
        pipeline: Pipeline,
        task: Task,
        both: Dataset,
        y: Array,
        old_y: Array,
        units: Ints,
        memo: Memo,
    ) -> None:
        self.pipeline, self.task, count = pipeline, task, len(y)
        self.inputs = pipeline.inputs(both, memo).reshape(len(both), -1)
        self.centre = self.inputs[count:].mean(axis=0, dtype=float)
        scores = self._scores(pipeline.outputs(both, task, memo))
        wanted = self._wanted(y, old_y, scores[count:])
        gram = np.asarray(sum(part @ part.T for part in self._centred_parts()))

        fits: list[tuple[Any, ...]] = [
            (0, 1.0, np.zeros(task.width), np.zeros((len(both), task.width)), scores[:count])
        ]
        for method, gain, basis in _bases(gram, count):
            residuals = wanted - gain * scores[:count]
            duals, offset, errors = _ridge(gram[:count] @ basis, residuals, units)
            fits.append((method, gain, offset, basis @ duals, wanted - errors))
        self.methods, self.gains, self.offsets, self.duals, self.left_out = map(
            np.array, zip(*fits, strict=True)
        )
        self.losses = np.square(self._outputs(self.left_out) - task.targets(y)).sum(axis=2)

    def blend(self, weights: Floats) -> Floats:
        """Return the left-out outputs of the new cases, under (candidates, cases) weights."""
        shares = weights / weights.sum(axis=0)
        return self._outputs(np.einsum("ci,cik->ik", shares, self.left_out))

    def corrected(self, weights: Floats) -> Pipeline:
        """Return the member's pipeline with the blend of the candidates under these weights."""
        correction, earlier = self._correction(weights), self.pipeline.correction
        if earlier:  # The class weights of a member of an early model file.
            correction.offset += correction.gain * np.asarray(earlier.estimator.offset)
        return replace(self.pipeline, correction=Stage.of_engine(correction))

    def moved(self, weights: Floats, outputs: Floats) -> Floats:
        """Return the member's held-out outputs for the old cases, as the blend changes them."""
        correction = replace(self._correction(weights), of_classes=False)
        return self._outputs(correction.apply(self._scores(outputs), self.inputs[-len(outputs) :]))

    def _correction(self, weights: Floats) -> Correction:
        gain, offset, duals = (
            np.tensordot(weights / weights.sum(), each, axes=1)
            for each in (self.gains, self.offsets, self.duals)
        )
        coef = np.vstack([part.T @ duals for part in self._centred_parts()])
        return Correction(float(gain), offset - self.centre @ coef, coef, self.task.has_classes)

    def _centred_parts(self) -> Iterator[Floats]:
        """Yield the inputs in double precision, about the old cases' mean, some columns at once."""
        for start in range(0, len(self.centre), 4096):
            yield self.inputs[:, start : start + 4096] - self.centre[start : start + 4096]

    def _wanted(self, y: Array, old_y: Array, old_scores: Floats) -> Floats:
        """Return the ideal scores. A class leads by as much as it did, on average, in training."""
        if not self.task.has_classes:
            return self._scores(self.task.targets(y))
        ideal, old_ideal = (self.task.targets(codes) - 1 / self.task.width for codes in (y, old_y))
        return ideal * max(np.vdot(old_scores, old_ideal) / np.vdot(old_ideal, old_ideal), 2.0)

    def _scores(self, outputs: Floats) -> Floats:
        if self.pipeline.log_scale:
            return np.asarray(self.pipeline.log_scale.estimator.invert_any(outputs))
        return self.task.additive(outputs.astype(float))

    def _outputs(self, scores: Floats) -> Floats:
        if self.pipeline.log_scale:
            return np.asarray(self.pipeline.log_scale.estimator.apply(scores))
        return softmax(scores) if self.task.has_classes else scores


def _bases(gram: Floats, count: int) -> Iterator[tuple[int, float, Floats]]:
    """Yield each candidate's method, the gain of the old scores, and its basis.

    `gram` is of the `count` new cases, then the old ones. A basis is (all cases, new cases): the
    direction in which each new case may move the coefficients, as a sum of the cases' inputs.
    """
    own = np.eye(len(gram), count)
    yield 1, 1.0, 0 * own
    values, vectors = np.linalg.eigh(gram[count:, count:])
    directions = []
    for penalty in _PENALTIES:
        # Whatever the old cases can explain of a new case is settled, and is taken off.
        inverse = vectors / (values.clip(0) + penalty * (values.mean() or 1.0)) @ vectors.T
        directions.append((2, 1.0, np.vstack([own[:count], -inverse @ gram[count:, :count]])))
    for method, gain, basis in (*directions, (3, 0.0, own)):
        kernel = gram[:count] @ basis
        variance = kernel.diagonal().mean() - kernel.mean()
        unit = 1 / variance if variance > 1e-12 * gram.diagonal().mean() else 0.0
        yield from ((method, gain, strength * unit * basis) for strength in _STRENGTHS)


def _ridge(kernel: Floats, targets: Floats, units: Ints) -> tuple[Floats, Floats, Floats]:
    """Fit a kernel ridge with a free offset. Return its duals, offset and left-out residuals."""
    count = len(kernel)
    system = np.pad(kernel + np.eye(count), (0, 1), constant_values=1.0)
    system[-1, -1] = 0
    inverse = np.linalg.inv(system)[:, :count]
    solution = inverse @ targets
    within_units = inverse[:count] * (units == units[:, None])
    return solution[:count], solution[count], np.linalg.solve(within_units, solution[:count])


def _weigh(losses: Floats, priors: Floats, units: int) -> Floats:
    """Return weights that sum to 1 over the first two axes of (members, candidates, ...) losses."""
    losses = losses + 1e-12
    odds = (losses.min(axis=(0, 1)) / losses) ** max(1.0, units / _UNITS_PER_POWER)
    odds = priors[:, None, None] * odds + 1e-100
    return np.asarray(odds / odds.sum(axis=(0, 1)))


def _usable(new: Dataset, model: Model) -> Dataset:
    """Return the new cases that have a label, or a sample of them if there are very many."""
    labels = np.asarray(new.labels)
    if not model.task.has_classes:
        new = new.take(np.flatnonzero(~np.isnan(labels)))
    elif strangers := sorted(set(labels.tolist()) - set(model.classes.tolist()), key=str):
        raise UserError(f"The model has no class {listed(strangers)}. To add one, fit again.")
    if not len(new) or _units_of(new).max() + 1 < _FEWEST_UNITS:
        raise UserError(f"An update needs at least {_FEWEST_UNITS} labelled samples.")
    classes = model.task.class_codes(model.task.encode(np.asarray(new.labels)))
    return new.take(subsample(classes, MOST_CASES, seed=0))


def _without_faults(new: Dataset, screening: Screening) -> Dataset:
    """Name every suspect, and leave out the grossly wrong ones unless too few would be left."""
    sound = screening.applied_to(new)
    is_enough = _units_of(sound).max() + 1 >= _FEWEST_UNITS
    for one in {one.id: one for one in screening.suspects}.values():  # Replicates share an id.
        case = f"{one.id!r}, which {one.detail}"
        if one.is_left_out and is_enough:
            notify(f"The update leaves out {case}. Check it, and update again.")
        else:
            notify(f"The update uses {case}. Check it. --drop leaves cases out.")
    return sound if is_enough else new


def _check_unit(new: Dataset, old: Dataset, model: Model) -> None:
    """Refuse reference values that seem to be in another unit, and warn if that is in doubt.

    Another instrument changes the predictions, but leaves the references in their range and makes
    the scans unfamiliar. Samples that really lie outside that range take the predictions with them.
    """
    task, labels, outputs = model.task, np.asarray(new.labels), model.blend(new)
    references, predicted = task.targets(task.encode(labels)), task.predictions(outputs)
    is_outside = any(np.median(excess) > 1 for excess in task.extrapolation(references).values())
    is_familiar = model.assess(new).is_marked.mean() < 0.5
    is_wrong = task.agrees(references, outputs).mean() < 0.5
    plausible = predicted.clip(*np.quantile(np.asarray(old.labels), [0, 1]))
    size, *expected = (np.median(np.abs(values)) for values in (labels, predicted, plausible))
    is_scaled = not min(expected) / _UNIT_FACTOR < size < max(expected) * _UNIT_FACTOR
    if is_scaled and is_wrong and (is_outside or is_familiar):
        raise UserError(
            f"The new values of {(*new.target_names, 'the reference')[0]} seem to be in another "
            f"unit: they are about {size:.3g}, where the model expects about {expected[1]:.3g}. "
            "Convert them to the unit of the training data. If they are right as they are, fit a "
            "new model."
        )
    if is_outside:
        notify(
            "Most of the new reference values lie well outside the range of the training data. If "
            "they are in another unit, convert them and update again."
        )


def _units_of(new: Dataset) -> Ints:
    """Number the cases that are left out together: each group, or each sample if groups are few."""
    by_group = known_groups(new.values, new.groups)
    is_enough = new.groups is not None and by_group.max() + 1 >= _FEWEST_UNITS
    return by_group if is_enough else known_groups(new.values, new.ids)


def _with_absent_classes(new: Dataset, old: Dataset, task: Task) -> Dataset:
    """Add a few old cases of each class that the new ones lack, so that it is not unlearnt."""
    absent = np.setdiff1d(task.classes, np.asarray(new.labels)).tolist()
    if not absent:
        return new
    notify(f"No new case is of the class {listed(absent)}, so the update may not help there.")
    rows = [np.flatnonzero(old.labels == name)[:_STAND_INS] for name in absent]
    return concatenate(new, old.take(np.concatenate(rows)))


def _recalibrated(task: Task, outputs: Floats, y: Array, units: Ints) -> Task:
    """Return the task with its prediction intervals fitted to the new cases' left-out errors.

    They never become narrower than they were, since a few cases can all have small errors by luck.
    The range of familiar targets is widened to hold theirs. A task of classes is not changed.
    """
    if not isinstance(task, Regression):
        return task
    values = task.predictions(task.targets(y))
    if task.deciles:
        seen = np.r_[task.deciles, values]
        task = replace(task, deciles=(float(seen.min()), *task.deciles[1:3], float(seen.max())))
    fitted = task.calibrated(outputs, y, units, 1.0)
    return task if fitted.margins(values).mean() < task.margins(values).mean() else fitted


def _widened(schema: Schema, new: Dataset) -> Schema:
    """Return the schema with ranges that take in the typical new case."""
    envelopes = []
    for seen, lows, highs in zip(
        schema.envelopes, *(each.T for each in new.extremes()), strict=True
    ):
        if np.isfinite(lows).any():
            low, high = float(np.nanmedian(lows)), float(np.nanmedian(highs))
            size = min(seen.least_size, max(abs(low), abs(high)))
            wider = {"low": min(seen.low, low), "high": max(seen.high, high), "least_size": size}
            seen = seen.model_copy(update=wider)
        envelopes.append(seen)
    return schema.model_copy(update={"envelopes": tuple(envelopes)})
