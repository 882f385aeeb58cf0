from typing import Annotated

import numpy as np
import pytest

from automl_ts.errors import UserError
from automl_ts.plugin.bases import FeatureRegressor
from automl_ts.plugin.parameters import Positive, at_least


class Mean(FeatureRegressor):
    def __init__(self, gain: Positive = 1.0, cases: Annotated[int | None, at_least(2)] = None):
        self.gain = gain
        self.cases = cases

    def learn(self, X, y, context):
        self.mean_ = self.gain * y[: self.cases].mean()


class Derived(Mean):
    def __init__(self, gain=2.0):
        super().__init__(gain)


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (Mean(gain=np.nan), "gain must be above 0, not nan"),
        (Mean(cases=2.5), "cases must be a whole number from 2, not 2.5"),
        (Derived(gain=0), "gain must be above 0, not 0"),
    ],
)
def test_fit_names_a_parameter_that_breaks_its_own_or_an_inherited_constraint(estimator, message):
    with pytest.raises(UserError, match=message):
        estimator.fit(np.eye(3), [1, 3, 8])


@pytest.mark.parametrize(("cases", "mean"), [(None, 4), (np.int64(2), 2)])
def test_the_default_and_a_numpy_integer_pass(cases, mean):
    assert Mean(cases=cases).fit(np.eye(3), [1, 3, 8]).mean_ == mean
