import csv
from pathlib import Path

import numpy as np
import pytest

from automl_ts import UserError, atomic
from automl_ts.experiment.comparison import compare
from automl_ts.experiment.runner import run_study
from automl_ts.experiment.splitting import parts_by_seed
from automl_ts.experiment.study_file import DataTable, SplitSizes
from automl_ts.experiment.verdict import verdicts
from tests.curves import mixtures, write_bumps

STUDY = """
seeds = [0, 1]
[datasets.bumps]
file = "bumps.csv"
label = "kind"
classes = ["a", "c"]
split = { test = 12, cognition = 8 }
[datasets.absent]
train = "no.csv"
test = "no.csv"
[arms.fixed]
recipe = "flatten -> ridge"
[arms.broken]
recipe = "flatten -> svm(kernel=wobbly)"
[arms.searched]
trials = 2
cognition = true
only = ["flatten"]
judge = ["lifting"]
[arms.majority]
baseline = "majority"
"""


def test_a_study_records_every_run_and_resumes(tmp_path):
    write_bumps(tmp_path / "bumps.csv", cases=60, classes=3, strength=6)
    source = tmp_path / "study.toml"
    source.write_text(STUDY)
    path = run_study(source, tmp_path, tmp_path / "out", jobs=1)
    rows = {(r["dataset"], r["arm"], r["seed"]): r for r in csv.DictReader(path.open())}
    assert len(rows) == 16
    assert {row["status"] for key, row in rows.items() if key[0] == "absent"} == {"missing"}
    fixed, searched, majority, broken = (
        rows["bumps", arm, "1"] for arm in ("fixed", "searched", "majority", "broken")
    )
    assert [fixed[name] for name in ("accuracy", "train_cases", "classes")] == ["1.0", "28", "2"]
    assert (searched["train_cases"], searched["trials"]) == ("20", "2")
    assert [verdict.conclusion for verdict in verdicts(path)] == ["never ran"]
    assert majority["accuracy"] == "0.5"
    assert broken["status"] == "failed"
    assert "wobbly" in broken["error"]

    again = []
    run_study(
        source, tmp_path, tmp_path / "out", arms=["fixed"], on_row=again.append, datasets=["bumps"]
    )
    assert again == []
    source.write_text(STUDY.replace("flatten -> ridge", "flatten -> svm"))
    with pytest.raises(UserError, match="with other settings"):
        run_study(source, tmp_path, tmp_path / "out")
    path.write_bytes(path.read_text(encoding="utf-8").encode("utf-16"))
    with pytest.raises(UserError, match="not UTF-8"):
        run_study(source, tmp_path, tmp_path / "out")


def test_a_threshold_makes_classes_and_duplicates_stay_together(tmp_path):
    curves = np.random.default_rng(0).normal(size=(20, 8)).round(3)
    lines = [f"{i + 0.5}," + ",".join(map(str, curve)) for i, curve in enumerate(curves)]
    (tmp_path / "d.csv").write_text("\n".join(["fat,1,2,3,4,5,6,7,8", *lines, *lines[::2]]))
    table = DataTable(file="d.csv", label="fat", threshold=8.0, split=SplitSizes(test=0.4))
    for parts in parts_by_seed(table, tmp_path, [0, 1, 2]).values():
        assert parts.train.classes.tolist() == ["above 8", "up to 8"]
        assert not {c.tobytes() for c in parts.train.values} & {
            c.tobytes() for c in parts.test.values
        }


def test_a_study_of_numbers_is_compared_by_ratios_of_rmse(tmp_path):
    X, y = mixtures(60)
    for name, unit in ("small", 1e-10), ("large", 1e4):
        header = ",".join(["amount", *map(str, range(60))])
        table = np.c_[unit * y, X]
        np.savetxt(tmp_path / f"{name}.csv", table, delimiter=",", header=header, comments="")
    (tmp_path / "study.toml").write_text("""
        arms.searched.trials = 2
        arms.mean.baseline = "mean"
        [datasets."{name}"]
        each.name = ["small", "large"]
        file = "{name}.csv"
        label = "amount"
        task = "regression"
        split = { test = 20 }
    """)
    path = run_study(tmp_path / "study.toml", tmp_path, tmp_path / "out", jobs=1)
    found = compare(path, methods=["searched", "mean"])
    (small, large), (pair,) = found.results.values, found.pairs
    assert found.results.metric == "rmse"
    assert 1e14 * small == pytest.approx(large, rel=1e-4)
    assert (pair.wins, pair.difference) == (2, pytest.approx(large[0] / large[1] - 1))
    assert pair.difference < -0.9


def test_a_table_that_is_open_in_a_spreadsheet_loses_no_run(tmp_path, monkeypatch, caplog):
    write_bumps(tmp_path / "bumps.csv", cases=60, classes=3)
    (tmp_path / "study.toml").write_text(STUDY)
    table, replace, rows = tmp_path / "results.csv", Path.replace, []

    def as_on_windows(draft, path):
        if path == table and table.exists():
            raise PermissionError(13, "Access is denied")
        return replace(draft, path)

    def study():
        run_study(
            tmp_path / "study.toml",
            tmp_path,
            tmp_path,
            datasets=["absent"],
            jobs=1,
            on_row=rows.append,
        )

    monkeypatch.setattr(atomic, "_PAUSES", ())
    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", as_on_windows)
        with pytest.raises(UserError, match="Every run is done and kept"):
            study()
    assert (len(rows), len(table.read_text().splitlines())) == (8, 2)
    assert caplog.text.count("The study goes on") == 1
    run_study(
        tmp_path / "study.toml", tmp_path, tmp_path, datasets=["absent"], arms=["fixed"], jobs=1
    )
    assert len(table.read_text().splitlines()) == 9
    assert not list(tmp_path.glob(".*.csv"))
