from dataclasses import replace

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.metrics import brier_score_loss, log_loss

from automl_ts.pipeline.recipe import Branch, Prepare, Recipe, Step
from automl_ts.search.selection import BLENDINGS, Selector
from automl_ts.search.trial import Trial
from automl_ts.validation import Regression, Scorer
from tests.curves import class_scorer

METRICS = ["accuracy", "balanced_accuracy", "log_loss", "roc_auc"]
MEMBERS = BLENDINGS["classification"].members
Y = np.repeat([0, 1, 2], [30, 20, 10])


def guesses(skill, seed, y=Y):
    noise = np.random.default_rng(seed).normal(size=(len(y), y.max() + 1))
    return softmax(skill * np.eye(y.max() + 1)[y] + noise, axis=1)


def binary(*shares):
    return np.column_stack([1 - np.array(shares), shares])


def selector(probabilities, metric="accuracy", rule="ensemble", y=Y, variables=None):
    scorer = class_scorer(metric, y)
    trials = [
        Trial(
            number,
            Recipe((Branch(),), Step(f"trial{number}")),
            "portfolio",
            "complete",
            seconds=1.0,
            finished_at=1.0,
            loss=scorer.loss(p),
            variables=variables and variables[number],
            outputs=p,
        )
        for number, p in enumerate(probabilities)
    ]
    return Selector(trials, scorer, rule)


@pytest.mark.parametrize(
    ("metric", "loss"), [("accuracy", brier_score_loss), ("log_loss", log_loss)]
)
def test_the_best_few_are_weighted_by_the_inverse_of_their_loss(metric, loss):
    probabilities = [guesses(1.5 + seed / 25, seed) for seed in range(12)]
    losses = np.array([loss(Y, p) for p in probabilities])
    expected = np.where(losses <= np.sort(losses)[MEMBERS - 1], 1 / losses, 0)
    np.testing.assert_allclose(selector(probabilities, metric).weights(), expected / expected.sum())


@pytest.mark.parametrize("metric", METRICS)
def test_a_clear_winner_stands_alone(metric):
    probabilities = [*(guesses(1, seed) for seed in range(30)), guesses(8, 99)]
    assert selector(probabilities, metric).weights()[-1] == 1


def test_copies_of_the_best_trial_do_not_crowd_out_another():
    best, other = guesses(2.2, 0), guesses(1.8, 1)
    weights = selector([best + 1e-6 * copy for copy in range(20)] + [other]).weights()
    assert np.flatnonzero(weights).tolist() == [0, 20]


def test_a_leader_on_the_log_scale_is_not_blended_with_linear_members():
    plain = selector([guesses(skill, seed) for seed, skill in enumerate([2, 1.8, 1.8])])
    trials = [
        replace(trial, recipe=replace(trial.recipe, prepare=Prepare(target=target)))
        for trial, target in zip(plain.trials, ["log", "linear", "log"], strict=True)
    ]
    assert plain.weights().argmax() == 0
    assert plain.weights().all()
    assert (Selector(trials, plain.scorer, "ensemble").weights() > 0).tolist() == [1, 0, 1]


def test_near_copies_of_the_best_calibration_give_way_to_one_with_other_errors():
    random = np.random.default_rng(0)
    task = Regression.of(labels := random.normal(size=80))
    y, (shared, other) = task.encode(labels), random.normal(0, 0.1, (2, 80))
    scorer = Scorer(task, task.metric(), y)
    errors = [shared + random.normal(0, 0.005, 80) for _ in range(12)] + [3 * other, 1.3 * other]
    template = selector([guesses(1, 0)]).trials[0]
    trials = [replace(template, outputs=(y + own)[:, None]) for own in errors]
    weights = Selector(trials, scorer, "ensemble").weights()
    assert (np.count_nonzero(weights), weights[-1] > 0.25) == (2, True)


def test_equally_good_trials_blend_into_a_better_one():
    chosen = selector([guesses(1.5, seed) for seed in range(20)])
    blended = chosen.scorer.loss(chosen.blend(chosen.weights()))
    assert blended < 0.9 * min(trial.loss for trial in chosen.trials)


@pytest.mark.parametrize("seed", range(5))
def test_a_count_is_worth_that_many_copies_of_the_case(seed):
    probabilities = np.array([guesses(1.5 + i / 25, 100 * seed + i) for i in range(16)])
    counts = np.random.default_rng(seed).poisson(1.5, len(Y))
    counted = selector(probabilities).weights(counts.astype(float))
    copies = selector(probabilities.repeat(counts, axis=1), y=Y.repeat(counts))
    np.testing.assert_allclose(counted, copies.weights())


def test_members_are_the_weightiest_first_and_sum_to_one():
    chosen = selector([guesses(1 + seed / 4, seed) for seed in range(6)])
    members = chosen.members()
    assert list(members.values()) == sorted(filter(None, chosen.weights()), reverse=True)
    assert next(iter(members)) == chosen.trials[chosen.weights().argmax()].recipe
    assert sum(members.values()) == pytest.approx(1)


@pytest.mark.parametrize("metric", METRICS)
def test_cases_that_count_for_nothing_steer_nothing(metric):
    probabilities = np.array([guesses(1.5, seed) for seed in range(8)])
    counts = 1.0 * (np.arange(len(Y)) % 3 > 0)
    altered = probabilities.copy()
    altered[:, counts == 0] = altered[::-1, counts == 0, ::-1]
    before, after = (selector(p, metric).weights(counts) for p in (probabilities, altered))
    np.testing.assert_allclose(before, after)


@pytest.mark.parametrize("metric", METRICS)
def test_certain_trials_right_or_wrong_give_finite_weights(metric):
    right = np.eye(3)[Y]
    wrong = np.roll(right, 1, axis=1)
    assert selector([wrong, right], metric).weights().tolist() == [0, 1]
    assert selector([wrong], metric).weights().tolist() == [1]


def test_cognition_goes_by_score_then_fewest_variables_then_loss():
    y = np.array([0, 0, 1, 1])
    one_wrong, timid = binary(0, 0, 1, 0.49), binary(0.4, 0.4, 0.6, 0.6)
    bolder, boldest = binary(0.3, 0.3, 0.7, 0.7), binary(0.1, 0.1, 0.9, 0.9)
    probabilities = [one_wrong, timid, bolder, boldest]
    by_cognition = selector(probabilities, rule="cognition", y=y, variables=[1, 5, 5, 9])
    assert by_cognition.weights().tolist() == [0, 0, 1, 0]
    assert selector(probabilities, rule="best", y=y).weights().tolist() == [0, 0, 0, 1]
