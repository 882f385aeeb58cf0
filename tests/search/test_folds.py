import numpy as np
import pytest

from automl_ts import UserError
from automl_ts.data import as_dataset
from automl_ts.search.folds import bound_together, pose
from tests.curves import bump_data, bumps


def test_duplicates_join_their_groups():
    X = np.array([[1.0, 0.0], [2, 2], [1, -0.0], [3, np.nan], [3, np.nan], [4, 4]])
    data = as_dataset(X, groups=["a", "a", "b", "c", "d", "e"])
    assert bound_together(data).tolist() == [0, 0, 0, 1, 1, 2]


def test_tiny_data_has_fewer_folds_and_large_data_one_holdout():
    assert len(pose(bump_data(cases=4)).folds) < 5
    folds = pose(bump_data(cases=2500, length=4)).folds
    assert (folds.kind, len(folds.scored), len(folds.fitted)) == ("holdout", 500, 2500)


def test_one_case_per_class_cannot_be_validated():
    assert len(pose(bump_data(cases=4, classes=4)).folds) == 0


def test_groups_that_coincide_with_the_classes_are_refused():
    X, y = bumps()
    with pytest.raises(UserError, match="groups coincide with the classes"):
        pose(as_dataset(X, y, groups=y))


def test_cognition_cases_that_repeat_training_ones_are_left_out():
    (X, y), (new, _) = bumps(cases=10), bumps(cases=10, seed=1)
    new[:3] = X[:3]
    problem = pose(as_dataset(X, y), cognition=as_dataset(new, y))
    assert (len(problem.folds.fitted), len(problem.folds.scored)) == (10, 7)
    assert "3 cognition cases" in problem.data.notes[-1]
