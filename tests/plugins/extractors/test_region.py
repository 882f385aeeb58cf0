import numpy as np
import pytest

from automl_ts.plugin.protocols import Origin
from automl_ts_plugins.extractors.region import Region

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
