"""Works out, from the recipes that failed, which components to give up on."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from automl_ts.recipe import Recipe


@dataclass(frozen=True)
class Fault:
    """A recipe's failure, which counts for `strikes` against those to blame."""

    recipe: Recipe
    error: str
    strikes: int = 1

    def suspects(self, cleared: set[str]) -> set[str]:
        """The component that the error names, or after a crash or a hang, all that are not cleared.

        Until some are, that would ban sound ones, and perhaps the only way to a model.
        """
        suspects = self.recipe.names - cleared
        return suspects & {self.error.partition(":")[0]} or (suspects if cleared else set())


@dataclass(frozen=True)
class Culprits:
    """Components that have only ever failed, and often enough to give up on.

    Those that always failed together stay together: each may be sound without the others.
    """

    sets: tuple[set[str], ...] = ()

    @classmethod
    def of(cls, faults: Iterable[Fault], worked: Iterable[Recipe], strikes: int) -> Self:
        cleared = {name for recipe in worked for name in recipe.names}
        against: dict[str, list[set[str]]] = {}
        for fault in faults:
            suspects = fault.suspects(cleared)
            for name in suspects:
                against.setdefault(name, []).extend([suspects] * fault.strikes)
        struck = (found for found in against.values() if len(found) >= strikes)
        return cls(tuple(set.intersection(*found) for found in struck))

    def are_in(self, recipe: Recipe) -> bool:
        return any(names <= recipe.names for names in self.sets)
