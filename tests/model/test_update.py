import re

import numpy as np
import pytest

from automl_ts import AutoClassifier, AutoRegressor, NoticeWarning, UserError, load
from automl_ts.data import as_dataset
from automl_ts.model.update import _bases, _ridge
from tests.curves import bumps, mixtures

pytestmark = pytest.mark.filterwarnings("ignore::automl_ts.NoticeWarning")


def second_instrument(X):
    """It has another gain, a sloping baseline and a shifted axis."""
    shifted = 0.7 * X + 0.3 * np.roll(X, 1, axis=-1)
    return 1.25 * shifted + np.linspace(1, 3, X.shape[-1])


def rmse(auto, X, y):
    return np.sqrt(np.mean((auto.predict(X) - y) ** 2))


@pytest.fixture
def auto():
    return AutoRegressor(trials=4, in_process=True).fit(*mixtures(60))


def test_left_out_residuals_are_those_of_fitting_without_each_unit():
    random, units = np.random.default_rng(0), np.array([0, 0, 1, 2, 2, 2, 3])
    X, y = random.normal(size=(7, 4)), random.normal(size=(7, 2))
    residuals = _ridge(X @ X.T, y, units)[2]
    for unit in range(4):
        out = units == unit
        A, b = X[~out] - X[~out].mean(axis=0), y[~out] - y[~out].mean(axis=0)
        coef = np.linalg.solve(A.T @ A + np.eye(4), A.T @ b)
        expected = y[out] - y[~out].mean(axis=0) - (X[out] - X[~out].mean(axis=0)) @ coef
        np.testing.assert_allclose(residuals[out], expected)


def test_a_refit_moves_the_coefficients_by_the_old_ridges_posterior_covariance():
    X = np.random.default_rng(0).normal(size=(12, 5))
    new, old = X[:4], X[4:]
    moves = X.T @ next(basis for method, _, basis in _bases(X @ X.T, 4) if method == 2)
    penalty = 1e-2 * np.sum(old**2) / len(old)
    expected = np.linalg.solve(old.T @ old + penalty * np.eye(5), new.T)
    np.testing.assert_allclose(moves / moves[0, 0], expected / expected[0, 0])


def test_ten_cases_adapt_a_calibration_with_its_intervals_and_limits(auto, tmp_path):
    X, y = mixtures(210, seed=1)
    X, original = second_instrument(X), auto.model_
    before = rmse(auto, X[10:], y[10:])
    assert np.mean(auto.predict_frame(X[10:]).status != "ok") > 0.9
    auto.update(X[:10], y[:10]).save(tmp_path)
    after, table = rmse(auto, X[10:], y[10:]), load(tmp_path).predict_frame(X[10:])
    bias_corrected = np.std(original.predict(X[10:]) - y[10:])
    assert after < bias_corrected / 3 < before / 10
    assert np.mean((table.low <= y[10:]) & (y[10:] <= table.high)) > 0.88
    assert np.mean(table.status != "ok") < 0.15
    assert auto.update_.new == (pytest.approx(before, rel=0.2), pytest.approx(after, rel=1))
    assert auto.update_.old[0] < 0.1 < 1 < auto.update_.old[1]
    assert auto.result_.model is original
    assert np.sqrt(np.mean((original.predict(X[10:]) - y[10:]) ** 2)) == before


def test_cases_from_the_same_instrument_do_little_harm(auto):
    X, y = mixtures(210, seed=1)
    before = rmse(auto, X[10:], y[10:])
    assert rmse(auto.update(X[:10], y[:10]), X[10:], y[10:]) < 1.15 * before


def test_a_logarithmic_calibration_is_corrected_by_a_factor():
    X, y = mixtures(90)
    auto = AutoRegressor(recipe="prepare(target=log) → region → pls", in_process=True)
    auto.fit(X[:50], np.exp(y[:50] / 2)).update(X[50:60], 3 * np.exp(y[50:60] / 2))
    np.testing.assert_allclose(auto.predict(X[60:]), 3 * np.exp(y[60:] / 2), rtol=0.1)


def test_several_targets_are_each_updated_without_their_blanks():
    X, y = mixtures(100)
    Y = np.c_[y, 50 - y]
    auto = AutoRegressor(trials=2, in_process=True).fit(as_dataset(X[:50], Y[:50]))
    new = Y[50:60] + np.array([5, -3])
    new[0, 1] = np.nan
    auto.update(X[50:60], new)
    assert [update.cases for update in auto.update_.values()] == [10, 9]
    np.testing.assert_allclose(auto.predict(X[60:]), Y[60:] + np.array([5, -3]), atol=0.3)


def test_classes_are_adapted_and_an_absent_one_is_kept():
    X, y = bumps(cases=240, classes=3, strength=4)
    auto = AutoClassifier(recipe="flatten → ridge", in_process=True).fit(X[:60], y[:60])
    drifted = X + 6 * (np.arange(32) < 10) * np.hanning(32)[::-1].clip(0.5)
    assert auto.score(drifted[75:], y[75:]) < 0.7
    assert auto.update(drifted[60:75], y[60:75]).score(drifted[75:], y[75:]) > 0.9
    with pytest.warns(NoticeWarning, match="No new case is of the class"):
        auto.update(X[60:90:3], y[60:90:3])
    assert auto.score(X[90:], y[90:]) > 0.95


def test_a_mistyped_reference_is_named_and_does_no_harm(auto):
    X, y = mixtures(60, seed=1)
    before, slipped = rmse(auto, X[12:], y[12:]), y[:12] * np.where(np.arange(12) == 4, 10, 1)
    with pytest.warns(NoticeWarning, match=r"leaves out '5', which has .* its signal says about"):
        auto.update(X[:12], slipped)
    assert rmse(auto, X[12:], y[12:]) < 2 * before


@pytest.mark.parametrize("slips", [[2, 6], [0, 3, 6, 9]])
def test_mistyped_references_do_not_hide_each_other(auto, notices, slips):
    X, y = mixtures(60, seed=1)
    scans, slipped = second_instrument(X), y[:10] * np.where(np.isin(range(10), slips), 10, 1)
    auto.update(scans[:10], slipped)
    named = re.findall(r"leaves out '(\d+)', which has", " ".join(notices()))
    assert sorted(int(name) - 1 for name in named) == slips
    assert rmse(auto, scans[10:], y[10:]) < 0.2 * y.std()


def test_a_few_lucky_cases_do_not_narrow_the_intervals(auto):
    X = mixtures(12, seed=1)[0]
    before = np.diff(auto.predict_interval(X))
    auto.update(X, auto.predict(X))
    assert np.diff(auto.predict_interval(X)) == pytest.approx(before, rel=0.01)


def test_a_spiked_new_scan_does_not_blind_the_novelty_check():
    X, y = mixtures(100)
    X += 20 * np.hanning(X.shape[-1])  # A common shape, by which they count as spectra.
    auto = AutoRegressor(recipe="region → pls", in_process=True).fit(X[:60], y[:60])
    X[[64, 90], ..., 20] += 5
    with pytest.warns(NoticeWarning, match=r"leaves out '5', which is far from the other scans"):
        auto.update(X[60:70], y[60:70])
    assert (auto.predict_frame(X[89:92]).status != "ok").tolist() == [False, True, False]


def test_a_mildly_wrong_reference_is_named_and_used_unless_it_is_dropped(auto, notices):
    X, y = mixtures(12, seed=1)
    assert auto.update(X, y).update_.cases == 12
    assert not notices()
    y[4] += 1
    assert auto.update(X, y).update_.cases == 12
    (notice,) = notices()
    assert "uses '5', which has" in notice
    assert auto.update(X, y, drop=[5]).update_.cases == 11
    assert notices() == [notice]
    with pytest.raises(UserError, match="no case '13'"):
        auto.update(X, y, drop="5,13")
    with pytest.raises(UserError, match="leaves no case"):
        auto.update(X, y, drop=range(1, 13))


@pytest.mark.parametrize("factor", [0.01, 10])
def test_references_in_another_unit_are_refused_on_either_instrument(auto, factor):
    X, y = mixtures(12, seed=1)
    for scans in (X, second_instrument(X)):
        with pytest.raises(UserError, match="another unit"):
            auto.update(scans, factor * y)
    assert auto.model_ is auto.result_.model


def test_another_unit_is_told_from_another_gain_and_from_stronger_samples(auto, notices):
    X, y = mixtures(12, seed=1)
    auto.update(10 * X, y)
    assert "unit" not in " ".join(notices())
    auto.update(10 * X, 10 * y)
    assert "If they are in another unit" in " ".join(notices())


def test_a_smaller_unit_is_refused_even_within_a_wide_range():
    X, y = mixtures(72)
    auto = AutoRegressor(recipe="prepare(target=log) → region → pls", in_process=True)
    auto.fit(X[:60], np.exp(y[:60]))
    with pytest.raises(UserError, match="another unit"):
        auto.update(X[60:], np.exp(y[60:]) / 10)


def test_cases_that_cannot_update_a_model_are_refused(auto):
    X, y = mixtures(6, seed=1)
    with pytest.raises(UserError, match="at least 3 labelled samples"):
        auto.update(X[[0, 0, 1, 1]], y[[0, 0, 1, 1]])
    with pytest.raises(UserError, match="no labels"):
        auto.update(X)
    X, y = bumps()
    with pytest.raises(UserError, match=r"no class .*2"):
        AutoClassifier(trials=1, in_process=True).fit(X, y).update(X, y + 1)
