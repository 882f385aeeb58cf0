"""Finds the installed plugins, and calls their hooks.

A pluggy call stops at the first exception, and does not say which plugin gave which result. So
each plugin has a pluggy manager of its own, and the plugins are called one after another.
"""

import os
import re
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Any

import pluggy

from automl_ts.errors import UserError, notify
from automl_ts.plugin import hooks

BUILT_IN = "automl-ts"
UNPACKAGED = "(unpackaged)"
SWITCH = "AUTOML_TS_DISABLE_PLUGINS"


class Plugin:
    """A module or an object whose hooks pluggy has checked.

    Args:
        namespace: the module or object.
        name: what messages call it.
        distribution: the name of the distribution that it comes from.
    """

    def __init__(self, namespace: object, name: str, distribution: str) -> None:
        self.namespace, self.name, self.distribution = namespace, name, distribution
        self._manager = pluggy.PluginManager(hooks.GROUP)
        self._manager.add_hookspecs(hooks)
        self._manager.register(namespace, name)
        self._manager.check_pending()
        if not self._manager.get_hookcallers(namespace):
            raise TypeError(
                "it is not a Spec or an estimator, and has no function marked with @hookimpl."
            )

    def caller(self, hook: str) -> Any:
        """Return pluggy's caller for one hook of this plugin alone."""
        return getattr(self._manager.hook, hook)


class PluginFault(Exception):
    """A plugin's hook raised `error`, or gave something wrong."""

    def __init__(self, plugin: Plugin, error: BaseException) -> None:
        self.plugin, self.error = plugin, error


def collect(
    plugins: Sequence[Plugin], hook: str, accept: Callable[[Any, Plugin], Any]
) -> list[Any]:
    """Return the items that the plugins give for a hook, after their wrappers have seen them.

    Args:
        plugins: the plugins, in the order in which they are called.
        hook: the hook's name.
        accept: checks an item that a plugin gave, and returns what is passed on in its place.
            Whatever a wrapper adds or replaces counts as given by the wrapper's plugin.

    Raises:
        PluginFault: for the first plugin that fails.
    """
    wrappers, others = _in_call_order(plugins, hook)
    offers: list[list[Any]] = []
    for plugin in [*others, *reversed(wrappers)]:
        inherited = {id(item): item for items in offers for item in items}
        try:
            if plugin in wrappers:
                # pluggy calls the last of these first.
                earlier = [_returning(items) for items in reversed(offers)]
                given = plugin.caller(hook).call_extra(earlier, {})
                if not (
                    isinstance(given, list) and all(isinstance(g, list | tuple) for g in given)
                ):
                    raise TypeError("a wrapper must return a list of lists, as it is given one.")
            else:
                given = [*offers, *plugin.caller(hook)()]
            offers = [
                [item if id(item) in inherited else accept(item, plugin) for item in items]
                for items in given
            ]
        except (Exception, SystemExit) as error:
            raise PluginFault(plugin, error) from error
    return [item for items in offers for item in items]


def broadcast(
    plugins: Sequence[Plugin], hook: str, arguments: dict[str, object]
) -> dict[Plugin, Exception]:
    """Call an observer hook of every plugin, even if some raise, and return their errors."""
    wrappers, others = _in_call_order(plugins, hook)
    errors = {}

    def call(waiting: list[Plugin]) -> None:
        if not waiting:
            return
        plugin, *rest = waiting
        # A wrapper calls the rest from inside. If it fails first, they are called after it.
        call_rest = cache(lambda: call(rest))
        inside = [lambda: call_rest()] if plugin in wrappers else []
        try:
            plugin.caller(hook).call_extra(inside, arguments)
        except Exception as error:
            errors[plugin] = error
        call_rest()

    call([*wrappers, *others])
    return errors


def _returning(items: list[Any]) -> Callable[[], list[Any]]:
    return lambda: items


def _in_call_order(plugins: Iterable[Plugin], hook: str) -> tuple[list[Plugin], list[Plugin]]:
    """Return the plugins that wrap a hook, the outermost first, and those that implement it."""
    outermost = {p: found[-1] for p in plugins if (found := p.caller(hook).get_hookimpls())}
    ordered = sorted(outermost, key=lambda p: outermost[p].trylast - outermost[p].tryfirst)
    wrappers = [p for p in ordered if outermost[p].wrapper or outermost[p].hookwrapper]
    return wrappers, [plugin for plugin in ordered if plugin not in wrappers]


def installed_plugins() -> dict[str, list[EntryPoint]]:
    """Return each distribution's entry points: the built-ins, then the others alphabetically."""
    found: dict[str, list[EntryPoint]] = {}
    for entry in entry_points(group=hooks.GROUP):
        entries = found.setdefault(entry.dist.name if entry.dist else entry.name, [])
        if all(entry.value != other.value for other in entries):
            entries.append(entry)
    return {name: found[name] for name in sorted(found, key=lambda n: (n != BUILT_IN, n))}


def switched_off(distributions: list[str]) -> list[str]:
    """Return those of the distributions that the user has switched off in the environment."""
    named = {_normalised(name) for name in os.environ.get(SWITCH, "").replace(",", " ").split()}
    if BUILT_IN in named:
        raise UserError(f"{SWITCH} cannot switch off {BUILT_IN}. Use --exclude for a built-in.")
    for name in sorted(named - set(map(_normalised, distributions))):
        notify(f"{SWITCH} names {name}, which is not an installed plugin.")
    return [name for name in distributions if _normalised(name) in named]


def _normalised(distribution: str) -> str:
    """Return the spelling by which pip compares names (PEP 503)."""
    return re.sub(r"[-_.]+", "-", distribution).lower()
