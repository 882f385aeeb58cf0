"""Calls hooks through pluggy, and keeps one plugin's fault from reaching the others.

pluggy abandons a call at the first exception, and does not say whose results are whose. So each
implementation runs inside a guard, which records its fault and has its results checked.
"""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeAlias

import pluggy

from automl_ts.plugin import hooks


@dataclass(frozen=True, eq=False)
class Plugin:
    """A module or an object with hooks, what messages call it, and its distribution."""

    namespace: object
    name: str
    distribution: str


Accept: TypeAlias = Callable[[Any, Plugin], Any]
"""Checks an item that a plugin gave, and returns what is passed on in its place."""


class Manager:
    """Calls plugins in the order given, except as `tryfirst`, `trylast` and wrappers say.

    Args:
        collected: the hooks that give items, each with its check. The others are observers.
    """

    def __init__(self, plugins: Sequence[Plugin], collected: dict[str, Accept]) -> None:
        self._pluggy = pluggy.PluginManager(hooks.GROUP)
        self._pluggy.add_hookspecs(hooks)
        self._collected = collected
        self._faults: dict[Plugin, BaseException] = {}
        valid = [plugin for plugin in plugins if self._register(plugin)]
        for plugin in reversed(valid):  # pluggy calls the last one registered first.
            self._pluggy.unregister(plugin.namespace)
            self._pluggy.register(plugin.namespace, plugin.name)
            self._guard(plugin)

    def call(self, hook: str, **arguments: object) -> list[Any]:
        """The items that the plugins give, as one list."""
        results = getattr(self._pluggy.hook, hook)(**arguments)
        return [item for items in results for item in items] if hook in self._collected else []

    def drop_faulty(self) -> dict[Plugin, BaseException]:
        """Unregister the plugins that have failed since the last time, and give their faults."""
        faults, self._faults = self._faults, {}
        for plugin in faults:
            self._pluggy.unregister(name=plugin.name)
        return faults

    def _register(self, plugin: Plugin) -> bool:
        try:
            self._pluggy.register(plugin.namespace, plugin.name)
            self._pluggy.check_pending()
            if not self._pluggy.get_hookcallers(plugin.namespace):
                raise TypeError("it is not a Spec, and has no function marked with @hookimpl.")
        except Exception as error:
            self._record(plugin, error)
            self._pluggy.unregister(name=plugin.name)
            return False
        return True

    def _guard(self, plugin: Plugin) -> None:
        for caller in self._pluggy.get_hookcallers(plugin.namespace) or ():
            for implementation in caller.get_hookimpls():
                if implementation.plugin is plugin.namespace:
                    accept = self._collected.get(caller.name)
                    guard = _Guard(implementation, plugin, accept, self._record)
                    wraps = implementation.wrapper or implementation.hookwrapper
                    implementation.function = guard.wrap if wraps else guard.call  # type: ignore[misc]

    def _record(self, plugin: Plugin, fault: BaseException) -> None:
        self._faults.setdefault(plugin, fault)


class _Guard:
    """Stands in for one implementation. If that fails, the call goes on as if without it."""

    def __init__(
        self,
        implementation: pluggy.HookImpl,
        plugin: Plugin,
        accept: Accept | None,
        record: Callable[[Plugin, BaseException], None],
    ) -> None:
        self._function: Callable[..., Any] = implementation.function
        self._plugin, self._accept, self._record = plugin, accept, record

    def call(self, *args: object, **kwargs: object) -> list[Any] | None:
        with self._recording_faults():
            items = self._function(*args, **kwargs)
            if self._accept and items is not None:
                return [self._accept(item, self._plugin) for item in items]
        return None

    def wrap(self, *args: object, **kwargs: object) -> Generator[None, Any, Any]:
        wrapper = self._function(*args, **kwargs)
        with self._recording_faults():
            next(wrapper)
        outcome = yield
        old_style = isinstance(outcome, pluggy.Result)
        given = outcome.get_result() if old_style else outcome
        inherited = [item for items in given for item in items]
        with self._recording_faults():
            returned = _finish(wrapper, outcome)
            if old_style:
                outcome.force_result(self._checked(outcome.get_result(), inherited))
            else:
                return self._checked(returned, inherited)
        return given

    def _checked(self, results: Any, inherited: list[Any]) -> list[list[Any]]:
        """A wrapper's results, in which whatever it did not inherit is its own."""
        if not self._accept:
            return []
        if not isinstance(results, list) or not all(isinstance(r, list | tuple) for r in results):
            raise TypeError("a wrapper must return a list of lists, like the one that it is given.")
        known = set(map(id, inherited))
        return [
            [item if id(item) in known else self._accept(item, self._plugin) for item in items]
            for items in results
        ]

    @contextmanager
    def _recording_faults(self) -> Iterator[None]:
        # An observer may end the run with sys.exit. A plugin that is only being listed may not.
        faults = (Exception, SystemExit) if self._accept else (Exception,)
        try:
            yield
        except faults as fault:
            self._record(self._plugin, fault)


def _finish(wrapper: Generator[None, Any, Any], outcome: object) -> Any:
    try:
        wrapper.send(outcome)
    except StopIteration as stop:
        return stop.value
    raise TypeError("a wrapper must yield only once.")
