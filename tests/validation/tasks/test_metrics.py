import numpy as np
import pytest
from sklearn import metrics

from automl_ts.validation import Scorer

random = np.random.default_rng(0)
Y = random.choice(3, 60, p=[0.6, 0.3, 0.1])
P = random.dirichlet(np.ones(3), 60)
COUNTS = random.integers(0, 3, 60).astype(float)
PEERS = {
    "accuracy": lambda **w: metrics.accuracy_score(Y, P.argmax(1), **w),
    "balanced_accuracy": lambda **w: metrics.balanced_accuracy_score(Y, P.argmax(1), **w),
    "f1_macro": lambda **w: metrics.f1_score(Y, P.argmax(1), average="macro", **w),
    "roc_auc": lambda **w: metrics.roc_auc_score(Y, P, multi_class="ovr", **w),
    "log_loss": lambda **w: metrics.log_loss(Y, P, **w),
}


@pytest.mark.parametrize("metric", PEERS)
@pytest.mark.parametrize("counts", [None, COUNTS])
def test_scores_equal_scikit_learns(metric, counts):
    assert Scorer.of_classes(metric, Y).score(P, counts) == pytest.approx(
        PEERS[metric](sample_weight=counts)
    )


def test_brier_score_weighs_classes_alike_under_a_balanced_metric():
    y, always_first = np.array([0, 0, 0, 1]), np.tile([1.0, 0.0], (4, 1))
    assert Scorer.of_classes("accuracy", y).loss(always_first) == pytest.approx(0.5)
    assert Scorer.of_classes("balanced_accuracy", y).loss(always_first) == pytest.approx(1.0)


def test_chance_is_the_best_constant_guess():
    y = np.array([0, 1, 1, 1])
    assert Scorer.of_classes("accuracy", y).chance() == 0.75
    assert (
        Scorer.of_classes("balanced_accuracy", y).chance()
        == Scorer.of_classes("roc_auc", y).chance()
        == 0.5
    )
