from dataclasses import asdict, replace

import numpy as np
import pytest
from pydantic import TypeAdapter
from scipy.spatial.distance import mahalanobis

from automl_ts.data import Schema, as_dataset
from automl_ts.model.novelty import Detector, assess
from automl_ts.model.novelty.profiles import (
    Invariance,
    ProbabilisticPCA,
    SeriesProfile,
    SpectraProfile,
)
from automl_ts.validation import Splits
from tests.curves import mixtures, movements


def judge_of(kind, X, classes=None, groups=None, ignored=None):
    data = as_dataset(X)
    classes = np.zeros(len(X), int) if classes is None else classes
    fold_of = (np.arange(len(X)) // 2 if groups is None else groups) % 5
    splits = Splits.of_numbers(fold_of, "folds", "")
    detector = Detector.fit(kind, data, classes, splits, ignored or Invariance())
    return lambda new: assess(as_dataset(new), Schema.of(data), detector)


def commonest_reason(assessment, least=0.9):
    reason, cases = next(iter(assessment.by_reason().items()))
    assert cases.mean() >= least
    return reason


@pytest.fixture(scope="module")
def spectra():
    return judge_of(SpectraProfile, mixtures(200)[0])


@pytest.fixture(scope="module")
def sensor():
    return judge_of(SeriesProfile, *movements(300))


def test_the_distance_is_that_of_mahalanobis():
    X = np.random.default_rng(0).normal(size=(50, 8)) * np.arange(1, 9)
    cloud = ProbabilisticPCA.fit(X, np.zeros(50, int))
    covariance = cloud.axes * (cloud.variances - cloud.noise) @ cloud.axes.T + cloud.noise * np.eye(
        8
    )
    expected = [mahalanobis(x, X.mean(axis=0), np.linalg.inv(covariance)) for x in X]
    assert cloud.distances(cloud.residuals(X)) == pytest.approx(expected)
    assert cloud.variances == pytest.approx(np.linalg.eigvalsh(np.cov(X.T, bias=True))[:3:-1])


@pytest.mark.parametrize("cases", [15, 150])
def test_about_two_in_a_hundred_ordinary_cases_are_marked(cases):
    new, moves = mixtures(200, seed=99)[0], movements(200, seed=99)[0]
    shares = [
        (
            judge_of(SpectraProfile, mixtures(cases, seed)[0])(new).is_marked.mean(),
            judge_of(SeriesProfile, *movements(cases, seed))(moves).is_marked.mean(),
        )
        for seed in range(10)
    ]
    assert np.all(np.mean(shares, axis=0) < 0.04)
    assert cases < 100 or np.all(np.mean(shares, axis=0) > 0.005)


def test_the_limit_is_set_on_whole_groups():
    """Replicates are far nearer to each other than a new sample is to any."""
    noise = np.random.default_rng(1).normal(0, 0.001, (90, 60))
    X, new = mixtures(18)[0].repeat(5, axis=0) + noise, mixtures(200, seed=9)[0]
    assert judge_of(SpectraProfile, X, groups=np.arange(90) // 5)(new).is_marked.mean() < 0.1
    assert judge_of(SpectraProfile, X, groups=np.arange(90))(new).is_marked.mean() > 0.9


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda X: X + 1, "a higher baseline"),
        (lambda X: X - 1, "a lower baseline"),
        (lambda X: X + np.linspace(-1, 1, 60), "a tilted baseline"),
        (lambda X: (X + np.roll(X, 1, axis=1)) / 2, "a shifted axis"),
        (lambda X: X + 2 * (np.arange(60) == 20), "an unfamiliar shape"),
        (lambda X: np.minimum(X, np.quantile(X, 0.8, axis=1, keepdims=True)), "clipped values"),
        (lambda X: np.where(np.arange(60) < 30, X, np.nan), "many missing values"),
        (lambda X: 0 * X + 5, "a constant value"),
    ],
)
def test_a_spectrum_is_marked_with_its_reason(spectra, change, reason):
    assert commonest_reason(spectra(change(mixtures(50, seed=1)[0]))) == reason


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda X: X + np.array([[0], [0], [0.5]]), "an unusual level in 'channel 3'"),
        (lambda X: X * np.array([[-1], [1], [1]]), "what may be a flipped sign in 'channel 1'"),
        (lambda X: X[:, [1, 0, 2]], "what may be a swap of 'channel 1' and 'channel 2'"),
        (lambda X: X * np.array([[1], [1], [5]]), "unusual variation in 'channel 3'"),
    ],
)
def test_a_sensor_case_is_marked_with_its_reason(sensor, change, reason):
    assert commonest_reason(sensor(change(movements(60, seed=1)[0])), 0.8) == reason


def test_no_swap_is_named_where_undoing_it_would_leave_an_odd_case(sensor):
    X = movements(60, seed=1)[0][:, [1, 0, 2]] + np.array([[0], [0], [0.5]])
    assessment = sensor(X)
    assert assessment.is_marked.all()
    assert not any("swap" in reason for reason in assessment.by_reason())


def test_a_swap_is_of_the_values_and_not_of_their_shares_of_each_channels_unit():
    units, (X, classes) = np.array([[1], [3], [1]]), movements(300)
    judge, new = judge_of(SeriesProfile, X * units, classes), movements(60, seed=1)[0]
    assert "swap" in commonest_reason(judge((new * units)[:, [1, 0, 2]]), 0.8)
    assert not any("swap" in reason for reason in judge(new[:, [1, 0, 2]] * units).by_reason())


def test_shuffled_samples_are_marked(sensor):
    X = np.random.default_rng(0).permuted(movements(60, seed=1)[0], axis=2)
    assert sensor(X).is_marked.all()


def test_a_class_that_training_lacked_is_marked_even_between_two_others():
    """One PCA of all the cases would place it at the very centre."""
    band = np.exp(-0.5 * ((np.arange(60) - 21) / 2) ** 2)
    classes = np.arange(100) % 2
    judge = judge_of(SpectraProfile, mixtures(100)[0] + 8 * classes[:, None] * band, classes)
    assert judge(mixtures(50, seed=1)[0] + 4 * band).is_marked.all()


@pytest.mark.parametrize(("kind", "make"), [(SpectraProfile, mixtures), (SeriesProfile, movements)])
def test_what_the_model_ignores_changes_no_novelty(kind, make):
    judge = judge_of(kind, make(60)[0], ignored=Invariance(offset=True, slope=True, gain=True))
    new = make(30, seed=1)[0]
    changed = 1000 * new + np.linspace(500, 900, new.shape[-1])
    assert judge(changed).novelty == pytest.approx(judge(new).novelty, abs=0.002)


@pytest.mark.parametrize(("kind", "make"), [(SpectraProfile, mixtures), (SeriesProfile, movements)])
def test_novelty_depends_on_neither_the_units_nor_the_batch(kind, make):
    X, new = make(60)[0], make(30, seed=1)[0]
    expected = judge_of(kind, X)(new).novelty
    for unit in (1e-9, 1e9):
        found = judge_of(kind, X * unit)(new[:3] * unit).novelty
        assert found == pytest.approx(expected[:3], abs=0.002)


def test_padding_is_neither_a_gap_nor_part_of_a_series():
    X, classes = movements(60)
    data = as_dataset(X)
    splits = Splits.of_numbers(np.arange(60) % 5, "folds", "")
    detector = Detector.fit(SeriesProfile, data, classes, splits, Invariance())
    padded = replace(data, values=np.pad(X, ((0, 0), (0, 0), (0, 90)), constant_values=np.nan))
    found, expected = (detector.assess(each, data.channels).novelty for each in (padded, data))
    assert found.tolist() == expected.tolist()


@pytest.mark.parametrize("kind", [SpectraProfile, SeriesProfile])
@pytest.mark.parametrize(
    "X", [np.ones((20, 30)), np.arange(80.0).reshape(20, 4) % 7, np.c_[:20, 20:40] * 1.0]
)
def test_odd_data_gives_finite_novelty(kind, X):
    judge = judge_of(kind, X)
    assert not judge(X).is_marked.any()
    for extreme in (1e200 * (1 + np.arange(X.shape[1])), np.full(X.shape[1], np.nan)):
        assert judge(np.array([X[0], extreme])).novelty[1] == 100


def test_a_batch_that_differs_is_said_to_even_if_few_of_its_cases_are_marked(spectra):
    new = mixtures(200, seed=1)[0]
    assert spectra(new).verdict(units=200) == ""
    nudged = spectra(new + 0.06)
    assert nudged.is_marked.mean() < 0.5
    assert "does not apply" in nudged.verdict(units=200)
    assert "have a higher baseline" in nudged.verdict(units=200)


def test_the_replicates_of_one_odd_sample_are_no_batch(spectra):
    marked = spectra(mixtures(5, seed=1)[0] + 1)
    assert marked.verdict(units=5)
    assert not marked.verdict(units=1)


def test_a_change_keeps_its_name_after_snv():
    X, ramp = mixtures(250)[0] + np.linspace(0, 100, 60), np.linspace(-1, 1, 60)
    judge = judge_of(SpectraProfile, X[:200], ignored=Invariance(offset=True, gain=True))
    assert commonest_reason(judge(X[200:] + 40 * ramp), 0.8) == "a tilted baseline"


def test_few_training_spectra_with_many_points_do_not_raise_the_share_marked():
    def noisy(cases, seed):
        return mixtures(cases, seed)[0].repeat(3, 1) + np.random.default_rng(seed).normal(
            0, 0.3, (cases, 180)
        )

    new = noisy(200, 99)
    shares = [judge_of(SpectraProfile, noisy(50, seed))(new).is_marked.mean() for seed in range(8)]
    assert np.mean(shares) < 0.04


def test_one_spiked_training_scan_does_not_make_spikes_ordinary():
    X, spike = mixtures(50)[0], np.arange(60) == 20
    X[7] += 20 * spike
    judge, new = judge_of(SpectraProfile, X), mixtures(100, seed=1)[0]
    assert judge(new + 2 * spike).is_marked.all()
    assert judge(new).is_marked.mean() < 0.1


@pytest.mark.parametrize(("kind", "make"), [(SpectraProfile, mixtures), (SeriesProfile, movements)])
def test_an_adapted_detector_accepts_the_new_instrument_and_still_finds_faults(kind, make):
    def marked(detector, X):
        return detector.assess(data := as_dataset(X), data.channels).is_marked.mean()

    splits = Splits.of_numbers(np.arange(100) % 5, "folds", "")
    old = Detector.fit(kind, as_dataset(make(100)[0]), np.zeros(100, int), splits, Invariance())
    few, new = make(10, seed=1)[0] + 2, make(200, seed=2)[0] + 2
    spike = 10 * (np.arange(new.shape[-1]) == 20)
    few[0] += 10 * spike
    adapted = TypeAdapter(Detector).validate_python(asdict(old.adapted(as_dataset(few))))
    assert marked(old, new) == 1
    assert marked(adapted, new) < 0.1
    assert marked(adapted, new - 2) == marked(old, new - 2)
    assert marked(adapted, new + spike) == marked(adapted, new + 2) == 1
    assert marked(old.adapted(as_dataset(new[:1])), new[:1]) == 0


def test_a_noisy_end_of_the_spectrum_does_not_hide_a_spike_elsewhere():
    def scans(cases, seed):
        noise = np.random.default_rng(seed).normal(size=(cases, 60))
        return mixtures(cases, seed)[0] + 5 * noise * (np.arange(60) >= 36)

    judge, new = judge_of(SpectraProfile, scans(60, 0)), scans(100, 1)
    assert judge(new).is_marked.mean() < 0.1
    assert judge(new + 3 * (np.arange(60) == 20)).is_marked.mean() > 0.9
