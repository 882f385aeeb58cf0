"""Commands that we print for the user to paste, quoted for this platform's shell."""

import re
import shlex
import sys
from collections.abc import Iterable


def quoted(word: object) -> str:
    """Quote a word so that it suits every shell or, failing that, sh or PowerShell.

    >>> print(quoted("fat"), quoted("fat content"))
    fat "fat content"
    """
    text, on_windows = str(word), sys.platform == "win32"
    if re.fullmatch(r"[\w./:\\-]+" if on_windows else r"[\w./:,-]+", text):
        return text
    if not re.search(r'["“”„$`]|\\$' if on_windows else r'["$`\\!]', text):
        return f'"{text}"'
    # PowerShell takes typographic quotes for plain ones.
    doubled = re.sub("['\u2018-\u201b]", r"\g<0>\g<0>", text)
    return f"'{doubled}'" if on_windows else shlex.quote(text)


def command_line(words: Iterable[object]) -> str:
    """Return the words as one command that can be pasted into this platform's shell."""
    line = " ".join(map(quoted, words))
    # PowerShell would take a quoted program for a piece of text.
    return f"& {line}" if sys.platform == "win32" and line.startswith(("'", '"')) else line
