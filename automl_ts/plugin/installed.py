"""The plugins that are installed, and those of them that the user has switched off."""

import os
import re
from importlib.metadata import EntryPoint, entry_points

from automl_ts.errors import UserError, notify
from automl_ts.plugin.hooks import GROUP

BUILT_IN = "automl-ts"
SWITCH = "AUTOML_TS_DISABLE_PLUGINS"


def installed_plugins() -> dict[str, list[EntryPoint]]:
    """Each distribution's entry points: the built-ins, then the others in alphabetical order."""
    found: dict[str, list[EntryPoint]] = {}
    for entry in entry_points(group=GROUP):
        entries = found.setdefault(entry.dist.name if entry.dist else entry.name, [])
        if all(entry.value != other.value for other in entries):
            entries.append(entry)
    return {name: found[name] for name in sorted(found, key=lambda n: (n != BUILT_IN, n))}


def switched_off(distributions: list[str]) -> list[str]:
    """Those of the distributions that the environment variable names."""
    named = {_normalised(name) for name in os.environ.get(SWITCH, "").replace(",", " ").split()}
    if BUILT_IN in named:
        raise UserError(f"{SWITCH} cannot switch off {BUILT_IN}. Use --exclude for a built-in.")
    for name in sorted(named - set(map(_normalised, distributions))):
        notify(f"{SWITCH} names {name}, which is not an installed plugin.")
    return [name for name in distributions if _normalised(name) in named]


def _normalised(distribution: str) -> str:
    """The spelling by which pip compares names (PEP 503)."""
    return re.sub(r"[-_.]+", "-", distribution).lower()
