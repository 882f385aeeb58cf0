"""The classifiers and regressors of features."""

from automl_ts.plugin import Choice, Effort, Float, Int, Params, Shape, Spec, hookimpl
from automl_ts_plugins.limits import EXACT_CASES, LANDMARKS
from automl_ts_plugins.specs import methods

_PACKAGE = "automl_ts_plugins.heads"
_KERNELS = ("cauchy", "gaussian", "inverse_multiquadric", "linear", "polynomial", "sigmoid")
_SVM_WIDTH = Float(0.1, 10, log=True, when={"kernel": [k for k in _KERNELS if k != "linear"]})
_RADIAL = {"kernel": ["cauchy", "gaussian"]}
_TREES = Choice([96, 200])


def _landmarks_cost(shape: Shape) -> float:
    return 1.5 + shape.cases * LANDMARKS * (6e-11 * shape.width + 2e-7)


def _ridge_cost(shape: Shape, params: Params) -> float:
    linear = params["kernel"] == "linear"
    if shape.cases > EXACT_CASES and not linear:
        return 1.5 + _landmarks_cost(shape)
    if shape.cases > EXACT_CASES and shape.width > EXACT_CASES:
        return 1 + shape.size * (5e-8 + 1.5e-9 * shape.classes)
    side = min(shape.cases, shape.width) if linear else shape.cases
    products = shape.size * (1e-8 + side * (2e-11 if linear else 6e-11))
    return 0.005 + products + 2e-10 * side**3 + 3e-9 * shape.cases * side * shape.classes


def _svm_cost(shape: Shape, params: Params) -> float:
    if shape.cases > EXACT_CASES:
        return _landmarks_cost(shape) + shape.cases * (1e-4 + 5e-6 * shape.classes)
    products = shape.size * (1e-8 + 5e-11 * shape.cases)
    return 0.005 + products + 1e-7 * shape.cases**2 + 2e-5 * shape.classes**2


def _extra_trees_cost(shape: Shape, params: Params) -> float:
    tried = max(1, params["features"] * shape.width)
    depth = shape.cases.bit_length()
    per_tree = 9e-4 + shape.cases * depth * (tried + 10) * (7e-9 + 3e-10 * shape.classes)
    return float(params["trees"] * per_tree)


def _pls_cost(shape: Shape, params: Params) -> float:
    components = min(params["components"] or 25 + shape.classes, shape.cases, shape.width)
    return float(0.003 + components * (3e-4 + (2e-9 + 5e-11 * shape.classes) * shape.size))


@hookimpl
def automl_ts_classifiers() -> list[Spec]:
    return [
        Spec(
            "ridge",
            "classifier",
            "Linear or kernel ridge that tunes itself by leaving out each group",
            f"{_PACKAGE}.ridge:RidgeClassifier",
            method=methods.ridge,
            space={
                "kernel": Choice(["linear", "cauchy", "gaussian"]),
                "width": Float(0.1, 10, log=True, when=_RADIAL),
            },
            params={"kernel": "linear", "width": 1.0},
            cost=_ridge_cost,
        ),
        Spec(
            "svm",
            "classifier",
            "Support vector machine with six kernels",
            f"{_PACKAGE}.svm:SupportVectorMachine",
            method=methods.svm,
            space={
                "kernel": Choice(_KERNELS),
                "C": Float(0.3, 300, log=True),
                "width": _SVM_WIDTH,
            },
            params={"kernel": "cauchy", "C": 1.0, "width": 1.0},
            cost=_svm_cost,
            warm_up=0.1,
        ),
        Spec(
            "extra_trees",
            "classifier",
            "Extremely randomised trees, with sharpened probabilities",
            f"{_PACKAGE}.extra_trees:TreesClassifier",
            method=methods.extra_trees,
            space={"trees": _TREES, "features": Float(0.02, 0.3, log=True)},
            params={"trees": 200, "features": 0.1},
            cost=_extra_trees_cost,
            warm_up=0.8,
            effort=Effort("trees", 48),
        ),
        Spec(
            "pls_da",
            "classifier",
            "Partial least squares discriminant analysis, the standard for spectra",
            f"{_PACKAGE}.pls:PlsClassifier",
            method=methods.pls,
            params={"components": None},
            cost=_pls_cost,
        ),
    ]


@hookimpl
def automl_ts_regressors() -> list[Spec]:
    return [
        Spec(
            "ridge_regressor",
            "regressor",
            "Linear ridge, or kernel ridge with a linear trend, that tunes its own penalty",
            f"{_PACKAGE}.ridge:RidgeRegressor",
            method=methods.ridge,
            space={
                "kernel": Choice(["linear", "cauchy", "gaussian"]),
                "width": Float(0.3, 30, log=True, when=_RADIAL),
                "trend": Choice([0, 1, 3, 10, 30, 100, 300], when=_RADIAL),
            },
            params={"kernel": "linear", "width": 1.0, "trend": 30.0},
            cost=_ridge_cost,
        ),
        Spec(
            "pls",
            "regressor",
            "Partial least squares regression, the standard for calibration",
            f"{_PACKAGE}.pls:PlsRegressor",
            method=methods.pls,
            params={"components": None},
            standard="PLS",
            cost=_pls_cost,
        ),
        Spec(
            "svr",
            "regressor",
            "Support vector regression with six kernels",
            f"{_PACKAGE}.svm:SupportVectorRegressor",
            method=methods.svm,
            space={
                "kernel": Choice(_KERNELS),
                "C": Float(0.3, 300, log=True),
                "width": _SVM_WIDTH,
                "epsilon": Float(0.01, 0.3, log=True),
            },
            params={"kernel": "cauchy", "C": 10.0, "width": 1.0, "epsilon": 0.1},
            cost=_svm_cost,
            warm_up=0.1,
        ),
        Spec(
            "extra_trees_regressor",
            "regressor",
            "Extremely randomised trees",
            f"{_PACKAGE}.extra_trees:TreesRegressor",
            method=methods.extra_trees,
            space={
                "trees": _TREES,
                "features": Float(0.02, 0.3, log=True),
                "leaf": Int(1, 10, log=True),
            },
            params={"trees": 200, "features": 0.1, "leaf": 5},
            cost=_extra_trees_cost,
            warm_up=0.8,
            effort=Effort("trees", 48),
        ),
    ]
