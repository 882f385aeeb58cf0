import shlex
import sys

import pytest

from automl_ts.shell import command_line, quoted


def test_a_posix_shell_gets_every_word_back():
    words = ["fit", "my run", "it's", 'a"b', "$HOME", "`x`", "a\\b", "*", "", "é;ls", "a,b", "~"]
    assert shlex.split(command_line(words)) == words
    assert quoted("$HOME") == "'$HOME'"


@pytest.mark.parametrize(
    ("word", "typed"),
    [
        (r"C:\données\run", r"C:\données\run"),
        (r"C:\my data\run", r'"C:\my data\run"'),
        ("a,b", '"a,b"'),
        ("R&D's", '"R&D\'s"'),
        ("cost $ it's’", "'cost $ it''s’’'"),
    ],
)
def test_windows_gets_its_own_quotes(monkeypatch, word, typed):
    monkeypatch.setattr(sys, "platform", "win32")
    assert quoted(word) == typed


def test_powershell_is_told_to_call_a_quoted_program(monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    assert command_line([r"my env\automl-ts", "demo"]) == r'& "my env\automl-ts" demo'
