"""Collects what the plugins offer. One that is broken is named and skipped."""

import logging
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from importlib.metadata import EntryPoint
from types import SimpleNamespace
from typing import Any, TypeVar

from automl_ts.errors import UserError, notify
from automl_ts.pipeline.recipe import Recipe, Step
from automl_ts.plugin.catalog import Catalog
from automl_ts.plugin.hooks import hookimpl
from automl_ts.plugin.installed import BUILT_IN, SWITCH, installed_plugins, switched_off
from automl_ts.plugin.manager import Accept, Manager, Plugin
from automl_ts.plugin.readers import Reader
from automl_ts.plugin.spec import KINDS, Kind, Spec

__all__ = ["BUILT_IN", "UNPACKAGED", "Registry", "component"]

logger = logging.getLogger(__name__)

UNPACKAGED = "(unpackaged)"
_PORTFOLIO, _READERS = "automl_ts_portfolio", "automl_ts_readers"
_SPECTRA, _STREAM = "automl_ts_spectra_portfolio", "automl_ts_stream_portfolio"
_SMALL = "automl_ts_small_portfolio"
_Named = TypeVar("_Named", Spec, Reader)


class Registry:
    """The installed plugins, and any extra ones.

    Args:
        plugins: each a `Spec`, or a module or object with hooks. A fault in one of these raises,
            since the caller asked for it by name.

    Attributes:
        catalog: every component.
        portfolio: the recipes to try first. The built-in ones lead, unless a hook is `tryfirst`.
        spectra_portfolio: the recipes that go before those, if the cases are spectra.
        stream_portfolio: the same, if they are the windows of a log.
        small_portfolio: the recipes for a model of few variables.
        readers: the file formats, in the order in which they may claim a file.
        problems: one line for each plugin or component that was skipped or switched off.
        switched_off: the distributions that the user has switched off, each with its line.
    """

    def __init__(self, plugins: Iterable[object] = ()) -> None:
        installed = installed_plugins()
        self.switched_off = {
            name: f"The plugin {name} is switched off by {SWITCH}."
            for name in switched_off(list(installed))
        }
        self.problems = list(self.switched_off.values())
        self._precedence = [*installed, UNPACKAGED]
        self._offered: list[Spec] = []
        self._authors: dict[str, str] = {}
        loaded = [
            plugin
            for distribution, entries in installed.items()
            for entry in entries
            if distribution not in self.switched_off and (plugin := self._load(entry, distribution))
        ]
        offers = self._collect([*loaded, *(_extra(p, n) for n, p in enumerate(plugins, 1))])
        self.catalog = Catalog(self._unique([s for kind in KINDS for s in offers[_hook(kind)]]))
        self.portfolio = self._recipes(offers[_PORTFOLIO])
        self.spectra_portfolio = self._recipes(offers[_SPECTRA])
        self.stream_portfolio = self._recipes(offers[_STREAM])
        self.small_portfolio = self._recipes(offers[_SMALL])
        self.readers = self._unique(offers[_READERS])

    @staticmethod
    def of(plugins: "Registry | Iterable[object]") -> "Registry":
        """A command passes on its one registry, since each new one repeats every warning."""
        return plugins if isinstance(plugins, Registry) else Registry(plugins)

    def notify(self, hook: str, **arguments: object) -> None:
        """Call an observer hook. An observer that raises is dropped, and the run goes on."""
        self._manager.call(hook, **arguments)
        for observer, error in self._manager.drop_faulty().items():
            logger.warning("The observer %s is dropped: %r", observer.name, error)

    def _load(self, entry: EntryPoint, distribution: str) -> Plugin | None:
        name = f"{distribution} ({entry.value})"
        try:
            return Plugin(entry.load(), name, distribution)
        except (Exception, SystemExit) as error:
            self._skip_plugin(name, error)
            return None

    def _collect(self, plugins: list[Plugin]) -> dict[str, list[Any]]:
        """What each hook gives. A plugin with any fault gives nothing, so then all start again."""
        checks: dict[str, Accept] = {_hook(k): partial(self._accept_spec, k) for k in KINDS}
        checks |= dict.fromkeys((_PORTFOLIO, _SPECTRA, _STREAM, _SMALL), self._accept_recipe)
        checks[_READERS] = _accept_reader
        self._manager = Manager(plugins, checks)
        while True:
            self._offered.clear()
            offers = {hook: self._manager.call(hook) for hook in checks}
            if not (faults := self._manager.drop_faulty()):
                return offers
            for plugin, error in faults.items():
                if plugin.distribution == UNPACKAGED:
                    raise UserError(f"The plugin {plugin.name} cannot be used: {error}") from error
                self._skip_plugin(plugin.name, error)

    def _accept_spec(self, kind: Kind, spec: object, plugin: Plugin) -> Spec:
        if not isinstance(spec, Spec) or spec.kind != kind:
            raise TypeError(f"{_hook(kind)} gave {spec!r}, not a {kind}'s Spec.")
        self._offered.append(replace(spec, plugin=plugin.distribution))
        return self._offered[-1]

    def _accept_recipe(self, recipe: object, plugin: Plugin) -> str:
        self._authors.setdefault(str(recipe), plugin.distribution)
        return str(recipe)

    def _unique(self, offers: list[_Named]) -> list[_Named]:
        """One for each name. The order of calls settles no clash, so built-ins keep their names."""
        owners: dict[str, _Named] = {}
        for offer in sorted(offers, key=lambda offer: self._precedence.index(offer.plugin)):
            if (owner := owners.setdefault(offer.name, offer)) is not offer:
                clash = f"The name {offer.name!r} from {offer.plugin} is taken by {owner.plugin}."
                if offer.plugin == UNPACKAGED:
                    raise UserError(clash)
                self._skip(f"{clash} It is skipped.")
        return [offer for offer in offers if owners[offer.name] is offer]

    def _recipes(self, texts: list[str]) -> list[Recipe]:
        # A component that a wrapper filtered out takes its recipes with it, and that is no fault.
        known = Catalog([*self._offered, *self.catalog.values()])
        recipes = []
        for text in texts:
            try:
                recipes.append(known.recipe(text))
            except UserError as error:
                self._skip(f"A portfolio recipe from {self._authors[text]} is skipped. {error}")
        return [recipe for recipe in recipes if all(n in self.catalog for n in recipe.names)]

    def _skip_plugin(self, name: str, error: BaseException) -> None:
        self._skip(f"The plugin {name} is skipped. {type(error).__name__}: {error}")

    def _skip(self, problem: str) -> None:
        self.problems.append(problem)
        notify(problem)


def _hook(kind: Kind) -> str:
    return f"automl_ts_{kind}s"


def _accept_reader(reader: object, plugin: Plugin) -> Reader:
    if not isinstance(reader, Reader):
        raise TypeError(f"{_READERS} gave {reader!r}, not a Reader.")
    return replace(reader, plugin=plugin.distribution)


def _extra(given: object, number: int) -> Plugin:
    """A plugin that the caller passed. A bare spec gets a hook, so that wrappers see it too."""
    if isinstance(given, Spec):
        hooks = SimpleNamespace(**{_hook(given.kind): hookimpl(lambda: [given])})
        return Plugin(hooks, f"{number} ({given.name})", UNPACKAGED)
    return Plugin(given, f"{number} ({given!r})", UNPACKAGED)


def component(name: str, **params: Any) -> Any:
    """Any installed component, as a plain scikit-learn estimator.

    >>> component("mcwt", rule="msvet").rule
    'msvet'
    """
    return Registry().catalog.build(Step(name, params))
