"""The components that a run may use, by name."""

import copy
import inspect
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from automl_ts.errors import unknown
from automl_ts.pipeline.recipe import Recipe, Step, parse_recipe
from automl_ts.plugin.spec import Kind, Spec


class Catalog(Mapping[str, Spec]):
    """Specs by name. Unlike a registry, it can be sent to a worker."""

    def __init__(self, specs: Iterable[Spec]) -> None:
        self._specs = {spec.name: spec for spec in specs}

    def __getitem__(self, name: str) -> Spec:
        return self._specs[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._specs)

    def __len__(self) -> int:
        return len(self._specs)

    def find(self, name: str) -> Spec:
        """The spec for a name that a user typed."""
        if name not in self:
            raise unknown("component", name, self)
        return self[name]

    def of_kind(self, kind: Kind) -> list[Spec]:
        return [spec for spec in self.values() if spec.kind == kind]

    def params(self, step: Step) -> dict[str, Any]:
        """The spec's parameters, overlaid with the step's."""
        return {**self.find(step.name).params, **step.params}

    def defaults(self, name: str) -> dict[str, Any]:
        """The plain defaults of a component's constructor. This imports it."""
        accepted = inspect.signature(self[name].load()).parameters.values()
        plain = (int, float, str, tuple, type(None))
        return {p.name: p.default for p in accepted if isinstance(p.default, plain)}

    def build(self, step: Step, *, seed: int | None = None, threads: int | None = None) -> Any:
        """A new estimator. `seed` and `threads` go to its `random_state` and `n_jobs`, if any."""
        self.check(step)
        estimator_class = self[step.name].load()
        accepted = inspect.signature(estimator_class).parameters
        if threads == 1 and "n_jobs" in accepted and accepted["n_jobs"].default is None:
            threads = None  # It means the same, and some estimators warn of any other value.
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
