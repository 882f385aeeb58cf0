"""Asks the user when a source has several readings, and offers only answers that were tried."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from automl_ts.data.roles import Options
from automl_ts.errors import UserError
from automl_ts.shell import command_line

_Data = TypeVar("_Data")
WHICH_TARGET = "What should be predicted?"


@dataclass(frozen=True)
class Answer:
    """One way to read a source.

    Attributes:
        summary: what this reading gives, in words.
        options: the arguments of `read` that choose it.
    """

    summary: str
    options: Mapping[str, str]

    @property
    def arguments(self) -> list[str]:
        """The options as words of a command line, such as ["--label", "fat"]."""
        pairs = ((f"--{name.replace('_', '-')}", value) for name, value in self.options.items())
        return [word for pair in pairs for word in pair]


class Question(UserError):
    """The error that asks which of several readings of a source is meant.

    Attributes:
        question: what is unclear.
        answers: the readings that were tried and that load, likeliest first.

    Example:
        >>> print(Question("Which is the target?", [Answer("a quantity", {"label": "fat"})]))
        Which is the target? Choose:
          --label fat  a quantity
    """

    def __init__(self, question: str, answers: Iterable[Answer]) -> None:
        self.question, self.answers = question, tuple(answers)
        super().__init__(question, self.answers)

    def __str__(self) -> str:
        typed = [command_line(answer.arguments) for answer in self.answers]
        width = max(map(len, typed), default=0)
        lines = [f"  {t:<{width}}  {a.summary}" for t, a in zip(typed, self.answers, strict=True)]
        return "\n".join([f"{self.question} Choose:", *lines])

    def to_json(self) -> dict[str, Any]:
        """Return the question as `inspect --json` prints it."""
        answers = [{"summary": each.summary, "options": each.arguments} for each in self.answers]
        return {"question": self.question, "answers": answers}


class Rivals(UserError):
    """Raised where several readings fit, for `resolve` to try each of them.

    Attributes:
        answers: the options that choose each reading. A summary says how it differs.
        confirm: whether to ask even if only one of them loads.
    """

    def __init__(self, question: str, answers: Iterable[Answer], *, confirm: bool = False) -> None:
        super().__init__(question)
        self.answers, self.confirm = list(answers), confirm


def resolve(
    build: Callable[[Options], _Data],
    options: Options,
    summarise: Callable[[_Data], str],
    asked: tuple[str, ...] = (),
) -> _Data:
    """Return what `build` reads. Where it meets rivals, try each, and ask among those that load.

    A rival that leads to a further question counts as loading, since that question's own answers
    have been tried.
    """
    try:
        return build(options)
    except Rivals as raised:
        rivals = raised
    working, errors = [], []
    # An answer that leads back to its own question does not work.
    for answer in [] if str(rivals) in asked else rivals.answers:
        changed = replace(options, **answer.options)  # type: ignore[arg-type]
        try:
            outcome: _Data | Question = resolve(build, changed, summarise, (*asked, str(rivals)))
        except Question as further:
            outcome = further
        except UserError as error:
            errors.append(error)
            continue
        result = "a further question" if isinstance(outcome, Question) else summarise(outcome)
        working.append(Answer(": ".join(filter(None, (answer.summary, result))), answer.options))
    if not working:
        is_vague = not rivals.confirm or str(rivals).startswith(WHICH_TARGET)
        raise errors[0] if errors and is_vague else UserError(str(rivals))
    if len(working) > 1 or rivals.confirm:
        raise Question(str(rivals), working)
    if isinstance(outcome, Question):
        raise outcome
    return outcome
