"""Proposes the target and the groups, from columns, paths, parts of names and separate tables.

Every way to get a target becomes a `Candidate` with a rank. One that ranks alone at the top is
taken. Otherwise the user is asked.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np

from automl_ts.arrays import Ints
from automl_ts.data.cases import Cases, combined, plausible_tasks
from automl_ts.data.extract import describe_cases, find_cases
from automl_ts.data.formats import Parsed
from automl_ts.data.labels import typing_slips
from automl_ts.data.propose.joins import interval_columns, propose_join
from automl_ts.data.propose.keys import is_label_like
from automl_ts.data.propose.layouts import propose_layout
from automl_ts.data.propose.names import (
    are_doubtful_codes,
    labels_under,
    last_code_as_group,
    loose_patterns,
    name_patterns,
)
from automl_ts.data.questions import WHICH_TARGET, Answer, Rivals
from automl_ts.data.roles import BY_ID, BY_TIME, FILE, Options, Roles
from automl_ts.data.source import Source
from automl_ts.data.table import Column, Table
from automl_ts.data.times import changes, holds_dates
from automl_ts.data.vocabulary import (
    GROUP,
    ID,
    LABEL,
    REPLICATE,
    ROW_NUMBER,
    SAMPLE,
    SETUP,
    SPLIT,
    TIME,
    is_metadata,
    name_key,
    ranked,
    says,
)
from automl_ts.data.wording import listed
from automl_ts.errors import UserError
from automl_ts.plugin.splits import merge_groups

_MOST_ANSWERS = 12


class Rank(IntEnum):
    """How good a claim something has to be the target."""

    UNLIKELY = 0
    LAST_RESORT = 1
    PLAUSIBLE = 2
    NAMED_AS_A_CLASS = 3
    NAMED_AS_THE_LABEL = 4


@dataclass(frozen=True)
class Candidate:
    """A possible target: its values, its rank, and the options that choose it."""

    column: Column
    rank: Rank
    options: dict[str, str]


def propose_cases(
    source: Source, opened: Table | Parsed, start: Roles, options: Options, tables: Sequence[str]
) -> Roles:
    """Complete the roles of an opened source. `tables` may describe its cases."""
    beside = dict.fromkeys([*tables, *getattr(opened, "other_sheets", ())])
    tables = [start.labels] if start.labels else list(filter(source.rows_of_labels, beside))
    roles = _with_layout(source, opened, start, options, tables)
    likely, roles = roles.label, replace(roles, label=None)
    every = find_cases(source, opened, roles)
    if roles.labels:
        roles = propose_join(every.described(roles), source.label_table(roles.labels), roles)
    cases = describe_cases(source, every, roles)[0]
    _check_ignored(opened, cases, start.ignored)

    # A format may declare its own target, unless the user has put it elsewhere.
    is_own = not options.used("labels", "names")
    is_declared = is_own and isinstance(opened, Parsed) and opened.dataset.labels is not None
    in_names = "label" if "{label}" in (roles.names or "") else None
    label = options.label or in_names or (opened.label if is_own else None)
    if not (label or is_declared or options.has_targets):
        found = list(_in_own_columns(source, opened, cases, roles, options, likely))
        if not roles.labels:
            found += _in_tables(source, cases, roles, options, tables)
            top = max((each.rank for each in found), default=Rank.UNLIKELY)
            found += [] if roles.names else _in_names(cases, roles, top)
        if chosen := _choose(found, options):
            label = chosen.options.get("label")
            if chosen.options.keys() != {"label"} or likely not in (None, label):
                # The layout was proposed for another target, so it is proposed again.
                options = replace(options, **chosen.options)  # type: ignore[arg-type]
                start = replace(start, labels=options.labels or start.labels, names=options.names)
                return propose_cases(source, opened, start, options, tables)
    roles = _with_target(source, opened, cases, replace(roles, label=label or None), options)
    # A field for the groups would hide the files' own column of that name.
    has_groups = options.ungrouped or cases.about.find("group") or cases.about.find("sample")
    in_paths = cases.paths is not None and not has_groups
    if in_paths and roles.names is None:
        patterns = name_patterns(list(dict.fromkeys(cases.names)), labelled=True)
        roles = replace(roles, names=next(iter(patterns), None))
        cases = describe_cases(source, every, roles)[0]
    group = _groups(cases, roles, options)
    if cases.paths is not None and not (options.group or options.ungrouped or options.has_targets):
        _ask_about_last_code(roles.names or "*", cases.names, is_grouped=bool(has_groups or group))
    return replace(roles, group=group)


def _ask_about_last_code(pattern: str, names: Sequence[str], *, is_grouped: bool) -> None:
    """Ask if a code that ends the names is the group, unless something other than a number is.

    The number that a pattern takes for a sample's may only count the takes of a subject.
    """
    if is_grouped and "{sample}" not in pattern:
        return
    by_code = last_code_as_group(pattern.replace("{sample}", "*"), names)
    if by_code and (as_before := last_code_as_group(pattern, names)):
        raise Rivals(
            f"Names such as {names[0]!r} end in a code that recurs. What is it?",
            [
                Answer("a subject or a sample, to keep in one fold", {"names": by_code}),
                Answer("only a replicate", {"names": as_before.replace("{group}", "{replicate}")}),
            ],
        )


def _with_layout(
    source: Source, opened: Table | Parsed, roles: Roles, options: Options, tables: Sequence[str]
) -> Roles:
    """Return the roles with a layout. A lone table of intervals makes the source a log."""
    is_narrow = isinstance(opened, Parsed) or roles.labels or len(opened.columns) <= 64
    may_be_log = len(tables) == 1 and is_narrow and options.layout in (None, "stream")
    if may_be_log and interval_columns(source.label_table(tables[0])):
        roles = replace(roles, labels=tables[0], layout="stream")
        options = replace(options, layout="stream")
    if isinstance(opened, Parsed):
        return roles
    if opened.files is None:
        options.refuse("this source", *({"sheet", "header"} - opened.syntax.keys()))
    if not options.sheet and (sheets := opened.alike_sheets)[1:]:
        every = "*" if source.is_folder else ",".join(sheets)
        raise Rivals(
            f"The sheets {listed(sheets)} are alike. Which should be read?",
            [Answer("", {"sheet": name}) for name in (every, *sheets[:3])],
            confirm=True,
        )
    roles = replace(roles, covariates=tuple(opened.parts(",".join(roles.covariates) or None)))
    return propose_layout(opened, roles, options, list(map(source.rows_of_labels, tables)))


def _check_ignored(opened: Table | Parsed, cases: Cases, names: Sequence[str]) -> None:
    """Refuse an item of `--ignore` that names nothing, so that no option is passed over."""
    for name in (name for name in names if not cases.about.find(name)):
        if name in cases.ids and not (isinstance(opened, Table) and opened.find(name)):
            raise UserError(f"{name!r} is a case, not a column. Leave it out with --drop {name}.")
        if isinstance(opened, Table):
            opened.select([name])


def _choose(found: list[Candidate], options: Options) -> Candidate | None:
    """Return the candidate that stands out, or None if there is none. Otherwise ask."""
    distinct: dict[object, Candidate] = {}
    answers = []
    for each in sorted(found, key=lambda each: (-each.rank, each.column.is_numeric)):
        column, tasks = each.column, plausible_tasks(each.column)
        is_classes = tasks == ("classification",) and 2 * column.distinct <= len(column.cells)
        # Two ways of writing the same classes are one candidate.
        key = combined([column], len(column.cells)).tobytes() if is_classes else column
        is_unfit = options.task == "regression" and not (column.is_numeric or "regression" in tasks)
        if key not in distinct and not is_unfit:
            distinct[key] = each
            both = [{"task": task} for task in tasks if tasks[1:] and not options.task]
            answers += [Answer("", each.options | task) for task in both or [{}]]
    ranks = [*(each.rank for each in distinct.values()), Rank.UNLIKELY]
    if distinct and ranks[0] == ranks[1]:
        raise Rivals(WHICH_TARGET, answers[:_MOST_ANSWERS], confirm=True)
    return next(iter(distinct.values()), None)


def _with_target(
    source: Source, opened: Table | Parsed, cases: Cases, roles: Roles, options: Options
) -> Roles:
    """Return the roles with the target's task and spellings, as a stream if it needs windows."""
    if roles.label is None:
        return roles
    first, *others = _target_columns(source, opened, cases, roles)
    if others and roles.layout == "stream":
        raise UserError("A log takes one target. Fit each in its own run.")
    stated = options.task or ("regression" if others else None)
    tasks = [stated] if stated else plausible_tasks(first)
    if tasks[1:]:
        raise Rivals(
            f"{WHICH_TARGET} The numbers in {first.name!r} may be classes or a quantity: "
            f"{listed(first.encoded[1], 4)}.",
            [Answer("", {"task": task}) for task in tasks],
            confirm=True,
        )
    roles = replace(roles, label=",".join(c.name for c in (first, *others)), task=tasks[0])
    if roles.task == "regression":
        return roles
    if not (first.places.python or first.is_numeric or opened.label):
        counts = dict(zip(first.encoded[1], np.bincount(first.encoded[0]).tolist(), strict=True))
        roles = replace(roles, spellings=typing_slips(counts))
    if roles.layout not in ("long", "folder") or roles.spectral or options.layout or roles.drop:
        return roles
    lengths = opened.dataset.lengths if isinstance(opened, Parsed) else np.bincount(cases.owners)
    # One or two recordings of each class are too few to validate, but long ones give many windows.
    sizes = np.unique(first.meanings, return_counts=True)[1]
    is_long = np.median(lengths) >= {1: 100, 2: 500}.get(sizes.max(), np.inf)
    return replace(roles, layout="stream") if len(sizes) > 1 and is_long else roles


def _target_columns(
    source: Source, opened: Table | Parsed, cases: Cases, roles: Roles
) -> list[Column]:
    """Return the columns that the label names: of the intervals, the rows or the cases."""
    if roles.join_on == BY_TIME:
        return [source.label_table(roles.labels or "").named(roles.label)]
    column = opened.find(roles.label) if isinstance(opened, Table) else None
    if column is None or column.name not in cases.varying:
        return [cases.column(name) for name in cases.about.parts(roles.label)]
    if roles.layout != "stream":
        answers = [Answer("it changes over time", {"layout": "stream"})]
        raise Rivals(str(cases.varying[column.name]), answers, confirm=True)
    return [column]


def _in_own_columns(
    source: Source,
    opened: Table | Parsed,
    cases: Cases,
    roles: Roles,
    options: Options,
    likely: str | None,
) -> Iterator[Candidate]:
    """Yield the columns that could be the target: of the label table, if one is given."""
    per_row = []
    if roles.join_on == BY_TIME:
        free = source.label_table(roles.labels or "").without([roles.join_key]).columns
        words = [c for c in free if not (c.is_numeric or holds_dates(c)) and c.distinct > 1]
        per_row = words or free[-1:]
    elif roles.labels and len(cases.joined) < 2:
        for name in filter(source.label_table(roles.labels).find, cases.varying):
            # Its rows contradict each other, and there is nothing else to predict.
            raise cases.varying[name]
    elif isinstance(opened, Table) and not roles.labels:
        varying = opened.select([name for name in cases.varying if name not in roles.ignored])
        per_row = [column for column in varying if column.name == likely or is_label_like(column)]
    is_folder = cases.paths is not None and len(set(cases.paths)) > 1
    for column in cases.about.found(*cases.joined) if roles.labels else cases.about.columns:
        rank = _rank(column, cases, roles, options)
        if rank == Rank.PLAUSIBLE and column.is_numeric and not roles.labels:
            # A map's coordinates are no target, and in a folder the paths outweigh unnamed numbers.
            if isinstance(opened, Parsed) and column.name.lower() != "y":
                rank = Rank.UNLIKELY
            elif is_folder:
                rank = Rank.LAST_RESORT
        if rank is not None:
            yield Candidate(column, rank, {"label": column.name})
    for column in per_row:
        yield Candidate(column, max(Rank.PLAUSIBLE, _by_name(column)), {"label": column.name})


def _in_tables(
    source: Source, cases: Cases, roles: Roles, options: Options, tables: Sequence[str]
) -> Iterator[Candidate]:
    """Yield the columns of each separate table that can be joined to the cases."""
    for name in tables:
        with suppress(UserError):
            table = source.label_table(name)
            tried = propose_join(cases, table, replace(roles, labels=name))
            described = cases
            with suppress(Rivals):
                described = describe_cases(source, cases, replace(tried, drop=(), names=None))[0]
            # Intervals, or a table that lacks some of the cases, take a further question.
            if not described.joined:
                yield Candidate(table.columns[-1], Rank.PLAUSIBLE, {"labels": name})
            for column in described.about.found(*described.joined):
                if (rank := _rank(column, described, tried, options)) is not None:
                    yield Candidate(column, rank, {"labels": name, "label": column.name})


def _in_names(cases: Cases, roles: Roles, top: Rank) -> Iterator[Candidate]:
    """Yield the levels of the paths, and the parts of the names, that could be the target.

    `top` is the rank of the best column.
    """
    names, in_folder = list(dict.fromkeys(cases.names)), cases.paths is not None
    if not in_folder and top >= Rank.PLAUSIBLE:
        return
    is_large = len(cases) >= 2 * len(names) or (
        len(cases.owners) >= 100 * len(names) and not roles.spectral
    )
    plain = (
        name_patterns(names, labelled=False, whole=in_folder and is_large)
        if in_folder or "/" not in "".join(names)
        else []
    )
    loose = loose_patterns(names) if top < Rank.PLAUSIBLE else []
    if plain and are_doubtful_codes(labels_under(plain[0], names) or [], len(loose)):
        plain, loose = [], [*plain, *loose]
    for pattern in plain or loose:
        if (labels := labels_under(pattern, cases.names)) is None:
            continue
        column = Table.of({"label": labels}).columns[0]
        leads_id = pattern.startswith("{label}") and column.distinct**2 <= 2 * len(names)
        if not (plain and (in_folder or leads_id)):
            rank = Rank.UNLIKELY
        elif not in_folder or (column.is_numeric and not column.unit) or pattern == "{label}":
            rank = (
                Rank.LAST_RESORT if top > Rank.UNLIKELY and pattern != "{label}" else Rank.PLAUSIBLE
            )
        else:
            # Words that sort the files rival any column, whatever it is called.
            rank = max(top, Rank.PLAUSIBLE)
        yield Candidate(column, rank, {"names": pattern})


def _by_name(column: Column) -> Rank:
    if says(column.name, LABEL[:1]):
        return Rank.NAMED_AS_THE_LABEL
    return Rank.NAMED_AS_A_CLASS if says(column.name, LABEL[:2]) else Rank.UNLIKELY


def _rank(column: Column, cases: Cases, roles: Roles, options: Options) -> Rank | None:
    """Rank a column that describes the cases, or return None if it cannot be their target."""
    name, about, key = column.name, cases.about, cases.about.parts(roles.id)
    taken = (
        *roles.ignored,
        *roles.covariates,
        *(key if len(key) == 1 else ()),
        FILE,
        *about.parts(options.group),
        *about.parts(roles.join_key),
    )
    if name_key(name) in map(name_key, taken) or not column.distinct or holds_dates(column):
        return None
    named = _by_name(column)
    if named == Rank.NAMED_AS_THE_LABEL or (named and column.is_discrete and not _is_split(column)):
        return named if column.distinct > 1 else Rank.LAST_RESORT
    repeats = 2 * column.distinct <= len(cases)
    is_value = column.is_numeric or column.unit or (name in cases.joined and column.distinct <= 12)
    if (
        column.distinct < 2
        or not (repeats or is_value)
        or (column.is_discrete and (_is_split(column) or says(name, ROW_NUMBER, REPLICATE, TIME)))
    ):
        return None
    are_few_words = column.distinct**2 <= len(cases) and not column.is_numeric
    if column is cases.heading:
        return Rank.LAST_RESORT if are_few_words else None
    if name_key(name) in ("group", "groups") and are_few_words and not roles.names:
        return Rank.PLAUSIBLE
    if column.is_discrete and (
        says(name, SETUP)
        or (is_metadata(name) and not says(name, LABEL))
        or _names_samples(column, about)
    ):
        return Rank.UNLIKELY if repeats else None
    may_count = column.is_numeric and column.is_discrete and len(cases) > 4 and name not in key
    if may_count and np.mean(np.diff(column.quantities()) == 1) > 0.8:
        return None
    # A number in the id counts trials, and what differs between the scans of one sample is how it
    # was measured.
    samples = [
        c
        for c in ranked(about.columns, ID)
        if 1 < c.distinct <= len(cases) / 2
        and c.name != FILE
        and (len(key) == 1 or c.name not in key)
    ]
    is_doubtful = (column.is_numeric and name in key) or (
        samples and _labels_each(samples[0], column) > 1.5
    )
    return Rank.LAST_RESORT if is_doubtful else Rank.PLAUSIBLE


def _is_split(column: Column) -> bool:
    """Return whether a column only says which cases are for training and which for testing."""
    return column.distinct <= 4 and all(says(text, SPLIT) for text in column.encoded[1])


def _labels_each(column: Column, label: Column) -> float:
    """Return the mean number of targets that a value of a column appears with."""
    pairs = np.unique(np.c_[column.meanings, label.meanings], axis=0)
    return len(pairs) / len(np.unique(column.meanings))


def _names_samples(column: Column, about: Table) -> bool:
    """Return whether words repeat only a few times each, while another column sorts them."""
    if column.is_numeric or column.distinct < 8 or len(column.cells) > 6 * column.distinct:
        return False
    return any(
        other is not column
        and 1 < other.distinct <= column.distinct
        and _labels_each(column, other) <= 1.2
        for other in about.columns[:50]
    )


def _groups(cases: Cases, roles: Roles, options: Options) -> str | None:
    """Return the columns that the user, or the source itself, declares to keep cases together.

    Those are a repeated id or sample name, a key that a label table is joined on, and a heading
    such as subject or batch. Validation tests the other columns for dependence.
    """
    about = cases.about
    if options.group is not None:
        stated = [] if options.ungrouped else about.parts(options.group)
        return ",".join(cases.column(name).name for name in stated) or None
    label = next(iter(about.found(roles.label)), None)
    classes = label if roles.task == "classification" else None
    free = about.without([roles.label, *roles.ignored, *roles.covariates]).columns[:200]
    free = [c for c in free if c.is_discrete and c.distinct > 1 and not holds_dates(c)]
    subjects = ranked(free, GROUP[:1]) if roles.layout == "stream" else []
    free = [column for column in free if len(np.unique(column.meanings)) < len(cases)]
    named = [
        c
        for c in ranked(free, GROUP)
        # A "group" that only gives the classes other names is none.
        if not (classes and "group" in c.name.lower())
        or c.distinct != classes.distinct
        or _labels_each(c, classes) > 1
    ]
    declared = [
        *named,
        about.find(roles.id),
        about.find(roles.join_key if roles.join_on != BY_ID else None),
    ]
    samples = [
        c
        for c in free
        if c in declared
        or c.name == FILE
        or (says(c.name, SAMPLE) and not (named or roles.row_per_point))
    ]
    samples += [column for column in free if _acts_as_sample(column, label, classes)]
    filled = [column for column in (*named, *samples) if column.first_blank() is None]
    chosen: list[Column] = []
    groups: Ints = np.arange(len(cases))
    for column in dict.fromkeys([*named[:1], *filled]):
        joined = merge_groups(groups, column.meanings) if chosen else column.meanings
        count = len(np.unique(joined))
        # A column that is only called "group" may hold the arms of a study.
        is_sure = (
            not chosen
            and column in declared
            and (column.name != "group" or roles.layout == "stream" or options.names)
        )
        if count < len(np.unique(groups)) and (is_sure or _can_hold_out(joined, classes)):
            # The columns before it add nothing if their groups each lie within one of its own.
            chosen = [column] if count == len(np.unique(column.meanings)) else [*chosen, column]
            groups = joined
    # A stream is validated by subject, even where each has just one recording.
    return ",".join(column.name for column in chosen or subjects[:1]) or None


def _acts_as_sample(column: Column, label: Column | None, classes: Column | None) -> bool:
    """Return whether a column holds ids or many words, each for one target or one run of rows."""
    is_many = column.distinct >= 2 * (classes.distinct if classes else 2)
    are_words = not (column.is_numeric or says(column.name, LABEL, REPLICATE))
    in_runs = column.distinct >= 8 and changes(column.meanings).sum() == column.distinct
    return (says(column.name, ID) or (is_many and are_words)) and bool(
        in_runs or (label and _labels_each(column, label) <= 1.2)
    )


def _can_hold_out(groups: Ints, classes: Column | None) -> bool:
    """Return whether most classes still lie in more than one group."""
    if classes is None:
        return len(np.unique(groups)) > 2
    pairs = np.unique(np.c_[classes.meanings, groups], axis=0)
    spans = np.unique(pairs[:, 0], return_counts=True)[1]
    return bool(np.mean(spans > 1) > 0.5)
