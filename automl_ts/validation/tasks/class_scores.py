"""Recall and precision, class by class."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from automl_ts.arrays import Array, Floats, Ints

PerClass: TypeAlias = Mapping[str, Mapping[str, Any]]
"""By class: "cases", "recall", "precision" and "f1". A share of no cases is None."""

_MOST_ROWS = 12


def confusion_of(y: Ints, predicted: Ints, classes: int, counts: Floats | None = None) -> Array:
    """Counts by (true class, predicted class)."""
    return np.bincount(y * classes + predicted, counts, classes**2).reshape(classes, classes)


def per_class(confusion: Array, names: Sequence[str]) -> PerClass:
    totals = (confusion.diagonal().tolist(), confusion.sum(1).tolist(), confusion.sum(0).tolist())
    return {
        name: {
            "cases": round(cases),
            "recall": right / cases if cases else None,
            "precision": right / named if named else None,
            "f1": 2 * right / (cases + named) if cases + named else None,
        }
        for name, right, cases, named in zip(names, *totals, strict=True)
    }


def class_table(scores: PerClass, unit: str = "case") -> list[str]:
    """Lines for a terminal. Of many classes, it shows those with the lowest recall."""
    names = [name for name, own in scores.items() if own["f1"] is not None]
    hidden = len(names) - _MOST_ROWS
    if hidden > 0:
        names = sorted(names, key=lambda name: (not scores[name]["cases"], scores[name]["recall"]))

    def line(name: str) -> str:
        own = scores[name]
        shares = ("–" if own[key] is None else f"{own[key]:.3f}" for key in ("recall", "precision"))
        return "{:>6} {:>10} {:>10,}  {}".format(*shares, own["cases"], name)

    header = f"Recall  Precision {unit.capitalize() + 's':>10}  Class"
    more = [f"These have the lowest recall of {len(names)} classes."] if hidden > 0 else []
    return [header, *map(line, names[:_MOST_ROWS]), *more] if names else []
