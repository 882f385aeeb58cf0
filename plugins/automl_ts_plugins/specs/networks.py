"""Specs of the learned wavelet and of the three networks."""

import math
from dataclasses import replace
from functools import partial

from automl_ts.plugin import Choice, Effort, Float, Kind, Params, Shape, Spec, hookimpl
from automl_ts.plugin.spec import TASKS
from automl_ts_plugins.specs import methods

IMPORT_SECONDS = 1.8
COMPILE_SECONDS = 1.5


def _steps(shape: Shape, params: Params) -> int:
    """Return the number of batches in an epoch, as `automl_ts.nn.Schedule` makes them."""
    if params.get("schedule") == "paper":
        default = min(max(shape.cases // 10, 2), 16)
    else:
        default = min(max(shape.cases // 16, 8), 64)
    return math.ceil(shape.cases / int(params.get("batch_size") or default))


def _network_cost(step: float, linear: float, square: float, shape: Shape, params: Params) -> float:
    """Predict the seconds that a network takes to train.

    Each step has an overhead of `step` seconds. Each time point takes `linear` seconds times the
    width, plus `square` seconds times the width's square.
    """
    width = params["width"]
    point = (linear + 3e-8 * shape.channels) * width + square * width**2
    epoch = step * (1 + width**2) * _steps(shape, params) + point * shape.cases * shape.length
    # Settling BatchNorm, finishing the head and predicting take about two epochs.
    return float(0.02 + (params["epochs"] + 2) * epoch)


def _lifting_cost(shape: Shape, params: Params) -> float:
    candidates = len(params["kernel_sizes"]) * params["channels"]
    epoch = 1e-3 * _steps(shape, params) + 1.2e-8 * candidates * shape.size
    return float(0.01 + (params["epochs"] + 1) * epoch)


def _lifting_output(shape: Shape, params: Params) -> Shape:
    return replace(shape, length=shape.length + shape.length % 2)


_NETWORKS = {
    "FCN": ("A fully convolutional network", partial(_network_cost, 1.3e-3, 3.5e-6, 3e-6)),
    "ResNet": ("A residual network", partial(_network_cost, 3.5e-3, 8e-6, 4e-6)),
    "Inception": (
        "One InceptionTime network, with kernels of three lengths",
        partial(_network_cost, 6e-3, 1.4e-5, 2e-6),
    ),
}


def _network(architecture: str, kind: Kind, suffix: str = "") -> Spec:
    description, cost = _NETWORKS[architecture]
    return Spec(
        architecture.lower() + suffix,
        kind,
        description,
        f"automl_ts_plugins.heads.networks:{architecture}{kind.title()}",
        method=methods.network(architecture),
        space={
            "width": Choice([0.125, 0.25, 0.5, 1.0]),
            "epochs": Choice([30, 100]),
            "learning_rate": Float(2e-3, 2e-2, log=True),
        },
        params={"width": 1.0, "epochs": 100, "learning_rate": None},
        takes="series",
        cost=cost,
        warm_up=IMPORT_SECONDS,
        effort=Effort("epochs", 10),
    )


@hookimpl
def automl_ts_decomposers() -> list[Spec]:
    return [
        Spec(
            "lifting",
            "decomposer",
            "A wavelet learned from the targets by multi-scale lifting",
            "automl_ts_plugins.decomposers.lifting:Lifting",
            method=methods.lifting,
            space={
                "lambda1": Float(1e-3, 1.0, log=True),
                "lambda2": Choice([0.0, 0.01, 0.1, 1.0]),
                "ratio": Choice([2, 4, 8, 16]),
                "kernel_sizes": Choice([(5, 3, 1), (3,), (7, 5, 3)]),
                "channels": Choice([8, 16, 32]),
                "split": Choice(["fixed", "adaptive"]),
            },
            params={
                "lambda1": 0.01,
                "lambda2": 0.0,
                "ratio": 8,
                "kernel_sizes": (5, 3, 1),
                "channels": 32,
                "split": "fixed",
                "epochs": 50,
            },
            tasks=TASKS,
            cost=_lifting_cost,
            output=_lifting_output,
            warm_up=IMPORT_SECONDS + COMPILE_SECONDS,
            effort=Effort("epochs", 5),
        )
    ]


@hookimpl
def automl_ts_classifiers() -> list[Spec]:
    return [_network(architecture, "classifier") for architecture in _NETWORKS]


@hookimpl
def automl_ts_regressors() -> list[Spec]:
    return [_network(architecture, "regressor", "_regressor") for architecture in _NETWORKS]
