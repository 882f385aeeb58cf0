import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest

from automl_ts import AutoClassifier, UserError
from automl_ts.report import plots, what_matters
from automl_ts.report.runs import with_importance


@pytest.fixture(scope="module")
def result(planted, fit_recipes):
    data = planted(labels=(r"$\nonsense$", "_hidden"))
    return with_importance(fit_recipes(data, "dwt(level=1) → flatten → anova(keep=3) → ridge"))


@pytest.mark.parametrize(
    "name", ["curves", "decomposition", "confusion", "calibration", "progress"]
)
def test_every_plot_draws_whatever_the_labels(result, name):
    figure = getattr(plots, name)(result)
    figure.set_dpi(30)
    assert figure._repr_png_().startswith(b"\x89PNG")


def test_curves_are_the_class_means_with_the_bands_shaded(result):
    figure, problem = plots.curves(SimpleNamespace(result_=result)), result.problem
    for code, line in enumerate(figure.axes[0].lines):
        np.testing.assert_allclose(
            line.get_ydata(), problem.data.values[problem.y == code, 0].mean(0)
        )
    assert [patch.get_x() for patch in figure.axes[0].patches] == [
        b.start for b in result.importance
    ]
    names = [text.get_text() for text in figure.legends[0].texts]
    assert names == [r"\$\nonsense\$", "_hidden", "± one standard deviation", "important band"]


def test_what_cannot_be_plotted_is_refused(planted, fit_recipes):
    with pytest.raises(UserError, match="No member splits"):
        plots.decomposition(fit_recipes(planted()))
    with pytest.raises(UserError, match="fitted"):
        plots.curves(AutoClassifier())


def test_a_runs_folder_serves_as_its_estimator_does(planted, tmp_path):
    auto = AutoClassifier(trials=1, only="flatten", in_process=True, out=tmp_path).fit(planted())
    curve = plots.importance(str(tmp_path)).axes[0].lines[-1].get_ydata()
    assert curve.tolist() == [point.value for point in auto.result_.importance_curve]
    assert what_matters(tmp_path) == what_matters(auto) != []
    with pytest.raises(UserError, match=r"^This needs a run's folder.{20,60} Model that.{,30}$"):
        what_matters(auto.model_)
    with pytest.raises(UserError, match="holds no finished run"):
        plots.curves(tmp_path / "absent")


def test_a_plain_import_is_light_and_still_leads_to_the_plots():
    script = """
import sys, automl_ts
assert "numpy" not in sys.modules
automl_ts.report.what_matters
assert "matplotlib" not in sys.modules
print(automl_ts.report.plots.curves.__name__)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "curves\n"
