from itertools import product

import numpy as np
import pytest
import pywt

from automl_ts_plugins.decomposers.mcwt import MCWT, RULES

# One Haar level. The median detail is 1 in each case, so the noise is 1 / 0.6745 = 1.48 and the
# universal threshold 1.48 * sqrt(2 ln 14) = 3.41.
COARSE = np.array([[9, 0.1, 0.1, 0.1, 0.1, 0.1, 6], [9, 0.1, 0.1, 0.1, 0.1, 0.1, 6]])
DETAIL = np.array([[5, 4, 2, 1, 1, -1, 1], [-5, 1, 2, 1, -1, 1, 1]])
CURVES = pywt.idwt(COARSE, DETAIL, "haar", "periodization")
UNIVERSAL = np.sqrt(2 * np.log(14)) / 0.6745


def by_hand(rule, **params):
    return MCWT(rule, wavelet="haar", level=1, **params).fit(CURVES)


@pytest.mark.parametrize(
    ("rule", "kept"),
    [
        ("visu_union", [*range(7), 7, 8]),
        ("visu_intersection", [*range(7), 7]),
        ("verti", [*range(7), 7, 8, 9]),  # Mean squares above 2.2.
        ("vet", [0, 6, 7]),  # Above 11.3.
        ("msvet", [0, 6, 7, 8]),  # Above 16.7 in the coarse band, and 5.9 in the details.
    ],
)
def test_each_rule_by_hand(rule, kept):
    mcwt = by_hand(rule)
    expected = np.zeros((2, 14))
    expected[:, kept] = np.hstack([COARSE, DETAIL])[:, kept]

    assert np.flatnonzero(mcwt.mask_).tolist() == kept
    np.testing.assert_allclose(mcwt.transform(CURVES)[:, 0], expected, atol=1e-5)


@pytest.mark.parametrize(
    ("rule", "coarse", "detail"),
    [
        ("visu_union", 0, UNIVERSAL),
        ("verti", 0, 1 / 0.6745),
        ("msvet", np.sqrt(np.mean(COARSE**2)), np.sqrt(np.mean(DETAIL**2))),
    ],
)
def test_soft_shrinkage_takes_the_threshold_off(rule, coarse, detail):
    out = by_hand(rule, shrinkage="soft").transform(CURVES)[:, 0]

    np.testing.assert_allclose(out[:, 0], 9 - coarse, 1e-5)
    np.testing.assert_allclose(out[:, 7], [5 - detail, detail - 5], 1e-5)
    assert out[1, 8] == 0


@pytest.mark.parametrize("xi", [0.5, 1, 1.5])
@pytest.mark.parametrize("seed", range(3))
def test_vet_minimises_the_relative_reconstruction_error(seed, xi):
    X = np.random.default_rng(seed).normal(size=(3, 12)).astype(np.float32)
    D = np.hstack(pywt.wavedec(X, "db2", "periodization", level=2))
    energy = (D**2).sum(axis=0)
    masks = np.array(list(product([False, True], repeat=12)))
    errors = ~masks @ energy / energy.sum() + xi * masks.mean(axis=1)

    mcwt = MCWT("vet", wavelet="db2", level=2, xi=xi).fit(X)
    np.testing.assert_array_equal(mcwt.mask_[0], masks[errors.argmin()])


def test_verti_on_noise_keeps_the_coarse_band_and_about_half_of_the_rest():
    X = np.random.default_rng(0).normal(size=(100, 40, 128))
    assert MCWT("verti").fit(X).mask_.sum(axis=1).mean() == pytest.approx(8 + 0.48 * 120, abs=4)


@pytest.mark.parametrize("rule", RULES)
def test_channels_and_units_do_not_matter_to_each_other(rule):
    X = np.random.default_rng(1).normal(size=(9, 2, 50)).cumsum(axis=2)
    together = MCWT(rule).fit(X * [[2.0**-30], [2.0**30]]).mask_
    np.testing.assert_array_equal(together, [MCWT(rule).fit(X[:, c]).mask_[0] for c in (0, 1)])


@pytest.mark.parametrize("rule", RULES)
def test_rounding_errors_are_not_kept(rule):
    kept = MCWT(rule).fit(np.full((3, 64), 0.1)).kept()
    assert {origin.band for origin in kept} == {"approximation 3"}


def test_a_band_of_one_position_is_kept_unless_it_is_zero():
    mcwt = MCWT("msvet", wavelet="haar")
    assert mcwt.fit([[3, 3, 1, 1]]).mask_.tolist() == [[True, True, False, False]]
    assert mcwt.fit([[3, 3, 3, 3]]).mask_.tolist() == [[True, False, False, False]]


def test_the_signal_domain_denoises():
    clean = np.sin(np.linspace(0, 4 * np.pi, 250))
    noisy = clean + np.random.default_rng(0).normal(scale=0.3, size=(20, 250))
    denoised = MCWT("visu_intersection", level=4, domain="signal").fit_transform(noisy)
    assert np.std(denoised[:, 0] - clean) < 0.1


def test_kept_finds_a_planted_spike():
    X = np.random.default_rng(0).normal(scale=0.1, size=(30, 2, 200))
    X[:, 1, 120] += 5
    kept = MCWT("visu_intersection").fit(X).kept()
    details = [origin for origin in kept if origin.band in ("detail 1", "detail 2")]

    assert {origin.channel for origin in details} == {1}
    assert all(108 <= origin.start < origin.stop <= 132 for origin in details)
