import json
from types import SimpleNamespace

import numpy as np
import pytest
import typer
from typer.testing import CliRunner

from automl_ts.cli.inspect import inspect
from automl_ts.cli.samples import write_samples
from automl_ts.data import Schema, read, require_labels
from automl_ts.model.novelty.assessment import broken_rules
from tests.data.tables import csv, sheet


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    write_samples(folder := tmp_path_factory.mktemp("samples"))
    return SimpleNamespace(**{file.stem: file for file in folder.iterdir()})


def inspected(*arguments):
    app = typer.Typer()
    app.command()(inspect)
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0
    return result


def test_json(samples):
    facts = json.loads(inspected(samples.spectra, "--json").stdout)
    assert (facts["cases"], facts["channels"], facts["length"]) == (153, 1, 200)
    assert facts["classes"] == ["Arabica", "Liberica", "Robusta"]
    assert facts["groups"] == 51
    assert (
        json.loads(inspected(samples.spectra, "--json", "--group", "none").stdout)["groups"] is None
    )


def test_text(samples):
    text = inspected(samples.sensors).stdout
    for fact in (
        "long",
        "walking (20)",
        "'acc_x', 'acc_y', 'acc_z'",
        "same 'subject'",
        "values in",
    ):
        assert fact in text


def test_a_file_without_labels_is_shown_with_what_it_lacks(samples):
    assert "--label" in inspected(samples.new_spectra).stderr


def test_the_new_samples_suit_a_model_of_the_others(samples):
    pairs = (samples.spectra, samples.new_spectra), (samples.sensors, samples.new_sensors)
    for training, new in pairs:
        require_labels(data := read(training))
        schema = Schema.of(data)
        assert not np.any(list(broken_rules(schema, schema.read(new)).values()))


@pytest.fixture
def rivals(tmp_path):
    """A sheet in which either of two columns could be the target."""
    table = sheet(origin=["<b>Peru", "Java"] * 6, fat=np.arange(12) % 7 + 0.5)
    (tmp_path / "a.csv").write_text(csv(table))


@pytest.mark.usefixtures("rivals")
@pytest.mark.parametrize("command", ["inspect a.csv", "fit a.csv --out run"])
def test_without_a_terminal_a_question_is_exit_2_and_its_answers_work(run, command):
    status, out, _ = run(f"{command} --json")
    answers = [answer["options"] for answer in json.loads(out)["answers"]]
    assert (status, answers) == (2, [["--label", "origin"], ["--label", "fat"]])
    assert json.loads(run("inspect a.csv --json --label fat")[1])["task"] == "regression"


@pytest.mark.usefixtures("rivals")
def test_in_a_terminal_a_question_is_a_menu(run, monkeypatch):
    replies = iter([7, 2])
    monkeypatch.setattr("automl_ts.cli.columns._is_interactive", lambda: True)
    monkeypatch.setattr("typer.prompt", lambda *_, **__: next(replies))
    status, out, err = run("inspect a.csv")
    assert (status, "2. --label fat" in err, "regression" in out) == (0, True, True)


@pytest.mark.usefixtures("rivals")
def test_the_written_roles_can_be_edited_to_answer_a_question(run, tmp_path):
    assert run("inspect a.csv --out look")[0] == 2
    roles = tmp_path / "look/roles.toml"
    roles.write_text(roles.read_text().replace("# label =", 'label = "origin"'))
    assert run("inspect a.csv --roles look/roles.toml --out look")[0] == 0
    page = (tmp_path / "look/preview.html").read_text("utf-8")
    assert '<td class="as-label">&lt;b&gt;Peru</td>' in page
    assert '<th class="as-signal">1000</th>' in page


@pytest.mark.parametrize(
    "command", ["inspect a.csv", "fit a.csv --out run", "evaluate run a.csv", "update a b --out c"]
)
def test_the_error_for_target_names_the_option_that_is_meant(run, command):
    status, _, err = run(f"{command} --target fat")
    assert status == 2
    assert "no option --target. Name the column to predict with --label" in err
