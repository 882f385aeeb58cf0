from automl_ts.plugin.protocols import Origin
from automl_ts_plugins.decomposers.difference import Difference


def test_differences_of_squares():
    squares = [[1, 4, 9, 16]]
    second = Difference(order=2).fit(squares)

    assert Difference().fit_transform(squares).tolist() == [[[3, 5, 7]]]
    assert second.transform(squares).tolist() == [[[2, 2]]]
    assert second.origins()[1] == Origin(1, 4, "difference 2")
