import numpy as np
import pytest

from automl_ts.plugin.portable import (
    NotPortable,
    concatenate,
    convolve,
    correlate,
    evaluate,
    in_order,
    variable,
)

CASE = np.random.default_rng(0).normal(size=(2, 9))


@pytest.mark.parametrize(
    "formula",
    [
        lambda x: np.tanh(-x) * (x < 0.3) + 1 / (1 + x**2),
        lambda x: (x - x.mean(axis=-1, keepdims=True)) / x.std(axis=-1, keepdims=True),
        lambda x: np.log1p(abs(x[..., ::-2])).max(axis=-1) - x.min(axis=-1),
        lambda x: x.clip(-0.5, 0.5) @ CASE.T,
        lambda x: (x @ CASE[0])[[1]],
        lambda x: x.reshape(-1)[[[0, 17], [3, 3]]],
        lambda x: (3 * x.reshape(6, 3).sum(axis=-1))[[4, 1]],
        lambda x: x[..., 4],
    ],
)
def test_an_expression_evaluates_as_numpy_does(formula):
    x = variable(CASE.shape)
    np.testing.assert_allclose(evaluate(formula(x), {x: CASE}), formula(CASE), strict=True)


def test_convolutions_match_numpys_correlate():
    x, taps = variable(CASE.shape), [1.0, -2, 5, 3]
    expected = [np.correlate(channel, taps) for channel in CASE]
    np.testing.assert_allclose(evaluate(correlate(x, taps), {x: CASE}), expected)
    dilated = convolve(x, np.array([[1, 2, 4]]), np.array([2]), np.array([[1, -1]]))
    expected = np.correlate(CASE[0] - CASE[1], [1, 0, 2, 0, 4], "same")
    np.testing.assert_allclose(evaluate(dilated, {x: CASE}), [expected])


def test_a_branch_that_gives_no_kept_feature_is_dropped():
    x = variable(CASE.shape)
    kept = concatenate([np.exp(x).sum(), np.tanh(x).sum()])[[3]]
    assert "exp" not in [one.operation for one in in_order([kept])]
    np.testing.assert_allclose(evaluate(kept, {x: CASE}), np.tanh(CASE[1:]).sum(axis=1))


@pytest.mark.parametrize(
    "formula",
    [np.sin, np.sort, bool, lambda x: x[0], lambda x: x.sum(axis=0), lambda x: x + np.inf],
)
def test_what_has_no_operation_is_refused(formula):
    with pytest.raises(NotPortable):
        formula(variable((2, 9)))
