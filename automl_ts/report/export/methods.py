"""A run as a paper's methods paragraph, with the works to cite."""

from collections.abc import Iterator

from automl_ts.data.wording import counted
from automl_ts.model.wording import method_of
from automl_ts.plugin import Method
from automl_ts.plugin.catalog import Catalog
from automl_ts.report.descriptions import importance_caveat, variables_in_words, windowing_in_words
from automl_ts.report.export.search import search_in_words
from automl_ts.report.repeating import command
from automl_ts.run.concerns import concerns
from automl_ts.run.result import Result
from automl_ts.streams.sample import Sample

_CARUANA = (
    "Caruana, Niculescu-Mizil, Crew and Ksikes (2004). Ensemble selection from libraries of "
    "models. ICML."
)
_TSAMARDINOS = (
    "Tsamardinos, Greasidou and Borboudakis (2018). Bootstrapping the out-of-sample predictions "
    "for efficient and accurate cross-validation. Machine Learning 107, 1895-1922."
)
_OPTIMISM = (
    "The held-out predictions also chose the model, so the scores, confusion and ROC drawn from "
    "them are a little optimistic. Quote the estimate as the performance."
)
_MOST_CLASSES = 12


def methods(result: Result, catalog: Catalog) -> str:
    """The paragraph, its numbered references, the run's concerns and its command."""
    sentences = [
        *_data(result),
        *_search(result, catalog),
        *_model(result, catalog),
        *_estimate(result),
        *_importance(result),
    ]
    works = list(dict.fromkeys(work for sentence in sentences for work in sentence.works))

    def cited(sentence: Method) -> str:
        numbers = sorted({works.index(work) + 1 for work in sentence.works})
        return f"{sentence.words.removesuffix('.')}{f' {numbers}' * bool(numbers)}."

    doubts = [*concerns(result), importance_caveat(result), _OPTIMISM * bool(result.estimate)]
    blocks = {
        "Methods": [" ".join(map(cited, sentences))],
        "Works to cite": [f"[{number}] {work}" for number, work in enumerate(works, 1)],
        "To consider before publishing": list(filter(None, doubts)),
        "To repeat this run": _repeating(result),
    }
    return "\n".join("\n".join([title, "", *lines, ""]) for title, lines in blocks.items() if lines)


def _data(result: Result) -> Iterator[Method]:
    facts = result.facts
    channels = f" in {counted(facts.channels, 'channel')}" * (facts.channels > 1)
    if sample := result.log:
        shape = f"{counted(facts.cases, 'continuous recording')}{channels}, {_sampling(sample)}"
    else:
        first, last = facts.axis_range
        axis = f"{facts.axis_name} {first:g} to {last:g} {facts.axis_unit}".rstrip()
        regions = " and ".join(f"{low:g} to {high:g}" for low, high in facts.roles.ranges)
        up_to = "up to " * (facts.shortest < facts.length)
        shape = (
            f"{counted(facts.cases, 'case')} of {up_to}{counted(facts.length, 'point')}{channels}"
        )
        shape += f" ({axis}{f'; only {regions} was used' * bool(regions)})"
    groups = f", in {counted(facts.groups, 'group')}" if facts.groups else ""
    yield Method(f"The data were {shape}{groups}")
    target = f"The target{f', {facts.roles.label},' if facts.roles.label else ''}"
    if facts.target_range:
        yield Method("{} ranged from {:g} to {:g}".format(target, *facts.target_range))
    else:
        unit, sizes = result.problem.unit, zip(facts.classes, facts.class_sizes, strict=True)
        named = ", ".join(f"{name} ({counted(size, unit)})" for name, size in sizes)
        named = f": {named}" * (len(facts.classes) <= _MOST_CLASSES)
        yield Method(f"{target} had {counted(len(facts.classes), 'class')}{named}")
    if facts.gaps:
        yield Method(f"Gaps ({counted(facts.gaps, 'value')}) were filled by linear interpolation")


def _sampling(sample: Sample) -> str:
    match sample.facts.axis_name:
        case "row":
            return "without times"
        case "seconds":
            return f"sampled every {sample.interval:g} s"
        case column:
            return f"sampled at intervals of {sample.interval:g} in the column {column}"


def _search(result: Result, catalog: Catalog) -> Iterator[Method]:
    problem, splits, versions = result.problem, result.problem.splits, result.versions
    software = f"automl-ts {versions['automl-ts']} (Python {versions['python']}"
    yield Method(f"Models were fitted with {software}, seed {result.settings.seed})")
    if not result.estimate:
        return
    yield from search_in_words(result, catalog)
    compared = sum(trial.is_selectable for trial in result.trials)
    held_out = counted(len(splits.scored), "held-out window" if result.log else "held-out case")
    folds = f"in {counted(len(splits), 'fold')}" if len(splits) > 1 else "in one validation set"
    yield Method(
        f"The search compared {counted(compared, 'pipeline')} by {problem.metric.losses.label} on "
        f"{held_out} ({counted(problem.units, 'independent unit')}) {folds}"
    )
    yield Method(splits.reason)
    if problem.units < len(splits.scored) and not result.log:
        yield Method("Cases that depend on each other were held out together")


def _model(result: Result, catalog: Catalog) -> Iterator[Method]:
    members = result.model.members
    if len(members) == 1:
        own = method_of(members[0].pipeline, catalog)
        yield Method(f"The final model was: {own.words}", own.works)
    else:
        blend = f"The final model was a weighted mean of {len(members)} pipelines"
        if not result.estimate:
            yield Method(blend)
        else:
            yield Method(f"{blend}, each weighted by the inverse square of its held-out loss")
        for number, member in enumerate(members, 1):
            own = method_of(member.pipeline, catalog)
            yield Method(f"Pipeline {number} (weight {member.weight:.3g}): {own.words}", own.works)
    if most := result.settings.scope.max_variables:
        yield Method(f"It was limited to {counted(most, 'variable')}, chosen within each fold")
        if places := variables_in_words(result):
            yield Method(f"On all the training data it kept, the best first: {'; '.join(places)}")
    if windowing := windowing_in_words(result):
        yield Method(windowing.replace("It reads", "The model reads", 1))


def _estimate(result: Result) -> Iterator[Method]:
    if not (estimate := result.estimate):
        yield Method("No case could be held out, so its performance is unknown")
    else:
        how = "Performance was estimated by bootstrap bias-corrected cross-validation"
        yield Method(f"{how}, which allows for the choice among pipelines", (_TSAMARDINOS,))
        yield Method(estimate.verdict(result.problem.unit))
    if result.operating_point:
        yield Method(str(result.operating_point))
    if result.test:
        yield Method(f"On the test data: {result.test}")


def _importance(result: Result) -> Iterator[Method]:
    if result.is_measured:
        part = "a tapered window" if result.importance_curve else "one channel"
        yield Method(
            f"Importance was measured by setting {part} of each held-out case into the mean case, "
            "and taking the covariance of the model's answer with the target; its 95% intervals "
            "count dependent cases once"
        )


def _repeating(result: Result) -> list[str]:
    if (line := command(result)) is None:
        return ["No command can state this run's Python objects. Keep the script that fitted it."]
    timed = "What fits a budget depends on the machine. --trials without --budget repeats exactly."
    names = "Put your own files, folders or shares in place of the words in capitals."
    return [*[timed] * bool(result.settings.budget), names, line]
