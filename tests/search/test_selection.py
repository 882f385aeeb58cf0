from dataclasses import replace

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.metrics import roc_auc_score

from automl_ts.pipeline.recipe import Branch, Recipe, Step
from automl_ts.search.selection import HEAD_START, REACH, VOTES, Selector
from automl_ts.search.trial import Trial
from automl_ts.validation import Scorer

METRICS = ["accuracy", "balanced_accuracy", "log_loss", "roc_auc"]
Y = np.repeat([0, 1, 2], [30, 20, 10])


def guesses(skill, seed, y=Y):
    noise = np.random.default_rng(seed).normal(size=(len(y), y.max() + 1))
    return softmax(skill * np.eye(y.max() + 1)[y] + noise, axis=1)


def binary(*shares):
    return np.column_stack([1 - np.array(shares), shares])


def selector(
    probabilities, metric="accuracy", rule="ensemble", y=Y, sampled=(), variables=None, groups=None
):
    scorer = Scorer.of_classes(metric, y)
    trials = [
        Trial(
            number,
            Recipe((Branch(),), Step(f"trial{number}")),
            "search" if number in sampled else "portfolio",
            "complete",
            seconds=1.0,
            finished_at=1.0,
            loss=scorer.loss(p),
            variables=variables and variables[number],
            outputs=p,
        )
        for number, p in enumerate(probabilities)
    ]
    return Selector(trials, scorer, rule, groups)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("seed", range(5))
def test_the_ensemble_is_forward_selection_by_brute_force(metric, seed):
    probabilities = np.array([guesses(1 + i / 5, 100 * seed + i) for i in range(12)])
    counts = np.random.default_rng(seed).poisson(1.0, len(Y)).astype(float)
    losses = np.array([Scorer.of_classes(metric, Y).loss(p, counts) for p in probabilities])
    contenders = [i for i in losses.argsort() if losses[i] <= REACH * losses.min()]
    smooth = Scorer.of_classes("accuracy" if metric == "roc_auc" else metric, Y)
    votes = contenders[:HEAD_START]
    while len(votes) < VOTES:
        after = [smooth.loss(probabilities[[*votes, i]].mean(axis=0), counts) for i in contenders]
        votes.append(contenders[np.argmin(after)])
    expected = np.bincount(votes, minlength=12) / VOTES
    np.testing.assert_allclose(selector(probabilities, metric).weights(counts), expected)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("weak", [1, 30])
def test_a_clear_winner_is_not_diluted(metric, weak):
    probabilities = [*(guesses(1, seed) for seed in range(weak)), guesses(4, 99)]
    assert selector(probabilities, metric).weights()[-1] == 1


def test_a_trial_with_other_mistakes_gets_in_past_many_copies_of_the_best():
    best, other = guesses(2.2, 0), guesses(1.8, 1)
    weights = selector([best] * 20 + [other]).weights()
    assert 0.25 <= weights[-1] <= 0.5


def test_equally_good_trials_blend_into_a_better_one():
    chosen = selector([guesses(1.5, seed) for seed in range(20)])
    blended = chosen.scorer.loss(chosen.blend(chosen.weights()))
    assert blended < 0.9 * min(trial.loss for trial in chosen.trials)


@pytest.mark.parametrize("metric", METRICS)
def test_lucky_sampled_trials_stay_out_and_a_better_one_gets_in(metric):
    portfolio, lucky = guesses(1.6, 0), [guesses(1.5, seed) for seed in range(1, 9)]
    assert selector([portfolio, *lucky], metric).weights()[0] < 0.5
    assert selector([portfolio, *lucky], metric, sampled=range(1, 9)).weights()[0] == 1
    better = selector([portfolio, *lucky, guesses(3, 99)], metric, sampled=range(1, 10))
    assert better.weights()[-1] >= 0.75


@pytest.mark.parametrize("rule", ["ensemble", "best"])
@pytest.mark.parametrize(("cases", "copies", "wins"), [(20, 1, 0), (400, 1, 1), (20, 20, 0)])
def test_a_lead_in_boldness_alone_needs_many_independent_units(rule, cases, copies, wins):
    groups = np.repeat(np.arange(cases), copies)
    y = groups % 2
    timid, bold = binary(*np.where(y, 0.85, 0.15)), binary(*np.where(y, 0.99, 0.01))
    assert selector([timid, bold], rule=rule, y=y, sampled=[1], groups=groups).weights()[1] == wins


def test_without_a_portfolio_every_sampled_trial_contends():
    probabilities = [guesses(1.5, seed) for seed in range(8)]
    sampled = selector(probabilities, sampled=range(8))
    np.testing.assert_array_equal(sampled.weights(), selector(probabilities).weights())


def study(starts, sampled, components=None):
    """The weights where start recipes stand in for a portfolio."""
    plain = selector([*starts, *sampled], sampled=range(len(starts), len(starts) + len(sampled)))
    trials = [replace(trial, source="start") for trial in plain.trials[: len(starts)]]
    for trial, name in zip(plain.trials[len(starts) :], components or "abcdefgh", strict=False):
        trials.append(replace(trial, recipe=Recipe((Branch(),), Step(name, {"C": trial.number}))))
    return Selector(trials, plain.scorer, "ensemble").weights()


def test_near_copies_of_a_sampled_trial_share_one_vote_of_the_head_start():
    sampled = [guesses(2.5, 0)] * 4 + [guesses(skill, 0) for skill in (2.4, 2.3, 2.2)]
    assert not study([], sampled, "abcdefg")[4:].any()
    assert study([], sampled, "aaaaefg")[4:].tolist() == [1 / VOTES] * 3


@pytest.mark.parametrize(("lead", "kept"), [(0.05, [0, 1 / VOTES, 1 / VOTES]), (3, [0, 0, 0])])
def test_the_best_start_recipes_keep_a_vote_unless_they_are_clearly_beaten(lead, kept):
    starts = [guesses(skill, 0) for skill in (1.8, 1.9, 2)]
    sampled = [guesses(2 + lead + i / 100, 0) for i in range(6)]
    assert study(starts, sampled)[:3].tolist() == kept


@pytest.mark.parametrize("seed", range(5))
def test_a_count_is_worth_that_many_copies_of_the_case(seed):
    probabilities = np.array([guesses(1.5 + i / 25, 100 * seed + i) for i in range(16)])
    counts = np.random.default_rng(seed).poisson(1.5, len(Y))
    counted = selector(probabilities, sampled=range(2, 16)).weights(counts.astype(float))
    copies = selector(
        probabilities.repeat(counts, axis=1), y=Y.repeat(counts), sampled=range(2, 16)
    )
    np.testing.assert_array_equal(counted, copies.weights())


def test_picks_are_the_weightiest_first_and_sum_to_one():
    chosen = selector([guesses(1 + seed / 4, seed) for seed in range(6)])
    picks = chosen.picks()
    assert [pick.weight for pick in picks] == sorted(filter(None, chosen.weights()), reverse=True)
    assert picks[0].recipe == chosen.trials[chosen.weights().argmax()].recipe
    assert sum(pick.weight for pick in picks) == pytest.approx(1)


@pytest.mark.parametrize("metric", METRICS)
def test_cases_that_count_for_nothing_steer_nothing(metric):
    probabilities = np.array([guesses(1.5, seed) for seed in range(8)])
    counts = 1.0 * (np.arange(len(Y)) % 3 > 0)
    altered = probabilities.copy()
    altered[:, counts == 0] = altered[::-1, counts == 0, ::-1]
    before, after = (selector(p, metric).weights(counts) for p in (probabilities, altered))
    np.testing.assert_array_equal(before, after)


@pytest.mark.parametrize("metric", METRICS)
def test_certain_trials_right_or_wrong_give_finite_weights(metric):
    right = np.eye(3)[Y]
    wrong = np.roll(right, 1, axis=1)
    assert selector([wrong, right], metric).weights().tolist() == [0, 1]
    assert selector([wrong], metric).weights().tolist() == [1]


def test_roc_auc_prefers_the_better_ranking_to_the_better_calibration():
    y = np.array([0, 0, 0, 1, 1, 1])
    timid, bold = binary(0.47, 0.48, 0.49, 0.51, 0.52, 0.53), binary(0, 0, 0.6, 0.5, 1, 1)
    assert selector([timid, bold], "roc_auc", y=y).weights().tolist() == [1, 0]
    assert selector([timid, bold], "accuracy", y=y).weights().argmax() == 1


@pytest.mark.parametrize("seed", range(10))
def test_the_best_area_is_scikit_learns_with_ties_and_counts(seed):
    random, y = np.random.default_rng(seed), Y % 2
    probabilities = [binary(*guesses(1, 50 * seed + i, y)[:, 1].round(1)) for i in range(30)]
    counts = random.poisson(1.0, len(y)).astype(float)
    areas = [roc_auc_score(y, p[:, 1], sample_weight=counts) for p in probabilities]
    winner = selector(probabilities, "roc_auc", "best", y).weights(counts).argmax()
    assert areas[winner] == pytest.approx(max(areas))


def test_cognition_goes_by_score_then_fewest_variables_then_loss():
    y = np.array([0, 0, 1, 1])
    one_wrong, timid = binary(0, 0, 1, 0.49), binary(0.4, 0.4, 0.6, 0.6)
    bolder, boldest = binary(0.3, 0.3, 0.7, 0.7), binary(0.1, 0.1, 0.9, 0.9)
    probabilities = [one_wrong, timid, bolder, boldest]
    by_cognition = selector(probabilities, rule="cognition", y=y, variables=[1, 5, 5, 9])
    assert by_cognition.weights().tolist() == [0, 0, 1, 0]
    assert selector(probabilities, rule="best", y=y).weights().tolist() == [0, 0, 0, 1]
