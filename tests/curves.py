"""Small labelled data for the engine's tests."""

import numpy as np

from automl_ts.data import as_dataset


def bumps(cases=30, length=32, classes=2, channels=1, strength=3.0, seed=0):
    """Noise, with a bump at a place that depends on the class. Returns X and y."""
    X = np.random.default_rng(seed).normal(size=(cases, channels, length))
    y = np.arange(cases) % classes
    width = length // classes
    for label in range(classes):
        X[y == label, 0, label * width : (label + 1) * width] += strength * np.hanning(width)
    return X, y


def bump_data(**options):
    return as_dataset(*bumps(**options))


def write_bumps(path, **options):
    """The same cases as a CSV file with a header. The classes are a, b, ..."""
    X, y = bumps(**options)
    header = ",".join(["kind", *(str(400 + 2 * i) for i in range(X.shape[2]))])
    rows = [",".join([chr(97 + c), *map(str, x[0].round(4))]) for x, c in zip(X, y, strict=True)]
    path.write_text("\n".join([header, *rows]) + "\n")
    return path


def mixtures(cases=40, seed=0):
    """Spectra of three compounds, and the amount of the middle one, from 10 to 20."""
    rng = np.random.default_rng(seed)
    amounts = rng.uniform(10, 20, (cases, 3))
    bands = np.exp(-0.5 * ((np.arange(60) - np.array([[12], [30], [48]])) / 4) ** 2)
    return amounts @ bands + rng.normal(0, 0.1, (cases, 60)), amounts[:, 1]
