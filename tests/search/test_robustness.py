import numpy as np

from automl_ts.data import as_dataset
from automl_ts.launch import fit
from automl_ts.pipeline.fitter import Fitter
from automl_ts.pipeline.perturbations import OF_SPECTRA, at_random
from automl_ts.pipeline.problem import Problem
from automl_ts.plugin.registry import Registry
from automl_ts.run.folder import RunFolder
from automl_ts.run.settings import Settings
from automl_ts.search.robustness import without_fragile
from automl_ts.search.scope import Scope

RAW, SNV = "flatten → ridge", "chemometric → flatten → ridge"


def spectra(*, in_level, cases=80, seed=0):
    """A broad curve, with a faint band in one class; or else with that class a little higher."""
    axis, y = np.linspace(-1, 1, 100), np.arange(cases) % 2
    sign = np.ones(100) if in_level else np.exp(-((axis / 0.2) ** 2))
    noise = np.random.default_rng(seed).normal(0, 0.0005, (cases, 100))
    return np.cos(axis) + 0.01 * y[:, None] * sign + noise, y


def test_a_trial_is_ruled_out_only_by_one_that_is_level_with_the_best():
    noise = np.random.default_rng(0).uniform(0, 0.1, (3, 50))
    clean, perturbed = noise + np.c_[[0, 0, 0.2]], noise + np.c_[[0.8, 0.4, 0.2]]
    losses = without_fragile(clean.mean(axis=1), clean, perturbed, np.full(50, 0.02), np.ones(50))
    assert np.isfinite(losses).tolist() == [False, True, True]


def test_the_model_survives_an_offset_unless_the_level_is_the_class(fit_recipes):
    model = fit_recipes(as_dataset(*spectra(in_level=False)), RAW, SNV).model
    X, y = spectra(in_level=False, seed=1)
    assert [str(recipe) for recipe in model.weights] == [SNV]
    assert np.array_equal(model.predict(X + 0.02), y)
    model = fit_recipes(as_dataset(*spectra(in_level=True)), RAW, SNV).model
    assert np.array_equal(model.predict(spectra(in_level=True, seed=1)[0]), y)


def test_the_perturbed_copies_are_held_out_with_their_cases():
    problem, catalog = Problem.of(as_dataset(*spectra(in_level=False))), Registry().catalog
    fitter, recipe = Fitter(problem, catalog), catalog.recipe("flatten → pls_da")
    found, copies = fitter.validate(recipe), at_random(problem.data, OF_SPECTRA, problem.spreads, 0)
    for fold, (_, rows) in enumerate(problem.splits.folds):
        pipeline = fitter.fit(recipe, fold)
        for outputs, cases in ((found.outputs, problem.data), (found.perturbed, copies)):
            assert np.allclose(
                outputs[rows], pipeline.outputs(cases.take(rows), problem.task), atol=1e-5
            )


def test_the_report_has_the_score_under_each_perturbation(tmp_path):
    settings = Settings(trials=1, scope=Scope(start=(RAW,)), jobs=1, in_process=True)
    result = fit(as_dataset(*spectra(in_level=True)), settings, out=tmp_path)
    scores = result.tolerance.scores
    assert (scores["none"], scores["axis shift of 0.5 points"]) == (1, 1)
    assert scores["offset of 10% of the spread"] < 0.7
    assert "offset of 10% of the spread" in (tmp_path / "report.html").read_text("utf-8")
    stored = RunFolder(tmp_path).result(result.model)
    assert stored.tolerance == result.tolerance
    assert np.array_equal(stored.trials[0].perturbed, result.trials[0].perturbed)
