"""The problem that every trial of a run shares: the cases, the task, the metric and the folds."""

import hashlib
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from automl_ts.arrays import Array, Floats, Ints
from automl_ts.data import (
    Dataset,
    Schema,
    concatenate,
    require_labels,
)
from automl_ts.errors import UserError
from automl_ts.pipeline.prepare import (
    Preparer,
    are_spectra,
    cropped,
    is_trailing,
    useful_preparations,
)
from automl_ts.pipeline.recipe import Prepare
from automl_ts.plugin import Shape
from automl_ts.validation import (
    TASK_TYPES,
    Decision,
    Dependence,
    Fold,
    Metric,
    Scorer,
    Splits,
    Task,
    hold_out,
    known_groups,
    metric_for,
)
from automl_ts.validation.groups import find_dependence
from automl_ts.validation.repeats import repeats_of
from automl_ts.validation.splits import chosen_splits, cognition_splits, default_splits

# How far a fold's channel means may lie from those of all cases, in spreads, and still be alike.
# The same share limits the change in each spread.
_MOST_CHANGE = 0.2


@dataclass(frozen=True, eq=False)
class Problem:
    """Labelled cases, with all that is needed to fit recipes on them and to score those.

    Attributes:
        data: the training cases, then those of any cognition set.
        dependence: which cases must stay on one side of every split.
        y: the labels, as the task encodes them.
        weights: how much each case counts in a score.
        unit: what the weights count, in the singular.
        windows: the lengths to which a recipe may crop the cases, the full length first. It is
            empty if the cases cannot be cropped.
        tuning_groups: what a component keeps whole when it tunes itself, if not the `groups`.
        cache_name: a name shared by problems that differ only in their labels, so that they can
            share the features that do not depend on those.
    """

    data: Dataset
    task: Task
    metric: Metric
    y: Array
    dependence: Dependence
    splits: Splits
    seed: int
    weights: Floats
    unit: str = "case"
    windows: tuple[int, ...] = ()
    tuning_groups: Ints | None = None
    cache_name: str | None = None

    @classmethod
    def of(
        cls,
        data: Dataset,
        *,
        metric: str | Callable[..., float] | None = None,
        seed: int = 0,
        cv: Any = None,
        cognition: Dataset | float | None = None,
        dependence: Dependence | None = None,
    ) -> Self:
        """Find the groups among some labelled cases, and cut them into folds.

        Args:
            data: the training cases.
            metric: a name or a scikit-learn scorer. None chooses the task's default.
            seed: the seed of the folds and of every component.
            cv: the folds to use, as `AutoClassifier` takes them. By default the data decides.
            cognition: a validation set that replaces the folds: more cases, or a share of `data`.
            dependence: the cases' groups, if they are known already.
        """
        require_labels(data)
        if cv is not None and cognition is not None:
            raise UserError("--cv and --cognition both say what to hold out. Give only one.")
        trained = len(data)
        if isinstance(cognition, Dataset):
            data = _with_cognition(data, cognition)
        task = task_for(data)
        y = task.encode(np.asarray(data.labels))
        dependence = dependence or find_dependence(data, task, y, seed)
        strata = task.class_codes(y) if dependence.drifts else task.strata(y, dependence.groups)
        if isinstance(cognition, Dataset):
            splits = cognition_splits(Fold(np.arange(trained), np.arange(trained, len(data))))
        elif cognition is not None:
            splits = cognition_splits(_share_of(strata, dependence.groups, cognition, seed))
        elif cv is not None:
            splits = chosen_splits(cv, y, strata, dependence, data.acquisition, data.groups, seed)
        else:
            splits = default_splits(y, strata, dependence, seed)
        weights = score_weights(data)
        splits = splits.scoring_only(weights > 0)
        if not splits.folds:
            _require_lone_cases(data)
        chosen = metric_for(task, metric, y, weights)
        return cls(data, task, chosen, y, dependence, splits, seed, weights)

    @classmethod
    def without_folds(cls, data: Dataset, seed: int) -> Self:
        """Return the problem for a single fit. Its groups are those given, and identical cases."""
        require_labels(data)
        task, groups = task_for(data), known_groups(data.values, data.groups)
        y, dependence = (
            task.encode(np.asarray(data.labels)),
            Dependence(groups, np.zeros(len(data))),
        )
        splits = Splits((), np.arange(len(y)), "none", "Nothing is validated.")
        return cls(data, task, task.metric(), y, dependence, splits, seed, score_weights(data))

    @property
    def groups(self) -> Ints:
        """The number of each case's independent unit."""
        return self.dependence.groups

    @property
    def units(self) -> int:
        """The number of independent units that are held out."""
        return len(np.unique(self.groups[self.splits.scored]))

    @property
    def shape(self) -> Shape:
        """The size of the data, as the specs of components take it."""
        return Shape(len(self.data), len(self.data.channels), self.data.length, self.task.width)

    @cached_property
    def are_spectra(self) -> bool:
        """Whether the cases are single curves of nearly one shape."""
        return not self.windows and are_spectra(self.data)

    @cached_property
    def hashes(self) -> Ints:
        """A pseudo-random number for each case, which depends only on its values and the seed."""
        cases = zip(self.data.values, self.data.lengths, strict=True)
        return np.array([zlib.crc32(case[:, :n].tobytes(), self.seed) for case, n in cases])

    @cached_property
    def folds_are_alike(self) -> bool:
        """Whether the training cases of every fold give each channel nearly the same scale.

        They do not if, say, one batch has a noisy channel. A fit that had seen that batch would
        turn the channel down, so the folds could not share it.
        """
        rows = [self.splits.fitted, *(fold.trained for fold in self.splits.folds)]
        whole, *folds = (Preparer().fit(self.data.take(some)) for some in rows)
        moves = [(fold.mean_ - whole.mean_, fold.spread_ - whole.spread_) for fold in folds]
        return all(np.all(np.abs(move) <= _MOST_CHANGE * whole.spread_) for move in moves)

    @cached_property
    def spreads(self) -> Floats:
        """Each channel's standard deviation in training, as (channels, 1)."""
        return Preparer().fit(self.data.take(self.splits.fitted)).spread_

    @cached_property
    def strata(self) -> Ints:
        """A number for each case, whose shares a subsample should keep."""
        return self.task.strata(self.y, self.groups)

    @cached_property
    def inner_groups(self) -> Ints:
        """The groups that a component keeps whole when it tunes itself."""
        return self.groups if self.tuning_groups is None else self.tuning_groups

    @cached_property
    def decision(self) -> Decision:
        """The class weights that the metric needs, if any."""
        rows = self.splits.fitted
        # Training repeats the cases by their sample weights, which changes the classes' shares.
        return self.metric.decision(self.y[rows], score_weights(self.data)[rows])

    def preparations(self) -> list[Prepare]:
        """Return the preparations that are worth comparing on this data, the default first."""
        crops = [Prepare(), *(Prepare(window=length) for length in self.windows[1:])]
        default, *others = crops if self.windows else useful_preparations(self.data)
        return [default, *[Prepare(target="log")] * self.spans_magnitudes, *others]

    @cached_property
    def spans_magnitudes(self) -> bool:
        """Whether the target is a number, never negative, that mostly varies more than tenfold."""
        if self.task.has_classes:
            return False
        least, low, high = np.quantile(np.asarray(self.data.labels), [0, 0.05, 0.95])
        return bool(least >= 0 and high > 10 * low)

    def cases(self, length: int) -> Dataset:
        """Return the cases as a model sees them if it reads at most `length` points."""
        window = length if self.windows else None
        return cropped(self.data, window, trailing=is_trailing(self.data))

    def scorer(self, rows: Ints | None = None) -> Scorer:
        """Return the scorer for the outputs of these rows, or of all that are held out."""
        rows = self.splits.scored if rows is None else rows
        return Scorer(self.task, self.metric, self.y[rows], self.decision, self.weights[rows])

    def fingerprint(self) -> str:
        """Return a digest of the cases, labels, groups and fitted rows, for a run's folder."""
        digest = hashlib.sha256(repr((self.shape, self.task.identity())).encode())
        values = np.where(np.isnan(self.data.values), np.inf, self.data.values)
        parts = [values, self.data.lengths, self.y, self.groups, self.splits.fitted]
        for column in (self.data.weights, *self.data.covariates.values()):
            digest.update(b"" if column is None else repr(column.tolist()).encode())
        for numbers in parts:
            portable = "<f8" if numbers.dtype.kind == "f" else "<i8"
            digest.update(np.ascontiguousarray(numbers, dtype=portable).data)
        return digest.hexdigest()

    @cached_property
    def digest(self) -> str:
        """A digest of all that must be equal for two trials' held-out outputs to be compared."""
        digest = hashlib.sha256(repr((self.fingerprint(), self.metric.name, self.seed)).encode())
        for rows in (rows for fold in self.splits.folds for rows in fold):
            digest.update(np.append(rows, -1).astype("<i8").tobytes())
        return digest.hexdigest()[:16]


def score_weights(data: Dataset) -> Floats:
    """Return how much each case counts in a score. The mean is 1."""
    return np.ones(len(data)) if data.weights is None else data.weights / data.weights.mean()


def task_for(data: Dataset) -> Task:
    """Return the task that the labels of these cases ask for."""
    if len(data.target_names) > 1:
        raise UserError("This needs one target, but the data has several. Name one as the label.")
    return TASK_TYPES[data.task].of(np.asarray(data.labels))


def _with_cognition(data: Dataset, cognition: Dataset) -> Dataset:
    """Return the training cases, then the cognition cases that are independent of them."""
    cognition = Schema.of(data).conform(cognition)
    if cognition.labels is None:
        raise UserError("The cognition set has no labels.")
    if strangers := set(cognition.classes.tolist()) - set(data.classes.tolist()):
        raise UserError(f"The cognition set has classes that training lacks: {sorted(strangers)}.")
    both = concatenate(data, cognition)
    repeats = len(data) + repeats_of(data, cognition).rows
    if len(repeats) == len(cognition):
        raise UserError("Every cognition case repeats a training case, or is in a training group.")
    if not len(repeats):
        return both
    note = f"{len(repeats)} cognition cases repeat a training case or group: left out."
    return both.take(np.delete(np.arange(len(both)), repeats)).noting(note)


def _share_of(strata: Ints, groups: Ints, share: float, seed: int) -> Fold:
    if not 0 < share < 1:
        raise UserError(f"A cognition share must lie between 0 and 1, not at {share}.")
    fold = Fold(*hold_out(strata, groups, share, seed))
    if not len(fold.held_out):
        raise UserError("That cognition share holds no whole case or group. Give a larger one.")
    return fold


def _require_lone_cases(data: Dataset) -> None:
    """Refuse data of which nothing can be held out, unless each class simply has one case."""
    if data.groups is not None and len(np.unique(data.groups)) < len(data):
        raise UserError(
            "The groups coincide with the classes, so nothing can be validated: a model could "
            "tell the groups apart without learning the classes. Measure each class in more "
            "groups, name another column with --group or, if the cases really are independent, "
            "pass --group none."
        )
