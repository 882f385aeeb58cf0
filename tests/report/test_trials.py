import numpy as np
import optuna
import pytest
from scipy import stats

from automl_ts.report.trials import effects
from automl_ts.search.journal import new_study
from automl_ts.search.trial import Trial


def trial(params, loss, outcome="complete"):
    return Trial(0, None, "search", outcome, 0, 0, loss=loss, params=params)


def by_name(trials):
    return {effect.parameter: effect for effect in effects(trials)}


def test_the_effect_and_its_interval_are_those_of_a_t_test_where_there_is_one_choice():

    losses = np.random.default_rng(0).normal([[0.2], [0.4]], 0.05, (2, 8))
    trials = [trial({"rule": r}, x) for r, xs in zip("ab", losses, strict=True) for x in xs]
    (effect,) = effects(trials)
    expected = stats.ttest_ind(losses[1], losses[0]).confidence_interval()
    assert (effect.low, effect.high) == pytest.approx(tuple(expected))
    assert [level.loss for level in effect.levels] == pytest.approx(losses.mean(axis=1))
    assert (effect.verdict, effect.trials) == ("matters", 16)


def test_a_parameter_is_not_credited_for_the_company_it_keeps():
    random, trials = np.random.default_rng(0), []
    for number in range(80):
        is_good = number % 2 == 0
        params = {"rule": "good" if is_good else "bad", "idle": is_good ^ (number % 7 == 0)}
        trials.append(trial(params, random.normal(0.2 if is_good else 0.4, 0.03)))
    found = by_name(trials)
    assert found["rule"].low < 0.2 < found["rule"].high
    assert found["idle"].verdict == "no clear effect"


def test_a_parameter_counts_only_where_it_is_active_in_a_complete_trial():
    random, trials = np.random.default_rng(0), []
    for number in range(60):
        params = {"head": "svm", "svm.C": random.uniform()} if number % 2 else {"head": "fcn"}
        trials += [
            trial(params, random.normal(0.3 if number % 2 else 0.6, 0.02)),
            trial(params, None, "pruned"),
        ]
    found = by_name(trials)
    assert found["head"].size == pytest.approx(0.3, abs=0.03)
    assert (found["svm.C"].trials, found["svm.C"].verdict) == (30, "no clear effect")
    assert [level.trials for level in found["svm.C"].levels] == [10, 10, 10]


def test_few_trials_are_not_enough_and_a_constant_is_no_choice():
    trials = [trial({"only": 1, "rare": n == 0}, n / 10) for n in range(12)]
    (effect,) = effects(trials)
    assert (effect.parameter, effect.verdict, effect.size) == ("rare", "not enough trials", None)
    assert {e.verdict for e in effects(trials[:4])} == {"not enough trials"}


def test_equal_losses_show_no_effect():
    (effect,) = effects([trial({"rule": n % 3}, 0.1) for n in range(30)])
    assert (effect.size, effect.verdict) == (0, "no clear effect")


def test_under_tpe_the_planted_parameter_comes_first():
    random, study = np.random.default_rng(0), new_study()
    study.sampler = optuna.samplers.TPESampler(seed=0)
    for _ in range(40):
        ticket = study.ask()
        ticket.suggest_float("idle", 0, 1)
        study.tell(
            ticket, (ticket.suggest_float("planted", 0, 1) - 0.2) ** 2 + random.normal(0, 0.03)
        )
    planted, idle = effects([trial(t.params, t.value + 0.1) for t in study.trials])
    assert (planted.parameter, planted.verdict) == ("planted", "matters")
    assert idle.verdict == "no clear effect"
