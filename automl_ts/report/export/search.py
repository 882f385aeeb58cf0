"""What a run's search was free to try and what became of its trials, in words and as a table."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from automl_ts.data.wording import counted
from automl_ts.errors import UserError
from automl_ts.plugin import KINDS, Method, Spec
from automl_ts.plugin.catalog import Catalog
from automl_ts.run.result import Result
from automl_ts.search.space import Space

_AKIBA = (
    "Akiba, Sano, Yanase, Ohta and Koyama (2019). Optuna: a next-generation hyperparameter "
    "optimization framework. KDD, 2623-2631."
)
_SAMPLERS = {"tpe": "TPE", "gp": "Gaussian-process"}
_FATES = {
    "screening": "ran only on a subsample, to screen recipes",
    "pruned": "ended early by pruning",
    "timed_out": "ran out of time",
    "failed": "failed",
}


def search_in_words(result: Result, catalog: Catalog) -> Iterator[Method]:
    trials, settings, scope = result.trials, result.settings, result.settings.scope
    budget = f" within a budget of {settings.budget:g} s" if settings.budget else ""
    yield Method(f"The search ran {counted(len(trials), 'trial')}{budget}")
    sampled = sum(trial.source == "search" for trial in trials)
    if listed := [trial for trial in trials if trial.source != "search"]:
        names = {name for trial in listed for name in trial.recipe.names}
        specs = [spec for spec in catalog.values() if spec.name in names]
        share = f"Of these, {len(listed):,}" if sampled else "All"
        yield Method(f"{share} came from a set list of pipelines, which used {_by_kind(specs)}")
    if sampled:
        words = (
            f"Optuna's {_SAMPLERS.get(scope.sampler, scope.sampler)} sampler proposed {sampled:,}"
        )
        words += " (some at random)" * (scope.explores and scope.sampler in _SAMPLERS)
        if space := _space(result, catalog):
            words += f", choosing among {_by_kind(_offered(result, space))}"
            words += ", with the parameter ranges in space.csv"
        yield Method(words, (_AKIBA,))
    fates = Counter("screening" if t.source == "screening" else t.outcome for t in trials)
    if lost := [f"{fates[fate]:,} {words}" for fate, words in _FATES.items() if fates[fate]]:
        yield Method(f"Of all the trials, {'; '.join(lost)}")


def space_rows(result: Result, catalog: Catalog) -> Iterator[dict[str, Any]]:
    """A row for each parameter that the sampler drew or the user fixed, or else for a component."""
    if (space := _space(result, catalog)) is None:
        return
    for kind, own in [("prepare", "prepare"), *((s.kind, s.name) for s in _offered(result, space))]:
        rows = [(name, str(value), "") for name, value in space.fixed(own).items()]
        for name, dimension in space.dimensions(own).items():
            when = (f"{key} is {' or '.join(map(str, own))}" for key, own in dimension.when.items())
            rows.append((name, str(dimension), "; ".join(when)))
        for row in rows or [("", "", "")]:
            parameter = zip(("parameter", "values", "when"), row, strict=True)
            yield {"kind": kind, "component": own, **dict(parameter)}


def _space(result: Result, catalog: Catalog) -> Space | None:
    """None if the sampler never ran, or if a plugin that the run names has been removed."""
    if not any(trial.source == "search" for trial in result.trials):
        return None
    try:
        return Space.of(result.settings.scope, catalog, result.problem)
    except UserError:
        return None


def _offered(result: Result, space: Space) -> list[Spec]:
    """Without the plugins that were installed after the run."""
    known = {name for trial in result.trials for name in trial.recipe.names} | {*result.skipped}
    return [spec for specs in space.choices.values() for spec in specs if spec.name in known]


def _by_kind(specs: list[Spec]) -> str:
    """Such as "2 decomposers (dwt, mcwt) and 1 classifier (svm)"."""
    names = {kind: [spec.name for spec in specs if spec.kind == kind] for kind in KINDS}
    parts = [f"{counted(len(own), kind)} ({', '.join(own)})" for kind, own in names.items() if own]
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))
