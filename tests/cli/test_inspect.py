import json

import numpy as np
import pytest
import typer
from typer.testing import CliRunner

from automl_ts.cli.inspect import inspect
from automl_ts.cli.samples import write_samples
from automl_ts.data import Schema, read, require_labels
from automl_ts.model.novelty.assessment import broken_rules


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    return write_samples(tmp_path_factory.mktemp("samples"))


def run(*arguments):
    app = typer.Typer()
    app.command()(inspect)
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0
    return result


def test_json(samples):
    facts = json.loads(run(samples.spectra, "--json").stdout)
    assert (facts["cases"], facts["channels"], facts["length"]) == (153, 1, 200)
    assert facts["classes"] == ["Arabica", "Liberica", "Robusta"]
    assert facts["groups"] == 51
    assert json.loads(run(samples.spectra, "--json", "--group", "none").stdout)["groups"] is None


def test_text(samples):
    text = run(samples.sensors).stdout
    for fact in (
        "long",
        "walking (20)",
        "'acc_x', 'acc_y', 'acc_z'",
        "same 'subject'",
        "values in",
    ):
        assert fact in text


def test_a_file_without_labels_is_shown_with_what_it_lacks(samples):
    assert "--label" in run(samples.new_spectra).stderr


def test_the_new_samples_suit_a_model_of_the_others(samples):
    pairs = (samples.spectra, samples.new_spectra), (samples.sensors, samples.new_sensors)
    for training, new in pairs:
        require_labels(data := read(training))
        schema = Schema.of(data)
        assert not np.any(list(broken_rules(schema, schema.read(new)).values()))
