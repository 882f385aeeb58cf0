import numpy as np

from automl_ts.plugin.protocols import Origin
from automl_ts_plugins.extractors.flatten import Flatten


def test_constant_columns_are_left_out_and_the_rest_located():
    flatten = Flatten().fit([[[1, 2, 3], [4, 5, 6]], [[1, 0, 3], [4, 5, 0]]])
    assert flatten.transform([[[7, 8, 9], [10, 11, 12]]]).tolist() == [[8, 12]]
    assert flatten.origins() == [Origin(1, 2, channel=0), Origin(2, 3, channel=1)]


def test_one_column_is_always_kept():
    assert Flatten().fit_transform(np.ones((3, 5))).shape == (3, 1)
