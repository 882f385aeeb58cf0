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
        # The best single recipes. Most of their branches are in a worker's cache by now.
        f"rocket + scattering + quantiles + hydra + {_SHAPELETS} + dictionary → ridge",
        f"scattering + {_SHAPELETS} → ridge",
        # Weaker on average, but each wins on some data.
        "chemometric → flatten → pls_da",
        "chemometric → rocket → ridge",
        "spectrum → rocket → ridge",
        "quantiles → ridge",
        "flatten → ridge(kernel=cauchy)",
        "flatten → pls_da",
        "chemometric → flatten → svm(C=30)",
        "difference → shapelets(count=3000) → ridge",
        "quantiles → extra_trees(trees=96, features=0.02)",
        # The MCWT paper's method, and a small, short form of the AMSW paper's.
        "prepare(normalise=none) → mcwt → flatten → icomp_rfe → svm",
        "lifting(channels=8) → fcn(width=0.125, epochs=30)",
    ]
