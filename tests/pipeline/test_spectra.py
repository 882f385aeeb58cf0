import numpy as np
import pytest

from automl_ts.data import as_dataset
from automl_ts.pipeline.spectra import are_spectra
from tests.curves import mixtures

SPECTRA = mixtures()[0]
WALKS = np.random.default_rng(0).normal(size=(40, 60)).cumsum(axis=1)


@pytest.mark.parametrize(
    ("X", "expected"),
    [
        (SPECTRA, True),
        (np.where(WALKS > 9, np.nan, 1e-9 * np.gradient(SPECTRA, axis=1)), True),
        (WALKS, False),
        (np.ones((5, 9)), False),
        (np.stack([SPECTRA, SPECTRA], axis=1), False),
        ([case[: 50 + number % 2] for number, case in enumerate(SPECTRA)], False),
    ],
    ids=["spectra", "derivatives with gaps", "walks", "flat", "two channels", "unequal"],
)
def test_spectra_are_single_curves_of_one_shape(X, expected):
    assert are_spectra(as_dataset(X)) is expected
