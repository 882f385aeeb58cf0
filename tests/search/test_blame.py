import pytest

from automl_ts.plugin.registry import Registry
from automl_ts.search.blame import Culprits, Fault

recipe = Registry().catalog.recipe
RECIPES = ["flatten → svm", "rocket → svm", "flatten → ridge"]


@pytest.mark.parametrize(
    ("failed", "error", "worked", "given_up"),
    [
        (["flatten → svm"], "svm: oops", [], []),
        (["flatten → svm"] * 2, "svm: oops", [], ["flatten → svm", "rocket → svm"]),
        (["flatten → svm"] * 2, "svm: oops", ["hydra → svm", "flatten → ridge"], []),
        (["flatten → svm"] * 2, "It crashed.", [], []),
        (["flatten → svm"] * 2, "It crashed.", ["hydra → ridge"], ["flatten → svm"]),
        (["flatten → svm"] * 2, "It crashed.", ["flatten → ridge"], RECIPES[:2]),
        (["flatten → svm", "hydra → svm"], "It crashed.", ["rocket → ridge"], RECIPES[:2]),
    ],
)
def test_only_what_the_failures_single_out_is_given_up(failed, error, worked, given_up):
    faults = [Fault(recipe(text), error) for text in failed]
    culprits = Culprits.of(faults, map(recipe, worked), strikes=2)
    assert [text for text in RECIPES if culprits.are_in(recipe(text))] == given_up
