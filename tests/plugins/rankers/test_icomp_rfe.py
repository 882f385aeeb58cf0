import numpy as np
import pytest
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC

from automl_ts.plugin.context import FitContext
from automl_ts_plugins.heads.targets import Classes
from automl_ts_plugins.kernels import KERNELS
from automl_ts_plugins.rankers.elimination import (
    ActiveFeatures,
    IcompRfe,
    complexities_without_each,
    complexity,
    icomp,
)


def literal_complexity(X):
    """The matrices of the paper, built one after another."""
    n, h = X.shape
    values, vectors = np.linalg.eigh(X.T @ X / n)
    stable = vectors * np.maximum(values, values.mean()) @ vectors.T
    beta = np.trace(stable) ** 2 / np.trace(stable @ stable)
    rho = n / (n + (h * (1 + beta) - 2) / (h - beta))
    final = np.linalg.eigvalsh(rho * stable + (1 - rho) * np.trace(stable) / h * np.eye(h))
    return np.sum((final - final.mean()) ** 2) / (4 * final.mean() ** 2)


def correlated(cases, features):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(cases, 2)) @ rng.normal(size=(2, features))
    X += rng.normal(size=X.shape)
    return (X - X.mean(axis=0)) / X.std(axis=0)


def test_worked_example():
    c1f = complexity(np.array([4, 1, 0.5, 0.5]), 4, 20)
    assert c1f == pytest.approx(0.072497, abs=1e-6)
    assert icomp(0.4, c1f, 20) == pytest.approx(38.576721, abs=1e-6)


@pytest.mark.parametrize("eigenvalues", [[3.0], [2.0, 2.0, 2.0], [0.0, 0.0]])
def test_a_sphere_has_no_complexity(eigenvalues):
    assert complexity(np.array(eigenvalues), len(eigenvalues), 20) == 0


@pytest.mark.parametrize(("shape", "error"), [((30, 8), 1e-6), ((80, 60), 0.2), ((40, 60), 0.2)])
def test_complexities_rank_as_the_literal_ones(shape, error):
    X = correlated(*shape)
    expected = np.array([literal_complexity(np.delete(X, j, 1)) for j in range(shape[1])])
    assert np.std(complexities_without_each(X) - expected) < error * np.std(expected)


@pytest.mark.parametrize("refit", [False, True])
@pytest.mark.parametrize(("mode", "covariance"), [("robust", "within"), ("paper", "total")])
def test_a_round_equals_brute_force(mode, covariance, refit):
    X = correlated(50, 5)
    y = (X[:, 0] + X[:, 1] * X[:, 2] > 0).astype(int)
    ranker = IcompRfe(kernel="gaussian", mode=mode, covariance=covariance, refit=refit)
    splits = ranker.splits(Classes(y), FitContext())
    assert len(splits) == (1 if mode == "paper" else 5)
    expected = []
    for j in range(5):
        rest, decisions = np.delete(X, j, 1), np.zeros(50)
        for rows, held in splits:
            svc = SVC(gamma=1 / 5).fit((rest if refit else X)[rows], y[rows])
            kernel = rbf_kernel(rest[held], rest[rows[svc.support_]], gamma=1 / 5)
            decisions[held] = kernel @ svc.dual_coef_[0] + svc.intercept_
        fitted = np.sign(decisions) if mode == "paper" else decisions.clip(-1, 1)
        if covariance == "within":
            rest -= np.array([rest[y == 0].mean(axis=0), rest[y == 1].mean(axis=0)])[y]
        residuals = np.abs(2 * y - 1 - fitted)
        variance = np.mean(residuals) ** 2 if mode == "robust" else np.mean(residuals**2)
        fit = 50 * np.log(2 * np.pi) + 50 * np.log(variance) + 50
        expected.append(fit + 2 * literal_complexity(rest))
    importance = ranker.importance(ActiveFeatures(X, Classes(y), KERNELS["gaussian"], 5), splits)
    assert importance == pytest.approx(expected, abs=0.02)


def test_weak_shifts_of_the_mean_are_found():
    y, found = np.arange(100) % 2, []
    for seed in range(4):
        X = np.random.default_rng(seed).normal(size=(100, 20))
        X[:, 5:8] += y[:, None]
        found.extend(IcompRfe().fit(X, y).ranking_[5:8] <= 3)
    assert np.mean(found) > 0.8


def test_a_perfect_fit_scores_better_than_mistakes():
    X, y = correlated(100, 4), np.arange(100) % 2
    X[:, 2] = y
    assert IcompRfe(mode="paper").fit(X, y).ranking_[2] == 1


@pytest.mark.parametrize("name", ["mode", "covariance", "kernel"])
def test_bad_settings_are_named(name):
    with pytest.raises(ValueError, match=f"{name} must be .*not 'other'"):
        IcompRfe(**{name: "other"}).fit(np.eye(2), [0, 1])
