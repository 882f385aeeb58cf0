"""Two of aeon's methods, as automl-ts components. aeon is imported only when one is used."""

from dataclasses import replace

from automl_ts.plugin import Choice, Float, Params, Shape, Spec, hookimpl


def _catch22_output(shape: Shape, params: Params) -> Shape:
    return replace(shape, channels=1, length=shape.channels * (24 if params["moments"] else 22))


def _catch22_cost(shape: Shape, params: Params) -> float:
    return shape.cases * shape.channels * (5e-4 + 5e-7 * shape.length)


def _dtw_cost(shape: Shape, params: Params) -> float:
    """A fold compares a quarter as many cases as it trains on with each of those."""
    cells = shape.length**2 * params["window"] * (8e-9 + 3e-10 * shape.channels)
    return float(shape.cases**2 / 4 * (6e-6 + cells))


@hookimpl
def automl_ts_extractors() -> list[Spec]:
    return [
        Spec(
            "catch22",
            "extractor",
            "22 canonical features of each channel's dynamics",
            "automl_ts_aeon.catch22:Catch22",
            space={"moments": Choice([True, False])},
            params={"moments": True},
            min_length=10,
            cost=_catch22_cost,
            output=_catch22_output,
            warm_up=1.0,
            shareable=True,
            fit_once=True,
        )
    ]


@hookimpl
def automl_ts_classifiers() -> list[Spec]:
    return [
        Spec(
            "dtw",
            "classifier",
            "The nearest neighbour under dynamic time warping",
            "automl_ts_aeon.dtw:DtwNeighbour",
            space={"window": Float(0.01, 0.5, log=True), "sharpness": Float(1, 30, log=True)},
            params={"window": 0.1, "sharpness": 4.0},
            takes="series",
            cost=_dtw_cost,
            warm_up=1.0,
        )
    ]


@hookimpl
def automl_ts_portfolio() -> list[str]:
    return ["catch22 → extra_trees"]
