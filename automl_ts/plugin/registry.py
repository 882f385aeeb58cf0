"""Collects the components, recipes and file formats that plugins offer."""

import logging
import os
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from types import SimpleNamespace
from typing import Any, TypeVar

from automl_ts.errors import UserError, notify
from automl_ts.plugin import hooks
from automl_ts.plugin.catalog import Catalog, Step
from automl_ts.plugin.hooks import hookimpl
from automl_ts.plugin.loading import (
    BUILT_IN,
    SWITCH,
    UNPACKAGED,
    Plugin,
    PluginFault,
    broadcast,
    collect,
    installed_plugins,
    switched_off,
)
from automl_ts.plugin.readers import Reader
from automl_ts.plugin.spec import KINDS, Kind, Spec

__all__ = ["BUILT_IN", "UNPACKAGED", "Registry", "as_spec", "component"]

logger = logging.getLogger(__name__)

TRUSTED = "AUTOML_TS_TRUSTED"
_READERS = "automl_ts_readers"
_PORTFOLIOS = [hook for hook in vars(hooks) if hook.endswith("_portfolio")]
_Named = TypeVar("_Named", Spec, Reader)


class Registry:
    """Everything that the installed plugins, and any extra ones, offer.

    An installed plugin that is broken is skipped with a warning. A fault in an extra plugin raises
    a `UserError`, because the caller asked for that plugin.

    Args:
        plugins: the extra plugins. Each is a scikit-learn estimator, a (name, estimator) pair, a
            `Spec`, or a module or an object with hooks.
        trusted: types, or their full names, that any component may keep in a model file. The
            environment variable AUTOML_TS_TRUSTED adds more names, with commas between them.

    Attributes:
        catalog: every component, by name.
        offered: those components, and also any that a wrapper has filtered out.
        portfolios: for each portfolio, such as "spectra_portfolio", the text of each of its recipes
            in order, together with the distribution that gave it.
        readers: the file formats, in the order in which they may claim a file.
        problems: a sentence for each plugin or component that was skipped or switched off.
        switched_off: the distributions that the user has switched off, each with its sentence.
    """

    def __init__(self, plugins: Iterable[object] = (), trusted: Iterable[str | type] = ()) -> None:
        self._trusted = _type_names(trusted) + _type_names(os.environ.get(TRUSTED, ""))
        installed = installed_plugins()
        self.switched_off = {
            name: f"The plugin {name} is switched off by {SWITCH}."
            for name in switched_off(list(installed))
        }
        self.problems = list(self.switched_off.values())
        self._precedence = [*installed, UNPACKAGED]
        self._offered: list[Spec] = []
        self._authors: dict[str, str] = {}
        self._plugins: list[Plugin] = []
        for distribution, entries in installed.items():
            for entry in entries if distribution not in self.switched_off else ():
                self._add(entry.load, f"{distribution} ({entry.value})", distribution)
        for number, given in enumerate(plugins, 1):
            name = f"{number} ({given.name if isinstance(given, Spec) else repr(given)})"
            self._add(partial(_with_hooks, given), name, UNPACKAGED)
        offers = self._collect()
        self.catalog = Catalog(self._unique([s for kind in KINDS for s in offers[_hook(kind)]]))
        self.offered = Catalog([*self._offered, *self.catalog.values()])
        self.portfolios = {
            hook.removeprefix("automl_ts_"): {text: self._authors[text] for text in offers[hook]}
            for hook in _PORTFOLIOS
        }
        self.readers = self._unique(offers[_READERS])

    @staticmethod
    def of(plugins: "Registry | Iterable[object]") -> "Registry":
        """Return a registry of these plugins. An existing one is reused, so that it warns once."""
        return plugins if isinstance(plugins, Registry) else Registry(plugins)

    def notify(self, hook: str, **arguments: object) -> None:
        """Call an observer hook. An observer that raises is dropped, and the run goes on."""
        for observer, error in broadcast(self._plugins, hook, arguments).items():
            self._plugins.remove(observer)
            logger.warning("The observer %s is dropped: %r", observer.name, error)

    def _add(self, load: Callable[[], object], name: str, distribution: str) -> None:
        try:
            namespace = load()
            if any(namespace is plugin.namespace for plugin in self._plugins):
                raise ValueError("it is already registered.")
            self._plugins.append(Plugin(namespace, name, distribution))
        except (Exception, SystemExit) as error:
            self._reject(name, distribution, error)

    def _collect(self) -> dict[str, list[Any]]:
        """Return what each hook gives. A plugin that fails in any hook gives nothing at all."""
        checks: dict[str, Any] = {_hook(kind): partial(self._accept_spec, kind) for kind in KINDS}
        checks |= dict.fromkeys(_PORTFOLIOS, self._accept_recipe)
        checks[_READERS] = _accept_reader
        self._offered.clear()
        try:
            return {hook: collect(self._plugins, hook, check) for hook, check in checks.items()}
        except PluginFault as fault:
            self._plugins.remove(fault.plugin)
            self._reject(fault.plugin.name, fault.plugin.distribution, fault.error)
        return self._collect()

    def _accept_spec(self, kind: Kind, spec: object, plugin: Plugin) -> Spec:
        if not isinstance(spec, Spec) or spec.kind != kind:
            raise TypeError(f"{_hook(kind)} gave {spec!r}, not a {kind}'s Spec.")
        trusted = (*spec.trusted, *self._trusted)
        self._offered.append(replace(spec, plugin=plugin.distribution, trusted=trusted))
        return self._offered[-1]

    def _accept_recipe(self, recipe: object, plugin: Plugin) -> str:
        self._authors.setdefault(str(recipe), plugin.distribution)
        return str(recipe)

    def _unique(self, offers: list[_Named]) -> list[_Named]:
        """Keep one offer for each name. Built-ins win a clash, whatever the order of the calls."""
        owners: dict[str, _Named] = {}
        for offer in sorted(offers, key=lambda offer: self._precedence.index(offer.plugin)):
            if (owner := owners.setdefault(offer.name, offer)) is not offer:
                clash = f"The name {offer.name!r} from {offer.plugin} is taken by {owner.plugin}."
                if offer.plugin == UNPACKAGED:
                    raise UserError(f"{clash} An estimator can be renamed as (name, estimator).")
                self.skip(f"{clash} It is skipped.")
        return [offer for offer in offers if owners[offer.name] is offer]

    def _reject(self, name: str, distribution: str, error: BaseException) -> None:
        if distribution == UNPACKAGED:
            raise UserError(f"The plugin {name} cannot be used: {error}") from error
        self.skip(f"The plugin {name} is skipped. {type(error).__name__}: {error}")

    def skip(self, problem: str) -> None:
        """Record that something is skipped, and warn about it the first time."""
        if problem not in self.problems:
            self.problems.append(problem)
            notify(problem)


def _type_names(types: Iterable[str | type]) -> list[str]:
    given = types.replace(",", " ").split() if isinstance(types, str) else types
    return [t if isinstance(t, str) else f"{t.__module__}.{t.__name__}" for t in given]


def _hook(kind: Kind) -> str:
    return f"automl_ts_{kind}s"


def _accept_reader(reader: object, plugin: Plugin) -> Reader:
    if not isinstance(reader, Reader):
        raise TypeError(f"{_READERS} gave {reader!r}, not a Reader.")
    return replace(reader, plugin=plugin.distribution)


def as_spec(given: Any) -> Spec | None:
    """Return the spec of a `Spec`, an estimator or a (name, estimator) pair, and else None."""
    name, estimator = given if isinstance(given, tuple) and len(given) == 2 else (None, given)
    if not hasattr(estimator, "get_params"):
        return given if isinstance(given, Spec) else None
    from automl_ts.plugin.adapters import spec_of  # It imports scikit-learn.

    return spec_of(estimator() if isinstance(estimator, type) else estimator, name)


def _with_hooks(given: object) -> object:
    """Give a bare component a hook of its own, so that wrappers see it like any other."""
    if spec := as_spec(given):
        return SimpleNamespace(**{_hook(spec.kind): hookimpl(lambda: [spec])})
    return given


def component(name: str, **params: Any) -> Any:
    """Return an installed component as an unfitted scikit-learn estimator.

    Args:
        name: the component's name, as `automl-ts plugins` lists it.
        params: arguments for its constructor, which replace its spec's defaults.

    >>> component("mcwt", rule="msvet").rule
    'msvet'
    """
    return Registry().catalog.build(Step(name, params))
