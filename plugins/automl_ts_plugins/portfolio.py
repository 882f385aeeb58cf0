"""The recipes that are tried first, in order.

The default search space holds every one of them, so the sampler can explore near the best. They
are written as it would write them, without the parameters that have their default value.
"""

from automl_ts.plugin import hookimpl

_SHAPELETS = "shapelets(count=5000)"


@hookimpl
def automl_ts_portfolio() -> list[str]:
    return _for_classes() + _for_numbers()


def _for_classes() -> list[str]:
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
        "lifting(channels=8) → fcn(width=0.125, epochs=30, learning_rate=0.005)",
    ]


def _for_numbers() -> list[str]:
    coarse, scattering = "quantiles(depth=3, divisor=8)", "scattering(depth=2)"
    kernel = "ridge_regressor(kernel=cauchy, trend=0)"
    return [
        "rocket → ridge_regressor",
        f"{scattering} → ridge_regressor",
        f"{coarse} → svr(C=1)",
        f"{coarse} → extra_trees_regressor(trees=96)",
        "region → pls",
        f"{coarse} → ridge_regressor",
        f"{scattering} → svr(C=1)",
        "quantiles(depth=1) → svr(C=1)",
        f"quantiles(depth=1) → {kernel}",
        f"{scattering} → {kernel}",
        "flatten → svr(C=1)",
        "rocket → svr(C=1)",
        "quantiles → ridge_regressor",
        "hydra → ridge_regressor",
        "dictionary(dictionaries=32) → ridge_regressor",
        "quantiles(depth=1) → extra_trees_regressor(trees=96, features=0.2)",
        "flatten → extra_trees_regressor(trees=96)",
    ]


@hookimpl
def automl_ts_stream_portfolio() -> list[str]:
    """Return recipes that predict quickly, since a log has many windows.

    The trees are for classes that differ in a channel's plain level.
    """
    coarse, trees = "quantiles(depth=2, divisor=16)", "extra_trees(trees=96)"
    return [
        # The first also compares the windows. It minds a sensor's gain and tilt less than rocket.
        "hydra → ridge",
        "rocket → ridge",
        f"{coarse} → {trees}",
        "spectrum(scale=log) → flatten → ridge",
        f"spectrum(scale=log) → flatten → {trees}",
        f"flatten → {trees}",
        f"rocket + hydra + {coarse} → ridge",
        "prepare(normalise=cases) → rocket → ridge",
        f"{coarse} → ridge(kernel=cauchy)",
        "difference → rocket → ridge",
    ]


@hookimpl
def automl_ts_motion_portfolio() -> list[str]:
    """Return a recipe for each way in which new wearers differ. `copies` turns the sensors."""
    return [
        "gravity → rocket → ridge",
        "prepare(normalise=none) → magnitude → rocket → ridge",
        "prepare(copies=1) → gravity → hydra → ridge",
        "prepare(copies=1) → gravity → quantiles(depth=2, divisor=16)"
        " → extra_trees(trees=96, features=0.1)",
    ]


# By default, `chemometric` is SNV and then the first derivative over 11 points.
_SNV = "chemometric(derivative=0, window=1)"
_SLOPE = "chemometric(scatter=none)"
_CURVATURE = "chemometric(scatter=none, derivative=2, window=21)"
_SNV_SLOPE = "chemometric"

_LINEAR = "ridge_regressor"
_NEARLY_LINEAR = "ridge_regressor(kernel=cauchy)"
_CURVED = "ridge_regressor(kernel=cauchy, width=5, trend=1)"


@hookimpl
def automl_ts_spectra_portfolio() -> list[str]:
    return _for_classes_of_spectra() + _for_numbers_of_spectra()


def _for_classes_of_spectra() -> list[str]:
    """Return recipes for spectra, and for any other curves that share one shape.

    SNV and a derivative make several of them ignore offset and gain.
    """
    rocket, *strong = _for_classes()[:4]
    return [
        rocket,
        "chemometric → flatten → ridge(kernel=cauchy)",
        *strong,
        "chemometric → flatten → ridge",
        "chemometric → quantiles → ridge",
        "chemometric → rocket → ridge",
        "chemometric → dictionary → ridge",
    ]


def _for_numbers_of_spectra() -> list[str]:
    """Cross pretreatments with heads. A shorter list did worse on problems that it had not seen."""
    with_pls = [
        "region",
        f"{_CURVATURE} → region",
        f"{_SNV_SLOPE} → region",
        f"{_SLOPE} → region",
        f"{_SNV} → region",
        "chemometric(derivative=2, window=21) → region",
    ]
    whole = [
        "region",
        f"{_CURVATURE} → {_SNV} → region",
        "chemometric(window=31) → region(scaling=auto)",
        "chemometric(baseline=envelope, derivative=0, window=1) → region",
        "chemometric(scatter=none, window=31) → region",
        f"{_SLOPE} → region(scaling=auto)",
        f"{_SLOPE} → {_SNV} → region",
        "chemometric(derivative=2, window=41) → region(scaling=auto)",
        f"{_SNV} → dwt(drop=1) → region(scaling=pareto)",
        *with_pls[1:],
        "dwt(drop=1) → region(scaling=pareto)",
        "chemometric(window=31) → region",
        "chemometric(derivative=2, window=41) → region",
        f"{_SLOPE} → {_SNV} → region(scaling=auto)",
    ]
    parts = [
        f"{view} → region({f'start={start}, ' if start else ''}width={width})"
        for view, width in ((_SNV_SLOPE, 0.5), (_SNV_SLOPE, 0.25), (_CURVATURE, 0.5), (_SNV, 0.5))
        for start in (0, 0.25, 0.5, 0.75)
        if start + width <= 1
    ]
    rounds = [
        (whole[:1], [_LINEAR, "pls"]),
        (whole[1:9], [_NEARLY_LINEAR, _LINEAR]),
        (parts, [_LINEAR, _NEARLY_LINEAR]),
        (whole, [_CURVED, _LINEAR, _NEARLY_LINEAR]),
        (with_pls, ["pls"]),
    ]
    # With its own preparation, a recipe is spared the comparison that might make every view SNV.
    recipes = (
        f"prepare(normalise=none) → {view} → {head}"
        for views, heads in rounds
        for view in views
        for head in heads
    )
    return list(dict.fromkeys(recipes))


@hookimpl
def automl_ts_small_portfolio() -> list[str]:
    """Cross pretreatments with rankers. Only elimination notices that neighbours are redundant."""
    views = ["", f"{_SNV_SLOPE} → ", f"{_CURVATURE} → ", "dwt → ", f"{_SNV} → "]
    rankers = ["svm_rfe(kernel=linear, C=0.1)", "anova", "svm_rfe"]
    heads = ["ridge", "svm(C=10)", "ridge_regressor", "svr"]
    recipes = [
        f"{view}flatten → {ranker} → {head}"
        for ranker in rankers
        for view in views
        for head in heads
    ]
    return [*recipes, "prepare(normalise=none) → mcwt → flatten → icomp_rfe → svm"]


@hookimpl
def automl_ts_portable_portfolio() -> list[str]:
    """Return recipes to distil from. Only the branches of the kept features are deployed."""
    rocket = "rocket(features=1700)"
    pool = f"{rocket} + (difference → {rocket}) + (chemometric → {rocket})"
    views = ["region", f"{_SNV} → region", f"{_SLOPE} → region", f"{_SNV_SLOPE} → region"]
    return [
        f"{pool} → ridge",
        "flatten → ridge",
        "chemometric → flatten → ridge",
        *(f"{view} → ridge_regressor" for view in [pool, *views]),
    ]
