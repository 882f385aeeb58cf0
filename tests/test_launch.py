import csv
import json
import re

import numpy as np
import optuna
import pytest
from sklearn.metrics import roc_auc_score

from automl_ts import UserError, load
from automl_ts.data import as_dataset
from automl_ts.launch import fit
from automl_ts.nn import weights_of
from automl_ts.plugin import Int, Spec, hookimpl
from automl_ts.plugin.registry import Registry
from automl_ts.run.concerns import concerns
from automl_ts.run.settings import Settings
from automl_ts.search.plan import read_portfolio
from automl_ts.search.pool import Costs
from automl_ts.search.scope import Scope
from tests.curves import bump_data, bumps

QUICK = Scope(only=("flatten", "scattering", "ridge", "svm"), exclude=("lifting",))
SAMPLED = Scope(only=("identity", "flatten", "anova", "ridge", "svm"), portfolio=False)
EXTRA = Spec("extra", "extractor", "", Registry().catalog["flatten"].target)


def quick(trials=3, scope=QUICK, **options):
    return Settings(trials=trials, scope=scope, in_process=True, **options)


def recipes(result):
    return [str(trial.recipe) for trial in result.trials]


def test_the_test_scores_include_the_runs_own_metric(tmp_path):
    X, y = np.random.default_rng(0).normal(size=(80, 20)), np.arange(80) % 2
    train, test = as_dataset(X[:40], y[:40]), as_dataset(X[40:], y[40:])
    result = fit(train, quick(1, metric="roc_auc"), out=tmp_path, test=test)
    expected = roc_auc_score(y[40:], result.model.predict_proba(test)[:, 1])
    assert f"roc_auc {expected:.4f}, accuracy" in str(result.test)
    stored = json.loads((tmp_path / "summary.json").read_text())["test"]
    assert stored["own_metric"] == {"roc_auc": pytest.approx(expected)}


def test_a_run_folder_holds_all_that_is_promised(tmp_path):
    test = bump_data(seed=1)
    result = fit(bump_data(), quick(), out=tmp_path, test=test)
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert summary["trials"]["complete"] == 3
    assert summary["test"]["accuracy"] > 0.9
    assert sum(member["weight"] for member in summary["members"]) == pytest.approx(1)
    assert len(list(csv.DictReader((tmp_path / "leaderboard.csv").open()))) == 3
    assert "<html" in (tmp_path / "report.html").read_text()
    study = optuna.load_study(study_name=None, storage=f"sqlite:///{tmp_path}/study.db")
    assert [trial.value for trial in study.trials] == [trial.loss for trial in result.trials]
    loaded = load(tmp_path).predict_proba(test)
    np.testing.assert_array_equal(loaded, result.model.predict_proba(test))


def test_test_data_influences_nothing():
    with_test, without = (fit(bump_data(), quick(), test=t) for t in (bump_data(seed=1), None))
    new = bump_data(seed=2)
    np.testing.assert_array_equal(
        with_test.model.predict_proba(new), without.model.predict_proba(new)
    )


def test_a_resumed_run_equals_an_unbroken_one(tmp_path):
    fit(bump_data(), quick(4, SAMPLED), out=tmp_path)
    resumed = fit(bump_data(), quick(8, SAMPLED), out=tmp_path)
    assert recipes(resumed) == recipes(fit(bump_data(), quick(8, SAMPLED)))
    assert len(set(recipes(resumed))) == 8


def test_history_survives_adding_and_removing_a_plugin(tmp_path):
    scope = Scope(
        only=("identity", "ridge"), exclude=("rocket", "hydra", "shapelets", "dictionary")
    )
    first = fit(bump_data(), quick(2, scope), out=tmp_path)
    wider = Scope(scope.only, scope.exclude, start=("identity → extra → ridge",))
    second = fit(bump_data(), quick(3, wider), out=tmp_path, plugins=[EXTRA])
    third = fit(bump_data(), quick(4, scope), out=tmp_path)
    assert recipes(third)[:3] == recipes(second) == [*recipes(first), "identity → extra → ridge"]
    assert "extra" not in third.model.plugins


@pytest.mark.parametrize(
    ("data", "options", "difference"),
    [(bump_data(seed=1), {}, "data"), (bump_data(), {"metric": "log_loss"}, "metric")],
)
def test_another_run_is_refused_and_changes_nothing(tmp_path, data, options, difference):
    fit(bump_data(), quick(1), out=tmp_path)
    before = (tmp_path / "model.amts").read_bytes()
    with pytest.raises(UserError, match=f"differs from this one in its {difference}"):
        fit(data, quick(1, **options), out=tmp_path)
    assert (tmp_path / "model.amts").read_bytes() == before


def test_a_component_that_was_mended_is_tried_again(tmp_path):
    scope = Scope(only=("mine", "ridge", "identity"), sample=False)
    broken, mended = (Spec("mine", "extractor", "", t) for t in ("nowhere:Nothing", EXTRA.target))
    with pytest.raises(UserError, match="nowhere"):
        fit(bump_data(), quick(20, scope), out=tmp_path, plugins=[broken])
    result = fit(bump_data(), quick(20, scope), out=tmp_path, plugins=[mended])
    assert "mine" in result.model.plugins


def test_a_spent_run_does_not_swap_its_model_for_a_hasty_one(tmp_path):
    fit(bump_data(), quick(1), out=tmp_path)
    settings = Settings(budget=1e-3, scope=Scope(only=("pls_da",)), in_process=True)
    with pytest.raises(UserError, match="Give a larger --budget"):
        fit(bump_data(), settings, out=tmp_path)
    assert "pls_da" not in load(tmp_path).plugins


def test_a_member_that_is_now_out_of_scope_does_not_count_as_a_model(tmp_path, monkeypatch):
    fit(bump_data(), quick(1), out=tmp_path)
    # Such a refit is started only for want of any model.
    monkeypatch.setattr(Costs, "refitting", lambda *_: 1e6)
    settings = Settings(budget=3600, trials=2, scope=Scope(only=("pls_da",)), in_process=True)
    assert "pls_da" in fit(bump_data(), settings, out=tmp_path).model.plugins


def test_a_folder_with_other_files_is_refused(tmp_path):
    (tmp_path / "summary.json").write_text("mine")
    with pytest.raises(UserError, match="holds other files"):
        fit(bump_data(), quick(1), out=tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["summary.json"]


def test_the_cognition_protocol_prefers_fewer_variables_among_the_most_accurate():
    params = {"anova": {"keep": Int(1, 6)}, "prepare": {"normalise": "none"}}
    scope = Scope(
        ("identity", "flatten", "anova", "svm"), params=params, sampler="grid", tune=False
    )
    result = fit(bump_data(cases=60), quick(8, scope, ensemble=False), cognition=0.2)
    best = max(trial.score for trial in result.trials)
    fewest = min(trial.variables for trial in result.trials if trial.score == best)
    assert [member.pipeline.variables for member in result.model.members] == [fewest]


def test_one_case_per_class_gives_a_model_and_no_estimate():
    result = fit(bump_data(cases=4, classes=4, strength=9), quick())
    assert result.estimate is None
    assert result.model.evaluate(bump_data(classes=4, strength=9, seed=1)).accuracy > 0.9


def test_a_class_with_one_case_is_predictable_and_said_to_be_unscored():
    X, y = bumps(classes=3, strength=9)
    kept = (y < 2) | (np.arange(30) == 2)
    result = fit(as_dataset(X[kept], y[kept]), quick())
    assert result.unscored_classes() == ["2"]
    assert result.model.predict(X[[2]]).tolist() == [2]


def test_replicates_with_random_labels_score_as_chance():
    random = np.random.default_rng(0)
    X = np.repeat(random.normal(size=(30, 32)), 3, axis=0) + 0.05 * random.normal(size=(90, 32))
    y, samples = np.repeat(np.arange(30) % 2, 3), np.repeat(np.arange(30), 3)
    assert fit(as_dataset(X, y), quick()).estimate.covers_chance
    grouped = fit(as_dataset(X, y, samples), quick()).estimate
    assert grouped.low <= grouped.chance <= grouped.high


def test_a_balanced_metric_finds_more_of_a_rare_class():
    X, y = bumps(cases=400, strength=0.5)
    kept = (y == 0) | (np.arange(400) < 40)
    test = bump_data(cases=400, strength=0.5, seed=1)
    plain, balanced = (
        fit(as_dataset(X[kept], y[kept]), quick(1, metric=metric), test=test).test.balanced_accuracy
        for metric in ("accuracy", "balanced_accuracy")
    )
    assert balanced > plain + 0.03


def test_a_component_that_cannot_be_saved_gives_way_to_the_next(tmp_path):
    class Hoarder(Registry().catalog["ridge"].load()):
        def fit(self, X, y):
            self.helper_ = lambda: None
            return super().fit(X, y)

    plugins = [Spec("hoarder", "classifier", "", Hoarder)]
    scope = Scope(start=("flatten → hoarder", "flatten → ridge"))
    result = fit(bump_data(), quick(2, scope), out=tmp_path, plugins=plugins)
    assert "cannot be saved" in result.refit_errors["flatten → hoarder"]
    assert re.match("The model lacks 1 recipe .* hoarder cannot be saved", concerns(result)[0])
    assert set(load(tmp_path).plugins) == {"flatten", "ridge"}


def test_observers_hear_the_whole_run():
    heard = []

    class Observer:
        @hookimpl
        def automl_ts_run_started(self, progress):
            heard.append(("started", len(progress.trials)))

        @hookimpl
        def automl_ts_trial_finished(self, trial):
            heard.append(("trial", trial.number))

        @hookimpl
        def automl_ts_run_finished(self, progress):
            heard.append(("finished", len(progress.trials)))

    fit(bump_data(), quick(2), plugins=[Observer()])
    assert heard == [("started", 0), ("trial", 0), ("trial", 1), ("finished", 2)]


def test_the_whole_default_portfolio_runs_on_real_workers(tmp_path):
    portfolio, test = read_portfolio(Registry()), bump_data(length=48, seed=1)
    settings = Settings(trials=100, scope=Scope(sample=False), jobs=2)
    result = fit(bump_data(length=48), settings, out=tmp_path, test=test)
    assert not result.failures()
    tried = {(t.recipe.branches, t.recipe.ranker, t.recipe.head) for t in result.trials}
    catalog = Registry().catalog
    classifying = [r for r in portfolio if catalog[r.head.name].kind == "classifier"]
    assert all((r.branches, r.ranker, r.head) in tried for r in classifying)
    assert result.test.accuracy > 0.9
    loaded = load(tmp_path).predict_proba(test)
    np.testing.assert_allclose(loaded, result.model.predict_proba(test), atol=1e-6)


def test_lifting_is_trained_with_the_network_that_follows_it(monkeypatch):
    lifting = Registry().catalog["lifting"].load()
    first_weights, build = [], lifting.build_module

    def remembering(self, channels, length):
        module = build(self, channels, length)
        first_weights.append(weights_of(module))
        return module

    monkeypatch.setattr(lifting, "build_module", remembering)
    monkeypatch.setattr(lifting, "fit", None)  # It must not be trained by itself.
    recipe = "lifting(channels=4) → fcn(width=0.1, epochs=10)"
    settings = quick(1, Scope(start=(recipe,)), device="cpu")
    result = fit(bump_data(), settings, test=bump_data(seed=1))
    (stage,) = result.model.members[0].pipeline.branches[0].decomposers
    trained = stage.estimator.weights_
    for first in first_weights:
        assert max(np.abs(trained[k] - first[k]).max() for k in first if "weight" in k) > 0
    assert result.test.accuracy > 0.8
