"""Fits the chosen recipes on all the training cases. One that fails gives way to the next."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from automl_ts.recipe import Recipe
from automl_ts.search import tasks
from automl_ts.search.clock import Clock
from automl_ts.search.crew import Crew
from automl_ts.search.ledger import Ledger
from automl_ts.workers.dispatcher import Dispatcher, Ended

_PROMPT_SECONDS = 3.0


def refit(
    wanted: Callable[[], Sequence[Recipe]],
    ledger: Ledger,
    crew: Crew,
    clock: Clock,
    *,
    deadline: float,
) -> None:
    """Fit the `wanted` recipes into the ledger, asking again whenever one has ended.

    At `deadline`, on the run's clock, it stops as soon as there is any pipeline.
    """
    with Dispatcher[Recipe](crew.workers) as dispatcher:
        recipes = wanted()
        while True:
            if clock.interrupted.is_set():
                deadline = min(deadline, clock.now() + _PROMPT_SECONDS)
            left = deadline - clock.now()
            if left <= 0 and ledger.pipelines:
                break
            settled = {*ledger.pipelines, *ledger.refit_errors, *dispatcher.running}
            pending = [recipe for recipe in recipes if recipe not in settled]
            threads = crew.threads(len(pending) + len(dispatcher.running))
            for slot in dispatcher.idle:
                if recipe := _best_for(slot, pending, crew, left if ledger.pipelines else None):
                    pending.remove(recipe)
                    seconds = crew.costs.refitting(recipe, crew.warmth[slot])
                    task = partial(tasks.refit, recipe=recipe, threads=threads)
                    limit = _limit(recipe, seconds, ledger, clock)
                    dispatcher.start(slot, recipe, task, limit=limit, threads=threads)
            if not dispatcher.running:
                break
            if ended := dispatcher.next_ended():
                record_refit(ended, ended.tag, ledger, crew)
                recipes = wanted()
        crew.forget(dispatcher.cancel_all())


def record_refit(ended: Ended[Any], recipe: Recipe, ledger: Ledger, crew: Crew) -> None:
    reply = crew.hear(ended, recipe, validating=False)
    if reply and reply.pipeline:
        ledger.pipelines[recipe] = reply.pipeline
    else:
        ledger.refit_errors[recipe] = str(reply.error if reply else ended.error)


def _best_for(
    slot: int, pending: Sequence[Recipe], crew: Crew, left: float | None
) -> Recipe | None:
    """The first recipe that fits the time `left`, preferring those that are cheapest here."""
    here = {recipe: crew.costs.refitting(recipe, crew.warmth[slot]) for recipe in pending}
    feasible = [recipe for recipe in pending if left is None or here[recipe] <= left]

    def is_at_home(recipe: Recipe) -> bool:
        return here[recipe] <= min(crew.costs.refitting(recipe, w) for w in crew.warmth)

    return next(filter(is_at_home, feasible), feasible[0] if feasible else None)


def _limit(recipe: Recipe, seconds: float, ledger: Ledger, clock: Clock) -> float:
    if clock.budget is None:
        return 20 * seconds + 300
    validated = [trial.seconds for trial in ledger.trials if trial.recipe == recipe]
    return 4 * seconds + 2 + 2 * max(validated, default=max(10.0, clock.share(0.2)))
