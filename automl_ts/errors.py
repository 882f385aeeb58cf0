"""The errors that a user can mend, and the warnings that they should hear."""

import sys
import warnings
from collections.abc import Iterable
from difflib import get_close_matches


class UserError(ValueError):
    """A mistake in a file, an option or a call. The CLI prints it and exits with status 2."""


class ComponentError(UserError):
    """An error raised by one component, whose name is in `culprit`."""

    def __init__(self, culprit: str, message: str) -> None:
        super().__init__(culprit, message)
        self.culprit = culprit

    def __str__(self) -> str:
        return str(self.args[1])


class ConcernWarning(UserWarning):
    """Something to know about the data or the run before trusting the estimate."""


class NoticeWarning(UserWarning):
    """Something to know that does not stop the work, such as cases unlike the training data."""


def notify(message: str) -> None:
    """Warn, at the line of the user's code that led here."""
    level, frame = 2, sys._getframe(1)
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] == "automl_ts":
        level, frame = level + 1, frame.f_back
    warnings.warn(message, NoticeWarning, stacklevel=level)


def unknown(what: str, name: str, known: Iterable[str]) -> UserError:
    """Return an error for a name that is not among `known`, with the nearest one as a hint."""
    names = sorted(known)
    near = get_close_matches(name.lower(), names, n=1)
    hint = f"Did you mean {near[0]!r}?" if near else f"Choose from: {', '.join(names)}."
    return UserError(f"There is no {what} {name!r}. {hint}")
