import pytest

from automl_ts import UserError
from automl_ts.pipeline.recipe import Branch, Prepare, Recipe, Step, parse_recipe
from automl_ts.plugin import Spec
from automl_ts.plugin.catalog import Catalog
from automl_ts.plugin.registry import Registry

CATALOG = Registry().catalog


class Seeded:
    def __init__(self, parts=(), size=0, random_state=None):
        self.parts, self.size, self.random_state = parts, size, random_state


def test_build_overlays_parameters_and_shares_none():
    catalog = Catalog([Spec("mine", "ranker", "", Seeded, params={"parts": [[]], "size": 1})])
    first = catalog.build(Step("mine", {"size": 2}), seed=7, threads=3)
    first.parts[0].append("fitted")
    assert (first.size, first.random_state) == (2, 7)
    assert vars(catalog.build(Step("mine"))) == {"parts": [[]], "size": 1, "random_state": None}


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
        ("flatten → svm(1)", "not a step"),
        ("flatten → svm(C=len('a'))", "Cannot read the recipe"),
        ("prepare(length=crop) → fcn", "stretch"),
    ],
)
def test_a_wrong_recipe_says_why(text, reason):
    with pytest.raises(UserError, match=reason):
        parse_recipe(text, CATALOG)
