"""Splits a log's windows into folds, by the most independent unit of which the log has enough.

It also finds the rows that repeat others, which no split could keep apart from their originals.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np

from automl_ts.arrays import Array, Floats, Ints, Mask
from automl_ts.data import Dataset, Stream
from automl_ts.errors import UserError
from automl_ts.model.novelty.fingerprints import value_bits
from automl_ts.plugin.splits import assign_folds, group_numbers, merge_groups
from automl_ts.validation import Fold, Splits, Task
from automl_ts.validation.candidates import from_columns, from_ids
from automl_ts.validation.groups import Finding, GroupTest, costliest
from automl_ts.validation.probe import summaries
from automl_ts.validation.splits import FOLDS, MOST_FOLDS, with_equal_training

_ENOUGH_UNITS = 3
_FEWEST_BLOCKS, _MOST_BLOCKS, _WINDOWS_PER_BLOCK = 20, 100, 4
# The share of the windows that must be held out, and that by a fold which trains on their class.
_LEAST_HELD_OUT, _LEAST_LEARNABLE = 0.5, 0.9
# A part of a log is a copy if it repeats this many rows of an earlier part. A run of rows that
# occurs more often than the most is part of a rhythm, or of a rest.
_LEAST_COPIED_ROWS, _MOST_COPIES = 128, 4
# The rows in a hashed run, and a large odd number that scatters their bits.
_RUN, _MULTIPLIER = 32, 6364136223846793005

_REASONS = {
    "groups": "Whole groups are held out, so the estimate is for new ones.",
    "recordings": "Whole recordings are held out, so the estimate is for new ones.",
    "blocks": "Blocks of time are held out, with a gap of a window on either side.",
    "time": "Each fold trains only on earlier rows, with a gap of a window before its own.",
    "pieces": "The classes have too few runs to hold out whole ones, so blocks of time within the "
    "runs are held out, with a gap of a window on either side.",
}


@dataclass(frozen=True, eq=False)
class LogSplits:
    """The folds for a log's windows, and the groups that they keep whole.

    Attributes:
        splits: the folds.
        units: for each window, the number of what is held out whole. Each unit counts as one
            observation in the estimate's interval.
        inner_groups: for each window, the group that a component keeps whole when it tunes itself.
        window: the longest window whose gaps leave enough to train on.
    """

    splits: Splits
    units: Ints
    inner_groups: Ints
    window: int


@dataclass(frozen=True, eq=False)
class LogSplitter:
    """Chooses folds for the sampled windows. Each array has an item per window, in order of time.

    Attributes:
        places: where each window lies on the timeline.
        y: its label, as the task encodes it.
        classes: its class, which must occur on the training side. All 0 for a numeric target.
        recordings: the number of its recording.
        groups: the number of its group, such as a subject. All 0 if there are none.
    """

    places: Floats
    y: Array
    classes: Ints
    recordings: Ints
    groups: Ints

    def split(self, windows: list[int], cv: Any, seed: int) -> LogSplits:
        """Split by group, else by recording, else by blocks of time; or as the user's `cv` says."""
        candidates = ((w, *each) for w in windows for each in self._candidates(w, cv, seed))
        for window, scheme, units, folds in candidates:
            splits = Splits(folds, np.arange(len(units)), scheme, _REASONS[scheme])
            if self._can_train(splits) and (
                isinstance(cv, str) or self._holds_out_enough(splits, units)
            ):
                # Left with two subjects, a ridge would learn from one, fail on the other, and
                # conclude that nothing can be learnt.
                is_few = scheme in ("groups", "recordings") and len(np.unique(units)) < FOLDS
                inner_groups = self._pieces(window, units) if is_few else units
                return LogSplits(splits, units, inner_groups, window)
        if isinstance(cv, str):
            raise UserError(
                f"--cv {cv} leaves this log with no fold that has two classes to train on. "
                "Leave it out, or for groups, name their column with --group."
            )
        raise UserError(
            f"The log is too short to validate with windows of {windows[-1]} rows: some class "
            "would have none left to train on. Record more of it, or give a shorter --window."
        )

    def _candidates(
        self, window: int, cv: Any, seed: int
    ) -> Iterator[tuple[str, Ints, tuple[Fold, ...]]]:
        if not (cv is None or isinstance(cv, str | Integral)):
            raise UserError("For a log, cv must be a number of folds, groups or time.")
        count = int(cv) if isinstance(cv, Integral) else FOLDS
        blocks = self._blocks(window)
        if cv == "time":
            yield "time", blocks, self._from_past(blocks, window)
            return
        for scheme, units in (("groups", self.groups), ("recordings", self.recordings)):
            folds = min(len(np.unique(units)), MOST_FOLDS) if cv == "groups" else count
            whole = self._folds(assign_folds(self.classes, units, folds, seed), 0)
            yield scheme, units, with_equal_training(whole, self.classes, units)
        if cv == "groups":
            return
        yield "blocks", blocks, self._folds(_in_order(blocks, count), window)
        yield "blocks", blocks, self._folds(assign_folds(self.classes, blocks, count, seed), window)
        turns = np.empty(len(blocks), int)
        for code in np.unique(self.classes):
            own = self.classes == code
            turns[own] = _in_order(np.arange(own.sum()), count)
        yield "pieces", group_numbers(self.classes * count + turns), self._folds(turns, window)

    def _blocks(self, window: int) -> Ints:
        """Number blocks of whole runs. A run that was cut in two would be recognised by drift."""
        is_new = np.r_[True, (self.y[1:] != self.y[:-1]) | (np.diff(self.recordings) != 0)]
        runs = np.cumsum(is_new)
        return group_numbers(self._pieces(window, 0 * runs)[runs.searchsorted(runs)])

    def _pieces(self, window: int, within: Ints) -> Ints:
        """Number consecutive pieces with equally many windows, cut again where `within` changes."""
        covered = np.minimum(np.diff(self.places), window).sum()
        count = int(np.clip(covered / (_WINDOWS_PER_BLOCK * window), _FEWEST_BLOCKS, _MOST_BLOCKS))
        return group_numbers(within * count + np.arange(len(within)) * count // len(within))

    def _folds(self, fold_of: Ints, gap: int) -> tuple[Fold, ...]:
        def apart(fold: Fold) -> Fold:
            held, places = self.places[fold.held_out], self.places[fold.trained]
            is_far = held.searchsorted(places + gap) <= held.searchsorted(places - gap, "right")
            return Fold(fold.trained[is_far], fold.held_out)

        return tuple(map(apart, Splits.of_numbers(fold_of, "", "").folds))

    def _from_past(self, blocks: Ints, gap: int) -> tuple[Fold, ...]:
        folds = self._folds(_in_order(blocks, FOLDS + 1), gap)
        earlier = (Fold(trained[trained < held[0]], held) for trained, held in folds)
        return tuple(filter(self._has_classes, earlier))

    def _has_classes(self, fold: Fold) -> bool:
        return len(np.unique(self.classes[fold.trained])) > min(1, self.classes.max())

    def _can_train(self, splits: Splits) -> bool:
        return bool(splits.folds) and all(map(self._has_classes, splits.folds))

    def _holds_out_enough(self, splits: Splits, units: Ints) -> bool:
        classes, scored = self.classes, splits.scored
        learnable = [np.isin(classes[held], classes[trained]) for trained, held in splits.folds]
        return bool(
            len(np.unique(units[scored])) >= _ENOUGH_UNITS
            and len(scored) >= _LEAST_HELD_OUT * len(classes)
            and np.concatenate(learnable).mean() >= _LEAST_LEARNABLE
            and np.isin(classes, classes[scored]).mean() >= _LEAST_LEARNABLE
        )


def repeated_rows(log: Stream) -> Mask:
    """Return which rows are exact copies of an earlier part of the log, as after two exports."""
    hashes = run_hashes(log)
    # The values themselves pick the runs to compare, so that a copy has the same ones picked.
    marks = np.flatnonzero(((hashes >> 32) % 16 == 0) & (hashes != 0))
    _, firsts, codes, counts = np.unique_all(hashes[marks])
    shifts = (marks - marks[firsts[codes]])[counts[codes] <= _MOST_COPIES]
    marks, is_copy = marks[counts[codes] <= _MOST_COPIES], np.zeros(len(log), dtype=bool)
    starts = np.flatnonzero(np.diff(shifts, prepend=-1))
    lasts = np.r_[starts[1:], len(marks)][: len(starts)] - 1
    is_long = (shifts[starts] > 0) & (marks[lasts] - marks[starts] >= _LEAST_COPIED_ROWS)
    for a, b in zip(starts[is_long], lasts[is_long], strict=True):
        # The copy goes on, to either side of its outermost marks, for as long as the runs agree.
        rows = np.arange(
            max(shifts[a], marks[a] - _LEAST_COPIED_ROWS),
            min(len(hashes), marks[b] + _LEAST_COPIED_ROWS),
        )
        same = rows[(hashes[rows] == hashes[rows - shifts[a]]) & (hashes[rows] != 0)]
        is_copy[same[0] : same[-1] + _RUN] = True
    return is_copy


def run_hashes(log: Stream) -> Ints:
    """Return a hash of the run of rows that begins at each row; 0 if it mostly stands still.

    Single rows recur by chance, and a run that stands still could be from any log.
    """
    rows = np.zeros(len(log), dtype=np.int64)
    for channel in log.values.T:
        rows = (rows + value_bits(channel)) * _MULTIPLIER
        rows = (rows ^ (rows >> 32)) * _MULTIPLIER
    sums, changes = np.r_[0, np.cumsum(rows)], np.cumsum(np.diff(rows, prepend=0) != 0)
    moves = changes[_RUN - 1 :] - changes[: 1 - _RUN] > _RUN / 2
    return np.pad((sums[_RUN:] - sums[:-_RUN]) * moves, (0, min(_RUN - 1, len(log))))


def labelled_hashes(log: Stream) -> Ints:
    """Return the hashes by which a log's labelled rows are recognised when they come again."""
    hashes = run_hashes(log)[log.labelled()[0]]
    return np.extract(hashes != 0, hashes)


def hidden_groups(
    log: Stream, rows: Ints, windows: Dataset, task: Task, units: Ints
) -> Finding | None:
    """Return the undeclared groups, from the log's other columns or its ids, that matter most.

    `windows` holds a case for each of the `rows`, and `units` is what would be held out otherwise.
    """
    recordings = log.starts.searchsorted(rows, "right") - 1
    columns = {name: column[recordings] for name, column in log.metadata.items()}
    columns |= {name: column[rows] for name, column in log.row_metadata.items()}
    declared = rows if log.groups is None else log.groups[recordings]
    test = GroupTest(summaries(windows), task, task.encode(np.asarray(windows.labels)))
    findings = []
    for candidate in (*from_columns(columns), *from_ids(log.ids[recordings])):
        groups = merge_groups(candidate.groups, declared)
        # Groups that take turns from window to window could not be kept apart.
        if 0 < np.count_nonzero(np.diff(groups)) < len(rows) / _WINDOWS_PER_BLOCK:
            pieces = group_numbers(units * len(rows) + groups)
            findings.append(test.finding(replace(candidate, groups=groups), pieces))
    return costliest(findings)


def _in_order(units: Ints, count: int) -> Ints:
    """Divide sorted units into `count` consecutive parts of about equal size."""
    return units.searchsorted(units) * count // len(units)
