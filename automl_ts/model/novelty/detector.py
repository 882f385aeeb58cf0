"""The novelty detector: a profile of the training data, with limits set on held-out cases."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Self

import numpy as np
from pydantic import ConfigDict, with_config

from automl_ts.arrays import Floats, Ints, Mask
from automl_ts.data import Dataset, Schema
from automl_ts.model.novelty.assessment import MOST_NOVELTY, Assessment, broken_rules
from automl_ts.model.novelty.profiles import (
    Invariance,
    Profile,
    SeriesProfile,
    SpectraProfile,
    in_channels,
)
from automl_ts.pipeline.perturbations import GAIN, OFFSET, SHARE, SLOPE, Perturbation
from automl_ts.pipeline.pipeline import FittedBranch, Memo, Pipeline
from automl_ts.pipeline.problem import Problem
from automl_ts.validation import Fold, Splits, subsample

MARKED_SHARE = 0.02
"""The share of ordinary cases that exceed the limit."""

_FEWEST_CASES, _AMPLE_CASES, _MOST_CASES, _MOST_FOLDS = 8, 100, 2000, 5
# Bounds on the features of the cases that are learnt from, and on the values in their series.
_MOST_FEATURES, _MOST_VALUES = 2**17, 2**21
_VALUES_AT_ONCE = 2**17
# The kinds of damage that `_damage` measures, and how much of each is always allowed.
_DAMAGES = ("many missing values", "clipped values", "the repeated values of a slower sensor")
_LEAST_ALLOWANCES = np.array([[0.25], [0.1], [4.0]])
# A case is faulty if its score is this many times the limit that the other cases would set.
_FAULTY = 5.0
_ODD = 2.0  # In units of novelty, how far a faulty new case lies beyond the other new ones.


@dataclass(frozen=True, eq=False)
class Condition:
    """A way of measuring other than training's, such as a second instrument or a new season.

    Attributes:
        shift: (channels, features): what it adds to a case's features.
        medians, scales: bring each of the profile's measures to the scale of novelty there.
    """

    shift: Floats
    medians: Floats
    scales: Floats


@with_config(ConfigDict(arbitrary_types_allowed=True))
@dataclass(frozen=True, eq=False)
class Detector:
    """Gives each case a novelty: about 0 for a typical one, and 1 at the limit.

    Attributes:
        profile: what the training data looks like.
        ignored: the changes to a series that the model ignores.
        units: (channels, 1): each channel's spread in training.
        medians, scales: bring each of the profile's measures to the scale of novelty.
        usual: the novelty that nine in ten held-out cases stayed under.
        allowances: (kinds, channels): how much of each kind of damage a series may have. The
            files of earlier versions know only the first two kinds.
        conditions: those that the model has been adapted to since it was trained.
    """

    profile: Profile
    ignored: Invariance
    units: Floats
    medians: Floats
    scales: Floats
    usual: float
    allowances: Floats
    conditions: tuple[Condition, ...] = ()

    @classmethod
    def fit(
        cls, kind: type[Profile], data: Dataset, classes: Ints, splits: Splits, ignored: Invariance
    ) -> Self | None:
        """Learn a profile of the cases, and set its limits by cross-validation.

        Args:
            kind: the profile that suits the data.
            data: the cases.
            classes: each case's class, counted from 0. For a numeric target they are all 0.
            splits: the run's folds, which keep dependent cases together.
            ignored: the changes to a series that the model ignores.

        Returns:
            The detector, or None if too few cases can be held out to set a limit.
        """
        width = kind.features(data.take(slice(1)), _units(data.values[:1]), ignored).size
        count = min(_MOST_FEATURES // width, _MOST_VALUES // data.values[0].size, _MOST_CASES)
        rows = np.union1d(splits.fitted, splits.scored)
        rows = rows[subsample(classes[rows], max(count, _AMPLE_CASES), seed=0)]
        if sum(len(fold.held_out) for fold in _merged_folds(splits, rows)) < _FEWEST_CASES:
            return None
        units = _units(data.values[np.intersect1d(rows, splits.fitted)])

        def profile_of(some: Ints) -> Profile:
            codes = np.unique(classes[some], return_inverse=True)[1]
            return kind.fit(features[np.searchsorted(rows, some)], codes, ignored)

        def cross_validate(some: Ints) -> tuple[Ints, Floats]:
            folds = list(_merged_folds(splits, some))
            tests = ((profile_of(f.trained), np.searchsorted(rows, f.held_out)) for f in folds)
            measures = [own.measures(features[new], units, ignored).values for own, new in tests]
            return np.concatenate([fold.held_out for fold in folds]), np.vstack(measures)

        features = kind.features(data.take(rows), units, ignored)
        held_out, measures = cross_validate(rows)
        # A faulty scan would teach the profile its fault, and would set the limit too.
        sound = np.setdiff1d(rows, held_out[_is_faulty(measures)])
        if len(sound) < len(rows):
            measures = cross_validate(sound)[1]
        medians, scales = _calibrate(measures)
        scores = ((measures - medians) / scales).max(axis=1)
        allowances = 2 * np.quantile(_damage(data.take(sound)), 1 - MARKED_SHARE, axis=0)
        return cls(
            profile=profile_of(np.intersect1d(sound, splits.fitted)),
            ignored=ignored,
            units=units,
            medians=medians,
            scales=scales,
            usual=max(float(np.quantile(scores, 0.9, method="higher")), 0.0),
            allowances=np.maximum(allowances, _LEAST_ALLOWANCES),
        )

    def adapted(self, data: Dataset) -> Self:
        """Return a detector that also accepts cases like these few from a new instrument or batch.

        The new condition gets its own centre and limits, so that the limits for cases like the
        training data stay as tight as they were.
        """
        features = self.profile.features(data, self.units, self.ignored)
        features = features[~self._is_odd(features)]  # An odd case must not widen the limits.
        residuals = self.profile.residuals(features)
        shift = residuals.mean(axis=0)
        others = (len(features) * shift - residuals) / max(len(features) - 1, 1)
        measures = self.profile.measures(features - others, self.units, self.ignored).values
        medians, scales = _calibrate(measures) if len(measures) > 1 else (self.medians, self.scales)
        new = Condition(shift, np.maximum(medians, self.medians), np.maximum(scales, self.scales))
        return replace(self, conditions=(*self.conditions, new))

    def odd_among(self, data: Dataset) -> Mask:
        """Return which of a few cases from new conditions lie far beyond the others."""
        return self._is_odd(self.profile.features(data, self.units, self.ignored))

    def assess(self, data: Dataset, channels: Sequence[str]) -> Assessment:
        """Judge how unlike the training data each case is. The reasons name these `channels`."""
        reasons = self.profile.reasons(channels)
        evidence = np.zeros((len(data), len(reasons)))
        size = max(1, _VALUES_AT_ONCE // (len(data.channels) * data.length))
        for rows in np.split(np.arange(len(data)), range(size, len(data), size)):
            novelty, causes = self._novelty(data.take(rows))
            evidence[rows, causes] = novelty.clip(0, MOST_NOVELTY)
        # Damage changes the shape too, but is the plainer reason.
        kinds = len(self.allowances)
        damages = (reason for kind in _DAMAGES[:kinds] for reason in in_channels(kind, channels))
        harms = (_damage(data)[:, :kinds] / self.allowances).reshape(len(data), -1).T
        findings = dict(zip(damages, harms, strict=True))
        return Assessment(evidence, reasons, self.usual).overruled(findings)

    def _is_odd(self, features: Floats) -> Mask:
        # Medians, since one faulty case would move the mean of so few.
        centred = features - np.median(self.profile.residuals(features), axis=0)
        measures = self.profile.measures(centred, self.units, self.ignored).values
        medians, widths, _ = _standardise(measures)
        return np.asarray((measures - medians > _ODD * np.maximum(self.scales, 2 * widths)).any(1))

    @np.errstate(over="ignore", invalid="ignore")
    def _novelty(self, data: Dataset) -> tuple[Floats, Ints]:
        """Return each case's novelty and its cause, under the condition that suits it best."""
        cases, found = np.arange(len(data)), []
        features = self.profile.features(data, self.units, self.ignored)
        for own in (Condition(np.zeros(1), self.medians, self.scales), *self.conditions):
            values, why = self.profile.measures(features - own.shift, self.units, self.ignored)
            # Only values so large that their squares overflow give NaN.
            scores = np.nan_to_num((values - own.medians) / own.scales, nan=np.inf)
            found.append((scores.max(axis=1), why[cases, scores.argmax(axis=1)]))
        novelties, causes = map(np.array, zip(*found, strict=True))
        return novelties.min(axis=0), causes[novelties.argmin(axis=0), cases]


def assess(data: Dataset, schema: Schema, detector: Detector | None) -> Assessment:
    """Judge cases that conform to the schema, by the detector and by the range rules.

    The assessment's list of reasons depends only on the model, and not on the cases.
    """
    blank = Assessment(np.zeros((len(data), 0)), [])
    found = detector.assess(data, schema.channels) if detector else blank
    rules = broken_rules(schema, data, sizes=not detector or detector.ignored == Invariance())
    return found.overruled({reason: MOST_NOVELTY * cases for reason, cases in rules.items()})


def fit_detector(
    problem: Problem,
    pipelines: Sequence[Pipeline],
    probe: Dataset,
    blend: Callable[[Dataset], Floats],
) -> Detector | None:
    """Fit the novelty detector of a model, or return None if too few cases can be held out.

    Args:
        problem: the training cases and their folds.
        pipelines: the model's members.
        probe: a few cases as the model takes them, on which its invariances are tested.
        blend: gives the model's outputs for some cases.
    """
    data, task = problem.cases(probe.length), problem.task
    # Spectra are so smooth that rounding alone sets them apart. Any noise adds to a number's error.
    if problem.are_spectra and task.has_classes:
        data = _rounded_if_harmless(data, blend)
    kind = SpectraProfile if problem.are_spectra else SeriesProfile
    ignored = find_invariance(pipelines, probe)
    return Detector.fit(kind, data, task.class_codes(problem.y), problem.splits, ignored)


def find_invariance(pipelines: Sequence[Pipeline], probe: Dataset) -> Invariance:
    """Find which of a large offset, slope and gain every branch of these pipelines removes."""
    values, before = probe.values, Memo()
    amounts = np.random.default_rng(0).uniform(1, 3, (*values.shape[:2], 1)) / SHARE

    def removes(branch: FittedBranch, changed: Dataset, after: Memo) -> bool:
        # The scaler is left out: it clips, so two cases that are far from training may look alike.
        parts = (branch.up_to(stage) for stage in branch.stages if stage.name != "scale")
        pairs = ((part.transform(probe, before), part.transform(changed, after)) for part in parts)
        # Rounding in float32 stays well below this share of the outputs' spread.
        return any(np.abs(new - old).max() < 1e-3 * old.std(axis=0).mean() for old, new in pairs)

    def is_ignored(perturbation: Perturbation) -> bool:
        changed = perturbation.change(values, amounts, values.std(axis=(0, 2))[:, None])
        cases, after = replace(probe, values=changed), Memo()
        return all(removes(b, cases, after) for pipeline in pipelines for b in pipeline.branches)

    offset, slope, gain = map(is_ignored, (OFFSET, SLOPE, GAIN))
    return Invariance(offset, offset and slope, gain)


def _rounded_if_harmless(data: Dataset, blend: Callable[[Dataset], Floats]) -> Dataset:
    """Round spectra to 1% of their spread, as an export may, unless the outputs would notice."""
    rows = np.random.default_rng(0).permutation(len(data))[:32]
    if not (spread := np.nanstd(data.values[rows])) > 0:
        return data
    rounded = replace(data, values=data.values.round(math.ceil(-math.log10(0.01 * spread))))
    before, after = blend(data.take(rows)), blend(rounded.take(rows))
    return rounded if (after - before).std() < 0.2 * before.std(axis=0).mean() else data


def _merged_folds(splits: Splits, rows: Ints) -> Iterator[Fold]:
    """Merge the folds into a few over `rows`. None trains on a case that its parts kept out."""
    for first in range(min(_MOST_FOLDS, len(splits))):
        folds = splits.folds[first::_MOST_FOLDS]
        trained = reduce(np.intersect1d, (fold.trained for fold in folds), rows)
        held_out = np.intersect1d(rows, np.concatenate([fold.held_out for fold in folds]))
        if len(trained) > 1 and len(held_out):
            yield Fold(trained, held_out)


def _units(values: Floats) -> Floats:
    """Return (channels, 1): each channel's spread, or its size if it is constant."""
    known = [channel[~np.isnan(channel)] for channel in values.swapaxes(0, 1)]
    sizes = [np.abs(v).max(initial=0.0) or 1.0 for v in known]
    spreads = [np.std(v / size) if v.size else 0.0 for v, size in zip(known, sizes, strict=True)]
    return np.asarray(np.where(np.array(spreads) > 1e-12, spreads, 1) * sizes)[:, None]


def _damage(data: Dataset) -> Floats:
    """Return (cases, 3, channels): how much of each series is missing, clipped and repeated.

    The first two are shares. The third is the odds that a change stands alone between repeats. A
    quiet sensor repeats its values too, but its noise also makes changes in a row.
    """
    values, lengths = data.values, data.lengths[:, None]
    missing = np.isnan(values).sum(axis=2) - (data.length - lengths)
    extremes = (side.reduce(values, axis=2, keepdims=True) for side in (np.fmin, np.fmax))
    clipped = np.maximum(*((values == extreme).sum(axis=2) for extreme in extremes))
    repeats = values[:, :, 1:] == values[:, :, :-1]
    changes = ~repeats[:, :, 1:-1] & ~np.isnan(values[:, :, 1:-2])
    lone = (changes & repeats[:, :, :-2] & repeats[:, :, 2:]).sum(axis=2)
    odds = lone / (changes.sum(axis=2) - lone + 1)
    return np.asarray(np.stack([missing / lengths, clipped / lengths, odds], axis=1))


def _standardise(measures: Floats) -> tuple[Floats, Floats, Floats]:
    """Return each measure's median and tail width, and each case's worst measure in widths."""
    medians = np.median(measures, axis=0)
    # The widths reach as far out as the cases can tell, so that each tail gets a like share.
    level = np.clip(1 - _FEWEST_CASES / len(measures), 0.75, 1 - MARKED_SHARE)
    # Measures count standard deviations, so less than half of one is no evidence of anything.
    widths = (np.quantile(measures, level, axis=0) - medians).clip(0.5)
    return medians, widths, ((measures - medians) / widths).max(axis=1)


def _calibrate(measures: Floats) -> tuple[Floats, Floats]:
    """Return the medians and scales that put the limit at 1, from held-out (cases, measures)."""
    medians, widths, scores = _standardise(measures)
    return medians, widths * _limit(scores)


def _is_faulty(measures: Floats) -> Mask:
    """Find the few cases that lie far beyond the limit that all the others would set."""
    scores = _standardise(measures)[2]
    others = np.sort(scores)[: -math.ceil(MARKED_SHARE * len(scores))]
    return scores > (_FAULTY * _limit(others) if len(others) > 1 else np.inf)


def _limit(scores: Floats) -> float:
    """Return what a score exceeds with the chance `MARKED_SHARE`, by conformal prediction."""
    scores, expected = np.sort(scores), MARKED_SHARE * (len(scores) + 1)
    if expected >= 1:
        return max(float(scores[-math.floor(expected)]), 1.0)
    # The limit lies beyond so few cases: their tail is continued as an exponential one.
    tail = scores[-max(len(scores) // 4, 1) - 1 :]
    return max(float(scores[-1] - np.mean(tail[1:] - tail[0]) * math.log(expected)), 1.0)
