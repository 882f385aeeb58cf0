"""Proposes where a table's cases lie: in its rows, in its columns, or in runs of its rows.

The last two layouts each get the strength of their evidence. One that is certain is taken, and
those that are only possible are rivals. With evidence for neither, each row is a case.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from enum import IntEnum, auto
from itertools import takewhile

import numpy as np

from automl_ts.arrays import Ints
from automl_ts.data.axis import is_regular, runs_one_way, within
from automl_ts.data.blocks import Block, find_block
from automl_ts.data.cases import Transposed, contradictions, paired
from automl_ts.data.numerals import parse, unit_of
from automl_ts.data.propose.clocks import TRIAL_ROWS, is_spectral, trial_values
from automl_ts.data.propose.keys import Key, find_structure, id_column, is_label_like, measured
from automl_ts.data.propose.signals import likely_channels, likely_points
from automl_ts.data.questions import Answer, Rivals
from automl_ts.data.roles import FILE, ROW, SENSOR, Options, Roles
from automl_ts.data.table import Column, Table
from automl_ts.data.times import changes, date_format_of, grouping, holds_dates, steps_within
from automl_ts.data.vocabulary import (
    CHANNEL,
    ID,
    LABEL,
    ROW_NUMBER,
    SPECTRAL,
    TIME,
    is_metadata,
    is_unit,
    ranked,
    says,
    spectral_axis,
    tier,
)
from automl_ts.data.wording import listed
from automl_ts.errors import UserError

_AXIS_OF_SENSOR = re.compile(r"(.*[\W_]|a|g|acc|gyro?|mag)?[xyz]", re.IGNORECASE)
# Sensors are seldom more than the first number, or numbered beyond the second.
_FEW_COLUMNS, _MANY_COLUMNS = 12, 32
_IN_WORDS = {
    "wide": "each row is a case",
    "transposed": "each column is a case",
    "long": "the rows follow each other in time",
    "stream": "the rows are a log, to be cut into windows",
}


class Evidence(IntEnum):
    """What a table's structure says of one way to read it."""

    AGAINST = auto()
    POSSIBLE = auto()
    CERTAIN = auto()

    @classmethod
    def settled(cls, holds: object) -> "Evidence":
        """Return the evidence of a check that decides either way."""
        return cls.CERTAIN if holds else cls.AGAINST


def propose_layout(
    table: Table, roles: Roles, options: Options, label_rows: Collection[int] = ()
) -> Roles:
    """Return the roles with a layout, id, time and signal. A log's likely label is filled in too.

    Args:
        table: the source.
        roles: what is known so far. Its `ignored` columns are left out of every reading.
        options: what the user has stated.
        label_rows: the number of rows in each separate table that may describe the cases.
    """
    free = table.without([*roles.ignored, *roles.covariates])
    if not free.columns:
        raise UserError("--ignore leaves no column.")
    block = find_block(free.columns) if table.headed else None
    is_matrix = roles.sensors and not table.headed and len(table.columns) > 16
    layout = options.layout or ("wide" if table.label is not None or is_matrix else None)
    found: dict[Evidence, list[Roles]] = {evidence: [] for evidence in Evidence}
    # A folder's transposed files have been stacked as one long table.
    if table.files is None and layout in (None, "transposed"):
        reading, evidence = _as_transposed(table, free, block, roles, options, label_rows)
        found[evidence].append(reading)
    # Columns beside a time may be cases, however surely they could be one recording's channels.
    is_timed = any(reading.time for reading in found[Evidence.POSSIBLE])
    if layout != "wide" and not found[Evidence.CERTAIN]:
        reading, evidence = _as_recordings(table, free, block, roles, options)
        found[min(evidence, Evidence.POSSIBLE) if is_timed else evidence].append(reading)
    if found[Evidence.CERTAIN]:
        return found[Evidence.CERTAIN][0]
    if layouts := [reading.layout for reading in found[Evidence.POSSIBLE]]:
        if layouts == ["folder"]:
            layouts = ["long", "stream", "wide"]
        elif len(layouts) == 1:
            layouts += ["long", "wide"] if is_timed else ["wide"]
        answers = [Answer(_IN_WORDS[name], {"layout": name}) for name in layouts]
        raise Rivals(f"The table can be read in {len(answers)} ways. Where are its cases?", answers)
    options.refuse("a wide table, whose axis is its header", "time")
    return _as_wide(table, free, block, roles, options)


def _as_wide(
    table: Table, free: Table, block: Block | None, roles: Roles, options: Options
) -> Roles:
    """Propose a case in each row: the signal is a block of like columns, and the id another."""
    numbered = block.columns if block else []
    chosen = table.select(options.channel_names if block else options.channels)
    if options.ranges and block:
        if extra := [c.name for c in chosen if c.is_numeric and c not in numbered]:
            raise UserError(
                f"{listed(extra)} cannot be part of the spectrum. Pass it with --covariates."
            )
        kept = np.flatnonzero(within(block.axis, options.ranges))
        chosen += [own[place] for own in block.channels.values() for place in kept]
    stacked = [column for column in chosen if not column.is_numeric and column.sample]
    unnamed = free.without([options.label or table.label, options.id, options.group])
    signal = [c for c in chosen if c not in stacked and c.name not in roles.ignored]
    if not (signal := signal or likely_points(table, unnamed, block, options)):
        raise UserError(
            f"No column holds a signal: {listed(column.name for column in table.columns)}. "
            "Name the ones that do with --channels."
        )
    unchosen = Table(numbered).without(signal).columns if chosen else []
    roles = replace(roles, layout="wide", ignored=(*roles.ignored, *(c.name for c in unchosen)))
    if roles.sensors and table.find(SENSOR):
        own = FILE if roles.sensors == (ROW,) else f"{FILE},{ROW}"
        points = tuple(column.name for column in signal if column.name != SENSOR)
        return replace(roles, id=options.id or own, channel=SENSOR, signal=points)
    rest = free.without([*signal, *numbered, options.label])
    key = table.select(options.id) or id_column(rest)
    sensors = stacked or (column for column in rest.columns if _names_channels(column, key))
    channel = next((c for c in sensors if c not in key and c.distinct > 1), None) if key else None
    if stacked and channel is None:
        stacked[0].numbers()  # It was meant as signal, so this names its first bad cell.
    return replace(
        roles,
        signal=tuple(column.name for column in signal),
        id=",".join(column.name for column in key) or None,
        channel=channel.name if channel else None,
    )


def _names_channels(column: Column, ids: list[Column]) -> bool:
    """Return whether a column's values look like sensors, and every case has one row for each."""
    rows = len(column.cells)
    are_sensors = column.is_discrete and (
        says(column.name, CHANNEL)
        or (all(map(_AXIS_OF_SENSOR.fullmatch, column.encoded[1])) and not is_metadata(column.name))
    )
    return (
        are_sensors
        and len(Key.of([*ids, column], rows)) == rows == len(Key.of(ids, rows)) * column.distinct
    )


def _as_transposed(
    table: Table,
    free: Table,
    block: Block | None,
    roles: Roles,
    options: Options,
    label_rows: Collection[int],
) -> tuple[Roles, Evidence]:
    """Propose a case in each column: an axis runs down one, with nothing but numbers beside it."""
    forced = options.layout == "transposed"
    axis = table.named(options.time) if options.time else _axis_column(free)
    if not forced and set(table.found(options.label, options.id, options.group)) - {axis}:
        return roles, Evidence.AGAINST
    sheet = Transposed.of(table, axis)
    roles = replace(roles, layout="transposed", id=options.id, signal=())
    if not (options.time or _is_axis(sheet, free, block)):
        # A bare matrix has no axis, so only a table of labels can show which way it lies.
        is_bare = (
            len(free.columns) in label_rows
            and not (block and (block.is_axis or block.bare))
            and all(c.is_numeric for c in free.columns[:20])
        )
        is_square = is_bare and not forced and len(table) in label_rows
        return roles, Evidence.POSSIBLE if is_square else Evidence.settled(forced or is_bare)
    evidence = Evidence.CERTAIN if forced else _transposed_evidence(sheet, free, block, options)
    if evidence is Evidence.AGAINST:
        return roles, evidence
    spectral = is_spectral(sheet.axis, np.zeros(len(sheet.body), dtype=np.intp))
    chosen = table.select(options.channel_names if spectral else options.channels)
    remarks = [column for column in sheet.beside if not column.is_numeric and column.sample]
    remarks += _other_axes(sheet) if spectral and not chosen else []
    return replace(
        roles,
        time=axis.name,
        signal=tuple(column.name for column in chosen),
        ignored=(*roles.ignored, *(column.name for column in remarks)),
        spectral=spectral,
    ), evidence


def _axis_column(free: Table) -> Column:
    """Return the first column, unless another is named as the axis."""
    first, *others = free.columns
    if others and says(first.name, ROW_NUMBER) and says(others[0].name, SPECTRAL, TIME):
        return others[0]
    named = (c for c in free.columns if _names_wavelengths(c.name))
    return first if is_metadata(first.name) else next(named, first)


def _names_wavelengths(name: str) -> bool:
    """Return whether a name can only be a spectrum's axis, as "frequency" or "900 nm" need not."""
    return not re.match(r".*\d\d", name) and spectral_axis(name)[0] in ("wavelength", "wavenumber")


def _is_axis(sheet: Transposed, free: Table, block: Block | None) -> bool:
    """Return whether the column of coordinates runs one way, or is named so and never repeats."""
    axis = sheet.axis
    if block and not sheet.place and free.columns[:2] == block.columns[:2]:
        return False
    cells = (parse(text.removesuffix(unit_of(text)), axis.places.decimal) for text in axis.sample)
    some = [number for number in cells if number is not None]
    is_named = holds_dates(axis) or (bool(some) and _names_wavelengths(axis.name))
    return (is_named and axis.distinct == len(sheet.body)) or (
        axis.is_numeric and runs_one_way(some)
    )


def _transposed_evidence(
    sheet: Transposed, free: Table, block: Block | None, options: Options
) -> Evidence:
    """Weigh whether the columns beside one that could be an axis are cases."""
    axis, rows, dated = sheet.axis, len(sheet.body), holds_dates(sheet.axis)
    beside = [column for column in sheet.beside if free.find(column.name)]
    tried = [column for column in (*beside[:50], *beside[50:][-5:]) if column.sample]
    numeric = [column for column in tried if column.is_numeric]
    # A column of remarks may stand beside many spectra.
    remarks = len(tried) / 5 if sheet.details or _names_wavelengths(axis.name) else 0
    if not numeric or len(tried) - len(numeric) > remarks or any(map(_describes_rows, tried)):
        return Evidence.AGAINST
    numbers = np.zeros(1) if dated else (quantities := axis.quantities())[~np.isnan(quantities)]
    counts = not dated and numbers[0] < 100 and np.all(np.diff(numbers) == 1)
    # The header may be the axis instead. Samples may be numbered too, but then in steps of one.
    rival = block is not None and block.is_axis and np.any(np.diff(block.axis) != 1)
    headings = [cells[sheet.place] for _, cells in sheet.details]
    if says(axis.name, SPECTRAL) or not all(map(is_unit, filter(None, headings))):
        return Evidence.settled(not (rival and counts))
    tall = rows > len(beside)
    if dated or says(axis.name, TIME) or options.time:
        if not (block is None or (tall and not rival) or sheet.details or options.time):
            return Evidence.AGAINST
        # Beside a time, a few columns may as well be the channels of one recording.
        is_few = 1 < len(beside) <= _MANY_COLUMNS and not (block and says(block.prefix, ID))
        return Evidence.POSSIBLE if is_few and not options.used("names") else Evidence.CERTAIN
    if rival or rows < 8 or axis.places.python:
        return Evidence.AGAINST
    # A first column that only climbs may as well number the rows, or be a sorted target.
    large, even = numbers.min() >= 100, is_regular(np.diff(numbers))
    if not free.headed or says(axis.name, ROW_NUMBER):
        return Evidence.settled(large or (even and not axis.is_discrete))
    if axis.is_discrete and (is_metadata(axis.name) or any(c.is_discrete for c in numeric)):
        return Evidence.AGAINST
    if not (large and tall) and (axis.is_discrete or not even or says(axis.name, LABEL)):
        return Evidence.AGAINST
    return Evidence.CERTAIN if tall else Evidence.POSSIBLE


def _describes_rows(column: Column) -> bool:
    """Return whether numbers are a label or an id of the rows, and not a case's values."""
    is_few = column.is_discrete and len(column.cells) >= 40 and column.is_steady
    return says(column.name, LABEL) or (
        is_few and 1 < column.distinct <= min(20, len(column.cells) / 20)
    )


def _other_axes(sheet: Transposed) -> list[Column]:
    """Return the columns that give the axis again in another unit, as wavenumbers or pixels do."""
    values = [sheet.body.columns[place] for _, place in sheet.pairs(Roles())]
    ends = [column for column in dict.fromkeys([*values[:3], values[-1]]) if column.is_numeric]
    axis, found = sheet.axis.quantities(), []
    for column in (column for column in ends if runs_one_way(column.numbers())):
        with np.errstate(all="ignore"):
            fit = np.abs(np.corrcoef([column.numbers(), axis, 1 / axis])[0, 1:])
        if _names_wavelengths(column.name) or (len(axis) >= 8 and np.any(fit > 1 - 1e-6)):
            found.append(column)
    return found if len(found) < len(ends) else []


def _as_recordings(
    table: Table, free: Table, block: Block | None, roles: Roles, options: Options
) -> tuple[Roles, Evidence]:
    """Propose that the rows follow each other in time, with a column for each channel."""
    forced = bool(options.used("layout", "time"))
    if not forced and _is_plainly_wide(table, block):
        return roles, Evidence.AGAINST
    chosen = [] if options.ranges else table.select(options.channels)
    others = free.without([*(block.columns if block else []), *chosen])
    is_open = not (options.used("label", "labels", "names") or roles.labels or options.has_targets)
    label = table.find(options.label) or _named_label(
        others.columns if is_open or options.has_targets else []
    )
    key, time, channel = find_structure(
        table, others.without([label]).columns, chosen, label, options
    )
    structure = [*key.columns, time, channel]
    is_named = label and says(label.name, LABEL)
    flags = [] if is_named else _flags(table, others.without(structure).columns, key)
    label = label or (flags[0] if flags and is_open else None)
    spectral = time is not None and is_spectral(time, key.cases)
    in_bouts = label is not None and not spectral and _changes_in_bouts(label, key.cases)
    if forced or table.files is not None:
        is_sure = forced or time or not _numbered_points(table, block)
        evidence = Evidence.CERTAIN if is_sure else Evidence.POSSIBLE
    else:
        evidence = _recordings_evidence(free, block, key, time, label if in_bouts else None)
    if evidence is Evidence.AGAINST:
        return roles, evidence
    free = free.without([*structure, label, *(flags if label in flags and not chosen else [])])
    stated = table.select(options.channel_names if spectral else options.channels)
    signal = [column for column in stated if column in free.columns] or likely_channels(
        table, free.without([options.group]), key, time, options, spectral=spectral
    )
    if not signal:
        raise UserError(
            "No column holds numbers that change within a case. Name the signal with --channels, "
            "or the cases with --id."
        )
    is_stream = options.layout == "stream" or (options.layout is None and in_bouts)
    return replace(
        roles,
        layout="stream" if is_stream else "long" if table.files is None else "folder",
        label=label.name if label else None,
        id=",".join(column.name for column in key.columns) or FILE,
        time=time.name if time else None,
        date_format=roles.date_format or (date_format_of(time, key.cases) if time else None),
        signal=tuple(column.name for column in signal),
        spectral=spectral and not is_stream,
        channel=channel.name if channel else None,
    ), evidence


def _is_plainly_wide(table: Table, block: Block | None) -> bool:
    """Return whether a table's header is an axis, or its shape leaves no room for recordings."""
    rows_in_file = len(table) / table.files.distinct if table.files else 0
    is_axis = block and block.is_axis and (table.files is None or len(block.axis) >= 16)
    is_matrix = not table.headed and len(table.columns) > max(64, rows_in_file)
    return bool(is_axis or is_matrix or rows_in_file == 1)


def _named_label(columns: Sequence[Column]) -> Column | None:
    """Return the column that is best named as a label, and of those the one that changes least."""
    named = [
        c
        for c in ranked(columns, LABEL)
        if (c.is_discrete or says(c.name, LABEL[:1])) and c.distinct > 1
    ]
    return min(
        named,
        key=lambda c: (tier(c.name, LABEL), np.count_nonzero(changes(c.meanings))),
        default=None,
    )


def _flags(table: Table, columns: Sequence[Column], key: Key) -> list[Column]:
    """Return the columns that could label a log's rows, if nothing could label whole recordings.

    Those are words, or else a few whole numbers at an end of the table, where no sensor is put.
    """
    like = [column for column in columns if is_label_like(column)]
    if not all(len(contradictions(column, key.cases)[0]) for column in like):
        return []
    last = takewhile(
        lambda c: c in like and (c is table.columns[-1] or c.distinct <= 3), table.columns[::-1]
    )
    return (
        [c for c in like if not c.is_numeric]
        or [*last]
        or [c for c in like if c is table.columns[0]]
    )


def _changes_in_bouts(label: Column, cases: Ints) -> bool:
    """Return whether a label changes within recordings as a stream's does, and not by a slip."""
    count, varying = cases.max() + 1, len(np.unique(cases[contradictions(label, cases)[0]]))
    if label.is_numeric and (not label.is_discrete or label.distinct > 20):
        return bool(4 * varying > count)
    order = grouping(cases)
    bouts = np.diff(
        np.flatnonzero(changes(label.meanings[order]) | changes(cases[order])), append=len(cases)
    )
    slips = bouts.min() <= 2 and len(bouts) <= count + 2 * varying and count > 1
    return bool(bouts.mean() >= 4 and 10 * varying > count and not slips)


def _numbered_points(table: Table, block: Block | None) -> int:
    """Return how many columns have only a number to go by, or 0 if they are few or are sensors."""
    named = len(block.axis) if block and not says(block.prefix, CHANNEL) else 0
    count = named if table.headed else len(table.columns)
    return count if count > _MANY_COLUMNS else 0


def _recordings_evidence(
    free: Table, block: Block | None, key: Key, time: Column | None, row_label: Column | None
) -> Evidence:
    """Weigh whether a single table's rows are points in time, rather than cases."""
    sensors = block is None or says(block.prefix, CHANNEL)
    many = _numbered_points(free, block) if free.headed else 0
    if key.rows_each < 3 or many > 2 * key.rows_each or (many and len(key) == 1):
        return Evidence.AGAINST
    if time is not None:
        named = holds_dates(time) or is_metadata(time.name)
        if key.columns or row_label is not None:
            return Evidence.settled(key.columns or named or _rows_follow_on(free, key, row_label))
        # One recording, unless a label that changes from row to row makes each a dated case.
        is_narrow = sensors and len(free.columns) < min(_MANY_COLUMNS + 2, len(free) / 4)
        return Evidence.settled(
            named and is_narrow and not any(c.distinct > 1 for c in ranked(free.columns, LABEL))
        )
    if many or (block and block.bare):
        return Evidence.AGAINST
    if any(says(c.name, ID) or not is_metadata(c.name) for c in key.columns):
        # Only many rows to an id, and few columns, tell recordings from replicates.
        many_rows = key.rows_each > max(len(free.columns), _FEW_COLUMNS)
        if not many_rows or ranked(key.columns, ID):
            return Evidence.settled(many_rows)
    bouts = len(key) if row_label is None else int(changes(row_label.meanings).sum())
    own_names = any(not column.is_numeric and not column.is_steady for column in free.columns[:99])
    if own_names or len(free.columns) > 2 * _MANY_COLUMNS or not 1 < bouts <= len(free) / 10:
        return Evidence.AGAINST
    follow = _rows_follow_on(free, key, row_label)
    recur = row_label is not None and len(key) == 1 and bouts >= 2 * row_label.distinct
    if sum((follow, recur, sensors and len(measured(free.columns)) <= _FEW_COLUMNS)) >= 2:
        return Evidence.CERTAIN
    return Evidence.POSSIBLE if follow else Evidence.AGAINST


def _rows_follow_on(table: Table, key: Key, label: Column | None) -> bool:
    """Return whether neighbouring rows are more alike than others of their recording and class."""
    cases = (key.cases if label is None else paired(key.cases, label.meanings))[:TRIAL_ROWS]
    ratios = []
    for values in map(trial_values, measured(table.without([label, *key.columns]).columns)[:12]):
        if values is not None and (known := ~np.isnan(values)).sum() > 10:
            values, owners = values[known] / (np.abs(values[known]).max() or 1), cases[known]
            means = np.bincount(owners, values) / np.maximum(np.bincount(owners), 1)
            spread, steps = np.var(values - means[owners]), steps_within(values, owners)
            # Von Neumann's ratio, halved, is 1 for independent rows.
            ratios += [np.mean(steps**2) / (2 * spread)] if spread > 1e-20 and len(steps) else []
    return bool(ratios and np.median(ratios) < 0.6)
