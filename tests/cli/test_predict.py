"""predict and evaluate, on files that differ a little from the training file."""

import json

import pandas as pd
import pytest
from openpyxl import Workbook

from automl_ts import read
from tests.curves import bumps
from tests.streams.logs import gaits, recordings


def cases(seed):
    X, y = bumps(seed=seed)
    return pd.DataFrame(X[:, 0], columns=[f"t{n}" for n in range(32)]).assign(kind=y)


def log(seed):
    return gaits(seed=seed).rename(columns={"label": "kind"})


@pytest.fixture(params=[cases, log])
def make(request, fit_recipes, tmp_path):
    """It makes tables. The first is in train.csv, with its model in model.amts."""
    request.param(0).to_csv(tmp_path / "train.csv", index=False)
    options = {"window": 16} if request.param is log else {}
    data = read(tmp_path / "train.csv", label="kind")
    fit_recipes(data, **options).model.save(tmp_path / "model.amts")
    return request.param


def test_the_sheet_that_a_warning_advises_can_be_chosen(run, make):
    book, small = Workbook(), make(2)[: len(make(2)) // 2]
    for name, table in (("large", make(1)), ("small", small)):
        sheet = book.create_sheet(name)
        for row in (table.columns, *table.itertuples(index=False)):
            sheet.append(list(row))
    book.save("new.xlsx")
    assert "--sheet chooses another" in run("predict model.amts new.xlsx")[2]
    by = "row" if make is log else "case"
    status, out, err = run(f"predict model.amts new.xlsx --sheet small --header 1 --by {by}")
    assert (status, out.count("\n") - 1, "--sheet" in err) == (0, len(small), False)
    out = run("evaluate model.amts new.xlsx --sheet small --json")[1]
    assert json.loads(out)["cases"] == len(small)
    assert "Did you mean 'small'" in run("predict model.amts new.xlsx --sheet smal")[2]


def test_evaluate_knows_the_training_data(run, make):
    _, out, err = run("evaluate model.amts train.csv --json")
    assert json.loads(out)["seen_in_training"] == 1
    assert "not independent: 100% of these" in err
    make(1).to_csv("new.csv", index=False)
    _, out, err = run("evaluate model.amts new.csv --json")
    assert "seen_in_training" not in out
    assert "not independent" not in err


def test_a_renamed_label_is_asked_for_by_its_old_name(run, make):
    make(1).to_csv("same.csv", index=False)
    make(1).rename(columns={"kind": "verdict 2"}).to_csv("new.csv", index=False)
    status, _, err = run("evaluate model.amts new.csv")
    assert status == 2
    assert "'kind'" in err
    assert "--label" in err
    expected = run("evaluate model.amts same.csv")[:2]
    assert run("evaluate model.amts new.csv --label 'verdict 2'")[:2] == expected
    assert "Did you mean 'verdict 2'" in run("evaluate model.amts new.csv --label verdict")[2]


@pytest.mark.parametrize("labels", ["file,label\nR0.csv,walk\n", "", "\x00\x01"])
def test_a_faulty_label_table_stops_evaluate_but_not_predict(run, fit_recipes, tmp_path, labels):
    table = recordings(40)
    fit_recipes(read(table)).model.save("model.amts")
    (tmp_path / "new").mkdir()
    for name, rows in table.groupby("recording"):
        rows[["time", "acc"]].to_csv(f"new/{name}.csv", index=False)
    expected = run("predict model.amts new")
    (tmp_path / "new/labels.csv").write_text(labels)
    assert run("predict model.amts new") == expected
    assert expected[0] == 0
    assert "label table" in run("evaluate model.amts new")[2]
