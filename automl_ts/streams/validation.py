"""Holds out a log's windows by the most independent unit of which it has enough."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from automl_ts.arrays import Array, Floats, Ints
from automl_ts.errors import UserError
from automl_ts.splits import ALWAYS_TRAINED, Fold, Splits, assign_folds

FOLDS = 5
ENOUGH_UNITS = 3
_FEWEST_BLOCKS, _MOST_BLOCKS, _WINDOWS_PER_BLOCK = 10, 100, 4
# The share of the windows that must be held out, and that by a fold which trains on their class.
_LEAST_HELD_OUT, _LEAST_LEARNABLE = 0.5, 0.9

_REASONS = {
    "groups": "Whole groups are held out, so the estimate is for new ones.",
    "recordings": "Whole recordings are held out, so the estimate is for new ones.",
    "blocks": "Blocks of time are held out, with a gap of a window on either side.",
    "pieces": "The classes have too few runs to hold out whole ones, so blocks of time within the "
    "runs are held out, with a gap of a window on either side.",
}


@dataclass(frozen=True, eq=False)
class Validation:
    """Splits, with a number per window for each kind of group.

    Attributes:
        units: what is held out whole, and counts as one observation in the estimate's interval.
        inner_groups: what a component keeps whole when it tunes itself.
    """

    splits: Splits
    units: Ints
    inner_groups: Ints


@dataclass(frozen=True, eq=False)
class Sequence:
    """What is known of each window, in order of time.

    Attributes:
        classes: each needs windows on the training side. They are all 0 for a numeric target.
        groups: the user's; all 0 if there are none.
    """

    places: Floats
    y: Array
    classes: Ints
    recordings: Ints
    groups: Ints

    def validation(self, window: int, folds: int, seed: int) -> Validation:
        """By group, else by recording, else by blocks of time."""
        for scheme, units, fold_of in self._candidates(window, folds, seed):
            is_in_time = scheme in ("blocks", "pieces")
            pairs = tuple(self._folds(fold_of, window if is_in_time else 0))
            splits = Splits(pairs, np.arange(len(units)), scheme, _REASONS[scheme])
            if self._is_enough(splits, units):
                # Left with two subjects, a ridge would learn from one, fail on the other, and
                # conclude that nothing can be learnt.
                is_few = not is_in_time and len(np.unique(units)) < FOLDS
                return Validation(splits, units, self._pieces(window, units) if is_few else units)
        raise UserError(
            f"The log is too short to validate with windows of {window} rows: some class would "
            "have none left to train on. Record more of each class, or give a shorter --window."
        )

    def _candidates(self, window: int, folds: int, seed: int) -> Iterator[tuple[str, Ints, Ints]]:
        def dealt(units: Ints) -> Ints:
            return assign_folds(self.classes, units, folds, seed)

        yield "groups", self.groups, dealt(self.groups)
        yield "recordings", self.recordings, dealt(self.recordings)
        # A run that was cut in two could be recognised by anything that drifts.
        is_new = np.r_[True, (self.y[1:] != self.y[:-1]) | (np.diff(self.recordings) != 0)]
        runs = np.cumsum(is_new)
        blocks = _numbered(self._pieces(window, 0 * runs)[runs.searchsorted(runs)])
        yield "blocks", blocks, blocks.searchsorted(blocks) * folds // len(blocks)
        yield "blocks", blocks, dealt(blocks)
        turns = np.empty(len(runs), int)
        for code in np.unique(self.classes):
            own = self.classes == code
            turns[own] = np.arange(own.sum()) * folds // own.sum()
        yield "pieces", _numbered(self.classes * folds + turns), turns

    def _pieces(self, window: int, within: Ints) -> Ints:
        """Consecutive stretches with equally many windows, cut again wherever `within` changes."""
        covered = np.minimum(np.diff(self.places), window).sum()
        count = int(np.clip(covered / (_WINDOWS_PER_BLOCK * window), _FEWEST_BLOCKS, _MOST_BLOCKS))
        return _numbered(within * count + np.arange(len(within)) * count // len(within))

    def _folds(self, fold_of: Ints, gap: int) -> Iterator[Fold]:
        for number in np.unique(fold_of[fold_of != ALWAYS_TRAINED]):
            held_out, others = np.flatnonzero(fold_of == number), np.flatnonzero(fold_of != number)
            held, places = self.places[held_out], self.places[others]
            is_far = held.searchsorted(places + gap) <= held.searchsorted(places - gap, "right")
            yield Fold(others[is_far], held_out)

    def _is_enough(self, splits: Splits, units: Ints) -> bool:
        classes, scored = self.classes, splits.scored
        wanted = min(2, len(np.unique(classes)))
        learnable = sum(
            np.isin(classes[f.held_out], classes[f.trained]).sum() for f in splits.folds
        )
        return bool(
            len(np.unique(units[scored])) >= ENOUGH_UNITS
            and len(scored) >= _LEAST_HELD_OUT * len(classes)
            and learnable >= _LEAST_LEARNABLE * len(scored)
            and np.isin(classes, classes[scored]).mean() >= _LEAST_LEARNABLE
            and all(len(np.unique(classes[fold.trained])) >= wanted for fold in splits.folds)
        )


def _numbered(keys: Ints) -> Ints:
    return np.unique(keys, return_inverse=True)[1]
