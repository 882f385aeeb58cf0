import numpy as np

from automl_ts import load
from automl_ts.model import Model
from automl_ts.pipeline.fitter import Fitter
from automl_ts.pipeline.problem import Problem
from automl_ts.pipeline.recipe import parse_recipe
from automl_ts.plugin import Spec
from automl_ts.plugin.bases import SeriesTransformer
from automl_ts.plugin.registry import Registry
from tests.curves import bump_data


class RandomFilters(SeriesTransformer):
    def learn(self, X, y, context):
        self.filters_ = np.random.default_rng().normal(size=(X.shape[2], 20))

    def apply(self, X):
        return X[:, 0] @ self.filters_


PLUGINS = [Spec("unseeded", "extractor", "", RandomFilters, shareable=True)]
CATALOG = Registry(PLUGINS).catalog
PROBLEM, NEW = Problem.of(bump_data()), bump_data(seed=1)


def on_two_workers(branch):
    """Two members with the same branch, each from its own fitter, and their model."""
    pipelines = [
        Fitter(PROBLEM, CATALOG).fit(parse_recipe(f"{branch} → {head}", CATALOG), threads=threads)
        for threads, head in enumerate(["ridge", "pls_da"], 1)
    ]
    return pipelines, Model.assemble(dict.fromkeys(pipelines, 0.5), PROBLEM, CATALOG)


def test_each_member_keeps_its_own_random_filters(tmp_path):
    pipelines, model = on_two_workers("unseeded")
    alone = np.mean([pipeline.outputs(NEW, PROBLEM.task) for pipeline in pipelines], axis=0)
    model.save(tmp_path)
    for each in (model, load(tmp_path, PLUGINS)):
        np.testing.assert_allclose(each.predict_proba(NEW), alone)


def test_stages_with_the_same_state_are_one():
    _, model = on_two_workers("dwt → quantiles")
    first, second = (member.pipeline.branches[0].stages for member in model.members)
    assert first == second


def test_a_ranking_is_not_reused_for_features_that_were_drawn_again():
    # The cache holds a ranking, but is too small for the features.
    fitter, recipe = Fitter(PROBLEM, CATALOG, cache_bytes=1000), "unseeded → anova(keep=2) → ridge"
    for _ in range(2):
        pipeline = fitter.fit(parse_recipe(recipe, CATALOG))
        features = pipeline.branches[0].transform(PROBLEM.data, {})
        expected = CATALOG.build(pipeline.recipe.ranker).fit(features, PROBLEM.y).ranking_
        np.testing.assert_array_equal(pipeline.ranker.estimator.ranking_, expected)
