import math

import numpy as np
import pandas as pd
import pytest

from automl_ts import read
from automl_ts.cli.display import ProgressDisplay
from automl_ts.streams import sample
from automl_ts.streams.training import WholeLog
from tests.streams.logs import gaits


@pytest.fixture(autouse=True)
def few_windows(monkeypatch):
    monkeypatch.setattr(sample, "MOST_WINDOWS", 300)


def whole_log(log, result):
    return WholeLog(log, result.problem, result.log, result.windowing)


def falls(rows, count, seed):
    """A fall is a bump of 2. Harmless knocks are as many, and half of them are just as high."""
    random = np.random.default_rng(seed)
    acc, label = random.normal(0, 0.1, rows), np.full(rows, "none")
    starts = random.permutation(np.arange(100, rows - 100, 100))
    for number, start in enumerate(starts[: 2 * count]):
        acc[start : start + 12] += 2 if number < 1.5 * count else -2
        label[start : start + 12] = "fall" if number < count else "none"
    return read(pd.DataFrame({"acc": acc, "label": label}), layout="stream")


def test_a_ridge_that_relearns_from_more_windows_is_better(fit_recipes):
    def noisy(seed):
        return read(gaits(rows=1500, bouts=3, noise=1.3, seed=seed), layout="stream")

    log = noisy(0)
    result = fit_recipes(log, "rocket(features=840) → ridge", window=32)
    few, many = (whole_log(log, result).refit(result.model, math.inf, 1, n)[0] for n in (300, 6000))
    assert result.refit_windows == 5 * len(result.problem.y)
    assert many.evaluate(noisy(1)).accuracy > few.evaluate(noisy(1)).accuracy + 0.02


def test_a_refit_that_time_does_not_allow_leaves_the_members_as_they_are(fit_recipes):
    log = read(gaits(rows=1000, bouts=3), layout="stream")
    result = fit_recipes(log, window=16)
    assert whole_log(log, result).refit(result.model, 0, 1)[0].members == result.model.members


def test_a_refit_on_the_whole_log_is_announced(fit_recipes, capsys):
    log = read(gaits(rows=300, bouts=3), layout="stream")
    count = fit_recipes(log, window=16, plugins=[ProgressDisplay()]).refit_windows
    assert f"Refitting member 1 of 1 on up to {count:,} windows." in capsys.readouterr().err


def test_false_alarms_that_the_sample_misses_are_counted_on_all_held_out_rows(fit_recipes):
    log = falls(200_000, 20, seed=0)
    result = fit_recipes(log, "flatten → extra_trees(trees=16)", window=16)
    (hits, _), (false_alarms, _) = result.row_confusion
    precision = hits / (hits + false_alarms)
    found = result.model.evaluate(falls(200_000, 20, seed=1)).per_class["fall"]["precision"]
    assert precision == pytest.approx(found, abs=0.07)
    assert precision < 0.7
    assert np.sum(result.row_confusion) == pytest.approx(200_000, abs=2)
    assert result.estimate.value == pytest.approx(
        np.trace(result.row_confusion) / 200_000, abs=1e-4
    )


def test_features_that_were_chosen_by_all_labels_do_not_answer_held_out_rows(fit_recipes):
    log = falls(200_000, 20, seed=0)
    result = fit_recipes(log, "flatten → anova(keep=4) → extra_trees(trees=16)", window=16)
    assert result.log.hides_false_alarms
    assert result.row_confusion is None


def test_a_session_that_was_exported_twice_is_used_once(fit_recipes):
    once = gaits(subjects=3, bouts=3)
    result = fit_recipes(
        read(pd.concat([once, once.assign(subject=once.subject + "b")]), layout="stream")
    )
    assert result.log.repeated == len(once)
    assert result.problem.units == 3


def test_a_member_on_a_logarithmic_scale_relearns_on_that_scale(fit_recipes):
    level = np.sin(np.arange(20_000) / 300)
    table = pd.DataFrame({"level": level + np.random.default_rng(0).normal(0, 0.1, 20_000)})
    log = read(table.assign(flow=np.exp(2 * level)), layout="stream", label="flow")
    result = fit_recipes(log, "prepare(target=log) → flatten → ridge_regressor", window=16)
    assert result.refit_windows
    assert result.model.evaluate(log).r2 > 0.95
