import json
from dataclasses import replace
from html import unescape

import numpy as np
import pytest
from sklearn.model_selection import RepeatedStratifiedKFold

from automl_ts import AutoClassifier, ConcernWarning, UserError, load, read
from automl_ts.cli.printing import print_findings
from automl_ts.data import as_dataset
from automl_ts.launch import fit
from automl_ts.pipeline.problem import Problem
from automl_ts.run.concerns import concerns
from automl_ts.run.folder import RunFolder
from automl_ts.run.search_table import settings_for
from automl_ts.run.settings import Settings
from automl_ts.search.scope import Scope
from tests.curves import bump_data, bumps, scans, windows
from tests.streams.logs import gaits

QUICK = Settings(
    trials=2, scope=Scope(only=("flatten", "ridge", "pls_da")), jobs=1, in_process=True
)


def stored(folder):
    with RunFolder(folder) as run:
        return run.result(load(folder))


def summary_in(folder):
    return json.loads((folder / "summary.json").read_bytes())


def test_undeclared_replicates_flatter_nothing_and_are_named_everywhere(tmp_path, capsys):
    X, y, _ = scans(shuffled=True)
    with pytest.warns(ConcernWarning) as warned:
        auto = AutoClassifier(trials=1, in_process=True, n_jobs=1, out=tmp_path).fit(X, y)
    assert auto.estimate_.covers_chance
    print_findings(stored(tmp_path))
    summary = summary_in(tmp_path)
    assert summary["validation"].items() >= {"scheme": "folds", "folds": 5, "units": 20}.items()
    concern = summary["concerns"][0]
    assert "replicates" in concern
    assert concern in [str(warning.message) for warning in warned]
    assert concern in capsys.readouterr().out
    assert concern in unescape((tmp_path / "report.html").read_text("utf-8"))


def test_test_cases_of_training_subjects_are_named_and_set_aside(tmp_path):
    X, y, sample = scans(samples=30, repeats=4)
    names = np.array([f"P{number}" for number in sample])
    is_test = (sample >= 25) | ((sample < 3) & (np.arange(120) % 4 == 0))
    test = as_dataset(X[is_test], y[is_test], np.char.lower(names[is_test]))
    result = fit(
        as_dataset(X[~is_test], y[~is_test], names[~is_test]), QUICK, test=test, out=tmp_path
    )
    assert result.test_shared.groups == ["p0", "p1", "p2"]
    assert result.test_shared.rest == result.model.evaluate(test.take(slice(3, None)))
    assert "3 of the 23 test cases" in concerns(result)[0]
    assert stored(tmp_path).test_shared == result.test_shared
    assert "influenced nothing" not in (tmp_path / "report.html").read_text("utf-8")


def test_test_cases_that_copy_training_cases_are_named():
    (X, y), (new, _) = bumps(), bumps(seed=1)
    assert fit(as_dataset(X, y), QUICK, test=as_dataset(new, y)).test_shared is None
    new[:2], new[2] = X[:2] + 0.01 * new[:2], X[2]
    test = as_dataset(new, y)
    shared = fit(as_dataset(X, y), QUICK, test=test).test_shared
    assert (shared.twins, shared.rest.cases) == (test.ids[:3].tolist(), 27)


def test_a_test_log_of_training_subjects_is_scored_without_them_too():
    table = gaits(subjects=5)
    training, test = read(table[table.subject != "S04"]), read(table[table.subject >= "S03"])
    shared = fit(training, replace(QUICK, trials=1), test=test).test_shared
    assert shared.groups == ["S03"]
    assert [shared.cases, shared.rest.cases] == table.groupby("subject").size().tolist()[3:]


def test_cognition_windows_that_overlap_training_are_left_out():
    X, recording, start = windows()
    early, late = (as_dataset(X[rows], recording[rows] % 2) for rows in (start <= 100, start > 100))
    assert len(Problem.of(early, cognition=late).splits.scored) == np.sum(start >= 200)


@pytest.mark.parametrize("cv", ["time", RepeatedStratifiedKFold(n_repeats=2, random_state=0)])
def test_a_run_with_a_cv_resumes_with_that_cv_alone(tmp_path, cv):
    settings = replace(QUICK, cv=cv)
    assert fit(bump_data(cases=60), settings, out=tmp_path).estimate.beats_chance
    assert len(fit(bump_data(cases=60), replace(settings, trials=3), out=tmp_path).trials) == 3
    assert len(stored(tmp_path).problem.splits) == summary_in(tmp_path)["validation"]["folds"]
    with pytest.raises(UserError, match="in its folds"):
        fit(bump_data(cases=60), QUICK, out=tmp_path)


def test_a_run_is_identified_by_declared_groups_and_not_by_found_ones(tmp_path, monkeypatch):
    X, y, sample = scans(noise=0.6)
    first = fit(as_dataset(X, y), QUICK, out=tmp_path).problem
    monkeypatch.setattr("automl_ts.validation.groups.LEAST_INFERRED_RATIO", 1e9)
    assert Problem.of(as_dataset(X, y)).units == 60
    assert fit(as_dataset(X, y), QUICK, out=tmp_path).problem.units == first.units < 30
    with pytest.raises(UserError, match="in its groups"):
        fit(as_dataset(X, y, sample), QUICK, out=tmp_path)


def test_a_study_file_can_give_the_cv(tmp_path):
    (tmp_path / "study.toml").write_text('[search]\ncv = "groups"\n')
    assert settings_for(tmp_path / "study.toml").cv == "groups"
