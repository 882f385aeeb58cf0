"""The marks, from the fit to the table."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from automl_ts import UserError, load, read
from automl_ts.data import as_dataset
from automl_ts.model.novelty.profiles import Invariance
from automl_ts.run.concerns import concerns
from tests.curves import mixtures
from tests.streams.logs import gaits


def classes(cases, seed=0):
    X, amounts = mixtures(cases, seed)
    return X, np.where(amounts > 15, "rich", "lean")


@pytest.fixture(scope="module")
def result(fit_recipes):
    return fit_recipes(as_dataset(*classes(100)))


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_the_marks_come_last_and_survive_the_model_file(fit_recipes, tmp_path, task):
    X, y = classes(60) if task == "classification" else mixtures(60)
    head = "ridge" if task == "classification" else "ridge_regressor"
    model = fit_recipes(as_dataset(X, y, task=task), f"flatten → {head}").model
    model.save(tmp_path / "model.amts")
    new = X[:2] + np.array([[0], [1]])
    table = load(tmp_path / "model.amts").predict_table(new)
    assert table == model.predict_table(new)
    assert list(table)[-3:] == ["novelty", "reason", "status"]
    assert table["novelty"][0] < 1 < table["novelty"][1]
    assert table["reason"] == ["", "a higher baseline"]
    assert table["status"] == ["ok", "unlike_training"]


def test_a_model_without_a_detector_still_has_the_range_rules(result):
    X = classes(3, seed=1)[0] * np.array([[1], [1.5], [100]])
    assert replace(result.model, detector=None).predict_table(X)["novelty"] == [0, 0, 100]


@pytest.mark.parametrize(
    ("views", "ignored"),
    [
        (["chemometric"], Invariance(offset=True, gain=True)),
        (["chemometric(derivative=2, scatter=none)"], Invariance(offset=True, slope=True)),
        (["chemometric(baseline=linear)"], Invariance(True, True, True)),
        (["prepare(normalise=cases)"], Invariance(offset=True, gain=True)),
        (["prepare(normalise=none)"], Invariance()),
    ],
)
def test_only_what_the_model_ignores_goes_unmarked(fit_recipes, views, ignored):
    model = fit_recipes(as_dataset(*classes(60)), *(f"{v} → flatten → ridge" for v in views)).model
    X = classes(20, seed=1)[0]
    assert model.detector.ignored == ignored
    for is_ignored, changed in ((ignored.offset, X + 500), (ignored.gain, X * 100)):
        marks = model.assess(as_dataset(changed)).is_marked
        assert list(marks) == list(model.assess(as_dataset(X)).is_marked | (not is_ignored))


def test_one_branch_that_sees_a_change_is_enough(fit_recipes):
    recipe = "(chemometric → flatten) + (difference → flatten) → ridge"
    detector = fit_recipes(as_dataset(*classes(60)), recipe).model.detector
    assert detector.ignored == Invariance(offset=True)


def test_a_batch_that_differs_is_said_to_wherever_it_is_met(result, notices):
    X, y = classes(40, seed=1)
    assert result.model.evaluate(as_dataset(X, y)).batch == ""
    scores = result.model.evaluate(as_dataset(X + 1, y))
    assert scores.unlike_training == 40
    assert "the estimate does not apply" in scores.batch
    assert "100% have a higher baseline" in scores.batch
    assert scores.batch in concerns(replace(result, test=scores))
    result.model.predict(X + 1)
    assert scores.batch in notices()


def test_replicates_get_one_answer_and_disagreement_is_marked(result):
    X, amounts = mixtures(100)
    lean, rich = X[amounts < 13][0], X[amounts > 17][0]
    new = np.array([rich, lean, rich, lean, rich, rich, rich, rich + 1])
    data = as_dataset(new, groups=list("zbzbbccc"))
    table = result.model.predict_table(data, by="group")
    assert (table["id"], table["cases"]) == (["z", "b", "c"], [2, 3, 3])
    assert table["prediction"] == ["rich", "lean", "rich"]
    assert table["p_rich"][1] == pytest.approx(
        result.model.predict_proba(new[[1, 3, 4]])[:, 1].mean()
    )
    assert table["status"] == ["ok", "replicates_disagree", "unlike_training"]
    assert table["reason"] == ["", "2 of its 3 cases agree", "a higher baseline"]
    with pytest.raises(UserError, match="which cases belong to one sample"):
        result.model.predict_table(new, by="group")


def test_replicates_of_a_number_disagree_beyond_the_interval(fit_recipes):
    X, y = mixtures(60)
    model = fit_recipes(as_dataset(X, y, task="regression"), "flatten → ridge_regressor").model
    low, high = np.argsort(y)[[20, 40]]
    table = model.predict_table(
        as_dataset(X[[low, low, low, high]], groups=[1, 1, 2, 2]), by="group"
    )
    assert table["status"] == ["ok", "replicates_disagree"]
    assert table["prediction"][1] == pytest.approx((y[low] + y[high]) / 2, abs=0.2)


def test_noise_in_a_log_gets_marked_segments_of_its_own(fit_recipes):
    model = fit_recipes(read(gaits(), layout="stream"), "spectrum → flatten → ridge").model
    log = gaits(seed=1).iloc[:1500].copy()
    channels, random = list(model.schema.channels), np.random.default_rng(0)
    log.loc[600:899, channels] = random.permutation(log[channels].to_numpy())[:300]
    by_row = pd.DataFrame(model.predict_table(log, by="row"))
    is_marked = by_row["status"] != "ok"
    assert is_marked[680:820].all()
    assert is_marked.drop(range(500, 1000)).mean() < 0.1
    for segment in pd.DataFrame(model.predict_table(log)).itertuples():
        own = (by_row["id"] == segment.id) & by_row["time"].between(segment.start, segment.end)
        assert set(by_row["status"][own]) == {segment.status}


def test_rounding_is_marked_only_where_the_answers_would_notice(fit_recipes):
    """The curves have next to no noise, so that two decimals are plain to see."""
    random, axis = np.random.default_rng(0), np.linspace(0, 1, 60)
    y, band = np.arange(160) % 2, np.exp(-(((axis - 0.3) / 0.1) ** 2))
    curves = 5 * (1 + np.sin(3 * axis)) * random.normal(1, 0.02, (160, 1))
    curves += random.normal(0, 1e-5, curves.shape)

    def marked(contrast, decimals):
        X = curves + contrast * y[:, None] * band
        model = fit_recipes(as_dataset(X[:100], y[:100], np.arange(100))).model
        return model.assess(as_dataset(X[100:].round(decimals))).is_marked.mean()

    assert marked(1, decimals=2) < 0.1
    assert marked(1, decimals=1) > 0.9
    assert marked(0.002, decimals=2) > 0.9
