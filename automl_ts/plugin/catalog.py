"""The components that a run may use, and the steps that name them in a recipe."""

import copy
import inspect
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from automl_ts.errors import UserError, unknown
from automl_ts.plugin.spec import Kind, Spec, stands_for_object


@dataclass(frozen=True)
class Step:
    """The name of a component, with the parameters that differ from its spec's."""

    name: str
    params: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        # JSON and TOML turn tuples into lists; one spelling keeps equal steps equal.
        params = {k: tuple(v) if isinstance(v, list) else v for k, v in sorted(self.params.items())}
        object.__setattr__(self, "params", params)

    @cached_property
    def _text(self) -> str:
        arguments = ", ".join(f"{name}={value!r}" for name, value in self.params.items())
        return f"{self.name}({arguments})" if arguments else self.name

    def __str__(self) -> str:
        return self._text

    def __hash__(self) -> int:
        return hash(self._text)

    def having(self, **params: Any) -> "Step":
        """Return a copy of the step in which these parameters are set."""
        return Step(self.name, {**self.params, **params})


class Catalog(dict[str, Spec]):
    """A mapping from names to specs. Unlike a registry, it can be sent to a worker."""

    def __init__(self, specs: Iterable[Spec]) -> None:
        super().__init__((spec.name, spec) for spec in specs)

    def find(self, name: str) -> Spec:
        """Return the spec for a name that a user typed, or raise a `UserError` with a hint.

        The name of one of scikit-learn's own estimators, such as "PCA", adds that estimator.
        """
        if name not in self and not self.add(name):
            raise unknown("component", name, self)
        return self[name]

    def add(self, name: str) -> bool:
        """Add scikit-learn's own estimator of this name, and return whether there is one."""
        if not name[:1].isupper():
            return False
        from automl_ts.plugin.adapters import stock_spec  # It imports scikit-learn.

        if spec := stock_spec(name):
            self[name] = spec
        return spec is not None

    def of_kind(self, kind: Kind) -> list[Spec]:
        """Return the specs of one kind, in the order in which the plugins gave them."""
        return [spec for spec in self.values() if spec.kind == kind]

    def params(self, step: Step) -> dict[str, Any]:
        """Return a step's parameters, with its spec's defaults for those that it leaves out."""
        spec = self.find(step.name)
        return {**spec.params, **spec.spelt_params, **step.params}

    def missing_objects(self, step: Step) -> list[str]:
        """Return the parameters for which a step names an object that its component lacks."""
        own = self.find(step.name).spelt_params
        return [k for k, v in step.params.items() if stands_for_object(v) and v != own.get(k)]

    def defaults(self, name: str) -> dict[str, Any]:
        """Return the plain defaults of a component's constructor. This imports the component."""
        accepted = inspect.signature(self[name].load()).parameters.values()
        plain = (int, float, str, tuple, type(None))
        return {p.name: p.default for p in accepted if isinstance(p.default, plain)}

    def build(self, step: Step, *, seed: int | None = None, threads: int | None = None) -> Any:
        """Return a new estimator, with `seed` as its `random_state` and `threads` as `n_jobs`."""
        self.check(step)
        spec = self[step.name]
        estimator_class = spec.load()
        accepted = inspect.signature(estimator_class).parameters
        if threads == 1 and "n_jobs" in accepted and accepted["n_jobs"].default is None:
            threads = None  # This also means one core, and some estimators warn about n_jobs.
        offered = {"random_state": seed, "n_jobs": threads}
        offered = {k: v for k, v in offered.items() if k in accepted and v is not None}
        given = {k: v for k, v in step.params.items() if not stands_for_object(v)}
        # A copy, since a parameter may be an estimator that is fitted in place.
        return estimator_class(**copy.deepcopy({**offered, **spec.params, **given}))

    def check(self, step: Step) -> None:
        """Raise a `UserError` for a parameter or an object that the component does not have."""
        for name in self.missing_objects(step):
            raise UserError(
                f"The recipe's {step.name} has {name}={step.params[name]}, which text cannot hold. "
                f"Pass the estimator with that {name} in plugins=[...]."
            )
        spec = self.find(step.name)
        if undeclared := step.params.keys() - spec.params.keys() - spec.space.keys():
            accepted = inspect.signature(spec.load()).parameters
            if not any(p.kind is p.VAR_KEYWORD for p in accepted.values()):
                for name in undeclared - accepted.keys():
                    raise unknown(f"{step.name} parameter", name, accepted)
