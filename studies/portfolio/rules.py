"""The product's ensemble rule, and the rivals that it is compared with."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeAlias

import numpy as np

from automl_ts.arrays import Floats
from automl_ts.search.selection import VOTES, Selector
from automl_ts.search.trial import Trial
from automl_ts.validation import Scorer

Rule: TypeAlias = Callable[[Sequence[Trial], Scorer], Floats]
"""Gives each trial a weight, in any unit."""

PRIOR_CASES = 30


def default(trials: Sequence[Trial], scorer: Scorer) -> Floats:
    return Selector(trials, scorer, "ensemble").weights()


def trusting(trials: Sequence[Trial], scorer: Scorer) -> Floats:
    """The default, but with sampled trials on the same terms as the portfolio's."""
    return default([replace(trial, source="portfolio") for trial in trials], scorer)


def sceptical(trials: Sequence[Trial], scorer: Scorer, errors: float) -> Floats:
    """A sampled trial must lead by this many standard errors, with no imagined case."""
    losses = scorer.losses(np.stack([np.asarray(trial.outputs) for trial in trials])).by_case
    sampled = np.array([trial.source == "search" for trial in trials])
    gains = losses[np.where(sampled, np.inf, losses.mean(axis=1)).argmin()] - losses
    leads = gains.mean(axis=1) > errors * gains.std(axis=1) / np.sqrt(len(scorer.y))
    kept, weights = np.flatnonzero(leads | ~sampled), np.zeros(len(trials))
    weights[kept] = trusting([trials[i] for i in kept], scorer)
    return weights


def alone(trials: Sequence[Trial], scorer: Scorer) -> Floats:
    return Selector(trials, scorer, "best").weights()


def top(count: int, trials: Sequence[Trial], scorer: Scorer) -> Floats:
    weights = np.zeros(len(trials))
    weights[np.argsort([trial.rank[0] for trial in trials], kind="stable")[:count]] = 1
    return weights


def loss_weighted(trials: Sequence[Trial], scorer: Scorer) -> Floats:
    losses = np.array([trial.rank[0] for trial in trials])
    return np.asarray(top(VOTES, trials, scorer) * (losses + 1e-3) ** -4)


def soft(trials: Sequence[Trial], scorer: Scorer) -> Floats:
    """Every trial gets a weight, which falls the faster with its loss the more cases there are."""
    roots = np.sqrt([trial.rank[0] for trial in trials])
    return np.asarray(np.exp(-3 * np.sqrt(len(scorer.y)) * (roots - roots.min())))


def greedy(trials: Sequence[Trial], scorer: Scorer) -> Floats:
    probabilities = np.stack([np.asarray(trial.outputs) for trial in trials])
    votes: list[int] = []
    for count in range(1, VOTES + 1):
        blends = (probabilities[votes].sum(axis=0) + probabilities) / count
        votes.append(int(np.argmin(scorer.losses(blends).by_case @ scorer.shares())))
    return np.bincount(votes, minlength=len(trials)) / VOTES


def shrunk(trials: Sequence[Trial], scorer: Scorer) -> Floats:
    """Greedy, with the five recipes after the plainest counting as much as `PRIOR_CASES` cases."""
    weights = len(scorer.y) * greedy(trials, scorer)
    weights[1:6] += PRIOR_CASES / 5
    return weights


RULES: dict[str, Rule] = {
    "default": default,
    "best alone": partial(top, 1),
    "mean of the best 3": partial(top, 3),
    "mean of the best 8": partial(top, 8),
    "best 8, weighted by loss": loss_weighted,
    "greedy": greedy,
    "greedy, shrunk to the order": shrunk,
}
