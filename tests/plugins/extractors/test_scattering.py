import numpy as np
import pytest
import pywt

from automl_ts_plugins.extractors.scattering import Scattering, bands


@pytest.mark.parametrize("wavelet", ["haar", "db2", "db4"])
def test_bands_match_pywavelets_but_for_a_shift(wavelet):
    x = np.pad(np.random.default_rng(0).standard_normal(64), 96)
    expected = pywt.swt(x, wavelet, 3, trim_approx=True, norm=True)[::-1]
    for band, theirs in zip(bands(x[None, None], wavelet, 3), expected, strict=True):
        assert min(np.abs(np.roll(band, s) - theirs).max() for s in range(-8, 9)) < 1e-6


def test_features_match_the_definition():
    def haar(x):
        ahead = np.append(x[1:], x[-1])
        fine, smooth = (x - ahead) / 2, (x + ahead) / 2
        left, right = np.append(smooth[0], smooth[:-1]), np.append(smooth[1:], smooth[-1])
        return fine, (left - right) / 2, (left + right) / 2

    x = np.random.default_rng(0).standard_normal(16)
    fine, coarse, rest = haar(x)
    parts = [fine, fine[:8], fine[8:], *haar(abs(fine))[:2]]
    parts += [coarse, coarse[:8], coarse[8:], haar(abs(coarse))[1], rest, rest[:8], rest[8:]]
    levels = [0, 0.1, 0.25, 0.5, 0.75, 0.9, 1]
    expected = [[*np.quantile(part, levels), abs(part).mean()] for part in parts]
    features = Scattering(("haar",), depth=2).fit_transform([x])
    np.testing.assert_allclose(features[0], np.ravel(expected), atol=1e-6)
