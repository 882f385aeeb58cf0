import numpy as np
import pytest

from automl_ts.data import as_dataset
from automl_ts.pipeline.prepare import Preparer, are_spectra, useful_preparations
from automl_ts.pipeline.recipe import Prepare
from tests.curves import mixtures

UNEQUAL = as_dataset([np.array([1.0, np.nan, 3, 4, 5]), np.array([2.0, 4, 6])])


def in_units(preparer, data):
    return (preparer.transform(data) * preparer.spread_)[:, 0]


def test_gaps_are_interpolated_and_short_cases_stretched():
    preparer = Preparer(normalise="none").fit(UNEQUAL)
    np.testing.assert_allclose(in_units(preparer, UNEQUAL), [range(1, 6), range(2, 7)], rtol=1e-6)


def test_padding_keeps_positions_and_squeezes_what_is_too_long():
    preparer = Preparer("pad", "none").fit(UNEQUAL)
    new = as_dataset([np.array([2.0, 4, 6]), np.arange(9.0)])
    expected = [[2, 4, 6, 0, 0], [0, 2, 4, 6, 8]]
    np.testing.assert_allclose(in_units(preparer, new), expected, atol=1e-5)


@pytest.mark.parametrize("normalise", ["channels", "cases", "none"])
@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_units_change_nothing(normalise, unit):
    X = np.random.default_rng(0).normal(5, size=(6, 2, 10))
    X[0], X[:, 1] = 3.0, 7.0
    plain, scaled = (
        Preparer(normalise=normalise).fit(d).transform(d) for d in map(as_dataset, (X, X * unit))
    )
    assert np.isfinite(plain).all()
    np.testing.assert_allclose(plain, scaled, atol=1e-5)


def test_only_preparations_that_differ_are_compared():
    X = np.random.default_rng(0).normal(size=(10, 20))
    standard = (X - X.mean(1, keepdims=True)) / X.std(1, keepdims=True)
    assert useful_preparations(as_dataset(standard)) == [Prepare()]
    assert useful_preparations(as_dataset(X)) == [Prepare(), Prepare(normalise="cases")]
    assert len(useful_preparations(UNEQUAL)) == 4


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
