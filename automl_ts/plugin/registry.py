"""Finds plugins and collects what they offer. One that is broken is named and skipped."""

import logging
from collections.abc import Iterable
from dataclasses import replace
from importlib.metadata import entry_points
from typing import Any

import pluggy

from automl_ts.errors import UserError
from automl_ts.plugin import hooks
from automl_ts.plugin.catalog import Catalog
from automl_ts.plugin.spec import KINDS, Spec
from automl_ts.recipe import Recipe, Step

logger = logging.getLogger(__name__)

BUILT_IN = "automl-ts"
UNPACKAGED = "(unpackaged)"


class Registry:
    """The installed plugins, and any extra ones.

    Args:
        plugins: each a `Spec`, or a module or object with hooks. A fault in one of these raises,
            since the caller asked for it by name.

    Attributes:
        catalog: every component.
        portfolio: the recipes to try first; the built-in ones lead.
        problems: one line for each plugin or component that was skipped.
    """

    def __init__(self, plugins: Iterable[object] = ()) -> None:
        self._manager = pluggy.PluginManager(hooks.GROUP)
        self._manager.add_hookspecs(hooks)
        self._specs: dict[str, Spec] = {}
        self._recipes: list[tuple[str, str]] = []
        self.problems: list[str] = []
        self._add_installed()
        for plugin in plugins:
            self._add_extra(plugin)
        self.catalog = Catalog(self._specs.values())
        self.portfolio = self._read_portfolio()

    def notify(self, hook: str, **arguments: object) -> None:
        """Call an observer hook. An observer that raises is dropped, and the run goes on."""
        for observer in getattr(self._manager.hook, hook).get_hookimpls():
            try:
                observer.function(*(arguments[name] for name in observer.argnames))
            except Exception as error:
                logger.warning("The observer %s is dropped: %r", observer.plugin_name, error)
                self._manager.unregister(observer.plugin)

    def _add_installed(self) -> None:
        found = [(e.dist.name if e.dist else e.name, e) for e in entry_points(group=hooks.GROUP)]
        # The built-ins go first, so that a clash never changes what their names mean.
        for source, entry in sorted(found, key=lambda pair: (pair[0] != BUILT_IN, pair[0])):
            try:
                specs = self._register(entry.load(), source, f"{source}:{entry.name}")
            except (Exception, SystemExit) as error:
                reason = f"{type(error).__name__}: {error}"
                self._skip(f"The plugin {source} ({entry.value}) is skipped. {reason}")
                continue
            for spec in specs:
                try:
                    self._add_spec(spec, source)
                except UserError as clash:
                    self._skip(f"{clash} It is skipped.")

    def _add_extra(self, plugin: object) -> None:
        try:
            specs = [plugin] if isinstance(plugin, Spec) else self._register(plugin, UNPACKAGED)
        except (pluggy.PluginValidationError, TypeError, ValueError) as error:
            raise UserError(f"The plugin {plugin!r} cannot be used: {error}") from error
        for spec in specs:
            self._add_spec(spec, UNPACKAGED)

    def _register(self, plugin: object, source: str, name: str | None = None) -> list[Spec]:
        """Register all of a plugin's hooks or none, and return its specs."""
        try:
            self._manager.register(plugin, name)
            self._manager.check_pending()
            if not self._manager.get_hookcallers(plugin):
                raise TypeError("it is not a Spec, and has no function marked with @hookimpl.")
            specs = []
            for kind in KINDS:
                for spec in self._results(plugin, f"automl_ts_{kind}s"):
                    if not isinstance(spec, Spec) or spec.kind != kind:
                        raise TypeError(f"automl_ts_{kind}s gave {spec!r}, not a {kind}'s Spec.")
                    specs.append(spec)
            self._recipes += [(source, t) for t in self._results(plugin, "automl_ts_portfolio")]
        except BaseException:
            if self._manager.is_registered(plugin):
                self._manager.unregister(plugin)
            raise
        return specs

    def _results(self, plugin: object, hook: str) -> list[Any]:
        implementations = getattr(self._manager.hook, hook).get_hookimpls()
        results: list[Any] = [i.function() for i in implementations if i.plugin is plugin]
        return [item for result in results for item in result or ()]

    def _add_spec(self, spec: Spec, source: str) -> None:
        if owner := self._specs.get(spec.name):
            raise UserError(f"The name {spec.name!r} from {source} is taken by {owner.plugin}.")
        self._specs[spec.name] = replace(spec, plugin=source)

    def _read_portfolio(self) -> list[Recipe]:
        recipes = []
        for source, text in self._recipes:
            try:
                recipes.append(self.catalog.recipe(str(text)))
            except UserError as error:
                self._skip(f"A portfolio recipe from {source} is skipped. {error}")
        return recipes

    def _skip(self, problem: str) -> None:
        self.problems.append(problem)
        logger.warning("%s", problem)


def component(name: str, **params: Any) -> Any:
    """Any installed component, as a plain scikit-learn estimator.

    >>> component("mcwt", rule="msvet").rule
    'msvet'
    """
    return Registry().catalog.build(Step(name, params))
