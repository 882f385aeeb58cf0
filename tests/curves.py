"""Small labelled data for the engine's tests."""

import numpy as np
from scipy.ndimage import gaussian_filter1d

from automl_ts.data import as_dataset
from automl_ts.validation import Classification, Scorer

COPIES_ACROSS_FOLDS = {
    "check_sample_weight_equivalence_on_dense_data": "Its folds hold copies of each other's cases."
}
"""The one check of scikit-learn's that a search fails, because it refuses such folds."""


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


def scans(samples=20, repeats=3, noise=0.05, shuffled=False, seed=0):
    """Repeated scans of smooth curves whose labels mean nothing. Returns X, y and the samples."""
    random = np.random.default_rng(seed)
    curves = gaussian_filter1d(random.normal(size=(samples, 1, 50)), 5, mode="wrap")
    sample = np.repeat(np.arange(samples), repeats)
    sample = random.permutation(sample) if shuffled else sample
    X = curves[sample] / curves.std() + noise * random.normal(size=(len(sample), 1, 50))
    return X, random.permutation(np.arange(samples) % 2)[sample], sample


def windows(recordings=8, step=10, points=400, seed=0):
    """Windows of 100 points from random walks. Returns X, and each one's recording and start."""
    walks = np.random.default_rng(seed).normal(size=(recordings, 1, points)).cumsum(axis=2)
    places = [(walk, start) for walk in range(recordings) for start in range(0, points - 99, step)]
    X = np.array([walks[walk, :, start : start + 100] for walk, start in places])
    return X, *np.array(places).T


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


def movements(cases=60, seed=0):
    """Three axes of a sensor that swings slowly or fast, with gravity on the first."""
    rng, y = np.random.default_rng(seed), np.arange(cases) % 2
    phases = np.arange(64) * (0.2 + 0.3 * y[:, None, None]) + rng.uniform(0, 7, (cases, 3, 1))
    swings = rng.uniform(0.2, 0.3, (cases, 3, 1)) * np.sin(phases)
    return np.array([[1], [0.2], [0]]) + swings + rng.normal(0, 0.02, swings.shape), y


def class_scorer(metric, y):
    """A scorer of plain probabilities, for classes that are counted from 0."""
    task = Classification(np.arange(max(2, y.max() + 1)))
    return Scorer(task, task.metric(metric), y)
