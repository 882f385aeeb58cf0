import csv
import io
import sys
from dataclasses import fields

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_equal

from automl_ts.data import (
    as_dataset,
    concatenate,
    csv_text,
    for_excel,
    load_dataset,
    read,
    save_dataset,
)
from automl_ts.errors import UserError


def test_a_saved_dataset_comes_back_exactly(tmp_path):
    frame = pd.DataFrame({"id": list("aabb"), "label": [True] * 4, "1": 0.1, "2": np.nan, "3": 7.5})
    for data in (read(frame), as_dataset([[1, 2, 3], [4]])):
        save_dataset(data, tmp_path / "data")
        loaded = load_dataset(tmp_path / "data")
        for field in fields(data):
            assert_equal(getattr(loaded, field.name), getattr(data, field.name))
    assert [path.name for path in tmp_path.iterdir()] == ["data"]


def test_a_damaged_dataset_is_a_user_error(write):
    with pytest.raises(UserError, match="not a saved data set"):
        load_dataset(write("nothing"))


def test_concatenate_pads_and_keeps_groups_comparable():
    first = as_dataset([[1, 2], [3, 4]], ["a", "b"], groups=[7, 8])
    both = concatenate(first, as_dataset([[5, 6, 7]], ["long"], groups=["7"]))
    assert_equal(both.values[:, 0], [[1, 2, np.nan], [3, 4, np.nan], [5, 6, 7]])
    assert (both.lengths.tolist(), both.labels.tolist()) == ([2, 2, 3], ["a", "b", "long"])
    assert both.groups.tolist() == ["7", "8", "7"]
    assert len(set(concatenate(first, as_dataset([[1, 2], [1, 3]], ["a", "a"])).groups)) == 4


def test_formulas_stay_text_and_ordinary_cells_are_unchanged():
    plain = ["-1", "+2.5e3", "01", "a,b", "-", "x\r=1", "naïve"]
    formulas = ["=1+1", "-1+2", "@SUM(A1)", " =A1", "+cmd"]
    file = io.StringIO(csv_text(["=h"], [plain, formulas, [-1, 0.5]]))
    rows = list(csv.reader(io.StringIO(file.getvalue(), newline="")))
    assert rows == [["'=h"], plain, [f"'{cell}" for cell in formulas], ["-1", "0.5"]]


@pytest.mark.parametrize(("platform", "mark"), [("win32", "\ufeff"), ("linux", "")])
def test_excel_is_told_of_utf_8_only_where_it_needs_to_be(monkeypatch, platform, mark):
    monkeypatch.setattr(sys, "platform", platform)
    assert for_excel("id\ncafé\n") == f"{mark}id\ncafé\n"
    assert for_excel("id\ncafé\n", anywhere=True) == "\ufeffid\ncafé\n"
    assert for_excel("id\ntea\n", anywhere=True) == "id\ntea\n"
