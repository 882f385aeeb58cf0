"""What a model has learnt of its training data, with the limits that held-out cases set."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np

from automl_ts.arrays import Floats, Ints
from automl_ts.data import Dataset
from automl_ts.model.novelty.profile import Invariance, Profile, in_channels
from automl_ts.model.novelty.series import SeriesProfile
from automl_ts.model.novelty.spectra import SpectraProfile

PROFILES: dict[str, type[Profile]] = {"spectra": SpectraProfile, "series": SeriesProfile}
_DAMAGES = ("many missing values", "clipped values")


@dataclass(frozen=True, eq=False)
class Detector:
    """Gives each case a novelty: about 0 for a typical one, and 1 at the limit.

    Attributes:
        units: (channels, 1): each one's spread in training.
        medians, scales: bring each of the profile's measures to that scale.
        usual: the novelty that nine in ten held-out cases stayed under.
        allowances: (2, channels): how much of a series may be missing, and how much clipped.
    """

    profile: Profile
    ignored: Invariance
    units: Floats
    medians: Floats
    scales: Floats
    usual: float
    allowances: Floats

    def reasons(self, channels: Sequence[str]) -> list[str]:
        damages = [reason for damage in _DAMAGES for reason in in_channels(damage, channels)]
        return damages + self.profile.reasons(channels)

    def novelty(self, data: Dataset) -> tuple[Floats, Ints]:
        """Each case's novelty, and its cause as a place in `reasons`."""
        with np.errstate(over="ignore", invalid="ignore"):
            features = self.profile.features(data, self.units, self.ignored)
            values, causes = self.profile.measures(features, self.units, self.ignored)
        # Only values so large that their squares overflow give NaN.
        scores = np.nan_to_num((values - self.medians) / self.scales, nan=np.inf)
        novelty = scores.max(axis=1).clip(0)
        cause = self.allowances.size + causes[np.arange(len(data)), scores.argmax(axis=1)]
        harm = (damage(data) / self.allowances).reshape(len(data), -1)
        # Damage changes the shape too, but is the plainer reason.
        is_damaged = harm.max(axis=1) > 1
        return (
            np.where(is_damaged, np.maximum(novelty, harm.max(axis=1)), novelty),
            np.where(is_damaged, harm.argmax(axis=1), cause),
        )

    def to_plain(self) -> dict[str, Any]:
        """Only dictionaries, numbers, text and arrays."""
        kind = next(name for name, profile in PROFILES.items() if type(self.profile) is profile)
        return asdict(self) | {"kind": kind}

    @classmethod
    def from_plain(cls, state: dict[str, Any]) -> Self:
        fields = {name: value for name, value in state.items() if name != "kind"}
        fields["profile"] = PROFILES[state["kind"]].from_plain(state["profile"])
        fields["ignored"] = Invariance(**state["ignored"])
        return cls(**fields)


def damage(data: Dataset) -> Floats:
    """(cases, 2, channels): the share of each series that is missing, and that is at an extreme."""
    values, lengths = data.values, data.lengths[:, None]
    missing = np.isnan(values).sum(axis=2) - (data.length - lengths)
    extremes = (side.reduce(values, axis=2, keepdims=True) for side in (np.fmin, np.fmax))
    clipped = np.maximum(*((values == extreme).sum(axis=2) for extreme in extremes))
    return np.asarray(np.stack([missing / lengths, clipped / lengths], axis=1))
