from dataclasses import replace

import numpy as np
import pytest

from automl_ts import UserError, load
from automl_ts.report import Coefficient, kept


def test_a_ranked_wavelet_coefficient_is_placed_on_the_users_axis(planted, fit_recipes, tmp_path):
    data = replace(planted(channels=2), axis=500.0 + 2 * np.arange(64))
    data.values[1::2, 0, 12:14] += [9, -9]
    result = fit_recipes(data, "dwt(wavelet='haar', level=2) → flatten → anova(keep=3) → ridge")
    found = kept(result)
    assert found[0] == Coefficient(0, data.channels[0], "detail 1", 524, 526, rank=1)
    assert found[1] == Coefficient(0, data.channels[1], "approximation 2", 580, 586, rank=2)
    assert len(found) == 3
    result.model.save(tmp_path / "model.amts")
    assert kept(load(tmp_path / "model.amts")) == found


def test_origins_compose_through_decomposers_and_branches(planted, fit_recipes):
    data = planted()
    data.values[1::2, 0, 9] += 40
    recipe = (
        "flatten + (difference → dwt(wavelet='haar', level=1) → flatten) → anova(keep=2) → ridge"
    )
    found = {(c.band, c.start, c.end) for c in kept(fit_recipes(data, recipe))}
    assert found == {("", *data.axis[[9, 9]]), ("detail 1 of difference", *data.axis[[8, 10]])}


def test_thresholding_lists_what_the_classifier_receives(planted, fit_recipes):
    result = fit_recipes(planted(), "mcwt(rule='vet') → flatten → ridge")
    assert 0 < len(kept(result)) == result.model.members[0].pipeline.variables < 64


def test_a_member_that_selects_nothing_lists_nothing(planted, fit_recipes):
    assert kept(fit_recipes(planted())) == []
    with pytest.raises(UserError, match="fitted"):
        kept(None)
