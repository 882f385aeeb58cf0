"""Which code a component is, so that no result outlives the code that made it."""

import hashlib
import re
import sys
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from importlib import metadata
from typing import Self

import cloudpickle

from automl_ts.errors import UserError
from automl_ts.plugin.import_times import imported_at
from automl_ts.plugin.registry import BUILT_IN
from automl_ts.plugin.sources import Source, is_library, source_of
from automl_ts.plugin.spec import Spec

_ENGINE = __name__.partition(".")[0]
# cloudpickle marks each class with a random token, which says nothing of its code.
_TOKEN = re.compile(rb"\x8c [0-9a-f]{32}")


@dataclass(frozen=True)
class Provenance:
    """Where a component came from.

    Attributes:
        plugin, version: its distribution. An unpackaged one has no version.
        code: a digest of its code and its default parameters; None if that was not recorded.
    """

    plugin: str
    version: str | None
    code: str | None = None

    @classmethod
    def installed(cls, plugin: str) -> Self:
        try:
            return cls(plugin, metadata.version(plugin))
        except (metadata.PackageNotFoundError, ValueError):
            return cls(plugin, None)

    @property
    def is_third_party(self) -> bool:
        return self.plugin != BUILT_IN

    def __str__(self) -> str:
        return f"{self.plugin} {self.version}" if self.version else self.plugin.strip("()")


def provenance_of(specs: Iterable[Spec]) -> dict[str, Provenance]:
    """By component. It reads their files as they are now, and imports none of them."""
    plugins = cache(_Plugin)
    return {spec.name: plugins(spec.plugin).provenance_of(spec) for spec in specs}


def changed_components(
    recorded: Mapping[str, str | None], installed: Mapping[str, Provenance]
) -> set[str]:
    """Those whose code is no longer what a result `recorded`. One that has gone is not counted.

    Format 1 recorded no code. The built-ins have kept their behaviour; a plugin may not have.
    """
    return {
        name
        for name, code in recorded.items()
        if (now := installed.get(name)) and code != now.code and (code or now.is_third_party)
    }


class _Plugin:
    """A component's code is its module, with all that this imports, libraries apart."""

    def __init__(self, name: str) -> None:
        self._installed = Provenance.installed(name)
        self._packages: set[str] = set()
        self._requirements: list[str] = []
        if self._installed.version:
            files = metadata.files(name) or ()
            self._packages = {file.parts[0].partition(".")[0] for file in files}
            needs = () if name == BUILT_IN else metadata.requires(name) or ()
            names = (re.split(r"[^\w.-]", need)[0] for need in needs)
            self._requirements = [str(Provenance.installed(name)) for name in names]
        self._source_of, self._is_own = cache(source_of), cache(self._owns)
        self._sources_from = cache(self._walk)

    def provenance_of(self, spec: Spec) -> Provenance:
        digest = hashlib.sha256(repr((self._requirements, spec.shareable, spec.takes)).encode())
        if isinstance(spec.target, type):
            _settle(spec.target)
        # A class from a script or a notebook is pickled with its code, and any other by name.
        for value in (spec.target, *(part for item in spec.params.items() for part in item)):
            with suppress(Exception):  # What cannot be pickled cannot reach a worker either.
                digest.update(_TOKEN.sub(b"", cloudpickle.dumps(value)))
        target = spec.target
        module = target.partition(":")[0] if isinstance(target, str) else target.__module__
        for name, source in sorted(self._sources_from(module).items()):
            self._require_current(name)
            digest.update(source.digest)
        return replace(self._installed, code=digest.hexdigest()[:12])

    def _require_current(self, module: str) -> None:
        """Workers import the files as they are now, so this process must not hold older code."""
        if (imported := imported_at(module)) is None or module == "__main__":
            return
        for name, source in self._sources_from(module).items():
            if imported < source.edited <= time.time():
                raise UserError(
                    f"The module {name} was edited after {module} was imported, so the code in "
                    "memory is out of date. Restart Python, or reload what you edited and then "
                    "each module that imports it, and make your specs again."
                )

    def _walk(self, first: str) -> dict[str, Source]:
        found: dict[str, Source] = {}
        waiting = [first]
        while waiting:
            name = waiting.pop()
            is_own = self._is_own(name.partition(".")[0])
            if name not in found and (is_own or name == first):
                found[name] = self._source_of(name)
                waiting += found[name].imports if is_own else ()
        return {name: source for name, source in found.items() if source.digest}

    def _owns(self, package: str) -> bool:
        if package == _ENGINE or package in sys.stdlib_module_names:
            return False
        return package in self._packages or not is_library(package)


def _settle(kind: type) -> None:
    """Have Python add the attributes that it adds on first use, which are no change of code."""
    for base in kind.__mro__:
        getattr(base, "__annotations__", None)
    with suppress(Exception):
        object.__new__(kind).__reduce_ex__(2)
