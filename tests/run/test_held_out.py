import numpy as np
import pytest
from sklearn.metrics import confusion_matrix, precision_recall_fscore_support

from automl_ts.run.held_out import HeldOut


def test_scores_match_scikit_learn():
    random = np.random.default_rng(0)
    y, probabilities = random.integers(3, size=90), random.dirichlet(np.ones(3), 90)
    held_out, predicted = (
        HeldOut(list("abc"), [""] * 90, np.arange(90), y, probabilities),
        probabilities.argmax(1),
    )
    np.testing.assert_array_equal(held_out.confusion, confusion_matrix(y, predicted))
    scores = [
        (s["precision"], s["recall"], s["f1"], s["cases"]) for s in held_out.class_scores().values()
    ]
    np.testing.assert_allclose(np.transpose(scores), precision_recall_fscore_support(y, predicted))


def test_calibration_does_not_split_equal_confidences():
    probabilities = np.repeat([[0.6, 0.4], [0.9, 0.1]], 40, axis=0)
    y = np.repeat([0, 1, 0, 1], [20, 20, 30, 10])
    confidence, right = HeldOut(
        list("ab"), [""] * 80, np.arange(80), y, probabilities
    ).calibration()
    assert (*confidence, *right) == pytest.approx((0.6, 0.9, 0.5, 0.75))


def test_a_swapped_label_is_the_first_suspect(planted, fit_recipes):
    data = planted()
    data.labels[7] = "flat"
    first = HeldOut.of(fit_recipes(data)).suspects(3)[0]
    assert first.number == 8
    assert (first.case, first.label, first.predicted) == (data.ids[7], "flat", "bump")
