"""The label and the groups, among the columns and names that describe whole cases."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from automl_ts.data.extract.cases import Cases, task_of
from automl_ts.data.infer.groups import find_groups, labels_each
from automl_ts.data.infer.names import labels_under, loose_patterns, name_patterns
from automl_ts.data.options import Options, listed_names
from automl_ts.data.roles import FILE, Roles
from automl_ts.data.tables.column import Column
from automl_ts.data.tables.numerals import parse
from automl_ts.data.tables.times import holds_dates
from automl_ts.data.tables.vocabulary import (
    ID,
    LABEL,
    REPLICATE,
    ROW_NUMBER,
    SETUP,
    SPLIT,
    best,
    is_metadata,
    name_key,
    says,
)
from automl_ts.data.wording import Loss, counted, listed, option, side_by_side
from automl_ts.errors import UserError

# A file of fewer rows is no whole class.
_LONG = 100


def infer_targets(cases: Cases, roles: Roles, options: Options) -> Roles:
    """The roles with the label, the groups and the pattern of names, and what is left over."""
    names = options.names or folder_pattern(options.label, cases)
    cases = cases.with_fields(names)
    unwanted = (*listed_names(options.ignore), *roles.ignored, str(options.ignore))
    skipped = {name_key(name) for name in unwanted}

    def free(cases: Cases) -> list[Column]:
        return [column for column in cases.about.columns if name_key(column.name) not in skipped]

    settled = roles.label is not None or options.has_targets
    rivals = [] if settled else _labels(cases, free(cases), roles, options, names)
    # In a folder, the paths outweigh numbers under an unknown name.
    weak = all(c.is_numeric and not says(c.name, LABEL) and cases.paths is not None for c in rivals)
    labelled = settled or not weak or bool(options.used("label", "labels"))
    patterns = [] if names else _patterns(cases, roles, labelled)
    if len(patterns) == 1:
        names, cases = patterns[0], cases.with_fields(patterns[0])
        rivals = [cases.column("label")] if "{label}" in names else rivals
    elif patterns:
        rivals = []
    if not (rivals or patterns or settled):
        rivals = _last_resort(cases, free(cases), options)
    label = rivals[0] if len(rivals) == 1 else cases.about.find(roles.label)

    groups = find_groups(cases, [c for c in free(cases) if c is not label], label, roles, options)
    used = [label, *groups, *map(cases.about.find, (*cases.about.parts(roles.id), FILE))]
    used.append(cases.heading)
    left = [column.name for column in cases.about.without(used).columns] + list(cases.varying)
    roles = replace(
        roles,
        label=label.name if label else roles.label,
        group=",".join(column.name for column in groups) or None,
        names=names,
        ungrouped=options.ungrouped,
    )
    named = {roles.label, *(column.name for column in groups)}
    roles = replace(
        roles, ignored=tuple(dict.fromkeys(n for n in (*left, *roles.ignored) if n not in named))
    )
    if roles.label is not None or options.has_targets:
        return roles
    return replace(roles, candidates=_choices(cases, [*rivals, *cases.about.columns], patterns))


def folder_pattern(label: str | None, cases: Cases) -> str | None:
    """The label "folder" is the top level of a path."""
    is_level = label == "folder" and cases.paths is not None and not cases.about.find(label)
    return "{folder}/**" if is_level else None


def _labels(
    cases: Cases, free: list[Column], roles: Roles, options: Options, names: str | None
) -> list[Column]:
    """The columns that have the best claim to be the label."""
    if options.label is not None:
        return [cases.column(options.label)]
    if names is not None and "{label}" in names:
        return [cases.column("label")]
    key = cases.about.parts(roles.id)
    taken = [*cases.about.parts(options.group), *(key if len(key) == 1 else []), FILE]
    free = [c for c in free if c.distinct and c not in map(cases.about.find, taken)]
    free = [c for c in free if c.name in cases.joined] if options.labels is not None else free
    # "Type" may tell calibration from validation.
    free = [c for c in free if says(c.name, LABEL[:1]) or not _is_split(c)]
    if named := named_labels(free, options.task == "regression"):
        return named
    for name, error in cases.varying.items():
        unwanted = name_key(name) in map(name_key, listed_names(options.ignore))
        if says(name, LABEL if cases.paths is None else LABEL[:1]) and not unwanted:
            raise UserError(
                f"{error} If the label does change over time, pass --layout stream; if each row "
                "is a case, --layout wide."
            )
    free = [column for column in free if column is not cases.heading]
    plain = [c for c in free if not (_has_other_role(c) or holds_dates(c))]
    numbers = [c for c in plain if c.is_numeric and c.distinct > 1]
    if options.task == "regression":
        return numbers
    classes = [column for column in plain if column.is_discrete]
    if len(classes) > 1 or options.labels is None:
        classes = [column for column in classes if 1 < column.distinct <= len(cases) / 2]
    # A number that is part of the id counts trials.
    classes = [c for c in classes if not (c.is_numeric and c.name in key)] or classes
    # A word that repeats a few times names a sample, if another column sorts the samples.
    classes = [c for c in classes if not any(_is_sample(c, other) for other in classes)]
    # What differs between the scans of one sample is how it was measured, and not what it is.
    sample = cases.about.find(roles.id)
    if sample is not None and sample.distinct < len(cases):
        classes = [c for c in classes if _follows_from(c, sample)] or classes
    # Who measured a case, or on what, has no better claim than a quantity.
    if not all(says(column.name, SETUP) for column in classes):
        return classes
    return classes + [column for column in numbers if _is_quantity(column)]


def other_targets(cases: Cases, roles: Roles, options: Options) -> list[str]:
    """A note, if only its repeats made a column the label, and a quantity stands beside it."""
    label = cases.about.find(roles.label)
    if label is None or options.used("label", "task") or says(label.name, LABEL):
        return []
    unused = set(map(name_key, roles.ignored)) - set(map(name_key, listed_names(options.ignore)))
    free = [c for c in cases.about.columns if name_key(c.name) in unused and not _has_other_role(c)]
    free = [c for c in free if c.name in cases.joined or options.labels is None]
    if not (names := [column.name for column in free if _is_quantity(column)]):
        return []
    return [
        Loss(
            f"Read {label.name!r} as the target, but it could as well be {listed(names)}. "
            f"Say which, with {option('label', label.name)} or {option('label', names[0])}."
        )
    ]


def named_labels(columns: Sequence[Column], numeric: bool) -> list[Column]:
    """The columns that are best named as a label."""
    able = [
        c
        for c in columns
        if (c.is_numeric if numeric else c.is_discrete or says(c.name, LABEL[:1]))
    ]
    named = best(able, LABEL)
    return (
        [c for c in named if c.distinct > 1]
        or named
        or [c for c in columns if c.name in ("y", "Y")]
    )


def _has_other_role(column: Column) -> bool:
    """Fractions without a name are no row numbers."""
    return is_metadata(column.name) and (column.is_discrete or not says(column.name, ROW_NUMBER))


def _is_split(column: Column) -> bool:
    return column.distinct <= 4 and all(says(text, SPLIT) for text in column.encoded[1])


def _is_quantity(column: Column) -> bool:
    if not (column.is_numeric and column.distinct > 1):
        return False
    return not column.is_discrete or (task_of(column) == "regression" and not _counts(column))


def _counts(column: Column) -> bool:
    numbers = np.array([parse(text) for text in column.texts().tolist()], dtype=float)
    return bool(np.mean(np.diff(numbers) == 1) > 0.8)


def _is_sample(column: Column, other: Column) -> bool:
    if column.is_numeric or column.distinct < max(8, 3 * other.distinct):
        return False
    return _follows_from(other, column) and len(column.cells) <= 6 * column.distinct


def _follows_from(column: Column, other: Column) -> bool:
    """Whether each value of `other` always comes with the same value of `column`."""
    return labels_each(other, column) == 1


def _last_resort(cases: Cases, free: list[Column], options: Options) -> list[Column]:
    """A column called "group", or an id, that has so few values that they must be the classes."""
    if options.used("label", "labels", "group", "id"):
        return []
    names = [column for column in free if column is cases.heading]
    named = [c for c in free if not c.is_numeric and name_key(c.name) in ("group", "groups")]
    return [c for c in (*names, *named) if 1 < c.distinct**2 <= len(cases) and not c.is_numeric][:1]


def _patterns(cases: Cases, roles: Roles, labelled: bool) -> list[str]:
    names = list(dict.fromkeys(cases.names()))
    if cases.paths is None:
        if labelled or any("/" in name for name in names):
            return []
        found = [p for p in name_patterns(names, labelled=False) if p.startswith("{label}")]
        return [
            p for p in found if len(set(labels_under(p, names) or names)) ** 2 <= 2 * len(names)
        ]
    rows = len(cases) if cases.owners is None else len(cases.owners)
    whole = len(cases) >= 2 * len(names) or (rows >= _LONG * len(names) and not roles.spectral)
    found = name_patterns(names, labelled=labelled, whole=whole)
    # A field would hide the files' own column of that name.
    own = [name for name in ("group", "sample") if cases.about.find(name)]
    found = [re.sub("|".join(f"{{{name}}}" for name in own), "*", p) if own else p for p in found]
    return [pattern for pattern in found if "{" in pattern]


def _choices(cases: Cases, columns: Sequence[Column], patterns: Sequence[str]) -> tuple[str, ...]:
    """The options that would give a label, each with what it would give."""
    lines = {
        option("label", column.name): _in_words(column.encoded[1], task_of(column))
        for column in columns
        if not says(column.name, ID, ROW_NUMBER, REPLICATE) or column.distinct**2 <= len(cases)
        if 1 < column.distinct <= len(cases) / 2 or (column.is_numeric and column.distinct > 1)
    }
    for pattern in [p for p in patterns if "{label}" in p] or (
        [] if lines else loose_patterns(cases.names())
    ):
        labels = labels_under(pattern, cases.names()) or []
        lines[option("names", pattern)] = _in_words(list(dict.fromkeys(labels)), "classification")
    return tuple(side_by_side(dict(list(lines.items())[:12])).splitlines())


def _in_words(values: Sequence[str], task: str) -> str:
    what = "a quantity" if task == "regression" else counted(len(values), "class")
    return f"{what}: {listed(values, 3)}"
