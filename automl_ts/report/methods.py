"""Writes a run as a paper's methods paragraph. Every statement comes from the run's records."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from automl_ts.data.wording import counted
from automl_ts.errors import UserError
from automl_ts.model.contents import method_of
from automl_ts.plugin import KINDS, Method, Spec
from automl_ts.plugin.catalog import Catalog
from automl_ts.report import wording
from automl_ts.run.concerns import concerns
from automl_ts.run.result import Result
from automl_ts.search.space import Space

_AKIBA = (
    "Akiba, Sano, Yanase, Ohta and Koyama (2019). Optuna: a next-generation hyperparameter "
    "optimization framework. KDD, 2623-2631."
)
_TSAMARDINOS = (
    "Tsamardinos, Greasidou and Borboudakis (2018). Bootstrapping the out-of-sample predictions "
    "for efficient and accurate cross-validation. Machine Learning 107, 1895-1922."
)
_OPTIMISM = (
    "The held-out predictions also chose the model, so the scores, confusion and ROC drawn from "
    "them are a little optimistic. Quote the estimate as the performance."
)
_FATES = {
    "screening": "ran only on a subsample, to screen recipes",
    "pruned": "ended early by pruning",
    "timed_out": "ran out of time",
    "failed": "failed",
}


def methods(result: Result, catalog: Catalog) -> str:
    """Return the paragraph, its numbered references, the run's concerns and its command."""
    sentences = [*_data(result), *_search(result, catalog), *_model(result, catalog)]
    sentences += _performance(result)
    works = list(dict.fromkeys(work for sentence in sentences for work in sentence.works))

    def cited(sentence: Method) -> str:
        numbers = sorted({works.index(work) + 1 for work in sentence.works})
        return f"{sentence.words.removesuffix('.')}{f' {numbers}' * bool(numbers)}."

    was_chosen = sum(trial.is_selectable for trial in result.trials) > 1
    doubts = [*concerns(result), wording.importance_caveat(result), _OPTIMISM * was_chosen]
    blocks = {
        "Methods": [" ".join(cited(sentence) for sentence in sentences if sentence.words)],
        "Works to cite": [f"[{number}] {work}" for number, work in enumerate(works, 1)],
        "To consider before publishing": list(filter(None, doubts)),
        "To repeat this run": _repeating(result),
    }
    return "\n".join("\n".join([title, "", *lines, ""]) for title, lines in blocks.items() if lines)


def _data(result: Result) -> Iterator[Method]:
    facts, data = result.facts, result.problem.data
    channels = f" in {counted(facts.channels, 'channel')}" * (facts.channels > 1)
    if log := result.log:
        sampling = {"row": "without times", "seconds": f"sampled every {log.interval:g} s"}.get(
            facts.axis_name,
            f"sampled at intervals of {log.interval:g} in the column {facts.axis_name}",
        )
        shape = f"{counted(facts.cases, 'continuous recording')}{channels}, {sampling}"
    else:
        first, last = facts.axis_range
        axis = f"{facts.axis_name} {first:g} to {last:g} {facts.axis_unit}"
        regions = " and ".join(f"{low:g} to {high:g}" for low, high in facts.roles.ranges)
        points = "up to " * (facts.shortest < facts.length) + counted(facts.length, "point")
        shape = f"{counted(facts.cases, 'case')} of {points}{channels}"
        shape += f" ({axis.rstrip()}{f'; only {regions} was used' * bool(regions)})"
    groups = f", in {counted(facts.groups, 'group')}" if facts.groups else ""
    yield Method(f"The data were {shape}{groups}")
    if data.origin:
        yield Method(f"They were read from {data.origin.name} (SHA-256 {data.origin.sha256})")
    target = f"The target, {wording.target_label(result)},".replace(", target,", "")
    if facts.target_range:
        yield Method("{} ranged from {:g} to {:g}".format(target, *facts.target_range))
    else:
        unit, sizes = result.problem.unit, zip(facts.classes, facts.class_sizes, strict=True)
        named = ": " + ", ".join(f"{name} ({counted(size, unit)})" for name, size in sizes)
        classes = counted(len(facts.classes), "class")
        yield Method(f"{target} had {classes}{named * (len(facts.classes) <= 12)}")
    yield Method(wording.dropped_in_words(result))
    yield Method(result.screening.method())
    if data.covariates:
        yield Method(f"Beside the signal, the covariates were {', '.join(data.covariates)}")
    if data.weights is not None:
        yield Method("Each case had a weight, which counted both in training and in validation")
    if facts.gaps:
        yield Method(f"Gaps ({counted(facts.gaps, 'value')}) were filled by linear interpolation")


def _search(result: Result, catalog: Catalog) -> Iterator[Method]:
    problem, trials, settings = result.problem, result.trials, result.settings
    software = "automl-ts {automl-ts} (Python {python}".format_map(result.versions)
    yield Method(f"Models were fitted with {software}, seed {settings.seed})")
    if not result.estimate:
        return
    budget = f" within a budget of {settings.budget:g} s" if settings.budget else ""
    yield Method(f"The search ran {counted(len(trials), 'trial')}{budget}")
    sampled = sum(trial.source == "search" for trial in trials)
    if names := {
        name for trial in trials if trial.source != "search" for name in trial.recipe.names
    }:
        share = f"Of these, {len(trials) - sampled:,}" if sampled else "All"
        used = _by_kind([spec for spec in catalog.values() if spec.name in names])
        yield Method(f"{share} came from a set list of pipelines, which used {used}")
    if sampled:
        words = f"Optuna's {result.sampler or 'sampler'} proposed {sampled:,}"
        if space := _space(result, catalog):
            words += f", choosing among {_by_kind(_offered(result, space))}"
            words += ", with the parameter ranges in space.csv"
        yield Method(words, (_AKIBA,))
    fates = Counter("screening" if t.source == "screening" else t.outcome for t in trials)
    if lost := [f"{fates[fate]:,} {words}" for fate, words in _FATES.items() if fates[fate]]:
        yield Method(f"Of all the trials, {'; '.join(lost)}")
    splits, compared = problem.splits, sum(trial.is_selectable for trial in trials)
    held_out = counted(len(splits.scored), "held-out window" if result.log else "held-out case")
    folds = f"in {counted(len(splits), 'fold')}" if len(splits) > 1 else "in one validation set"
    yield Method(
        f"It scored {counted(compared, 'pipeline')} by {problem.metric.loss.label} on "
        f"{held_out} ({counted(problem.units, 'independent unit')}) {folds}"
    )
    yield Method(splits.reason)
    if result.facts.groups and not result.log:
        column = result.facts.roles.group
        yield Method(f"Each group{f' ({column})' * bool(column)} was held out as a whole")
    if bound := problem.dependence.bound:
        yield Method(f"Dependent cases were found, and also kept together: {'; '.join(bound)}")
    yield Method(result.selection)


def _model(result: Result, catalog: Catalog) -> Iterator[Method]:
    members = result.model.members
    if len(members) > 1:
        yield Method(f"The final model was a weighted mean of {len(members)} pipelines")
    for number, member in enumerate(members, 1):
        own, name = (
            method_of(member.pipeline, catalog),
            f"Pipeline {number} (weight {member.weight:.3g})",
        )
        yield Method(
            f"{name if len(members) > 1 else 'The final model was'}: {own.words}", own.works
        )
    if most := result.settings.scope.max_variables:
        yield Method(f"It was limited to {counted(most, 'variable')}, chosen within each fold")
        if places := wording.variables_in_words(result):
            yield Method(f"On all the training data it kept, the best first: {'; '.join(places)}")
    if result.model.decision.class_weights:
        yield Method("Its probabilities were weighted so that every class counts equally")
    if result.model.decision.threshold and not result.operating_point:
        metric = result.problem.metric.label
        yield Method(f"Its threshold was chosen for the best {metric} on the held-out cases")
    yield Method(wording.windowing_in_words(result).replace("It reads", "The model reads", 1))


def _performance(result: Result) -> Iterator[Method]:
    if not result.estimate:
        yield Method("No case could be held out, so its performance is unknown")
    elif sum(trial.is_selectable for trial in result.trials) > 1:
        how = "Performance was estimated by bootstrap bias-corrected cross-validation"
        yield Method(f"{how}, which allows for the choice among pipelines", (_TSAMARDINOS,))
    yield Method(result.estimate.verdict(result.problem.unit) if result.estimate else "")
    yield Method(str(result.operating_point or ""))
    if result.test:
        yield Method(f"On the test data: {result.test}")
    if result.is_measured:
        part = "a tapered window" if result.importance_curve else "one channel"
        cases = f"{result.tolerance.cases:,} " if result.tolerance else ""
        yield Method(
            f"Importance was measured on {cases}held-out cases, by setting {part} of each into the "
            "mean case and taking the covariance of the model's answer with the target; its 95% "
            "intervals count dependent cases once"
        )


def _repeating(result: Result) -> list[str]:
    if (line := wording.command(result)) is None:
        return ["No command can state this run's Python objects. Keep the script that fitted it."]
    timed = "What fits a budget depends on the machine. --trials without --budget repeats exactly."
    names = "Put your own files, folders or shares in place of the words in capitals."
    return [*[timed] * bool(result.settings.budget), names, line]


def space_rows(result: Result, catalog: Catalog) -> Iterator[dict[str, Any]]:
    """Yield a row for each searched or fixed parameter, and for each component without any."""
    if (space := _space(result, catalog)) is None:
        return
    for kind, name in [
        ("prepare", "prepare"),
        *((s.kind, s.name) for s in _offered(result, space)),
    ]:
        rows = [(parameter, str(value), "") for parameter, value in space.fixed(name).items()]
        for parameter, dimension in space.dimensions(name).items():
            when = (f"{key} is {' or '.join(map(str, own))}" for key, own in dimension.when.items())
            rows.append((parameter, str(dimension), "; ".join(when)))
        for row in rows or [("", "", "")]:
            columns = "kind", "component", "parameter", "values", "when"
            yield dict(zip(columns, (kind, name, *row), strict=True))


def _space(result: Result, catalog: Catalog) -> Space | None:
    """Return the run's space, or None if nothing was sampled or one of its plugins is gone."""
    if not any(trial.source == "search" for trial in result.trials):
        return None
    try:
        return Space.of(result.settings.scope, catalog, result.problem)
    except UserError:
        return None


def _offered(result: Result, space: Space) -> list[Spec]:
    """List the space's components, without those that were installed after the run."""
    known = {name for trial in result.trials for name in trial.recipe.names} | {*result.skipped}
    return [spec for specs in space.choices.values() for spec in specs if spec.name in known]


def _by_kind(specs: list[Spec]) -> str:
    """Count and name components, as in "2 decomposers (dwt, mcwt) and 1 classifier (svm)"."""
    names = {kind: [spec.name for spec in specs if spec.kind == kind] for kind in KINDS}
    parts = [f"{counted(len(own), kind)} ({', '.join(own)})" for kind, own in names.items() if own]
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))
