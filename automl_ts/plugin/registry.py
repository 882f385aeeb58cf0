"""Finds the plugins, and collects the components, recipes and file formats that they offer."""

import logging
import os
import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache, partial
from importlib.metadata import EntryPoint, entry_points
from types import SimpleNamespace
from typing import Any, TypeVar

import pluggy

from automl_ts.errors import UserError, notify
from automl_ts.plugin import KINDS, Reader, Spec, hookimpl, hooks
from automl_ts.plugin.catalog import Catalog, Step
from automl_ts.plugin.spec import BUILT_IN, UNPACKAGED

__all__ = ["BUILT_IN", "UNPACKAGED", "Registry", "as_spec", "component"]

logger = logging.getLogger(__name__)

SWITCH, TRUSTED = "AUTOML_TS_DISABLE_PLUGINS", "AUTOML_TS_TRUSTED"
_KIND_OF_HOOK = {f"automl_ts_{kind}s": kind for kind in KINDS}
_PORTFOLIOS = [hook for hook in vars(hooks) if hook.endswith("_portfolio")]
_READERS = "automl_ts_readers"
_Named = TypeVar("_Named", Spec, Reader)


class _Plugin(pluggy.PluginManager):
    """A module or an object with hooks, in a pluggy manager of its own.

    A pluggy call stops at the first exception, and does not say which plugin gave which result.
    The registry therefore calls the plugins one after another.
    """

    def __init__(self, namespace: object, name: str, distribution: str) -> None:
        super().__init__(hooks.GROUP)
        self.name, self.distribution = name, distribution
        self.add_hookspecs(hooks)
        self.register(namespace, name)
        self.check_pending()
        if not self.get_hookcallers(namespace):
            raise TypeError(
                "it is not a Spec or an estimator, and has no function marked with @hookimpl."
            )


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
        installed = _installed_plugins()
        self.switched_off = _switched_off(list(installed))
        self.problems = list(self.switched_off.values())
        self._authors: dict[str, str] = {}
        self._plugins: list[_Plugin] = []
        for distribution, entries in installed.items():
            for entry in entries.values() if distribution not in self.switched_off else ():
                self._add(entry.load, f"{distribution} ({entry.value})", distribution)
        for number, given in enumerate(plugins, 1):
            name = f"{number} ({given.name if isinstance(given, Spec) else repr(given)})"
            self._add(partial(_with_hooks, given), name, UNPACKAGED)
        offers = self._collect()
        self.catalog = Catalog(self._unique([s for hook in _KIND_OF_HOOK for s in offers[hook]]))
        self.offered.update(self.catalog)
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
        wrappers, others = self._in_call_order(hook)

        def call(plugin: _Plugin, *rest: _Plugin) -> None:
            # A wrapper calls the rest from inside. If it fails first, they are called after it.
            call_rest = cache(lambda: call(*rest) if rest else None)
            inside = [lambda: call_rest()] if plugin in wrappers else []
            try:
                getattr(plugin.hook, hook).call_extra(inside, arguments)
            except Exception as error:
                self._plugins.remove(plugin)
                logger.warning("The observer %s is dropped: %r", plugin.name, error)
            call_rest()

        if wrappers or others:
            call(*wrappers, *others)

    def skip(self, problem: str) -> None:
        """Record that something is skipped, and warn about it the first time."""
        if problem not in self.problems:
            self.problems.append(problem)
            notify(problem)

    def _add(self, load: Callable[[], object], name: str, distribution: str) -> None:
        try:
            namespace = load()
            if any(plugin.is_registered(namespace) for plugin in self._plugins):
                raise ValueError("it is already registered.")
            self._plugins.append(_Plugin(namespace, name, distribution))
        except (Exception, SystemExit) as error:
            self._reject(name, distribution, error)

    def _reject(self, name: str, distribution: str, error: BaseException) -> None:
        if distribution == UNPACKAGED:
            raise UserError(f"The plugin {name} cannot be used: {error}") from error
        self.skip(f"The plugin {name} is skipped. {type(error).__name__}: {error}")

    def _in_call_order(self, hook: str) -> tuple[list[_Plugin], list[_Plugin]]:
        """Return the plugins that wrap a hook, the outermost first, and those that implement it."""
        found = {plugin: getattr(plugin.hook, hook).get_hookimpls() for plugin in self._plugins}
        outermost = {plugin: own[-1] for plugin, own in found.items() if own}
        ordered = sorted(outermost, key=lambda p: outermost[p].trylast - outermost[p].tryfirst)
        wrappers = [p for p in ordered if outermost[p].wrapper or outermost[p].hookwrapper]
        return wrappers, [plugin for plugin in ordered if plugin not in wrappers]

    def _collect(self) -> dict[str, list[Any]]:
        """Return what each hook gives. A plugin that fails in any hook gives nothing at all."""
        self.offered, found = Catalog([]), {}
        for hook in (*_KIND_OF_HOOK, *_PORTFOLIOS, _READERS):
            wrappers, others = self._in_call_order(hook)
            offers: list[list[Any]] = []
            for plugin in [*others, *reversed(wrappers)]:
                try:
                    offers = self._offers_after(plugin, hook, offers, wraps=plugin in wrappers)
                except (Exception, SystemExit) as error:
                    self._plugins.remove(plugin)
                    self._reject(plugin.name, plugin.distribution, error)
                    return self._collect()
            found[hook] = [item for items in offers for item in items]
        return found

    def _offers_after(
        self, plugin: _Plugin, hook: str, offers: list[list[Any]], wraps: bool
    ) -> list[list[Any]]:
        """Return the lists offered so far, after a plugin has added its own or wrapped them."""
        earlier = {id(item): item for items in offers for item in items}
        caller = getattr(plugin.hook, hook)
        if wraps:
            # pluggy calls the last of these first.
            given = caller.call_extra([lambda own=own: own for own in reversed(offers)], {})
            if not (isinstance(given, list) and all(isinstance(g, list | tuple) for g in given)):
                raise TypeError("a wrapper must return a list of lists, as it is given one.")
        else:
            given = [*offers, *caller()]
        return [
            [item if id(item) in earlier else self._accept(item, hook, plugin) for item in items]
            for items in given
        ]

    def _accept(self, item: object, hook: str, plugin: _Plugin) -> Spec | Reader | str:
        """Check an item that a plugin added or replaced, and mark it as that plugin's own."""
        if hook in _PORTFOLIOS:
            self._authors.setdefault(str(item), plugin.distribution)
            return str(item)
        if hook == _READERS:
            if not isinstance(item, Reader):
                raise TypeError(f"{hook} gave {item!r}, not a Reader.")
            return replace(item, plugin=plugin.distribution)
        if not isinstance(item, Spec) or item.kind != _KIND_OF_HOOK[hook]:
            raise TypeError(f"{hook} gave {item!r}, not a {_KIND_OF_HOOK[hook]}'s Spec.")
        trusted = (*item.trusted, *self._trusted)
        self.offered[item.name] = replace(item, plugin=plugin.distribution, trusted=trusted)
        return self.offered[item.name]

    def _unique(self, offers: list[_Named]) -> list[_Named]:
        """Keep one offer for each name. Built-ins win a clash, whatever the order of the calls."""
        owners: dict[str, _Named] = {}
        for offer in sorted(offers, key=lambda offer: _precedence(offer.plugin)):
            if (owner := owners.setdefault(offer.name, offer)) is not offer:
                clash = f"The name {offer.name!r} from {offer.plugin} is taken by {owner.plugin}."
                if offer.plugin == UNPACKAGED:
                    raise UserError(f"{clash} An estimator can be renamed as (name, estimator).")
                self.skip(f"{clash} It is skipped.")
        return [offer for offer in offers if owners[offer.name] is offer]


def _installed_plugins() -> dict[str, dict[str, EntryPoint]]:
    """Return each distribution's entry points, by the object that they name."""
    found: dict[str, dict[str, EntryPoint]] = {}
    for entry in entry_points(group=hooks.GROUP):
        found.setdefault(entry.dist.name if entry.dist else entry.name, {})[entry.value] = entry
    return {name: found[name] for name in sorted(found, key=_precedence)}


def _precedence(distribution: str) -> tuple[bool, bool, str]:
    """Sort the built-ins first, then installed plugins alphabetically, and then extra ones."""
    return distribution != BUILT_IN, distribution == UNPACKAGED, distribution


def _switched_off(distributions: list[str]) -> dict[str, str]:
    """Return a sentence for each distribution that the user has switched off."""
    named = {_normalised(name) for name in os.environ.get(SWITCH, "").replace(",", " ").split()}
    if BUILT_IN in named:
        raise UserError(f"{SWITCH} cannot switch off {BUILT_IN}. Use --exclude for a built-in.")
    for name in sorted(named - set(map(_normalised, distributions))):
        notify(f"{SWITCH} names {name}, which is not an installed plugin.")
    return {
        name: f"The plugin {name} is switched off by {SWITCH}."
        for name in distributions
        if _normalised(name) in named
    }


def _normalised(distribution: str) -> str:
    """Return the spelling by which pip compares names (PEP 503)."""
    return re.sub(r"[-_.]+", "-", distribution).lower()


def _type_names(types: Iterable[str | type]) -> list[str]:
    given = types.replace(",", " ").split() if isinstance(types, str) else types
    return [t if isinstance(t, str) else f"{t.__module__}.{t.__name__}" for t in given]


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
        return SimpleNamespace(**{f"automl_ts_{spec.kind}s": hookimpl(lambda: [spec])})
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
