"""The interface of a profile: what one kind of training data looks like, as plain arrays."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

from automl_ts.arrays import Floats, Ints
from automl_ts.data import Dataset


@dataclass(frozen=True)
class Invariance:
    """The changes to a series that a model ignores, and that are therefore no news."""

    offset: bool = False
    slope: bool = False
    gain: bool = False


class Measures(NamedTuple):
    """Both are (cases, measures). A cause is a place in the profile's `reasons`."""

    values: Floats
    causes: Ints


class Profile(ABC):
    """Measures in several ways how far a case's features are from the training cases'."""

    @staticmethod
    @abstractmethod
    def features(data: Dataset, units: Floats, ignored: Invariance) -> Floats:
        """(cases, channels, features), with each channel divided by its unit."""

    @classmethod
    @abstractmethod
    def of(cls, features: Floats, classes: Ints, ignored: Invariance) -> Self:
        """Learn from training cases, whose `classes` are counted from 0 with none left out."""

    @classmethod
    def from_plain(cls, state: dict[str, Any]) -> Self:
        """Undoes `dataclasses.asdict`."""
        return cls(**state)

    @abstractmethod
    def measures(self, features: Floats, units: Floats, ignored: Invariance) -> Measures:
        """Each rises with novelty, on a scale of its own."""

    @abstractmethod
    def reasons(self, channels: Sequence[str]) -> list[str]:
        """What a case may be said to have, such as "a shifted axis"."""


def in_channels(reason: str, channels: Sequence[str]) -> list[str]:
    """The reason once for each channel, which is named if there are several."""
    return [f"{reason} in {name!r}" for name in channels] if len(channels) > 1 else [reason]
