"""A recipe is plain data: component names and their parameters. Its head makes the prediction.

prepare → branch + branch + ... → ranker? → head        branch = decomposer... → extractor
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, Self


@dataclass(frozen=True)
class Step:
    """One component, with the parameters that differ from its spec's."""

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
        return Step(self.name, {**self.params, **params})


@dataclass(frozen=True)
class Prepare:
    """How cases with gaps and unequal lengths become one array.

    Attributes:
        length: stretch every case to one length, or pad the short ones.
        normalise: standardise each of the "channels" by its training mean and spread, or each
            series of the "cases" by its own; "none" keeps the zero and only removes the units.
        cases: train on at most this many cases. The scheduler sets it on large data.
        window: of a log's longest window, keep only this many rows in the middle.
        copies: train also on this many warped copies of each training case.
    """

    length: Literal["stretch", "pad"] = "stretch"
    normalise: Literal["channels", "cases", "none"] = "channels"
    cases: int | None = None
    window: int | None = None
    copies: int | None = None

    def __str__(self) -> str:
        default = asdict(Prepare())
        return str(Step("prepare", {k: v for k, v in asdict(self).items() if v != default[k]}))


@dataclass(frozen=True)
class Branch:
    """Decomposers in order, then an extractor. A network's branch has no extractor."""

    decomposers: tuple[Step, ...] = ()
    extractor: Step | None = None

    @property
    def steps(self) -> tuple[Step, ...]:
        return self.decomposers + ((self.extractor,) if self.extractor else ())

    def __str__(self) -> str:
        return " → ".join(map(str, self.steps))


@dataclass(frozen=True)
class Recipe:
    """What Optuna samples, workers receive, the leaderboard prints and the model file stores.

    `str(recipe)` is the notation that `Catalog.recipe` reads back.
    """

    branches: tuple[Branch, ...]
    head: Step
    ranker: Step | None = None
    prepare: Prepare = field(default_factory=Prepare)

    def steps(self) -> Iterator[Step]:
        for branch in self.branches:
            yield from branch.steps
        if self.ranker:
            yield self.ranker
        yield self.head

    @property
    def names(self) -> set[str]:
        return {step.name for step in self.steps()}

    def map_steps(self, change: Callable[[Step], Step]) -> Self:
        """The same shape, with `change` applied to every step."""
        branches = tuple(
            Branch(tuple(map(change, b.decomposers)), b.extractor and change(b.extractor))
            for b in self.branches
        )
        ranker = self.ranker and change(self.ranker)
        return replace(self, branches=branches, ranker=ranker, head=change(self.head))

    def __str__(self) -> str:
        joined = len(self.branches) > 1
        parts = [
            self.prepare if self.prepare != Prepare() else None,
            " + ".join(f"({b})" if joined and b.decomposers else str(b) for b in self.branches),
            self.ranker,
            self.head,
        ]
        return " → ".join(str(part) for part in parts if part)

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        branches = tuple(
            Branch(
                tuple(Step(**step) for step in branch["decomposers"]),
                branch["extractor"] and Step(**branch["extractor"]),
            )
            for branch in data["branches"]
        )
        ranker = data["ranker"] and Step(**data["ranker"])
        head = data.get("head") or data["classifier"]  # Its name in format 1.
        return cls(branches, Step(**head), ranker, Prepare(**data["prepare"]))
