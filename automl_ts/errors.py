"""The errors that a user can mend."""

from collections.abc import Iterable
from difflib import get_close_matches


class UserError(ValueError):
    """A mistake in a file, an option or a call. The CLI prints it and exits with status 2."""


class ComponentError(UserError):
    """A fault of the component that `culprit` names."""

    def __init__(self, culprit: str, message: str) -> None:
        super().__init__(culprit, message)
        self.culprit = culprit

    def __str__(self) -> str:
        return str(self.args[1])


class ConcernWarning(UserWarning):
    """Something to know about the data or the run before trusting the estimate."""


def unknown(what: str, name: str, known: Iterable[str]) -> UserError:
    """An error for a name that is not among `known`, with the nearest one as a hint."""
    names = sorted(known)
    near = get_close_matches(name.lower(), names, n=1)
    hint = f"Did you mean {near[0]!r}?" if near else f"Choose from: {', '.join(names)}."
    return UserError(f"There is no {what} {name!r}. {hint}")
