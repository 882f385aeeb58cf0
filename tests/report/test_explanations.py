from dataclasses import replace

import numpy as np
import pytest
from sklearn.decomposition import PCA

from automl_ts.report import charts, explanations
from automl_ts.report.svg import Frame
from automl_ts.run.reporting import with_importance


@pytest.fixture(scope="module")
def gapped(planted, fit_recipes):
    data = replace(planted(), axis=np.r_[0:20, 60:104] * 1.0)
    return with_importance(fit_recipes(data, "flatten → pls_da"))


def test_an_excluded_region_is_a_gap_in_every_chart(gapped):
    member = next(explanations.linear_members(gapped))
    for chart in (
        *charts.class_curves(gapped),
        *explanations.importance_curves(gapped),
        *explanations.coefficient_curves(gapped, member),
    ):
        line, frame = chart.lines[-1], Frame.of(chart, 400, 200)
        before, after = (line.x[run] for run in line.runs())
        assert before.max() < 20 < 60 <= after.min()
        assert frame.path(line).count("M") == frame.ribbon(line).count("M") == 2


def test_the_coefficients_give_the_members_log_odds(gapped):
    member, data = next(explanations.linear_members(gapped)), gapped.problem.data
    inputs = member.pipeline.branches[0].transform(data, {})
    odds = np.log(gapped.model.predict_proba(data))
    scores = inputs @ member.coefficients[0, :, 1]
    assert np.corrcoef(scores, odds[:, 1] - odds[:, 0])[0, 1] == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize(
    "recipe", ["flatten → ridge(kernel=cauchy)", "dwt → flatten → ridge", "quantiles → ridge"]
)
def test_only_weights_of_points_are_shown_as_coefficients(planted, fit_recipes, recipe):
    assert not list(explanations.linear_members(fit_recipes(planted(), recipe)))


def test_the_score_plot_is_pca(gapped):
    chart, problem = explanations.score_plot(gapped), gapped.problem
    pca = PCA(2).fit(problem.data.values[:, 0])
    expected = pca.transform(problem.data.values[problem.y == 0, 0])[:, 0]
    assert abs(np.corrcoef(chart.lines[0].x, expected)[0, 1]) == pytest.approx(1)
    assert chart.x_label == f"PC 1 ({pca.explained_variance_ratio_[0]:.1%})"
