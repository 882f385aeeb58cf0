from dataclasses import replace

from automl_ts.launch import fit
from automl_ts.plugin import Choice
from automl_ts.report.page import render
from automl_ts.report.wording import command, study_file
from automl_ts.run.search_table import settings_for
from automl_ts.run.settings import Settings
from automl_ts.search.scope import Scope


def test_a_study_file_gives_the_same_scope_again(tmp_path):
    settings = settings_for("papers")
    (tmp_path / "again.toml").write_text(study_file(settings), "utf-8")
    assert settings_for(tmp_path / "again.toml", only=settings.scope.only).scope == settings.scope


def test_what_options_can_state_needs_no_study_file():
    assert study_file(settings_for(None, only="svm", exclude="dwt", max_variables=3)) == ""


def test_what_toml_cannot_hold_has_no_command(planted, fit_recipes):
    result = fit_recipes(planted())
    assert "portfolio = false" in render(result)
    settings = Settings(scope=Scope(params={"dwt": {"level": Choice([None, 2])}}))
    assert command(replace(result, settings=settings)) is None


def test_a_cognition_set_is_in_the_command(planted):
    settings = settings_for(None, trials=1, only="flatten", in_process=True)
    assert "--cognition COGNITION" in command(fit(planted(), settings, cognition=0.3))
