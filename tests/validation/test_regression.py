import numpy as np
import pytest
from sklearn.dummy import DummyRegressor
from sklearn.metrics import mean_absolute_error, r2_score, root_mean_squared_error

from automl_ts import UserError
from automl_ts.validation import Regression, Scorer
from automl_ts.validation.regression import half_width

MEASURED, PREDICTED = np.array([10.0, 20, 30, 80]), np.array([12.0, 19, 35, 80])
TASK = Regression(mean=30, spread=5, margin=3)
OUTPUTS = TASK.encode(PREDICTED)[:, None]


def test_scores_are_in_the_targets_units_and_skip_blanks():
    scores = TASK.scores(np.vstack([OUTPUTS, [9]]), np.append(MEASURED, np.nan))
    rmse = root_mean_squared_error(MEASURED, PREDICTED)
    expected = {"rmse": rmse, "mae": 2, "r2": r2_score(MEASURED, PREDICTED), "bias": 1.5}
    expected |= {"rpd": MEASURED.std(ddof=1) / rmse, "coverage": 0.75, "cases": 4}
    expected |= {"sep": np.std(PREDICTED - MEASURED, ddof=1)}
    expected |= {"slope": np.polyfit(PREDICTED, MEASURED, 1)[0]}
    assert scores.to_json() == pytest.approx(expected)


def test_one_case_has_no_r2_or_rpd():
    assert str(TASK.scores(OUTPUTS[:1], MEASURED[:1])).startswith("RMSE 2.000, MAE 2.000, bias")


@pytest.mark.parametrize(
    ("name", "peer", "constant"),
    [("rmse", root_mean_squared_error, 35), ("mae", mean_absolute_error, 25)],
)
def test_a_metric_and_its_best_constant(name, peer, constant):
    scorer = Scorer(TASK, TASK.metric(name), TASK.encode(MEASURED))
    assert scorer.score(OUTPUTS) == pytest.approx(peer(MEASURED, PREDICTED))
    assert scorer.chance() == pytest.approx(peer(MEASURED, [constant] * 4))


def test_columns_keep_the_digits_beside_a_large_mean():
    columns = Regression(1e9, 1, 0.5).columns(np.array([[0.25]]))
    assert columns == {"prediction": [1e9 + 0.25], "low": [1e9 - 0.25], "high": [1e9 + 0.75]}


def test_a_head_that_gives_no_number_is_at_fault():
    head = DummyRegressor().fit([[0]], [[1, 2]])
    with pytest.raises(ValueError, match="not a number for each"):
        TASK.outputs(head, np.zeros((3, 1)))


def test_a_target_that_overflows_is_refused():
    with pytest.raises(UserError, match="must be finite"):
        Regression.of(np.array([0, 1e200]))


@pytest.mark.parametrize(("groups", "size"), [(12, 1), (40, 1), (300, 1), (20, 3), (8, 100)])
def test_an_interval_covers_new_groups(groups, size):
    rng, covered = np.random.default_rng(0), []
    for _ in range(200):
        errors = rng.normal(size=(groups + 50, 1)) + 0.5 * rng.normal(size=(groups + 50, size))
        margin = half_width(errors[:groups].ravel(), np.repeat(np.arange(groups), size))
        covered.append(np.mean(np.abs(errors[groups:]) <= margin))
    assert 0.92 <= np.mean(covered) <= 0.98


def test_a_large_group_does_not_narrow_the_interval():
    residuals, groups = np.r_[np.zeros(1000), np.ones(20)], np.r_[np.zeros(1000), 1:21]
    assert half_width(residuals, groups) >= 1


def calibrated_on(rng, noise, cases=150):
    """A task whose intervals were fitted to predictions of 1 to 100 with this noise."""
    predicted = rng.uniform(1, 100, cases)
    measured = predicted + noise(predicted) * rng.normal(size=cases)
    task = Regression.of(measured)
    outputs = task.encode(predicted)[:, None]
    return task.calibrated(outputs, task.encode(measured), np.arange(cases), optimism=1.0)


@pytest.mark.parametrize(
    "noise", [lambda p: 0.05 * p, lambda p: 5.2 - 0.05 * p, lambda p: 2 + 0 * p]
)
def test_intervals_cover_both_ends_of_the_range_and_are_no_wider_than_needed(noise):
    rng, ends = np.random.default_rng(0), np.array([10.0, 95.0])
    widths = np.array([calibrated_on(rng, noise).margins(ends) for _ in range(40)])
    assert np.mean(widths / noise(ends), axis=0) == pytest.approx([1.96, 1.96], rel=0.2)


def test_even_errors_seldom_get_intervals_that_widen():
    rng = np.random.default_rng(0)
    assert sum(calibrated_on(rng, np.ones_like, 50).growth != 0 for _ in range(100)) <= 5


def test_only_a_prediction_well_outside_the_training_range_is_an_extrapolation():
    task = Regression.of(np.linspace(0, 10, 101))
    outputs = task.encode(np.array([-1.5, -0.5, 5, 10.5, 11.5]))[:, None]
    ((reason, excess),) = task.extrapolation(outputs).items()
    assert (excess > 1).tolist() == [True, False, False, False, True]
    assert "0 to 10" in reason
