"""The decomposers that learn nothing."""

import numpy as np
import pytest

from automl_ts.plugin.protocols import Origin
from automl_ts_plugins.decomposers.basic import Difference, Spectrum


def test_differences_of_squares():
    squares = [[1, 4, 9, 16]]
    second = Difference(order=2).fit(squares)

    assert Difference().fit_transform(squares).tolist() == [[[3, 5, 7]]]
    assert second.transform(squares).tolist() == [[[2, 2]]]
    assert second.origins()[1] == Origin(1, 4, "difference 2")


@pytest.mark.parametrize(("scale", "peak"), [("linear", 4), ("root", 2), ("log", np.log(5))])
def test_a_sine_has_one_peak_whatever_its_phase(scale, peak):
    sines = np.sin(2 * np.pi * 5 * np.arange(64) / 64 + np.array([[0], [1.3]]))
    spectrum = Spectrum(scale).fit(sines)

    expected = np.tile(peak * np.eye(33)[5], (2, 1))
    np.testing.assert_allclose(spectrum.transform(sines)[:, 0], expected, atol=1e-3)
    assert spectrum.origins()[5].band == "frequency 5/64"
