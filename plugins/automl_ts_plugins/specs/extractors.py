"""The built-in extractors. Costs are in seconds, from timings on one core with AVX-512."""

from collections.abc import Callable
from dataclasses import replace

from automl_ts.plugin import Choice, Effort, Float, Int, Params, Shape, Spec, hookimpl
from automl_ts.plugin.spec import TASKS
from automl_ts_plugins.limits import (
    HYDRA_OCTAVES,
    HYDRA_SCALING_CASES,
    ROCKET_DILATIONS,
    SUBSET_CHANNELS,
    intervals,
    scattering_levels,
)
from automl_ts_plugins.specs import methods

_PACKAGE = "automl_ts_plugins.extractors"
_WRITE = 4e-9  # Per feature and case. On short series this is most of the cost.


def _features(count: Callable[[Shape, Params], int]) -> Callable[[Shape, Params], Shape]:
    return lambda shape, params: replace(shape, channels=1, length=count(shape, params))


def _points(shape: Shape) -> float:
    """Count the points in whole blocks of 16 cases, with extra for series that outgrow a cache."""
    return -(-shape.cases // 16) * 16 * shape.length * (1 + shape.length / 50_000)


def _region_features(shape: Shape, params: Params) -> int:
    share: float = min(params["width"], 1 - params["start"])
    return shape.channels * max(1, round(share * shape.length))


def _scattering_features(shape: Shape, params: Params) -> int:
    levels = scattering_levels(shape.length)
    parts = 2 ** min(params["depth"], shape.length.bit_length()) - 1
    summaries = (levels + 1) * parts + levels * (levels + 1) // 2
    return int(min(params["features"], 8 * summaries * len(params["wavelets"]) * shape.channels))


def _scattering_cost(shape: Shape, params: Params) -> float:
    levels = scattering_levels(shape.length)
    passes = len(params["wavelets"]) * (levels + 1) * (params["depth"] + levels)
    return float(0.01 + 3e-9 * passes * shape.cases * shape.channels * (shape.length + 100))


def _quantiles_features(shape: Shape, params: Params) -> int:
    views = shape.length, shape.length - 1, shape.length - 2, shape.length // 2 + 1
    widths = (stop - start for view in views for start, stop in intervals(view, params["depth"]))
    count = sum(1 + (width - 1) // params["divisor"] for width in widths)
    return int(min(params["features"], count * shape.channels))


def _quantiles_cost(shape: Shape, params: Params) -> float:
    return float(0.01 + 4e-8 * params["depth"] * shape.cases * shape.channels * (shape.length + 50))


def _rocket_features(shape: Shape, params: Params) -> int:
    unit = 84 if params["poolings"] == "ppv" else 4 * 84
    return int(max(1, params["features"] // unit) * unit)


def _rocket_cost(shape: Shape, params: Params) -> float:
    features = _rocket_features(shape, params)
    dilations = min(ROCKET_DILATIONS, features // 84)
    per_point = 1.3e-8 * dilations + 2.4e-11 * features
    return 0.008 + per_point * _points(shape) + _WRITE * features * shape.cases


def _hydra_features(shape: Shape, params: Params) -> int:
    octaves = max(1, ((shape.length - 1) // 8).bit_length())
    return int(32 * (params["groups"] // 2) * min(octaves, HYDRA_OCTAVES))


def _hydra_cost(shape: Shape, params: Params) -> float:
    scaling = replace(shape, cases=min(shape.cases, HYDRA_SCALING_CASES))
    per_feature = 1.4e-10 * (_points(shape) + _points(scaling)) + _WRITE * shape.cases
    return 0.005 + _hydra_features(shape, params) * per_feature


def _shapelets_cost(shape: Shape, params: Params) -> float:
    matching = min(shape.channels, SUBSET_CHANNELS) ** 0.4 * (6e-6 + 2.8e-10 * _points(shape))
    return float(params["count"] * (matching + 3 * _WRITE * shape.cases))


def _dictionary_cost(shape: Shape, params: Params) -> float:
    counting = 4e-4 + (2.5e-9 + 1.2e-10 * params["window"]) * _points(shape)
    return float(params["dictionaries"] * (counting + 256 * _WRITE * shape.cases))


@hookimpl
def automl_ts_extractors() -> list[Spec]:
    return [
        # The first is in the plainest recipe. Clipped features would spoil a linear calibration.
        Spec(
            "region",
            "extractor",
            "The values in one spectral region: as they are, Pareto-scaled or autoscaled",
            f"{_PACKAGE}.values:Region",
            method=methods.region,
            space={
                "start": Float(0, 0.8),
                "width": Float(0.1, 1),
                "scaling": Choice(["none", "pareto", "auto"]),
            },
            params={"start": 0.0, "width": 1.0, "scaling": "none"},
            tasks=["regression"],
            cost=lambda shape, _: 6e-9 * shape.size,
            output=_features(_region_features),
            shareable=True,
        ),
        Spec(
            "flatten",
            "extractor",
            "The values themselves, without those that are constant in training",
            f"{_PACKAGE}.values:Flatten",
            method=methods.flatten,
            cost=lambda shape, _: 3e-9 * shape.size,
            output=_features(lambda shape, _: shape.width),
            shareable=True,
            local=True,
        ),
        Spec(
            "scattering",
            "extractor",
            "Quantiles of undecimated wavelet bands, and of their envelopes' bands",
            f"{_PACKAGE}.scattering:Scattering",
            method=methods.scattering,
            space={"depth": Int(1, 5)},
            params={"wavelets": ("haar", "db2", "db4"), "depth": 4, "features": 20_000},
            cost=_scattering_cost,
            output=_features(_scattering_features),
            warm_up=0.05,
            shareable=True,
            fit_once=True,
        ),
        Spec(
            "rocket",
            "extractor",
            "MiniRocket's dilated convolutions, optionally with MultiRocket's four poolings",
            f"{_PACKAGE}.rocket:Rocket",
            method=methods.rocket,
            space={"poolings": Choice(["ppv", "all"])},
            params={"features": 10_000, "poolings": "ppv"},
            cost=_rocket_cost,
            output=_features(_rocket_features),
            warm_up=1.5,
            effort=Effort("features", least=840),
            shareable=True,
            fit_once=True,
        ),
        Spec(
            "hydra",
            "extractor",
            "Hydra's tallies of competing random kernels",
            f"{_PACKAGE}.hydra:Hydra",
            method=methods.hydra,
            params={"groups": 64},
            cost=_hydra_cost,
            output=_features(_hydra_features),
            warm_up=1.5,
            effort=Effort("groups", least=8),
            shareable=True,
            fit_once=True,
        ),
        Spec(
            "quantiles",
            "extractor",
            "QUANT's quantiles of intervals in the series, its differences and its spectrum",
            f"{_PACKAGE}.quantiles:Quantiles",
            method=methods.quantiles,
            space={"depth": Int(1, 7), "divisor": Choice([2, 4, 8, 16])},
            params={"depth": 6, "divisor": 4, "features": 20_000},
            min_length=3,
            cost=_quantiles_cost,
            output=_features(_quantiles_features),
            warm_up=0.05,
            shareable=True,
            fit_once=True,
        ),
        Spec(
            "shapelets",
            "extractor",
            "Distances to random dilated windows of the training cases (RDST)",
            f"{_PACKAGE}.shapelets:Shapelets",
            method=methods.shapelets,
            space={"count": Choice([3000, 5000, 10_000]), "normalised": Float(0, 1)},
            params={"count": 10_000, "normalised": 0.8},
            tasks=TASKS,
            min_length=11,
            cost=_shapelets_cost,
            output=_features(lambda _, params: 3 * params["count"]),
            warm_up=1.5,
            effort=Effort("count", least=500),
            fit_once=True,
        ),
        Spec(
            "dictionary",
            "extractor",
            "Histograms of Fourier words in random dilated windows (after WEASEL 2.0)",
            f"{_PACKAGE}.dictionary:Dictionary",
            method=methods.dictionary,
            space={"dictionaries": Choice([32, 128]), "window": Int(12, 84, log=True)},
            params={"dictionaries": 128, "window": 24},
            min_length=4,
            cost=_dictionary_cost,
            output=_features(lambda _, params: 256 * params["dictionaries"]),
            warm_up=1.5,
            effort=Effort("dictionaries", least=16),
            shareable=True,
            fit_once=True,
        ),
    ]
