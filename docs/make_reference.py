"""Writes the reference's generated pages: python docs/make_reference.py

The pages give each public name with the first paragraph of its docstring. `help()` has the rest.
"""

import inspect
import re
import textwrap
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import automl_ts
from automl_ts import report, testing
from automl_ts.experiment import comparison, runner, verdict
from automl_ts.plugin import KINDS, Spec, hooks, protocols
from automl_ts.plugin.registry import BUILT_IN, Registry
from automl_ts.plugin.spec import TASKS
from automl_ts.report import plots

NOTICE = "`python docs/make_reference.py` writes this page from the source."


def table(header: list[str], rows: Iterable[list[str]]) -> str:
    """Return a Markdown table."""
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(c.replace("|", r"\|") for c in row) + " |" for row in lines)


def summary(documented: Any) -> str:
    """Return the first paragraph of a docstring, on one line."""
    return " ".join((inspect.getdoc(documented) or "").partition("\n\n")[0].split())


def summaries(members: Iterable[Any], prefix: str = "") -> str:
    """Return a list of classes by their names and functions by their calls, with summaries."""
    named = {call(one) if inspect.isfunction(one) else one.__name__: one for one in members}
    return "\n".join(f"- `{prefix}{name}`: {summary(one)}" for name, one in named.items())


def section(documented: Any, title: str) -> str:
    """Return a docstring's section "Args" or "Attributes" as a list."""
    body = str(inspect.getdoc(documented)).partition(f"\n{title}:\n")[2].partition("\n\n")[0]
    entries = re.split(r"\n(?=\S)", textwrap.dedent(body))
    return "\n".join("- `{}`: {}".format(*" ".join(one.split()).split(": ", 1)) for one in entries)


def call(function: Any) -> str:
    """Return a function's name with its required parameters, and "..." for any others."""
    parameters = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    shown = [p.name for p in parameters if p.default is p.empty and p.kind != p.VAR_KEYWORD]
    shown += ["..."] * (len(shown) < len(parameters))
    return f"{function.__name__}({', '.join(shown)})"


def methods(documented: type) -> list[Any]:
    """Return the public methods that a class has from this package."""
    return [
        member
        for name, member in inspect.getmembers(documented, inspect.isfunction)
        if not name.startswith(("_", "set_")) and member.__module__.startswith("automl_ts.")
    ]


def python_api() -> Iterator[str]:
    """Yield the blocks of python.md."""
    yield "# Python API"
    yield (
        f"{NOTICE} Python's `help()` explains every argument of a name, and "
        "[From Python](../guide/python.md) is the tutorial."
    )
    yield from ("## automl_ts", summaries(getattr(automl_ts, name) for name in automl_ts.__all__))

    yield "## AutoClassifier and AutoRegressor"
    yield "Their arguments are the [options of `fit`](commands.md#fit). After `fit` they have:"
    yield section(automl_ts.AutoClassifier, "Attributes")
    yield from ("`AutoClassifier` has these methods:", summaries(methods(automl_ts.AutoClassifier)))
    yield "`AutoRegressor` is scored by R², and has this in place of `predict_proba`:"
    yield summaries([automl_ts.AutoRegressor.predict_interval])

    yield "## Model"
    yield "A `source` is a path, or anything that `fit` takes."
    yield summaries(m for m in methods(automl_ts.Model) if m in vars(automl_ts.Model).values())

    yield from ("## Space", section(automl_ts.Space, "Args"))

    yield "## Other modules"
    functions = runner.run_study, comparison.compare, verdict.verdicts, testing.assert_conforms
    others = (summaries([function], f"{function.__module__}.") for function in functions)
    yield "\n".join([summaries([report.kept, report.what_matters], "automl_ts.report."), *others])

    yield "## Plots"
    yield f"Each function of `{plots.__name__}` takes a run's folder or a fitted estimator."
    yield "\n".join(f"- `{plot.__name__}`: {summary(plot)}" for plot in plots.ALL)


def parameters(spec: Spec) -> list[str]:
    """Return the parameters that a search varies or lowers, with their defaults and ranges."""
    found = []
    for name, parameter in inspect.signature(spec.load()).parameters.items():
        text = f"`{name}={spec.params.get(name, parameter.default)!r}`"
        if dimension := spec.space.get(name):
            found.append(f"{text} [{dimension}]")
        elif spec.effort and spec.effort.param == name:
            found.append(text)
    return found


def component(spec: Spec, earlier: list[Spec]) -> list[str]:
    """Return a component's row. Parameters that an earlier row has are not repeated."""
    own = parameters(spec)
    twin = next((other for other in earlier if len(own) > 2 and parameters(other) == own), None)
    description = spec.description
    if not (spec.is_head or all(map(spec.serves, TASKS))):
        description += ". Only for numbers." if spec.serves("regression") else ". Only for classes."
    return [f"`{spec.name}`", description, f"as `{twin.name}`" if twin else "<br>".join(own)]


def components() -> Iterator[str]:
    """Yield the blocks of components.md."""
    yield "# Components and hooks"
    yield (
        f"{NOTICE} It lists the parameters that a search varies, each with its default and, in "
        'brackets, its range. `help(component("svm"))` explains all of a component\'s parameters.'
    )
    built_in = [spec for spec in Registry().catalog.values() if spec.plugin == BUILT_IN]
    searched = [spec for spec in built_in if not spec.preset]
    for kind in KINDS:
        yield f"## {kind.capitalize()}s"
        rows = (component(s, searched[:n]) for n, s in enumerate(searched) if s.kind == kind)
        yield table(["Name", "Method", "Parameters"], rows)
    presets = ", ".join(f"`{spec.name}`" for spec in built_in if spec.preset)
    yield "## Presets"
    yield f"These are sampled only if you name them: {presets}. `automl-ts plugins` describes them."

    yield "## Hooks"
    yield "A [plugin](../guide/plugins.md) marks each of its hooks with `@hookimpl`."
    yield summaries(f for name, f in vars(hooks).items() if name.startswith("automl_ts_"))
    yield from ("## Spec", summary(Spec), section(Spec, "Args"))
    yield from ("## Protocols", f"{summary(protocols)} They are in `{protocols.__name__}`.")
    own = [one for one in vars(protocols).values() if getattr(one, "_is_protocol", False)]
    yield summaries(one for one in own if one.__module__ == protocols.__name__)


def render() -> dict[Path, str]:
    """Return the text of each page by its path."""
    folder = Path(__file__).with_name("reference")
    pages = {"python.md": python_api(), "components.md": components()}
    return {folder / name: "\n\n".join(blocks) + "\n" for name, blocks in pages.items()}


if __name__ == "__main__":
    for path, text in render().items():
        path.write_text(text, encoding="utf-8")
