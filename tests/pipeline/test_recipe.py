import pytest

from automl_ts import UserError
from automl_ts.pipeline.recipe import Branch, Prepare, Recipe, Step, parse_recipe
from automl_ts.plugin.registry import Registry

CATALOG = Registry().catalog


def test_the_notation_gives_the_recipe_that_it_spells():
    text = (
        "prepare(length=pad) -> (dwt(level=2) -> flatten) + rocket -> anova -> svm(kernel=linear)"
    )
    assert parse_recipe(text, CATALOG) == Recipe(
        (Branch((Step("dwt", {"level": 2}),), Step("flatten")), Branch((), Step("rocket"))),
        Step("svm", {"kernel": "linear"}),
        Step("anova"),
        Prepare(length="pad"),
    )


@pytest.mark.parametrize(
    "text",
    [
        "fcn",
        "(dwt → flatten) + covariates(weight=0.3) → anova → ridge",
        "lifting(kernel_sizes=(3,)) → fcn(width=0.5)",
        "prepare(cases=50, normalise='cases') → difference → spectrum → flatten → ridge",
        "(difference → rocket) + quantiles → anova(keep=0.1) → ridge",
    ],
)
def test_a_recipe_prints_as_it_is_read(text):
    assert str(parse_recipe(text, CATALOG)) == text


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("", "Cannot read the recipe"),
        ("flatten → ", "Cannot read the recipe"),
        ("flaten → ridge", "Did you mean 'flatten'"),
        ("flatten", "not a classifier"),
        ("dwt → ridge", "add an extractor"),
        ("flatten → fcn", "only decomposers can precede it"),
        ("flatten → dwt → ridge", "in a decomposer's place"),
        ("dwt → flatten + rocket → ridge", "in brackets"),
        ("covariates → ridge", "add an extractor"),
        ("flatten + covariates(weight=-1) → ridge", "weight of 0 or more"),
        ("flatten → svm(1)", "not a step"),
        ("flatten → svm(C=len('a'))", "Cannot read the recipe"),
        ("prepare(length=crop) → fcn", "stretch"),
    ],
)
def test_a_wrong_recipe_says_why(text, reason):
    with pytest.raises(UserError, match=reason):
        parse_recipe(text, CATALOG)
