"""Proposes which columns of a table are signal, and asks about those that may not belong to it.

A column that is surely no signal is left out. Where there is only a doubt, the signal with the
column and the signal without it are rival readings.
"""

from itertools import groupby

import numpy as np

from automl_ts.arrays import Floats
from automl_ts.data.axis import is_regular
from automl_ts.data.blocks import Block
from automl_ts.data.cases import odd_rows
from automl_ts.data.propose.clocks import TRIAL_ROWS, trial_values
from automl_ts.data.propose.keys import Key, measured
from automl_ts.data.questions import Answer, Rivals
from automl_ts.data.roles import Options, listed_names
from automl_ts.data.table import Column, Table
from automl_ts.data.times import steps_within
from automl_ts.data.vocabulary import LABEL, TIME, is_metadata, mentions, says
from automl_ts.data.wording import listed

# At most this many columns at an end of the signal are tested for being unlike the rest.
_MOST_STRAYS = 3


def likely_points(table: Table, free: Table, block: Block | None, options: Options) -> list[Column]:
    """Return the signal of a wide table, among the `free` columns that have no other role."""
    if table.headed:
        signal, main, others = _named_points(free, block)
    else:
        signal, main, others = _unnamed_points(table, free, options.width), [], []
    strays, whole = [], table.as_ranges(signal)
    if options.has_targets:
        return signal
    if block and others and (block.bare or block.is_axis):
        strays = others
    elif 2 * len(main + others) <= len(signal):
        strays = (table.headed and _unlike_in_name(signal)) or _unlike_in_value(signal)
    elif block and len(block.channels) == 1 and len(signal) == len(block.axis):
        strays = _beyond_leaps(signal, np.abs(np.diff(block.axis)), 20)
        if block.bare:
            whole = [f"{np.floor(block.axis.min()):.0f}..{np.ceil(block.axis.max()):.0f}"]
    if strays:
        doubt = f"Beside the signal are columns unlike the rest: {listed(c.name for c in strays)}."
        raise _rival_signals(
            options, doubt, whole, channels=table.as_ranges(set(signal) - set(strays))
        )
    return signal


def likely_channels(
    table: Table, free: Table, key: Key, time: Column | None, options: Options, *, spectral: bool
) -> list[Column]:
    """Return the signal of a table with a row for each point, among its `free` columns."""
    signal = [column for column in measured(free.columns) if _is_channel(column, key, time)]
    if time is None and signal[1:] and signal[0] is table.columns[0] and _is_sweep(signal[0], key):
        del signal[0]
    counters = [c.name for c in signal if not (spectral or options.has_targets) and _climbs(c, key)]
    if 0 < len(counters) < len(signal):
        doubt = f"The numbers in {listed(counters)} only climb, as a counter's do."
        raise _rival_signals(options, doubt, [column.name for column in signal], ignore=counters)
    return signal


def _rival_signals(options: Options, doubt: str, whole: list[str], **without: list[str]) -> Rivals:
    """Return the readings of a signal without some doubtful columns, and with them.

    Args:
        options: what the user has stated. Each answer adds to that.
        doubt: a sentence that names the columns, and says why they may not belong.
        whole: the items of `--channels` that keep them.
        without: the option that leaves them out, with its items.
    """
    readings = {"no part of the signal": without, "part of the signal": {"channels": whole}}
    answers = [
        Answer(summary, {name: ",".join([*listed_names(getattr(options, name)), *items])})
        for summary, choice in readings.items()
        for name, items in choice.items()
    ]
    return Rivals(f"{doubt} What are they?", answers)


def _named_points(
    free: Table, block: Block | None
) -> tuple[list[Column], list[Column], list[Column]]:
    """Return the signal under a header, with its main block and any further numbered columns."""
    available = set(free.columns)
    main = [column for column in block.columns if column in available] if block else []
    families = (
        [own for own in block.others if len(own) >= min(8, len(block.axis) / 2)] if block else []
    )
    others = [c for own in families if available.issuperset(own) for c in own if c.is_numeric]
    rest = free.without([*main, *others]).columns
    numbers = [column for column in rest if column.is_numeric and not _describes_case(column)]
    is_apart = block and (block.bare or len(main + others) > len(numbers))
    wanted = {*main, *others, *([] if is_apart else numbers)}
    return [column for column in free.columns if column in wanted], main, others


def _unnamed_points(table: Table, free: Table, width: int | None) -> list[Column]:
    """Return the signal without a header, where a few whole numbers at an end describe the case."""
    numbers = [column for column in free.columns if column.is_numeric or not column.sample]
    if len(numbers) < 3 or len(table.columns) == width:
        return numbers
    facts = [
        end
        for end, near in (table.columns[:2], table.columns[:-3:-1])
        if end.is_discrete and end.distinct > 1
        if not near.is_discrete or 3 * end.distinct < near.distinct
    ]
    return [column for column in numbers if column not in facts]


def _describes_case(column: Column) -> bool:
    """Return whether a numeric column is named as a label or an id, or only counts the rows."""
    if says(column.name, LABEL[:1]) or (column.is_discrete and is_metadata(column.name)):
        return True
    digits = all(text.strip().isdecimal() for text in column.sample)
    return digits and len(column.cells) > 4 and bool(np.all(np.diff(column.numbers()) == 1))


def _unlike_in_name(signal: list[Column]) -> list[Column]:
    """Return the few columns beside a run of names of one length, such as "A" to "W"."""
    runs = [list(run) for _, run in groupby(signal, lambda column: len(column.name))]
    longest = max(runs, key=len, default=[])
    others = Table(signal).without(longest).columns
    return others if len(longest) >= max(6, 3 * len(others)) else []


def _unlike_in_value(signal: list[Column]) -> list[Column]:
    """Return the end columns that are far from their neighbours, and not constant."""
    if len(ends := list(dict.fromkeys([*signal[:100], *signal[-100:]]))) < 12:
        return []
    values = np.array([column.head(100).numbers() for column in ends])
    steps = np.median(np.nan_to_num(np.abs(np.diff(values, axis=0))), axis=1)
    steps[99:100] *= len(ends) == len(signal)  # Where the middle was cut out, there is no step.
    # In a very smooth series, even the largest step is small beside its range.
    floor = np.median(np.ptp(np.nan_to_num(values[_MOST_STRAYS:-_MOST_STRAYS]), axis=0)) / 40
    return [c for c in _beyond_leaps(ends, np.maximum(steps, floor), 4) if c.head(100).distinct > 1]


def _beyond_leaps(columns: list[Column], steps: Floats, leap: float) -> list[Column]:
    """Return the columns beyond a step, near either end, that is `leap` times any further in."""
    limit = leap * steps[_MOST_STRAYS:-_MOST_STRAYS].max() if len(columns) >= 12 else 0
    leaps: list[int] = (np.flatnonzero(steps > limit) + 1).tolist() if limit else []
    start = max((place for place in leaps if place <= _MOST_STRAYS), default=0)
    stop = min((place for place in leaps if place > _MOST_STRAYS), default=len(columns))
    return [*columns[:start], *columns[stop:]]


def _is_channel(column: Column, key: Key, time: Column | None) -> bool:
    """Return whether a column changes within a case, and is no row number or second clock."""
    if (top := trial_values(column)) is None:
        return True  # Its bad cell is named when it is read.
    cases = key.cases[:TRIAL_ROWS]
    if not len(odd_rows(top, ~np.isnan(top), cases)[0]):
        values = column.numbers() if len(top) < len(key.cases) else top
        return bool(len(odd_rows(values, ~np.isnan(values), key.cases)[0]))
    steps = steps_within(top, cases)
    if len(steps) > 20 and np.all(steps == 1) and np.nanmin(top) <= 1:
        return False
    if np.mean(steps < 0) > 0.02 or not mentions(column.name, TIME):
        return True
    # A second clock is named as one, or keeps pace with the time.
    ticks = trial_values(time) if time else None
    if ticks is None or (says(column.name, TIME) and column.is_discrete):
        return not says(column.name, TIME)
    pace = steps_within(ticks, cases)
    moving = ~np.isnan(steps) & (pace != 0)
    return not is_regular(steps[moving] / pace[moving])


def _is_sweep(column: Column, key: Key) -> bool:
    """Return whether a column steps up and down evenly in every case, as a swept potential does."""
    if column.is_discrete or len(key) == 1 or (values := trial_values(column)) is None:
        return False
    steps = np.abs(steps_within(values, key.cases[:TRIAL_ROWS]))
    return bool(np.mean(np.abs(steps - np.median(steps)) < np.median(steps) / 10) > 0.9)


def _climbs(column: Column, key: Key) -> bool:
    """Return whether whole numbers only climb. They may count frames, and give away the order."""
    if not column.is_discrete or (values := trial_values(column)) is None:
        return False
    steps = steps_within(values, key.cases[:TRIAL_ROWS])
    return bool(np.all(steps >= 0) and np.count_nonzero(steps) > 50)
