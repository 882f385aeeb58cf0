"""The engine's own stages, which prepare the series, scale the features and encode covariates."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from automl_ts.arrays import Array, Floats, Mask
from automl_ts.data import Dataset
from automl_ts.data.dataset import fill_gaps
from automl_ts.errors import UserError
from automl_ts.pipeline.motion import three_axis_sensors
from automl_ts.pipeline.recipe import Prepare
from automl_ts.plugin.portable import Expression, standardise

# Far beyond any standardised value, yet its square is finite in float32.
_LARGEST = 1e12
# A feature that barely moved in training must not outvote the rest when it moves later.
_MOST_DEVIATIONS = 10.0
# Spectra correlate at least this well with their median shape, judged on a sample of this size.
_LEAST_LIKENESS, _SAMPLE_CASES, _SAMPLE_VALUES = 0.85, 200, 2**20
_BLOCK_VALUES = 2**17  # Few enough to stay in the processor's cache between passes.


class Preparer:
    """The first stage of every branch. It fills gaps, evens out lengths and removes the units.

    Args:
        length, normalise, window: the fields of `Prepare` with these names.

    Attributes:
        length_: the length of every output series, which is that of the longest training case.
        mean_, spread_: the mean and standard deviation of the training values, as (channels, 1).
        trailing_: whether a `window` keeps the last points of each case, not the middle ones.
    """

    trailing_ = False

    def __init__(
        self, length: str = "stretch", normalise: str = "channels", window: int | None = None
    ) -> None:
        self.length = length
        self.normalise = normalise
        self.window = window

    def fit(self, data: Dataset) -> Self:
        """Learn the length and the units from the training cases."""
        self.trailing_ = is_trailing(data)
        data = cropped(data, self.window, trailing=self.trailing_)
        self.length_ = int(data.lengths.max())
        known = [channel[~np.isnan(channel)] for channel in data.values.swapaxes(0, 1)]
        self.mean_ = np.array([[v.mean(dtype=float) if v.size else 0.0] for v in known])
        spread = np.array([[v.std(dtype=float) if v.size else 0.0] for v in known])
        constant = spread <= 1e-14 * np.abs(self.mean_)
        self.spread_ = np.where(constant, np.abs(self.mean_) + (self.mean_ == 0), spread)
        # With one zero and one unit, a sensor's three axes still form a vector.
        for axes in three_axis_sensors(data.channels) if self.normalise == "none" else ():
            self.spread_[list(axes)] = self.spread_[list(axes)].mean()
        return self

    def transform(self, data: Dataset) -> Floats:
        """Return the cases as a finite float32 array of (cases, channels, `length_`)."""
        data = cropped(data, self.window, trailing=self.trailing_)
        values = (data.values - self.mean_) / self.spread_
        fill_gaps(values, data.lengths)
        if self.normalise == "cases":
            values -= np.nanmean(values, axis=2, keepdims=True)
            spread = np.nanstd(values, axis=2, keepdims=True)
            values /= np.where(spread > 1e-12, spread, np.inf)
        elif self.normalise == "none":
            values += self.mean_ / self.spread_
        if data.length != self.length_ or np.any(data.lengths != self.length_):
            values = np.stack(
                [self._resized(case[:, :n]) for case, n in zip(values, data.lengths, strict=True)]
            )
        return np.ascontiguousarray(values.clip(-_LARGEST, _LARGEST, out=values), dtype=np.float32)

    def portable(self, x: Expression) -> Any:
        """Describe `transform` for a case without gaps, of the length that `x` has."""
        if self.window:
            x = x[..., _window(x.shape[1], self.window, self.trailing_)]
        if self.normalise == "cases":
            x = standardise(x, flat=1e-7 * abs(x).max(keepdims=True))
        else:
            x = (x - self.mean_ if self.normalise == "channels" else x) / self.spread_
        if x.shape[1] == self.length_:
            return x
        places, shares = np.divmod(np.linspace(0, x.shape[1] - 1, self.length_), 1)
        low, high = (x[..., np.minimum(places + n, x.shape[1] - 1).astype(int)] for n in (0, 1))
        return low + (high - low) * shares

    def _resized(self, case: Floats) -> Floats:
        length = case.shape[1]
        # A case too long to pad is squeezed, since cutting it would lose its end.
        if self.length == "pad" and length <= self.length_:
            return np.pad(case, ((0, 0), (0, self.length_ - length)))
        positions = np.linspace(0, length - 1, self.length_)
        return np.stack([np.interp(positions, np.arange(length), series) for series in case])


class Scaler:
    """The stage after every extractor. It centres the features, and makes their mean variance 1.

    Args:
        by_column: whether to give every column unit variance, or to scale all by one factor.

    Attributes:
        mean_, factor_: the output is `(X - mean_) * factor_`. By column, it is clipped at ±10.
    """

    def __init__(self, by_column: bool = True) -> None:
        self.by_column = by_column

    def fit(self, X: Floats) -> Self:
        """Learn the mean and the spread of each column."""
        self.mean_ = X.mean(axis=0, dtype=np.float64).astype(np.float32)
        squares, step = np.zeros(X.shape[1]), 1 + _BLOCK_VALUES // X.shape[1]
        for start in range(0, len(X), step):
            deviations = (X[start : start + step] - self.mean_).astype(np.float64)
            squares += np.einsum("ij,ij->j", deviations, deviations)
        spread = np.sqrt(squares / len(X))
        if self.by_column:
            rounding = 1e-6 * np.maximum(np.abs(self.mean_), np.median(spread))
            spread[spread <= rounding] = np.inf
        else:
            spread[:] = np.sqrt(np.mean(spread**2)) or np.inf
        self.factor_ = (1 / spread).astype(np.float32)
        return self

    def transform(self, X: Floats, out: Floats | None = None) -> Floats:
        """Return the scaled features. They are written to `out`, if it is given."""
        scaled: Floats = np.subtract(X, self.mean_, out=out)
        scaled *= self.factor_
        if self.by_column:
            scaled.clip(-_MOST_DEVIATIONS, _MOST_DEVIATIONS, out=scaled)
        return scaled

    def portable(self, x: Expression) -> Any:
        """Describe `transform` for one case."""
        scaled = (x - self.mean_) * self.factor_
        return scaled.clip(-_MOST_DEVIATIONS, _MOST_DEVIATIONS) if self.by_column else scaled


@dataclass(frozen=True, eq=False)
class FeatureMask:
    """The stage that hides from a fold what a shared extractor learnt from its held-out cases."""

    kept: Mask

    def transform(self, X: Floats) -> Floats:
        """Return the columns that are kept."""
        return X.compress(self.kept, axis=1)


class CovariateEncoder:
    """The stage that turns the covariates into columns of features.

    A number gives one column, and a category one for each of its levels. Every covariate gets the
    same total variance. A blank, or a level that training lacked, counts as the training mean.

    Args:
        weight: the root mean variance of the columns.

    Attributes:
        levels_: each covariate's levels in training, by its name. A number has None.
        limits_: for each covariate, the lowest and the highest value that is still familiar, and
            whether training had a blank.
        mean_, factor_: the output is `(columns - mean_) * factor_`.
    """

    def __init__(self, weight: float = 1.0) -> None:
        self.weight = weight

    def fit(self, data: Dataset) -> Self:
        """Learn the levels, the means and the spreads from the training cases."""
        if not data.covariates:
            raise UserError("The recipe has covariates, but the data has none.")
        self.levels_ = {
            name: None if values.dtype.kind == "f" else np.setdiff1d(values.astype(str), [""])
            for name, values in data.covariates.items()
        }
        masked: Any = np.ma.MaskedArray  # numpy gives its methods no types.
        blocks = [masked(block, np.isnan(block)) for block in self._blocks(data)]
        self.mean_ = np.concatenate([block.mean(axis=0).filled(0) for block in blocks])
        gain = self.weight * np.sqrt(len(self.mean_) / len(blocks))
        self.limits_ = [_limits(block) for block in blocks]
        spreads = [
            b.var(axis=0).sum() ** 0.5 if b.count() and np.ptp(b) else np.inf for b in blocks
        ]
        self.factor_ = gain / np.repeat(spreads, [block.shape[1] for block in blocks])
        return self

    def transform(self, data: Dataset) -> Floats:
        """Return the columns as a float32 array of (cases, columns)."""
        columns = (self.columns(data) - self.mean_) * self.factor_
        return np.asarray(np.nan_to_num(columns).clip(-_LARGEST, _LARGEST), dtype=np.float32)

    def columns(self, data: Dataset) -> Floats:
        """Return the columns before they are scaled, with the training mean for each blank."""
        columns = np.hstack(self._blocks(data))
        return np.where(np.isnan(columns), self.mean_, columns)

    def column_names(self) -> list[tuple[str, str | None]]:
        """Return the covariate and the level of each column. A number has no level."""
        return [
            (name, level)
            for name, levels in self.levels_.items()
            for level in ([None] if levels is None else levels.tolist())
        ]

    def novelty(self, data: Dataset) -> dict[str, Floats]:
        """Return, for a reason about each covariate, a score above 1 where a case has it."""
        found = {}
        for name, (low, high, had_blanks) in zip(self.levels_, self.limits_, strict=True):
            values, levels = data.covariates[name], self.levels_[name]
            if levels is None:
                is_new = (values < low) | (values > high) | (np.isnan(values) & (not had_blanks))
            else:
                is_new = ~np.isin(values.astype(str), [*levels, *[""] * had_blanks])
            found[f"a missing or unfamiliar value of {name!r}"] = np.where(is_new, np.inf, 0.0)
        return found

    def _blocks(self, data: Dataset) -> list[Floats]:
        if missing := [name for name in self.levels_ if name not in data.covariates]:
            raise UserError(f"The model needs covariates that the data lacks: {missing}.")
        return [_columns(data.covariates[name], levels) for name, levels in self.levels_.items()]


def _limits(block: "np.ma.MaskedArray[Any, Any]") -> tuple[float, float, bool]:
    """Return a covariate's range, widened by half of it at each end, and whether it has blanks."""
    known = block.compressed()
    low, high = (float(known.min()), float(known.max())) if len(known) else (0.0, 0.0)
    return low - (high - low) / 2, high + (high - low) / 2, not len(known) == block.size > 0


def _columns(values: Array, levels: Array | None) -> Floats:
    """Return one covariate as (cases, columns), with NaN where its value is blank or unknown."""
    if levels is None:
        return values.astype(float)[:, None]
    matches = values.astype(str)[:, None] == levels
    return np.where(matches.any(axis=1, keepdims=True), matches, np.nan)


def is_trailing(data: Dataset) -> bool:
    """Return whether the cases end at the moment that they are labelled for, which is time 0."""
    return bool(data.axis[-1] == 0 > data.axis[0])


def cropped(windows: Dataset, length: int | None, *, trailing: bool) -> Dataset:
    """Return the last or the middle `length` points of each case. None keeps all of them."""
    if length is None:
        return windows
    kept = _window(windows.length, length, trailing)
    values, lengths = windows.values[:, :, kept], np.full(len(windows), length)
    return replace(windows, values=values, lengths=lengths, axis=windows.axis[kept])


def _window(points: int, length: int, trailing: bool) -> slice:
    first = points - length if trailing else points // 2 - length // 2
    return slice(first, first + length)


def useful_preparations(data: Dataset) -> list[Prepare]:
    """Return the preparations that give different arrays for this data, the default first."""
    values = data.values[:: max(1, len(data) // _SAMPLE_CASES)]
    values = values[np.any(~np.isnan(values), axis=2).all(axis=1)]
    preparations = [Prepare()]
    if len(values) and data.length > 2:
        means, spreads = np.nanmean(values, axis=2), np.nanstd(values, axis=2)
        if np.any(means.std(axis=0) + spreads.std(axis=0) > 0.02 * spreads.mean(axis=0)):
            preparations.append(Prepare(normalise="cases"))
    if np.any(data.lengths != data.length):
        preparations += [Prepare("pad", p.normalise) for p in preparations]
    return preparations


def are_spectra(data: Dataset) -> bool:
    """Return whether the cases are single curves of one length, and nearly of one shape.

    Each position then means the same in every case, which is what calibration methods rely on.
    """
    if len(data.channels) > 1 or np.ptp(data.lengths):
        return False
    count = np.clip(_SAMPLE_VALUES // data.length, 8, _SAMPLE_CASES)
    sample = data.take(np.arange(0, len(data), -(-len(data) // count)))
    shapes = Preparer(normalise="cases").fit(sample).transform(sample)[:, 0]
    typical = np.median(shapes, axis=0)
    correlations = shapes @ typical / data.length / (typical.std() or np.inf)
    return bool(np.median(correlations) >= _LEAST_LIKENESS)
