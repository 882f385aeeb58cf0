"""Deploys small runs, and uses the written files as their README says."""

import csv
import json
import re
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import onnxruntime
import openpyxl
import pandas as pd
import pytest
from sklearn.linear_model import Ridge

from automl_ts import AutoClassifier, AutoRegressor, Space, UserError, deploy_run, read
from automl_ts.data import as_dataset
from automl_ts.deploy.distilling import Distiller, greedy_order
from automl_ts.pipeline.fitter import Fitter
from automl_ts.pipeline.recipe import parse_recipe
from automl_ts.plugin.registry import Registry
from automl_ts_plugins.decomposers.basic import Difference
from automl_ts_plugins.extractors.values import Region

NAMES = np.array(['a "b" */ ??/', "=1+1", "é\n```"])


def waves(count, seed):
    random, codes = np.random.default_rng(seed), np.arange(count) % 3
    phases = random.uniform(0, 6, (count, 2, 1))
    X = np.sin(phases + (1 + codes)[:, None, None] * np.linspace(0, 12, 40))
    return 500 + 20 * X + random.normal(0, 4, X.shape), NAMES[codes]


def spectra(count, seed):
    random, axis = np.random.default_rng(seed), np.linspace(0, 1, 30)
    y = random.uniform(1, 9, count)
    X = 3 * axis + 0.1 * y[:, None] * np.exp(-(((axis - 0.4) / 0.1) ** 2))
    return X * random.uniform(0.8, 1.2, (count, 1)) + random.normal(0, 0.01, X.shape), y


def fitted(kind, data, recipe, **options):
    covariates = {"covariates": options.pop("covariates")} if "covariates" in options else {}
    return kind(recipe=recipe, in_process=True, random_state=0, **options).fit(*data, **covariates)


def run_onnx(folder, X, **more):
    session = onnxruntime.InferenceSession(folder / "model.onnx")
    inputs = {"X": np.float32(X).reshape(len(X), -1, X.shape[-1]), **more}
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(None, inputs), strict=True))


def example(folder, language):
    return re.search(f"```{language}\n(.*?)```", (folder / "README.md").read_text("utf-8"), re.S)[1]


def rows_of(path):
    return list(csv.reader(path.read_text("utf-8-sig").splitlines(keepends=True)))


@pytest.fixture(scope="module")
def hydra():
    return fitted(AutoClassifier, waves(30, 0), "hydra(groups=8) → ridge")


@pytest.fixture(scope="module")
def calibration():
    return fitted(AutoRegressor, spectra(40, 0), "chemometric(window=7) → region → pls")


def test_a_prediction_far_outside_the_range_is_novel_though_its_signal_is_ordinary(tmp_path):
    X = np.random.default_rng(0).normal(size=(200, 64))
    wave = np.random.default_rng(1).choice([-1.0, 1.0], 64)
    deploy_run(fitted(AutoRegressor, (X, X @ wave), "flatten → ridge_regressor"), tmp_path)
    assert (run_onnx(tmp_path, np.array([X[0], wave]))["novelty"] > 1).tolist() == [False, True]


def test_a_dead_channel_is_novel_although_quiet_ones_are_ordinary(tmp_path):
    X, y = waves(160, 0)
    X = 500 + (X - 500) * np.geomspace(0.003, 1, 160)[np.arange(160) * 7 % 160, None, None]
    deploy_run(fitted(AutoClassifier, (X[:100], y[:100]), "flatten → ridge"), tmp_path)
    assert np.mean(run_onnx(tmp_path, X[100:])["novelty"] > 1) < 0.05
    X[:, 1] = 500
    assert np.all(run_onnx(tmp_path, X[100:])["novelty"] > 1)


def test_a_calibration_marks_an_axis_that_has_shifted_by_one_point(calibration, tmp_path):
    deploy_run(calibration, tmp_path)
    X = spectra(100, 1)[0]
    assert np.mean(run_onnx(tmp_path, X)["novelty"] > 1) < 0.05
    shifted = np.column_stack([2 * X[:, 0] - X[:, 1], X[:, :-1]])
    assert np.mean(run_onnx(tmp_path, shifted)["novelty"] > 1) > 0.95


def test_a_portable_model_is_exported_as_it_is(tmp_path):
    X, y = waves(30, 0)
    recipe = "rocket(features=200) + (dwt → flatten) → anova(keep=20) → svm"
    auto = fitted(AutoClassifier, (X[2:], y[2:]), recipe, metric="balanced_accuracy")
    deployment = deploy_run(auto, tmp_path)
    assert (deployment.reason, deployment.estimate) == (None, auto.estimate_)
    new = waves(60, 1)[0]
    outputs = run_onnx(tmp_path, new)
    np.testing.assert_allclose(outputs["probabilities"], auto.predict_proba(new), atol=1e-3)
    assert np.mean(outputs["novelty"] > 1) < 0.1
    assert np.all(run_onnx(tmp_path, new / 1000)["novelty"] > 1)
    new[0, 1, 7] = np.nan
    spoilt = np.isnan(run_onnx(tmp_path, new)["probabilities"])
    assert spoilt[0].all()
    assert not spoilt[1:].any()
    code = example(tmp_path, "python") + "import sys; assert 'automl_ts' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True, capture_output=True)


def test_a_distilled_c_model_fits_its_limit_and_runs_under_the_sanitisers(hydra, tmp_path):
    deployment = deploy_run(hydra, tmp_path, format="c", max_size="6kB", trials=4)
    assert "hydra" in deployment.reason
    assert "its held-out answers came nearest to the full model's" in str(deployment)
    assert deployment.bytes <= 6000
    facts = json.loads((tmp_path / "deploy.json").read_bytes())
    assert facts["classes"] == sorted(NAMES.tolist())
    assert facts["estimate"]["value"] > 0.8
    assert facts["full_estimate"]["value"] == hydra.estimate_.value
    assert (tmp_path / "size.png").read_bytes().startswith(b"\x89PNG")
    names = 'const char *names[] = MODEL_CLASS_NAMES; fprintf(stderr, "%s|%s|%s", '
    names += "names[0], names[1], names[2]); return 0;"
    (tmp_path / "main.c").write_text(example(tmp_path, "c").replace("return 0;", names))
    flags = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror"]
    if sys.platform == "linux":
        flags += ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
    command = ["gcc", *flags, "main.c", "model.c", "-lm", "-o", "model"]
    subprocess.run(command, cwd=tmp_path, check=True)

    def predict(values):
        text = ",".join(map(str, values))
        done = subprocess.run(
            tmp_path / "model", input=text, capture_output=True, encoding="utf-8", check=True
        )
        assert done.stderr.split("|") == facts["classes"]
        return np.array(done.stdout.split(), dtype=float)

    header, *vectors = rows_of(tmp_path / "test_vectors.csv")
    assert not any(cell.startswith("=") for cell in header)
    np.testing.assert_allclose(predict(vectors[0]), np.float64(vectors[0][-4:]), atol=1e-4)
    X, y = waves(12, 1)
    answers = [facts["classes"][predict(case.ravel())[:3].argmax()] for case in X]
    assert np.mean(answers == y) > 0.8


def test_a_folds_student_owes_nothing_to_its_held_out_labels(hydra):
    registry, result = Registry(), hydra.result_
    problem, recipe = result.problem, parse_recipe("flatten → ridge", registry.catalog)
    held_out = problem.splits.folds[0].held_out
    wrong = problem.y.copy()
    wrong[held_out] = (wrong[held_out] + 1) % 3
    first, second = (
        Distiller(result.model, Fitter(one, registry.catalog)).validate(recipe, 10, 0.1, 10)
        for one in (problem, replace(problem, y=wrong))
    )
    np.testing.assert_array_equal(first[held_out], second[held_out])
    assert np.abs(first - second).max() > 0.05


def test_greedy_order_matches_trying_every_column():
    random = np.random.default_rng(0)
    X, Y = random.normal(size=(50, 12)).cumsum(axis=1), random.normal(size=(50, 2))
    X, Y, expected = X - X.mean(axis=0), Y - Y.mean(axis=0), []

    def error(columns):
        ridge = 1e-3 * np.sum(X**2) / 12 * np.eye(len(columns))
        cross = X[:, columns].T @ Y
        return -np.sum(cross * np.linalg.solve(X[:, columns].T @ X[:, columns] + ridge, cross))

    for _ in range(6):
        expected += [min(set(range(12)) - set(expected), key=lambda j: error([*expected, j]))]
    assert greedy_order(X, Y, 6).tolist() == expected


def test_an_equation_reproduces_the_predictions_by_hand(calibration, tmp_path):
    assert deploy_run(calibration, tmp_path, format="equation").reason is None
    header, (_, _, intercept, _), *rows = rows_of(tmp_path / "equation.csv")
    assert header[2:] == ["coefficient", "snv coefficient"]
    raw, snv = np.float64([row[2:] for row in rows]).T
    X = spectra(9, 1)[0]
    standard = (X - X.mean(axis=1, keepdims=True)) / X.std(axis=1, keepdims=True)
    by_hand = float(intercept) + X @ raw + standard @ snv
    np.testing.assert_allclose(by_hand, calibration.predict(X), atol=1e-4)


@pytest.mark.skipif(not shutil.which("soffice"), reason="LibreOffice is not installed")
def test_the_workbooks_formulas_give_the_test_vectors_outputs(calibration, tmp_path):
    deploy_run(calibration, tmp_path, format="equation")
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    command = ["soffice", profile, "--headless", "--convert-to", "xlsx", "--outdir", "computed"]
    subprocess.run([*command, "equation.xlsx"], cwd=tmp_path, check=True, capture_output=True)
    sheet = openpyxl.load_workbook(tmp_path / "computed/equation.xlsx", data_only=True).active
    results = [row[-5:] for row in sheet.iter_rows(2, 5, values_only=True)]
    expected = np.float64(rows_of(tmp_path / "test_vectors.csv")[1:])[:, -4:]
    np.testing.assert_allclose(np.transpose(results), expected, rtol=1e-5)


def test_a_curved_calibration_becomes_a_linear_one_with_its_own_intervals(tmp_path):
    recipe = "chemometric → region → ridge_regressor(kernel=cauchy)"
    auto = fitted(AutoRegressor, spectra(40, 0), recipe)
    deployment = deploy_run(auto, tmp_path, format="equation", trials=5)
    assert "not linear" in deployment.reason
    assert deployment.estimate.value < 0.3
    prediction, low, high = np.float64(rows_of(tmp_path / "test_vectors.csv")[1][-4:-1])
    assert 1 < (high - prediction) / deployment.estimate.value < 4
    assert prediction - low == pytest.approx(high - prediction, rel=1e-3)


def test_intervals_and_covariates_reach_onnx(tmp_path):
    X, y = spectra(60, 0)
    covariates = {"heat": np.linspace(10, 30, 60), "line": np.array(["b", "a", "c"] * 20)}
    y = y + 0.2 * covariates["heat"] + 2 * (covariates["line"] == "a")
    recipe = "(chemometric → region) + covariates → ridge_regressor"
    auto = fitted(AutoRegressor, (X, y), recipe, covariates=covariates)
    assert deploy_run(auto, tmp_path).reason is None
    layout = json.loads((tmp_path / "deploy.json").read_bytes())["covariates"]
    columns = [covariates[name] == level if level else covariates[name] for name, level in layout]
    outputs = run_onnx(tmp_path, X, covariates=np.float32(columns).T.copy())
    expected = auto.predict_interval(X, covariates=covariates)
    np.testing.assert_allclose(np.c_[outputs["low"], outputs["high"]], expected, atol=1e-3)


def test_a_wrong_description_is_never_exported(calibration, tmp_path, monkeypatch):
    correct = Region.portable
    monkeypatch.setattr(Region, "portable", lambda self, x: 1.3 * correct(self, x))
    with pytest.raises(UserError, match="differ from Python"):
        deploy_run(calibration, tmp_path / "out", format="equation", trials=2)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"format": "onx"}, "Did you mean 'onnx'"),
        ({"max_size": "16"}, "one of the units B, kB"),
        ({"max_latency": "0ms"}, "above 0"),
        ({"format": "equation"}, "gives a class"),
        ({"max_size": "1kB", "trials": 2}, r"smallest that was tried takes \d"),
        ({"max_latency": "0.01us", "trials": 1}, r"quickest that was tried takes \d"),
    ],
)
def test_what_cannot_be_done_is_refused(hydra, tmp_path, options, message):
    with pytest.raises(UserError, match=message):
        deploy_run(hydra, tmp_path, **options)


def test_a_missing_library_or_compiler_is_named(hydra, tmp_path, monkeypatch):
    monkeypatch.delitem(sys.modules, "automl_ts.deploy.onnx_writer", raising=False)
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(UserError, match=r"automl-ts\[deploy\]"):
        deploy_run(hydra, tmp_path)
    monkeypatch.setattr(shutil, "which", lambda command: None)
    with pytest.raises(UserError, match="no compiler"):
        deploy_run(hydra, tmp_path, format="c")


def test_only_an_earlier_deployment_is_replaced(calibration, tmp_path):
    deploy_run(calibration, tmp_path)
    deploy_run(calibration, tmp_path, format="equation")
    assert not (tmp_path / "model.onnx").exists()
    (tmp_path / "README.md").write_text("mine")
    with pytest.raises(UserError, match="nothing was written"):
        deploy_run(calibration, tmp_path)
    assert (tmp_path / "README.md").read_text() == "mine"


def test_a_logarithmic_scale_survives_in_an_equation_and_in_a_student(tmp_path):
    X, y = spectra(40, 0)
    start = "prepare(target=log) → chemometric → region → ridge_regressor"
    auto = fitted(AutoRegressor, (X, np.exp(y)), start)
    assert deploy_run(auto, tmp_path, format="equation").reason is None
    _, (_, _, intercept, _), *rows = rows_of(tmp_path / "equation.csv")
    raw, snv = np.float64([row[2:] for row in rows]).T
    total = float(intercept) + X[0] @ raw + (X[0] - X[0].mean()) / X[0].std() @ snv
    formula = re.search('"prediction" = (.*)', (tmp_path / "README.md").read_text("utf-8"))[1]
    by_hand = eval(formula, {"EXP": np.exp, "MIN": min, "sum1": total})
    assert by_hand == pytest.approx(auto.predict(X[:1])[0], rel=1e-3)

    auto = fitted(AutoRegressor, (X, np.exp(y)), f"{start}(kernel=cauchy)")
    assert "distilled" in deploy_run(auto, tmp_path, max_size="8kB", trials=5).recipe
    assert np.abs(np.log(run_onnx(tmp_path, X)["prediction"]) - y).mean() < 0.3


def test_several_targets_share_one_file(tmp_path):
    X, y = spectra(40, 0)
    data = as_dataset(X, np.c_[y, 100 - 3 * y], task="regression")
    auto = fitted(AutoRegressor, [data], "chemometric → region → pls")
    assert len(deploy_run(auto, tmp_path / "onnx").targets) == 2
    outputs = run_onnx(tmp_path / "onnx", X)
    np.testing.assert_allclose(outputs["prediction"], auto.predict(X), atol=1e-3)
    np.testing.assert_allclose(outputs["high"], auto.predict_interval(X)[..., 1], atol=1e-3)
    deploy_run(auto, tmp_path / "equation", format="equation")
    assert rows_of(tmp_path / "equation/equation.csv")[0][2:4] == ["coefficient 1", "coefficient 2"]
    auto = fitted(AutoRegressor, [data], "quantiles → ridge_regressor")
    deployment = deploy_run(auto, tmp_path / "c", format="c", max_size="12kB", trials=3)
    assert deployment.bytes <= 12_000
    assert all("distilled" in choice.recipe for choice in deployment.targets.values())
    first, second = np.float64(rows_of(tmp_path / "c/test_vectors.csv")[1:])[:, 30:32].T
    np.testing.assert_allclose(second, 100 - 3 * first, atol=2)


def test_a_model_of_a_log_comes_with_its_window_step_and_rate(tmp_path):
    state = np.arange(3000) // 150 % 2
    signal = np.sin(np.arange(3000) * (0.3 + state)) + np.random.default_rng(0).normal(0, 0.2, 3000)
    frame = pd.DataFrame({"time": np.arange(3000) / 50, "level": signal, "label": state})
    frame.to_csv(tmp_path / "log.csv", index=False)
    log = read(tmp_path / "log.csv", layout="stream")
    auto = AutoClassifier(recipe="quantiles(depth=1) → ridge", window=32, in_process=True).fit(log)
    deployment = deploy_run(auto, tmp_path / "c", format="c", max_size="8kB", trials=2)
    assert (deployment.log["window"], deployment.log["rate"]) == (32, 50)
    assert deployment.estimate.value > 0.85
    header = (tmp_path / "c/model.h").read_text()
    assert f"#define MODEL_STEP {auto.result_.windowing.step}\n#define MODEL_RATE 50.0" in header


def test_cases_with_gaps_and_unequal_lengths_are_deployed_at_one_length(tmp_path):
    X, y = waves(30, 0)
    cases = [case[:, : 40 - number % 4].copy() for number, case in enumerate(X)]
    cases[3][0, 5] = np.nan
    auto = fitted(AutoClassifier, (cases, y), "prepare(length=pad) → spectrum → flatten → ridge")
    deployment = deploy_run(auto, tmp_path, trials=3)
    assert "differ from Python" in deployment.reason
    X, y = waves(30, 1)
    assert np.mean(auto.classes_[run_onnx(tmp_path, X)["probabilities"].argmax(axis=1)] == y) > 0.8


def test_an_updated_model_is_exported_with_its_update_or_not_at_all(tmp_path):
    auto = fitted(AutoRegressor, spectra(40, 0), "chemometric → region → pls")
    X, y = spectra(12, 1)
    auto.update(X, y + 2)
    assert deploy_run(auto, tmp_path).estimate is None
    assert np.abs(run_onnx(tmp_path, X)["prediction"] - (y + 2)).mean() < 0.5
    with pytest.raises(UserError, match="was updated"):
        deploy_run(auto, tmp_path, max_size="1kB")


@pytest.mark.parametrize(
    "options",
    [{"recipe": "PCA → pls"}, {"trials": 1, "space": Space(head=[("mine", Ridge())])}],
)
def test_a_run_with_plain_estimators_is_measured_and_distilled(options, tmp_path):
    auto = AutoRegressor(in_process=True, **options).fit(*spectra(40, 0))
    assert auto.importance()
    assert "no portable form" in deploy_run(auto, tmp_path, trials=2).reason


def test_a_fault_in_a_portable_form_is_named_and_another_model_is_deployed(monkeypatch, tmp_path):
    auto = fitted(AutoRegressor, spectra(40, 0), "difference → region → pls")
    monkeypatch.setattr(Difference, "portable", lambda self, x: x.cumsum())
    assert "difference raised AttributeError" in deploy_run(auto, tmp_path, trials=2).reason
