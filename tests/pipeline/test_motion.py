from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from automl_ts.data import as_dataset
from automl_ts.pipeline.motion import three_axis_sensors
from automl_ts.pipeline.perturbations import augmented
from automl_ts.pipeline.prepare import Preparer


@pytest.mark.parametrize(
    ("names", "sensors"),
    [
        ("ax,ay,az,gx,gy,gz", [(0, 1, 2), (3, 4, 5)]),
        ("X,Y,Z", [(0, 1, 2)]),
        ("hr,Gyro x (rad/s),Gyro y (rad/s),Gyro z (rad/s)", [(1, 2, 3)]),
        ("hip_forward,hip_vertical,hip_lateral", [(0, 1, 2)]),
        ("x1,x2,x3", []),
        ("acc_x,acc_y,humidity", []),
    ],
)
def test_sensors_are_found_by_their_names(names, sensors):
    assert three_axis_sensors(names.split(",")) == sensors


@pytest.fixture
def cases():
    X = np.random.default_rng(0).normal(size=(20, 4, 9)) * np.c_[[1, 2, 5, 9]]
    return replace(as_dataset(X, np.arange(20) % 2), channels=("x", "y", "z", "temp"))


def test_a_copy_of_a_sensor_is_turned_and_scaled_as_a_whole(cases):
    copies = augmented(cases, range(20)).values
    gains = np.linalg.norm(copies[:, :3], axis=1) / np.linalg.norm(cases.values[:, :3], axis=1)
    assert_allclose(gains.std(axis=1), 0, atol=1e-6)
    assert 0.05 < gains.std() < 0.2
    assert_allclose(copies[:, 3], cases.values[:, 3])


def test_without_normalising_the_axes_of_a_sensor_share_their_unit(cases):
    ratios = Preparer(normalise="none").fit(cases).transform(cases)[0, :, 0] / cases.values[0, :, 0]
    assert_allclose(ratios[:3], ratios[0], rtol=1e-4)
