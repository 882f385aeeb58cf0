"""The recipes that are tried first, in order. docs/portfolio.md has the evidence for them."""

from automl_ts.plugin import hookimpl

_SHAPELETS = "shapelets(count=5000)"
_MULTIROCKET = "rocket(poolings=all) + (difference → rocket(poolings=all))"


@hookimpl
def automl_ts_portfolio() -> list[str]:
    return [
        "rocket → ridge",
        "dictionary → ridge",
        "hydra → ridge",
        f"{_SHAPELETS} → ridge",
        "scattering + quantiles → ridge",
        f"rocket + scattering + quantiles + hydra + {_SHAPELETS} + dictionary → ridge",
        "chemometric → flatten → pls_da",
        f"{_MULTIROCKET} → ridge",
        "difference → shapelets(count=3000) → ridge",
        "quantiles → extra_trees(trees=96, features=0.02)",
    ]
