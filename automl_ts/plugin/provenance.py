"""Identifies the code of each component, so that results are redone after that code is edited.

A component's code is its module and whatever that imports, apart from installed libraries. The
files are read and parsed, but never imported.
"""

import ast
import copyreg
import hashlib
import re
import site
import sys
import sysconfig
import time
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
import psutil

from automl_ts.errors import UserError
from automl_ts.plugin.spec import BUILT_IN, Spec, stands_for_object

_ENGINE = __name__.partition(".")[0]
_LIBRARIES = (sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages())
# cloudpickle marks each class with a random token, which says nothing about its code.
_TOKEN = re.compile(rb"\x8c [0-9a-f]{32}")
_IMPORT_TIMES: dict[str, tuple[ModuleSpec, float]] = {}


@dataclass(frozen=True)
class Provenance:
    """Where a component came from.

    Attributes:
        plugin: the name of its distribution.
        version: the distribution's version, or None for an unpackaged component.
        code: a digest of its code and its default parameters, or None if that was not recorded.
    """

    plugin: str
    version: str | None
    code: str | None = None

    @classmethod
    def installed(cls, plugin: str) -> Self:
        """Return a distribution's name, with its version if it is installed."""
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
    """Return the provenance of each component by name, from its files as they are now."""
    distributions = cache(_Distribution)
    return {spec.name: distributions(spec.plugin).provenance_of(spec) for spec in specs}


def changed_components(
    recorded: Mapping[str, str | None], installed: Mapping[str, Provenance]
) -> set[str]:
    """Return the installed components whose code differs from the digest that a result recorded.

    Where no digest was recorded, a built-in counts as unchanged, and any other as changed.
    """
    return {
        name
        for name, code in recorded.items()
        if (now := installed.get(name)) and code != now.code and (code or now.is_third_party)
    }


def pickled(value: object) -> bytes:
    """Return bytes that identify an object. A script's classes and functions include their code."""
    if isinstance(value, type):
        # A class gains some attributes on first use, which would change its pickle.
        for base in value.__mro__:
            getattr(base, "__annotations__", None)
        with suppress(Exception):
            object.__new__(value).__reduce_ex__(2)
        # A class that was generated is identified by what it was generated from.
        if reduction := copyreg.dispatch_table.get(type(value)):
            value = reduction(value)
    with suppress(Exception):  # What cannot be pickled cannot reach a worker either.
        return _TOKEN.sub(b"", cloudpickle.dumps(value))
    return b""


@dataclass(frozen=True)
class _Source:
    """A module as it is on the disk.

    Attributes:
        digest: a digest of its code and, if it is a package, of the data files inside it.
        edited: when its code was last changed.
        imports: the names of the modules that it may import.
    """

    digest: bytes = b""
    edited: float = 0.0
    imports: tuple[str, ...] = ()


class _Distribution:
    """Works out the provenance of one distribution's components, and reads each file once."""

    def __init__(self, name: str) -> None:
        self._installed = Provenance.installed(name)
        is_installed = self._installed.version is not None
        files = metadata.files(name) if is_installed else None
        self._packages = {file.parts[0].partition(".")[0] for file in files or ()}
        needs = metadata.requires(name) if is_installed and name != BUILT_IN else None
        names = (re.split(r"[^\w.-]", need)[0] for need in needs or ())
        self._requirements = [str(Provenance.installed(name)) for name in names]
        self._source_of, self._is_own = cache(_read_source), cache(self._owns)
        self._sources_from = cache(self._follow_imports)

    def provenance_of(self, spec: Spec) -> Provenance:
        digest = hashlib.sha256(repr((self._requirements, spec.shareable, spec.takes)).encode())
        target = spec.target
        digest.update(pickled(target))
        for name, value in spec.params.items():
            # A recipe holds the plain values that it spells out, but not an object's code.
            if name not in spec.spelt_params or stands_for_object(spec.spelt_params[name]):
                digest.update(pickled(name) + pickled(value))
        module = target.partition(":")[0] if isinstance(target, str) else target.__module__
        for name, source in sorted(self._sources_from(module).items()):
            self._require_current(name)
            digest.update(source.digest)
        return replace(self._installed, code=digest.hexdigest()[:12])

    def _require_current(self, module: str) -> None:
        """Refuse code in memory that is older than its files, since workers import the files."""
        if (imported := _import_time(module)) is None:
            return
        for name, source in self._sources_from(module).items():
            if imported < source.edited <= time.time():
                raise UserError(
                    f"The module {name} was edited after {module} was imported, so the code in "
                    "memory is out of date. Restart Python, or reload what you edited and then "
                    "each module that imports it, and make your specs again."
                )

    def _follow_imports(self, first: str) -> dict[str, _Source]:
        found: dict[str, _Source] = {}
        waiting = [first]
        while waiting:
            name = waiting.pop()
            is_own = self._is_own(name.partition(".")[0])
            if name not in found and (is_own or name == first):
                found[name] = self._source_of(name)
                waiting += found[name].imports if is_own else ()
        return {name: source for name, source in found.items() if source.digest}

    def _owns(self, package: str) -> bool:
        """Tell whether a package is the distribution's code, or a folder that is worked on."""
        if package == _ENGINE or package in sys.stdlib_module_names:
            return False
        spec = _find_module(package)
        places = [*(spec.submodule_search_locations or ()), spec.origin] if spec else []
        # A cluster's modules, and `pip install --target`, put libraries on PYTHONPATH.
        return package in self._packages or not any(
            place.startswith(_LIBRARIES) or any(Path(place).parent.glob("*.dist-info/INSTALLER"))
            for place in filter(None, places)
        )


def _import_time(module: str) -> float | None:
    """Return a time by which a module had been imported, or None if it is not loaded.

    Python does not record this. It is the time at which the module was first seen here, unless its
    bytecode shows that it was imported before its file's last edit. A reload starts afresh, since
    it gives the module a new `__spec__`.
    """
    if (spec := getattr(sys.modules.get(module), "__spec__", None)) is None:
        return None
    if _IMPORT_TIMES.get(module, (None,))[0] is not spec:
        imported = time.time()
        with suppress(OSError, TypeError):
            compiled, edited = (Path(file).stat().st_mtime for file in (spec.cached, spec.origin))
            started = psutil.Process().create_time()
            if max(compiled, started) < edited and not sys.dont_write_bytecode:
                imported = max(compiled, started)
        _IMPORT_TIMES[module] = spec, imported
    return _IMPORT_TIMES[module][1]


def _read_source(module: str) -> _Source:
    spec = _find_module(module)
    if not (spec and spec.origin and (path := Path(spec.origin)).is_file()):
        return _Source()
    code, imports = path.read_bytes(), [spec.parent or module]
    with suppress(SyntaxError, ValueError, ImportError):
        imports += _imported_names(ast.parse(code), spec.parent)
    if module == "__main__":
        # A script holds much else, and its classes are digested by themselves.
        return _Source(imports=tuple(imports))
    digest = hashlib.sha256(code)
    if spec.submodule_search_locations is not None:
        imports.append(module.rpartition(".")[0] or module)
        for file in sorted(path.parent.rglob("[!.]*"), key=lambda file: file.parts):
            if file.suffix != ".py" and "__pycache__" not in file.parts:
                with suppress(OSError):
                    digest.update(file.read_bytes() if file.is_file() else b"")
    return _Source(digest.digest(), path.stat().st_mtime, tuple(imports))


def _imported_names(tree: ast.AST, package: str | None) -> Iterator[str]:
    for node in ast.iter_child_nodes(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (module, *(f"{module}.{alias.name}" for alias in node.names))
        elif not isinstance(node, ast.expr):
            yield from _imported_names(node, package)


def _find_module(module: str) -> ModuleSpec | None:
    """Find a module as `importlib.util.find_spec` does, but without importing its parents."""
    if script := module == "__main__" and getattr(sys.modules[module], "__file__", None):
        return ModuleSpec(module, None, origin=script)
    parent, _, last = module.rpartition(".")
    if not parent or module in sys.modules:
        with suppress(ValueError):
            return find_spec(module)
        return None
    package = _find_module(parent)
    places = package and package.submodule_search_locations
    # Under its full name, a folder with no __init__.py would ask for its parent in sys.modules.
    if spec := PathFinder.find_spec(last, list(places or ())):
        spec.name = module
    return spec
