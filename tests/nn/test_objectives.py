import copy

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression, Ridge
from torch import nn

from automl_ts.nn.objectives import correction, finish_head, least_squares, logistic_regression

Y = np.arange(30) % 3
FEATURES = np.random.default_rng(0).normal(size=(30, 4)) + np.eye(4)[Y]


def test_from_zero_logits_the_correction_is_a_logistic_regression():
    weight, bias = correction(100 * FEATURES + 7, np.zeros((30, 3)), Y, logistic_regression)
    design = np.column_stack([(FEATURES - FEATURES.mean(0)) / FEATURES.std(0), np.ones(30)])
    peer = LogisticRegression(fit_intercept=False, tol=1e-8).fit(design, Y)
    logits = (100 * FEATURES + 7) @ weight + bias
    np.testing.assert_allclose(logits, peer.decision_function(design), atol=1e-3)


def test_logits_that_already_fit_are_left_alone():
    weight, bias = correction(FEATURES, 20 * np.eye(3)[Y], Y, logistic_regression)
    assert max(np.abs(weight).max(), np.abs(bias).max()) < 1e-5


def test_a_module_that_does_not_end_in_a_linear_layer_is_left_alone():
    module = nn.Sequential(nn.Linear(4, 3), nn.Tanh())
    before = copy.deepcopy(module.state_dict())
    finish_head(module, torch.from_numpy(FEATURES).float(), Y, logistic_regression)
    torch.testing.assert_close(module.state_dict(), before)


def test_for_a_number_the_correction_is_a_ridge_on_the_residuals():
    outputs, y = np.ones((30, 1)), FEATURES[:, 0] ** 2
    weight, bias = correction(100 * FEATURES, outputs, y, least_squares)
    design = np.column_stack([(FEATURES - FEATURES.mean(0)) / FEATURES.std(0), np.ones(30)])
    expected = Ridge(fit_intercept=False).fit(design, y - 1).predict(design)
    np.testing.assert_allclose(100 * FEATURES @ weight[:, 0] + bias, expected, atol=1e-3)
