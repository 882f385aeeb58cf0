"""A module's files and imports, found without importing it."""

import ast
import hashlib
import re
import site
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec, resolve_name
from pathlib import Path

_LIBRARIES = (sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages())
_FILE_NAME = re.compile(r"""["']([^"'\n\0]{1,200}\.\w{1,12})["']""")


@dataclass(frozen=True)
class Source:
    """A module as it is on the disk.

    Attributes:
        digest: of its code, of the files that this names and, for a package, of its data files.
        edited: when its code was last changed.
        imports: the names that it may import.
    """

    digest: bytes = b""
    edited: float = 0.0
    imports: tuple[str, ...] = ()


def source_of(module: str) -> Source:
    spec = _find(module)
    if not (spec and spec.origin and (path := Path(spec.origin)).is_file()):
        return Source()
    code, imports = path.read_bytes(), [spec.parent or module]
    with suppress(SyntaxError, ValueError, ImportError):
        imports += _imports(ast.parse(code), spec.parent)
    if module == "__main__":
        # A script holds much else, and its classes are digested by themselves.
        return Source(imports=tuple(imports))
    names = _FILE_NAME.findall(code.decode(errors="replace"))
    files = [folder / name for name in names for folder in (path.parent, Path())]
    if spec.submodule_search_locations is not None:
        imports.append(module.rpartition(".")[0] or module)
        found = sorted(path.parent.rglob("[!.]*"), key=lambda file: file.parts)
        files += (f for f in found if "__pycache__" not in f.parts)
    digest = hashlib.sha256(code)
    for file in dict.fromkeys(file.absolute() for file in files if file.suffix != ".py"):
        with suppress(OSError):
            digest.update(file.read_bytes() if file.is_file() else b"")
    return Source(digest.digest(), path.stat().st_mtime, tuple(imports))


def is_library(package: str) -> bool:
    """Whether it is installed among Python's libraries, and not from a folder being worked on."""
    spec = _find(package)
    places = [*(spec.submodule_search_locations or ()), spec.origin] if spec else []
    return any(_is_among_libraries(place) for place in places if place)


def _is_among_libraries(place: str) -> bool:
    # A cluster's modules, and `pip install --target`, put libraries on PYTHONPATH.
    return place.startswith(_LIBRARIES) or any(Path(place).parent.glob("*.dist-info/INSTALLER"))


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
    parent, _, last = module.rpartition(".")
    if not parent or module in sys.modules:
        with suppress(ValueError):
            return find_spec(module)
        return None
    package = _find(parent)
    places = package and package.submodule_search_locations
    # Under its full name, a folder with no __init__.py would ask for its parent in sys.modules.
    if spec := PathFinder.find_spec(last, list(places or ())):
        spec.name = module
    return spec
