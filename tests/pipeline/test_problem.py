import numpy as np
import pytest

from automl_ts import UserError
from automl_ts.data import as_dataset
from automl_ts.pipeline.problem import Problem
from automl_ts.validation import known_groups
from tests.curves import bump_data, bumps


def test_duplicates_join_their_groups():
    X = np.array([[1.0, 0.0], [2, 2], [1, -0.0], [3, np.nan], [3, np.nan], [4, 4]])
    data = as_dataset(X, groups=["a", "a", "b", "c", "d", "e"])
    assert known_groups(data.values, data.groups).tolist() == [0, 0, 0, 1, 1, 2]


def test_tiny_data_has_fewer_folds_and_large_data_one_holdout():
    assert len(Problem.of(bump_data(cases=4)).splits) < 5
    folds = Problem.of(bump_data(cases=2500, length=4)).splits
    assert (folds.scheme, len(folds.fitted)) == ("holdout", 2500)
    assert 375 < len(folds.scored) < 625


def test_one_case_per_class_cannot_be_validated():
    assert len(Problem.of(bump_data(cases=4, classes=4)).splits) == 0


def test_groups_that_coincide_with_the_classes_are_refused():
    X, y = bumps()
    with pytest.raises(UserError, match="groups coincide with the classes"):
        Problem.of(as_dataset(X, y, groups=y))


def test_cognition_cases_that_repeat_training_ones_are_left_out():
    (X, y), (new, _) = bumps(cases=10), bumps(cases=10, seed=1)
    new[:3] = X[:3]
    problem = Problem.of(as_dataset(X, y), cognition=as_dataset(new, y))
    assert (len(problem.splits.fitted), len(problem.splits.scored)) == (10, 7)
    assert "3 cognition cases" in problem.data.notes[-1]


def test_classes_that_their_weights_balance_are_not_balanced_again():
    X, y = np.random.default_rng(0).normal(size=(40, 8)), np.arange(40) % 4 == 0
    data = as_dataset(X, y, sample_weight=np.where(y, 3, 1))
    decision = Problem.of(data, metric="balanced_accuracy").decision
    assert decision(np.array([[0.6, 0.4]]))[0] == pytest.approx([0.6, 0.4])
