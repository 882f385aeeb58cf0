"""Which code a component is, so that no result outlives the code that made it."""

import ast
import hashlib
import re
import site
import sys
import sysconfig
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from importlib import metadata
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec, resolve_name
from pathlib import Path
from typing import Self

import cloudpickle

from automl_ts.plugin.registry import BUILT_IN
from automl_ts.plugin.spec import Spec

_ENGINE = __name__.partition(".")[0]
_LIBRARIES = (sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages())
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
        self._read = cache(_read)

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
        for name, content in sorted(self._modules_from(module).items()):
            digest.update(b"" if name == "__main__" else content)
        return replace(self._installed, code=digest.hexdigest()[:12])

    def _modules_from(self, first: str) -> dict[str, bytes]:
        found: dict[str, bytes] = {}
        waiting = [first]
        while waiting:
            if (name := waiting.pop()) not in found:
                is_own = self._is_own(name.partition(".")[0])
                found[name], imported = self._read(name) if is_own or name == first else (b"", ())
                waiting += imported if is_own else ()
        return found

    def _is_own(self, package: str) -> bool:
        if package == _ENGINE or package in sys.stdlib_module_names:
            return False
        spec = _find(package)
        places = [*(spec.submodule_search_locations or ()), spec.origin] if spec else []
        is_library = any(place and place.startswith(_LIBRARIES) for place in places)
        return package in self._packages or not is_library


def _settle(kind: type) -> None:
    """Have Python add the attributes that it adds on first use, which are no change of code."""
    for base in kind.__mro__:
        getattr(base, "__annotations__", None)
    with suppress(Exception):
        object.__new__(kind).__reduce_ex__(2)


def _read(module: str) -> tuple[bytes, tuple[str, ...]]:
    """A digest of the module, with a package's data files; and the names that it may import."""
    spec = _find(module)
    if not (spec and spec.origin and (path := Path(spec.origin)).is_file()):
        return b"", ()
    digest, imported = hashlib.sha256(source := path.read_bytes()), [spec.parent or module]
    if spec.submodule_search_locations is not None:
        imported.append(module.rpartition(".")[0] or module)
        for file in sorted(path.parent.rglob("[!.]*"), key=lambda file: file.parts):
            if file.is_file() and file.suffix != ".py" and "__pycache__" not in file.parts:
                digest.update(file.read_bytes())
    with suppress(SyntaxError, ValueError, ImportError):
        imported += _imports(ast.parse(source), spec.parent)
    return digest.digest(), tuple(imported)


def _imports(tree: ast.AST, package: str | None) -> Iterator[str]:
    for node in ast.iter_child_nodes(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (module, *(f"{module}.{alias.name}" for alias in node.names))
        elif not isinstance(node, ast.expr):
            yield from _imports(node, package)


def _find(module: str) -> ModuleSpec | None:
    """`find_spec`, without importing the module's parents."""
    if script := module == "__main__" and getattr(sys.modules[module], "__file__", None):
        return ModuleSpec(module, None, origin=script)
    parent = module.rpartition(".")[0]
    if not parent or module in sys.modules:
        with suppress(ValueError):
            return find_spec(module)
        return None
    package = _find(parent)
    places = package and package.submodule_search_locations
    return PathFinder.find_spec(module, list(places)) if places else None
