"""Generated logs."""

import numpy as np
import pandas as pd

HERTZ = {"stroll": 2, "walk": 5, "run": 11}
RATE = 50


def gaits(subjects=4, bouts=9, rows=80, noise=0.3, seed=0):
    """`acc` oscillates at its bout's frequency, and `temp` is noise. Bouts vary in length."""
    random, parts = np.random.default_rng(seed), []
    for subject in range(subjects):
        order = np.concatenate([random.permutation(list(HERTZ)) for _ in range(bouts // 3)])
        labels = np.repeat(order, random.integers(rows * 3 // 4, rows * 5 // 4, len(order)))
        phase = np.cumsum([2 * np.pi * HERTZ[label] / RATE for label in labels])
        columns = {
            "subject": f"S{seed}{subject}",
            "time": np.arange(len(labels)) / RATE,
            "acc": random.normal(np.sin(phase), noise),
            "temp": random.normal(size=len(labels)),
            "label": labels,
        }
        parts.append(pd.DataFrame(columns))
    return pd.concat(parts, ignore_index=True)


def recordings(points, count=12, seed=0):
    """The same gaits, one to a recording."""
    random, parts = np.random.default_rng(seed), []
    for number in range(count):
        label, time = list(HERTZ)[number % 3], np.arange(points) / RATE
        acc = random.normal(np.sin(2 * np.pi * (HERTZ[label] * time + random.random())), 0.3)
        parts.append(pd.DataFrame({"recording": f"R{number}", "time": time, "acc": acc}))
        parts[-1]["label"] = label
    return pd.concat(parts, ignore_index=True)
