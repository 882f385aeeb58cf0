"""The generated files that `automl-ts demo` writes: spectra, recordings and a continuous log."""

import itertools
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np

from automl_ts.arrays import Floats
from automl_ts.data import csv_text

_WAVELENGTHS = np.arange(1100, 2300, 6)
# Near-infrared bands of green coffee as (centre, width, height): fat, water, caffeine, sugars.
_BANDS = np.array(
    [
        (1210, 35, 0.16),
        (1450, 55, 0.42),
        (1670, 22, 0.10),
        (1730, 25, 0.20),
        (1930, 50, 0.62),
        (2110, 60, 0.35),
    ]
)
# Each variety's share of those bands, and how much its samples differ among themselves.
_VARIETIES = {
    "Arabica": (1.08, 1.0, 0.85, 1.08, 1.0, 1.03),
    "Liberica": (0.97, 1.0, 0.88, 0.97, 1.0, 0.93),
    "Robusta": (0.94, 1.0, 1.15, 0.94, 1.0, 1.0),
}
_SPREAD = (0.025, 0.04, 0.05, 0.025, 0.04, 0.02)
_CAFFEINE_PERCENT = 1.4

_RATE = 10
# Each activity's strides per second, the force of a stride, and the forward lean.
_ACTIVITIES = {"walking": (1.7, 2.0, 0.4), "stairs": (1.45, 2.4, 1.0), "running": (2.6, 5.0, 1.2)}


def write_samples(folder: Path) -> None:
    """Write the seven files, which are the same every time."""
    random = np.random.default_rng(0)
    spectra = ["sample", "replicate", "variety", "caffeine", *map(str, _WAVELENGTHS)]
    sensors = ["recording", "subject", "timestamp", "acc_x", "acc_y", "acc_z", "activity"]
    stream = ["subject", "seconds", *sensors[3:]]
    folder.mkdir(parents=True, exist_ok=True)
    for name, header, rows, *omitted in (
        ("spectra", spectra, _scans(random, range(1, 52))),
        ("new_spectra", spectra, _scans(random, range(52, 55)), "variety", "caffeine"),
        ("sensors", sensors, _log(random, range(1, 11))),
        ("new_sensors", sensors, _log(random, range(11, 12)), "activity"),
        ("stream", stream, _stream(random, range(1, 9))),
        ("new_stream", stream, _stream(random, range(9, 10))),
        ("second_instrument", spectra, _scans(random, range(55, 67), shift=5.0)),
    ):
        kept = [place for place, column in enumerate(header) if column not in omitted]
        table = csv_text([header[p] for p in kept], ([row[p] for p in kept] for row in rows))
        (folder / f"{name}.csv").write_text(table, encoding="utf-8", newline="")


def _scans(random: np.random.Generator, samples: range, shift: float = 0) -> Iterator[list[str]]:
    """Yield three scans of each sample, whose wavelengths are off by `shift`.

    Repacking the cup changes the scatter and the baseline.
    """
    centres, widths, heights = _BANDS.T[:, :, np.newaxis]
    bands = heights * np.exp(-0.5 * ((_WAVELENGTHS + shift - centres) / widths) ** 2)
    ramp = np.linspace(0, 1, len(_WAVELENGTHS))
    for sample in samples:
        variety = list(_VARIETIES)[sample % len(_VARIETIES)]
        amounts = random.normal(_VARIETIES[variety], _SPREAD)
        known = [variety, f"{_CAFFEINE_PERCENT * amounts[2]:.2f}"]
        pure = amounts @ bands + 0.3 + 0.25 * ramp
        for replicate in (1, 2, 3):
            gain, offset, slope = random.normal((1, 0, 0), (0.08, 0.04, 0.03))
            scan = gain * pure + offset + slope * ramp + random.normal(0, 0.001, len(ramp))
            yield [f"S{sample:03}", str(replicate), *known, *(f"{value:.4f}" for value in scan)]


def _log(random: np.random.Generator, subjects: range) -> Iterator[list[str]]:
    """Six recordings of each subject, by a logger that drops some rows and some values."""
    for subject in subjects:
        style = random.normal(1, (0.06, 0.12, 0.2))
        for take, activity in enumerate(2 * list(_ACTIVITIES)):
            start = datetime(2025, 3, subject, 9, 5 * take)
            for tick, values in enumerate(_motion(random, style * _ACTIVITIES[activity])):
                if random.random() < 0.01:
                    continue
                moment = start + timedelta(seconds=tick / _RATE)
                cells = ["" if random.random() < 0.005 else f"{value:.3f}" for value in values]
                names = [f"R{6 * (subject - 1) + take + 1:03}", f"P{subject:02}"]
                yield [*names, moment.isoformat(" ", "milliseconds"), *cells, activity]


def _stream(random: np.random.Generator, subjects: range) -> Iterator[list[str]]:
    """Twelve bouts by each subject, with no pause between them. Nobody labelled the fifth."""
    gaits = _ACTIVITIES | {"standing": (0, 0, 0)}
    for subject in subjects:
        style, ticks = random.normal(1, (0.06, 0.12, 0.2)), itertools.count()
        for bout, activity in enumerate(random.permutation(3 * list(gaits)).tolist()):
            for values in _motion(random, style * gaits[activity]):
                cells = [f"{value:.3f}" for value in values]
                label = "" if bout == 4 else activity
                yield [f"P{subject:02}", f"{next(ticks) / _RATE:.1f}", *cells, label]


def _motion(random: np.random.Generator, gait: Floats) -> Floats:
    """Acceleration as (time, 3), for 6 to 10 seconds."""
    pace, force, lean = gait * random.normal(1, 0.05, 3)
    seconds = np.arange(random.integers(6 * _RATE, 10 * _RATE)) / _RATE
    phase = 2 * np.pi * (pace * seconds + random.random())
    forward = lean + 0.5 * force * np.sin(phase + 1)
    sideways = 0.3 * force * np.sin(phase / 2)
    upward = 9.81 + force * (np.sin(phase) + 0.3 * np.sin(2 * phase))
    return random.normal(np.stack([forward, sideways, upward], axis=1), 0.4)
