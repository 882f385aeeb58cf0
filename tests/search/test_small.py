from dataclasses import replace

import numpy as np
import pytest

from automl_ts import UserError
from automl_ts.cli.printing import print_findings
from automl_ts.launch import fit
from automl_ts.pipeline.problem import Problem
from automl_ts.plugin.protocols import Locatable
from automl_ts.plugin.registry import Registry
from automl_ts.report import kept, trials, wording
from automl_ts.report.page import render
from automl_ts.run.search_table import settings_for
from automl_ts.search.plan import read_portfolio, recipes_in
from automl_ts.search.scope import Scope
from automl_ts.search.space import Space
from tests.search.test_space import sample

REGISTRY = Registry()


def test_the_model_keeps_to_the_limit_and_names_its_variables(planted, capsys):
    data = replace(
        planted(), axis=900.0 + 2 * np.arange(64), axis_name="wavelength", axis_unit="nm"
    )
    only = "identity,anova,ridge"
    result = fit(data, settings_for(None, trials=9, max_variables=3, only=only, in_process=True))
    assert {trial.variables for trial in result.trials if trial.is_selectable} == {1, 2, 3}
    assert len(result.model.members) == 1
    assert {variable.start for variable in kept(result)} <= {978, 980, 982}
    print_findings(result)
    assert "1. wavelength 980 nm" in capsys.readouterr().out
    assert trials.sizes(result).lines[1].x.tolist() == [1, 2, 3]
    assert "accuracy by number of variables" in render(result)
    assert "--max-variables 3" in wording.command(result)


def test_every_recipe_keeps_few_variables_that_have_a_place(planted):
    space = Space.of(Scope(max_variables=5), REGISTRY.catalog, Problem.of(planted()))
    planned = recipes_in(space, read_portfolio(REGISTRY, "small_portfolio"))
    assert {recipe.ranker.params["keep"] for recipe in planned} == {5}
    for recipe in planned + sample(space, 30):
        assert REGISTRY.catalog.params(recipe.ranker)["keep"] in range(1, 6)
        specs = [REGISTRY.catalog[s.name] for branch in recipe.branches for s in branch.steps]
        assert all(issubclass(spec.load(), Locatable) for spec in specs)


@pytest.mark.parametrize(
    ("scope", "message"),
    [
        ({"max_variables": 0}, "whole number from 1"),
        ({"only": ("fcn",)}, "cannot limit fcn"),
        ({"params": {"anova": {"keep": 0.5}}}, "must be a count up to"),
        ({"exclude": ("anova", "icomp_rfe", "svm_rfe", "gradient_rfe")}, "needs a ranker"),
    ],
)
def test_a_limit_that_cannot_hold_is_refused(planted, scope, message):
    with pytest.raises(UserError, match=message):
        Space.of(Scope(**{"max_variables": 5} | scope), REGISTRY.catalog, Problem.of(planted()))
