import json
from dataclasses import replace
from html import unescape

import numpy as np
import pytest

from automl_ts import AutoRegressor, ConcernWarning
from automl_ts.cli.printing import print_findings
from automl_ts.data import as_dataset
from automl_ts.run.concerns import concerns
from automl_ts.validation.screening import screen
from tests.curves import bumps, mixtures


def faults(X, y, **options):
    found = screen(as_dataset(X, y), spectra=True, **options)
    return {(one.row, one.fault, one.is_left_out) for one in found.suspects}


def dirty():
    X, y = mixtures(80)
    y[17] *= 10
    X[40, 20:22] += 20
    return X, y


def test_clean_data_has_no_suspects():
    assert not any(faults(*mixtures(50, seed)) for seed in range(20))


def test_a_decimal_slip_and_a_spike_are_left_out_unless_that_is_turned_off():
    assert faults(*dirty()) == {(17, "reference", True), (40, "scan", True)}
    assert faults(*dirty(), leave_out=False) == {(17, "reference", False), (40, "scan", False)}


def test_replicates_with_one_wrong_reference_do_not_vouch_for_each_other():
    X, y = (np.repeat(each, 3, axis=0) for each in mixtures(30))
    X += np.random.default_rng(0).normal(0, 0.01, X.shape)
    y[6:9] /= 10
    assert faults(X, y) == {(row, "reference", True) for row in (6, 7, 8)}


def test_a_mild_error_is_only_named():
    X, y = mixtures(80)
    y[5] += 1.5
    assert faults(X, y) <= {(5, "reference", False)}
    y[5] = np.median(y) + 0.1
    X[9, 30] += 3
    assert (9, "scan", False) in faults(X, y)


def test_a_high_value_that_agrees_with_its_spectrum_is_no_error():
    X, y = mixtures(80)
    X[3] += 100 * np.exp(-0.5 * ((np.arange(60) - 30) / 4) ** 2)
    y[3] += 100
    assert not any(is_left_out or fault == "reference" for _, fault, is_left_out in faults(X, y))


def test_the_tail_of_a_logarithmic_response_is_no_error():
    X, y = mixtures(120)
    assert not faults(X, np.exp(y))


def test_faults_that_are_common_stay_in():
    X, y = mixtures(100)
    y[:8] *= 10
    assert not any(is_left_out for *_, is_left_out in faults(X, y))


def test_each_of_several_targets_is_screened_on_the_cases_that_have_it():
    X, y = mixtures(60)
    both = np.column_stack([y, 2 * y])
    both[:9, 1], both[30, 1] = np.nan, 900
    data = replace(as_dataset(X, y), labels=both, target_names=("fat", "water"))
    (suspect,) = screen(data).suspects
    assert (suspect.row, suspect.detail[:13]) == (30, "has water 900")


def test_a_swapped_label_is_named_only_where_the_classes_are_clear():
    for strength, expected in ((8.0, {(4, "label", False)}), (0.5, set())):
        X, y = bumps(cases=80, strength=strength)
        y[4] = 1
        assert faults(X, y) == expected


@pytest.mark.parametrize("X", [np.zeros((20, 30)), np.full((20, 30), 1e100), np.eye(20, 30)])
@pytest.mark.filterwarnings("error")
def test_degenerate_values_raise_no_error_or_warning(X):
    assert not any(fault == "reference" for _, fault, _ in faults(X, np.arange(20) + 0.5))


def test_a_run_trains_without_gross_errors_and_says_so_first(tmp_path, capsys):
    options = {"recipe": "flatten → ridge_regressor", "in_process": True, "n_jobs": 1}
    with pytest.warns(ConcernWarning, match="Left out of training"):
        auto = AutoRegressor(out=tmp_path, **options).fit(*dirty())
    new, truth = mixtures(200, seed=1)
    assert np.std(auto.predict(new) - truth) < 0.2
    sentence = auto.result_.screening.sentences()[0]
    # One error of nine times the true value, among 80 cases, makes nearly all of the RMSE.
    counted = float(sentence.split(" if these faulty cases")[0].split()[-1])
    assert counted == pytest.approx(0.9 * dirty()[1][17] / 80**0.5, rel=0.1)
    print_findings(auto.result_)
    assert capsys.readouterr().out.startswith(f"Check the data: {sentence}")
    page = unescape((tmp_path / "report.html").read_text("utf-8"))
    assert page.index(sentence) < page.index('class="verdict')
    assert json.loads((tmp_path / "summary.json").read_bytes())["concerns"][0] == sentence
    assert AutoRegressor(out=tmp_path, **options).fit(*dirty()).estimate_ == auto.estimate_
    assert AutoRegressor(screen=False, **options).fit(*dirty()).estimate_.value > 5


def test_the_rows_of_the_users_own_folds_stay_in_place(fit_recipes):
    cv = [(np.arange(60), np.arange(60, 80))]
    result = fit_recipes(as_dataset(*dirty()), "flatten → ridge_regressor", cv=cv)
    assert result.problem.splits.scored.tolist() == list(range(60, 80))
    assert concerns(result)[0].startswith("Trained on, but worth checking")


def test_a_value_that_a_covariate_may_explain_is_not_left_out():
    X, y = mixtures(80)
    is_treated = np.arange(80) < 3
    data = as_dataset(X, y + 30 * is_treated, covariates={"treated": 1.0 * is_treated})
    assert not len(screen(data, spectra=True).left_out)
