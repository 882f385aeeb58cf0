"""What a user should know about the data and the run before trusting the estimate."""

from collections.abc import Iterator

import numpy as np

from automl_ts.data import Description
from automl_ts.data.wording import counted, listed
from automl_ts.evaluation.estimate import Estimate
from automl_ts.evaluation.result import Result
from automl_ts.tasks import METRICS, Scores

_FEW = 30
_LOPSIDED_SHARE = 0.75


def concerns(result: Result) -> list[str]:
    """Sentences, the gravest first."""
    facts = result.problem.facts
    return [
        *about_search(result),
        *about_log(result),
        *_about_estimate(result),
        *_about_classes(result, facts),
        *_about_values(result, facts),
    ]


def about_search(result: Result) -> Iterator[str]:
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


def about_log(result: Result) -> Iterator[str]:
    """Where a log had too few subjects or recordings to hold them out."""
    problem, facts = result.problem, result.problem.facts
    if not problem.sample or (scheme := problem.splits.scheme) == "groups":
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


def _about_estimate(result: Result) -> Iterator[str]:
    estimate, problem = result.estimate, result.problem
    if estimate is None:
        return
    if result.test:
        yield from _about_test(result.test, estimate)
    scored = problem.splits.scored
    if (count := len(np.unique(problem.groups[scored]))) < _FEW:
        unit = "group" if count < len(scored) else "case"
        unit = problem.splits.scheme.removesuffix("s") if problem.sample else unit
        yield f"The estimate rests on only {counted(count, unit)}. More would narrow its interval."


def _about_test(test: Scores, estimate: Estimate) -> Iterator[str]:
    tested = getattr(test, estimate.metric, None)
    if tested is None:
        return
    # The test score is uncertain too: 30 right of 30 agrees with an interval that ends at 0.99.
    low, high = METRICS[estimate.metric].test_interval(tested, test.cases)
    if high < estimate.low or low > estimate.high:
        yield (
            f"The test {estimate.name}, {estimate.text(tested)}, lies outside the interval. "
            "Unless that is by chance, the test cases differ from the training cases."
        )


def _about_classes(result: Result, facts: Description) -> Iterator[str]:
    if result.estimate and (unscored := result.unscored_classes()):
        yield f"These classes are predicted, but are too rare to be scored: {listed(unscored)}."
    share = max(facts.class_sizes, default=0) / max(sum(facts.class_sizes), 1)
    if result.settings.metric == "accuracy" and share >= _LOPSIDED_SHARE:
        yield (
            f"One class holds {share:.0%} of the {result.problem.unit}s, so accuracy says little "
            "about the others. If they matter as much, fit with the metric balanced_accuracy."
        )


def _about_values(result: Result, facts: Description) -> Iterator[str]:
    problem, groups = result.problem, len(np.unique(result.problem.groups))
    if problem.data.groups is None and groups < facts.cases:
        repeats = counted(facts.cases - groups, "exact duplicate")
        yield f"The data holds {repeats}. Each was held out together with its original."
        if clashes := np.unique([problem.groups, problem.y], axis=1).shape[1] - groups:
            yield f"{clashes:,} of the duplicates and their originals differ in their labels."
    if facts.gaps:
        unit = "recording" if problem.sample else "case"
        yield (
            f"There are gaps in {counted(facts.cases_with_gaps, unit)} "
            f"({counted(facts.gaps, 'missing value')}). The model fills them by interpolation."
        )
    channels = zip(facts.channel_names, result.model.schema.envelopes, strict=True)
    if dead := [name for name, envelope in channels if envelope.low == envelope.high]:
        yield f"These channels never vary: {listed(dead)}."
