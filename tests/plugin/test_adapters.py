import pickle

import cloudpickle
import numpy as np
import optuna
import pytest
from optuna.distributions import FloatDistribution
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.cluster import DBSCAN
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.gaussian_process import GaussianProcessClassifier
from sklearn.gaussian_process.kernels import RBF
from sklearn.linear_model import BayesianRidge, LogisticRegression, RidgeClassifier
from sklearn.metrics import log_loss
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC

from automl_ts import (
    AutoClassifier,
    AutoRegressor,
    Objective,
    RecipeClassifier,
    Space,
    UserError,
    export_run,
    load,
)
from automl_ts.pipeline.recipe import Step
from automl_ts.plugin.adapters import spec_of
from automl_ts.plugin.provenance import provenance_of
from automl_ts.plugin.registry import Registry


class Centre(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        self.mean_ = X.mean(axis=0)
        return self

    def transform(self, X):
        return X - self.mean_


def cases(count=40, seed=0, shift=3.0):
    y = np.arange(count) % 2
    X = np.random.default_rng(seed).normal(size=(count, 2, 8))
    X[:, 1, 2:5] += shift * y[:, None]
    return X, y


def built(estimator, **options):
    return Registry([("mine", estimator)]).catalog.build(Step("mine"), **options)


@pytest.mark.parametrize(
    ("auto", "extractor", "head", "recipe"),
    [
        (AutoClassifier, PCA(3), SVC(C=np.float64(3)), "PCA(n_components=3) → SVC(C=3.0)"),
        (
            AutoClassifier,
            Centre(),
            Pipeline([("a", PCA(4)), ("b", LogisticRegression())]),
            "Centre → Pipeline(steps="
            """"<object [('a', PCA(n_components=4)), ('b', LogisticRegression())]>")""",
        ),
        (AutoRegressor, PCA(3), BayesianRidge(), "PCA(n_components=3) → BayesianRidge"),
    ],
)
def test_plain_estimators_are_searched_saved_and_loaded(auto, extractor, head, recipe, tmp_path):
    X, y = cases()
    y = y if auto is AutoClassifier else X[:, 1, 2:5].mean(axis=1)
    plugins = [extractor, head]
    names = [type(each).__name__ for each in plugins]
    fitted = auto(trials=1, only=names, plugins=plugins, in_process=True, n_jobs=1).fit(X, y)
    assert fitted.leaderboard_["recipe"][0] == recipe
    assert fitted.score(X, y) > 0.9
    fitted.save(tmp_path)
    for copy in (load(tmp_path, plugins), pickle.loads(pickle.dumps(fitted))):
        np.testing.assert_array_equal(copy.predict(X), fitted.predict(X))
    assert not hasattr(extractor, "n_features_in_")


def test_a_transformer_of_tables_gets_the_channels_end_to_end():
    X, _ = cases()
    table = X.reshape(40, 16)
    np.testing.assert_allclose(
        built(PCA(3)).fit(X).transform(X), PCA(3).fit(table).transform(table)
    )


def test_decision_values_become_probabilities_nearly_as_good_as_a_logistic_regressions():
    (X, y), (new, truth) = ((X[:, 1], y) for X, y in (cases(200, 0, 1.5), cases(2000, 1, 1.5)))
    ridge = built(RidgeClassifier(alpha=1e4)).fit(X, y)
    best = log_loss(truth, LogisticRegression().fit(X, y).predict_proba(new))
    assert log_loss(truth, ridge.predict_proba(new)) < best + 0.03
    plain = RidgeClassifier(alpha=1e4).fit(X, y)
    np.testing.assert_array_equal(ridge.predict_proba(new).argmax(axis=1), plain.predict(new))


def test_an_estimator_gets_the_runs_seed_unless_it_has_its_own():
    assert built(RandomForestClassifier(5), seed=7).get_params()["random_state"] == 7
    assert built(RandomForestClassifier(random_state=1), seed=7).random_state == 1


def test_scikit_learns_own_estimators_are_found_by_name():
    catalog = Registry().catalog
    assert catalog.build(Step("LogisticRegression", {"C": 3})).C == 3
    with pytest.raises(UserError, match="no component 'Logistic'"):
        catalog.find("Logistic")


@pytest.mark.parametrize(
    ("plugins", "reason"),
    [([DBSCAN()], "not a classifier, a regressor"), ([SVC(), SVC(C=2)], r"\(name, estimator\)")],
)
def test_what_cannot_be_a_component_is_refused(plugins, reason):
    with pytest.raises(UserError, match=reason):
        Registry(plugins)


def test_a_space_takes_estimators_and_searches_their_parameters():
    space = Space(
        decomposer=[None],
        extractor=PCA(3),
        ranker=[None],
        head=[("logistic", LogisticRegression())],
        params={"logistic.C": FloatDistribution(2, 9)},
    )
    auto = AutoClassifier(trials=3, space=space, in_process=True, n_jobs=1).fit(*cases())
    assert all(2 <= trial.params["logistic.C"] <= 9 for trial in auto.study_.trials)
    assert auto.score(*cases(seed=1)) > 0.9


def test_a_trials_recipe_alone_says_how_its_estimator_was_set(tmp_path):
    def search(C):
        head = LogisticRegression(C=C)
        space = Space(decomposer=[None], extractor="flatten", ranker=[None], head=head, tune=False)
        options = {"space": space, "in_process": True, "n_jobs": 1, "out": tmp_path / "run"}
        return AutoClassifier(trials=1 if C == 1 else 2, **options).fit(*cases())

    search(C=1.0)
    auto = search(C=1e-4)
    (recipe,) = map(str, auto.model_.weights)
    assert recipe.endswith("flatten → LogisticRegression(C=0.0001)")
    X = cases(seed=1)[0]
    np.testing.assert_allclose(
        RecipeClassifier(recipe).fit(*cases()).predict_proba(X), auto.predict_proba(X), atol=1e-6
    )
    export_run(tmp_path / "run", tmp_path / "paper")  # It needs no plugins to know the head.
    assert "C=0.0001" in (tmp_path / "paper" / "methods.txt").read_text("utf-8")


def process(scale):
    return GaussianProcessClassifier(RBF(scale), optimizer=None)


def frozen_first(seed):
    table = cases(seed=seed)[0].reshape(40, -1)
    return Pipeline([("a", FrozenEstimator(PCA(2).fit(table))), ("b", LogisticRegression())])


def space_of(head):
    return Space(decomposer=[None], extractor="flatten", ranker=[None], head=head, tune=False)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (process(3.0001), process(3.0002)),
        (GaussianNB(priors=np.array([0.5, 0.5])), GaussianNB(priors=np.array([0.1, 0.9]))),
        (SVC(kernel=lambda a, b: a @ b.T), SVC(kernel=lambda a, b: 2 * a @ b.T)),
        (frozen_first(1), frozen_first(2)),
    ],
)
def test_a_recipe_runs_only_with_the_object_that_its_trial_had(one, other):
    study = optuna.create_study()
    study.optimize(Objective(*cases(), space=space_of(one)), n_trials=1)
    recipe = study.best_trial.user_attrs["recipe"]
    for same in (one, clone(one), pickle.loads(cloudpickle.dumps(one))):
        RecipeClassifier(recipe, plugins=[same]).fit(*cases())
    with pytest.raises(UserError, match="Pass the estimator with that"):
        RecipeClassifier(recipe, plugins=[other]).fit(*cases())
    with pytest.raises(UserError, match=r"Pass the estimator with that|no component 'Pipeline'"):
        RecipeClassifier(recipe).fit(*cases())


def test_an_adapted_estimator_keeps_its_digest_after_coming_back_from_a_worker():
    spec = spec_of(SVC())
    before = provenance_of([spec])
    pickle.loads(cloudpickle.dumps(spec.load()()))
    assert provenance_of([spec_of(SVC())]) == before


def test_a_resumed_run_does_not_take_one_object_for_another(tmp_path):
    options = {"in_process": True, "n_jobs": 1, "out": tmp_path}
    for count in (1, 2):
        head = Pipeline([("a", PCA(count)), ("b", LogisticRegression())])
        auto = AutoClassifier(trials=count, space=space_of(head), **options).fit(*cases())
    assert [trial.outcome for trial in auto.result_.trials] == ["complete", "complete"]
    pipelines = [member.pipeline for member in auto.model_.members]
    assert {pipeline.head.estimator["a"].n_components for pipeline in pipelines} == {2}
    assert all("PCA(n_components=2)" in str(pipeline.recipe) for pipeline in pipelines)


def test_a_recipe_estimator_takes_estimators_and_their_nested_parameters():
    model = RecipeClassifier("Centre → SVC", plugins=[Centre(), SVC(kernel="linear")])
    fitted = clone(model).set_params(SVC__C=5).fit(*cases())
    assert (fitted.named_steps["SVC"].kernel, fitted.named_steps["SVC"].C) == ("linear", 5)


def test_a_model_of_scikit_learns_own_estimators_needs_no_plugins(tmp_path):
    X, y = cases()
    recipe = "PCA(n_components=3) → RandomForestClassifier(n_estimators=5)"
    for fitted in (
        RecipeClassifier(recipe).fit(X, y),
        AutoClassifier(recipe=recipe, trials=1, in_process=True, n_jobs=1).fit(X, y),
    ):
        fitted.save(tmp_path)
        np.testing.assert_array_equal(load(tmp_path).predict_proba(X), fitted.predict_proba(X))
