"""What the held-out predictions of a number show, in the target's units."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from automl_ts.arrays import Floats, Ints
from automl_ts.plugin import Spec
from automl_ts.run.held_out import decided
from automl_ts.run.result import Result
from automl_ts.validation import Scores

# Iglewicz and Hoaglin's limit for a residual over its robust spread.
_SUSPECT_SPREADS = 3.5
_MEDIAN_SIZE = 0.6745  # of a standard normal residual


@dataclass(frozen=True)
class Outlier:
    """A case whose reference value the model doubts. `number` counts the cases from 1.

    Attributes:
        spreads: the residual's size, in robust standard deviations.
    """

    number: int
    case: str
    measured: float
    predicted: float
    spreads: float


@dataclass(frozen=True, eq=False)
class Residuals:
    """The members' out-of-fold predictions, blended. They chose them, so are optimistic."""

    ids: list[str]
    rows: Ints
    measured: Floats
    predicted: Floats
    scores: Scores

    @classmethod
    def of(cls, result: Result) -> Self | None:
        """None if the members were not validated."""
        if (outputs := decided(result)) is None:
            return None
        data, rows, task = result.problem.data, result.problem.splits.scored, result.model.task
        measured = np.asarray(data.labels)[rows]
        scores = task.scores(outputs, measured)
        return cls(data.ids[rows].tolist(), rows, measured, task.predictions(outputs), scores)

    @property
    def errors(self) -> Floats:
        """Predicted less measured."""
        return self.predicted - self.measured

    def outliers(self, most: int) -> list[Outlier]:
        """The cases most likely to have a wrong reference value, the most doubted first."""
        sizes = np.abs(self.errors)
        spreads = sizes / (np.median(sizes) / _MEDIAN_SIZE or np.inf)
        return [
            Outlier(self.rows[i] + 1, self.ids[i], self.measured[i], self.predicted[i], spreads[i])
            for i in np.argsort(-spreads, kind="stable")[:most]
            if spreads[i] > _SUSPECT_SPREADS
        ]


def standard_methods(result: Result, catalog: Mapping[str, Spec]) -> dict[str, Scores]:
    """The held-out scores of the field's standard method: plain, and at its best in this run."""
    problem, found = result.problem, {}
    measured = np.asarray(problem.data.labels)[problem.splits.scored]
    for spec in (spec for spec in catalog.values() if spec.standard):
        trials = [t for t in result.trials if t.is_selectable and t.recipe.head.name == spec.name]
        # An extractor and the head, with nothing else.
        plain = next((t for t in trials if len(list(t.recipe.steps())) == 2), None)
        best = min(trials, key=lambda trial: trial.rank, default=None)
        named = {
            f"Plain {spec.standard}": plain,
            f"{spec.standard} with its best pretreatment": None if best is plain else best,
        }
        for name, trial in named.items():
            if trial:
                found[name] = problem.task.scores(np.asarray(trial.outputs), measured)
    return found
