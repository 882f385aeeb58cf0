"""The words and references for each built-in component in a paper's methods section.

Each function takes a fitted component and describes it with the settings that it really used.
"""

from collections.abc import Callable
from typing import Any

from automl_ts.plugin import Method

_BAEK = (
    "Baek, Garcia-Diaz and Dai (2020). Multi-choice wavelet thresholding based binary "
    "classification method."
)
_BARNES = (
    "Barnes, Dhanoa and Lister (1989). Standard normal variate transformation and de-trending of "
    "near-infrared diffuse reflectance spectra. Applied Spectroscopy 43, 772-777."
)
_DAYAL = "Dayal and MacGregor (1997). Improved PLS algorithms. Journal of Chemometrics 11, 73-85."
_GELADI = (
    "Geladi, MacDougall and Martens (1985). Linearization and scatter-correction for near-infrared "
    "reflectance spectra of meat. Applied Spectroscopy 39, 491-500."
)
_GEURTS = (
    "Geurts, Ernst and Wehenkel (2006). Extremely randomized trees. Machine Learning 63, 3-42."
)
_HYDRA = "Dempster, Schmidt and Webb (2023). Hydra: competing convolutional kernels."
_MINIROCKET = (
    "Dempster, Schmidt and Webb (2021). MiniRocket: a very fast (almost) deterministic transform "
    "for time series classification. doi:10.1145/3447548.3467231."
)
_MULTIROCKET = (
    "Tan, Dempster, Bergmeir and Webb (2022). MultiRocket: multiple pooling operators and "
    "transformations for fast and effective time series classification. "
    "doi:10.1007/s10618-022-00844-1."
)
_OUYANG = (
    "Ouyang et al. (2021). Adaptive multi-scale wavelet neural network for time series "
    "classification."
)
_QUANT = "Dempster, Schmidt and Webb (2024). QUANT: a minimalist interval method."
_RDST = (
    "Guillaume, Vrain and Elloumi (2022). Random dilated shapelet transform: a new approach for "
    "time series shapelets. ICPRAI."
)
_SAVITZKY = (
    "Savitzky and Golay (1964). Smoothing and differentiation of data by simplified least squares "
    "procedures. Analytical Chemistry 36, 1627-1639."
)
_WANG = (
    "Wang, Yan and Oates (2017). Time series classification from scratch with deep neural "
    "networks: a strong baseline. IJCNN."
)
_WEASEL = "Schäfer and Leser (2023). WEASEL 2.0: a random dilated dictionary transform."
_ZHAO = (
    "Zhao, Lui, McLean and Zeng (2007). Automated autofluorescence background subtraction "
    "algorithm for biomedical Raman spectroscopy. Applied Spectroscopy 61, 1225-1232."
)
_NETWORKS = {
    "FCN": _WANG,
    "ResNet": _WANG,
    "Inception": "Ismail Fawaz et al. (2020). InceptionTime: finding AlexNet for time series "
    "classification.",
}
_ELIMINATIONS = {
    "icomp_rfe": "Bozdogan and Baek (2018), on ICOMP_PERF-RFE.",
    "gradient_rfe": "Cho et al. (2009), on gradient-based SVM-RFE.",
    "svm_rfe": "Guyon, Weston, Barnhill and Vapnik (2002). Gene selection for cancer "
    "classification using support vector machines. Machine Learning 46, 389-422.",
}
_BASELINES = {
    "linear": Method("linear detrending", (_BARNES,)),
    "quadratic": Method("quadratic detrending", (_BARNES,)),
    "envelope": Method("subtraction of a quartic baseline fitted under the peaks", (_ZHAO,)),
}
_SCATTERS = {"snv": Method("SNV", (_BARNES,)), "msc": Method("MSC", (_GELADI,))}
_ORDERS = {1: "first", 2: "second", 3: "third"}


def chemometric(step: Any) -> Method:
    parts = list(filter(None, [_BASELINES.get(step.baseline), _SCATTERS.get(step.scatter)]))
    if (window := step.filter_window()) > 1:
        what = f"{_ordinal(step.derivative)} derivative" if step.derivative else "smoothing"
        how = f"Savitzky-Golay, polynomial order {step.filter_degree()}"
        parts.append(Method(f"{what} over {window} points ({how})", (_SAVITZKY,)))
    words = ", ".join(part.words for part in parts) or "no pretreatment"
    return Method(words, tuple(work for part in parts for work in part.works))


def difference(step: Any) -> Method:
    return Method(f"{_ordinal(step.order)} differences")


def spectrum(step: Any) -> Method:
    return Method(f"the Fourier magnitude ({step.scale} scale)")


def dwt(step: Any) -> Method:
    dropped = f", without the finest {step.drop} of its detail bands" * bool(step.drop)
    back = ", and its inverse" * (step.domain == "signal")
    return Method(f"a {step.level_}-level wavelet transform ({step.wavelet}){dropped}{back}")


def mcwt(step: Any) -> Method:
    kept = f"{int(step.mask_.sum())} of {step.mask_.size} coefficients kept"
    settings = f"{step.wavelet}, rule {step.rule}, {kept}"
    back = " and reconstruction" * (step.domain == "signal")
    return Method(f"{step.shrinkage} wavelet thresholding ({settings}){back}", (_BAEK,))


def lifting(step: Any) -> Method:
    kernels = ", ".join(map(str, step.kernel_sizes))
    settings = f"kernels of {kernels} points, {step.channels} channels, {step.split} split"
    return Method(f"a wavelet learned by lifting ({settings})", (_OUYANG,))


def flatten(step: Any) -> Method:
    return Method("autoscaling")


def region(step: Any) -> Method:
    first, last = step.origins()[0], step.origins()[-1]
    scaling = {"none": "mean-centred", "pareto": "Pareto-scaled", "auto": "autoscaled"}
    return Method(f"points {first.start + 1} to {last.stop}, {scaling[step.scaling]}")


def scattering(step: Any) -> Method:
    settings = f"{', '.join(step.wavelets)}; depth {step.depth}"
    return Method(f"quantiles of undecimated wavelet bands and of their envelopes ({settings})")


def rocket(step: Any) -> Method:
    if step.poolings == "ppv":
        return Method(f"{len(step.biases_):,} MiniRocket features", (_MINIROCKET,))
    words = f"{4 * len(step.biases_):,} MiniRocket features with MultiRocket's poolings"
    return Method(words, (_MINIROCKET, _MULTIROCKET))


def hydra(step: Any) -> Method:
    return Method(f"Hydra features from {step.groups} groups of kernels", (_HYDRA,))


def quantiles(step: Any) -> Method:
    return Method(f"QUANT features (depth {step.depth}, divisor {step.divisor})", (_QUANT,))


def shapelets(step: Any) -> Method:
    words = f"{step.count:,} random dilated shapelets ({step.normalised:.0%} normalised)"
    return Method(words, (_RDST,))


def dictionary(step: Any) -> Method:
    words = f"{step.dictionaries} random dilated dictionaries (windows up to {step.window} points)"
    return Method(words, (_WEASEL,))


def _kept_features(ranker: Any) -> str:
    count = int(ranker.get_support().sum())
    return f"{count:,} feature{'s' * (count != 1)}"


def anova(step: Any) -> Method:
    return Method(f"selection of {_kept_features(step)} by the F statistic")


def elimination(name: str, criterion: str) -> Callable[[Any], Method]:
    return lambda step: Method(
        f"recursive elimination down to {_kept_features(step)} by {criterion} "
        f"({step.kernel} kernel, C = {step.C:.3g})",
        (_ELIMINATIONS[name],),
    )


def ridge(head: Any) -> Method:
    trend = getattr(head, "trend", 0) * (head.kernel != "linear")
    settings = f"{_kernel(head)}{f', linear trend {trend:.3g}' * bool(trend)}"
    kind = "a ridge classifier" if hasattr(head, "classes_") else "ridge regression"
    return Method(f"{kind} ({settings}, relative penalty {head.alpha_:.3g})")


def svm(head: Any) -> Method:
    settings = f"{_kernel(head)}, C = {head.C:.3g}"
    if hasattr(head, "epsilon"):
        return Method(f"support vector regression ({settings}, epsilon = {head.epsilon:.3g})")
    return Method(f"a support vector machine ({settings})")


def extra_trees(head: Any) -> Method:
    leaves = f", at least {head.leaf} cases in a leaf" if hasattr(head, "leaf") else ""
    settings = f"{head.features:.1%} of the features per split{leaves}"
    return Method(f"{head.trees} extremely randomised trees ({settings})", (_GEURTS,))


def pls(head: Any) -> Method:
    name, count = "PLS-DA" if hasattr(head, "classes_") else "PLS", head.components_
    return Method(f"{name} with {count} component{'s' * (count != 1)}", (_DAYAL,))


def network(architecture: str) -> Callable[[Any], Method]:
    return lambda head: Method(
        f"one {architecture} network at {head.width:g} times the published width, trained for "
        f"{head.epochs} epochs (schedule {head.schedule}"
        + (f", learning rate {head.learning_rate:.3g})" if head.learning_rate else ")"),
        (_NETWORKS[architecture],),
    )


def _kernel(head: Any) -> str:
    if head.kernel == "linear":
        return "linear"
    return f"{head.kernel.replace('_', ' ')} kernel of relative width {head.width:.3g}"


def _ordinal(order: int) -> str:
    return _ORDERS.get(order, f"{order}th")
