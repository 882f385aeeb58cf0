"""The examples of Optuna studies run, and the guide shows them as they are."""

import re
import runpy
import subprocess
import sys
from pathlib import Path

import optuna
import pytest

from automl_ts.cli.samples import write_samples

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "studies" / "examples"


@pytest.fixture
def _in_samples(tmp_path, monkeypatch):
    write_samples(tmp_path)
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("name", ["papers_space", "two_processes", "pareto_front"])
def test_the_guide_shows_the_whole_of_a_short_example(name):
    text = (EXAMPLES / f"{name}.py").read_text("utf-8")
    assert len(text.splitlines()) < 25
    assert text.split('"""\n\n')[1] in (ROOT / "docs/guide/optuna.md").read_text("utf-8")


@pytest.mark.usefixtures("_in_samples")
@pytest.mark.parametrize(
    ("name", "printed"),
    [
        ("papers_space", r"Best recipe: .+ → .+\nExpected accuracy on new cases: 0\.[6-9].+\n"),
        ("pareto_front", r"(loss \d\.\d+, [\d.]+ ms: .+ → .+\n)+"),
    ],
)
def test_an_example_prints_what_the_guide_shows(name, printed, monkeypatch, capsys):
    optimize = optuna.Study.optimize
    monkeypatch.setattr(optuna.Study, "optimize", lambda s, f, n_trials: optimize(s, f, n_trials=3))
    runpy.run_path(str(EXAMPLES / f"{name}.py"))
    assert re.fullmatch(printed, capsys.readouterr().out)


@pytest.mark.usefixtures("_in_samples")
def test_two_processes_fill_one_study():
    command = [sys.executable, "-X", "utf8", str(EXAMPLES / "two_processes.py")]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", check=True)
    assert done.stdout.startswith("20 trials. Best recipe: ")
    study = optuna.load_study(study_name="coffee", storage="sqlite:///coffee.db")
    assert all(trial.state.is_finished() for trial in study.trials)
