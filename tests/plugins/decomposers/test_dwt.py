import numpy as np
import pytest
import pywt

from automl_ts_plugins.decomposers.dwt import DWT
from automl_ts_plugins.specs.decomposers import DB4


def noise(length):
    return np.random.default_rng(0).normal(size=(3, 2, length))


def test_haar_by_hand():
    X = [[1, 3, 4, 8]]
    root = np.sqrt(2)

    np.testing.assert_allclose(DWT("haar").fit_transform(X)[0, 0], [8, -4, -root, -2 * root], 1e-6)
    np.testing.assert_allclose(DWT("haar", 1, drop=1).fit_transform(X)[0, 0] / root, [2, 6], 1e-6)
    smooth = DWT("haar", domain="signal", drop=1).fit_transform(X)
    np.testing.assert_allclose(smooth[0, 0], [2, 2, 6, 6], 1e-6)


@pytest.mark.parametrize("length", [50, 51])
def test_the_db4_preset_is_one_periodic_level(length):
    expected = np.concatenate(pywt.dwt(noise(length), "db4", "periodization"), axis=-1)
    np.testing.assert_allclose(DWT(**DB4.params).fit_transform(noise(length)), expected, atol=1e-5)


@pytest.mark.parametrize(("length", "size"), [(44, 44), (100, 104), (240, 256)])
def test_energy_is_that_of_the_mirrored_series(length, size):
    X = noise(length)
    mirrored = np.concatenate([X, X[..., ::-1]], axis=-1)[..., :size]
    coefficients = DWT().fit_transform(X)

    assert coefficients.shape[2] == size
    np.testing.assert_allclose((coefficients**2).sum(axis=2), (mirrored**2).sum(axis=2), 1e-5)


@pytest.mark.parametrize("length", [1, 2, 7, 101])
@pytest.mark.parametrize("level", [None, 2, 99])
def test_the_signal_comes_back(length, level):
    restored = DWT("sym4", level, domain="signal").fit_transform(noise(length))
    np.testing.assert_allclose(restored, noise(length), atol=1e-5)


@pytest.mark.parametrize("wavelet", ["haar", "db4", "db8", "coif2"])
def test_origins_lie_where_each_wavelet_has_its_energy(wavelet):
    impulses = np.eye(256)
    dwt = DWT(wavelet, level=3).fit(impulses)
    energy = dwt.transform(impulses)[:, 0].T ** 2

    for j in (10, 50, 100, 200):
        origin = dwt.origins()[j]
        centre = energy[j] @ (np.arange(256) + 0.5)
        assert (origin.start + origin.stop) / 2 == pytest.approx(centre, abs=0.55)
    bands = [dwt.origins()[j].band for j in (31, 32, 64, 128)]
    assert bands == ["approximation 3", "detail 3", "detail 2", "detail 1"]
