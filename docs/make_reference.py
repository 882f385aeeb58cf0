"""Writes reference.md from the hooks, specs and checks: python docs/make_reference.py"""

import inspect
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from automl_ts.checks import CHECKS
from automl_ts.plugin import KINDS, Dimension, Measurement, Reader, Request, Spec, hooks, protocols
from automl_ts.plugin.context import FitContext
from automl_ts.plugin.registry import BUILT_IN, Registry


def table(header: list[str], rows: Iterable[list[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(c.replace("|", r"\|") for c in row) + " |" for row in lines)


def prose(documented: Any) -> str:
    return " ".join((inspect.getdoc(documented) or "").split())


def call(function: Any) -> str:
    names = [name for name in inspect.signature(function).parameters if name != "self"]
    return f"`{function.__name__}({', '.join(names)})`"


def fields(documented: type) -> str:
    """The table of a docstring's Attributes section."""
    rows: list[list[str]] = []
    for line in (inspect.getdoc(documented) or "").partition("Attributes:\n")[2].splitlines():
        if line.startswith(" " * 8):
            rows[-1][1] += " " + line.strip()
        else:
            name, _, meaning = line.strip().partition(": ")
            rows.append([f"`{name}`", meaning])
    return table(["Field", "Meaning"], rows)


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


def sections() -> Iterator[str]:
    yield "# Reference of hooks and components"
    yield "Written by `python docs/make_reference.py`. [Plugins](plugins.md) is the tutorial."
    yield "## Hooks"
    yield "Mark each with `@hookimpl`. An observer may leave out the arguments that it ignores."
    found = [function for name, function in vars(hooks).items() if name.startswith("automl_ts_")]
    yield table(["Hook", "Purpose"], ([call(function), prose(function)] for function in found))
    yield from ("## Spec", "The first four fields are required.", fields(Spec))
    for documented in (Reader, Request, Measurement):
        summary = prose(documented).partition(" Attributes:")[0]
        yield from (f"## {documented.__name__}", summary, fields(documented))
    yield from ("## FitContext", "Given to a `fit` that has a `context` parameter.")
    yield fields(FitContext)
    methods = (FitContext.splits, FitContext.report)
    yield table(["Method", "Purpose"], ([call(method), prose(method)] for method in methods))
    yield from ("## Protocols", prose(protocols))
    for name, protocol in vars(protocols).items():
        if getattr(protocol, "_is_protocol", False) and protocol.__module__ == protocols.__name__:
            methods = tuple(m for key, m in vars(protocol).items() if not key.startswith("_"))
            yield from (f"### `{name}`", prose(protocol))
            yield "\n".join(f"- {call(method)}: {prose(method)}" for method in methods)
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


def render() -> str:
    return "\n\n".join(sections()) + "\n"


if __name__ == "__main__":
    Path(__file__).with_name("reference.md").write_text(render(), encoding="utf-8")
