from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import chi2
from sklearn.decomposition import PCA

from automl_ts.data import as_dataset
from automl_ts.report import signals
from automl_ts.report.chart import Frame
from automl_ts.report.runs import with_importance
from tests.curves import mixtures


@pytest.fixture(scope="module")
def gapped(planted, fit_recipes):
    data = replace(planted(), axis=np.r_[0:20, 60:104] * 1.0)
    return with_importance(fit_recipes(data, "flatten → pls_da"))


def test_an_excluded_region_is_a_gap_in_every_chart(gapped):
    for chart in (
        *signals.class_curves(gapped),
        *signals.importance_curves(gapped),
        *signals.coefficient_curves(gapped),
    ):
        line, frame = chart.lines[-1], Frame(chart, 400, 200)
        before, after = (line.x[run] for run in line.runs())
        assert before.max() < 20 < 60 <= after.min()
        assert frame.path(line).count("M") == frame.ribbon(line).count("M") == 2


def test_the_coefficients_give_the_members_log_odds(gapped):
    coefficients, data = signals.linear_members(gapped)[0], gapped.problem.data
    inputs = gapped.model.members[0].pipeline.branches[0].transform(data, {})
    odds = np.log(gapped.model.predict_proba(data))
    scores = inputs @ coefficients[0, :, 1]
    assert np.corrcoef(scores, odds[:, 1] - odds[:, 0])[0, 1] == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize(
    "recipe", ["flatten → ridge(kernel=cauchy)", "dwt → flatten → ridge", "quantiles → ridge"]
)
def test_only_weights_of_points_are_shown_as_coefficients(planted, fit_recipes, recipe):
    assert not signals.linear_members(fit_recipes(planted(), recipe))


def test_the_score_plot_is_pca(gapped):
    chart, problem = signals.principal_components(gapped)[0], gapped.problem
    pca = PCA(2).fit(problem.data.values[:, 0])
    expected = pca.transform(problem.data.values[problem.y == 0, 0])[:, 0]
    assert abs(np.corrcoef(chart.legend["bump"].x, expected)[0, 1]) == pytest.approx(1)
    assert chart.x_label == f"PC 1 ({pca.explained_variance_ratio_[0]:.1%})"


def test_t2_and_q_are_those_of_a_pca_and_name_an_odd_scan(fit_recipes):
    X, y = mixtures(80)
    X[11, 20] += 0.8
    result = fit_recipes(as_dataset(X, y, task="regression"), "flatten → pls")
    limits, usual, far = signals.principal_components(result)[1].lines
    pca, row = PCA(3).fit(X), result.problem.data.ids.tolist().index(far.names[0])
    scores = pca.transform(X)
    q = np.square(X - pca.inverse_transform(scores)).sum(axis=1) / X.var(axis=0).sum()
    assert row == 11
    assert far.x[0] == pytest.approx((scores[11] ** 2 / pca.explained_variance_).sum(), rel=1e-3)
    assert far.y[0] == pytest.approx(q[11], rel=1e-3)
    assert limits.x.max() == pytest.approx(chi2.ppf(0.99, 3))
    assert len(usual.x) >= 76
