"""Small generated tables, and a user who does what a message says."""

import re
import shlex

import numpy as np
import pandas as pd

AXIS = np.arange(1000, 1040, 2)


def spectra(cases=12, axis=AXIS):
    """(cases, points): a band of varying height on a sloping baseline, with noise."""
    random = np.random.default_rng(0)
    band = np.exp(-(((np.asarray(axis) - 1020) / 8) ** 2))
    noise = random.normal(0, 0.02, (cases, len(axis)))
    return (0.3 + random.random((cases, 1)) * band + noise).round(4)


def sheet(cases=12, axis=AXIS, **columns):
    """A wide table, with some columns before its spectra."""
    return pd.concat(
        [pd.DataFrame(columns), pd.DataFrame(spectra(cases, axis), columns=axis)], axis=1
    )


def motion(rows, channels=("ax", "ay", "az"), seed=0):
    """Smooth, noisy channels."""
    random = np.random.default_rng(seed)
    waves = np.sin(np.arange(rows)[:, None] / 3 + 6 * random.random(len(channels)))
    return pd.DataFrame((waves + random.normal(0, 0.1, waves.shape)).round(3), columns=channels)


def log(cases=4, rows=6):
    """A long table of two channels."""
    random = np.random.default_rng(0)
    case, tick = np.divmod(np.arange(cases * rows), rows)
    return pd.DataFrame(
        {
            "recording": [f"R{number}" for number in case],
            "subject": [f"P{number // 2}" for number in case],
            "age": 30 + case // 2,
            "timestamp": pd.Timestamp("2024-03-01") + pd.to_timedelta(case * 900 + tick * 2, "s"),
            "x": random.normal(size=len(case)).round(3),
            "y": random.normal(size=len(case)).round(3),
            "activity": np.array(["walk", "run"])[case % 2],
        }
    )


def csv(frame, **options):
    return frame.to_csv(**{"index": False, **options})


def as_cases(frame, cases):
    """A long table's channels as (cases, channels, time)."""
    return frame.to_numpy().reshape(cases, -1, frame.shape[1]).transpose(0, 2, 1)


def choices(question):
    """The answers to a question, each as arguments of `read`."""
    return [dict(answer.options) for answer in question.answers]


def advice(message, name):
    """The value that a message suggests for one option, as an argument of `read`."""
    value = re.search(rf"""--{name} ("[^"]*"|'[^']*'|[\w,]*\w)""", str(message))[1]
    return {name: shlex.split(value)[0]}
