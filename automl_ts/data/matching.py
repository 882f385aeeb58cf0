"""Brings new cases onto the training data's channels and axis, or says how they differ."""

from dataclasses import replace

import numpy as np
from pydantic import BaseModel, ConfigDict

from automl_ts.data.axis import match_coordinates, span
from automl_ts.data.dataset import Dataset
from automl_ts.data.grid import with_step
from automl_ts.data.roles import Roles
from automl_ts.data.series import numbered_channels, without_padding
from automl_ts.data.spectra import interpolated
from automl_ts.data.wording import counted, listed
from automl_ts.errors import UserError


class Expected(BaseModel):
    """The shape and names of the training data, as its `Dataset` had them.

    Attributes:
        any_length: whether new cases may have other lengths.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    channels: tuple[str, ...]
    length: int
    axis: tuple[float, ...]
    axis_name: str
    axis_unit: str = ""
    any_length: bool
    roles: Roles

    def matched(self, dataset: Dataset) -> Dataset:
        dataset = self._match_axis(self._match_channels(dataset))
        if self.any_length:
            return without_padding(dataset)
        if dataset.length != self.length:
            raise self._wrong_shape(dataset)
        return replace(dataset, lengths=np.full(len(dataset), self.length))

    def channel_order(self, given: tuple[str, ...]) -> list[int] | None:
        """Where the model's channels are among those given, or None if their number is wrong."""
        if set(self.channels) < set(given) <= {*self.channels, *self.roles.ignored}:
            return [given.index(name) for name in self.channels]
        if not (_are_named(self.channels) and _are_named(given)):
            return list(range(len(given))) if len(given) == len(self.channels) else None
        if missing := [name for name in self.channels if name not in given]:
            raise UserError(
                f"The model needs the channels {listed(missing)}, but the data has {listed(given)}."
            )
        return [given.index(name) for name in self.channels]

    def _match_channels(self, dataset: Dataset) -> Dataset:
        if (order := self.channel_order(dataset.channels)) is None:
            raise self._wrong_shape(dataset)
        if order != list(range(len(dataset.channels))):
            dataset = replace(dataset, values=dataset.values[:, order])
        return replace(dataset, channels=self.channels)

    def _match_axis(self, dataset: Dataset) -> Dataset:
        ours, theirs = np.array(self.axis), dataset.axis
        if self.roles.step is not None and dataset.roles.step is not None:
            return with_step(dataset, self.roles.step)
        if self.roles.has_step:
            return dataset
        if "position" in (self.axis_name, dataset.axis_name):
            return self._match_columns(dataset)
        if dataset.roles.has_step and dataset.length == self.length:
            return dataset
        shared = min(len(ours), len(theirs)) if self.any_length else len(ours)
        units = self.axis_unit, dataset.axis_unit
        comparable = not all(units) or units[0] == units[1]
        places = match_coordinates(ours[:shared], theirs) if comparable else None
        if places is None:
            if comparable and not self.any_length and (moved := interpolated(dataset, ours)):
                return moved
            raise UserError(
                f"The model was trained on {self.axis_name} {span(ours, units[0])}, but this data "
                f"has {span(theirs, units[1])}. Measure it on an axis that covers the model's."
            )
        if np.array_equal(places, np.arange(shared)) and (self.any_length or shared == len(theirs)):
            return dataset
        lengths = np.full(len(dataset), shared)
        return replace(
            dataset, values=dataset.values[:, :, places], axis=ours[:shared], lengths=lengths
        )

    def _match_columns(self, dataset: Dataset) -> Dataset:
        """Order by name the columns of a wide table that was read without this schema."""
        ours, theirs = self.roles.signal, dataset.roles.signal
        if {self.roles.layout, dataset.roles.layout} != {"wide"} or self.any_length:
            return dataset
        if ours == theirs or len(ours) != self.length or len(theirs) != dataset.length:
            return dataset
        places = {name: place for place, name in enumerate(theirs)}
        if missing := [name for name in ours if name not in places]:
            raise UserError(f"The model needs the columns {listed(missing)}.")
        order = [places[name] for name in ours]
        roles = replace(dataset.roles, signal=ours)
        return replace(
            dataset, values=dataset.values[:, :, order], axis=np.array(self.axis), roles=roles
        )

    def _wrong_shape(self, dataset: Dataset) -> UserError:
        cases, channels, length = dataset.values.shape
        message = (
            f"The data was understood as {counted(cases, 'case')} × {counted(channels, 'channel')} "
            f"× {counted(length, 'point')}, but the model was trained on "
            f"{counted(len(self.channels), 'channel')} × {counted(self.length, 'point')}."
        )
        if length == len(self.channels) and (self.any_length or channels == self.length):
            message += " Time and channels seem to be swapped: pass X.transpose(0, 2, 1)."
        elif channels == 1 == len(self.channels) and cases == self.length:
            message += " Cases and time seem to be swapped: pass X.T."
        return UserError(message)


def _are_named(channels: tuple[str, ...]) -> bool:
    return channels != numbered_channels(len(channels))
