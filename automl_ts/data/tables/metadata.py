"""Labels and groups, found among the columns that describe whole cases."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from automl_ts.arrays import Array
from automl_ts.data.dataset import Dataset
from automl_ts.data.options import Options
from automl_ts.data.tables.label_table import join_labels
from automl_ts.data.tables.table import Column, Table
from automl_ts.data.tables.times import holds_dates
from automl_ts.data.tables.vocabulary import (
    GROUP,
    LABEL,
    SAMPLE,
    best,
    is_metadata,
    name_key,
    ranked,
    says,
)
from automl_ts.data.targets import implied_task
from automl_ts.data.wording import counted
from automl_ts.errors import UserError


def reserved(table: Table, options: Options) -> list[Column | None]:
    """The columns that are known not to be signal."""
    names = [options.label, options.id, options.group]
    if (learnt := options.learnt) and table.headed:
        names += [learnt.label, learnt.id, learnt.group, *learnt.ignored]
    return [*map(table.find, names), *table.select(options.ignore)]


def add_label_table(dataset: Dataset, options: Options) -> Dataset:
    """Label cases that have no columns of their own."""
    return annotate(dataset, Table([]), options)


def annotate(
    dataset: Dataset, about: Table, options: Options, varying: Mapping[str, UserError] | None = None
) -> Dataset:
    """Give the cases their labels and groups.

    Args:
        dataset: the cases, with the roles of their signal and id.
        about: the other columns, with a row for each case.
        options: what the user or the model says.
        varying: for each column that changes within a case, the error if it is needed.
    """
    varying = dict(varying or {})
    ignored = _ignored(options)
    suggested = about.columns
    if options.labels is not None:
        joined, clashes = join_labels(options.labels, dataset.ids, dataset.roles.id)
        own = about.without([about.find(column.name) for column in joined.columns])
        varying = {
            name: error for name, error in varying.items() if not joined.find(name)
        } | clashes
        about, suggested = Table([*joined.columns, *own.columns]), joined.columns
    key = [about.find(name) for name in (dataset.roles.id, *(dataset.roles.id or "").split(","))]

    def free(columns: list[Column]) -> list[Column]:
        return [column for column in columns if name_key(column.name) not in ignored]

    taken = [about.find(options.group), *(key if len(set(key) - {None}) == 1 else [])]
    label = _label(about, free([c for c in suggested if c not in taken]), varying, options)
    labels = dataset.labels
    if label is not None and options.learnt and label.first_blank() is not None:
        dataset, label = dataset.noting(f"Left out the labels: {label.name!r} has blanks."), None
    elif label is not None and (options.task or _task(label)) == "regression":
        labels, dataset = label.numbers(), replace(dataset, task="regression")
    elif label is not None:
        label.require_filled("label")
        labels = label.labels()
    dataset = replace(dataset, labels=labels)

    group = _group(dataset, about, free(about.without([label]).columns), varying, options)
    if group is not None:
        group.require_filled("group")
        dataset = replace(dataset, groups=group.texts())
        if options.group is None and options.learnt is None:
            dataset = dataset.noting(
                f"Cases with the same {group.name!r} stay in one fold "
                f"({counted(group.distinct, 'group')}). --group none turns that off."
            )
    unused = [column.name for column in about.without([label, group, *key]).columns]
    roles = replace(
        dataset.roles,
        label=label.name if label else None,
        group=group.name if group else None,
        ignored=(*unused, *varying),
    )
    return replace(dataset, roles=roles)


def _task(label: Column) -> str:
    return implied_task([text for text in label.encoded[1] if text], len(label.cells))


def _ignored(options: Options) -> set[str]:
    names = () if options.ignore is None else options.ignore
    return {
        name_key(str(name))
        for name in ([names, *names.split(",")] if isinstance(names, str) else names)
    }


def _asked_for(name: str, about: Table, varying: Mapping[str, UserError]) -> Column:
    for other, error in varying.items():
        if name_key(other) == name_key(str(name)):
            raise error
    if not about.columns:
        raise UserError(f"There is no column {name!r} that describes the cases.")
    return about.named(name)


def _label(
    about: Table, free: list[Column], varying: Mapping[str, UserError], options: Options
) -> Column | None:
    if options.label is not None:
        return _asked_for(options.label, about, varying)
    free = [column for column in free if column.distinct]
    if learnt := options.learnt:
        if column := about.find(learnt.label):
            return column
        free = [column for column in free if column.name not in (*learnt.ignored, learnt.group)]
        free = [
            c
            for c in free
            if options.labels is not None or says(c.name, LABEL) or c.name == "column 1"
        ]
    named = best([c for c in free if c.is_discrete or says(c.name, LABEL[:1])], LABEL)
    named = [column for column in named if column.distinct > 1] or named
    named = named or [column for column in free if column.name in ("y", "Y")]
    if named:
        return named[0] if len(named) == 1 else None
    if options.learnt is None:
        for name, error in varying.items():
            if says(name, LABEL) and name_key(name) not in _ignored(options):
                raise error
    plain = [c for c in free if c.is_discrete and not (is_metadata(c.name) or holds_dates(c))]
    if len(plain) > 1 or (options.labels is None and options.learnt is None):
        plain = [column for column in plain if 1 < column.distinct <= len(column.cells) / 2]
    return plain[0] if len(plain) == 1 else None


def _group(
    dataset: Dataset,
    about: Table,
    free: list[Column],
    varying: Mapping[str, UserError],
    options: Options,
) -> Column | None:
    if options.ungrouped:
        return None
    if options.group is not None:
        return _asked_for(options.group, about, varying)
    if options.learnt:
        column = about.find(options.learnt.group)
        return column if column and column.first_blank() is None else None

    def repeats(column: Column) -> bool:
        filled = int(np.count_nonzero(column.texts()))
        return column.is_discrete and 1 < column.distinct < filled

    identity = about.find(dataset.roles.id)
    samples = [c for c in [*ranked(free, SAMPLE), identity] if c in free and c and repeats(c)]
    # A number that recurs in several classes counts trials; it names no sample.
    sample = next(
        (column for column in samples if _labels_each(column, dataset.labels) < 1.5), None
    )
    for column in filter(repeats, ranked(free, GROUP)):
        if sample is None or says(column.name, GROUP[:1]) or _lies_within(sample, column):
            return column
    # Whatever its name, a repeated word that always comes with one label names a sample.
    unnamed = (c for c in filter(repeats, free) if not c.is_numeric and _splits_classes(c, dataset))
    return sample or next(iter(samples), None) or next(unnamed, None)


def _splits_classes(column: Column, dataset: Dataset) -> bool:
    if dataset.labels is None or column.first_blank() is not None:
        return False
    return _labels_each(column, dataset.labels) == 1 and column.distinct >= 2 * len(dataset.classes)


def _labels_each(column: Column, labels: Array | None) -> float:
    """The mean number of classes that a value of this column appears in."""
    if labels is None:
        return 1
    codes, texts = column.encoded
    return len(set(zip(codes.tolist(), labels.tolist(), strict=True))) / len(texts)


def _lies_within(inner: Column, outer: Column) -> bool:
    pairs = set(zip(inner.encoded[0].tolist(), outer.encoded[0].tolist(), strict=True))
    return len(pairs) == len(inner.encoded[1])
