import numpy as np
import pytest
from sklearn import metrics
from sklearn.base import BaseEstimator, ClassifierMixin

from automl_ts.validation import Classification, Decision, Regression, metric_for
from automl_ts.validation.sklearn_scorers import scores_numbers
from tests.curves import class_scorer

pytestmark = pytest.mark.filterwarnings("ignore")

TWO_CLASSES = [[0, 1], [False, True], [0.0, 1.0], [1, 2], [-1, 1], ["0", "1"], ["False", "True"]]
MORE_CLASSES = [[0, 1, 2], [3, 10, 200, 7], [0.0, 1.0, 2.0], ["10", "2", "b"]]
CLASS_METRICS = [name for name in metrics.get_scorer_names() if not scores_numbers(name)]
NUMBER_METRICS = [name for name in metrics.get_scorer_names() if scores_numbers(name)]
OUR_NAMES = {
    "neg_log_loss": "log_loss",
    "neg_root_mean_squared_error": "rmse",
    "neg_mean_absolute_error": "mae",
}


class Lookup(ClassifierMixin, BaseEstimator):
    """A classifier whose input is its own probabilities."""

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        return self

    def predict(self, X):
        return self.classes_[X.argmax(axis=1)]

    def predict_proba(self, X):
        return X


def assert_agrees(task, name, outputs, y, counts, expected):
    assert metric_for(task, name, y, counts).score(outputs, y, counts) == pytest.approx(expected)
    if name in OUR_NAMES:
        ours = metric_for(task, OUR_NAMES[name], y, counts)
        assert ours.score(outputs, y, counts) == pytest.approx(-expected)


@pytest.mark.parametrize("classes", TWO_CLASSES + MORE_CLASSES, ids=str)
def test_every_metric_of_classes_agrees_with_scikit_learn(classes):
    seed = list(str(classes).encode())
    random, task = np.random.default_rng(seed), Classification.of(np.array(classes))
    y = np.r_[np.arange(12) % task.width, random.integers(task.width, size=20)]
    outputs = random.integers(1, 5, (32, task.width)) + 0.5 * np.eye(task.width)[y]
    outputs /= outputs.sum(axis=1, keepdims=True)
    counts = np.r_[np.ones(12, int), random.integers(3, size=20)]
    rows, labels = np.repeat(np.arange(32), counts), task.classes[y]
    if task.width == 2:
        labels = 1 * np.isin(labels.astype(str), ["1", "1.0", "True"])
    # The label 1 sorts last in the peer's classes, although it is the first of 1 and 2.
    shown, compared = outputs[:, ::-1] if classes == [1, 2] else outputs, 0
    for name in CLASS_METRICS:
        peer = "roc_auc_ovr" if name == "roc_auc" else name
        try:
            score = metrics.get_scorer(peer)(Lookup().fit(None, labels), shown[rows], labels[rows])
        except ValueError:
            continue  # It is for two classes only, or for several labels per case.
        if np.isfinite(score):
            assert_agrees(task, name, outputs, y, 1.0 * counts, score)
            compared += 1
    assert compared > 30


@pytest.mark.parametrize("seed", range(3))
def test_every_metric_of_numbers_agrees_with_scikit_learn(seed):
    random = np.random.default_rng(seed)
    measured, predicted = random.uniform(1, 90, (2, 30))
    task, counts = Regression.of(measured), random.integers(3, size=30)
    y, outputs = task.encode(measured), task.encode(predicted)[:, None]
    for name in NUMBER_METRICS:
        peer = metrics.get_scorer(name)
        weights = {} if "max_error" in name else {"sample_weight": counts[counts > 0]}
        score = peer._sign * peer._score_func(
            measured[counts > 0], predicted[counts > 0], **weights
        )
        assert_agrees(task, name, outputs, y, 1.0 * counts, score)


def test_macro_f1_counts_a_class_that_is_only_predicted():
    truth, predicted = np.array([0, 0, 1, 1]), [0, 2, 1, 1]
    scores = Classification(np.arange(3)).scores(np.eye(3)[predicted], truth)
    assert scores.f1_macro == pytest.approx(metrics.f1_score(truth, predicted, average="macro"))
    assert scores.balanced_accuracy == 0.75


def test_a_files_whole_numbers_name_classes_that_were_floats():
    assert (
        Classification(np.array([0.0, 1.0])).scores(np.eye(2), np.array(["0", "1"])).accuracy == 1
    )


def test_a_scorer_without_sample_weights_is_shown_repeated_cases():
    y, counts = np.array([0, 1, 1]), np.array([3.0, 1, 0])
    scorer = metrics.make_scorer(lambda truth, answer: np.mean(truth == answer))
    metric = metric_for(Classification(np.arange(2)), scorer, y, counts)
    assert metric.score(np.eye(2)[[0, 0, 1]], y, counts) == 0.75


def test_a_logarithmic_metric_takes_a_negative_answer_as_the_smallest_target():
    task, y = Regression(0.0, 1.0), np.array([2.0, 50.0])
    metric = metric_for(task, "neg_mean_squared_log_error", y, np.ones(2))
    assert metric.score(np.array([[-9.0], [50.0]]), y, np.ones(2)) == 0


@pytest.mark.parametrize("name", ["f1", "f1_macro", "jaccard", "matthews_corrcoef"])
def test_the_threshold_is_chosen_on_the_held_out_outputs(name):
    y, own = np.array([0, 0, 0, 1, 1]), np.array([0.01, 0.02, 0.05, 0.12, 0.15])
    outputs, ones = np.column_stack([1 - own, own]), np.ones(5)
    metric = metric_for(Classification(np.array([False, True])), name, y, ones)
    decision = metric.tuned(Decision(), outputs, y, ones)
    assert decision(outputs).argmax(axis=1).tolist() == y.tolist()
    assert metric.tuned(Decision(), np.eye(2)[y], y, ones) == Decision()


def test_brier_score_weighs_classes_alike_under_a_balanced_metric():
    y, always_first = np.array([0, 0, 0, 1]), np.tile([1.0, 0.0], (4, 1))
    assert class_scorer("accuracy", y).loss(always_first) == pytest.approx(0.5)
    assert class_scorer("balanced_accuracy", y).loss(always_first) == pytest.approx(1.0)


def test_chance_is_the_best_constant_guess():
    y = np.array([0, 1, 1, 1])
    assert class_scorer("accuracy", y).chance() == 0.75
    assert (
        class_scorer("balanced_accuracy", y).chance() == class_scorer("roc_auc", y).chance() == 0.5
    )
