import numpy as np
import pytest

from automl_ts.plugin.protocols import Origin
from automl_ts_plugins.extractors.values import Flatten, Region

X = np.array([[0, 0, 0, 0], [2, 8, 18, 32]])


@pytest.mark.parametrize(
    ("scaling", "expected"), [("none", [8, 18]), ("pareto", [4, 6]), ("auto", [2, 2])]
)
def test_the_middle_half_under_each_scaling(scaling, expected):
    assert Region(0.25, 0.5, scaling).fit_transform(X)[1] == pytest.approx(expected)


def test_it_ends_with_the_axis_and_says_where_it_lies():
    assert Region(0.8, 0.9).fit(X).origins() == [Origin(3, 4, channel=0)]


def test_a_start_beyond_the_axis_is_refused():
    with pytest.raises(ValueError, match="start must be a share"):
        Region(start=1200).fit(X)


def test_constant_columns_are_left_out_and_the_rest_located():
    flatten = Flatten().fit([[[1, 2, 3], [4, 5, 6]], [[1, 0, 3], [4, 5, 0]]])
    assert flatten.transform([[[7, 8, 9], [10, 11, 12]]]).tolist() == [[8, 12]]
    assert flatten.origins() == [Origin(1, 2, channel=0), Origin(2, 3, channel=1)]


def test_one_column_is_always_kept():
    assert Flatten().fit_transform(np.ones((3, 5))).shape == (3, 1)
