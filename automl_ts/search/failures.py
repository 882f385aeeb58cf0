"""Works out, from the recipes that failed, which components to give up on."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from automl_ts.pipeline.recipe import Recipe


@dataclass(frozen=True)
class Failure:
    """A trial or refit that went wrong.

    Attributes:
        culprit: the component that raised; None after a crash or a hang.
        strikes: how much it counts against those to blame.
    """

    recipe: Recipe
    error: str
    culprit: str | None = None
    strikes: int = 1

    def suspects(self, cleared: set[str]) -> set[str]:
        """The culprit, or else all of the components that are not cleared.

        Until some are, that would ban sound ones, and perhaps the only way to a model.
        """
        suspects = self.recipe.names - cleared
        return {name for name in suspects if name == self.culprit} or (
            suspects if cleared else set()
        )


@dataclass(frozen=True)
class Culprits:
    """Components that have only ever failed, and often enough to give up on.

    Those that always failed together stay together: each may be sound without the others.
    """

    sets: tuple[set[str], ...] = ()

    @classmethod
    def of(cls, failures: Iterable[Failure], worked: Iterable[Recipe], strikes: int) -> Self:
        cleared = {name for recipe in worked for name in recipe.names}
        against: dict[str, list[set[str]]] = {}
        for failure in failures:
            suspects = failure.suspects(cleared)
            for name in suspects:
                against.setdefault(name, []).extend([suspects] * failure.strikes)
        struck = (found for found in against.values() if len(found) >= strikes)
        return cls(tuple(set.intersection(*found) for found in struck))

    def are_in(self, recipe: Recipe) -> bool:
        return any(names <= recipe.names for names in self.sets)
