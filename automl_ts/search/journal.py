"""Keeps trials in an Optuna study, which is the one record of a search.

`Objective` and the engine both write their trials through a `Journal`, so that either can go on
from the other. A trial that fails is stored as PRUNED, with its true outcome in an attribute,
because samplers ignore FAIL and would keep returning to it. FAIL is kept for interruptions.
"""

import base64
import io
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np
import optuna
from optuna.trial import FrozenTrial, TrialState

from automl_ts.arrays import Floats
from automl_ts.errors import UserError, notify
from automl_ts.pipeline.fitter import OutOfFold
from automl_ts.pipeline.problem import Problem
from automl_ts.pipeline.recipe import Recipe
from automl_ts.plugin.provenance import Provenance
from automl_ts.search.jobs import Reply
from automl_ts.search.space import Space
from automl_ts.search.trial import Source, Trial

STUDY_NAME = "automl-ts"
VALUES = ("loss", "latency", "size", "variables")
"""What a study may minimise."""
# Each attribute costs a transaction. These are for people to read, and the rest share "details".
_SHOWN = ("outcome", "seconds", "score")
_DETAILS = (
    "finished_at",
    "loss",
    "variables",
    "error",
    "culprit",
    "code",
    "params",
    "original_number",
)
_OUTPUTS = "automl_ts:outputs"


class OutputFiles(Protocol):
    """A place outside the study for each trial's held-out outputs."""

    def read_outputs(self, trial: Trial) -> Floats: ...

    def write_outputs(self, trial: Trial) -> None: ...


@dataclass(eq=False)
class RunningTrial:
    """A trial that has begun. It is validated in stages, between which a pruner may end it.

    Attributes:
        optuna_trial: the trial as Optuna knows it.
        stages: the folds of each stage that has yet to run.
        parts: the held-out outputs of each stage that has run.
        seconds: the time that those stages took.
    """

    optuna_trial: optuna.Trial
    recipe: Recipe
    source: Source
    stages: list[range]
    parts: list[OutOfFold] = field(default_factory=list)
    seconds: float = 0.0


def new_study(storage: Any = None, name: str = STUDY_NAME, **options: Any) -> optuna.Study:
    """Create a study that prunes nothing, or load the one of this name, without logging it."""
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    try:
        pruner = optuna.pruners.NopPruner()
        return optuna.create_study(
            storage=storage, study_name=name, pruner=pruner, load_if_exists=True, **options
        )
    finally:
        optuna.logging.set_verbosity(verbosity)


def abandon(study: optuna.Study, numbers: Collection[int]) -> None:
    """End these trials without a result. One that was enqueued is put back, for a later run."""
    for trial in (t for t in study.get_trials(deepcopy=False) if t.number in numbers):
        if not trial.state.is_finished():
            study.tell(trial.number, state=TrialState.FAIL)
        if "fixed_params" in trial.system_attrs:
            study.enqueue_trial(trial.system_attrs["fixed_params"])


class Journal:
    """Reads and writes one problem's trials in a study, and passes over all other trials.

    Args:
        study: the study, which other processes may be using too.
        problem: the cases and folds that the trials are validated on.
        files: where the held-out outputs are kept. By default they are kept in the study, so
            that any machine that can reach its storage has them.
    """

    def __init__(
        self, study: optuna.Study, problem: Problem, files: OutputFiles | None = None
    ) -> None:
        self.study, self.problem, self.files = study, problem, files
        self._seen: set[int] = set()

    @cached_property
    def values(self) -> tuple[str, ...]:
        """The names of what the study minimises, as an `Objective` has recorded them."""
        values = tuple(self.study.user_attrs.get("values", VALUES[:1]))
        if [direction.name for direction in self.study.directions] != ["MINIMIZE"] * len(values):
            raise UserError(
                f"The trials' values are {', '.join(values)}, and smaller is better. Create the "
                f"study with directions={['minimize'] * len(values)}."
            )
        return values

    @property
    def has_queue(self) -> bool:
        """Whether someone has enqueued a trial that has yet to run."""
        return bool(self.study.get_trials(deepcopy=False, states=[TrialState.WAITING]))

    def read(self) -> list[Trial]:
        """Return the finished trials that this journal has not yet read or written."""
        trials, unusable, outdated = [], 0, self.study.user_attrs.get("outdated", ())
        for frozen in self.study.get_trials(deepcopy=False):
            if frozen.number in self._seen or not frozen.state.is_finished():
                continue
            self._seen.add(frozen.number)
            stored = frozen.user_attrs | frozen.user_attrs.get("automl_ts", {})
            if not stored.keys() >= {"steps", "outcome", "finished_at"}:
                continue
            if frozen.number in outdated:
                stored["outcome"] = "outdated"
            # A trial names its problem only if its outputs are not in a run's folder.
            if stored["problem"] == self.problem.digest if "problem" in stored else self.files:
                trials.append(self._trial(frozen, stored))
            else:
                unusable += 1
        if unusable:
            notify(
                f"{unusable} of the study's trials cannot be part of the model. They had other "
                "data, folds, metric or seed, or their outputs are in another run's folder."
            )
        return trials

    def mark_outdated(self, numbers: Collection[int]) -> None:
        """Record that these trials' code has changed. Optuna cannot alter a finished trial."""
        earlier = self.study.user_attrs.get("outdated", [])
        self.study.set_user_attr("outdated", sorted({*earlier, *numbers}))

    def add(self, recipe: Recipe, source: Source, space: Space) -> RunningTrial:
        """Begin a trial of a recipe that no sampler suggested."""
        frozen = optuna.trial.create_trial(
            state=TrialState.RUNNING,
            user_attrs={"recipe": str(recipe), "source": source},
            **space.record(recipe).for_study(self.study),
        )
        # Going through the queue instead would let another process take the trial.
        number = self.study._storage.create_new_trial(self.study._study_id, frozen)
        return self._running(optuna.Trial(self.study, number), recipe, source)

    def adopt(self, asked: optuna.Trial, recipe: Recipe, source: Source) -> RunningTrial:
        """Begin a trial that the study's sampler or queue gave. Its recipe may have been shrunk."""
        asked.set_user_attr("source", source)
        if asked.user_attrs["recipe"] != str(recipe):
            asked.set_user_attr("recipe", str(recipe))
        return self._running(asked, recipe, source)

    def job_options(self, running: RunningTrial) -> dict[str, Any]:
        """Return the arguments of `jobs.validate` for a trial's next stage."""
        return {
            "recipe": running.recipe,
            "folds": running.stages[0],
            "screening": running.source == "screening",
            "measure": len(running.stages) == 1 and bool({"latency", "size"} & {*self.values}),
        }

    def advance(self, running: RunningTrial, reply: Reply, *, may_prune: bool) -> Reply | None:
        """Take in the reply to a stage. Return the trial's last reply, or None if it goes on."""
        if reply.value is None:
            return reply
        running.parts.append(reply.value)
        folds = running.stages.pop(0)
        seen = OutOfFold.merged(running.parts)
        if len(folds) < len(self.problem.splits) and len(seen.rows):
            loss = self.problem.scorer(seen.rows).loss(seen.outputs)
            running.optuna_trial.report(loss, folds.stop)
            if running.stages and may_prune and running.optuna_trial.should_prune():
                return Reply("pruned", error=f"The pruner ended it after fold {folds.stop}.")
        return None if running.stages else reply

    def finish(
        self,
        running: RunningTrial,
        reply: Reply,
        space: Space,
        components: Mapping[str, Provenance],
        finished_at: float = 0.0,
    ) -> tuple[Trial, list[float] | None]:
        """Record a trial's result. Return it, with the values to tell the study if it has any."""
        params = space.params(running.recipe).items()
        trial = Trial(
            number=running.optuna_trial.number,
            original_number=running.optuna_trial.number,
            recipe=running.recipe,
            source=running.source,
            outcome=reply.outcome,
            seconds=running.seconds,
            finished_at=finished_at,
            error=reply.error,
            culprit=reply.culprit,
            code={name: str(components[name].code) for name in sorted(running.recipe.names)},
            params={k: v if isinstance(v, int | float) else str(v) for k, v in params},
        )
        if reply.value:
            result = OutOfFold.merged(running.parts)
            scorer = self.problem.scorer(result.rows)
            trial = replace(
                trial,
                loss=scorer.loss(result.outputs),
                score=scorer.score(result.outputs),
                variables=result.variables,
                outputs=result.outputs if trial.is_selectable else None,
            )
        self._write(trial, running.optuna_trial)
        found = {**vars(trial), **reply.measures}
        return trial, [float(found[name]) for name in self.values] if trial.is_selectable else None

    def skip(self, asked: optuna.Trial, reason: str) -> None:
        """Record why a suggestion was not run."""
        asked.set_user_attr("outcome", f"skipped: {reason}")

    def _running(self, asked: optuna.Trial, recipe: Recipe, source: Source) -> RunningTrial:
        folds = len(self.problem.splits)
        has_pruner = not isinstance(self.study.pruner, optuna.pruners.NopPruner)
        # Optuna does not prune a study of several values.
        size = 1 if has_pruner and self.values == ("loss",) else folds
        stages = [range(first, first + size) for first in range(0, folds, size)]
        return RunningTrial(asked, recipe, source, stages)

    def _write(self, trial: Trial, asked: optuna.Trial) -> None:
        details = {name: getattr(trial, name) for name in _DETAILS}
        details["steps"] = trial.recipe.to_json()
        if self.files is None:
            details["problem"] = self.problem.digest
        if trial.outputs is not None and self.files:
            self.files.write_outputs(trial)
        elif trial.outputs is not None:
            np.save(buffer := io.BytesIO(), trial.outputs)
            text = base64.b64encode(buffer.getvalue()).decode()
            asked.storage.set_trial_system_attr(asked._trial_id, _OUTPUTS, text)
        for name in _SHOWN:
            asked.set_user_attr(name, getattr(trial, name))
        asked.set_user_attr("automl_ts", details)
        self._seen.add(trial.number)

    def _trial(self, frozen: FrozenTrial, stored: Mapping[str, Any]) -> Trial:
        fields: dict[str, Any] = {"params": frozen.params} | {
            name: stored[name] for name in ("source", *_SHOWN, *_DETAILS) if name in stored
        }
        # A study of format 1 calls the head of a recipe its classifier.
        steps = {"head": stored["steps"].get("classifier"), **stored["steps"]}
        trial = Trial(number=frozen.number, recipe=Recipe.from_json(steps), **fields)
        if text := frozen.system_attrs.get(_OUTPUTS):
            return replace(trial, outputs=np.load(io.BytesIO(base64.b64decode(text))))
        if trial.is_selectable and self.files:
            return replace(trial, outputs=self.files.read_outputs(trial))
        return trial
