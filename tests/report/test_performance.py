from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import linregress
from sklearn.metrics import confusion_matrix, precision_recall_fscore_support

from automl_ts.data import as_dataset
from automl_ts.report.performance import HeldOut, HeldOutClasses, charts_of_test_set
from automl_ts.run.testing import with_test_scores
from tests.curves import bump_data, mixtures


@pytest.fixture(scope="module")
def result(fit_recipes):
    return fit_recipes(bump_data(cases=90, classes=3))


def test_scores_match_scikit_learn(result):
    probabilities, y = np.random.default_rng(0).dirichlet(np.ones(3), 90), result.problem.y
    held_out, predicted = HeldOutClasses(result, probabilities), probabilities.argmax(1)
    np.testing.assert_array_equal(held_out.confusion, confusion_matrix(y, predicted))
    scores = [
        (s["precision"], s["recall"], s["f1"], s["cases"]) for s in held_out.class_scores().values()
    ]
    np.testing.assert_allclose(np.transpose(scores), precision_recall_fscore_support(y, predicted))


def test_calibration_does_not_split_equal_confidences(result):
    probabilities = np.repeat([[0.6, 0.2, 0.2], [0.9, 0.05, 0.05]], 45, axis=0)
    dots = HeldOutClasses(result, probabilities).calibration().lines[-1]
    assert (*dots.x, *dots.y) == pytest.approx((0.6, 0.9, 1 / 3, 1 / 3))


def test_a_swapped_label_is_the_first_suspect(planted, fit_recipes):
    result = fit_recipes(replace(planted(), ids=np.array([f"S{n // 2}" for n in range(60)])))
    outputs = HeldOut.of(result).outputs.copy()
    outputs[7] = outputs[7, ::-1]
    first = HeldOutClasses(result, outputs).suspects()[0]
    assert (first["case"], first["replicate"]) == ("S3", 2)
    assert (first["truth"], first["prediction"]) == ("bump", "flat")


def test_the_test_set_is_plotted_with_its_outlier_named_and_has_sep_and_slope(fit_recipes):
    data = as_dataset(*mixtures(), task="regression")
    X, y = mixtures(30, seed=1)
    y[4] += 2
    test = replace(as_dataset(X, y, task="regression"), ids=np.array([f"T{n}" for n in range(30)]))
    result = with_test_scores(fit_recipes(data, "flatten → pls"), data, test)
    predicted, (agreement, residuals) = result.model.predict(X), charts_of_test_set(result)
    assert agreement.annotations()[0][:3] == (y[4], pytest.approx(predicted[4]), "T4")
    assert sum(len(line.names) for line in residuals.lines) == 30
    assert result.test.sep == pytest.approx(np.std(predicted - y, ddof=1))
    assert result.test.slope == pytest.approx(linregress(predicted, y).slope)


def test_large_errors_are_not_outliers_where_all_errors_are_large(fit_recipes):
    X, amounts = mixtures(200)
    y = 10 ** (0.3 * (amounts - 10) + np.random.default_rng(0).normal(0, 0.03, 200))
    data = as_dataset(X, y, task="regression")
    held_out = HeldOut.of(fit_recipes(data, "prepare(target=log) → flatten → pls"))
    errors = abs(held_out.predictions - held_out.truth)
    assert np.sum(errors > 3.5 * 1.4826 * np.median(errors)) > 20
    assert len(held_out.suspects()) <= 2
