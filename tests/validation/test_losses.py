import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from automl_ts.validation.losses import BootstrapAuc


@pytest.mark.parametrize("classes", [2, 5])
def test_resampled_areas_equal_scikit_learns_despite_ties_and_absent_classes(classes):
    random = np.random.default_rng(0)
    y = random.permutation(np.arange(40) % classes)
    probabilities = random.dirichlet(np.ones(classes), (3, len(y))).round(1)
    counts = random.integers(3, size=len(y)) * (y != 3)
    present = np.unique(y[counts > 0])
    expected = [
        np.mean([roc_auc_score(y == k, trial[:, k], sample_weight=counts) for k in present])
        for trial in probabilities
    ]
    assert BootstrapAuc(probabilities, y)(counts.astype(float)) == pytest.approx(expected)
