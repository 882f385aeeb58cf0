"""What a user should know about the data and the run before trusting the estimate."""

from collections.abc import Iterator

import numpy as np

from automl_ts.data import Description
from automl_ts.data.wording import counted, listed
from automl_ts.run.result import Result
from automl_ts.validation import Scores, known_groups
from automl_ts.validation.estimate import Estimate
from automl_ts.validation.scoring import metric_named

_FEW = 30
_LOPSIDED_SHARE = 0.75
_LOG_UNITS = {"groups": "group", "recordings": "recording"}


def concerns(result: Result) -> list[str]:
    """Return the concerns about a run as sentences, the gravest first."""
    facts = result.facts
    return [
        *result.screening.sentences(),
        *_about_search(result),
        *_about_sharing(result),
        *([result.test.batch] if result.test and result.test.batch else []),
        *result.problem.dependence.findings,
        *_about_log(result),
        *_about_estimate(result),
        *_about_classes(result, facts),
        *_about_values(result, facts),
    ]


def _about_search(result: Result) -> Iterator[str]:
    last = max((trial.number for trial in result.trials), default=0)
    if (missing := max((t.original_number for t in result.trials), default=0) - last) > 0:
        yield (
            f"The study is a copy that lacks at least {counted(missing, 'trial')} of its original. "
            "The estimate cannot allow for the choice of those that were copied, so it may be "
            "far too good. Fit with the whole study instead."
        )
    for recipe, error in list(result.refit_errors.items())[:1]:
        yield (
            f"The model lacks {counted(len(result.refit_errors), 'recipe')} that it would have "
            f"used, because the final fit failed. For {recipe}: {error}"
        )
    uses_covariates = any(recipe.covariates for recipe in result.model.weights)
    if result.settings.scope.is_pinned and result.problem.data.covariates and not uses_covariates:
        yield 'The recipe uses no covariates. Join them, as in "region + covariates → pls".'
    if result.unreached:
        budget = result.settings.budget
        advice = (
            f"a larger budget, such as --budget {max(60, 3 * budget):g},"
            if budget
            else "more trials"
        )
        yield (
            f"The portfolio's strong recipes never ran ({'; '.join(result.unreached)}), so this "
            f"model may be far from the best. The same command with {advice} continues the search."
        )


def _about_log(result: Result) -> Iterator[str]:
    """Yield a concern if a log holds copies, or too few subjects or recordings to hold out."""
    problem, facts = result.problem, result.facts
    if result.log and result.log.repeated:
        yield (
            f"The log holds exact copies of {counted(result.log.repeated, 'labelled row')}, as "
            "after a second export. The copies were neither learnt from nor scored."
        )
    if not result.log or (scheme := problem.splits.scheme) in ("groups", "time"):
        return
    if scheme == "pieces":
        yield (
            "Each class was validated on the same runs that trained it, so the model may have "
            "learnt the occasion, such as a sensor's position, and the estimate may be far too "
            "high. Record each class on three or more occasions."
        )
    elif scheme == "blocks":
        yield (
            "The estimate is for other times in the same recordings. A new recording or subject, "
            "or a sensor that drifts, may score outside its interval."
        )
    elif facts.groups:
        yield (
            f"Holding out whole groups ({facts.groups}) would leave too little of some class, so "
            "the estimate is for new recordings of the same groups. A new one may score lower."
        )


def _about_sharing(result: Result) -> Iterator[str]:
    if not (result.test and (shared := result.test_shared)):
        return
    causes = [f"Groups in both: {listed(shared.groups)}."] if shared.groups else []
    if shared.twins:
        causes.append(f"Copies, near twins or overlaps of training cases: {listed(shared.twins)}.")
    rest = f"On the rest: {shared.rest}" if shared.rest else "No test case is left without them."
    yield (
        f"The test score is not independent: {shared.cases:,} of the {result.test.cases:,} test "
        f"{result.test.unit}s repeat training. {' '.join(causes)} {rest}"
    )


def _about_estimate(result: Result) -> Iterator[str]:
    estimate, problem = result.estimate, result.problem
    if estimate is None:
        return
    test = result.test_shared.rest if result.test_shared else result.test
    if test:
        yield from _about_test(test, estimate)
    if problem.units < _FEW:
        unit = "group" if problem.units < len(problem.splits.scored) else "case"
        unit = _LOG_UNITS.get(problem.splits.scheme, "block") if result.log else unit
        units = counted(problem.units, unit)
        yield f"The estimate rests on only {units}. More would narrow its interval."


def _about_test(test: Scores, estimate: Estimate) -> Iterator[str]:
    tested = test.by(estimate.metric)
    if tested is None:
        return
    # The test score is uncertain too: 30 right of 30 agrees with an interval that ends at 0.99.
    low, high = metric_named(estimate.metric).test_interval(tested, test.cases)
    if high < estimate.low or low > estimate.high:
        yield (
            f"The test {estimate.name}, {estimate.text(tested)}, lies outside the interval. "
            "Unless that is by chance, the test cases differ from the training cases."
        )


def _about_classes(result: Result, facts: Description) -> Iterator[str]:
    if result.estimate and (unscored := result.unscored_classes()):
        yield (
            f"These classes are predicted, but are too rare to be scored: {listed(unscored)}. "
            "Each needs cases in two groups or more."
        )
    share = max(facts.class_sizes, default=0) / max(sum(facts.class_sizes), 1)
    if (
        result.settings.metric == "accuracy"
        and not result.settings.recall
        and share >= _LOPSIDED_SHARE
    ):
        yield (
            f"One class holds {share:.0%} of the {result.problem.unit}s, so accuracy says little "
            "about the others. If they matter as much, fit with the metric balanced_accuracy; "
            "to find a set share of one, with --recall CLASS=0.9."
        )


def _about_values(result: Result, facts: Description) -> Iterator[str]:
    problem = result.problem
    if problem.data.groups is None and problem.groups.max() + 1 < facts.cases:
        original = known_groups(problem.data.values, None)
        if repeats := facts.cases - original.max() - 1:
            duplicates = counted(repeats, "exact duplicate")
            yield f"The data holds {duplicates}. Each was held out together with its original."
        if clashes := np.unique([original, problem.y], axis=1).shape[1] - original.max() - 1:
            yield f"{clashes:,} of the duplicates and their originals differ in their labels."
    if facts.gaps:
        unit = "recording" if result.log else "case"
        yield (
            f"There are gaps in {counted(facts.cases_with_gaps, unit)} "
            f"({counted(facts.gaps, 'missing value')}). The model fills them by interpolation."
        )
    channels = zip(facts.channel_names, result.model.schema.envelopes, strict=True)
    if dead := [name for name, envelope in channels if envelope.low == envelope.high]:
        yield f"These channels never vary: {listed(dead)}."
