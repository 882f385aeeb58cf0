import json

import numpy as np
import pytest
from sklearn import metrics

from automl_ts import AutoClassifier, UserError
from automl_ts.data import as_dataset
from automl_ts.report.runs import report
from automl_ts.run.settings import Settings
from automl_ts.validation import Classification, Decision, Regression, metric_for
from automl_ts.validation.decision import threshold_for
from automl_ts.validation.sklearn_scorers import scores_numbers

pytestmark = pytest.mark.filterwarnings("ignore::automl_ts.ConcernWarning")

NAMES = np.array(["freeze", "walk"])


def rare(cases, seed=0):
    """One case in eight is a freeze, which is hard to tell."""
    y = np.arange(cases) % 8 > 0
    return np.random.default_rng(seed).normal(size=(cases, 8)) + 0.6 * y[:, None], NAMES[1 * y]


def guesses(classes, cases=200):
    random = np.random.default_rng(0)
    y = random.choice(classes, cases, p=np.arange(1, classes + 1) / sum(range(classes + 1)))
    outputs = random.integers(1, 9, (cases, classes)) + 3.0 * np.eye(classes)[y]
    return outputs / outputs.sum(axis=1, keepdims=True), y, random.integers(0, 3, cases) * 1.0


def test_average_precision_is_of_the_rarer_of_two_classes_or_the_mean_of_more():
    outputs, y, counts = guesses(2)
    ours = metric_for(Classification(NAMES), "average_precision", y, counts)
    expected = metrics.average_precision_score(y == 0, outputs[:, 0], sample_weight=counts)
    assert ours.score(outputs, y, counts) == pytest.approx(expected)
    outputs, y, counts = guesses(3)
    ours = metric_for(Classification(np.arange(3)), "average_precision", y, counts)
    expected = metrics.average_precision_score(y, outputs, sample_weight=counts)
    assert ours.score(outputs, y, counts) == pytest.approx(expected)


def test_scores_by_class_agree_with_scikit_learn_and_name_a_stranger():
    outputs, y, _ = guesses(2)
    labels = np.where(np.arange(len(y)) < 5, "zigzag", NAMES[y])
    scores, predicted = Classification(NAMES).scores(outputs, labels), NAMES[outputs.argmax(axis=1)]
    assert scores.confusion == metrics.confusion_matrix(labels, predicted).tolist()
    assert scores.f1_macro == pytest.approx(metrics.f1_score(labels, predicted, average="macro"))
    expected = metrics.classification_report(labels, predicted, output_dict=True, zero_division=0)
    for key in ("recall", "precision"):
        assert scores.per_class["freeze"][key] == pytest.approx(expected["freeze"][key])
    assert scores.details()[-1].split() == ["0.000", "–", "5", "zigzag"]


def test_a_scorer_sees_the_users_labels_and_units():
    outputs, y, counts = guesses(2)
    predicted = NAMES[outputs.argmax(axis=1)]
    options = {"pos_label": "freeze", "sample_weight": counts}
    for choice, beta in (
        ("f1", 1),
        (metrics.make_scorer(metrics.fbeta_score, beta=2, pos_label="freeze"), 2),
    ):
        found = metric_for(Classification(NAMES), choice, y, counts).score(outputs, y, counts)
        assert found == pytest.approx(
            metrics.fbeta_score(NAMES[y], predicted, beta=beta, **options)
        )
    y, ones = np.array([0.0, 1.0]), np.ones(2)
    error = metric_for(Regression(100.0, 10.0), "neg_mean_absolute_error", y, ones)
    assert error.score(y[:, None] + 0.5, y, ones) == pytest.approx(-5)


def test_a_scorer_steers_the_decision_and_its_run_can_be_reported(tmp_path):
    scorer = metrics.make_scorer(metrics.fbeta_score, beta=2, pos_label="freeze")
    options = {"trials": 1, "in_process": True, "n_jobs": 1}
    plain = AutoClassifier(**options).fit(*rare(400))
    auto = AutoClassifier(metric=scorer, out=tmp_path, **options).fit(*rare(400))
    found = scorer(auto, *rare(4000, seed=1))
    assert found > scorer(plain, *rare(4000, seed=1)) + 0.1
    assert auto.estimate_.low < found < auto.estimate_.high
    assert report(tmp_path).estimate == auto.estimate_


def test_a_threshold_reaches_the_recall_and_takes_what_else_is_free():
    own = np.array([0.01, 0.02, 0.1, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.95])
    y, outputs = np.array([1, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0, 1]), np.column_stack([own, 1 - own])
    for recall, share in ((0.8, 0.2), (0.7, 0.25), (1.0, 0.015)):
        threshold = threshold_for(recall, 0, outputs, y, np.ones(12))
        assert threshold.share == pytest.approx(share)
        assert list(Decision(threshold=threshold)(outputs).argmax(axis=1) == 0) == list(own > share)


def test_the_recall_and_the_precision_that_are_promised_hold_on_new_cases(tmp_path):
    options = {"trials": 1, "in_process": True, "n_jobs": 1, "out": tmp_path}
    auto = AutoClassifier(recall={"freeze": 0.9}, **options).fit(*rare(800))
    point, found = (
        auto.result_.operating_point,
        auto.model_.evaluate(as_dataset(*rare(8000, seed=1))),
    )
    assert found.per_class["freeze"]["recall"] == pytest.approx(0.9, abs=0.05)
    assert point.precision.low < found.per_class["freeze"]["precision"] < point.precision.high
    assert auto.estimate_ == point.precision
    assert auto.estimate_.chance == pytest.approx(1 / 8)
    assert (
        json.loads((tmp_path / "summary.json").read_text("utf-8"))["operating_point"]["label"]
        == "freeze"
    )
    again = report(tmp_path)
    assert (again.operating_point, again.model.decision) == (point, auto.model_.decision)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"recall": "freeze=90"}, "such as freeze=0.9"),
        ({"recall": "freeze"}, "such as freeze=0.9"),
        ({"recall": "run=0.9"}, "the classes are 'freeze', 'walk'"),
        ({"metric": "r2"}, "r2 is not for classification"),
        ({"metric": "matthews"}, "Did you mean 'matthews_corrcoef'"),
        ({"metric": metrics.make_scorer(metrics.f1_score)}, "cannot score this data: pos_label"),
    ],
)
def test_a_mistake_is_refused_before_the_search(fit_recipes, options, message):
    with pytest.raises(UserError, match=message):
        fit_recipes(as_dataset(*rare(40)), **options)


def test_the_scorers_for_numbers_are_those_of_scikit_learns_regression_module():
    for name in metrics.get_scorer_names():
        module = metrics.get_scorer(name)._score_func.__module__
        assert scores_numbers(name) == module.endswith("regression"), name


def test_a_recall_is_kept_in_one_form():
    assert Settings(recall={1: 0.5}).recall == Settings(recall="1=.5").recall == "1=0.5"
