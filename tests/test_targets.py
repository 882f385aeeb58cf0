"""Several numeric targets in one run."""

import copy
import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from automl_ts import AutoRegressor, RecipeRegressor, UserError, load, read
from automl_ts.pipeline import fitter
from automl_ts.report import kept

AXIS = np.arange(1100, 1260, 4)
NAMES = ["fat", "water"]


def quick(**options):
    return AutoRegressor(**{"trials": 2, "in_process": True, "n_jobs": 1} | options)


def mixtures(cases, seed=0):
    rng = np.random.default_rng(seed)
    Y = rng.uniform([10, 50], [20, 70], (cases, 2)).round(2)
    bands = np.exp(-0.5 * ((AXIS - np.array([[1140], [1210]])) / 15) ** 2)
    return Y @ bands / 100 + rng.normal(0, 0.001, (cases, len(AXIS))), Y


def sheet(X, Y):
    table = pd.DataFrame(np.hstack([Y, X]).round(5), columns=[*NAMES, *map(str, AXIS)])
    table.insert(0, "sample", [f"S{row}" for row in range(len(X))])
    return table


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """A run on a sheet in which each target has blanks of its own."""
    folder, (X, Y) = tmp_path_factory.mktemp("targets"), mixtures(60)
    Y[:5, 0] = Y[50:, 1] = np.nan
    sheet(X, Y).to_csv(folder / "train.csv", index=False)
    sheet(*mixtures(20, seed=1)).to_csv(folder / "new.csv", index=False)
    return quick(out=folder / "run").fit(read(folder / "train.csv", label="fat,water")), folder


def test_each_target_is_learnt_from_the_cases_that_have_it(run):
    auto, folder = run
    assert [len(result.problem.y) for result in auto.result_.values()] == [55, 50]
    assert auto.predict(folder / "new.csv") == pytest.approx(mixtures(20, seed=1)[1], abs=0.3)
    assert all(estimate.value < 0.15 for estimate in auto.estimate_.values())
    assert set(auto.leaderboard_.target) == set(NAMES)


def test_a_case_is_in_the_same_fold_for_every_target(run):
    problems = [result.problem for result in run[0].result_.values()]
    fat, water = (dict(zip(p.data.ids, p.splits.fold_of(len(p.y)), strict=True)) for p in problems)
    assert len(set(fat.values())) > 1
    assert all(fat[case] == water[case] for case in fat.keys() & water.keys())


def test_one_model_file_gives_one_table_and_each_targets_scores(run):
    auto, folder = run
    model = load(folder / "run")
    table = model.predict_frame(folder / "new.csv")
    answers = [name + end for name in NAMES for end in ("", "_low", "_high")]
    assert list(table) == ["id", *answers, "novelty", "reason", "status"]
    assert table[NAMES].to_numpy() == pytest.approx(auto.predict(folder / "new.csv"))
    assert model.predict_interval(folder / "new.csv")[:, 1, 0] == pytest.approx(table.water_low)
    errors = table.water - mixtures(20, seed=1)[1][:, 1]
    scores = model.evaluate(folder / "new.csv")
    assert scores["water"].rmse == pytest.approx(np.sqrt(np.mean(errors**2)), rel=1e-3)
    assert list(json.loads((folder / "run/summary.json").read_text())["targets"]) == NAMES


def test_a_case_that_is_unusual_for_one_target_is_marked(run):
    X, _ = mixtures(2)
    X[1] += 0.6 * np.exp(-0.5 * ((AXIS - 1210) / 15) ** 2)
    assert run[0].predict_frame(X).status.tolist() == ["ok", "unlike_training"]


def test_the_folder_resumes_and_refuses_other_targets(run):
    auto, folder = run
    again = quick(out=folder / "run").fit(read(folder / "train.csv", label="fat,water"))
    assert again.leaderboard_.seconds.tolist() == auto.leaderboard_.seconds.tolist()
    with pytest.raises(UserError, match="other targets"):
        quick(out=folder / "run").fit(read(folder / "train.csv", label="water,fat"))
    with pytest.raises(UserError, match="several targets"):
        quick(out=folder / "run").fit(read(folder / "new.csv", label="fat", ignore="water"))


def test_targets_share_features_but_nothing_that_saw_the_labels(monkeypatch):
    X, Y = mixtures(40)
    recipe, transformed, transform = "dwt → flatten → anova(keep=3) → pls", [], fitter._transform
    monkeypatch.setattr(fitter, "_transform", lambda s, X: transformed.append(s) or transform(s, X))
    alone = quick(recipe=recipe, trials=1).fit(X, Y[:, 1])
    work = len(transformed)
    both = quick(recipe=recipe, trials=1).fit(X, Y)
    assert len(transformed) == 2 * work
    assert both.predict(X)[:, 1] == pytest.approx(alone.predict(X))


def test_a_recipe_estimator_fits_each_column_and_scores_around_blanks():
    X, Y = mixtures(40)
    Y[3, 0] = np.nan
    model = RecipeRegressor("flatten → pls").fit(X, Y)
    assert model.predict(X)[:, 1] == pytest.approx(
        RecipeRegressor("flatten → pls").fit(X, Y[:, 1]).predict(X)
    )
    assert model.score(X, Y) > 0.99


@pytest.mark.parametrize(
    ("columns", "message"),
    [({"a": range(9), "a_low": range(9)}, "two columns"), ({"a": range(9), "b": 1.0}, "'b'")],
)
def test_targets_that_cannot_work_are_refused(columns, message):
    with pytest.raises(UserError, match=message):
        quick().fit(mixtures(9)[0], pd.DataFrame(columns))


def test_each_target_is_measured_with_its_own_fits(tmp_path):
    X, Y = mixtures(60)
    options = {"recipe": "flatten → pls", "trials": 1}
    both = quick(out=tmp_path / "run", **options).fit(X, Y)
    alone = quick(out=tmp_path / "alone", **options).fit(X, Y[:, 1])
    _, second = both.result_.values()
    assert second.tolerance.scores["none"] == pytest.approx(alone.estimate_.value, rel=0.5)
    for result in both.result_.values():
        assert max(result.learning_curve.scores) < 0.5


def test_a_channel_that_gives_one_target_away_is_left_out_for_all():
    X, Y = mixtures(40)
    X = np.stack([X, np.repeat(Y[:, :1], len(AXIS), axis=1)], axis=1)
    with pytest.warns(UserWarning, match="Left out of the signal"):
        auto = quick(recipe="flatten → pls", trials=1).fit(X, Y)
    assert auto.predict(X) == pytest.approx(Y, abs=0.3)


def test_a_dataset_is_put_on_the_models_axis_before_an_update(run):
    auto, new = copy.copy(run[0]), sheet(*mixtures(20, seed=1))
    backwards = read(new, label="fat,water")
    backwards = replace(backwards, values=backwards.values[..., ::-1], axis=backwards.axis[::-1])
    assert auto.update(backwards).predict(new) == pytest.approx(new[NAMES].to_numpy(), abs=0.3)


def test_the_kept_variables_of_one_target_do_not_pass_for_those_of_all(run):
    with pytest.raises(UserError, match="several targets"):
        kept(run[0])
