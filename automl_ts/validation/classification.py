"""The task of predicting a class. The outputs are one probability per class."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np

from automl_ts.arrays import Array, Floats, Ints, Mask
from automl_ts.errors import UserError, notify
from automl_ts.plugin.context import FitContext
from automl_ts.plugin.protocols import GramClassifier
from automl_ts.plugin.spec import TaskName
from automl_ts.validation.class_metrics import (
    Accuracy,
    AveragePrecision,
    BalancedAccuracy,
    LogLoss,
    MacroF1,
    RocAuc,
)
from automl_ts.validation.metric import Metric
from automl_ts.validation.task import Scores, Task

PerClass: TypeAlias = Mapping[str, Mapping[str, Any]]
"""Each class's "cases", "recall", "precision" and "f1". A figure is None if it is undefined."""

_MOST_ROWS = 12


def confusion_of(y: Ints, predicted: Ints, classes: int, counts: Floats | None = None) -> Array:
    """Return the confusion matrix, with true classes as rows and predicted ones as columns."""
    return np.bincount(y * classes + predicted, counts, classes**2).reshape(classes, classes)


def per_class(confusion: Array, names: Sequence[str]) -> PerClass:
    """Return each class's figures, from a confusion matrix."""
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
    """Return a table's lines for a terminal. A long table shows only the lowest recalls."""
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


@dataclass(frozen=True)
class ClassificationScores(Scores):
    """How well a classifier did on labelled cases.

    Attributes:
        accuracy, balanced_accuracy, log_loss, f1_macro: as scikit-learn defines them.
        per_class: each class's cases, recall, precision and F1.
        confusion: counts, with a row for each true class and a column for each predicted one, both
            in the order of `per_class`.
    """

    accuracy: float
    balanced_accuracy: float
    log_loss: float
    f1_macro: float | None = None
    per_class: PerClass | None = None
    confusion: list[list[int]] | None = None

    def details(self) -> list[str]:
        return [*class_table(self.per_class or {}, self.unit), *super().details()]

    def figures(self) -> dict[str, float]:
        return {
            **(self.own_metric or {}),
            "accuracy": self.accuracy,
            "balanced accuracy": self.balanced_accuracy,
            "log loss": self.log_loss,
        }

    def __str__(self) -> str:
        figures = (f"{name} {value:.4f}" for name, value in self.figures().items())
        return f"{', '.join(figures)}, on {self.cases} {self.unit}s."


@dataclass(frozen=True, eq=False)
class Classification(Task):
    """Predicts a class. A case's `y` is the position of its label in `classes`."""

    name: ClassVar[TaskName] = "classification"
    has_classes = True
    gram_protocol: ClassVar[type] = GramClassifier
    metrics: ClassVar[tuple[Metric, ...]] = (
        Accuracy(),
        BalancedAccuracy(),
        MacroF1(),
        RocAuc(),
        AveragePrecision(),
        LogLoss(),
    )
    scores_type: ClassVar[type[Scores]] = ClassificationScores
    category_labels = "class", "classes"

    classes: Array

    @classmethod
    def of(cls, labels: Array) -> Self:
        return cls(np.unique(labels))

    @property
    def width(self) -> int:
        return len(self.classes)

    def identity(self) -> object:
        return self.classes.tolist()

    def encode(self, labels: Array) -> Ints:
        return np.searchsorted(self.classes, labels)

    def strata(self, y: Array, groups: Ints | None = None) -> Ints:
        return y

    def categories(self, y: Array) -> tuple[Ints, list[str]]:
        return y, [str(name) for name in self.classes]

    def targets(self, y: Array) -> Floats:
        return np.asarray(y[:, None] == np.arange(self.width), dtype=float)

    def additive(self, outputs: Floats) -> Floats:
        """Return centred log probabilities, which do not level off as probabilities do."""
        logs = np.log(outputs.clip(1e-12))
        return np.asarray(logs - logs.mean(axis=1, keepdims=True))

    def outputs(self, head: Any, X: Floats) -> Floats:
        return self._over_all_classes(head.predict_proba(X), head.classes_)

    def outputs_from_gram(
        self, head: Any, gram: Floats, y: Array, held_out: int, context: FitContext
    ) -> Floats:
        probabilities = head.predict_proba_from_gram(gram, y, held_out, context)
        return self._over_all_classes(probabilities, np.unique(y))

    def predictions(self, outputs: Floats) -> Array:
        return np.asarray(self.classes[outputs.argmax(axis=1)])

    def columns(self, outputs: Floats) -> dict[str, list[Any]]:
        by_class = zip(self.classes.tolist(), outputs.T, strict=True)
        probabilities = {f"p_{name}": [float(f"{p:.8g}") for p in ps] for name, ps in by_class}
        return {"prediction": self.predictions(outputs).tolist()} | probabilities

    def agrees(self, outputs: Floats, pooled: Floats) -> Mask:
        return np.asarray(outputs.argmax(axis=1) == pooled.argmax(axis=1))

    def scores(self, outputs: Floats, labels: Array) -> ClassificationScores:
        """Score the outputs. A case of a class that training lacked counts as wrong."""
        y, unseen = self._codes(labels)
        outputs = np.pad(outputs, ((0, 0), (0, len(unseen))))
        metrics = (Accuracy(), BalancedAccuracy(), LogLoss(), MacroF1())
        scores: dict[str, Any] = {m.name: m.score(outputs, y, np.ones(len(y))) for m in metrics}
        names = [*self.class_names, *unseen]
        confusion = confusion_of(y, outputs.argmax(axis=1), len(names))
        scores |= {"per_class": per_class(confusion, names), "confusion": confusion.tolist()}
        return ClassificationScores(cases=len(y), **scores)

    def _over_all_classes(self, probabilities: Floats, seen: Ints) -> Floats:
        """Check a head's probabilities, and add zeros for the classes that it has not `seen`."""
        given = np.asarray(probabilities, dtype=np.float64)
        if given.shape[1:] != (len(seen),):
            raise ValueError(f"It gave the shape {given.shape} for {len(seen)} classes.")
        if not (np.all(given >= 0) and np.allclose(given.sum(axis=1), 1, atol=1e-3)):
            raise ValueError("It gave probabilities that are NaN or negative, or do not sum to 1.")
        full = np.zeros((len(given), self.width))
        full[:, seen] = given / given.sum(axis=1, keepdims=True)
        return full

    def _codes(self, labels: Array) -> tuple[Ints, list[str]]:
        """Return each label's code, and the labels that training lacked, whose codes come last."""
        # A file's labels are text, even if the model was fitted on numbers in Python.
        codes: dict[object, int] = {}
        for code, label in enumerate(self.classes.tolist()):
            whole = str(label).removesuffix(".0") if isinstance(label, float) else label
            codes |= {label: code, str(label): code, whole: code}
        given = [label if label in codes else str(label) for label in labels.tolist()]
        unseen = sorted(set(given) - codes.keys())
        if len(unseen) == len(set(given)):
            raise UserError(
                f"None of these labels ({', '.join(unseen[:5])}) is one of the model's classes "
                f"({', '.join(map(str, self.classes[:5]))})."
            )
        if unseen:
            notify(f"The model never saw these classes: {', '.join(unseen)}.")
        codes |= {label: self.width + i for i, label in enumerate(unseen)}
        return np.array([codes[label] for label in given]), unseen
