"""Patterns that find roles in a path or an id, such as "{label}/{group}/*"."""

import re
from dataclasses import dataclass
from functools import cached_property

from automl_ts.errors import UserError

_WILDCARD = re.compile(r"(\{number\}\{sample\}|\{\w+\}|\*\*/?|\*)")
_SUFFIX = re.compile(r"\.[A-Za-z][A-Za-z0-9]{0,7}(\.gz)?$")
# Each wildcard multiplies the ways in which a name can fail to match.
_MOST_WILDCARDS = 12


@dataclass(frozen=True)
class Pattern:
    """Text in which `{field}` and `*` stand for part of one level, and `**` for any levels.

    `{number}` stands for digits. `{sample}` is named by all that precedes it too, since samples
    are often numbered anew for each class; straight after `{number}`, it adds no more to that.
    Without a slash, a pattern is for the last level alone.
    """

    text: str

    @property
    def suffix(self) -> str:
        """The file suffix that it ends in, or nothing."""
        match = _SUFFIX.search(self.text)
        return match[0] if match else ""

    @cached_property
    def _expression(self) -> re.Pattern[str]:
        pieces = _WILDCARD.split(self.text.replace("\\", "/"))
        wildcards = {"*": "[^/]*?", "**": ".*", "**/": "(?:.*/)?", "{number}": r"\d+"}
        wildcards["{number}{sample}"] = r"\d+(?P<sample>)"
        parts = [
            wildcards.get(piece, f"(?P<{piece[1:-1]}>[^/]+?)") if place % 2 else re.escape(piece)
            for place, piece in enumerate(pieces)
        ]
        try:
            if len(pieces) > 2 * _MOST_WILDCARDS + 1 or re.search("[{}]", "".join(pieces[::2])):
                raise re.error("stray braces, or too many wildcards")
            return re.compile(("" if "/" in self.text else "(?:.*/)?") + "".join(parts))
        except re.error:
            raise UserError(
                f"--names {self.text!r} is not a pattern. Use each field once, with at most "
                f'{_MOST_WILDCARDS} fields and stars, as in "{{label}}/{{group}}/*".'
            ) from None

    def fields(self, name: str) -> dict[str, str] | None:
        """What each field is in a name, or None if the name does not match."""
        if not (match := self._expression.fullmatch(name)):
            return None
        return {
            field: name[: match.end(field)] if field == "sample" else value.strip()
            for field, value in match.groupdict().items()
        }
