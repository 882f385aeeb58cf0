import numpy as np
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

from automl_ts.plugin.context import FitContext
from automl_ts_plugins.decomposers.motion import Gravity, Magnitude


def test_gravity_puts_a_posture_in_the_first_half_and_a_tremor_in_the_second():
    X = np.array([[1 + np.tile([1.0, -1], 20)], [5 + np.zeros(40)]])
    slow, rest = Gravity(points=4).view(X)[:, :, 5:-5].swapaxes(0, 1)
    assert_allclose(slow.mean(axis=1), [1, 5])
    assert_allclose(rest.std(axis=1), [1, 0], atol=1e-12)


def test_magnitude_is_unchanged_when_a_device_with_two_sensors_is_turned():
    X = np.random.default_rng(0).normal(size=(6, 7, 30)) + np.r_[0, 0, 0, 0, 0, 0, 9][:, None]
    view = Magnitude().fit(X, context=FitContext(sensors=((1, 2, 3), (4, 5, 6))))
    turn = Rotation.random(random_state=0).as_matrix()
    turned = np.hstack([X[:, :1], turn @ X[:, 1:4], turn @ X[:, 4:]])
    assert view.references_.tolist() == [1, 1]
    assert_allclose(view.transform(turned), view.transform(X), atol=1e-3)
    assert_allclose(view.view(X)[:, 1], np.linalg.norm(X[:, 1:4], axis=1))
