import csv
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import matthews_corrcoef
from typer.testing import CliRunner

from automl_ts import UserError, atomic
from automl_ts.cli.app import make_app
from automl_ts.experiment import runner
from automl_ts.experiment.benchmark import DataTable, SplitSizes, parts_by_seed
from automl_ts.experiment.comparison import compare
from automl_ts.experiment.runner import run_study
from automl_ts.experiment.verdict import verdicts
from automl_ts.search.workers import open_workers
from tests.curves import mixtures, write_bumps

STUDY = """
seeds = [0, 1]
[datasets.bumps]
file = "bumps.csv"
label = "kind"
classes = ["a", "c"]
split = { test = 12, cognition = 8 }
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


@pytest.fixture
def run_here(tmp_path, monkeypatch):
    """Runs the text of a benchmark file without starting workers, and gives its rows by arm."""
    monkeypatch.setattr(runner, "open_workers", lambda *_: open_workers(1, None, True))

    def run(text):
        (tmp_path / "benchmark.toml").write_text(text)
        path = run_study(tmp_path / "benchmark.toml", tmp_path, tmp_path / "out")
        return pd.read_csv(path, index_col="arm")

    return run


def test_a_benchmark_records_every_run_and_resumes(tmp_path):
    write_bumps(tmp_path / "bumps.csv", cases=60, classes=3, strength=6)
    source = tmp_path / "study.toml"
    source.write_text(STUDY)
    path = run_study(source, tmp_path, tmp_path / "out", jobs=1)
    rows = {(r["dataset"], r["arm"], r["seed"]): r for r in csv.DictReader(path.open())}
    assert len(rows) == 8
    fixed, searched, majority, broken = (
        rows["bumps", arm, "1"] for arm in ("fixed", "searched", "majority", "broken")
    )
    assert [fixed[name] for name in ("accuracy", "train_cases", "classes")] == ["1.0", "28", "2"]
    assert (searched["train_cases"], searched["trials"]) == ("20", "2")
    assert [verdict.conclusion for verdict in verdicts(path)] == ["untested"]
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


@pytest.mark.usefixtures("run_here")
def test_a_benchmark_of_numbers_is_compared_by_ratios_of_rmse(tmp_path):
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


@pytest.mark.usefixtures("run_here")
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
            arms=["majority"],
            seeds=range(8),
            jobs=1,
            on_row=rows.append,
        )

    monkeypatch.setattr(atomic, "_PAUSES", ())
    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", as_on_windows)
        with pytest.raises(UserError, match="Every run is done and kept"):
            study()
    assert (len(rows), len(table.read_text().splitlines())) == (8, 2)
    assert caplog.text.count("The benchmark goes on") == 1
    run_study(tmp_path / "study.toml", tmp_path, tmp_path, arms=["majority"], jobs=1)
    assert len(table.read_text().splitlines()) == 9
    assert not list(tmp_path.glob(".*.csv"))


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ('arms.z.recipe = "flatten -> pls"', "arms.z cannot run on bumps"),
        ('arms.z = { trials = 1, only = ["svr"] }', "arms.z cannot run on bumps"),
        ('arms.z = { trials = 1, metric = "rmse" }', "arms.z cannot run on bumps"),
        ("arms.z = { trials = 1, cognition = true }", "needs a cognition set"),
        ('arms.z.recipe = "flatten -> svm(Cee=1)"', "arms.z: There is no svm parameter"),
        ('datasets.z = { train = "no.csv", test = "no.csv" }', r"There is no .*no\.csv"),
        ('datasets.z = { file = "bumps.csv", label = "kin", split.test = 9 }', "datasets.z"),
        ('datasets.z = { file = "bumps.csv", label = "kind", split.test = 99 }', "more than"),
    ],
)
def test_a_wrong_arm_or_data_set_is_refused_before_any_run(run_here, tmp_path, mistake, message):
    write_bumps(tmp_path / "bumps.csv", cases=30, classes=2)
    sound = 'datasets.bumps = { file = "bumps.csv", label = "kind", split.test = 10 }'
    with pytest.raises(UserError, match=message):
        run_here(f'{sound}\narms.a.baseline = "majority"\n{mistake}')
    assert not (tmp_path / "out" / "results.csv").exists()


@pytest.mark.usefixtures("run_here")
def test_a_failed_run_gives_a_failing_exit_status(tmp_path, monkeypatch):
    write_bumps(tmp_path / "bumps.csv", cases=60, classes=3)
    (tmp_path / "b.toml").write_text(STUDY)
    monkeypatch.chdir(tmp_path)
    for arm, status in ("broken", 1), ("fixed", 0):
        line = f"study b.toml --data . --out out --arm {arm}"
        assert CliRunner().invoke(make_app(), line.split()).exit_code == status


def test_the_results_hold_the_benchmarks_own_metric(run_here, tmp_path):
    def write(name, labels, levels):
        X = np.random.default_rng(0).normal(size=(len(labels), 8)) + 9 * np.c_[levels]
        pd.DataFrame(X).assign(label=labels).to_csv(tmp_path / name, index=False)

    write("train.csv", list("ab" * 10), [0, 1] * 10)
    write("test.csv", truth := list("aaaabbbbbb"), [0, 0, 0, 1, 0, 0, 1, 1, 1, 1])
    rows = run_here("""
        search.metric = "matthews_corrcoef"
        datasets.d = { train = "train.csv", test = "test.csv" }
        arms.fixed.recipe = "flatten -> ridge"
        arms.majority.baseline = "majority"
    """)
    expected = matthews_corrcoef(truth, list("aaabaabbbb"))
    assert rows["matthews_corrcoef"].tolist() == pytest.approx([expected, 0])
    assert compare(tmp_path / "out").results.metric == "matthews_corrcoef"


def test_a_log_is_split_by_subject_and_scored_by_row(run_here, tmp_path):
    rows = np.arange(6 * 240)
    is_moving = rows // 40 % 3 == 0
    signal = np.random.default_rng(0).normal(0, 0.1, len(rows)) + 3 * is_moving
    log = {"subject": rows // 240, "time": rows % 240 / 10, "x": signal}
    labels = np.where(is_moving, "move", "rest")
    pd.DataFrame(log | {"label": labels}).to_csv(tmp_path / "log.csv", index=False)
    found = run_here("""
        search = { window = 8, metric = "roc_auc" }
        datasets.log = { file = "log.csv", layout = "stream", split.test = 2 }
        arms.fixed = { recipe = "flatten -> ridge", trials = 1 }
        arms.majority.baseline = "majority"
    """)
    assert found[["train_cases", "test_cases"]].to_numpy().tolist() == [[960, 480]] * 2
    assert found.loc["majority", ["accuracy", "roc_auc"]].tolist() == pytest.approx([2 / 3, 0.5])
    assert found.loc["fixed", ["accuracy", "roc_auc"]].min() > 0.9


def test_a_data_set_takes_every_column_option(run_here, tmp_path):
    write_bumps(tmp_path / "bumps.csv", cases=30, classes=2)
    table = pd.read_csv(tmp_path / "bumps.csv")
    table.assign(oven=np.arange(30) % 7 / 3).to_csv(tmp_path / "bumps.csv", index=False)
    found = run_here("""
        datasets.d = { file = "bumps.csv", label = "kind", covariates = ["oven"], split.test = 10 }
        arms.plain.recipe = "flatten -> ridge"
        arms.joined.recipe = "flatten + covariates -> ridge"
    """)
    assert found.loc["joined", "variables"] == found.loc["plain", "variables"] + 1


def test_a_search_against_the_clock_gets_the_jobs_and_a_folder(tmp_path, monkeypatch):
    def fit(data, settings, *, out, **_):
        raise RuntimeError(f"{settings.jobs} jobs, {settings.in_process}, in {out.parent.name}")

    monkeypatch.setattr(runner, "fit", fit)
    write_bumps(tmp_path / "bumps.csv", cases=30, classes=2)
    (tmp_path / "b.toml").write_text("""
        datasets.d = { file = "bumps.csv", label = "kind", split.test = 10 }
        arms.timed = { budget = 5, report = true }
    """)
    path = run_study(tmp_path / "b.toml", tmp_path, tmp_path / "out", jobs=3)
    assert pd.read_csv(path)["error"].tolist() == ["RuntimeError: 3 jobs, False, in out"]
