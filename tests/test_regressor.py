"""Regression from end to end, through the Python front door."""

import numpy as np
import pandas as pd
import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from automl_ts import (
    AutoClassifier,
    AutoRegressor,
    ConcernWarning,
    RecipeRegressor,
    UserError,
    load,
    read,
)
from automl_ts.data import as_dataset
from automl_ts.run.result import held_out_outputs
from automl_ts.search.selection import BLENDINGS
from tests.curves import COPIES_ACROSS_FOLDS, mixtures


def quick(**options):
    return AutoRegressor(**{"trials": 1, "in_process": True} | options)


@parametrize_with_checks([quick()], expected_failed_checks=lambda _: COPIES_ACROSS_FOLDS)
def test_it_is_a_scikit_learn_estimator(estimator, check):
    check(estimator)


@pytest.fixture(scope="module")
def fitted():
    return quick(trials=12).fit(*mixtures(80))


def test_the_estimate_and_the_intervals_hold_on_new_cases(fitted, tmp_path):
    fitted.save(tmp_path / "model.amts")
    model, (X, y) = load(tmp_path / "model.amts"), mixtures(500, seed=1)
    scores, (low, high) = model.evaluate(as_dataset(X, y)), model.predict_interval(X).T
    assert fitted.estimate_.low < scores.rmse < fitted.estimate_.high < 0.2
    assert 0.9 < scores.coverage == np.mean((low <= y) & (y <= high)) < 1
    assert "predicting the mean gives 2." in fitted.estimate_.verdict()


def test_units_change_nothing(fitted):
    X, y = mixtures(80)
    other = quick(trials=12).fit(X, 1e-7 * y + 3e-5)
    assert other.model_.weights == pytest.approx(fitted.model_.weights)
    assert other.predict_interval(X) == pytest.approx(1e-7 * fitted.predict_interval(X) + 3e-5)
    assert other.estimate_.value == pytest.approx(1e-7 * fitted.estimate_.value)


def test_members_differ_and_weigh_as_their_precision(fitted):
    members = fitted.leaderboard_.query("weight > 0")
    assert 1 < len(members) <= BLENDINGS["regression"].members
    assert members["loss"].pct_change().min() > 1e-5
    assert (members["weight"] * members["loss"]).std() < 1e-9


def test_it_extrapolates_from_a_file_sorted_by_its_target():
    X, y = mixtures(90)
    X, y = X[np.argsort(y)], np.sort(y)
    auto = quick(trials=12).fit(X[:60], y[:60])
    for _, held_out in auto.result_.problem.splits.folds:
        assert np.ptp(y[held_out]) > 0.7 * np.ptp(y[:60])
    assert np.abs(auto.predict(X[60:]) - y[60:]).mean() < 0.3


@pytest.mark.parametrize("metric", ["rmse", "mae"])
def test_random_targets_claim_nothing(metric):
    y = np.random.default_rng(2).exponential(size=40)
    auto = quick(trials=12, metric=metric).fit(mixtures()[0], y)
    assert not auto.estimate_.beats_chance


def test_replicates_stay_together():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(20), 3)
    X = rng.normal(size=(20, 40))[groups] + rng.normal(0, 0.01, (60, 40))
    result = quick().fit(X, rng.normal(size=20)[groups], groups).result_
    assert np.std(held_out_outputs(result)[:, 0] - result.problem.y) > 0.8


def test_the_other_tasks_names_are_refused_with_advice(fitted):
    X, y = mixtures()
    with pytest.raises(UserError, match=r"ridge does not serve\. The regressors that do are .*pls"):
        quick(only="ridge").fit(X, y)
    with pytest.raises(UserError, match="regression metric"):
        quick(metric="accuracy").fit(X, y)
    with pytest.raises(UserError, match="Use AutoRegressor"):
        AutoClassifier(trials=1).fit(as_dataset(X, y))
    with pytest.raises(UserError, match="predicts a number"):
        fitted.model_.predict_proba(X)


def test_a_word_among_the_targets_stops_scoring_but_not_predicting(tmp_path):
    fat = np.linspace(10, 20, 30).round(2)
    sheet = pd.DataFrame(np.outer(fat, np.hanning(18)[1:-1]), columns=range(900, 916))
    sheet["fat"] = fat
    model = AutoRegressor(trials=1, in_process=True).fit(read(sheet)).model_
    new = sheet.assign(fat=["n.d.", *map(str, fat[1:])])
    new.to_csv(tmp_path / "new.csv", index=False)
    np.savez(tmp_path / "new.npz", X=sheet.iloc[:, :16], y=np.array(new["fat"], dtype=str))
    for source in (new, tmp_path / "new.csv", tmp_path / "new.npz"):
        assert model.predict_table(source)["prediction"] == pytest.approx(fat, abs=0.1)
        with pytest.raises(UserError, match=r"n\.d\."):
            model.evaluate(source)


@pytest.fixture(scope="module")
def wide_ranging():
    """Concentrations of 1 to 1,000, to which the signal responds logarithmically."""
    rng = np.random.default_rng(0)
    level = rng.uniform(0, 3, 500)
    return np.outer(level, np.hanning(24)) + rng.normal(0, 0.03, (500, 24)), 10**level


def test_validation_chooses_a_logarithm_where_the_signal_follows_it(wide_ranging, tmp_path):
    X, y = wide_ranging
    AutoRegressor(trials=4, in_process=True, n_jobs=1).fit(X[:100], y[:100]).save(tmp_path)
    predicted, (low, high) = (
        load(tmp_path).predict(X[100:]),
        load(tmp_path).predict_interval(X[100:]).T,
    )
    assert np.median(np.abs(predicted / y[100:] - 1)) < 0.05
    assert predicted.min() > 0
    assert np.mean(((low <= y[100:]) & (y[100:] <= high))[y[100:] > 500]) >= 0.8


def test_validation_keeps_the_linear_scale_where_the_signal_follows_that(wide_ranging):
    X, y = wide_ranging
    auto = AutoRegressor(trials=4, in_process=True, n_jobs=1).fit(X[:100], np.log10(y[:100]) * 100)
    assert auto.leaderboard_.recipe.str.contains("target='log'").any()
    assert {recipe.prepare.target for recipe in auto.model_.weights} == {"linear"}


def test_a_logarithmic_recipe_is_that_of_the_logarithm_taken_by_hand(wide_ranging):
    X, y = wide_ranging
    recipe = RecipeRegressor("prepare(target=log) → flatten → ridge_regressor")
    by_hand = RecipeRegressor("flatten → ridge_regressor").fit(X, np.log(y)).predict(X)
    assert recipe.fit(X, y).predict(X) == pytest.approx(np.exp(by_hand), rel=1e-4)
    assert recipe.fit(X, np.where(y < 2, 0, y)).score(X, y) > 0.9
    with pytest.raises(UserError, match="from 0 upward"):
        recipe.fit(X, y - 10)


@pytest.mark.parametrize("effect", [0.5, 0.0])
def test_the_search_weighs_the_covariates_by_what_they_tell(effect):
    X, y = mixtures(cases=90)
    heat = np.random.default_rng(1).normal(20, 5, (90, 1))
    y = y + effect * heat[:, 0]
    auto = AutoRegressor(trials=10, in_process=True).fit(X[:60], y[:60], covariates=heat[:60])
    assert {trial.recipe.covariates for trial in auto.result_.trials} == {0, 0.3, 1, 3}
    assert all(recipe.covariates for recipe in auto.model_.weights) or not effect
    assert np.std(auto.predict(X[60:], covariates=heat[60:]) - y[60:]) < 0.08


def test_covariates_that_a_named_recipe_ignores_are_a_concern():
    X, y = mixtures()
    with pytest.warns(ConcernWarning, match="uses no covariates"):
        AutoRegressor(recipe="flatten → pls", in_process=True).fit(X, y, covariates={"age": -y})


@pytest.mark.parametrize("cases", [16, 60])
def test_a_case_of_no_weight_is_in_neither_the_estimate_nor_the_intervals(cases):
    X, y = mixtures(cases)
    weights = np.arange(cases) % 2
    auto = AutoRegressor(recipe="region → pls", in_process=True)
    auto.fit(X, np.where(weights, y, y[::-1]), sample_weight=weights)
    assert auto.estimate_.value < 1
    assert np.ptp(auto.predict_interval(X), axis=1).max() < 3
