"""The two steps of reading: infer the roles, or replay a model's, and then extract by them."""

from dataclasses import replace

import numpy as np

from automl_ts.data.codes import CODES
from automl_ts.data.dataset import Dataset
from automl_ts.data.extract import cases_of, extract
from automl_ts.data.extract.cases import Cases, annotated, task_of
from automl_ts.data.extract.label_table import with_label_table
from automl_ts.data.infer.layout import infer_layout
from automl_ts.data.infer.targets import infer_targets, other_targets
from automl_ts.data.measurements import Parsed
from automl_ts.data.options import Options, listed_names
from automl_ts.data.replay import replay_layout, replay_targets
from automl_ts.data.roles import Roles
from automl_ts.data.stream import Stream, has_few_long_recordings
from automl_ts.data.tables.frames import from_arrays
from automl_ts.data.tables.table import Table
from automl_ts.data.tables.times import with_fractions
from automl_ts.data.tables.vocabulary import is_metadata
from automl_ts.errors import UserError

_AS_STREAM = (
    "Each class has too few recordings to learn from them whole, so they are read as a stream. "
    "--layout long keeps them whole."
)


def read_table(table: Table, options: Options) -> Dataset | Stream:
    """Training data from a table."""
    asked = [options.time, *listed_names(options.channels), *listed_names(options.ignore)]
    table = with_fractions(table, asked)
    roles = replace(infer_layout(table, options), codes=CODES)
    if roles.spectral or roles.layout == "wide":
        roles = replace(roles, ranges=options.ranges)
    cases = _labelled(cases_of(table, roles), options, roles.id)
    roles = infer_targets(cases, roles, options)
    cases = cases.with_fields(roles.names)
    if options.layout is None and _needs_windows(cases, roles, options):
        table, roles = table.noting(_AS_STREAM), replace(roles, layout="stream")
    if cases.heading and roles.id is None and roles.label == cases.heading.name:
        cases = replace(cases, ids=np.arange(1, len(cases) + 1).astype(str))
    return extract(table, cases, roles, options.task).noting(*other_targets(cases, roles, options))


def _needs_windows(cases: Cases, roles: Roles, options: Options) -> bool:
    if roles.layout not in ("long", "folder") or roles.spectral or roles.label is None:
        return False
    label = cases.column(roles.label)
    if cases.owners is None or (options.task or task_of(label)) == "regression":
        return False
    return has_few_long_recordings(label.meanings, np.bincount(cases.owners))


def replay_table(table: Table, stored: Roles, options: Options) -> Dataset | Stream:
    """New data for a model, from a table."""
    table = with_fractions(table, [stored.time, *stored.signal, *stored.ignored])
    roles = replace(replay_layout(table, stored, options), codes=stored.codes)
    cases = _labelled(cases_of(table, roles), options, roles.id)
    cases, roles = replay_targets(cases, roles, stored, options)
    # A model that was trained on arrays knows its length, but no coordinates.
    placed = (
        stored.spectral or stored.time is not None or (stored.layout == "wide" and stored.signal)
    )
    if roles.layout == "wide":
        placed = stored.layout == "wide" and roles.signal == stored.signal
    return extract(table, cases, roles, options.task, options.axis if placed else None)


def describe_parsed(parsed: Parsed, options: Options) -> Dataset:
    """Cases that came as arrays, with the label and groups among the facts about them."""
    dataset, cases = _cases(parsed, options)
    labelled = dataset.labels is not None and not options.used("label", "labels", "names")
    # A map's coordinates and a scan's time are no targets, unless the user says so.
    unknown = [name for name in parsed.columns if not (is_metadata(name) or name in ("y", "Y"))]
    roles = replace(dataset.roles, ignored=tuple(unknown))
    roles = infer_targets(cases, roles, replace(options, has_targets=labelled))
    dataset = replace(dataset, roles=roles).noting(*other_targets(cases, roles, options))
    return annotated(dataset, cases.with_fields(roles.names), options.task)


def replay_parsed(parsed: Parsed, stored: Roles, options: Options) -> Dataset:
    """The same for a model's new cases."""
    known = stored.id if stored.id in parsed.columns else None
    dataset, cases = _cases(parsed, replace(options, id=known))
    cases, roles = replay_targets(cases, dataset.roles, stored, options)
    return annotated(replace(dataset, roles=roles), cases, options.task)


def _cases(parsed: Parsed, options: Options) -> tuple[Dataset, Cases]:
    dataset = parsed.dataset
    cases = Cases(dataset.ids, from_arrays(parsed.columns, len(dataset)), paths=parsed.paths)
    if options.id is not None:
        cases = replace(cases, ids=cases.column(options.id).texts())
        dataset = replace(dataset, ids=cases.ids, roles=replace(dataset.roles, id=options.id))
    return dataset, _labelled(cases, options, options.id)


def _labelled(cases: Cases, options: Options, id_name: str | None) -> Cases:
    """A prediction takes only groups from a label table, and does without a faulty one."""
    try:
        return with_label_table(cases, options.labels, id_name)
    except UserError:
        if options.for_prediction:
            return cases
        raise
