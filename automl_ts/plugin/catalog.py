"""The components that a run may use, by name."""

import copy
import inspect
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from automl_ts.errors import unknown
from automl_ts.pipeline.recipe import Recipe, Step, parse_recipe
from automl_ts.plugin.spec import Kind, Spec


class Catalog(Mapping[str, Spec]):
    """A mapping from names to specs. Unlike a registry, it can be sent to a worker."""

    def __init__(self, specs: Iterable[Spec]) -> None:
        self._specs = {spec.name: spec for spec in specs}

    def __getitem__(self, name: str) -> Spec:
        return self._specs[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._specs)

    def __len__(self) -> int:
        return len(self._specs)

    def find(self, name: str) -> Spec:
        """Return the spec for a name that a user typed, or raise a `UserError` with a hint.

        The name of one of scikit-learn's own estimators, such as "PCA", adds that estimator.
        """
        if name not in self and name[:1].isupper():
            from automl_ts.plugin.adapters import stock_spec  # It imports scikit-learn.

            if spec := stock_spec(name):
                self._specs[name] = spec
        if name not in self:
            raise unknown("component", name, self)
        return self[name]

    def of_kind(self, kind: Kind) -> list[Spec]:
        """Return the specs of one kind, in the order in which the plugins gave them."""
        return [spec for spec in self.values() if spec.kind == kind]

    def params(self, step: Step) -> dict[str, Any]:
        """Return a step's parameters, with its spec's defaults for those that it leaves out."""
        return {**self.find(step.name).params, **step.params}

    def defaults(self, name: str) -> dict[str, Any]:
        """Return the plain defaults of a component's constructor. This imports the component."""
        accepted = inspect.signature(self[name].load()).parameters.values()
        plain = (int, float, str, tuple, type(None))
        return {p.name: p.default for p in accepted if isinstance(p.default, plain)}

    def build(self, step: Step, *, seed: int | None = None, threads: int | None = None) -> Any:
        """Return a new estimator, with `seed` as its `random_state` and `threads` as `n_jobs`."""
        self.check(step)
        estimator_class = self[step.name].load()
        accepted = inspect.signature(estimator_class).parameters
        if threads == 1 and "n_jobs" in accepted and accepted["n_jobs"].default is None:
            threads = None  # This also means one core, and some estimators warn about n_jobs.
        offered = {"random_state": seed, "n_jobs": threads}
        offered = {k: v for k, v in offered.items() if k in accepted and v is not None}
        # A copy, since a parameter may be an estimator that is fitted in place.
        return estimator_class(**{**offered, **copy.deepcopy(self.params(step))})

    def check(self, step: Step) -> None:
        """Raise a `UserError` for a parameter that the component does not have."""
        spec = self.find(step.name)
        if undeclared := step.params.keys() - spec.params.keys() - spec.space.keys():
            accepted = inspect.signature(spec.load()).parameters
            if not any(p.kind is p.VAR_KEYWORD for p in accepted.values()):
                for name in undeclared - accepted.keys():
                    raise unknown(f"{step.name} parameter", name, accepted)

    def recipe(self, text: str) -> Recipe:
        """Read a recipe from its notation, and check that its parts fit together."""
        return parse_recipe(text, self)
