from itertools import groupby

import numpy as np
import pytest

from automl_ts_plugins.extractors.rocket import KERNELS, STRETCH, Rocket, plan_dilations


def outputs(rocket, case):
    """Each bias, with the padded output that it applies to and the part of that which counts."""
    biases, subsets = iter(rocket.biases_), iter(rocket.subsets_)
    for level, (dilation, count) in enumerate(zip(rocket.dilations_, rocket.counts_, strict=True)):
        for k, weights in enumerate(KERNELS):
            subset = next(subsets)
            kernel = np.zeros(8 * dilation + 1)
            kernel[::dilation] = weights
            series = case[subset[subset >= 0]].sum(axis=0)
            padded = np.correlate(np.pad(series, 4 * dilation), kernel)
            trimmed = (level + k) % 2 and len(series) >= len(kernel)
            for _ in range(count):
                yield next(biases), padded, np.correlate(series, kernel) if trimmed else padded


def pool(output, bias):
    above = output > bias
    if not above.any():
        return [0, 0, -1, 0]
    longest = max(len(list(run)) for high, run in groupby(above) if high)
    return [above.mean(), (output[above] - bias).mean(), np.flatnonzero(above).mean(), longest]


@pytest.mark.parametrize(("poolings", "width"), [("ppv", 1), ("all", 4)])
@pytest.mark.parametrize(
    ("channels", "length"), [(1, 43), (4, 30), (1, 5), (1, STRETCH // 16 + 45)]
)
def test_features_match_brute_force(poolings, width, channels, length):
    X = np.random.default_rng(0).standard_normal((4, channels, length), np.float32)
    rocket = Rocket(5 * 84 * width, poolings, random_state=0).fit(X[:3])
    expected = [pool(output, bias)[:width] for bias, _, output in outputs(rocket, X[3])]
    np.testing.assert_allclose(rocket.transform(X)[3], np.ravel(expected), atol=1e-4)


def test_biases_are_quantiles_at_golden_ratio_levels():
    X = np.random.default_rng(0).standard_normal((1, 3, 50), np.float32)
    rocket = Rocket(500, random_state=0).fit(X)
    expected = [
        np.quantile(output, (i + 1) * (3 + 5**0.5) / 2 % 1)
        for i, (_, output, _) in enumerate(outputs(rocket, X[0]))
    ]
    np.testing.assert_allclose(rocket.biases_, expected, atol=1e-4)


def test_there_are_84_balanced_kernels():
    assert len(np.unique(KERNELS, axis=0)) == 84
    assert not KERNELS.sum(axis=1).any()


def test_dilations_span_the_series_and_share_out_every_bias():
    dilations, counts = plan_dilations(801, 119)
    assert (dilations[0], dilations[-1], counts.sum()) == (1, 100, 119)


def test_rounding_does_not_flip_the_outputs_that_equal_a_bias():
    X = np.random.default_rng(0).integers(2, size=(4, 1, 60)).astype(np.float32) * 0.1 + 0.3
    rocket = Rocket(500, random_state=0).fit(X)
    jittered = np.nextafter(X, np.random.default_rng(1).choice(np.float32([0, 1]), X.shape))
    np.testing.assert_array_equal(rocket.transform(jittered), rocket.transform(X))
