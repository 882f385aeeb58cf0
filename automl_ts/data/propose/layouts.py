"""Proposes whether a table's cases are its rows or its columns, and which columns are signal.

`recordings` proposes the third layout, in which a case is a run of rows. Each layout gets the
strength of its evidence. If none is certain and several are possible, they are rivals.
"""

import re
from collections.abc import Collection
from dataclasses import replace
from itertools import groupby

import numpy as np

from automl_ts.arrays import Floats
from automl_ts.data.axis import is_regular, runs_one_way, within
from automl_ts.data.blocks import Block, find_block
from automl_ts.data.cases import Transposed, combined
from automl_ts.data.numerals import parse, unit_of
from automl_ts.data.propose.clocks import is_spectral
from automl_ts.data.propose.recordings import Evidence, as_recordings
from automl_ts.data.questions import Answer, Rivals
from automl_ts.data.roles import FILE, ROW, SENSOR, Options, Roles
from automl_ts.data.table import Column, Table
from automl_ts.data.times import holds_dates
from automl_ts.data.vocabulary import (
    CHANNEL,
    GROUP,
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
)
from automl_ts.data.wording import listed
from automl_ts.errors import UserError

_AXIS_OF_SENSOR = re.compile(r"(.*[\W_]|a|g|acc|gyro?|mag)?[xyz]", re.IGNORECASE)
# At most this many columns at an end of the signal are tested for being unlike the rest.
_MOST_STRAYS = 3
_IN_WORDS = {
    "wide": "each row is a case",
    "transposed": "each column is a case",
    "long": "the rows follow each other in time",
    "stream": "the rows are a log, to be cut into windows",
}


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
    free = table.without(map(table.find, (*roles.ignored, *roles.covariates)))
    if not free.columns:
        raise UserError("--ignore leaves no column.")
    block = find_block(free.columns) if table.headed else None
    layout = options.layout or (
        "wide"
        if table.label is not None
        or (roles.sensors and not table.headed and len(table.columns) > 16)
        else None
    )
    found: dict[Evidence, list[Roles]] = {evidence: [] for evidence in Evidence}
    # A folder's transposed files have been stacked as one long table.
    if table.files is None and layout in (None, "transposed"):
        reading, evidence = _as_transposed(table, free, block, roles, options, label_rows)
        found[evidence].append(reading)
    lone = bool(found[Evidence.POSSIBLE]) and found[Evidence.POSSIBLE][0].time is not None
    if layout != "wide" and not found[Evidence.CERTAIN]:
        reading, evidence = as_recordings(table, free, block, roles, options)
        found[Evidence.POSSIBLE if lone and evidence is Evidence.CERTAIN else evidence].append(
            reading
        )
    if found[Evidence.CERTAIN]:
        return found[Evidence.CERTAIN][0]
    if layouts := [reading.layout for reading in found[Evidence.POSSIBLE]]:
        if layouts == ["folder"]:
            layouts = ["long", "stream", "wide"]
        elif len(layouts) == 1:
            layouts += ["long", "wide"] if lone else ["wide"]
        answers = [Answer(_IN_WORDS[name], {"layout": name}) for name in layouts]
        raise Rivals(f"The table can be read in {len(answers)} ways. Where are its cases?", answers)
    options.refuse("a wide table, whose axis is its header", "time")
    return _as_wide(table, free, block, roles, options)


def _as_wide(
    table: Table, free: Table, block: Block | None, roles: Roles, options: Options
) -> Roles:
    """Propose a case in each row: the signal is a block of like columns, and the id another."""
    named = [
        table.find(p)
        for role in (options.label or table.label, options.id, options.group)
        for p in table.parts(role)
    ]
    chosen = table.select(options.channel_names if block else options.channels)
    if options.ranges and block:
        if extra := [
            column.name for column in chosen if column.is_numeric and column not in block.columns
        ]:
            raise UserError(
                f"{listed(extra)} cannot be part of the spectrum. Pass it with --covariates."
            )
        kept = within(block.axis, options.ranges)
        chosen += [
            c for own in block.channels.values() for c, keep in zip(own, kept, strict=True) if keep
        ]
    signal = [
        column
        for column in chosen
        if (column.is_numeric or not column.sample) and column.name not in roles.ignored
    ]
    if not (signal := signal or _likely_signal(table, free.without(named), block, options)):
        raise UserError(
            f"No column holds a signal: {listed(column.name for column in table.columns)}. "
            "Name the ones that do with --channels."
        )
    rest = free.without([*signal, *(block.columns if block else []), table.find(options.label)])
    unchosen = (
        [c.name for c in Table(block.columns).without(signal).columns] if block and chosen else []
    )
    roles = replace(
        roles,
        layout="wide",
        signal=tuple(c.name for c in signal),
        ignored=(*roles.ignored, *unchosen),
    )
    if roles.sensors and table.find(SENSOR):
        own = FILE if roles.sensors == (ROW,) else f"{FILE},{ROW}"
        signal_names = tuple(name for name in roles.signal if name != SENSOR)
        return replace(roles, id=options.id or own, channel=SENSOR, signal=signal_names)
    key = table.select(options.id) or id_column(rest)
    stacked = [column for column in chosen if not column.is_numeric and column.sample]
    channel = next(
        (c for c in stacked or rest.columns if _names_channels(c, key, bool(stacked))), None
    )
    if stacked and channel is None:
        stacked[0].numbers()
    return replace(
        roles, id=",".join(c.name for c in key) or None, channel=channel.name if channel else None
    )


def _likely_signal(
    table: Table, free: Table, block: Block | None, options: Options
) -> list[Column]:
    """Return the columns that look like the signal, or ask about those that may not belong."""
    signal, numbered, others = (
        _named_signal(free, block)
        if table.headed
        else (_bare_signal(table, free, options.width), [], [])
    )
    everything = ",".join(table.as_ranges(signal))
    strays: list[Column] = []
    if options.has_targets:
        return signal
    if block and others and (block.bare or block.is_axis):
        strays = others
    elif 2 * len(numbered + others) <= len(signal):
        strays = (table.headed and _unlike_in_name(signal)) or _unlike_in_value(signal)
    elif block and len(block.channels) == 1 and len(signal) == len(block.axis):
        strays = _beyond_leaps(signal, np.abs(np.diff(block.axis)), 20)
        if block.bare:
            everything = f"{np.floor(block.axis.min()):.0f}..{np.ceil(block.axis.max()):.0f}"
    if not strays:
        return signal
    rest = ",".join(table.as_ranges(set(signal) - set(strays)))
    raise Rivals(
        f"Beside the signal are columns unlike the rest: {listed(c.name for c in strays)}. "
        "What are they?",
        [
            Answer("facts about the cases", {"channels": rest}),
            Answer("part of the signal", {"channels": everything}),
        ],
    )


def _named_signal(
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
    measured = [column for column in rest if column.is_numeric and not _describes_case(column)]
    is_apart = block and (block.bare or len(main + others) > len(measured))
    wanted = {*main, *others, *([] if is_apart else measured)}
    return [column for column in free.columns if column in wanted], main, others


def _bare_signal(table: Table, free: Table, width: int | None) -> list[Column]:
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
    longest = max(
        (list(run) for _, run in groupby(signal, lambda c: len(c.name))), key=len, default=[]
    )
    others = Table(signal).without(longest).columns
    return others if len(longest) >= max(6, 3 * len(others)) else []


def _unlike_in_value(signal: list[Column]) -> list[Column]:
    """Return the end columns that are far from their neighbours, and not constant."""
    if len(ends := list(dict.fromkeys([*signal[:100], *signal[-100:]]))) < 12:
        return []
    values = np.array([column.head(100).numbers() for column in ends])
    steps = np.median(np.nan_to_num(np.abs(np.diff(values, axis=0))), axis=1)
    steps[99:100] *= len(ends) == len(signal)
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


def id_column(table: Table) -> list[Column]:
    """Return the column that names a wide table's rows in a list, which is empty if none does."""
    free = [
        c for c in table.columns[:200] if c.is_discrete and c.distinct and c.first_blank() is None
    ]
    unique = [column for column in free if column.distinct == len(column.cells)]
    named = [column for column in ranked(free, ID) if column in unique or says(column.name, ID[:2])]
    words = [
        c
        for c in free
        if 2 * c.distinct > len(c.cells)
        and not (c.is_numeric or says(c.name, LABEL, GROUP) or holds_dates(c))
    ]
    # Rows that are a case's channels may have only its subject or trial for an id.
    stacked = ranked(free, ID) + ranked(free, GROUP) if ranked(free, CHANNEL) else []
    return [*named, *words, *stacked, *ranked(unique, ROW_NUMBER), *ranked(unique, GROUP[:1])][:1]


def _names_channels(column: Column, key: list[Column], asked: bool) -> bool:
    """Return whether every case has one row for each value of a column, as for each sensor."""
    if not key or column in key or not column.is_discrete or column.distinct < 2:
        return False
    axes = all(map(_AXIS_OF_SENSOR.fullmatch, column.encoded[1])) and not is_metadata(column.name)
    if asked or not (axes or says(column.name, CHANNEL)):
        return asked
    rows = len(column.cells)
    return bool(
        combined([*key, column], rows).max() + 1
        == rows
        == (combined(key, rows).max() + 1) * column.distinct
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
    forced, axis = (
        options.layout == "transposed",
        table.named(options.time) if options.time else _axis_column(free),
    )
    named = [
        table.find(name)
        for role in (options.label, options.id, options.group)
        for name in table.parts(role)
    ]
    if not forced and any(column not in (None, axis) for column in named):
        return roles, Evidence.AGAINST
    sheet, roles = (
        Transposed.of(table, axis),
        replace(roles, layout="transposed", id=options.id, signal=()),
    )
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
    ignored = (*roles.ignored, *(column.name for column in remarks))
    return replace(
        roles,
        time=axis.name,
        signal=tuple(c.name for c in chosen),
        ignored=ignored,
        spectral=spectral,
    ), evidence


def _axis_column(free: Table) -> Column:
    """Return the first column, unless another is named as the axis."""
    first, *others = free.columns
    if others and says(first.name, ROW_NUMBER) and says(others[0].name, SPECTRAL, TIME):
        return others[0]
    return (
        first
        if is_metadata(first.name)
        else next((c for c in free.columns if _names_light(c.name)), first)
    )


def _names_light(name: str) -> bool:
    """Return whether a name can only be a spectrum's axis, as "frequency" or "900 nm" need not."""
    return not re.match(r".*\d\d", name) and spectral_axis(name)[0] in ("wavelength", "wavenumber")


def _is_axis(sheet: Transposed, free: Table, block: Block | None) -> bool:
    """Return whether the column of coordinates runs one way, or is named so and never repeats."""
    axis = sheet.axis
    cells = (parse(text.removesuffix(unit_of(text)), axis.places.decimal) for text in axis.sample)
    some = [number for number in cells if number is not None]
    unsorted = (holds_dates(axis) or (some and _names_light(axis.name))) and axis.distinct == len(
        sheet.body
    )
    leads_block = block and not sheet.place and free.columns[:2] == block.columns[:2]
    return not leads_block and bool(unsorted or (axis.is_numeric and runs_one_way(some)))


def _transposed_evidence(
    sheet: Transposed, free: Table, block: Block | None, options: Options
) -> Evidence:
    axis, rows, dated = sheet.axis, len(sheet.body), holds_dates(sheet.axis)
    beside = [column for column in sheet.beside if free.find(column.name)]
    tried = [column for column in (*beside[:50], *beside[50:][-5:]) if column.sample]
    numeric = [column for column in tried if column.is_numeric]
    # A column of remarks may stand beside many spectra.
    remarks = len(tried) / 5 if sheet.details or _names_light(axis.name) else 0
    if not numeric or len(tried) - len(numeric) > remarks or any(map(_describes_rows, tried)):
        return Evidence.AGAINST
    numbers = np.zeros(1) if dated else (quantities := axis.quantities())[~np.isnan(quantities)]
    counts = not dated and numbers[0] < 100 and np.all(np.diff(numbers) == 1)
    # Samples may be numbered too, but then in steps of one.
    rival = block is not None and block.is_axis and np.any(np.diff(block.axis) != 1)
    if any(not is_unit(cells[sheet.place] or "%") for _, cells in sheet.details) or says(
        axis.name, SPECTRAL
    ):
        return Evidence.settled(not (rival and counts))
    tall = rows > len(beside)
    if dated or says(axis.name, TIME) or options.time:
        if not (block is None or (tall and not rival) or sheet.details or options.time):
            return Evidence.AGAINST
        # Beside a time, a few columns may as well be the channels of one recording.
        is_few = 1 < len(beside) <= 32 and not (block and says(block.prefix, ID))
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
        found += [column] * bool(
            _names_light(column.name) or (len(axis) >= 8 and np.any(fit > 1 - 1e-6))
        )
    return found if len(found) < len(ends) else []
