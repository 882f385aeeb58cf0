"""The options of one run. `automl_ts.options` explains what follows from each declaration."""

import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, PlainSerializer

from automl_ts.errors import UserError, unknown
from automl_ts.options import Flag, Options, PerCommand, Unstored, whole_number
from automl_ts.resources import cores
from automl_ts.search.scope import Scope
from automl_ts.streams.durations import parse_length
from automl_ts.validation.scoring import check_metric
from automl_ts.validation.sklearn_scorers import name_of
from automl_ts.validation.splits import check_cv

DEFAULT_BUDGET = 60.0
_DEVICES = ("auto", "cpu", "cuda", "mps")


def parse_recall(given: str | Mapping[Any, float]) -> tuple[str, float]:
    """Return the class and its recall, from "freeze=0.9" or {"freeze": 0.9}."""
    with suppress(ValueError, TypeError):
        ((label, share),) = (
            given.items() if isinstance(given, Mapping) else [str(given).rsplit("=", 1)]
        )
        if 0 < float(share) <= 1:
            return str(label), float(share)
    raise UserError(
        f"The recall must name one class and a share up to 1, such as freeze=0.9, not {given!r}."
    )


def _seconds(budget: float | None) -> float | None:
    if budget is not None and not 0 < budget < math.inf:
        raise ValueError("it must be a positive number of seconds")
    return budget


def _metric(name: str | None) -> str | None:
    if name is not None:
        check_metric(name)
    return name


def _recall(given: Any) -> str | None:
    return None if given is None else "{}={}".format(*parse_recall(given))


def _folds(cv: Any) -> Any:
    cv = int(cv) if isinstance(cv, str) and cv.isdecimal() else cv
    check_cv(cv)
    return cv


def _length(name: str) -> BeforeValidator:
    """Return a check that an option is a number of rows or a duration."""
    return BeforeValidator(
        lambda given: None if given is None else parse_length(name, given) and str(given)
    )


def _jobs(jobs: int | None) -> int | None:
    """Resolve scikit-learn's negative counts, in which -1 is every core and -2 all but one."""
    return jobs if jobs is None or jobs >= 0 else None if jobs == -1 else cores(jobs)


def _device(device: str) -> str:
    if device.partition(":")[0] not in _DEVICES:
        raise unknown("device", device, _DEVICES)
    return device


# A splitter is not plain data. The run's folder stores the folds that it gave instead.
_NAMED_FOLDS = PlainSerializer(lambda cv: cv if isinstance(cv, int | str) else None)


@dataclass(frozen=True)
class Settings(Options):
    """The options of one run. Those with a `Flag` are explained by it.

    Attributes:
        scope: the recipes that the search may try.
        optuna_study: the user's own study, whose sampler, pruner, storage and queue are obeyed.
        callbacks: Optuna's callbacks, each called with the study and a trial that has ended.
        in_process: whether trials run in this process, where a debugger sees them.
        scorer: a scikit-learn scorer that was given as the metric, which then holds its name.
    """

    budget: Annotated[
        float | None, AfterValidator(_seconds), Flag("The run's total time.", "SECONDS", "60")
    ] = None
    trials: Annotated[
        int | None,
        whole_number(1),
        Flag("How many recipes to try. Without a budget, the run is repeatable.", "N"),
    ] = None
    metric: Annotated[
        str | None,
        AfterValidator(_metric),
        Flag(
            "For classes: accuracy, balanced_accuracy, f1_macro, roc_auc, average_precision or "
            "log_loss. For a number: rmse or mae. Or the name of a scikit-learn scorer.",
            "NAME",
            "accuracy; rmse",
        ),
    ] = None
    recall: Annotated[
        str | None,
        BeforeValidator(_recall),
        Flag("Set the threshold that finds this share of a class.", "CLASS=0.9"),
    ] = None
    cv: Annotated[
        Any,
        AfterValidator(_folds),
        _NAMED_FOLDS,
        Flag("Use N folds, leave one group out, or train on the past.", "N|groups|time"),
    ] = None
    scope: Scope = field(default_factory=Scope)
    ensemble: Annotated[
        bool,
        Flag("Blend the best recipes, or keep one winner.", None, "blend", "--no-ensemble"),
    ] = True
    screen: Annotated[
        bool,
        Flag(
            "Leave out gross errors and channels that give the label away, or only name them.",
            None,
            "leave out",
            "--no-screen",
        ),
    ] = True
    window: Annotated[
        str | None, _length("window"), Flag("The length of a log's window.", "128|2.5s", "searched")
    ] = None
    step: Annotated[
        str | None,
        _length("step"),
        Flag("The distance from one window of a log to the next.", "32|0.5s", "chosen"),
    ] = None
    causal: Annotated[
        bool | None,
        Flag(
            "End each window of a log at its row, or centre it there.",
            None,
            "causal for a number",
            "--centred",
        ),
    ] = None
    seed: Annotated[
        int, whole_number(0), PerCommand(), Flag("Seeds the search and the components.", "N", "0")
    ] = 0
    jobs: Annotated[
        int | None,
        AfterValidator(_jobs),
        whole_number(1),
        PerCommand(),
        Flag("The cores to use.", "N", "all"),
    ] = None
    device: Annotated[
        str,
        AfterValidator(_device),
        PerCommand(),
        Flag("Where networks train: auto, cpu, cuda or mps.", "NAME", "auto"),
    ] = "auto"
    scheduler: Annotated[
        Any, Unstored(), Flag("Run on the Dask cluster at this address.", "ADDRESS")
    ] = None
    storage: Annotated[
        str | None,
        Unstored(),
        Flag("Keep the Optuna study in this database, which other runs may share.", "URL"),
    ] = None
    study_name: Annotated[
        str | None,
        Unstored(),
        Flag("The study's name in the storage.", "NAME", "the folder's name"),
    ] = None
    optuna_study: Annotated[Any, Unstored()] = None
    callbacks: Annotated[tuple[Callable[..., object], ...], Unstored()] = ()
    in_process: Annotated[bool, Unstored()] = False
    scorer: Annotated[Any, Unstored()] = None

    def __post_init__(self) -> None:
        if callable(metric := self.metric):
            vars(self).update(scorer=metric, metric=name_of(metric))
        super().__post_init__()
        if self.budget is None and self.trials is None:
            # A named recipe takes the time that it needs.
            vars(self).update({"trials": 1} if self.scope.recipe else {"budget": DEFAULT_BUDGET})
        if self.storage and self.optuna_study:
            raise UserError("An Optuna study has its own storage. Give only one of the two.")
        if self.study_name and not self.storage:
            raise UserError("--study-name names a study in a database. Give --storage as well.")
        if self.scope.max_variables:
            # Members that each kept to the limit would not keep to it together.
            vars(self).update(ensemble=False)
