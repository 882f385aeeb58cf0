"""Fills in the templates of the files that come with a deployed model."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

_TEMPLATES = Environment(
    loader=PackageLoader("automl_ts.deploy"),
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)


def render(name: str, **values: Any) -> str:
    """Return the text of the file `name`."""
    return _TEMPLATES.get_template(f"{name}.jinja").render(values)
