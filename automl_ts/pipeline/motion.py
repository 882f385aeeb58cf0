"""Finds the three-axis sensors, such as accelerometers, among a signal's channels."""

import re
from collections.abc import Sequence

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
