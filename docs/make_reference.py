"""Writes the reference's generated pages: python docs/make_reference.py"""

import inspect
import re
import textwrap
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import automl_ts
from automl_ts import report, testing
from automl_ts.deploy import DeployedModel, Deployment
from automl_ts.experiment import comparison, runner, verdict
from automl_ts.plugin import (
    KINDS,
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
from automl_ts.run.result import Band
from automl_ts.streams.feed import Feed
from automl_ts.testing import CHECKS
from automl_ts.validation.estimate import Estimate

NOTICE = "Written from the source by `python docs/make_reference.py`."
WITH_METHODS = (automl_ts.AutoClassifier, automl_ts.AutoRegressor, automl_ts.Model, Feed)
# Their arguments are the commands' options, which the manual explains once.
OPTIONS = {
    automl_ts.AutoClassifier: "The arguments are the [options of `fit`](commands.md#fit).",
    automl_ts.read: "`source` is a path or a DataFrame, and the rest are the "
    "[column options](files.md#column-options). `channels` and `ignore` may be lists, and "
    "`labels` a DataFrame.",
}


def table(header: list[str], rows: Iterable[list[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(c.replace("|", r"\|") for c in row) + " |" for row in lines)


def prose(documented: Any) -> str:
    """A docstring on one line."""
    text = re.sub(r"\n    (\w+): ", r" `\1`: ", inspect.getdoc(documented) or "")
    return " ".join(text.replace("Args:", "").split())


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
        if title == "Args" and documented in OPTIONS:
            yield OPTIONS[documented]
        elif title in ("Args", "Attributes"):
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


def method_table(members: dict[str, Any]) -> str:
    rows = (
        [f"`{name}`" if isinstance(member, property) else call(member), prose(member)]
        for name, member in members.items()
    )
    return table(["Member", "Purpose"], rows)


def entry(documented: Any) -> Iterator[str]:
    if documented is automl_ts.AutoRegressor:
        shared = methods(automl_ts.AutoClassifier)
        yield from islice(paragraphs(documented), 2)
        yield "It is like `AutoClassifier`, without `classes_` and `predict_proba`, and with these:"
        yield method_table({n: m for n, m in methods(documented).items() if m is not shared.get(n)})
        return
    if inspect.isfunction(documented) or hasattr(documented, "fit"):
        yield call(documented)
    yield from paragraphs(documented)
    if documented in WITH_METHODS:
        yield method_table(methods(documented))


def python_api() -> Iterator[str]:
    yield "# Python API"
    yield f"{NOTICE} [From Python](../guide/python.md) is the tutorial."
    sections = {
        "automl_ts": [getattr(automl_ts, name) for name in automl_ts.__all__],
        "Results": [Estimate, Band, Feed, Deployment, DeployedModel],
        "automl_ts.report": [getattr(report, name) for name in report.__all__],
        "Studies and tests": [
            *(runner.run_study, comparison.compare, verdict.verdicts, testing.assert_conforms)
        ],
    }
    for title, members in sections.items():
        yield f"## {title}"
        for documented in members:
            yield f"### {documented.__name__}"
            if title == "Studies and tests":
                yield f"In `{documented.__module__}`."
            yield from entry(documented)
    yield from ("## Plots", f"In `{plots.__name__}`. {prose(plots)}")
    yield table(["Function", "Draws"], ([call(plot), prose(plot)] for plot in plots.ALL))


def parameters(spec: Spec) -> list[str]:
    """Each with its default, and in brackets the values that are searched."""
    found = []
    for name, parameter in inspect.signature(spec.load()).parameters.items():
        text = f"`{name}={spec.params.get(name, parameter.default)!r}`"
        if dimension := spec.space.get(name):
            when = [f"; if `{k}` is {', '.join(map(str, v))}" for k, v in dimension.when.items()]
            text += f" [{dimension}{''.join(when)}]"
        found += [] if name in ("random_state", "n_jobs") else [text]
    return found


def component(spec: Spec, earlier: list[Spec]) -> list[str]:
    effort = spec.effort
    facts = [
        f"{spec.description}.",
        "A preset." * spec.preset,
        "Takes series." * spec.is_network,
        f"Needs {spec.min_length} points." * (spec.min_length > 1 and not spec.preset),
        f"A tight budget lowers `{effort.param}`, down to {effort.least}." if effort else "",
    ]
    own = parameters(spec)
    for other in earlier:
        if spec.preset and other.target == spec.target:
            own = [f"as `{other.name}`, but", *(p for p in own if p not in parameters(other))]
            break
        if spec.is_network and parameters(other) == own:
            own = [f"as `{other.name}`"]
            break
    return [f"`{spec.name}`", " ".join(filter(None, facts)), "<br>".join(own)]


def components() -> Iterator[str]:
    yield "# Hooks and components"
    yield f"{NOTICE} [Write a plugin](../guide/plugins.md) is the tutorial."
    yield "## Hooks"
    yield "Mark each with `@hookimpl`. An observer may leave out the arguments that it ignores."
    found = [function for name, function in vars(hooks).items() if name.startswith("automl_ts_")]
    yield table(["Hook", "Purpose"], ([call(function), prose(function)] for function in found))
    for documented in (Spec, Method, Reader, Request, Measurement, FitContext):
        yield from (f"## {documented.__name__}", *paragraphs(documented))
    yield method_table({"splits": FitContext.splits, "report": FitContext.report})
    yield from ("## Protocols", prose(protocols))
    for name, protocol in vars(protocols).items():
        if getattr(protocol, "_is_protocol", False) and protocol.__module__ == protocols.__name__:
            if name != protocol.__name__:
                yield f"`{name}` is another name for `{protocol.__name__}`."
                continue
            yield f"**`{name}`.** {prose(protocol)}"
            yield "\n".join(f"- {call(m)}: {prose(m)}" for m in methods(protocol).values())
    yield from ("## Checks", "A failure is printed with its remedy.")
    yield table(["Check", "What holds"], ([f"`{check.name}`", check.promise] for check in CHECKS))
    yield "## The built-in components"
    yield (
        "Each parameter has its default, and in brackets the values that are searched. A preset is "
        "searched only when it is named."
    )
    built_in = [spec for spec in Registry().catalog.values() if spec.plugin == BUILT_IN]
    for kind in KINDS:
        yield f"### {kind.capitalize()}s"
        rows = (
            component(s, built_in[:place]) for place, s in enumerate(built_in) if s.kind == kind
        )
        yield table(["Name", "Method", "Parameters"], rows)


def render() -> dict[Path, str]:
    folder = Path(__file__).with_name("reference")
    pages = {"python.md": python_api(), "components.md": components()}
    return {folder / name: "\n\n".join(blocks) + "\n" for name, blocks in pages.items()}


if __name__ == "__main__":
    for path, text in render().items():
        path.write_text(text, encoding="utf-8")
