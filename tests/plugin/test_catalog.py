from automl_ts.pipeline.recipe import Step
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
