import numpy as np

from automl_ts_plugins.extractors.quantiles import Quantiles, intervals


def test_intervals_worked_by_hand():
    assert list(intervals(8, 2)) == [(0, 8), (0, 4), (4, 8), (2, 6)]
    assert list(intervals(3, 6)) == [(0, 3), (0, 1), (1, 3)]


def test_features_match_the_definition():
    x = np.random.default_rng(0).standard_normal(30)
    smoothed = np.convolve(np.pad(np.diff(x), 2, "edge"), np.ones(5) / 5, "valid")
    expected = []
    for view in (x, smoothed, np.diff(np.diff(x)), np.abs(np.fft.fft(x))[:16]):
        for start, stop in intervals(len(view), 6):
            part = view[start:stop]
            count = -(-len(part) // 4)
            levels = np.linspace(0, 1, count) if count > 1 else [0.5]
            expected += [np.quantile(part, q) - i % 2 * part.mean() for i, q in enumerate(levels)]
    np.testing.assert_allclose(Quantiles().fit_transform([x])[0], expected, atol=1e-5)
