"""The way in: any file, folder or DataFrame becomes a Dataset, or a Stream."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from automl_ts.data.copies import about_copies_in
from automl_ts.data.dataset import Dataset
from automl_ts.data.folders import label_table_in
from automl_ts.data.groups import with_bound_ids
from automl_ts.data.labels import unify_spellings
from automl_ts.data.measurements import Parsed
from automl_ts.data.numpy_files import read_numpy_labels
from automl_ts.data.options import Options, header_row, listed_names
from automl_ts.data.roles import Roles
from automl_ts.data.series import settle_lengths
from automl_ts.data.sources import in_source, is_frame, open_source
from automl_ts.data.stream import Stream, has_few_long_recordings
from automl_ts.data.targets import (
    implied_task,
    other_reading,
    with_targets_only,
    with_task,
)
from automl_ts.data.wording import Loss, listed, warn
from automl_ts.errors import UserError
from automl_ts.plugin.spec import TaskName


def read(
    source: Any,
    *,
    label: str | None = None,
    id: str | None = None,
    time: str | None = None,
    group: str | None = None,
    channels: str | Sequence[str] | None = None,
    ignore: str | Sequence[str] | None = None,
    labels: Any = None,
    layout: str | None = None,
    sheet: str | None = None,
    header: int | str | None = None,
    names: str | None = None,
    task: TaskName | None = None,
) -> Dataset | Any:  # A Stream too, without making every caller test for one.
    """Read a file, a folder of recordings or a DataFrame. Roles left out are inferred.

    A log with a label in each row gives a `Stream`, and anything else a `Dataset`. Whatever is left
    out, merged or averaged is told in a `ReadingWarning`.

    Args:
        source: a path or a DataFrame.
        label: the column of classes, or of the quantity to predict.
        id: the column that names each case, or several with commas between them.
        time: the column that orders a case's rows, in a long or transposed table.
        group: the columns whose values keep cases in one fold, or "none".
        channels: the columns that hold the signal, or ranges of the axis such as "900..1500", as
            a list or as comma-separated text.
        ignore: columns to leave out, in the same form.
        labels: a separate table of ids and labels, as a path or a DataFrame.
        layout: "wide", "transposed", "long" or "stream".
        sheet: a workbook's sheet or comma-separated sheets, or an instrument file's block.
        header: the row that names the columns, from 1, or "none".
        names: a pattern for the roles in paths or ids, such as "{label}/{group}/*".
        task: "classification" or "regression".
    """
    row = header_row(header)
    options = Options(
        label, id, time, group, channels, ignore, labels, layout, sheet, row, names, task
    )
    data = read_training(source, options)
    asked = listed_names(ignore)
    if not channels and (unused := [name for name in data.roles.ignored if name not in asked]):
        warn([Loss(f"Left out the columns {listed(unused)}, which have no role.")])
    warn(data.notes)
    return data


def read_training(source: Any, options: Options) -> Dataset | Stream:
    """Training data, with its roles inferred, and no warning yet."""
    given, options = options.typed(), _with_own_labels(source, options)
    try:
        opened = open_source(source, options)
        if isinstance(opened, Parsed):
            data = _described(opened, options)
        else:
            from automl_ts.data.steps import read_table

            data = read_table(opened, options)
        del opened  # It may be as large as the data.
        roles = replace(data.roles, sheet=options.sheet, header=options.header, given=given)
        data = replace(data, roles=roles)
        if options.task is None and data.roles.layout != "archive":
            data = data.noting(*other_reading(data.classes))
    except UserError as error:
        raise in_source(source, error) from error
    if isinstance(data, Stream):
        return data.noting(*about_copies_in(data))
    data = with_targets_only(with_bound_ids(settle_lengths(data)))
    given_in_python = is_frame(source if options.labels is None else options.labels)
    declared = data.roles.layout == "archive" and data.roles.label is None
    return data if given_in_python or declared else unify_spellings(data)


def _with_own_labels(source: Any, options: Options) -> Options:
    if options.labels is None and isinstance(source, str | os.PathLike) and Path(source).is_dir():
        return replace(options, labels=label_table_in(Path(source)))
    return options


def _described(parsed: Parsed, options: Options) -> Dataset | Stream:
    """Cases that came as arrays, with the targets and groups that anything gives them."""
    dataset, options = _with_array_labels(parsed.dataset, options)
    if options.ranges and not dataset.roles.spectral:
        raise UserError("A range in --channels selects part of a spectrum, and this is none.")
    dataset = replace(dataset, roles=replace(dataset.roles, ungrouped=options.ungrouped))
    if _has_facts(parsed, options):
        from automl_ts.data.steps import describe_parsed

        dataset = describe_parsed(replace(parsed, dataset=dataset), options)
    else:
        options.refuse("this format, which has no named columns", "label", "id", "group")
        options.refuse("this format", *(() if dataset.roles.signal else ("ignore",)))
    if dataset.roles.label is None:
        dataset = with_task(dataset, options.task or _declared_task(dataset))
    few = parsed.paths is not None and has_few_long_recordings(dataset.labels, dataset.lengths)
    if options.layout == "stream" or (
        few and options.layout is None and not dataset.roles.spectral
    ):
        return Stream.of(dataset)
    return dataset


def _has_facts(parsed: Parsed, options: Options) -> bool:
    return bool(parsed.columns or parsed.paths is not None or options.used("labels", "names"))


def _declared_task(dataset: Dataset) -> TaskName:
    if dataset.labels is None or dataset.task == "regression":
        return dataset.task
    classes = [name for name in dataset.classes.tolist() if name]
    # The archives have sets with one case in each of many numbered classes.
    if dataset.roles.layout == "archive" and all(name.lstrip("-").isdigit() for name in classes):
        return "classification"
    return implied_task(classes, len(dataset))


def _with_array_labels(dataset: Dataset, options: Options) -> tuple[Dataset, Options]:
    is_path = isinstance(options.labels, str | os.PathLike)
    if options.for_prediction or not (is_path and str(options.labels).endswith(".npy")):
        return dataset, options
    try:
        labels = read_numpy_labels(Path(options.labels), len(dataset))
    except UserError as error:
        raise in_source(options.labels, error) from error
    return replace(dataset, labels=labels), replace(options, labels=None)


def read_new(source: Any, stored: Roles, options: Options) -> Dataset | Stream:
    """A path or a DataFrame, read by the roles of a model's training data."""
    if options.label is not None:
        former = [stored.label] if stored.label not in (None, options.label) else []
        stored = replace(stored, label=options.label, ignored=(*stored.ignored, *former))
    layout = stored.layout if stored.layout in ("wide", "transposed") else stored.matrix
    options = replace(
        _with_own_labels(source, options),
        channels=stored.signal or None,
        layout=layout,
        time=stored.time,
        sheet=options.sheet or stored.sheet,
        header=options.header or stored.header,
        from_model=True,
    )
    opened = open_source(source, options)
    if not isinstance(opened, Parsed):
        from automl_ts.data.steps import replay_table

        return replay_table(opened, stored, options)
    dataset, options = _with_array_labels(opened.dataset, options)
    if (
        _has_facts(opened, options)
        or options.label
        or (stored.names and opened.dataset.roles.signal)
    ):
        from automl_ts.data.steps import replay_parsed

        dataset = replay_parsed(replace(opened, dataset=dataset), stored, options)
    return dataset
