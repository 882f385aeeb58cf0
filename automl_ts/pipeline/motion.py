"""Finds the three-axis sensors, such as accelerometers, among the channels, and turns them."""

import re
from collections.abc import Sequence
from functools import cache
from itertools import permutations, product

import numpy as np

from automl_ts.arrays import Floats

_AXIS_WORDS = r"forward|vertical|lateral|longitudinal|horizontal|north|east|up|down|ap|ml|v"
_AXIS = re.compile(rf"(?<![a-z])({_AXIS_WORDS})(?![a-z])|[xyz]")


def three_axis_sensors(channels: Sequence[str]) -> list[tuple[int, int, int]]:
    """Return the channel numbers of each sensor whose three names differ only in their axis.

    Example:
        >>> three_axis_sensors(["acc_x", "acc_y", "acc_z", "temp", "gyroX", "gyroY", "gyroZ"])
        [(0, 1, 2), (4, 5, 6)]
    """
    stems: dict[tuple[str, str], list[int]] = {}
    for channel, name in enumerate(name.lower() for name in channels):
        for axis in _AXIS.finditer(name):
            stems.setdefault((name[: axis.start()], name[axis.end() :]), []).append(channel)
    return [(axes[0], axes[1], axes[2]) for axes in stems.values() if len(axes) == 3]


@cache
def axis_swaps() -> Floats:
    """Return the 48 matrices that swap or flip three axes, with the identity first."""
    choices = product(permutations(np.eye(3)), product((1, -1), repeat=3))
    return np.array([np.array(axes) * signs for axes, signs in choices])


def turned(values: Floats, channels: Sequence[str], matrices: Floats) -> Floats:
    """Return the values with every three-axis sensor's vectors multiplied by a matrix.

    Args:
        values: (cases, channels, time).
        channels: the channels' names.
        matrices: (3, 3), or (cases, 3, 3) for a matrix for each case.
    """
    values = values.copy()
    for axes in three_axis_sensors(channels):
        values[:, axes] = matrices @ values[:, axes]
    return values
