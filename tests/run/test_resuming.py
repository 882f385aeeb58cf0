import importlib
import json
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import optuna
import pytest

from automl_ts import UserError, load, read
from automl_ts.experiment.benchmark import DataTable, SplitSizes, fingerprint
from automl_ts.experiment.runner import run_study
from automl_ts.launch import fit
from automl_ts.plugin import Spec
from automl_ts.report.runs import report
from automl_ts.run.settings import Settings
from automl_ts.search.scope import Scope
from tests.curves import bump_data, write_bumps

FIXTURES = Path(__file__).with_name("fixtures")
EXTRACTOR = """
import numpy as np
from automl_ts.plugin.bases import SeriesTransformer

class Values(SeriesTransformer):
    def apply(self, X):
        return {}
"""
SOUND, RUINED = "X[:, 0]", "np.sin(1e4 * X[:, 0])"
SCOPE = Scope(start=("mine → ridge", "difference → flatten → ridge"), portfolio=False, sample=False)
SETTINGS = Settings(trials=2, scope=SCOPE, in_process=True)


@pytest.fixture
def edit(tmp_path, monkeypatch):
    """Writes the extractor of an installed plugin, as its author would between two commands."""
    site = tmp_path / "site"
    (info := site / "mine-1.5.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: mine\nVersion: 1.5\n")
    (info / "entry_points.txt").write_text("[automl_ts]\nmine = mine_spec\n")
    (site / "mine_spec.py").write_text(
        "from automl_ts.plugin import *\n@hookimpl\ndef automl_ts_extractors():\n"
        "    return [Spec('mine', 'extractor', '', 'mine_code:Values')]\n"
    )
    monkeypatch.syspath_prepend(site)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def write(expression):
        (site / "mine_code.py").write_text(EXTRACTOR.format(expression))
        sys.modules.pop("mine_code", None)
        importlib.invalidate_caches()

    write(SOUND)
    yield write
    for name in ("mine_spec", "mine_code"):
        sys.modules.pop(name, None)


def test_the_trials_of_an_edited_component_are_redone_and_the_rest_are_kept(
    edit, tmp_path, notices
):
    out = tmp_path / "run"
    first = fit(bump_data(), SETTINGS, out=out)
    assert first.estimate.value > 0.9
    assert first.versions["mine"] == "1.5"
    edit(RUINED)
    second = fit(bump_data(), SETTINGS, out=out)

    assert "The code of mine has changed" in " ".join(notices()).replace("'", "")
    assert [trial.number for trial in second.trials] == [1, 2]
    assert second.trials[0].finished_at == first.trials[1].finished_at
    assert second.estimate == fit(bump_data(), SETTINGS).estimate
    study = optuna.load_study(study_name=None, storage=f"sqlite:///{out}/study.db")
    assert (len(study.trials), study.user_attrs["outdated"]) == (3, [0])
    assert [trial.number for trial in fit(bump_data(), SETTINGS, out=out).trials] == [1, 2]
    assert [trial.number for trial in report(out).trials] == [1, 2]


def test_a_member_is_refitted_though_its_edit_passes_the_self_check(edit, tmp_path):
    fit(bump_data(), SETTINGS, out=tmp_path / "run")
    edit(f"{SOUND}\n    def learn(self, X, y, context):\n        self.edited_ = True")
    with pytest.raises(UserError, match="Run its fit command again"):
        report(tmp_path / "run")
    model = fit(bump_data(), SETTINGS, out=tmp_path / "run").model
    assert model.members[0].pipeline.branches[0].extractor.edited_


def test_a_spent_budget_does_not_keep_an_edit_from_being_tried(edit, tmp_path):
    settings, state = Settings(budget=600, scope=SCOPE, in_process=True), tmp_path / "run/run.json"
    fit(bump_data(), settings, out=state.parent)
    state.write_text(json.dumps(json.loads(state.read_text()) | {"seconds": 600}))
    edit(f"2 * {SOUND}")
    assert "mine" in fit(bump_data(), settings, out=state.parent).model.plugins


def test_a_class_from_a_notebook_is_redone_only_when_it_is_redefined(tmp_path):
    def define(expression):
        cell = {"__name__": "a_notebook"}
        exec(EXTRACTOR.format(expression), cell)
        return Spec("mine", "extractor", "", cell["Values"])

    def numbers(spec):
        return [t.number for t in fit(bump_data(), SETTINGS, out=tmp_path, plugins=[spec]).trials]

    sound = define(SOUND)
    assert numbers(sound) == numbers(sound) == numbers(define(SOUND)) == [0, 1]
    assert numbers(define(RUINED)) == [1, 2]


def test_a_study_redoes_the_arms_of_an_edited_component(edit, tmp_path, caplog):
    write_bumps(tmp_path / "cases.csv", cases=60)
    (tmp_path / "study.toml").write_text(
        '[datasets.bumps]\nfile = "cases.csv"\nsplit = { test = 0.5 }\n'
        '[arms."{x}"]\neach.x = ["mine", "flatten"]\nrecipe = "{x} -> ridge"\n'
    )

    def run():
        rows = []
        run_study(tmp_path / "study.toml", tmp_path, tmp_path / "out", jobs=1, on_row=rows.append)
        return rows

    assert [row["accuracy"] > 0.9 for row in run()] == [True, True]
    edit(RUINED)
    (row,) = run()
    assert (row["arm"], row["accuracy"] < 0.8) == ("mine", True)
    assert "mine=1.5" in row["versions"]
    assert "redoes 1 run, and keeps the other 1" in caplog.text
    assert run() == []


def test_a_model_from_elsewhere_is_not_taken_for_the_runs_own(tmp_path):
    data, scope = bump_data(), Scope(start=("flatten → ridge",))
    settings = Settings(trials=1, scope=scope, in_process=True)
    fit(data, settings, out=tmp_path)
    fit(replace(data, labels=1 - data.labels), settings).model.save(tmp_path)
    with pytest.raises(UserError, match="not the model of this run"):
        report(tmp_path)
    assert fit(data, settings, out=tmp_path).model.evaluate(data).accuracy == 1
    with pytest.raises(UserError, match="differs from this one in its axis"):
        fit(replace(data, axis=data.axis + 600), settings, out=tmp_path)
    with pytest.raises(UserError, match="is not a model file"):
        load(tmp_path).save(tmp_path / "leaderboard.csv")


def test_a_data_set_changes_with_the_names_of_its_files(tmp_path):
    (tmp_path / "scans").mkdir()
    (tmp_path / "scans/1_corn.csv").write_text("1,2")
    table = DataTable(file="scans", split=SplitSizes(test=0.5))
    before = fingerprint(table, tmp_path)
    (tmp_path / "scans/1_corn.csv").rename(tmp_path / "scans/1_soy.csv")
    assert fingerprint(table, tmp_path) != before


@pytest.fixture
def old(tmp_path):
    return Path(shutil.copytree(FIXTURES / "format-1", tmp_path / "run"))


def fit_old(old, trials):
    scope = Scope(only=("flatten",), exclude=("lifting", "extra_trees"))
    settings = Settings(None, trials, "balanced_accuracy", scope=scope, jobs=1, in_process=True)
    return fit(read(FIXTURES / "cases.csv"), settings, out=old)


def test_a_model_of_format_1_keeps_the_class_weights_of_each_member(old):
    expected = np.loadtxt(
        FIXTURES / "predictions.csv", delimiter=",", skiprows=1, usecols=(2, 3, 4)
    )
    load(old).save(old / "again.amts")
    for path in (old, old / "again.amts"):
        np.testing.assert_allclose(load(path).predict_proba(FIXTURES / "cases.csv"), expected, 1e-4)


def test_a_run_of_format_1_reports(old):
    before = json.loads((old / "summary.json").read_text())
    result = report(old)
    after = json.loads((old / "summary.json").read_text())
    assert all(after[key] == before[key] for key in ("estimate", "members", "trials", "versions"))
    scorer = result.problem.scorer()
    assert [scorer.loss(t.outputs) for t in result.trials] == pytest.approx(
        [trial.loss for trial in result.trials]
    )


def test_a_run_of_format_1_resumes_on_its_own_folds(old):
    before = json.loads((old / "summary.json").read_text())
    stored = np.load(old / "folds.npz")["of_case"]
    same = fit_old(old, trials=5)
    assert {m["recipe"] for m in before["members"]} <= {str(t.recipe) for t in same.trials}
    assert len(same.study.trials) == 5
    longer = fit_old(old, trials=7)
    assert [t.finished_at for t in longer.trials[:5]] == [t.finished_at for t in same.trials]
    assert len(report(old).trials) == 7
    np.testing.assert_array_equal(longer.problem.splits.fold_of(len(stored)), stored)


@pytest.mark.parametrize("name", ["folds.npz", "run.json", "trials/00001.npy"])
@pytest.mark.parametrize("size", [0, 60])
def test_a_truncated_file_is_named(old, name, size):
    (old / name).write_bytes((old / name).read_bytes()[:size])
    for command in (report, lambda old: fit_old(old, trials=5)):
        with pytest.raises(UserError, match=f"{Path(name).name} is damaged"):
            command(old)


def test_a_truncated_summary_is_mended_as_its_message_says(old):
    fit_old(old, trials=5)
    (old / "summary.json").write_text('{"classes": ["a", ')
    with pytest.raises(UserError, match=r"summary\.json is damaged.*fit command"):
        report(old)
    fit_old(old, trials=5)
    assert report(old).estimate


@pytest.mark.filterwarnings("ignore::automl_ts.NoticeWarning", "ignore::automl_ts.ReadingWarning")
@pytest.mark.parametrize(
    ("name", "file", "label", "options"),
    [
        ("classes", "spectra.csv", "variety", {"trials": 7}),
        ("number", "spectra.csv", "fat", {"trials": 7}),
        ("log", "log.csv", "activity", {"trials": 3, "window": 16}),
    ],
)
def test_a_run_of_format_2_resumes_with_its_recipes_and_its_study(
    name, file, label, options, tmp_path
):
    out = Path(shutil.copytree(FIXTURES / "format-2" / name, tmp_path / "run"))
    study = optuna.load_study(study_name=None, storage=f"sqlite:///{out}/study.db")
    before = study.trials
    settings = Settings.of(only="flatten", jobs=1, in_process=True, **options)
    result = fit(read(FIXTURES / "format-2" / file, label=label), settings, out=out)
    assert len(result.trials) == options["trials"]
    assert {t.user_attrs["recipe"] for t in before} <= {str(t.recipe) for t in result.trials}
    assert result.study.trials[: len(before)] == before
    assert result.estimate
