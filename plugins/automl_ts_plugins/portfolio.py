"""The recipes that are tried first, in order."""

from automl_ts.plugin import hookimpl


@hookimpl
def automl_ts_portfolio() -> list[str]:
    return [
        "rocket → ridge",
        "difference → rocket → ridge",
        "scattering → ridge",
        "quantiles → extra_trees",
        "hydra → ridge",
        "shapelets → ridge",
        "rocket + (difference → rocket) + scattering + hydra + shapelets → ridge",
        "chemometric → flatten → pls_da",
    ]
