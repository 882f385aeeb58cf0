"""The profile of spectra, in which a position means the same in every case."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from automl_ts.arrays import Floats, Ints
from automl_ts.data import Dataset
from automl_ts.data.gaps import fill_gaps
from automl_ts.model.novelty.cloud import Cloud
from automl_ts.model.novelty.profile import Invariance, Measures, Profile

# Longer spectra are averaged down to this many points, which bounds the cost and the model file.
_MOST_POINTS = 768
# For each of the known changes, its name when it is negative and when it is positive.
_CHANGES = (
    ("a lower baseline", "a higher baseline"),
    ("a tilted baseline", "a tilted baseline"),
    ("a weaker signal", "a stronger signal"),
    ("a shifted axis", "a shifted axis"),
)


@dataclass(frozen=True, eq=False)
class SpectraProfile(Profile):
    """The distance of a spectrum and of its derivative, and the amount of each known change.

    Attributes:
        changes: (4, features): what an offset, a slope, a gain and an axis shift each add.
    """

    curves: Cloud
    derivatives: Cloud
    changes: Floats

    @staticmethod
    def features(data: Dataset, units: Floats, ignored: Invariance) -> Floats:
        values = data.values / units
        fill_gaps(values, data.lengths)
        if (width := math.ceil(data.length / _MOST_POINTS)) > 1:
            whole = values[:, :, : data.length // width * width]
            values = whole.reshape(*values.shape[:2], -1, width).mean(axis=3)
        if ignored.offset:
            values -= values.mean(axis=2, keepdims=True)
        if ignored.slope:
            ramp = np.linspace(-1, 1, values.shape[2])
            values -= (values @ ramp / (ramp @ ramp))[:, :, None] * ramp
        if ignored.gain:
            size = np.sqrt(np.einsum("ict,ict->ic", values, values) / values.shape[2])
            values /= np.where(size > 0, size, 1)[:, :, None]
        return np.asarray(values)

    @classmethod
    def of(cls, features: Floats, classes: Ints, ignored: Invariance) -> Self:
        mean = features.mean(axis=0)
        ones = np.ones_like(mean)
        ramp = ones * np.linspace(-1, 1, mean.shape[1])
        changes = _flat(np.array([ones, ramp, mean, np.gradient(mean, axis=1)]))
        # What the features have lost is lost from each change too, or the filter would look for it.
        is_lost = np.array([ignored.offset, ignored.slope, ignored.gain, False])
        changes -= changes @ np.linalg.pinv(changes[is_lost]) @ changes[is_lost]
        changes[is_lost] = 0
        return cls(
            Cloud.of(_flat(features), classes),
            Cloud.of(_flat(np.diff(features)), classes),
            changes,
        )

    @classmethod
    def from_plain(cls, state: dict[str, Any]) -> Self:
        return cls(Cloud(**state["curves"]), Cloud(**state["derivatives"]), state["changes"])

    def measures(self, features: Floats, units: Floats, ignored: Invariance) -> Measures:
        residuals = self.curves.residuals(_flat(features))
        distance = self.curves.distances(residuals)
        rough = self.derivatives.distances(self.derivatives.residuals(_flat(np.diff(features))))
        amounts = self.curves.amounts(residuals, self.changes)
        # A change is named if it explains much of the distance, whichever measure noticed it.
        largest = np.abs(amounts).argmax(axis=1)
        amount = amounts[np.arange(len(amounts)), largest]
        change = 1 + 2 * largest + (amount > 0)
        shape = np.where(np.abs(amount) > 0.8 * distance, change, 0)
        named = np.where(np.abs(amount) > 0.4 * distance, change, 0)
        return Measures(
            np.column_stack([distance, rough, np.abs(amounts)]),
            np.column_stack([shape, shape, *[named] * len(_CHANGES)]),
        )

    def reasons(self, channels: Sequence[str]) -> list[str]:
        return ["an unfamiliar shape", *(name for names in _CHANGES for name in names)]


def _flat(features: Floats) -> Floats:
    return features.reshape(len(features), -1)
