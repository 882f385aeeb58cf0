"""The task of predicting a number, with its metrics and its prediction intervals.

Components see the target standardised, so that its units never matter. Scores and predictions are
in the target's own units.
"""

import math
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from automl_ts.arrays import Array, Floats, Ints, Mask
from automl_ts.errors import UserError
from automl_ts.plugin.context import FitContext
from automl_ts.plugin.protocols import GramRegressor
from automl_ts.plugin.spec import TaskName
from automl_ts.plugin.splits import range_strata
from automl_ts.validation.metric import ABSOLUTE_ERROR, SQUARED_ERROR, Z_95, Metric, significant
from automl_ts.validation.task import Scores, Task

COVERAGE = 0.95
_CLEAR_TREND = 3.84  # The 5% point of a likelihood-ratio test of one parameter.


def half_width(residuals: Floats, groups: Ints) -> float:
    """Return half the width of a 95% prediction interval, from held-out residuals.

    It is the conformal quantile of the absolute residuals, with equal weight for every group. The
    cases of a group err together, so the quantile is then widened by the ratio of Student's t to
    the normal quantile for that number of groups.
    """
    from scipy.special import stdtrit  # Predicting needs no SciPy.

    _, group_of, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    level = min(1.0, COVERAGE * (1 + 1 / len(residuals)))
    weights = 1 / sizes[group_of]
    size = np.quantile(np.abs(residuals), level, weights=weights, method="inverted_cdf")
    return float(size * stdtrit(max(len(sizes), 2), (1 + COVERAGE) / 2) / Z_95)


def error_growth(residuals: Floats, predictions: Floats, units: int) -> tuple[float, float]:
    """Fit the size of the residuals as proportional to `1 + growth * (prediction - anchor)`.

    The anchor is the end of the predictions at which the errors are smaller. The growth is that of
    greatest likelihood for Laplace errors, or 0 unless this many independent units show it clearly.

    Returns:
        The growth, which is negative if the errors fall as the prediction rises, and the anchor.
    """
    sizes, (low, high) = np.abs(residuals), np.quantile(predictions, [0.02, 0.98])
    if not (sizes.any() and high > low):
        return 0.0, 0.0
    rates = np.geomspace(0.5, 1000, 23) / (high - low)
    trends = [(0.0, 0.0), *((rate, low) for rate in rates), *((-rate, high) for rate in rates)]
    scales = (_relative_width(predictions, *trend) for trend in trends)
    costs = np.array([np.log(np.mean(sizes / scale)) + np.log(scale).mean() for scale in scales])
    is_clear = 2 * units * (costs[0] - costs.min()) > _CLEAR_TREND
    growth, anchor = trends[int(costs.argmin()) if is_clear else 0]
    return float(growth), float(anchor)


def _relative_width(predictions: Floats, growth: float, anchor: float) -> Floats:
    widths: Floats = 1 + np.maximum(0, growth * (predictions - anchor))
    return widths


@dataclass(frozen=True)
class Error(Metric):
    """A measure of the residuals' size. `unit` converts standardised values to the target's."""

    higher_is_better, most = False, math.inf
    unit: float = 1.0

    def least_interval(
        self, value: float, chance: float, y: Array, groups: Ints
    ) -> tuple[float, float]:
        return self.test_interval(value, len(np.unique(groups)))

    def test_interval(self, value: float, cases: int) -> tuple[float, float]:
        from scipy.special import chdtri  # Predicting needs no SciPy.

        # The sum of the squares of normal residuals has a chi-squared distribution. The mean
        # absolute error varies about as much. A less steady score, such as a median, needs more.
        low, high = value * np.sqrt(cases / chdtri(cases, [0.025, 0.975]))
        return float(low), float(high)

    def text(self, score: float) -> str:
        return significant(score)


class RootMeanSquaredError(Error):
    """The square root of the mean squared residual."""

    name, label, loss, chance_label = "rmse", "RMSE", SQUARED_ERROR, "predicting the mean"

    def score(self, outputs: Floats, y: Array, counts: Floats) -> float:
        return self.unit * math.sqrt(np.average((outputs[:, 0] - y) ** 2, weights=counts))


class MeanAbsoluteError(Error):
    """The mean absolute residual. Its best constant guess is the median."""

    name, label, loss, chance_label = "mae", "MAE", ABSOLUTE_ERROR, "predicting the median"

    def score(self, outputs: Floats, y: Array, counts: Floats) -> float:
        return self.unit * float(np.average(np.abs(outputs[:, 0] - y), weights=counts))

    def best_constant(self, targets: Floats, counts: Floats | None = None) -> Floats:
        return np.asarray(np.quantile(targets, 0.5, axis=0, weights=counts, method="inverted_cdf"))


_DECIMALS = 9  # A change of units changes the last bits of `y`, which must decide no tie.


@dataclass(frozen=True)
class RegressionScores(Scores):
    """How well a model predicted measured values. An undefined figure is None.

    Attributes:
        rmse, mae, r2: as scikit-learn defines them.
        bias: the mean of predicted minus measured.
        rpd: the standard deviation of the measured values, divided by the RMSE.
        coverage: the share of the measured values that lie in their prediction intervals.
        sep: the standard error of prediction: the errors' standard deviation about the bias.
        slope: the slope of the measured values on the predictions, which should be 1.
    """

    rmse: float
    mae: float
    r2: float | None
    bias: float
    rpd: float | None
    coverage: float | None
    sep: float | None = None
    slope: float | None = None

    def figures(self) -> dict[str, float]:
        names = ("RMSE", "MAE", "R²", "bias", "RPD", "interval coverage")
        values = (self.rmse, self.mae, self.r2, self.bias, self.rpd, self.coverage)
        figures = {**(self.own_metric or {}), **dict(zip(names, values, strict=True))}
        return {name: value for name, value in figures.items() if value is not None}

    def __str__(self) -> str:
        figures = (f"{name} {significant(value)}" for name, value in self.figures().items())
        return f"{', '.join(figures)}, on {self.cases} {self.unit}s."


@dataclass(frozen=True, eq=False)
class Regression(Task):
    """Predicts a number. A case's `y` is its standardised target.

    Attributes:
        mean, spread: the mean and the standard deviation of the training targets.
        margin: half the width of the narrowest 95% prediction interval, in the target's units;
            None if no case was held out.
        growth, anchor: how the intervals widen with the prediction, as `error_growth` gives them.
        deciles: the least training target, the first and last deciles, and the greatest target.
    """

    name: ClassVar[TaskName] = "regression"
    has_classes = False
    gram_protocol: ClassVar[type] = GramRegressor
    metrics: ClassVar[tuple[Metric, ...]] = (RootMeanSquaredError(), MeanAbsoluteError())
    scores_type: ClassVar[type[Scores]] = RegressionScores
    category_labels = "third of the cases, by target", "three"
    needs_exact_gram = True
    classes = np.empty(0)

    mean: float
    spread: float
    margin: float | None = None
    growth: float = 0.0
    anchor: float = 0.0
    deciles: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        sizes = np.array(
            [self.mean, self.spread, self.margin or 0, self.growth, self.anchor], dtype=float
        )
        if not (np.isfinite(sizes).all() and sizes[1] > 0 and sizes[2] >= 0):
            raise UserError("The target must be finite and must vary, with a spread below 1e150.")

    @classmethod
    def of(cls, labels: Array) -> Self:
        with np.errstate(over="ignore", invalid="ignore"):
            deciles = tuple(np.quantile(labels, [0, 0.1, 0.9, 1]).tolist())
            return cls(float(labels.mean()), float(labels.std()), deciles=deciles)

    @property
    def width(self) -> int:
        return 1

    def identity(self) -> object:
        return self.mean, self.spread

    def encode(self, labels: Array) -> Floats:
        return np.asarray(np.round((labels - self.mean) / self.spread, _DECIMALS))

    def strata(self, y: Array, groups: Ints | None = None) -> Ints:
        return range_strata(y, groups)

    def categories(self, y: Array) -> tuple[Ints, list[str]]:
        """Sort the cases into the lowest, middle and highest third of the target."""
        cuts = np.quantile(y, [1 / 3, 2 / 3], method="lower")
        codes = np.unique(np.searchsorted(cuts, y), return_inverse=True)[1]
        parts = (self.predictions(y[codes == code, None]) for code in range(codes.max() + 1))
        digits = 3 + int(np.log10(max(1, abs(self.mean) / self.spread)))
        # Rounded to the grid of `y`, so that a zero is not shown as rounding noise.
        places = _DECIMALS - 2 - int(np.log10(self.spread))
        ends = ([round(float(end), places) + 0.0 for end in (p.min(), p.max())] for p in parts)
        return codes, [" to ".join(significant(end, digits) for end in pair) for pair in ends]

    def targets(self, y: Array) -> Floats:
        return y[:, None]

    def outputs(self, head: Any, X: Floats) -> Floats:
        return _column(head.predict(X), len(X))

    def outputs_from_gram(
        self, head: Any, gram: Floats, y: Array, held_out: int, context: FitContext
    ) -> Floats:
        return _column(head.predict_from_gram(gram, y, held_out, context), held_out)

    def calibrated(self, outputs: Floats, y: Array, groups: Ints, optimism: float) -> Self:
        predictions, residuals = self.predictions(outputs), self.spread * (outputs[:, 0] - y)
        growth, anchor = error_growth(residuals, predictions, len(np.unique(groups)))
        margin = half_width(residuals / _relative_width(predictions, growth, anchor), groups)
        return replace(self, margin=optimism * margin, growth=growth, anchor=anchor)

    def margins(self, predictions: Floats) -> Floats:
        """Return half the width of each prediction's interval, or NaN if there are no intervals."""
        margin = np.nan if self.margin is None else self.margin
        return margin * _relative_width(predictions, self.growth, self.anchor)

    def intervals_in_words(self) -> str:
        """Return the half-widths as in "± 0.3", or as in "± 0.3 at 2.00 to ± 9 at 60.0"."""
        ends = np.array(self.deciles[::3] if self.growth else [self.mean])
        places = [f" at {significant(end, 3)}" if self.growth else "" for end in ends]
        margins = [f"± {significant(margin, 3)}" for margin in self.margins(ends)]
        return " to ".join(map(str.__add__, margins, places))

    def extrapolation(self, outputs: Floats) -> dict[str, Floats]:
        if not self.deciles:
            return {}
        low, high = self.deciles[::3]
        reason = f"a prediction well outside training's {low:.4g} to {high:.4g}"
        return {reason: self.excess(self.predictions(outputs))}

    def excess(self, predictions: Any) -> Any:
        """Return how far predictions lie outside the training range, where 1 is the limit."""
        low, first, last, high = self.deciles
        # New targets may fall a little outside the range, by about the extent of its outer tenth.
        below, above = np.nan_to_num(self.margins(np.array([low, high])))
        slack = np.maximum([first - low + below, high - last + above], 1e-3 * self.spread)
        return np.maximum((low - predictions) / slack[0], (predictions - high) / slack[1])

    def predictions(self, outputs: Floats) -> Floats:
        return np.asarray(outputs[:, 0].astype(np.float64) * self.spread + self.mean)

    def columns(self, outputs: Floats) -> dict[str, list[Any]]:
        # The digits that the mean takes up say nothing about a case.
        digits = 7 + int(np.log10(max(1, abs(self.mean) / self.spread)))

        def column(values: Floats) -> list[Any]:
            return [None if math.isnan(v) else float(f"{v:.{digits}g}") for v in values.tolist()]

        middle = self.predictions(outputs)
        low, high = middle - self.margins(middle), middle + self.margins(middle)
        return {"prediction": column(middle), "low": column(low), "high": column(high)}

    def agrees(self, outputs: Floats, pooled: Floats) -> Mask:
        """A replicate agrees if its prediction lies within its group's prediction interval."""
        gaps = np.abs(self.predictions(outputs) - self.predictions(pooled))
        return ~(gaps > self.margins(self.predictions(pooled)))

    def scores(self, outputs: Floats, labels: Array) -> RegressionScores:
        """Score the outputs. Cases with a blank target are left out."""
        known = ~np.isnan(labels)
        if not known.any():
            raise UserError("Every target is blank, so there is nothing to score against.")
        measured, errors = labels[known], (self.predictions(outputs) - labels)[known]
        rmse, varies = float(np.sqrt(np.mean(errors**2))), np.ptp(measured) > 0
        predicted = measured + errors
        is_covered = abs(errors) <= self.margins(predicted)
        has_slope = predicted.std() > 1e-9 * self.spread
        return RegressionScores(
            cases=len(errors),
            rmse=rmse,
            mae=float(np.abs(errors).mean()),
            r2=float(1 - rmse**2 / measured.var()) if varies else None,
            bias=float(errors.mean()),
            rpd=float(measured.std(ddof=1) / rmse) if varies and rmse else None,
            coverage=None if self.margin is None else float(np.mean(is_covered)),
            sep=float(errors.std(ddof=1)) if len(errors) > 1 else None,
            slope=float(np.cov(predicted, measured)[0, 1] / predicted.var(ddof=1))
            if has_slope
            else None,
        )

    def metric(self, name: str | None = None) -> Metric:
        """Return a built-in metric. An `Error` is set to score in the target's own units."""
        metric = super().metric(name)
        return replace(metric, unit=self.spread) if isinstance(metric, Error) else metric


def _column(predictions: Any, cases: int) -> Floats:
    """Check a head's predictions, and return them as one column."""
    values = np.asarray(predictions, dtype=np.float64)
    if values.shape not in ((cases,), (cases, 1)):
        raise ValueError(
            f"It gave the shape {values.shape}, not a number for each of {cases} cases."
        )
    if not np.all(np.abs(values) <= np.finfo(np.float32).max):
        raise ValueError("It gave predictions that are NaN or infinite.")
    return values.reshape(cases, 1)
