from functools import partial

import pytest

from automl_ts.pipeline.recipe import parse_recipe
from automl_ts.plugin.registry import Registry
from automl_ts.search.history import culprits

recipe = partial(parse_recipe, catalog=Registry().catalog)
RECIPES = ["flatten → svm", "rocket → svm", "flatten → ridge"]


@pytest.mark.parametrize(
    ("failed", "culprit", "worked", "given_up"),
    [
        (["flatten → svm"], "svm", [], []),
        (["flatten → svm"] * 2, "svm", [], ["flatten → svm", "rocket → svm"]),
        (["flatten → svm"] * 2, "svm", ["hydra → svm", "flatten → ridge"], []),
        (["flatten → svm"] * 2, None, [], []),
        (["flatten → svm"] * 2, None, ["hydra → ridge"], ["flatten → svm"]),
        (["flatten → svm"] * 2, None, ["flatten → ridge"], RECIPES[:2]),
        (["flatten → svm", "hydra → svm"], None, ["rocket → ridge"], RECIPES[:2]),
    ],
)
def test_only_what_the_failures_single_out_is_given_up(failed, culprit, worked, given_up):
    failures = [(recipe(text), culprit) for text in failed]
    found = culprits(failures, map(recipe, worked), strikes=2)
    assert [t for t in RECIPES if any(names <= recipe(t).names for names in found)] == given_up
