"""Cases that come as arrays, as those of instruments do, and not as a table."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from automl_ts.arrays import Array
from automl_ts.data.dataset import Dataset
from automl_ts.data.folders import ids_of
from automl_ts.data.grid import Points, in_order, on_grid
from automl_ts.data.options import Options, listed_names
from automl_ts.data.roles import FILE, Roles
from automl_ts.data.series import from_array, from_cases, numbered_channels
from automl_ts.data.spectra import on_shared_axis, within
from automl_ts.data.wording import Loss, listed
from automl_ts.errors import UserError, unknown
from automl_ts.plugin.readers import Measurement


@dataclass(frozen=True, eq=False)
class Parsed:
    """Cases whose format says where their values are.

    Attributes:
        dataset: the cases, with any labels and groups that the format itself declares.
        columns: other facts by name, with one value for each case.
        paths: each case's file, in a folder.
    """

    dataset: Dataset
    columns: Mapping[str, Array] = field(default_factory=dict)
    paths: Array | None = None


def from_measurements(
    files: Mapping[str, Measurement], options: Options, *, in_folder: bool
) -> Parsed:
    """The cases in instruments' files, which are keyed by their paths, on one axis."""
    options.refuse("an instrument's file", "header", "time")
    parts = [_with_channels(measurement, options) for measurement in files.values()]
    first = parts[0]
    for name, part in zip(files, parts, strict=True):
        if _kind(part) != _kind(first):
            raise UserError(
                f"{name} holds {_kind(part)}, but {next(iter(files))} holds {_kind(first)}."
            )
    sizes = [len(part.values) for part in parts]
    stems = np.repeat(ids_of(list(files)), sizes)
    ids = [
        stem if size == 1 else f"{stem}/{number}"
        for stem, size in zip(ids_of(list(files)), sizes, strict=True)
        for number in range(1, size + 1)
    ]
    dataset = _on_one_axis(parts, np.array(ids), options)
    names = set.intersection(*(set(part.columns) for part in parts))
    columns = {
        name: np.concatenate([np.asarray(part.columns[name]) for part in parts])
        for name in first.columns
        if name in names
    }
    if in_folder and max(sizes) > 1:
        columns[FILE] = stems
    roles = Roles(
        "folder" if in_folder else "array",
        signal=first.channels,
        step=dataset.roles.step,
        spectral=first.axis is not None and first.step is None,
        ranges=options.ranges,
        matrix=first.layout,
    )
    dataset = replace(
        dataset,
        channels=first.channels or dataset.channels,
        axis_name=first.axis_name,
        axis_unit=first.axis_unit,
        roles=roles,
    )
    notes = dict.fromkeys(Loss(note) for part in parts for note in part.notes)
    return Parsed(
        dataset.noting(*notes), columns, np.repeat(list(files), sizes) if in_folder else None
    )


def _kind(part: Measurement) -> str:
    channels = listed(part.channels or numbered_channels(part.values.shape[1]))
    return f"{channels} by {part.axis_name} {part.axis_unit}".strip()


def _with_channels(part: Measurement, options: Options) -> Measurement:
    """The channels that were asked for. A model's are matched later, by its schema."""
    names = part.channels or numbered_channels(part.values.shape[1])
    wanted = listed_names(options.channel_names) or list(names)
    if options.from_model and not set(wanted) <= set(names):
        return part
    if missing := [name for name in wanted if name not in names]:
        raise unknown("channel", missing[0], names)
    wanted = [name for name in wanted if name not in listed_names(options.ignore)]
    if wanted == list(names):
        return part
    places = [names.index(name) for name in wanted]
    return replace(part, values=part.values[:, places], channels=tuple(wanted))


def _on_one_axis(parts: list[Measurement], ids: Array, options: Options) -> Dataset:
    first = parts[0]
    steps = {part.step for part in parts}
    if first.axis is None or (first.step is not None and steps == {options.step or first.step}):
        whole = len(parts) == 1
        cases = [list(case) for part in ([] if whole else parts) for case in part.values]
        dataset = from_array(first.values) if whole else from_cases(cases)
        axis = dataset.axis * (first.step or 1)
        return replace(dataset, ids=ids, axis=axis, roles=Roles(step=first.step))
    if first.step is None and all(
        np.array_equal(np.asarray(part.axis), first.axis) for part in parts
    ):
        order = np.argsort(first.axis, kind="stable")
        order = order[within(first.axis[order], options.ranges)]
        values = np.concatenate([part.values[:, :, order] for part in parts])
        return replace(from_array(values), ids=ids, axis=first.axis[order])
    points = _points(parts)
    if first.step is None:
        return on_shared_axis(points, ids, first.axis_name, options.axis, options.ranges)
    return on_grid(points, ids, options.step)


def _points(parts: list[Measurement]) -> Points:
    lengths = [part.values.shape[2] for part in parts for _ in part.values]
    axes = [np.tile(np.asarray(part.axis), len(part.values)) for part in parts]
    channels = np.concatenate([np.hstack(list(part.values)) for part in parts], axis=1)
    return in_order(
        np.repeat(np.arange(len(lengths)), lengths), np.concatenate(axes), list(channels)
    )
