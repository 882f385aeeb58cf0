"""Specs of the built-in rankers."""

from dataclasses import replace

from automl_ts.plugin import Choice, Float, Int, Params, Shape, Spec, hookimpl
from automl_ts.plugin.spec import TASKS
from automl_ts_plugins.limits import ONE_BY_ONE, RANKED_CASES
from automl_ts_plugins.specs import methods

_PACKAGE = "automl_ts_plugins.rankers"


def _output_shape(shape: Shape, params: Params) -> Shape:
    keep = params["keep"]
    count = max(1, round(keep * shape.width)) if keep < 1 else min(keep, shape.width)
    return replace(shape, channels=1, length=count)


def _elimination_spec(
    name: str, target: str, criterion: str, machines: int, per_value: float
) -> Spec:
    """Return the spec of a recursive elimination.

    Its cost assumes that it trains `machines` SVMs in each round, and spends `per_value` seconds
    on each value of the data.
    """

    def cost(shape: Shape, params: Params) -> float:
        cases = min(shape.cases, RANKED_CASES)
        rounds = min(shape.width, ONE_BY_ONE + shape.width.bit_length() * 2)
        fit = 8e-4 + 2e-8 * cases**2 + 3e-6 * shape.classes**2
        if params["kernel"] == "linear":  # libsvm converges slowly where classes overlap
            fit *= 1 + params["C"]
        if params.get("refit"):
            return rounds * min(shape.width, 1000) / 4 * machines * fit
        updates = 3e-9 * cases**2 * min(shape.width, 100) / 2
        return rounds * (machines * fit + updates) + per_value * cases * shape.width

    return Spec(
        name,
        "ranker",
        f"Recursive elimination by {criterion}",
        f"{_PACKAGE}.elimination:{target}",
        method=methods.elimination(name, criterion),
        space={
            "keep": Int(1, 100, log=True),
            "kernel": Choice(
                ["cauchy", "gaussian", "inverse_multiquadric", "linear", "polynomial"]
            ),
            "C": Float(0.1, 10, log=True),
        },
        params={"keep": 10, "kernel": "cauchy", "C": 1.0},
        tasks=TASKS,
        cost=cost,
        output=_output_shape,
        warm_up=0.1,
    )


@hookimpl
def automl_ts_rankers() -> list[Spec]:
    return [
        Spec(
            "anova",
            "ranker",
            "Keeps the features whose variance the target explains best",
            f"{_PACKAGE}.anova:Anova",
            method=methods.anova,
            space={"keep": Float(0.01, 0.7, log=True)},
            params={"keep": 0.2},
            tasks=TASKS,
            cost=lambda shape, params: 0.001 + 1e-8 * shape.size,
            output=_output_shape,
        ),
        _elimination_spec("icomp_rfe", "IcompRfe", "information complexity under an SVM", 5, 5e-7),
        _elimination_spec("svm_rfe", "SvmRfe", "a feature's share in an SVM's weights", 1, 2e-7),
        _elimination_spec(
            "gradient_rfe", "GradientRfe", "the gradient of an SVM's decision", 1, 2e-7
        ),
    ]
