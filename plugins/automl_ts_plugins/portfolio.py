"""The recipes that are tried first, in order. docs/portfolio.md has the evidence for them."""

from automl_ts.plugin import hookimpl

_SHAPELETS = "shapelets(count=5000)"


@hookimpl
def automl_ts_portfolio() -> list[str]:
    return [
        # Each is strong alone. The first also decides how cases are prepared, and these five are
        # the model where nothing can be validated.
        "rocket → ridge",
        "hydra → ridge",
        "dictionary → ridge",
        f"{_SHAPELETS} → ridge",
        "rocket(poolings=all) + (difference → rocket(poolings=all)) → ridge",
        # Weaker on average, but cheap, and right where the others are wrong.
        "chemometric → flatten → pls_da",
        "quantiles → ridge",
        "spectrum → rocket → ridge",
        f"scattering + {_SHAPELETS} → ridge",
        f"rocket + scattering + quantiles + hydra + {_SHAPELETS} + dictionary → ridge",
        "difference → shapelets(count=3000) → ridge",
        "flatten → ridge(kernel=cauchy)",
        "flatten → pls_da",
        "quantiles → extra_trees(trees=96, features=0.02)",
        # The MCWT paper's method, and a small, short form of the AMSW paper's.
        "prepare(normalise=none) → mcwt → flatten → icomp_rfe → svm",
        "lifting(channels=8) → fcn(width=0.125, epochs=30)",
    ]
