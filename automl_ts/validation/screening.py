"""Screens training data before the search, for what would ruin a model or flatter its score.

Each case is compared with what the other cases predict for it, so an error cannot hide by bending
the fit toward itself. Only rare and gross faults are left out. Milder ones are only named.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any, Literal, Self, TypeVar

import numpy as np

from automl_ts.arrays import Floats, Ints, Mask
from automl_ts.data import Dataset, Stream
from automl_ts.data.wording import counted, listed
from automl_ts.validation.estimate import Estimate
from automl_ts.validation.giveaways import find_giveaways
from automl_ts.validation.metric import significant
from automl_ts.validation.probe import summaries

Data = TypeVar("Data", bound=Dataset | Stream)

DOUBTFUL_REFERENCE, GROSS_REFERENCE = 5, 8
"""A reference's residual, in standard deviations of the other cases' residuals."""
DOUBTFUL_SCAN, GROSS_SCAN = 5, 20
"""A scan's sharpest unexplained step, relative to that of a scan at the 90th percentile."""
GROSS_NEW_REFERENCE = 5
"""The error of a reference in an update, relative to the median error of those few."""
_FEWEST_CASES, _FEWEST_OF_CLASS, _MOST_NAMED = 15, 5, 6
_MOST_FEW, _MOST_SHARE = 5, 0.05
_COMPONENTS, _AMPLE_CASES, _MAD_TO_SIGMA = 15, 1000, 1.4826
_WHOLE_RANGE = 4  # In standard deviations.
_RELIABLE_ACCURACY, _SWAP_MARGIN = 0.9, 0.9


@dataclass(frozen=True)
class Suspect:
    """A training case that seems to be wrong.

    Attributes:
        id: the case's id.
        row: its position in the data, counted from 0.
        fault: what seems to be wrong: the "scan", the "reference" value, or the class "label".
        detail: the evidence, as a phrase that follows the id.
        is_left_out: whether the fault was so gross that the case was not trained on.
    """

    id: str
    row: int
    fault: Literal["scan", "reference", "label"]
    detail: str
    is_left_out: bool = False


@dataclass(frozen=True)
class Screening:
    """What was found in the training data before the search.

    Attributes:
        suspects: the cases that seem to be wrong.
        giveaways: each channel that gives the label away, with what it seems to be.
        channels_left_out: whether those channels were left out.
        estimates: the estimate, in words, without the cases that were left out and with them.
    """

    suspects: tuple[Suspect, ...] = ()
    giveaways: Mapping[str, str] = field(default_factory=dict)
    channels_left_out: bool = False
    estimates: str = ""

    @property
    def left_out(self) -> Ints:
        """The rows of the cases that were not trained on."""
        return np.unique([one.row for one in self.suspects if one.is_left_out]).astype(int)

    def applied_to(self, data: Data) -> Data:
        """Return the data that was screened, without the cases and channels that are left out."""
        if isinstance(data, Dataset) and len(self.left_out):
            data = data.take(np.delete(np.arange(len(data)), self.left_out))
        if not self.channels_left_out:
            return data
        kept = [name for name in data.channels if name not in self.giveaways]
        signal = tuple(name for name in data.roles.signal if name not in self.giveaways)
        return replace(
            data,
            values=data.values[:, [data.channels.index(name) for name in kept]],
            channels=tuple(kept),
            roles=replace(
                data.roles, signal=signal, ignored=(*data.roles.ignored, *self.giveaways)
            ),
        )

    def with_estimates(self, estimate: Estimate, change: float) -> Self:
        """Note the estimate, and the `change` in it if the cases that were left out are scored."""
        sentence = (
            f"The expected {estimate.name} is {estimate.text(estimate.value)}, or "
            f"{estimate.text(estimate.value + change)} if these faulty cases are counted too. "
        )
        return replace(self, estimates=sentence)

    def sentences(self) -> list[str]:
        """Return what the user must be told, the gravest first."""
        told = []
        if self.channels_left_out:
            told.append(
                f"Left out of the signal, since it would give the label away: {self._channels()}. "
                "To keep a channel, name it with --channels, or pass --no-screen."
            )
        elif self.giveaways:
            told.append(
                f"The signal holds what may give the label away: {self._channels()}. Unless that "
                "is measured, and new data will have it, the score means nothing."
            )
        if gross := self._cases(left_out=True):
            told.append(
                f"Left out of training, as grossly wrong: {gross}. {self.estimates}Correct the "
                "data, or keep every case with --no-screen."
            )
        if mild := self._cases(left_out=False):
            told.append(f"Trained on, but worth checking: {mild}. --drop leaves cases out.")
        return told

    def method(self) -> str:
        """Return the sentences that a methods paragraph needs about what was left out, if any."""
        ids = dict.fromkeys(suspect.id for suspect in self.suspects if suspect.is_left_out)
        cases = (
            f"The screening of the training data excluded {counted(len(self.left_out), 'case')} "
            "whose reference or scan lay grossly far from what the other cases predicted "
            f"({listed(ids, len(ids))}). {self.estimates}"
        )
        channels = f"These channels were excluded as giving the label away: {self._channels()}."
        return (cases * bool(ids) + channels * self.channels_left_out).strip()

    def _channels(self) -> str:
        return ", ".join(f"{name!r} ({kind})" for name, kind in self.giveaways.items())

    def _cases(self, *, left_out: bool) -> str:
        # Replicates share an id, and one of them speaks for all.
        own = {(one.id, one.fault): one for one in self.suspects if one.is_left_out == left_out}
        cases = [f"{one.id!r} {one.detail}" for one in own.values()]
        more = [f"and {len(cases) - _MOST_NAMED:,} more"] * (len(cases) > _MOST_NAMED)
        return "; ".join([*cases[:_MOST_NAMED], *more])


def screen(
    data: Dataset | Stream,
    *,
    spectra: bool = False,
    leave_out: bool = True,
    cv: Any = None,
    giveaways: Mapping[str, str] | None = None,
) -> Screening:
    """Look for channels that give the label away, faulty scans and wrong references or labels.

    Args:
        data: labelled cases, or a labelled log. Only its channels are screened.
        spectra: whether the cases are curves of nearly one shape. Only then is a spike a fault.
        leave_out: whether anything may be left out. Otherwise everything is only named.
        cv: the user's choice of folds. If it may list the cases by row, every case must stay.
        giveaways: the channels that give a label away, if those are known already.
    """
    giveaways = find_giveaways(data) if giveaways is None else giveaways
    may_drop = leave_out and not data.roles.channels_named and len(giveaways) < len(data.channels)
    found = Screening(giveaways=giveaways, channels_left_out=bool(giveaways and may_drop))
    if isinstance(data, Stream) or len(data) < _FEWEST_CASES:
        return found
    data = found.applied_to(data)
    suspects = list(_faulty_scans(data)) if spectra else []
    sound = ~np.isin(np.arange(len(data)), [one.row for one in suspects if one.is_left_out])
    suspects += (_wrong_references if data.task == "regression" else _swapped_labels)(data, sound)
    # Faults that are common are part of what the model will meet, and of its honest score.
    may_drop_cases = leave_out and isinstance(cv, str | Integral | None)
    most = max(_MOST_FEW, _MOST_SHARE * len(data)) if may_drop_cases else 0
    if sum(one.is_left_out for one in suspects) > most:
        suspects = [replace(one, is_left_out=False) for one in suspects]
    return replace(found, suspects=tuple(suspects))


def screen_new_references(
    new: Dataset, left_out: Floats, original: Floats, spread: float
) -> Screening:
    """Judge the reference in an update that is furthest from its prediction.

    One wrong reference spoils the left-out predictions of the few others, and so can hide another.
    The original model's predictions, once their median bias is removed, are not misled in that way.
    But they can be poor on a new instrument, so they judge only if their median error is smaller,
    and they miss a reference by more than the whole range of the training targets.

    Args:
        new: the update's cases.
        left_out: their predictions by updates that did not see them.
        original: their predictions by the model before the update.
        spread: that of the training targets. A smaller error is never gross.
    """
    values = np.asarray(new.labels)
    unbiased = original + np.median(values - original)
    has_wild_value = np.abs(values - unbiased).max() > _WHOLE_RANGE * spread
    judges = (left_out, unbiased) if has_wild_value else (left_out,)
    predicted = min(judges, key=lambda own: float(np.median(np.abs(values - own))))
    sizes = np.abs(values - predicted)
    row = int(sizes.argmax())
    # An extreme value is no gross error if its signal accounts for most of it.
    deviation = abs(values[row] - np.median(values))
    is_gross = sizes[row] > max(GROSS_NEW_REFERENCE * np.median(sizes), spread, deviation / 2)
    is_doubtful = _standardised(sizes)[row] > DOUBTFUL_REFERENCE and sizes[row] > 0.1 * spread
    detail = _disagreement((*new.target_names, "the value")[0], values[row], predicted[row])
    suspect = Suspect(str(new.ids[row]), row, "reference", detail, bool(is_gross))
    return Screening((suspect,) if is_gross or is_doubtful else ())


def _faulty_scans(data: Dataset) -> Iterator[Suspect]:
    """Yield the scans with a spike or a step that the other scans' principal components lack."""
    rows = np.flatnonzero(~np.isnan(data.values).any(axis=(1, 2)))
    if len(rows) < _FEWEST_CASES or data.length < _COMPONENTS:
        return
    scans, trusted = data.values[rows, 0], np.ones(len(rows), bool)
    for _ in range(2):  # A fault spreads to the others' residuals, so the second fit goes without.
        steps = _unexplained_steps(scans, trusted)
        sharpest = steps.max(axis=1) / max(np.quantile(steps.max(axis=1), 0.9), 1)
        if (trusted := sharpest < DOUBTFUL_SCAN / 2).all():
            break
    labels = np.asarray(data.labels)
    for place in np.argsort(-sharpest)[: np.sum(sharpest > DOUBTFUL_SCAN)]:
        row, where = int(rows[place]), data.axis[steps[place].argmax() + 1]
        # The peaks of a rare class are new to the other scans, but they are no fault.
        is_rare = data.task != "regression" and np.sum(labels == labels[row]) < _FEWEST_OF_CLASS
        detail = f"has a spike or a step at {where:g}"
        is_gross = bool(sharpest[place] > GROSS_SCAN and not is_rare)
        yield Suspect(str(data.ids[row]), row, "scan", detail, is_gross)


def _unexplained_steps(scans: Floats, trusted: Mask) -> Floats:
    """Return the steps in each scan that the other `trusted` scans do not explain.

    Each is relative to what is usual at its position, since some regions are noisier than others.
    """
    from sklearn.utils.extmath import randomized_svd

    some = slice(None, None, 1 + len(scans) // _AMPLE_CASES)
    centred = scans - np.median(scans[some], axis=0)
    count = min(_COMPONENTS, len(scans) // 3, scans.shape[1] // 4)
    span = randomized_svd(centred[trusted], count, n_iter=3, random_state=0)[2]
    # Leverages near 1 need components that are exactly uncorrelated.
    _, sizes, rotation = np.linalg.svd(centred[trusted] @ span.T, full_matrices=False)
    loadings = rotation @ span
    # This is a ridge regression of each scan on the others, whose leave-one-out form is exact.
    shrinkage = 1 / (sizes**2 + max(sizes[-1], 1e-6 * sizes[0], 1e-100) ** 2)
    scores = centred @ loadings.T
    residuals = centred - scores * sizes**2 * shrinkage @ loadings
    steps = np.abs(np.diff(residuals)) / (1 - trusted * (scores**2 @ shrinkage))[:, None]
    usual = np.quantile(steps[some], 0.9, axis=0, method="lower")
    return np.asarray(
        steps / np.maximum(usual, max(np.median(usual), 1e-4 * centred.std(), 1e-100))
    )


def _wrong_references(data: Dataset, sound: Mask) -> Iterator[Suspect]:
    """Yield the cases whose reference value is far from what their signal says."""
    curves, columns = summaries(data)[0], np.asarray(data.labels).reshape(len(data), -1).T
    for name, column in zip(
        data.target_names or ["the value"] * len(columns), columns, strict=True
    ):
        if len(rows := np.flatnonzero(sound & ~np.isnan(column))) < _FEWEST_CASES:
            continue
        values = column[rows]
        errors, predicted = _reference_errors(curves[rows], values)
        is_large = np.abs(values - predicted) > _robust_spread(values - np.median(values))
        if values.min() > 0 and errors.max() > DOUBTFUL_REFERENCE:
            # The response may be logarithmic, so a value must be wrong on that scale too.
            errors *= _reference_errors(curves[rows], np.log(values))[0] > DOUBTFUL_REFERENCE
        for place in np.argsort(-errors)[: np.sum(errors > DOUBTFUL_REFERENCE)]:
            row, detail = int(rows[place]), _disagreement(name, values[place], predicted[place])
            # A covariate may explain what the signal cannot.
            is_gross = errors[place] > GROSS_REFERENCE and is_large[place] and not data.covariates
            yield Suspect(str(data.ids[row]), row, "reference", detail, bool(is_gross))


def _reference_errors(curves: Floats, values: Floats) -> tuple[Floats, Floats]:
    """Return each value's standardised residual, and its prediction."""
    residuals = deviations = values - np.median(values)
    # The fit starts without the extreme values, and then readmits those that agree with it.
    for reach in (2.5, DOUBTFUL_REFERENCE, DOUBTFUL_REFERENCE):
        trusted = np.abs(residuals) <= reach * _robust_spread(residuals)
        residuals = values - _held_out_predictions(curves, values[:, None], trusted)[:, 0]
    sizes = np.abs(residuals)
    errors = _standardised(sizes)
    # An extreme value is no error if its signal accounts for most of it.
    errors[(sizes < np.abs(deviations) / 2) | (sizes < 0.1 * _robust_spread(deviations))] = 0
    return errors, values - residuals


def _standardised(sizes: Floats) -> Floats:
    """Return the largest tenth of some errors in standard deviations, and 0 for the others.

    Each is compared with all smaller errors, so a long tail widens the yardstick. Whatever lies
    beyond one that stands out stands out too.
    """
    order, tail, errors = np.argsort(sizes), int(0.9 * len(sizes)), np.zeros(len(sizes))
    smaller = np.sqrt(np.cumsum(sizes[order] ** 2) / np.arange(1, len(sizes) + 1))[tail - 1 : -1]
    errors[order[tail:]] = np.maximum.accumulate(sizes[order[tail:]] / (smaller + 1e-100))
    return errors


def _disagreement(name: str, value: float, predicted: float) -> str:
    return f"has {name} {value:g}, where its signal says about {significant(predicted)}"


def _swapped_labels(data: Dataset, sound: Mask) -> Iterator[Suspect]:
    """Yield the cases that a model which is nearly always right assigns firmly to another class."""
    classes, y, sizes = np.unique(np.asarray(data.labels), return_inverse=True, return_counts=True)
    if len(classes) > len(y) / _FEWEST_OF_CLASS:
        return
    features = np.hstack([view / (view.std(axis=0).mean() or 1) for view in summaries(data)])
    scores = _held_out_predictions(features, np.eye(len(classes))[y], sound)
    margins = scores.max(axis=1) - scores[np.arange(len(y)), y]
    if np.mean(margins == 0) >= _RELIABLE_ACCURACY:
        margins *= sound & (sizes[y] >= _FEWEST_OF_CLASS)
        for row in np.argsort(-margins)[: np.sum(margins > _SWAP_MARGIN)].tolist():
            own, other = map(str, classes[[y[row], scores[row].argmax()]])
            detail = f"is labelled {own!r}, but looks like {other!r}"
            yield Suspect(str(data.ids[row]), row, "label", detail)


def _held_out_predictions(features: Floats, targets: Floats, trusted: Mask) -> Floats:
    """Predict every case by a ridge that is fitted on the other `trusted` cases."""
    centred = features - features[trusted].mean(axis=0, dtype=float)
    mean = targets[trusted].mean(axis=0)
    variances, axes = np.linalg.eigh(centred[trusted].T @ centred[trusted])
    scores = centred @ axes
    products, squares = scores[trusted].T @ (targets[trusted] - mean), scores**2

    def predictions(penalty: float) -> Floats:
        shrinkage = 1 / (np.abs(variances) + penalty)
        leverages = trusted * (squares @ shrinkage + 1 / trusted.sum())
        residuals = targets - mean - scores @ (shrinkage[:, None] * products)
        return np.asarray(targets - residuals / (1 - leverages)[:, None])

    candidates = map(predictions, (variances.sum() or 1) * np.logspace(-9, 0, 10))
    return min(candidates, key=lambda predicted: np.abs(predicted - targets)[trusted].mean())


def _robust_spread(residuals: Floats) -> float:
    """Estimate a standard deviation from the median size, or from the mean if most are zero."""
    return float(_MAD_TO_SIGMA * (np.median(np.abs(residuals)) or np.mean(np.abs(residuals))))
