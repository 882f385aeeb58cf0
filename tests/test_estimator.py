import inspect
import json
import pickle
import re
import warnings

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from automl_ts import (
    AutoClassifier,
    AutoRegressor,
    NoticeWarning,
    UserError,
    component,
    load,
    resources,
)
from automl_ts.options import Flag, marker_of
from automl_ts.plugin import Spec, hookimpl
from automl_ts.run.settings import Settings
from tests.curves import COPIES_ACROSS_FOLDS, bumps


def quick(**options):
    return AutoClassifier(**{"trials": 1, "in_process": True} | options)


@parametrize_with_checks([quick()], expected_failed_checks=lambda _: COPIES_ACROSS_FOLDS)
def test_it_is_a_scikit_learn_estimator(estimator, check):
    check(estimator)


def test_it_works_in_a_pipeline_under_cross_validation():
    X, y = bumps()
    assert cross_val_score(make_pipeline(StandardScaler(), quick()), X[:, 0], y, cv=3).mean() > 0.9


@pytest.mark.parametrize("names", [["01", "1"], [False, True], [-1, 7], ["x" * 300, "é"]])
def test_labels_come_back_exactly_after_saving_and_pickling(tmp_path, names):
    X, y = bumps(strength=9)
    labels = [names[code] for code in y]
    auto = quick().fit(X, labels)
    auto.save(tmp_path / "model.amts")
    for model in (load(tmp_path / "model.amts"), pickle.loads(pickle.dumps(auto))):
        predicted = model.predict(X).tolist()
        assert predicted == labels
        assert type(predicted[0]) is type(labels[0])


def test_gaps_unequal_lengths_and_channels_at_once():
    X, y = bumps(channels=3, strength=6)
    X[::4, 1, 5:9] = np.nan
    cases = [case[:, : 32 - number % 4] for number, case in enumerate(X)]
    auto = quick(trials=3, only="flatten,scattering").fit(cases, y)
    assert auto.score(cases, y) > 0.9
    longer = np.repeat(X[1], 2, axis=1)
    assert auto.predict([longer]).tolist() == [1]


def test_a_cases_probabilities_do_not_depend_on_its_batch():
    X, y = bumps(strength=1)
    auto = quick(trials=3, only="flatten,scattering").fit(X, y)
    together = auto.predict_proba(X)
    np.testing.assert_allclose(auto.predict_proba(X[7:8]), together[7:8], atol=1e-5)
    assert len(np.unique(together.round(3))) > 10


def test_four_points_and_a_dead_channel_are_enough():
    X, y = bumps(length=4, channels=2)
    X[:, 0, 0] += 5 * y
    X[:, 1] = 3e9
    auto = quick(trials=4, exclude="rocket,hydra,dictionary").fit(X, y)
    assert auto.score(X, y) > 0.9
    assert "needs 11 points" in auto.result_.skipped["shapelets"]
    assert not auto.result_.failures()


def test_columns_are_matched_by_name():
    X, y = bumps()
    frame = pd.DataFrame(X[:, 0], columns=[f"t{i}" for i in range(32)])
    auto = quick().fit(frame, y)
    np.testing.assert_array_equal(
        auto.predict_proba(frame.iloc[:, ::-1]), auto.predict_proba(frame)
    )


def test_a_long_tables_labels_are_matched_by_id_when_scoring():
    X, y = bumps(strength=9)
    ids = np.repeat([f"r{number}" for number in range(30)], 32)
    frame = pd.DataFrame({"recording": ids, "time": np.tile(np.arange(32), 30), "x": X.ravel()})
    labels = pd.Series(y, index=ids[::32])
    assert quick().fit(frame, labels).score(frame, labels.iloc[::-1]) == 1


def test_masked_values_are_gaps():
    X, y = bumps()
    X[::3, 0, 4] = np.nan
    masked = np.ma.masked_equal(np.nan_to_num(X, nan=1e20), 1e20)
    expected = quick().fit(X, y).predict_proba(X)
    np.testing.assert_array_equal(quick().fit(masked, y).predict_proba(masked), expected)


def test_a_continuous_target_is_refused():
    with pytest.raises(ValueError, match="continuous"):
        quick().fit(bumps()[0], np.linspace(0, 1, 30))


def test_a_bad_option_is_refused_when_fitting():
    with pytest.raises(UserError, match="positive number of seconds"):
        AutoClassifier(budget=-1).fit(*bumps())


def test_workers_run_a_local_component_repeatably_and_leave_no_files(tmp_path, monkeypatch):
    class Halves(TransformerMixin, BaseEstimator):
        def fit(self, X, y=None):
            return self

        def transform(self, X):
            return X.reshape(len(X), 2, -1).mean(axis=2)

    monkeypatch.chdir(tmp_path)
    X, y = bumps()
    options = {"only": "halves,identity,difference,ridge,svm", "exclude": "icomp_rfe"}
    plugins = [Spec("halves", "extractor", "The mean of each half", Halves)]
    first, second = (
        AutoClassifier(trials=16, n_jobs=2, plugins=plugins, **options).fit(X, y) for _ in range(2)
    )
    assert first.score(X, y) > 0.9
    assert first.leaderboard_["recipe"].tolist() == second.leaderboard_["recipe"].tolist()
    np.testing.assert_array_equal(first.predict_proba(X), second.predict_proba(X))
    assert len(first.leaderboard_) == 16
    assert not list(tmp_path.iterdir())


def test_options_may_be_numpy_scalars_and_jobs_may_count_back(tmp_path, monkeypatch):
    monkeypatch.setattr(joblib, "cpu_count", lambda: 3)
    options = {"trials": np.int64(1), "n_jobs": np.int32(-2), "cv": np.int64(3)}
    auto = quick(**options, ensemble=np.False_, only="flatten", out=tmp_path).fit(*bumps())
    settings = json.loads((tmp_path / "summary.json").read_bytes())["settings"]
    assert (settings["trials"], settings["jobs"]) == (1, resources.cores(-2))
    assert len(auto.predict(bumps()[0])) == 30


def test_a_frame_gives_its_names_and_index_to_the_estimator_and_to_the_loaded_model(tmp_path):
    X, y = bumps()
    frame = pd.DataFrame(X[:, 0], columns=[f"t{i}" for i in range(32)], index=range(130, 100, -1))
    auto = quick(only="flatten").fit(frame, y)
    auto.save(tmp_path / "model.amts")
    for model in (auto, load(tmp_path / "model.amts")):
        assert (model.n_features_in_, model.classes_.tolist()) == (32, [0, 1])
        assert model.feature_names_in_.tolist() == frame.columns.tolist()
        table = model.predict_frame(frame)
        assert table.index.equals(frame.index)
        np.testing.assert_allclose(table[["p_0", "p_1"]], model.predict_proba(frame), atol=1e-4)
    assert not hasattr(auto.fit(X[:, 0], y), "feature_names_in_")


def test_pandas_output_suits_the_components_and_changes_no_fit():
    X, y = bumps()
    steps = make_pipeline(component("difference"), component("flatten"))
    frame = steps.set_output(transform="pandas").fit_transform(X)
    assert (frame.shape, frame.columns[0]) == ((30, 31), "flatten0")
    plain = quick(only="dwt,flatten,anova").fit(X, y).predict_proba(X)
    with config_context(transform_output="pandas"):
        auto = quick(only="dwt,flatten,anova").fit(X, y)
    with warnings.catch_warnings(action="error"):
        np.testing.assert_allclose(auto.predict_proba(X), plain, atol=1e-5)


def test_a_notice_is_a_warning_at_the_callers_line():
    X, y = bumps()
    auto = quick(only="flatten").fit(X, y)
    with pytest.warns(NoticeWarning) as caught:
        auto.predict(1000 * X)
    assert caught[0].filename == __file__


def test_a_fit_asks_each_plugin_once_and_the_page_describes_its_component(tmp_path, planted):
    calls = []

    class Mine:
        @hookimpl
        def automl_ts_extractors(self):
            calls.append(self)
            return [Spec("mine", "extractor", "All of my points", type(component("flatten")))]

    options = {"trials": 1, "in_process": True, "n_jobs": 1, "only": "mine", "out": tmp_path}
    AutoClassifier(plugins=[Mine()], **options).fit(planted())
    assert len(calls) == 1
    assert "All of my points" in (tmp_path / "report.html").read_text("utf-8")


@pytest.mark.parametrize("kind", [AutoClassifier, AutoRegressor])
def test_every_flag_of_fit_has_a_documented_argument(kind):
    arguments = list(inspect.signature(kind).parameters)
    documented = re.findall(r"^    (\w+): ", inspect.getdoc(kind).partition("Attributes:")[0], re.M)
    assert documented == arguments
    twins = {"seed": "random_state", "jobs": "n_jobs"}
    flags = {twins.get(o.name, o.name) for o in Settings.declared() if marker_of(o, Flag)}
    assert flags <= set(arguments)
