"""What a search's trials show: its progress, its components, and which parameters matter."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from scipy.special import stdtrit

from automl_ts.arrays import Floats, Ints
from automl_ts.report.chart import GREY, PALETTE, Chart, Line, NothingToPlot
from automl_ts.run.result import Result
from automl_ts.search.trial import Trial

_LEAST_TRIALS, _LEAST_PER_LEVEL, _LEAST_FREEDOM = 10, 3, 4
_MOST_VALUES, _RANGES = 5, 3  # A number with more values than this is cut into ranges.
# On the covariates, which may outnumber the trials: the least that leaves a third of the freedom.
_PENALTIES = (0.3, 1.0, 3.0, 10.0)
_WORST_PERCENT = 95  # Losses are capped here, or one diverged fit would decide everything.


@dataclass(frozen=True)
class Level:
    """One value or range of a parameter.

    Attributes:
        value: the value or range, as text.
        trials: how many trials had it.
        loss: their mean loss with all else equal, or None if they are too few.
    """

    value: str
    trials: int
    loss: float | None = None


@dataclass(frozen=True)
class Effect:
    """How much one choice or parameter changes the loss.

    Attributes:
        parameter: its name in the study, such as "classifier" or "svm.C".
        trials: the number of complete trials in which it was active.
        levels: its values, or for a number with many values, three ranges of them.
        size: the worst level's loss minus the best one's, or None without enough trials.
        low, high: the 95% interval of `size`, which allows for having picked those two levels.
    """

    parameter: str
    trials: int
    levels: tuple[Level, ...]
    size: float | None = None
    low: float | None = None
    high: float | None = None

    @property
    def verdict(self) -> Literal["matters", "no clear effect", "not enough trials"]:
        """Whether the interval shows an effect."""
        if self.low is None:
            return "not enough trials"
        return "matters" if self.low > 0 else "no clear effect"


def effects(trials: Sequence[Trial]) -> list[Effect]:
    """Estimate the effect of each choice and parameter on the loss, the surest large one first.

    A sampler returns to what has done well, so a useless parameter's favourite value keeps good
    company, and plain means would credit it. Each effect is therefore an analysis of covariance,
    with the other parameters as covariates.
    """
    found, complete = [], [trial for trial in trials if trial.is_selectable]
    for name in sorted({name for trial in complete for name in trial.params}):
        active = [trial for trial in complete if name in trial.params]
        if len(active) < _LEAST_TRIALS or len({trial.params[name] for trial in active}) > 1:
            found.append(_effect(name, active))
    return sorted(found, key=lambda e: (e.low is None, -max(e.low or 0, 0), -_sureness(e)))


def by_component(result: Result) -> dict[str, list[Trial]]:
    """Return each component's complete trials. Both are in the order of their least loss."""
    ranked = sorted((trial for trial in result.trials if trial.is_selectable), key=lambda t: t.rank)
    names = dict.fromkeys(step.name for trial in ranked for step in trial.recipe.steps())
    return {name: [trial for trial in ranked if name in trial.recipe.names] for name in names}


def progress(result: Result) -> Chart:
    """Chart each trial's loss against the time at which it ended."""
    complete = sorted((t for t in result.trials if t.is_selectable), key=lambda t: t.finished_at)
    if not complete:
        raise NothingToPlot("No trial was complete, so there is no progress to plot.")
    seconds, losses = np.array([(trial.finished_at, trial.rank[0]) for trial in complete]).T
    steps = np.repeat(seconds, 2)[1:], np.repeat(np.minimum.accumulate(losses), 2)[:-1]
    others, members = _dots(result, complete, "finished_at", "loss")
    lines = [others, Line(*steps, PALETTE[0], "least so far"), members]
    title = f"Validation loss ({result.problem.metric.loss.label})"
    return Chart(title, "seconds since the start", "loss", lines)


def sizes(result: Result) -> Chart:
    """Chart the score against the number of variables that a ranker kept."""
    if len(best := best_by_size(result)) < 3:
        raise NothingToPlot(
            "Too few trials kept a small number of variables. Fit with max_variables."
        )
    others, members = _dots(result, _small_trials(result), "variables", "score")
    x, y = np.array([(most, trial.score) for most, trial in best.items()], dtype=float).T
    lines = [others, Line(x, y, PALETTE[0], "best with at most so many"), members]
    metric = result.problem.metric.label
    return Chart(f"Validation {metric} by number of variables", "variables", metric, lines)


def best_by_size(result: Result) -> dict[int, Trial]:
    """Map each small number of variables that was tried to the best trial with at most so many."""
    small = _small_trials(result)
    return {
        count: min((t for t in small if (t.variables or 0) <= count), key=lambda t: t.rank)
        for count in sorted({trial.variables or 0 for trial in small})
    }


def _small_trials(result: Result) -> list[Trial]:
    most = result.settings.scope.max_variables or 100
    return [
        t
        for t in result.trials
        if t.is_selectable and t.recipe.ranker and (t.variables or 0) <= most
    ]


def _dots(result: Result, trials: Sequence[Trial], x: str, y: str) -> Iterable[Line]:
    """Yield dots at two attributes of the trials: first of the non-members, then of the members."""
    for is_member, colour, label in ((False, GREY, "other trials"), (True, PALETTE[1], "members")):
        own = [trial for trial in trials if (trial.recipe in result.model.weights) == is_member]
        xs, ys = (np.array([getattr(trial, name) for trial in own], dtype=float) for name in (x, y))
        yield Line(xs, ys, colour, label, "dots", names=[str(trial.recipe) for trial in own])


def _sureness(effect: Effect) -> float:
    """Return the size over its margin of error."""
    return (effect.size or 0) / max((effect.high or 0) - (effect.size or 0), 1e-12)


def _effect(name: str, trials: Sequence[Trial]) -> Effect:
    labels, codes = _levels([trial.params[name] for trial in trials])
    counts = np.bincount(codes, minlength=len(labels))
    effect = Effect(name, len(trials), tuple(map(Level, labels, counts.tolist())))
    usable = np.flatnonzero(counts >= _LEAST_PER_LEVEL)
    if len(usable) < 2 or counts[usable].sum() < _LEAST_TRIALS:
        return effect
    trials = [trial for trial, code in zip(trials, codes, strict=True) if code in usable]
    losses = np.array([trial.rank[0] for trial in trials])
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
    """Return the levels' adjusted means, their covariance, and the degrees of freedom left."""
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
    """Encode the other parameters. Each is centred where it is active, and zero elsewhere."""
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
    """Return the levels' names in order, and each value's level."""
    if not _is_ranged(values):
        distinct = sorted(set(values), key=lambda value: (isinstance(value, str), value))
        return list(map(str, distinct)), np.array([distinct.index(v) for v in values], dtype=int)
    numbers = np.array(values)
    edges = np.quantile(numbers, np.arange(1, _RANGES) / _RANGES)
    codes = np.unique(np.searchsorted(edges, numbers), return_inverse=True)[1]
    ends = [np.unique(numbers[codes == code])[[0, -1]] for code in range(codes.max() + 1)]
    return [" to ".join(dict.fromkeys(f"{end:g}" for end in pair)) for pair in ends], codes
