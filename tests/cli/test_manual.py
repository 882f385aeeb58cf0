import doctest
import re
import runpy
from pathlib import Path

import pytest
from typer.main import get_command

from automl_ts.cli.app import make_app
from automl_ts.cli.samples import write_samples

DOCS = Path(__file__).parents[2] / "docs"
BLOCK = re.compile(r"^```(console|pycon)\n(.*?)^```", re.MULTILINE | re.DOTALL)
NUMBERS = re.compile(r"(?:-?\d[\d.]*(?:e-\d+)?(?:;? (?:to )?(?=\d))?)+")
GUIDE = {path.stem: path.read_text("utf-8") for path in sorted(DOCS.glob("guide/*.md"))}
ONE_RUN = ["spectra", "predictions", "publish"]
OTHERS = [[page] for page, text in GUIDE.items() if page not in ONE_RUN and BLOCK.search(text)]


def shows(shown, printed, *, to_the_digit):
    """Whether those are the printed lines, where a line of ... stands for any number of them."""

    def lines(text):
        tidy = (" ".join(line.split()) for line in text.splitlines())
        return [line if to_the_digit else NUMBERS.sub("#", line) for line in tidy]

    pattern = "".join(r"(.*\n)*?" if x == "..." else re.escape(f"{x}\n") for x in lines(shown))
    return bool(re.fullmatch(pattern, "".join(f"{line}\n" for line in lines(printed))))


def test_only_a_fits_numbers_may_differ_from_what_is_shown():
    printed = "Cases 12\nIt relies on 5 to 9; 20 to 30.\nDone\n"
    assert shows("...\nIt relies on 6 to 8.\n...\n", printed, to_the_digit=False)
    assert not shows("Cases 13\n...\n", printed, to_the_digit=True)
    assert not shows("Rows 12\n...\n", printed, to_the_digit=False)
    assert not shows("Cases 12\nDone\n", printed, to_the_digit=False)


@pytest.mark.parametrize("pages", [ONE_RUN, *OTHERS], ids="-".join)
@pytest.mark.usefixtures("in_process")
def test_the_guide_shows_what_its_examples_print(run, tmp_path, pages):
    write_samples(tmp_path)
    names = {}
    for kind, block in BLOCK.findall("".join(GUIDE[page] for page in pages)):
        if kind == "pycon":
            examples = doctest.DocTestParser().get_doctest(block, names, pages[-1], None, 0)
            assert not doctest.DocTestRunner().run(examples, clear_globs=False).failed
            names = examples.globs
            continue
        for example in block.split("$ automl-ts ")[1:]:
            command, _, shown = example.partition("\n")
            status, out, err = run(command)
            assert status == (2 if shown.startswith("Error:") else 0), err
            is_exact = command.startswith("inspect")
            assert shows(shown, err + out, to_the_digit=is_exact), f"{command}\n{err}{out}"


def test_every_option_has_an_example():
    commands, files = (
        (DOCS / "reference" / name).read_text("utf-8") for name in ("commands.md", "files.md")
    )
    sections = dict(re.findall(r"^## (\w+)\n(.*?)(?=^## |\Z)", commands, re.MULTILINE | re.DOTALL))
    for name, command in get_command(make_app()).commands.items():
        text = (
            commands.partition("\n## ")[0]
            + sections[name]
            + (files if "files.md#column-options" in sections[name] else "")
        )
        for each in (command, *getattr(command, "commands", {}).values()):
            for option in (p for p in each.params if p.opts[0].startswith("--") and not p.hidden):
                example = option.opts[0] + ("`" if option.is_flag else r" [^\s`]")
                assert re.search(example, text), f"{name} {option.opts[0]}"


def test_the_generated_pages_are_current():
    for path, text in runpy.run_path(str(DOCS / "make_reference.py"))["render"]().items():
        assert path.read_text("utf-8") == text, "Run: python docs/make_reference.py"
