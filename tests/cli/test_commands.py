import csv
import io
import json
import re
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from automl_ts.cli import demo
from tests.curves import bumps, mixtures, write_bumps


def test_fit_then_predict_in_a_new_process_then_evaluate_and_report(run, tmp_path):
    write_bumps(tmp_path / "train.csv", classes=3, strength=1.5)
    write_bumps(tmp_path / "test.csv", classes=3, strength=1.5, seed=1)
    search = "--trials 2 --only flatten --jobs 1"
    status, out, err = run(f"fit train.csv --label kind --test test.csv --out run {search} --json")
    summary = json.loads(out)
    assert (status, summary["classes"], summary["length"]) == (0, ["a", "b", "c"], 32)
    assert "trial 1" in err

    command = [sys.executable, "-m", "automl_ts", "predict", "run", "test.csv"]
    table = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    rows = list(csv.DictReader(io.StringIO(table)))
    assert list(rows[0]) == ["id", "prediction", "p_a", "p_b", "p_c", "novelty", "reason", "status"]
    right = sum(row["prediction"] == "abc"[number % 3] for number, row in enumerate(rows))
    assert right / 30 == summary["test"]["accuracy"]

    assert json.loads(run("evaluate run/model.amts test.csv --json")[1]) == summary["test"]
    (tmp_path / "run/report.html").unlink()
    assert "Expected accuracy" in run("report run")[1]
    assert (tmp_path / "run/report.html").exists()


@pytest.mark.usefixtures("in_process")
def test_several_targets_go_through_every_command(run, tmp_path):
    X, fat = mixtures()
    header = ",".join(["fat", "water", *map(str, range(900, 960))])
    table = np.column_stack([fat, 5 + 2 * fat, X])
    np.savetxt(tmp_path / "train.csv", table, "%.4f", ",", header=header, comments="")
    fit = "fit train.csv --label fat,water --recipe 'flatten -> pls' --out run"

    _, out, _ = run(fit)
    assert re.search(r"2 trials for 2 targets.*fat, from 40 cases.*water, from 40 cases", out, re.S)
    targets = json.loads(run(f"{fit} --json")[1])["targets"]
    errors = {name: summary["estimate"]["value"] for name, summary in targets.items()}
    assert errors["water"] == pytest.approx(2 * errors["fat"], rel=0.01)

    (tmp_path / "run/report.html").unlink()
    assert run("report run")[1].count("Expected RMSE") == 2
    assert "water" in (tmp_path / "run/report.html").read_text("utf-8")
    assert list(json.loads(run("inspect run --json")[1])["targets"]) == ["fat", "water"]
    assert re.match(r"For fat: RMSE.*\nFor water: RMSE", run("evaluate run train.csv")[1])


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit nothing.csv --out run", "nothing.csv"),
        ("fit train.csv --out run --label knd", "kind"),
        ("fit train.csv --out run --metric acuracy", "Did you mean 'accuracy'"),
        ("fit train.csv --out run --budget 0", "positive"),
        ("fit train.csv --out run --study nothing.toml", "Cannot read nothing.toml"),
        ("predict train.csv train.csv", "train.csv"),
        ("predict run train.csv --out train.csv", "one of the inputs"),
        ("report run", "no finished run"),
    ],
)
def test_a_mistake_is_one_message_and_status_2(run, tmp_path, line, message):
    write_bumps(tmp_path / "train.csv")
    status, out, err = run(line)
    assert (status, out) == (2, "")
    assert message in err
    assert not (tmp_path / "run").exists()


@pytest.mark.usefixtures("in_process")
def test_training_labels_are_never_given_to_test_cases(run, tmp_path):
    for name, array in zip(("X", "y", "new"), (*bumps(), bumps(seed=1)[0]), strict=True):
        np.save(tmp_path / f"{name}.npy", array)
    status, _, err = run("fit X.npy --labels y.npy --test new.npy --out run")
    assert status == 2
    assert "no labels of its own" in err


@pytest.mark.usefixtures("in_process")
def test_the_papers_study_starts_with_the_papers_method(run, tmp_path):
    write_bumps(tmp_path / "train.csv")
    summary = json.loads(run("fit train.csv --out run --study papers --trials 1 --json")[1])
    assert summary["members"][0]["recipe"].endswith("mcwt → flatten → icomp_rfe → svm")


@pytest.mark.parametrize("arguments", [["--help"], ["plugins"]])
def test_light_commands_import_no_heavy_library(arguments):
    command = [sys.executable, "-X", "importtime", "-m", "automl_ts", *arguments]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = {line.split("|")[-1].strip() for line in imports.splitlines()}
    assert "typer" in imported
    assert not imported & {"torch", "sklearn", "numba", "pandas", "optuna"}


@pytest.mark.usefixtures("in_process")
def test_the_demo_fits_and_prints_commands_that_work(run, monkeypatch):
    # A count of trials ends the fit, so the machine's speed decides nothing.
    monkeypatch.setattr(demo, "fit", partial(demo.fit, trials=3))
    status, out, _ = run("demo --budget 3600")
    assert status == 0
    assert "Expected accuracy" in out
    tried = Path("automl-ts-demo/run/leaderboard.csv").read_text("utf-8").splitlines()
    assert all(any(n in row and "complete" in row for row in tried) for n in ("mcwt →", "→ fcn"))
    commands = re.findall(r"automl-ts (\w+ automl-ts-demo/.*)", out)
    assert [run(c.replace("--out", "--trials 1 --out"))[0] for c in commands] == [0, 0, 0, 0]


@pytest.mark.usefixtures("in_process")
def test_predictions_replace_only_earlier_predictions(run, tmp_path):
    write_bumps(tmp_path / "cases.csv")
    assert run("fit cases.csv --out run --trials 1")[0] == 0
    (tmp_path / "folder").mkdir()
    (tmp_path / "folder/first.csv").write_text("id,prediction\n")
    (tmp_path / "notes.csv").write_text("id,prediction,p_a,p_b,my remark\n")
    files = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    for name in ("cases.csv", "run/model.amts", "run/leaderboard.csv", "run/data.npz", "notes.csv"):
        assert run(f"predict run cases.csv --out {name}")[0] == 2
    assert "one of the inputs" in run("predict run folder --out folder/first.csv")[2]
    assert all(path.read_bytes() == content for path, content in files.items())
    assert [run("predict run cases.csv --out run/new.csv")[0] for _ in range(2)] == [0, 0]


@pytest.mark.usefixtures("in_process")
def test_escape_codes_in_labels_do_not_reach_the_terminal(run, tmp_path):
    lines = write_bumps(tmp_path / "plain.csv").read_text().splitlines()
    lines[1] = "\x1b[2J\x07rare" + lines[1][1:]
    (tmp_path / "cases.csv").write_text("\n".join(lines), encoding="utf-8")
    fit = "fit cases.csv --out run --trials 1"
    for line in ("inspect cases.csv", fit, f"{fit} --json", "report run"):
        printed = "".join(run(line)[1:])
        assert "\\u0007" in printed or "\\x07" in printed
        assert not {"\x1b", "\x07"} & set(printed)
    assert "\x1b[2J\x07rare" in json.loads(run(f"{fit} --json")[1])["classes"]
    assert "p_\x1b[2J\x07rare" in run("predict run cases.csv")[1]


def test_ctrl_c_while_libraries_load_ends_quietly():
    program = (
        "import signal, sys; from automl_ts.cli import main; "
        "signal.signal(signal.SIGINT, signal.default_int_handler); "
        "sys.addaudithook(lambda event, about: event == 'import' and about[0] == 'typer' "
        "and signal.raise_signal(signal.SIGINT)); main()"
    )
    ended = subprocess.run([sys.executable, "-c", program, "plugins"], capture_output=True)
    assert (ended.returncode, ended.stderr) == (-signal.SIGINT, b"")


@pytest.mark.usefixtures("in_process")
def test_a_number_is_fitted_reported_predicted_and_evaluated(run, tmp_path):
    X, y = mixtures(50)
    y[7] += 3
    for name, factor in ("cases.csv", 1), ("doubled.csv", 2):
        targets = np.where(np.arange(50) == 3, "", (factor * y).astype(str))
        header = ",".join(["<b>fat", *map(str, range(900, 960))])
        np.savetxt(tmp_path / name, np.c_[targets, X], "%s", ",", header=header, comments="")
    options = "--label '<b>fat' --out run --trials 6"
    status, out, err = run(f"fit cases.csv {options} --test cases.csv")
    assert (status, "Expected RMSE" in out, "1 case with a blank target" in err) == (0, True, True)
    assert "differs from this one in its data" in run(f"fit doubled.csv {options}")[2]

    assert run("report run")[0] == 0
    page = (tmp_path / "run/report.html").read_text("utf-8")
    assert all(word in page for word in ("Predicting &lt;b&gt;fat", "RMSEP", "Plain PLS", "RPD"))
    assert re.findall(r'<td class="number">([\d.]+)</td>\n.*\n.* SD<', page) == [f"{y[7]:.6g}"]
    band = json.loads((tmp_path / "run/summary.json").read_text("utf-8"))["importance"][0]
    assert band["start"] <= 930 <= band["end"]

    header, *rows = run("predict run cases.csv")[1].splitlines()
    assert (header.split(",")[:4], len(rows)) == (["id", "prediction", "low", "high"], 50)
    scores = json.loads(run("evaluate run cases.csv --json")[1])
    assert scores.keys() > {"cases", "rmse", "mae", "r2", "bias", "rpd", "coverage"}
    assert (scores["cases"], scores["r2"] > 0.95) == (49, True)


def test_a_run_is_inspected_exported_and_repeated_by_its_command(run, in_process, tmp_path):
    write_bumps(tmp_path / "a.csv")
    options = '--channels "404..450" --ignore 410 --trials 1 --only chemometric,flatten,pls_da'
    assert run(f"fit a.csv --out run {options}")[0] == 0
    status, text, _ = run("inspect run")
    assert status == 0
    for words in ("'kind', as a class", "'a', 'b'", "cases of 23 points", "404 to 450", "SNV, "):
        assert words in text
    assert json.loads(run("inspect run/model.amts --json")[1])["classes"] == ["a", "b"]
    assert "column options are for data" in run("inspect run --label kind")[2]

    assert "methods.txt" in run("export run --out paper")[1]
    command = (tmp_path / "paper/methods.txt").read_text("utf-8").splitlines()[-1]
    assert run(command.partition(" ")[2].replace("FILE", "a.csv").replace("RUN", "again"))[0] == 0
    assert run("predict again a.csv")[1] == run("predict run a.csv")[1]


def test_redirected_output_survives_a_code_page(run, monkeypatch):
    monkeypatch.setattr(sys, "stderr", io.TextIOWrapper(written := io.BytesIO(), "cp1252"))
    assert run("inspect →Ω.csv")[0] == 2
    sys.stderr.flush()
    assert "→Ω.csv" in written.getvalue().decode()
