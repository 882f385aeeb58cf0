import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from automl_ts.data import Schema, as_dataset, read, require_labels
from automl_ts.errors import UserError
from automl_ts.model.model import Answers
from automl_ts.model.novelty import assess

X = np.random.default_rng(0).normal(5, 1, (20, 3, 8))


def sheet(start=900):
    return pd.DataFrame(X[:, 0], columns=start + 2.5 * np.arange(8)).assign(variety=["a", "b"] * 10)


def test_python_labels_keep_their_type_and_value():
    for y in ([True, False], ["01", "1 "], [-1, 7], pd.Series(["a", "A"], dtype="category")):
        labels = as_dataset(X[:2], y).labels.tolist()
        assert [(type(label), label) for label in labels] == [(type(label), label) for label in y]


@pytest.mark.parametrize(
    ("values", "y", "message"),
    [
        ([[1, np.inf]], None, "Case 1 has inf at point 2"),
        ([1, 2], None, "not a collection of series"),
        ([["a", "b"]], None, "must be numbers"),
        ([np.ones((2, 3)), np.ones((3, 3))], None, "Case 2 has 3 channels"),
        (X[:2], [1], "2 cases, but y has shape"),
        (X[:2], [1, None], "Case 2 has None"),
        (X[:2], [1, "a"], "both text and numbers"),
        (X[:2], [1, 1], "only one class"),
    ],
)
def test_bad_python_input(values, y, message):
    with pytest.raises(UserError, match=message):
        require_labels(as_dataset(values, y))


def test_a_schema_survives_json():
    values = X.copy()
    values[:, 1] = np.nan
    schema = Schema.of(as_dataset(values, [True, False] * 10))
    assert Schema.model_validate_json(schema.model_dump_json()) == schema


def test_columns_are_matched_by_name(write):
    named = sheet().set_axis([*"abcdefgh", "variety"], axis=1)
    for frame in (sheet(), named):
        schema = Schema.of(read(frame))
        shuffled = frame.iloc[:, [3, 0, 7, 1, 5, 2, 6, 4]]
        path = write(shuffled.to_csv(index=False))
        for new in (schema.conform(shuffled), schema.conform(read(shuffled)), schema.read(path)):
            assert_array_equal(new.values, X[:, :1])
    with pytest.raises(UserError, match="needs the columns 'c'"):
        schema.conform(named.drop(columns="c"))


def test_another_wavelength_range_is_refused_with_both_ranges():
    with pytest.raises(UserError, match=r"900 to 917.5.*1100 to 1117.5"):
        Schema.of(read(sheet())).conform(sheet(1100))


def test_a_new_file_may_have_another_format_and_spelling(write):
    schema = Schema.of(read(sheet()))
    text = sheet().assign(variety=["A ", "b"] * 10).to_csv(sep=";", decimal=",", index=False)
    assert schema.read(write(text)).labels.tolist() == ["a", "b"] * 10
    columns = sheet().drop(columns="variety").T.rename_axis("nm").to_csv()
    bare = sheet().drop(columns="variety").to_csv(header=False, index=False)
    for text in (columns, bare):
        assert_array_equal(schema.read(write(text)).values, X[:, :1])


def test_a_files_labels_take_the_type_of_the_training_labels(write):
    schema = Schema.of(as_dataset([[1, 5], [2, 0]], [3, 4]))
    assert schema.read(write("4\t1\t0\n3\t1\t7\n")).labels.tolist() == [4, 3]
    assert schema.read(write("4\t1\n3\t1\n")).labels is None


def test_swapped_axes_are_explained():
    with pytest.raises(UserError, match=r"20 cases × 8 channels × 3 points.*swapped"):
        Schema.of(as_dataset(X)).conform(X.transpose(0, 2, 1))


def test_other_lengths_are_allowed_only_after_training_on_unequal_ones():
    longer = [np.arange(30.0)]
    assert Schema.of(as_dataset([[1, 2, 3], [4, 5]])).conform(longer).lengths.tolist() == [30]
    with pytest.raises(UserError, match=r"30 points.*3 points"):
        Schema.of(as_dataset([[1, 2, 3], [4, 5, 6]])).conform(longer)


def test_a_gap_at_the_end_of_a_single_new_case_stays_a_gap():
    new = Schema.of(as_dataset([[1, 2, 3], [4, 5, 6]])).conform([[1, 2, np.nan]])
    assert new.lengths.tolist() == [3]


def unusual(schema, X):
    data = schema.conform(X)
    with warnings.catch_warnings(record=True, action="always") as caught:
        Answers(data, None, None, assess(data, schema, detector=None)).warn()
    return [str(warning.message) for warning in caught]


def test_unusual_cases_are_named_and_ordinary_ones_are_not():
    schema = Schema.of(as_dataset(X))
    new = np.random.default_rng(1).normal(5, 1, (500, 3, 8))
    assert unusual(schema, new) == []
    new[3, 0] *= 100
    new[4, 1] = 5
    new[5, 2] /= 100
    large, dead, small = unusual(schema, new)
    assert "far outside" in large
    assert large.endswith("in 'channel 1': '4'.")
    assert dead.endswith("a constant value in 'channel 2': '5'.")
    assert "far smaller" in small
