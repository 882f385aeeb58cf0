import numpy as np
import pytest

from automl_ts import AutoClassifier
from automl_ts.data import as_dataset
from automl_ts.pipeline.cases import FoldCases, repeats_for
from automl_ts.pipeline.fitter import Fitter
from automl_ts.pipeline.perturbations import warped
from automl_ts.pipeline.problem import Problem
from automl_ts.pipeline.recipe import Prepare, parse_recipe
from automl_ts.plugin.registry import Registry
from automl_ts.search.scope import Scope
from automl_ts.search.space import Space
from tests.curves import bump_data, bumps, mixtures, scans

CATALOG = Registry().catalog


def test_a_warp_moves_a_cases_channels_together_by_a_small_share_of_its_own_length():
    ramps = as_dataset([np.tile(np.arange(float(n)), (2, 1)) for n in (100, 1000) * 50])
    values = warped(ramps, np.arange(100)[:, None]).values
    np.testing.assert_array_equal(values[:, 0], values[:, 1])
    np.testing.assert_array_equal(np.isnan(values), np.isnan(ramps.values))
    moves = (values - ramps.values)[:, 0] / ramps.lengths[:, None]
    for of_one_length in (moves[::2], moves[1::2]):
        assert 0.01 < np.nanstd(of_one_length) < 0.02
    assert np.nanmin(np.diff(values)) >= 0


def test_a_copy_is_trained_on_only_beside_its_original_and_in_its_group():
    problem = Problem.of(as_dataset(*scans()))
    for number, fold in enumerate(problem.splits.folds):
        cases = FoldCases(problem, Prepare(copies=2), number)
        assert cases.rows.tolist() == [*fold.trained] * 3
        np.testing.assert_array_equal(cases.predicted, fold.held_out)
        np.testing.assert_array_equal(*cases.groups.reshape(3, -1)[[0, 2]])


def test_the_subsamples_of_the_folds_keep_the_class_shares_and_mostly_coincide():
    X, _ = bumps(cases=400)
    problem = Problem.of(as_dataset(X, np.arange(400) % 4 == 0))
    samples = [FoldCases(problem, Prepare(cases=100), fold).rows for fold in range(5)]
    assert [problem.y[rows].sum() for rows in samples] == pytest.approx([25] * 5, abs=1)
    assert len(np.unique(samples)) < 150


def test_uneven_weights_become_repeats_within_one_of_their_shares():
    weights = np.random.default_rng(0).lognormal(size=1000)
    counts = repeats_for(weights)
    assert counts.sum() == 2000
    assert np.abs(counts - 2000 * weights / weights.sum()).max() <= 1


@pytest.mark.parametrize("extractor", ["flatten", "shapelets(count=300)"])
def test_copies_do_not_make_random_labels_predictable(extractor):
    X, y, _ = scans(samples=80, repeats=1)
    problem = Problem.of(as_dataset(X, y))
    recipe = parse_recipe(f"prepare(copies=3) → {extractor} → ridge(kernel=cauchy)", CATALOG)
    assert problem.scorer().score(Fitter(problem, CATALOG).validate(recipe).outputs) < 0.65


def test_only_few_cases_of_classes_are_augmented():
    sets = [bump_data(), bump_data(cases=120), as_dataset(*mixtures()[:2], task="regression")]
    spaces = [Space.of(Scope(), Registry().catalog, Problem.of(data)) for data in sets]
    assert [space.can_augment for space in spaces] == [True, False, False]


def test_the_search_tries_copies_after_the_portfolio():
    auto = AutoClassifier(trials=20, only=["identity", "flatten", "anova", "ridge"], n_jobs=1)
    trials = auto.set_params(in_process=True).fit(*bumps()).result_.trials
    planned = [trial for trial in trials if trial.source == "portfolio"]
    assert not planned[0].recipe.prepare.copies
    assert (planned[-1].recipe.prepare.copies, planned[-1].outcome) == (3, "complete")
