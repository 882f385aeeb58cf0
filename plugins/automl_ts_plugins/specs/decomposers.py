"""Specs of the built-in decomposers, apart from `lifting`, which is with the networks."""

from collections.abc import Callable
from dataclasses import replace

from automl_ts.plugin import Choice, Int, Method, Params, Shape, Spec, hookimpl
from automl_ts.plugin.spec import TASKS
from automl_ts_plugins.specs import methods

PACKAGE = "automl_ts_plugins.decomposers"
WAVELETS = Choice(["db4", "haar", "db2", "sym8"])
DOMAINS = Choice(["coefficients", "signal"])
_TRANSFORM = {"wavelet": "db4", "level": None, "domain": "coefficients"}
RULES = {
    "visu_union": "stand out of the noise in any case",
    "visu_intersection": "stand out of the noise in every case",
    "verti": "hold more energy than noise would (VertiShrink)",
    "vet": "hold more than the mean energy (vertical energy thresholding)",
    "msvet": "hold more than their band's mean energy (multi-scale VET)",
}


def _per_value(nanoseconds: float) -> Callable[[Shape, Params], float]:
    """Return a cost function that is proportional to the size of the data."""
    return lambda shape, params: 1e-3 + nanoseconds * 1e-9 * shape.size


def _taps(wavelet: str) -> int:
    """Return the length of a wavelet's filter, from its name and without importing PyWavelets."""
    family = wavelet.rstrip("0123456789")
    moments = int(wavelet.removeprefix(family) or 1)
    return moments * {"coif": 6, "dmey": 62}.get(family, 2)


def _wavelet_output(shape: Shape, params: Params) -> Shape:
    if params["domain"] == "signal":
        return shape
    deepest = (shape.length // (_taps(params["wavelet"]) - 1)).bit_length() - 1
    level = max(1, min(params["level"] or deepest, shape.length.bit_length() - 1))
    padded = shape.length + -shape.length % (1 << level)
    return replace(shape, length=padded >> min(params.get("drop", 0), level))


def _chemometric_cost(shape: Shape, params: Params) -> float:
    return _per_value(350 if params["baseline"] == "envelope" else 60)(shape, params)


DWT = Spec(
    "dwt",
    "decomposer",
    "Discrete wavelet transform: bands end to end, or a smoothed curve",
    f"{PACKAGE}.dwt:DWT",
    method=methods.dwt,
    space={
        "wavelet": WAVELETS,
        "domain": DOMAINS,
        "level": Choice([None, 1, 2, 3, 4]),
        "drop": Int(0, 3),
    },
    params={**_TRANSFORM, "drop": 0},
    min_length=2,
    cost=_per_value(20),
    output=_wavelet_output,
    shareable=True,
    fit_once=True,
    local=True,
)

DB4 = replace(
    DWT,
    name="db4",
    description="One level of dwt with the db4 wavelet: the AMSW paper's baseline",
    space={},
    params={**DWT.params, "level": 1},
    preset=True,
)

# Not shareable: under the Visu rules a single held-out case can add or veto a position.
MCWT = Spec(
    "mcwt",
    "decomposer",
    "Multi-choice wavelet thresholding: the coefficients that one of five rules keeps",
    f"{PACKAGE}.mcwt:MCWT",
    method=methods.mcwt,
    space={
        "rule": Choice(list(RULES)),
        "shrinkage": Choice(["hard", "soft"]),
        "wavelet": WAVELETS,
        "domain": DOMAINS,
    },
    params={**_TRANSFORM, "rule": "msvet", "shrinkage": "hard"},
    tasks=TASKS,
    min_length=2,
    cost=_per_value(90),
    output=_wavelet_output,
    local=True,
)


def _rule_preset(rule: str) -> Spec:
    return replace(
        MCWT,
        name=rule,
        description=f"mcwt, keeping the positions that {RULES[rule]}",
        space={name: values for name, values in MCWT.space.items() if name != "rule"},
        params={**MCWT.params, "rule": rule},
        preset=True,
    )


@hookimpl
def automl_ts_decomposers() -> list[Spec]:
    return [
        Spec(
            "identity",
            "decomposer",
            "The series as they are",
            f"{PACKAGE}.basic:Identity",
            cost=_per_value(5),
            shareable=True,
            fit_once=True,
            local=True,
        ),
        Spec(
            "difference",
            "decomposer",
            "Differences of neighbouring points",
            f"{PACKAGE}.basic:Difference",
            method=methods.difference,
            space={"order": Int(1, 2)},
            params={"order": 1},
            min_length=3,
            cost=_per_value(5),
            output=lambda shape, params: replace(shape, length=shape.length - params["order"]),
            shareable=True,
            fit_once=True,
            local=True,
        ),
        Spec(
            "spectrum",
            "decomposer",
            "Fourier magnitude, which ignores shifts in time",
            f"{PACKAGE}.basic:Spectrum",
            method=methods.spectrum,
            space={"scale": Choice(["linear", "root", "log"])},
            params={"scale": "linear"},
            min_length=4,
            cost=_per_value(20),
            output=lambda shape, params: replace(shape, length=shape.length // 2 + 1),
            shareable=True,
            fit_once=True,
        ),
        Spec(
            "chemometric",
            "decomposer",
            "For spectra: baseline removal, SNV or MSC, Savitzky-Golay smoothing or derivatives",
            f"{PACKAGE}.chemometric:Chemometric",
            method=methods.chemometric,
            space={
                "scatter": Choice(["snv", "msc", "none"]),
                "baseline": Choice(["none", "quadratic", "envelope"]),
                "derivative": Int(0, 2),
                "window": Choice([1, 5, 11, 21, 31, 41]),
            },
            params={"scatter": "snv", "baseline": "none", "derivative": 1, "window": 11},
            min_length=3,
            cost=_chemometric_cost,
            warm_up=0.1,
            shareable=True,
            fit_once=True,
            local=True,
        ),
        DWT,
        DB4,
        MCWT,
        *map(_rule_preset, RULES),
        # Being presets, these two are not drawn for data that has no motion sensors.
        Spec(
            "gravity",
            "decomposer",
            "For motion sensors: each channel's slow part, and the rest",
            f"{PACKAGE}.motion:Gravity",
            method=lambda step: Method(
                f"a split into a moving mean of {step.points} points and the rest"
            ),
            params={"points": 51},
            cost=_per_value(40),
            output=lambda shape, params: replace(shape, channels=2 * shape.channels),
            shareable=True,
            fit_once=True,
            preset=True,
        ),
        Spec(
            "magnitude",
            "decomposer",
            "For three-axis sensors: the length, and the parts along and across gravity",
            f"{PACKAGE}.motion:Magnitude",
            method=lambda step: Method(
                "each sensor's magnitude, and its parts along and across gravity"
            ),
            cost=_per_value(60),
            shareable=True,
            fit_once=True,
            preset=True,
        ),
    ]
