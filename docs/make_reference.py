"""Writes the reference's generated pages: python docs/make_reference.py"""

import inspect
import re
import textwrap
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import automl_ts
from automl_ts import report, testing
from automl_ts.checks import CHECKS
from automl_ts.evaluation.estimate import Estimate
from automl_ts.evaluation.result import Band
from automl_ts.experiment import comparison, runner, verdict
from automl_ts.model.feed import Feed
from automl_ts.plugin import (
    KINDS,
    Dimension,
    Measurement,
    Method,
    Reader,
    Request,
    Spec,
    hooks,
    protocols,
)
from automl_ts.plugin.context import FitContext
from automl_ts.plugin.registry import BUILT_IN, Registry
from automl_ts.report import plots

NOTICE = "Written from the source by `python docs/make_reference.py`."
WITH_METHODS = (automl_ts.AutoClassifier, automl_ts.AutoRegressor, automl_ts.Model, Feed)


def table(header: list[str], rows: Iterable[list[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(c.replace("|", r"\|") for c in row) + " |" for row in lines)


def prose(documented: Any) -> str:
    return " ".join((inspect.getdoc(documented) or "").split())


def call(function: Any) -> str:
    """Its name and its parameters with their defaults, but without their types."""
    signature = inspect.signature(function)
    parameters = [
        p.replace(annotation=p.empty, default=... if inspect.isfunction(p.default) else p.default)
        for p in signature.parameters.values()
        if p.name != "self"
    ]
    return f"`{function.__name__}{inspect.Signature(parameters)}`".replace("=Ellipsis", "=...")


def paragraphs(documented: Any) -> Iterator[str]:
    """A docstring as Markdown: Args and Attributes become tables, and examples code."""
    for block in filter(None, re.split(r"\n\n+", inspect.getdoc(documented) or "")):
        title, _, body = block.partition(":\n")
        if title in ("Args", "Attributes"):
            entries = re.split(r"\n(?=\S)", textwrap.dedent(body))
            pairs = (" ".join(entry.split()).split(": ", 1) for entry in entries)
            header = ["Argument" if title == "Args" else "Attribute", "Meaning"]
            yield table(header, ([f"`{name}`", meaning] for name, meaning in pairs))
        elif block.startswith(">>>"):
            yield f"```pycon\n{block}\n```"
        else:
            yield " ".join(block.split())


def methods(documented: type) -> dict[str, Any]:
    """The public ones that its own module defines, with its properties."""
    owners = (c for c in reversed(documented.__mro__) if c.__module__ == documented.__module__)
    return {
        name: member
        for owner in owners
        for name, member in vars(owner).items()
        if name[0] != "_" and not name.startswith("set_") and hasattr(member, "__get__")
    }


def entry(documented: Any) -> list[str]:
    is_called = inspect.isfunction(documented) or hasattr(documented, "fit")
    blocks = [*([call(documented)] if is_called else []), *paragraphs(documented)]
    for name, member in methods(documented).items() if documented in WITH_METHODS else ():
        title = f"`{name}`" if isinstance(member, property) else call(member)
        blocks.append("\n\n".join([f"**{title}**", *paragraphs(member)]))
    return blocks


def python_api() -> Iterator[str]:
    yield "# Python API"
    yield f"{NOTICE} [From Python](../guide/python.md) is the tutorial."
    sections = {
        "automl_ts": [getattr(automl_ts, name) for name in automl_ts.__all__],
        "Results": [Estimate, Band, Feed],
        "automl_ts.report": [getattr(report, name) for name in report.__all__],
        "Studies and tests": [
            *(runner.run_study, comparison.compare, verdict.verdicts, testing.assert_conforms)
        ],
    }
    for title, members in sections.items():
        yield f"## {title}"
        for documented in members:
            yield f"### {documented.__name__}"
            blocks = entry(documented)
            if documented is automl_ts.AutoRegressor:
                shared = entry(automl_ts.AutoClassifier)
                blocks = [block for block in blocks[1:] if block not in shared]
                blocks.insert(
                    1,
                    "It has the arguments, attributes and methods of `AutoClassifier`"
                    ", but no `classes_` or `predict_proba`.",
                )
            if title == "Studies and tests":
                yield f"In `{documented.__module__}`."
            yield from blocks
    yield from ("## Plots", f"In `{plots.__name__}`. {prose(plots)}")
    rows = ([call(plot), prose(plot).replace("Args: member", "`member`")] for plot in plots.ALL)
    yield table(["Function", "Draws"], rows)


def searched(dimension: Dimension | None) -> str:
    if dimension is None:
        return ""
    conditions = [f"`{k}` is {' or '.join(map(str, v))}" for k, v in dimension.when.items()]
    return f"{dimension}, when {' and '.join(conditions)}" if conditions else str(dimension)


def component(spec: Spec) -> Iterator[str]:
    yield f"### `{spec.name}`"
    facts = {
        "A preset, searched only when named.": spec.preset,
        "Takes series.": spec.is_network,
        "Shareable.": spec.shareable,
        f"Needs {spec.min_length} points.": spec.min_length > 1,
    }
    sentences = [f"{spec.description}.", *(fact for fact, holds in facts.items() if holds)]
    if effort := spec.effort:
        sentences.append(f"A tight budget lowers `{effort.param}`, down to {effort.least}.")
    yield " ".join(sentences)
    rows = [
        [f"`{name}`", f"`{spec.params.get(name, p.default)!r}`", searched(spec.space.get(name))]
        for name, p in inspect.signature(spec.load()).parameters.items()
        if name not in ("random_state", "n_jobs")
    ]
    if rows:
        yield table(["Parameter", "Default", "Searched"], rows)


def components() -> Iterator[str]:
    yield "# Hooks and components"
    yield f"{NOTICE} [Write a plugin](../guide/plugins.md) is the tutorial."
    yield "## Hooks"
    yield "Mark each with `@hookimpl`. An observer may leave out the arguments that it ignores."
    found = [function for name, function in vars(hooks).items() if name.startswith("automl_ts_")]
    yield table(["Hook", "Purpose"], ([call(function), prose(function)] for function in found))
    for documented in (Spec, Method, Reader, Request, Measurement, FitContext):
        yield from (f"## {documented.__name__}", *paragraphs(documented))
    own = (FitContext.splits, FitContext.report)
    yield table(["Method", "Purpose"], ([call(method), prose(method)] for method in own))
    yield from ("## Protocols", prose(protocols))
    for name, protocol in vars(protocols).items():
        if getattr(protocol, "_is_protocol", False) and protocol.__module__ == protocols.__name__:
            yield from (f"### `{name}`", prose(protocol))
            yield "\n".join(f"- {call(m)}: {prose(m)}" for m in methods(protocol).values())
    yield "## Checks"
    rows = ([f"`{check.name}`", check.promise, check.remedy] for check in CHECKS)
    yield table(["Check", "What holds", "If it fails"], rows)
    registry = Registry()
    formats = ([r.name, r.description] for r in registry.readers if r.plugin == BUILT_IN)
    yield from ("## File formats", table(["Format", "Holds"], formats))
    for kind in KINDS:
        yield f"## {kind.capitalize()}s"
        for spec in registry.catalog.of_kind(kind):
            if spec.plugin == BUILT_IN:
                yield from component(spec)


def render() -> dict[Path, str]:
    folder = Path(__file__).with_name("reference")
    pages = {"python.md": python_api(), "components.md": components()}
    return {folder / name: "\n\n".join(blocks) + "\n" for name, blocks in pages.items()}


if __name__ == "__main__":
    for path, text in render().items():
        path.write_text(text, encoding="utf-8")
