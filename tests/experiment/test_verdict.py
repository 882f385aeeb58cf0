import numpy as np
import pandas as pd
import pytest

from automl_ts.data import as_dataset
from automl_ts.experiment.verdict import ablate, verdicts
from automl_ts.plugin import Spec
from automl_ts.plugin.bases import SeriesTransformer
from automl_ts.plugin.registry import Registry


class Point(SeriesTransformer):
    def __init__(self, at=0):
        self.at = at

    def apply(self, X):
        return X[:, :, self.at]


PLUGINS = [
    Spec(name, "extractor", "", Point, params={"at": at}, shareable=True)
    for at, name in enumerate(["strong", "weak", "noise"])
]
CATALOG = Registry(PLUGINS).catalog


@pytest.fixture
def verdict_on(tmp_path):
    """Gives the verdict on rows of (data set, trials, weight, gain, the gain's error)."""

    def verdict(rows):
        columns = ["dataset", "judged_trials", "judged_weight", "gain", "gain_error"]
        table = pd.DataFrame(rows, columns=columns).assign(arm="search", judged="mine")
        table.to_csv(tmp_path / "results.csv")
        return verdicts(tmp_path / "results.csv")[0]

    return verdict


def data(seed):
    X, y = np.random.default_rng(seed).normal(size=(100, 3)), np.arange(100) % 2
    return as_dataset(X + y[:, None] * [8, 1, 0], y)


def test_a_component_is_credited_with_the_paired_difference(fit_recipes):
    result = fit_recipes(data(0), "strong → ridge", "weak → ridge", plugins=PLUGINS)
    weak = fit_recipes(data(0), "weak → ridge", plugins=PLUGINS).model.evaluate(data(1)).accuracy
    found = ablate(result, ["strong"], data(1), CATALOG)
    assert (found["judged_trials"], found["judged_weight"]) == (1, 1)
    assert found["gain"] == pytest.approx(1 - weak)
    assert found["gain_error"] == pytest.approx(np.sqrt(weak * (1 - weak) / 100), rel=0.2)
    assert list(ablate(result, ["weak"], data(1), CATALOG).values()) == ["weak", 1, 0, 0, 0]


def test_a_component_is_not_credited_with_its_partners_work(fit_recipes):
    result = fit_recipes(data(0), "strong + noise → ridge", "weak → ridge", plugins=PLUGINS)
    assert ablate(result, ["noise"], data(1), CATALOG)["gain"] <= 0


@pytest.mark.parametrize(
    ("gains", "weight", "conclusion"),
    [
        ([0.01] * 6, 0.5, "helps"),
        ([-0.01] * 6, 0.5, "harms"),
        ([0.2] * 5, 0.5, "too few data sets"),
        ([0.5] + [0] * 7, 0.5, "no clear effect"),
        ([0.01] * 14 + [-0.3], 0.5, "helps"),
        ([-0.01] * 14 + [0.3], 0.5, "harms"),
        ([0] * 6, 0, "never in the model"),
    ],
)
def test_the_conclusion_needs_agreement_among_enough_sets(verdict_on, gains, weight, conclusion):
    verdict = verdict_on([(name, 1, weight, gain, 0.01) for name, gain in enumerate(gains)])
    assert str(verdict).startswith(f"mine, in search: {conclusion}.")


def test_more_seeds_do_not_narrow_the_error_of_one_test_set(verdict_on):
    found = verdict_on([("set", 1, 0.5, 0.03, 0.02)] * 9).datasets.loc["set"]
    assert (found.low, found.high) == pytest.approx((0.03 - 0.0392, 0.03 + 0.0392))


@pytest.mark.parametrize(("ran", "total"), [(0, 1), (2, 10), (5, 6), (7, 20)])
def test_a_component_that_hardly_ran_is_untested(verdict_on, ran, total):
    verdict = verdict_on([(name, int(name < ran), 0, 0, 0) for name in range(total)])
    assert f"untested. It ran on {ran} of {total}" in str(verdict)
