"""What matters in a search: the effect of each choice and parameter on the held-out loss.

A sampler returns to what has done well, so a useless parameter's favourite value keeps good
company, and plain means would credit it. Each effect is therefore an analysis of covariance, with
the other parameters as covariates.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from automl_ts.arrays import Floats, Ints
from automl_ts.search.trial import Trial

WHOLE = 16
RUNGS, FIDELITIES = (WHOLE,), {WHOLE: "whole"}
_LEAST_TRIALS, _LEAST_PER_LEVEL, _LEAST_FREEDOM = 10, 3, 4
_MOST_VALUES, _RANGES = 5, 3  # A number with more values than this is cut into ranges.
# On the covariates, which may outnumber the trials: the least that leaves a third of the freedom.
_PENALTIES = (0.3, 1.0, 3.0, 10.0)
_WORST_PERCENT = 95  # Losses are capped here, or one diverged fit would decide everything.


@dataclass(frozen=True)
class Level:
    """A value or range, and its mean `loss` with all else equal; None if its `trials` are few."""

    value: str
    trials: int
    loss: float | None = None


@dataclass(frozen=True)
class Effect:
    """How much one choice or parameter changes the loss.

    Attributes:
        trials, fidelity: those in which it was active, and the one rung that they are compared on.
        size: the worst level's loss less the best one's; None without enough trials.
        low, high: its 95% interval, which allows for having picked those two.
    """

    parameter: str
    trials: int
    fidelity: str
    levels: tuple[Level, ...]
    size: float | None = None
    low: float | None = None
    high: float | None = None

    @property
    def verdict(self) -> Literal["matters", "no clear effect", "not enough trials"]:
        if self.low is None:
            return "not enough trials"
        return "matters" if self.low > 0 else "no clear effect"


def effects(trials: Sequence[Trial]) -> list[Effect]:
    """Of each choice and parameter, the surest large one first."""
    found = []
    for name in sorted({name for trial in trials for name in trial.params}):
        active = [trial for trial in trials if name in trial.params]
        if len(active) >= _LEAST_TRIALS and len({t.params[name] for t in active}) == 1:
            continue  # It was never a choice.
        by_rung = {rung: [t for t in active if rung in _losses(t)] for rung in reversed(RUNGS)}
        rung = max(by_rung, key=lambda rung: len(by_rung[rung]))
        found.append(_effect(name, by_rung[rung], rung))
    return sorted(found, key=lambda e: (e.low is None, -max(e.low or 0, 0), -_sureness(e)))


def _sureness(effect: Effect) -> float:
    """The size over its margin of error."""
    return (effect.size or 0) / max((effect.high or 0) - (effect.size or 0), 1e-12)


def _losses(trial: Trial) -> dict[int, float]:
    """By rung. Trials of format 1 have no curve."""
    return {WHOLE: trial.rank[0]} if trial.is_selectable else {}


def _effect(name: str, trials: Sequence[Trial], rung: int) -> Effect:
    from scipy.special import stdtrit

    labels, codes = _levels([trial.params[name] for trial in trials])
    counts = np.bincount(codes, minlength=len(labels))
    effect = Effect(name, len(trials), FIDELITIES[rung], tuple(map(Level, labels, counts.tolist())))
    usable = np.flatnonzero(counts >= _LEAST_PER_LEVEL)
    if len(usable) < 2 or counts[usable].sum() < _LEAST_TRIALS:
        return effect
    trials = [trial for trial, code in zip(trials, codes, strict=True) if code in usable]
    losses = np.array([_losses(trial)[rung] for trial in trials])
    losses = np.minimum(losses, np.percentile(losses, _WORST_PERCENT, method="higher"))
    members = np.equal.outer(codes[np.isin(codes, usable)], usable).astype(float)
    means, covariance, freedom = _adjusted(losses, members, _covariates(trials, name))
    if freedom < _LEAST_FREEDOM:
        return effect
    contrast = np.eye(len(means))[means.argmax()] - np.eye(len(means))[means.argmin()]
    pairs = len(means) * (len(means) - 1) / 2
    margin = stdtrit(freedom, 1 - 0.025 / pairs) * np.sqrt(max(contrast @ covariance @ contrast, 0))
    # Rounding keeps equal losses from differing by their last digit.
    size, margin = round(float(np.ptp(means)), 9), float(margin)
    adjusted = dict(zip(usable.tolist(), np.maximum(means, 0).tolist(), strict=True))
    levels = tuple(replace(each, loss=adjusted.get(i)) for i, each in enumerate(effect.levels))
    return replace(effect, levels=levels, size=size, low=size - margin, high=size + margin)


def _adjusted(y: Floats, members: Floats, covariates: Floats) -> tuple[Floats, Floats, float]:
    """The levels' means beside penalised covariates, their covariance, and the freedom left."""
    design, levels = np.hstack([members, covariates]), members.shape[1]
    squares = design.T @ design
    for penalty in _PENALTIES:
        inverse = np.linalg.inv(squares + penalty * np.diag(np.arange(len(squares)) >= levels))
        smoother = inverse @ squares
        freedom = len(y) - 2 * np.trace(smoother) + np.sum(smoother * smoother.T)
        if freedom >= len(y) / 3:
            break
    weights = inverse @ (design.T @ y)
    variance = np.sum((y - design @ weights) ** 2) / max(freedom, 1)
    # The posterior covariance, which counts the doubt about what the covariates did.
    return weights[:levels], variance * inverse[:levels, :levels], float(freedom)


def _covariates(trials: Sequence[Trial], without: str) -> Floats:
    """Centred where they are active and zero elsewhere, so as to take nothing from a parent."""
    blocks = [np.zeros((len(trials), 0))]
    for name in sorted({name for trial in trials for name in trial.params} - {without}):
        rows = [row for row, trial in enumerate(trials) if name in trial.params]
        values = [trials[row].params[name] for row in rows]
        if _is_ranged(values):
            # A broken line through the quintiles, in the order of the values.
            places = np.searchsorted(np.sort(values), values) / (len(values) - 1)
            columns = np.maximum(1 - 4 * np.abs(places[:, None] - np.linspace(0, 1, 5)), 0)
        else:
            labels, codes = _levels(values)
            columns = np.eye(len(labels))[codes]
        blocks.append(np.zeros((len(trials), columns.shape[1])))
        blocks[-1][rows] = columns - columns.mean(axis=0)
    return np.hstack(blocks)


def _is_ranged(values: Sequence[Any]) -> bool:
    return all(isinstance(v, int | float) for v in values) and len(set(values)) > _MOST_VALUES


def _levels(values: Sequence[Any]) -> tuple[list[str], Ints]:
    """The levels' names in order, and each value's level."""
    if not _is_ranged(values):
        distinct = sorted(set(values), key=lambda value: (isinstance(value, str), value))
        return list(map(str, distinct)), np.array([distinct.index(v) for v in values], dtype=int)
    numbers = np.array(values)
    edges = np.quantile(numbers, np.arange(1, _RANGES) / _RANGES)
    codes = np.unique(np.searchsorted(edges, numbers), return_inverse=True)[1]
    ends = [np.unique(numbers[codes == code])[[0, -1]] for code in range(codes.max() + 1)]
    return [" to ".join(dict.fromkeys(f"{end:g}" for end in pair)) for pair in ends], codes
