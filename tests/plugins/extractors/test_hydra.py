import numpy as np
import pytest

from automl_ts_plugins.extractors.hydra import Hydra, plan_dilations


def tallies(hydra, case):
    subsets = iter(hydra.subsets_)
    for view, groups in zip((case, np.diff(case)), hydra.weights_, strict=True):
        for dilation, weights in zip(hydra.dilations_, groups, strict=True):
            subset = next(subsets)
            padded = np.pad(view[subset[subset >= 0]].sum(axis=0), 4 * dilation)
            kernels = np.zeros((8, 8 * dilation + 1))
            kernels[:, ::dilation] = weights
            responses = np.array([np.correlate(padded, kernel) for kernel in kernels])
            yield from np.bincount(responses.argmax(axis=0), responses.max(axis=0), 8)
            yield from np.bincount(responses.argmin(axis=0), minlength=8)


@pytest.mark.parametrize(("channels", "length"), [(1, 75), (4, 20)])
def test_features_match_brute_force(channels, length):
    X = np.random.default_rng(0).standard_normal((6, channels, length), np.float32)
    hydra = Hydra(groups=4, random_state=0).fit(X)
    roots = np.sqrt(np.maximum([list(tallies(hydra, case)) for case in X], 0))
    mean = roots.mean(axis=0)
    scale = np.maximum(roots.std(axis=0) + (roots == 0).mean(axis=0) ** 4, mean / 100 + 1e-3)
    expected = np.where(roots > 0, (roots - mean) / scale, 0)
    np.testing.assert_allclose(hydra.transform(X), expected, atol=1e-3)


def test_kernels_are_centred_with_unit_absolute_sum_at_every_octave():
    hydra = Hydra(groups=2, random_state=0).fit(np.zeros((2, 65)))
    assert hydra.dilations_.tolist() == [1, 2, 4, 8]
    np.testing.assert_allclose(hydra.weights_.sum(axis=-1), 0, atol=1e-6)
    np.testing.assert_allclose(np.abs(hydra.weights_).sum(axis=-1), 1, atol=1e-6)


def test_long_series_share_a_fixed_number_of_groups_among_all_their_octaves():
    assert plan_dilations(4096, 32).tolist() == np.repeat(2 ** np.arange(9), 32).tolist()
    dilations, groups = np.unique(plan_dilations(50_000, 32), return_counts=True)
    assert dilations.tolist() == [2**octave for octave in range(13)]
    assert (groups.sum(), set(groups)) == (9 * 32, {22, 23})
