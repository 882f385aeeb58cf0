import json
import shlex
from dataclasses import replace
from itertools import pairwise
from xml.dom import minidom

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import confusion_matrix, roc_auc_score, root_mean_squared_error

from automl_ts import AutoClassifier, UserError, export_run, launch, read
from automl_ts.data import as_dataset
from automl_ts.launch import fit
from automl_ts.plugin import Spec
from automl_ts.plugin.registry import Registry
from automl_ts.report import export, plots
from automl_ts.report.export import tables
from automl_ts.report.methods import methods
from automl_ts.report.runs import with_importance
from automl_ts.run.search_table import settings_for
from automl_ts.streams import sample
from tests.curves import bump_data, mixtures
from tests.streams.logs import gaits

CATALOG = Registry().catalog


@pytest.fixture(scope="module")
def result(fit_recipes):
    data = bump_data(cases=45, classes=3, strength=1.2)
    data = replace(
        data, labels=pd.Series(data.labels).map({0: "=1+1", 1: "é", 2: "c"}).to_numpy(str)
    )
    return with_importance(fit_recipes(data, "chemometric → flatten → pls_da(components=2)"))


@pytest.fixture
def one_figure(monkeypatch):
    monkeypatch.setattr(plots, "ALL", (plots.calibration,))
    monkeypatch.setattr(export, "_DOTS_PER_INCH", 20)


def drawn(result):
    """The names of the plots that an export would hold."""
    names = set()
    for plot in plots.ALL:
        try:
            plot(result)
        except plots.NothingToPlot:
            continue
        names.add(plot.__name__)
    return names


def test_the_tables_agree_with_the_predictions(result):
    found = {name: pd.DataFrame(columns) for name, columns in tables(result, CATALOG).items()}
    cases = found["predictions"]
    assert cases["id"].tolist() == result.problem.data.ids.tolist()
    counts = confusion_matrix(cases["truth"], cases["prediction"])
    assert found["confusion"].iloc[:, 1:].to_numpy().tolist() == counts.tolist()
    for name, area in zip(found["scores"]["class"], found["scores"]["roc_auc"], strict=True):
        expected = roc_auc_score(cases["truth"] == name, cases[f"p_{name}"])
        assert area == pytest.approx(expected, abs=0.01)
    assert len(found["coefficients"]) == 32
    assert {"roc", "importance", "leaderboard"} <= found.keys()
    assert {"curves", "importance", "coefficients", "scores", "roc", "confusion"} <= drawn(result)


def test_the_methods_give_the_actual_settings_and_cite_only_what_was_used(result):
    text = methods(result, CATALOG)
    assert "SNV, first derivative over 11 points" in text
    assert "PLS-DA with 2 components [1, 2, 3]." in text
    assert "[1] Barnes" in text
    assert "Geladi" not in text
    assert "Optuna" not in text


def test_a_component_without_wording_is_given_by_its_parameters(fit_recipes):
    spec = Spec("near", "classifier", "Neighbours", "sklearn.neighbors:KNeighborsClassifier")
    result = fit_recipes(bump_data(), "flatten → near(n_neighbors=3)", plugins=[spec])
    assert "n_neighbors=3" in methods(result, Registry([spec]).catalog)


def test_a_calibration_has_its_own_tables_and_figures(fit_recipes):
    data = as_dataset(*mixtures(), task="regression")
    result = with_importance(fit_recipes(data, "flatten → pls(components=3)"))
    found = {name: pd.DataFrame(rows) for name, rows in tables(result, CATALOG).items()}
    error = root_mean_squared_error(
        found["predictions"]["truth"], found["predictions"]["prediction"]
    )
    assert found["scores"]["rmse"].tolist() == [pytest.approx(error, rel=1e-3)]
    assert "PLS with 3 components" in methods(result, CATALOG)
    assert drawn(result) == {
        "curves",
        "importance",
        "coefficients",
        "scores",
        "influence",
        "learning_curve",
        "residuals",
        "progress",
    }
    labelled = replace(data, roles=replace(data.roles, label="fat"))
    result = replace(result, problem=replace(result.problem, data=labelled))
    agreement = plots.residuals(result).axes[0]
    assert (agreement.get_xlabel(), agreement.get_ylabel()) == ("measured fat", "predicted fat")
    stated = agreement.get_title("left").partition("RMSE ")[2].partition(",")[0]
    assert float(stated) == pytest.approx(error, rel=2e-3)
    assert plots.scores(result).legends[0].texts[0].get_text().startswith("fat ")
    assert "as a number" in str(result.model.describe())


def test_a_log_has_its_windows_channels_and_timeline(fit_recipes, monkeypatch):
    monkeypatch.setattr(sample, "MOST_WINDOWS", 200)
    log = read(gaits(), layout="stream")
    result = with_importance(fit_recipes(log, "spectrum → flatten → ridge"))
    found = {name: pd.DataFrame(rows) for name, rows in tables(result, CATALOG).items()}
    assert sorted(found["importance"]["channel"]) == sorted(log.channels)
    assert "rows" in found["predictions"]
    assert {"timeline", "importance", "confusion"} <= drawn(result)
    assert "The model reads windows of" in methods(result, CATALOG)
    assert "a continuous log" in str(result.model.describe())
    assert "at intervals of 0.02 in the column time" in methods(result, CATALOG)


def test_a_dated_log_has_its_interval_and_a_unit_of_time(fit_recipes, monkeypatch):
    monkeypatch.setattr(sample, "MOST_WINDOWS", 200)
    frame = gaits()
    frame["time"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(frame.index, unit="min")
    result = fit_recipes(read(frame, layout="stream"), window=20)
    assert "sampled every 60 s" in methods(result, CATALOG)
    axes = plots.curves(result).axes[0]
    assert axes.get_xlabel() == "minutes from the row that is answered"
    np.testing.assert_allclose(axes.lines[0].get_xdata(), np.arange(-10, 10))


def test_a_few_variables_are_named_in_the_users_units(planted, tmp_path, monkeypatch):
    monkeypatch.setattr(plots, "ALL", (plots.sizes,))
    axis = {"axis": 900.0 + 2 * np.arange(64), "axis_name": "wavelength", "axis_unit": "nm"}
    options = {"trials": 9, "max_variables": 3, "only": "identity,anova,ridge", "in_process": True}
    fit(replace(planted(), **axis), settings_for(None, **options), out=tmp_path / "run")
    assert tmp_path / "sizes.png" in export_run(tmp_path / "run", tmp_path)
    variables = pd.read_csv(tmp_path / "variables.csv")
    assert variables.loc[0, ["member", "rank", "start", "end"]].tolist() == [1, 1, 980, 980]
    assert pd.read_csv(tmp_path / "sizes.csv")["at_most"].tolist() == [1, 2, 3]
    text = (tmp_path / "methods.txt").read_text("utf-8")
    assert "limited to 3 variables" in text
    assert "the best first: wavelength 980 nm" in text


def test_a_study_has_its_space_pruned_trials_and_command(planted, tmp_path, one_figure):
    study, paper = tmp_path / "mine.toml", tmp_path / "paper"
    study.write_text(
        '[search]\nportfolio = false\nonly = ["identity", "flatten", "anova", "svm"]\n'
        "[search.params.svm]\nC = { low = 0.5, high = 8.0 }\nkernel = 'linear'\n"
    )
    settings = settings_for(study, trials=10, in_process=True)
    result = fit(planted(), settings, test=planted(cases=8))
    *others, worst = sorted(result.trials, key=lambda trial: trial.rank)
    result = replace(result, trials=(*others, replace(worst, outcome="pruned")))
    export_run(result, paper)
    text = (paper / "methods.txt").read_text("utf-8")
    pruned = sum(trial.outcome == "pruned" for trial in result.trials)
    for words in ("ran 10 trials", f"{pruned} ended early", f"scored {10 - pruned} pipeline"):
        assert words in text
    assert "1 ranker (anova) and 1 classifier (svm)" in text
    space = pd.read_csv(paper / "space.csv", index_col=["component", "parameter"])["values"]
    assert (space["svm", "C"], space["svm", "kernel"]) == ("0.5 to 8", "linear")
    options = dict(pairwise(shlex.split(text.splitlines()[-1])))
    assert options["--test"] == "TEST"
    assert settings_for(paper / options["--study"], only=options["--only"]).scope == settings.scope


def test_a_partial_importance_is_completed_and_kept(planted, tmp_path, one_figure, monkeypatch):
    run, paper = tmp_path / "run", tmp_path / "paper"
    auto = AutoClassifier(trials=1, only="flatten", in_process=True, out=run)
    with monkeypatch.context() as patch:
        patch.setattr(launch, "measure", lambda *given: replace(given[0], importance=()))
        assert "partial" in methods(auto.fit(planted(channels=2)).result_, CATALOG)
    export_run(run, paper)
    assert pd.read_csv(paper / "importance.csv")["channel"].nunique() == 2
    for path in (paper / "methods.txt", run / "report.html"):
        assert "partial" not in path.read_text("utf-8")
    stored = json.loads((run / "summary.json").read_bytes())
    assert stored["extent"] == {"weight": 1, "was_hurried": False}


def test_files_suit_a_spreadsheet_and_may_be_written_again(result, tmp_path, one_figure):
    paths = export_run(result, tmp_path)
    first = [path.read_bytes() for path in paths]
    text = (tmp_path / "predictions.csv").read_text("utf-8")
    assert text.startswith("\ufeffid,")
    assert ",'=1+1," in text
    assert ",=1+1" not in text
    assert (tmp_path / "calibration.png").read_bytes().startswith(b"\x89PNG")
    assert b"<svg" in (tmp_path / "calibration.svg").read_bytes()
    assert [path.read_bytes() for path in export_run(result, tmp_path)] == first


@pytest.mark.parametrize("exported", [False, True])
def test_a_file_that_the_user_wrote_or_edited_stops_it(result, tmp_path, one_figure, exported):
    if exported:
        export_run(result, tmp_path)
    (tmp_path / "methods.txt").write_text("my draft")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(UserError, match="nothing was written"):
        export_run(result, tmp_path)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_only_its_own_outdated_files_are_removed(result, tmp_path, one_figure, monkeypatch):
    export_run(result, tmp_path)
    (tmp_path / "calibration.svg").write_text("retouched")
    monkeypatch.setattr(plots, "ALL", ())
    export_run(result, tmp_path)
    assert [path.name for path in tmp_path.glob("calibration.*")] == ["calibration.svg"]


def test_one_feature_is_singular(planted, fit_recipes):
    result = fit_recipes(planted(), "flatten → anova(keep=1) → ridge")
    assert "selection of 1 feature by" in methods(result, CATALOG)


def test_an_svg_stays_valid_whatever_the_labels_hold(planted, fit_recipes, tmp_path, monkeypatch):
    monkeypatch.setattr(plots, "ALL", (plots.confusion, plots.curves))
    monkeypatch.setattr(export, "_DOTS_PER_INCH", 20)
    result = fit_recipes(planted(labels=("a\x0b", "\x1b[32mb\x1b[0m")))
    figures = [path for path in export_run(result, tmp_path) if path.suffix == ".svg"]
    assert [minidom.parse(str(path)).documentElement.tagName for path in figures] == ["svg"] * 2


def test_the_methods_say_only_what_the_run_recorded(result):
    text = methods(result, CATALOG)
    assert "bias-corrected" not in text  # There was one pipeline, and so no choice to correct for.
    assert "selection" not in text
    assert "Chosen by lot." in methods(replace(result, selection="Chosen by lot."), CATALOG)


def test_several_targets_get_a_subfolder_each(result, tmp_path, one_figure):
    paths = export_run({"fat (%)": result, "../water": result}, tmp_path)
    assert {path.parent.name for path in paths[1:]} == {"1-fat_", "2-_water"}
    assert all(path.exists() for path in paths)
    assert pd.read_csv(paths[0])["value"].tolist() == pytest.approx([result.estimate.value] * 2)


def test_the_methods_mention_sample_weights(planted, fit_recipes):
    result = fit_recipes(replace(planted(), weights=1.0 + np.arange(60) % 3))
    assert "Each case had a weight" in methods(result, Registry().catalog)
