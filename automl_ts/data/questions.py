"""The rival readings of a source, and the question that offers those which were tried and load."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from automl_ts.errors import UserError
from automl_ts.shell import command_line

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
    """Raised where several readings fit, for `read` to try each of them.

    Attributes:
        answers: the options that choose each reading. A summary says how it differs.
        confirm: whether to ask even if only one of them loads.
    """

    def __init__(
        self, question: str, answers: Iterable[Answer] = (), *, confirm: bool = False
    ) -> None:
        super().__init__(question)
        self.answers, self.confirm = list(answers), confirm
