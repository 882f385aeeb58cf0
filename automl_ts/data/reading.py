"""The entrances: `read` for files and tables, and `as_dataset` for arrays."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from automl_ts.arrays import Floats
from automl_ts.data.conversion import (
    column_names,
    covariates_from_python,
    from_python,
    is_frame,
    one_for_each_case,
    targets_from_python,
    with_orientation_checked,
)
from automl_ts.data.dataset import Dataset, Stream, settle_lengths
from automl_ts.data.description import describe
from automl_ts.data.formats import Parsed
from automl_ts.data.labels import as_number, with_bound_ids, with_targets_only, with_task
from automl_ts.data.propose import propose
from automl_ts.data.questions import WHICH_TARGET, Answer, Question, Rivals
from automl_ts.data.roles import Names, Options, Roles, listed_names
from automl_ts.data.source import Source
from automl_ts.data.wording import LikelyCode, Loss, counted, listed, warn
from automl_ts.errors import UserError
from automl_ts.plugin.spec import TaskName


def read(
    source: Any,
    *,
    label: Names = None,
    id: str | None = None,
    time: str | None = None,
    group: str | None = None,
    channels: Names = None,
    ignore: Names = None,
    labels: Any = None,
    layout: str | None = None,
    sheet: str | None = None,
    header: int | str | None = None,
    names: str | None = None,
    task: TaskName | None = None,
    covariates: Names = None,
    drop: Names = None,
    files: Names = None,
    sensors: Names = None,
    decimal: Literal[".", ","] | None = None,
    date_format: str | None = None,
    roles: Roles | str | os.PathLike[str] | None = None,
) -> Dataset | Any:  # A Stream too, without making every caller test for one.
    """Read a file, a folder or a DataFrame, and propose the roles that are not given.

    Whatever is left out, merged or averaged is told in a `ReadingWarning`. Arguments that name
    several things take a list, or text with commas between them.

    Args:
        source: a path, or a table of pandas, polars or Arrow.
        label: the column of classes or of the quantity to predict, or several quantities.
        id: the column that names each case, or several.
        time: the column that orders a case's rows, in a long or transposed table.
        group: the columns whose values keep cases in one fold, or "none".
        channels: the columns that hold the signal, or ranges of the axis such as "900..1500".
        ignore: columns to leave out; in a folder also files, as "*blank*".
        labels: a separate table of labels or of intervals: a path, a sheet or a DataFrame.
        layout: "wide", "transposed", "long" or "stream".
        sheet: a workbook's sheets ("*" for all), or an instrument file's block.
        header: the row that names the columns, from 1, or "none".
        names: a pattern for the roles in paths or ids, such as "{label}/{group}/*".
        task: "classification" or "regression".
        covariates: columns of numbers or categories that the model uses beside the signal.
        drop: the ids of cases to leave out.
        files: patterns for the files of a folder to read, such as "train/*".
        sensors: the words in file names that mark the channels of one recording, or "row" if
            each row of a file is a channel.
        decimal: the decimal mark, for numbers such as 1,234 that fit either.
        date_format: how times are written, as in "%d/%m/%Y".
        roles: a `Roles`, or the path of a roles.toml. The source is then read by that description
            and nothing is proposed. Only `drop` and `labels` may be given beside it.

    Returns:
        A `Stream` for a log with a label in each row, and otherwise a `Dataset`. If it has rival
        targets it has no labels, and fitting it raises the `Question` that lists them.

    Raises:
        Question: if the files, the layout or the signal have rival readings.

    Example:
        >>> import pandas as pd
        >>> table = pd.DataFrame([[3.1, 0.2, 0.4, 0.3], [4.5, 0.3, 0.1, 0.2]])
        >>> table.columns = ["fat", 900, 902, 904]
        >>> data = read(table, task="regression")
        >>> data.roles.label, data.axis.tolist()
        ('fat', [900.0, 902.0, 904.0])
    """
    opened = Source(source, labels)
    options = Options(
        label=",".join(listed_names(label)) if isinstance(label, list | tuple) else label,  # type: ignore[arg-type]
        id=id,
        time=time,
        group=group,
        channels=channels,
        ignore=ignore,
        labels=opened.name_of_labels(labels),
        layout=layout,
        sheet=sheet,
        header=None if header is None else str(header).lower(),
        names=names,
        task=task,
        covariates=covariates,
        drop=drop,
        files=files,
        sensors=sensors,
        decimal=decimal,
        date_format=date_format,
        roles=roles,
    )
    with errors_naming(source):
        data = (
            _for_training(opened, _stated(roles, options))
            if roles is not None
            else _read(opened, options)
        )
    unused = [name for name in data.roles.ignored if name not in listed_names(ignore)]
    if unused and not (channels or roles):
        advice = "--label, --group and --covariates give them one."
        warn([Loss(f"Left out the columns {listed(unused)}, which have no role. {advice}")])
    warn(data.notes)
    return replace(data, origin=opened.origin())


@contextmanager
def errors_naming(source: Any) -> Iterator[None]:
    """Start each error's message with the path that it is about. A question is left as it is."""
    try:
        yield
    except UserError as error:
        if isinstance(error, Question) or not isinstance(source, str | os.PathLike):
            raise
        raise UserError(f"{source}: {error}") from None


def _stated(roles: Roles | str | os.PathLike[str], options: Options) -> Roles:
    """Return the roles that the user wrote, with the options that may stand beside them."""
    beside = options.as_roles()
    for name in dict(beside.given).keys() - {"roles", "drop", "labels"}:
        raise UserError(f"--{name} does not apply beside --roles. Set it in the roles.")
    roles = roles if isinstance(roles, Roles) else Roles.from_toml(roles)
    return replace(
        roles,
        drop=(*roles.drop, *beside.drop),
        labels=beside.labels or roles.labels,
        given=beside.given,
    )


def _read(source: Source, options: Options) -> Dataset | Stream:
    """Read by proposed roles. With rival targets, the data comes unlabelled, with its question."""
    try:
        return _resolved(source, options)
    except Question as question:
        if options.label is None and question.question.startswith(WHICH_TARGET):
            with suppress(UserError):
                unlabelled = _resolved(source, replace(options, has_targets=True))
                return replace(unlabelled, question=question).noting(Loss(question))
        raise


def _resolved(source: Source, options: Options, asked: tuple[str, ...] = ()) -> Dataset | Stream:
    """Load the proposed reading. Where there are rivals, try each, and ask among those that load.

    A rival that leads to a further question counts as loading, since that question's own answers
    have been tried. One that leads back to a question that was already `asked` does not.
    """
    try:
        return _proposed(source, options)
    except Rivals as raised:
        rivals, question = raised, str(raised)
    working, errors = [], []
    outcome: Dataset | Stream | Question
    for answer in [] if question in asked else rivals.answers:
        try:
            outcome = _resolved(source, replace(options, **answer.options), (*asked, question))  # type: ignore[arg-type]
            result = describe(outcome).one_line()
        except Question as further:
            outcome, result = further, "a further question"
        except UserError as error:
            errors.append(error)
            continue
        working.append(Answer(": ".join(filter(None, (answer.summary, result))), answer.options))
    if not working:
        is_vague = not rivals.confirm or question.startswith(WHICH_TARGET)
        raise errors[0] if errors and is_vague else UserError(question)
    if len(working) > 1 or rivals.confirm:
        raise Question(question, working)
    if isinstance(outcome, Question):
        raise outcome
    return outcome


def _proposed(source: Source, options: Options) -> Dataset | Stream:
    """Load the one reading that is proposed, with the codes for no value that loading finds."""
    data = _for_training(source, roles := propose(source, options))
    if codes := {
        code for note in data.notes if isinstance(note, LikelyCode) for code in note.codes
    }:
        data = _for_training(source, replace(roles, codes=tuple(sorted(codes))))
    numbers = [name for name in data.classes.tolist() if as_number(name) is not None]
    if len(numbers) == len(data.classes) > 2 and not options.task and roles.layout != "archive":
        return data.noting(
            f"The target's {len(numbers):,} numbers are read as classes. If they are a quantity, "
            "pass --task regression."
        )
    return data


def _for_training(source: Source, roles: Roles) -> Dataset | Stream:
    data = load_source(source, roles)
    if isinstance(data, Stream):
        return data
    return with_targets_only(with_bound_ids(settle_lengths(data)))


def load(source: Any, roles: Roles) -> Dataset | Stream:
    """Read a path or a DataFrame exactly as the roles describe it, and guess nothing.

    This is the step that fitting and prediction share. `read(source, roles=roles)` also leaves out
    the cases that have no target, and groups those that share an id.
    """
    return load_source(Source(source), roles)


def load_source(source: Source, roles: Roles, axis: Floats | None = None) -> Dataset | Stream:
    """Load a source that may already be parsed. `axis` holds the coordinates that a model needs."""
    opened = source.open(roles, axis)
    if isinstance(opened, Parsed):
        own = opened.dataset.roles
        layout = "stream" if roles.layout == "stream" else own.layout
        roles = replace(
            roles,
            layout=layout,
            signal=own.signal,
            step=own.step,
            spectral=own.spectral,
            matrix=own.matrix or roles.matrix,
        )
        dataset = replace(opened.dataset, roles=roles)
        # A model converts the targets of new cases itself, and only if it needs them.
        if not roles.label and (layout == "stream" or not source.for_model):
            dataset = with_task(dataset, roles.task or dataset.task)
        opened = replace(opened, dataset=dataset)
    else:
        syntax = {name: getattr(roles, name) or found for name, found in opened.syntax.items()}
        is_melted = roles.matrix == "transposed" and opened.files is not None
        roles = replace(roles, matrix=roles.matrix if is_melted else None, **syntax)
    about_cases = (
        roles.label,
        roles.labels,
        roles.names,
        roles.drop,
        roles.group,
        roles.covariates,
    )
    data: Dataset | Stream
    if (
        isinstance(opened, Parsed)
        and opened.is_bare
        and roles.layout != "stream"
        and not any(about_cases)
    ):
        data = opened.dataset
    else:
        from automl_ts.data.extract import extract

        data = extract(source, opened, roles, axis)
    used = {*source.signal_files(roles), *source.matching([roles.labels or "labels.*"])}
    if unread := [name for name in source.files if name not in used]:
        data = data.noting(Loss(f"Left out {counted(len(unread), 'file')}: {listed(unread)}."))
    dropped = f"Left out {counted(len(roles.drop), 'id')}, as asked: {listed(roles.drop)}."
    return data.noting(dropped) if roles.drop else data


def load_new(
    new: Any,
    stored: Roles,
    task: TaskName,
    axis: Floats | None,
    for_prediction: bool = False,
    *,
    label: str | None = None,
    labels: Any = None,
    sheet: str | None = None,
    header: int | str | None = None,
) -> Dataset | Stream:
    """Load a new path or DataFrame for a model, by the `stored` roles of its training data.

    How a file is written is no part of a model, unless the user stated it. `axis` holds the
    coordinates that the model needs, if their number is fixed. The options are those of `read`.
    """
    source = Source(new, labels, for_model=True)
    options = Options(
        label=label,
        labels=source.name_of_labels(labels),
        sheet=sheet,
        header=str(header).lower() if header else None,
        has_targets=for_prediction,
        width=None if axis is None else len(axis),
    )
    syntax: dict[str, Any] = {
        name: getattr(options, name, None)
        or (getattr(stored, name) if stored.was_given(name) else None)
        for name in ("sheet", "header", "separator")
    }
    roles = replace(
        stored,
        task=task,
        label=label or stored.label,
        labels=options.labels,
        drop=(),
        files=stored.files if source.matching(stored.files) else (),
        skip=(),
        decimal=stored.decimal if stored.decimal == "," or stored.was_given("decimal") else None,
        **syntax,
    )
    if source.is_folder:
        from automl_ts.data.propose.folders import sort_folder

        own = stored.labels if source.matching([stored.labels or ""]) else None
        roles = sort_folder(source, replace(roles, labels=roles.labels or own), Options())[0]
    is_plain = not (
        stored.signal
        or stored.layout in ("wide", "transposed")
        or options.used("label", "labels", "header")
    )
    is_ucr = is_plain and source.is_ucr(roles)
    roles = replace(
        roles, layout="archive" if is_ucr else "stream" if stored.layout == "stream" else "array"
    )
    opened = source.open(roles, axis)
    if (
        isinstance(opened, Parsed)
        and opened.is_bare
        and not (roles.labels or roles.names or options.label)
    ):
        return load_source(
            source, replace(roles, label=None, id=None, group=None, covariates=()), axis
        )
    from automl_ts.data.propose.adapting import adapt_cases

    roles = adapt_cases(source, opened, roles, stored, options)
    # A model that was trained on arrays knows its length, but no coordinates.
    is_placed = (
        isinstance(opened, Parsed)
        or stored.spectral
        or stored.time
        or (stored.layout == "wide" and stored.signal)
    )
    return load_source(source, roles, axis if is_placed else None)


def as_dataset(
    X: Any,
    y: Any = None,
    groups: Any = None,
    task: TaskName | None = None,
    covariates: Any = None,
    sample_weight: Any = None,
) -> Dataset:
    """Make a Dataset from the arguments of an estimator's `fit`.

    Args:
        X: a 2-D or 3-D array, a list of arrays of unequal length, a DataFrame or a Dataset.
        y: the targets. A 2-D array or a DataFrame holds several numeric ones.
        groups: a value for each case, which keeps cases in one fold; or "none".
        task: "classification" or "regression". By default, fractions in `y` mean regression.
        covariates: a DataFrame, a dict of columns or an array, with a row for each case.
        sample_weight: a weight for each case.

    Example:
        >>> as_dataset([[1, 2, 3], [4, 5, 6]], [0.5, 1.5]).task
        'regression'
    """
    if isinstance(X, Stream):
        raise UserError("A Stream takes neither y nor groups. Give its roles and task to read().")
    if (
        isinstance(X, Dataset)
        and task in (None, X.task)
        and all(part is None for part in (y, groups, covariates, sample_weight))
    ):
        return X
    if isinstance(X, Dataset):
        dataset = X
    elif is_frame(X):
        dataset = _from_frame(X, y, task)
    else:
        dataset = settle_lengths(
            with_orientation_checked(from_python(X), "pass X.transpose(0, 2, 1)")
        )
    heard = len(dataset.notes) if isinstance(X, Dataset) else 0
    if isinstance(groups, str) and groups == "none":
        dataset, groups = replace(dataset, roles=replace(dataset.roles, ungrouped=True)), None
    if is_frame(X):
        given = {"y": y, "groups": groups, "sample_weight": sample_weight}
        y, groups, sample_weight = (
            in_case_order(values, X, dataset, name) for name, values in given.items()
        )
    if sample_weight is not None:
        dataset = replace(dataset, weights=_checked_weights(sample_weight, len(dataset)))
    if covariates is not None:
        dataset = replace(dataset, covariates=covariates_from_python(covariates, len(dataset)))
    if y is not None:
        labels, task = targets_from_python(y, len(dataset), task)
        numbered = tuple(
            f"target {n + 1}" for n in range(labels.shape[1] if labels.ndim == 2 else 0)
        )
        named = (y.name,) if isinstance(getattr(y, "name", None), str) and y.name else numbered
        dataset = replace(
            dataset,
            labels=labels,
            target_names=column_names(y) if is_frame(y) else named,
            target_units=(),
        )
    if groups is not None:
        roles = replace(dataset.roles, ungrouped=False)
        dataset = replace(
            dataset, groups=one_for_each_case(groups, len(dataset), "groups"), roles=roles
        )
    dataset = with_task(with_bound_ids(dataset), task or dataset.task)
    if dataset.labels is not None and dataset.labels.dtype.kind == "U" and "" in dataset.labels:
        raise UserError(
            f"Case {np.argmax(dataset.labels == '') + 1} has no label. Fill it in, or drop it."
        )
    warn((dataset := with_targets_only(dataset)).notes[heard:])
    return dataset


def _checked_weights(given: Any, cases: int) -> Floats:
    weights = np.array(np.asarray(given), dtype=float)
    if weights.shape != (cases,):
        raise UserError(f"sample_weight needs {cases} numbers, but has the shape {weights.shape}.")
    if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
        raise UserError("Each sample weight must be finite and not negative, and not all zero.")
    return weights


def _from_frame(X: Any, y: Any, task: TaskName | None) -> Dataset:
    # With a target for each row, the rows are the cases, even if the index holds dates.
    is_dated = getattr(getattr(X, "index", None), "inferred_type", "") == "datetime64"
    layout = "wide" if is_dated and y is not None and len(y) == len(X) else None
    data = _read(Source(X), Options(layout=layout, task=task, has_targets=y is not None))
    if isinstance(data, Stream):
        raise UserError("X is a stream, with a label in each row. Pass automl_ts.read(X) instead.")
    unused = [name for name in data.roles.ignored if name in column_names(X)]
    if unused and y is not None:
        raise UserError(
            f"Every column of X must count, but {listed(unused)} would be left out, as neither "
            "signal, id, time nor group. Drop them; or pass X.to_numpy() if all are signal; or "
            "name the roles with automl_ts.read(X, ...)."
        )
    return data.noting(Loss(f"Left out the columns {listed(unused)}.")) if unused else data


def in_case_order(values: Any, frame: Any, dataset: Dataset, name: str) -> Any:
    """Return labels or groups for a DataFrame's cases. Unless those are its rows, they go by id."""
    if values is None or (dataset.roles.layout == "wide" and len(dataset) == len(frame)):
        return values
    keyed = {str(key): value for key, value in values.items()} if hasattr(values, "items") else {}
    if not keyed.keys() >= set(dataset.ids.tolist()):
        raise UserError(
            f"The rows of X are not cases (its layout is {dataset.roles.layout}), so {name} must "
            "be a dict or a Series keyed by case id. Or use read(X, label=...)."
        )
    return [keyed[key] for key in dataset.ids.tolist()]
