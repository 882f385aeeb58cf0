"""The files that come with a deployed model: its README, header, test vectors and plot."""

import io
import json
from collections.abc import Sequence
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from automl_ts.data import csv_text, for_excel
from automl_ts.deploy.program import Export
from automl_ts.validation.estimate import Estimate


def in_bytes(size: float) -> str:
    """Return a size such as "15.9 kB"."""
    return f"{size / 1e6:.1f} MB" if size >= 1e6 else f"{size / 1e3:.1f} kB"


def c_string(text: object) -> str:
    """Return any text as a C string literal, in which only letters, digits and spaces are bare.

    >>> print(c_string('5" é'))
    "5\\042 \\303\\251"
    """
    characters = (bytes([byte]) for byte in str(text).encode(errors="replace"))
    escaped = (c.decode() if c.isalnum() or c in b" _.-" else f"\\{c[0]:03o}" for c in characters)
    return f'"{"".join(escaped)}"'


_TEMPLATES = Environment(
    loader=PackageLoader("automl_ts.deploy"),
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
_TEMPLATES.globals["most_stack_bytes"] = 64_000  # Beyond this, C's work arrays are static.
# In a README, a name is quoted on one line of a code block, where nothing is markup.
_TEMPLATES.filters |= {
    "c_string": c_string,
    "in_bytes": in_bytes,
    "quoted": lambda text: json.dumps(text, ensure_ascii=False),
}


def render(name: str, **values: Any) -> bytes:
    """Return the content of the file `name`, from its template."""
    return _TEMPLATES.get_template(f"{name}.jinja").render(values).encode(errors="replace")


def example_table(export: Export) -> bytes:
    """Return a CSV with a row for each of the program's examples: its inputs, then its outputs."""
    program = export.program
    inputs = [name if place is None else f"{name} {place}" for name, place in program.input_names]
    rows = np.array([[*case, *export.predict(case)] for case in program.examples], np.float32)
    return for_excel(csv_text([*inputs, *program.output_names], rows)).encode()


def size_plot(
    points: Sequence[tuple[int, float]], chosen: int, own: Estimate, full: Estimate
) -> bytes:
    """Return a PNG that plots each candidate's score against its size.

    Args:
        points: each candidate's size in bytes, and its score.
        chosen: the size of the model that is deployed.
        own, full: the estimates of that model, and of the run's full model.
    """
    from matplotlib.figure import Figure
    from matplotlib.ticker import EngFormatter

    figure = Figure(figsize=(6.4, 4.2), layout="constrained")
    axes = figure.add_subplot(
        xscale="log", xlabel="Size", ylabel=own.name[0].upper() + own.name[1:]
    )
    axes.axhspan(full.low, full.high, color="0.92")
    axes.axhline(full.value, color="0.4", linestyle="--", label="Full model: estimate")
    axes.plot(*zip(*points, strict=True), "o", alpha=0.5, label="Candidates: validation score")
    errors = [[own.value - own.low], [own.high - own.value]]
    axes.errorbar(chosen, own.value, errors, fmt="D", capsize=4, label="Deployed model: estimate")
    axes.xaxis.set_major_formatter(EngFormatter("B"))
    axes.xaxis.set_minor_formatter("")
    axes.set_xlim(
        10 ** np.floor(np.log10(min(points)[0])), 10 ** np.ceil(np.log10(max(points)[0] + 1))
    )
    axes.legend(title="Estimates have 95% intervals", fontsize="small", title_fontsize="small")
    figure.savefig(content := io.BytesIO(), format="png", dpi=150)
    return content.getvalue()
