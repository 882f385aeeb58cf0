import numpy as np
import pytest
from scipy.stats import zscore

from automl_ts_plugins.extractors.shapelets import Shapelets

LABELS = np.array([2, 0, 2, 1, 0, 2])


def sample(channels, length, seed=0):
    return np.random.default_rng(seed).standard_normal((len(LABELS), channels, length), np.float32)


def profile(shapelets, i, case):
    """Shapelet i's distance to every window of a case."""
    used, dilation = shapelets.subsets_[i] >= 0, shapelets.dilations_[i]
    places = np.arange(case.shape[1] - 10 * dilation)[:, None] + dilation * np.arange(11)
    windows = case[shapelets.subsets_[i, used]][:, places].astype(float)
    if shapelets.normalise_[i]:
        windows = zscore(windows, axis=-1)
    return np.abs(windows - shapelets.values_[i, used, None]).sum(axis=(0, 2))


@pytest.mark.parametrize(("channels", "length"), [(1, 85), (4, 30), (1, 11)])
def test_features_match_brute_force(channels, length):
    shapelets = Shapelets(40, random_state=0).fit(sample(channels, length), LABELS)
    new = sample(channels, length, seed=1)
    profiles = [profile(shapelets, i, new[4]) for i in range(40)]
    expected = [
        [distances.min(), distances.argmin(), (distances < threshold).sum()]
        for distances, threshold in zip(profiles, shapelets.thresholds_, strict=True)
    ]
    np.testing.assert_allclose(shapelets.transform(new)[4], np.ravel(expected), atol=1e-4)


def test_a_shapelet_is_cut_from_its_source_and_tuned_on_a_classmate():
    X = sample(3, 60)
    shapelets = Shapelets(40, random_state=0).fit(X, LABELS)
    for i, (source, partner) in enumerate(
        zip(shapelets.sources_, shapelets.partners_, strict=True)
    ):
        assert profile(shapelets, i, X[source]).min() < 1e-4
        assert LABELS[source] == LABELS[partner]
        assert (source == partner) == (LABELS[source] == 1)
        low, high = np.percentile(profile(shapelets, i, X[partner]), [5, 10])
        assert low - 1e-4 < shapelets.thresholds_[i] < high + 1e-4


def test_exactly_the_features_without_some_cases_ignore_their_values():
    X, held_out, new = sample(2, 60), np.array([0, 4]), sample(2, 60, seed=1)
    other = X.copy()
    other[held_out] = 9 * sample(2, 60, seed=2)[held_out]
    first, second = (Shapelets(90, random_state=0).fit(data, LABELS) for data in (X, other))
    changed = (first.transform(new) != second.transform(new)).any(axis=0)
    kept = first.features_without(held_out)
    assert not changed[kept].any()
    assert changed[~kept].mean() > 0.9
