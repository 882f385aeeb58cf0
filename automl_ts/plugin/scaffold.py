"""Writes a new plugin from the templates beside this file."""

import re
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from automl_ts.errors import UserError, unknown
from automl_ts.plugin import KINDS, Spec
from automl_ts.plugin.registry import Registry

_TEMPLATES = Environment(
    loader=PackageLoader("automl_ts.plugin"),
    undefined=StrictUndefined,
    keep_trailing_newline=True,
    trim_blocks=True,
)


def scaffold(name: str, kind: str, parent: Path) -> Path:
    """Write the distribution automl-ts-NAME into the folder `parent / name`, and return it."""
    if kind not in KINDS:
        raise unknown("kind", kind, KINDS)
    component = _component_name(name)
    folder, package = parent / name, f"automl_ts_{component}"
    words = {
        "name": component,
        "kind": kind,
        "package": package,
        "distribution": package.replace("_", "-"),
        "class_name": component.title().replace("_", "") + kind.title(),
    }
    templates = {
        "pyproject.toml": "pyproject.toml",
        "README.md": "README.md",
        f"{package}/__init__.py": "spec.py",
        f"{package}/{kind}.py": f"{kind}.py",
        f"tests/test_{component}.py": "test.py",
    }
    try:
        if folder.exists() and (folder.is_file() or any(folder.iterdir())):
            raise UserError(f"{folder} exists already. Choose another name, or move it away.")
        for target, template in templates.items():
            (folder / target).parent.mkdir(parents=True, exist_ok=True)
            text = _TEMPLATES.get_template(f"{template}.jinja").render(words)
            (folder / target).write_text(text, encoding="utf-8")
    except OSError as error:
        raise UserError(f"Cannot write {folder}: {error.strerror}.") from error
    return folder


def _component_name(name: str) -> str:
    if not re.fullmatch(r"[a-z][a-z0-9]*([_-][a-z0-9]+)*", name):
        raise UserError(f"{name!r} is not a name in lower case, such as my_method.")
    component = name.replace("-", "_")
    if owner := Registry().catalog.get(component):
        raise UserError(f"The name {component!r} is taken by {owner.plugin}.")
    if component == "plugins":
        raise UserError("The package automl_ts_plugins holds the built-ins. Choose another name.")
    try:
        return Spec(component, "extractor", "", object).name
    except ValueError as error:
        raise UserError(str(error)) from error
