import numpy as np
import pytest
from scipy.stats import binomtest, chi2

from automl_ts.validation import Classification, Regression, Scorer, metric_for
from automl_ts.validation.estimate import Estimate, estimate
from automl_ts.validation.metric import wilson
from tests.curves import class_scorer

METRICS = [metric.name for metric in Classification.metrics]


def estimated(answers, y, metric="accuracy", groups=None, seed=0, **options):
    """The estimate for the rule that picks the trial with the least loss."""
    scorer = class_scorer(metric, y)
    losses = scorer.losses(np.array(answers))

    def select(counts):
        return answers[(losses @ scorer.shares(counts)).argmin()]

    return estimate(select, scorer, groups, seed, **options)


def sure(predicted, classes=2):
    return 0.98 * np.eye(classes)[predicted] + 0.02 / classes


@pytest.mark.parametrize(("right", "count"), [(0, 5), (7, 20), (30, 30)])
def test_wilson_matches_scipy(right, count):
    expected = binomtest(right, count).proportion_ci(method="wilson")
    assert wilson(right / count, count) == pytest.approx(tuple(expected), abs=1e-6)


def test_the_luck_of_the_best_guesser_is_removed():
    y, best, corrected = np.arange(40) % 2, [], []
    for seed in range(12):
        guesses = np.random.default_rng(seed).integers(2, size=(60, 40))
        best.append((guesses == y).mean(axis=1).max())
        corrected.append(estimated(sure(guesses), y, seed=seed).value)
    assert np.mean(best) > 0.65
    assert np.mean(corrected) == pytest.approx(0.5, abs=0.04)


def test_the_luck_of_cases_that_predict_each_other_is_removed():
    y, plain, crossed = np.arange(40) % 2, [], []
    for seed in range(20):
        likeness = np.triu(np.random.default_rng(seed).normal(size=(30, 40, 40)), 1)
        votes = (likeness + likeness.mT) @ (2 * y - 1)
        answers = sure(1 * (votes > 0))
        plain.append(estimated(answers, y, seed=seed).value)
        crossed.append(estimated(answers, y, seed=seed, is_crossed=True).value)
    assert np.mean(plain) > 0.54
    assert np.mean(crossed) == pytest.approx(0.5, abs=0.03)


def test_the_luck_that_a_sampler_steers_toward_lowers_the_estimate():
    y, plain, steered = np.arange(40) % 2, [], []
    for seed in range(20):
        random = np.random.default_rng(seed)
        guesses = list(random.integers(2, size=(15, 40)))
        for _ in range(85):  # Each later trial changes a few answers of one of the best so far.
            best = sorted(guesses, key=lambda one: np.sum(one != y))[random.integers(10)]
            guesses.append(np.where(random.random(40) < 0.03, 1 - best, best))
        plain.append(estimated(sure(np.array(guesses)), y, seed=seed).value)
        steered.append(estimated(sure(np.array(guesses)), y, seed=seed, sampled=1).value)
    assert np.mean(steered) < np.mean(plain) - 0.02


def test_an_errors_interval_allows_for_cases_that_predict_each_other():
    y = np.random.default_rng(0).normal(size=40)
    task = Regression.of(y)
    scorer = Scorer(task, metric_for(task, None, task.encode(y), np.ones(40)), task.encode(y))
    found = estimate(lambda counts: np.zeros((40, 1)), scorer, None, 0, is_crossed=True)
    assert found.high / found.value == pytest.approx((20 / chi2.ppf(0.025, 20)) ** 0.5)


@pytest.mark.parametrize("metric", METRICS)
def test_a_lone_trial_keeps_its_score(metric):
    random, y = np.random.default_rng(0), np.arange(36) % 12
    answers = random.dirichlet(np.ones(12), 36) / 1.2 + np.eye(12)[y] / 6
    found = estimated([answers], y, metric)
    assert found.value == pytest.approx(class_scorer(metric, y).score(answers))
    assert found.low < found.value < found.high


def test_a_perfect_score_has_wilsons_width_on_the_number_of_groups():
    y = np.repeat(np.arange(10) % 2, 5)
    found = estimated([sure(y)], y, groups=np.arange(50) // 5)
    assert (found.value, found.high) == (1, 1)
    assert found.low == pytest.approx(binomtest(10, 10).proportion_ci(method="wilson").low)


def test_copies_within_groups_add_no_certainty():
    y = np.arange(30) % 2
    answers = sure(y ^ (np.arange(30) < 9))
    single = estimated([answers], y)
    copies = np.repeat(np.arange(30), 4)
    repeated = estimated([answers[copies]], y[copies], groups=copies)
    assert (repeated.low, repeated.high) == pytest.approx((single.low, single.high))


def test_a_rare_class_widens_a_balanced_interval():
    y = (np.arange(200) < 3).astype(int)
    plain, balanced = (
        estimated([sure(y)], y, metric) for metric in ("accuracy", "balanced_accuracy")
    )
    assert balanced.low < 0.8 < 0.97 < plain.low


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("groups", [[0, 0, 0, 0], [0, 0, 1, 1], [0, 1, 0, 1]])
def test_two_groups_prove_nothing(metric, groups):
    y = np.array([0, 1, 0, 1])
    found = estimated([sure(y), sure(1 - y)], y, metric, np.array(groups))
    assert 0 <= found.low <= found.value <= found.high < np.inf
    assert not found.beats_chance


def test_one_held_out_case_gives_a_wide_interval():
    y = np.array([1])
    found = estimated([sure(y)], y, groups=np.array([7]))
    assert found.low < 0.25


@pytest.mark.parametrize(
    ("found", "words"),
    [
        (Estimate("accuracy", 0.6, 0.45, 0.7, 0.5), "no better than guessing"),
        (Estimate("accuracy", 0.3, 0.2, 0.4, 0.5), "worse than chance"),
        (Estimate("f1_macro", 0.5, 0.4, 0.6, 0.33, 0.5), "Random guesses score 0.500"),
        (Estimate("log_loss", 0.9, 0.8, 1.0, 0.69), "worse than chance"),
    ],
)
def test_the_verdict_says_when_chance_is_not_beaten(found, words):
    assert words in found.verdict()


def test_a_good_verdict_has_no_caveat():
    assert Estimate("log_loss", 0.2, 0.1, 0.3, 0.69).verdict() == (
        "Expected log loss on new cases: 0.200 (95% interval 0.100 to 0.300; chance is 0.690)."
    )


def test_a_better_trial_that_was_passed_over_lends_the_model_nothing():
    y = np.arange(40) % 2
    final = sure(np.r_[1 - y[:8], y[8:]])
    scorer = class_scorer("accuracy", y)
    found = estimate(lambda counts: final if counts is None else sure(y), scorer, None, 0)
    assert found.value == pytest.approx(0.8)


@pytest.mark.parametrize("name", ["precision", "matthews_corrcoef", "f1"])
@pytest.mark.parametrize("wrong", [2, 38])
def test_a_scorers_interval_stays_within_its_range(name, wrong):
    y, task = np.arange(40) % 2, Classification(np.arange(2))
    answers = sure(y ^ (np.arange(40) < wrong))
    scorer = Scorer(task, metric_for(task, name, y, np.ones(40)), y)
    found = estimate(lambda _: answers, scorer, None, 0)
    assert -(name == "matthews_corrcoef") <= found.low < found.high <= 1


def test_the_interval_for_a_wandering_target_covers_its_error_on_a_new_walk():
    random, task, blocks, covered = (
        np.random.default_rng(0),
        Regression(0, 1),
        np.arange(200) // 40,
        0,
    )
    for _ in range(20):
        y, new = random.normal(size=(2, 200)).cumsum(axis=1)
        answers = np.array([[y[blocks != block].mean()] for block in blocks])
        scorer = Scorer(task, task.metric(), y)
        found = estimate(lambda _, answers=answers: answers, scorer, blocks, 0, drifts=True)
        covered += found.low < np.sqrt(np.mean((new - y.mean()) ** 2)) < found.high
    assert covered >= 17
