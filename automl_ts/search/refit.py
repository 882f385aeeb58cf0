"""Fits the chosen recipes on all the training cases. One that fails gives way to the next."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial

from automl_ts.errors import UserError
from automl_ts.pipeline.pipeline import Pipeline
from automl_ts.pipeline.recipe import Recipe
from automl_ts.search import jobs
from automl_ts.search.history import History
from automl_ts.search.plan import STRONG_PART, plainest, recipes_in
from automl_ts.search.pool import WorkerPool
from automl_ts.search.trial import Trial
from automl_ts.search.workers.runner import Ended, Job

_MARGIN = 1.5  # On the predicted time of the refits.
_SECONDS_AFTER_INTERRUPTION = 2.0
_LATE_SECONDS = 1.0  # How long a refit that was expected to be in time may run past the deadline.


class Refitter:
    """Refits recipes on the workers, and adds the pipelines to the history.

    Under a time budget it also refits during the search, so that there is always a model.

    Args:
        history: the run's trials and pipelines.
        pool: the workers.
        saving: whether the model will be written to a file, so that its members must be storable.

    Attributes:
        reserve: the seconds that the search must leave for refitting the present members.
    """

    def __init__(self, history: History, pool: WorkerPool, *, saving: bool) -> None:
        self.history, self.pool, self._saving = history, pool, saving
        self.reserve = self._seconds = 0.0
        self._is_timed = not pool.budget.is_repeatable
        self._choose: Callable[[], Iterable[Recipe]] = history.weights
        self._choose_again()

    def after_trial(self, trial: Trial, slot: int) -> None:
        """Update the reserve, and refit a new best trial in the freed slot if that is cheap."""
        if not self._is_timed or not trial.is_selectable:
            return
        self._choose_again()
        pool = self.pool
        seconds = self._seconds + pool.costs.refitting(trial.recipe, pool.states[slot])
        is_cheap = seconds <= pool.budget.safety_seconds() * pool.workers.slots
        if is_cheap and slot in pool.idle and trial.recipe in self._wanted[:1]:
            pool.start(slot, self._job(slot, trial.recipe))
        self._ensure_a_model(slot)

    def early_job(self, slot: int) -> Job | None:
        """Return a member's refit, for a worker that waits while the last trials run."""
        return self._next_job(slot, self.pool.budget.left()) if self._is_timed else None

    def validated_members(self) -> dict[Pipeline, float]:
        """Refit the selected recipes. If time runs out, select again among those that are done."""
        history = self.history
        self._finish()
        weights = history.weights()
        if not weights.keys() <= history.pipelines.keys():
            weights = history.weights(refitted=True)
        return self._members(weights)

    def unvalidated_members(self, portfolio: Sequence[Recipe]) -> dict[Pipeline, float]:
        """Refit the first recipes, for data in which no case can be held out."""
        history, space = self.history, self.history.space
        recipes = [recipe for recipe in space.named if space.allows(recipe)]
        if not space.scope.is_pinned:
            recipes += [*recipes_in(space, portfolio), *filter(None, [plainest(space)])]
        count = STRONG_PART if history.rule == "ensemble" else 1

        def first() -> list[Recipe]:
            return [r for r in dict.fromkeys(recipes) if r not in history.refit_failures][:count]

        self._choose = first
        self._finish()
        done = [recipe for recipe in first() if recipe in history.pipelines]
        return self._members({recipe: 1 / len(done) for recipe in done})

    def _finish(self) -> None:
        """Refit what is wanted. Past the deadline, stop as soon as there is any pipeline."""
        history, pool, clock = self.history, self.pool, self.pool.clock
        deadline = pool.budget.refit_deadline()
        self._choose_again()

        def is_over() -> bool:
            nonlocal deadline
            if pool.is_interrupted:
                deadline = min(deadline, clock.now() + _SECONDS_AFTER_INTERRUPTION)
            is_late = bool(history.pipelines) and clock.now() >= deadline + _LATE_SECONDS
            return is_late or all(recipe in history.pipelines for recipe in self._wanted)

        pool.run(lambda slot: self._next_job(slot, deadline - clock.now()), is_over)
        pool.stop()

    def _choose_again(self) -> None:
        """Update which recipes are wanted as members, and the time to reserve for them."""
        self._wanted = list(self._choose())
        unfitted = [recipe for recipe in self._wanted if recipe not in self.history.pipelines]
        self.reserve = _MARGIN * self.pool.refitting(unfitted) if self._is_timed else 0.0

    def _ensure_a_model(self, slot: int) -> None:
        """Start a refit if there is no pipeline, and none is on its way."""
        history, pool = self.history, self.pool
        is_refitting = any(isinstance(tag, Recipe) for tag in pool.running)
        if slot in pool.idle and history.candidates() and not (history.pipelines or is_refitting):
            # After a failed refit, this is the trial that is least like it.
            best = min(history.candidates(), key=lambda t: (history.suspicion(t.recipe), t.rank))
            pool.start(slot, self._job(slot, best.recipe))

    def _next_job(self, slot: int, seconds: float) -> Job | None:
        """Return the first wanted refit that fits these seconds, preferring one cached here."""
        history, pool = self.history, self.pool
        settled = {*history.pipelines, *history.refit_failures, *pool.running}
        pending = [recipe for recipe in self._wanted if recipe not in settled]
        costs = {r: [pool.costs.refitting(r, state) for state in pool.states] for r in pending}
        feasible = [r for r in pending if costs[r][slot] <= seconds or not history.pipelines]
        if not feasible:
            return None
        recipe = next((r for r in feasible if costs[r][slot] == min(costs[r])), feasible[0])
        return self._job(slot, recipe, pool.threads(len(pending) + len(pool.running)))

    def _job(self, slot: int, recipe: Recipe, threads: int = 1) -> Job:
        validated = [trial.seconds for trial in self.history.trials if trial.recipe == recipe]
        predicted = self.pool.costs.refitting(recipe, self.pool.states[slot])
        predicted += max(validated, default=0.0) / 2
        call = partial(jobs.refit, recipe=recipe, threads=threads, saving=self._saving)
        limit = self.pool.budget.hang_limit(predicted, first=not validated)
        return Job(recipe, call, partial(self._record, recipe), limit, threads)

    def _record(self, recipe: Recipe, ended: Ended) -> None:
        self._seconds += ended.seconds
        reply = self.pool.reply_to(ended, recipe)
        is_spared = ended.was_stopped and (self.pool.is_interrupted or recipe not in self._wanted)
        if reply.value:
            self.history.pipelines[recipe] = reply.value
        elif not (ended.slot_lost or is_spared):
            self.history.refit_failures[recipe] = reply
        if not ended.was_stopped:
            self._choose_again()
            if self._is_timed:
                self._ensure_a_model(ended.slot)

    def _members(self, weights: dict[Recipe, float]) -> dict[Pipeline, float]:
        history = self.history
        if weights:
            return {history.pipelines[recipe]: weight for recipe, weight in weights.items()}
        self.pool.require_workers()
        if self.pool.is_interrupted:
            raise UserError("The run was interrupted before any trial was complete.")
        errors = [t.error for t in history.trials if t.error] + list(history.refit_errors.values())
        causes = list(dict.fromkeys(errors)) or [f"{k} {v}" for k, v in history.skipped().items()]
        raise UserError("No recipe could be fitted." + "".join(f"\n  {c}" for c in causes[:5]))
