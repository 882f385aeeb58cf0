"""What a model's answers for held-out cases show, as tables and charts.

Those answers also chose the model's members, so they are a little optimistic.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any, ClassVar, Self, TypeAlias, cast

import numpy as np
from scipy.special import ndtri
from sklearn.metrics import auc, roc_curve

from automl_ts.arrays import Array, Floats, Ints
from automl_ts.data.wording import shortened
from automl_ts.plugin import Spec
from automl_ts.report.chart import GREY, PALETTE, Chart, Line, NothingToPlot, cases_and_outliers
from automl_ts.report.signals import colours
from automl_ts.report.wording import target_label, time_unit
from automl_ts.run.result import Result, held_out_outputs
from automl_ts.validation import Regression, Scores
from automl_ts.validation.classification import PerClass, confusion_of, per_class
from automl_ts.validation.metric import significant

Table: TypeAlias = list[dict[str, Any]]

_MOST_SUSPECTS, _MOST_TIMELINES, _MOST_WINDOWS = 8, 4, 250
# In units of the windows' usual spacing: a longer gap breaks a timeline's line, or ends it.
_LINE_GAP, _CHART_GAP = 2.5, 60


class HeldOut(ABC):
    """A model's `outputs` for the held-out cases of its run. Each task has a subclass.

    Attributes:
        template: the section of the page that shows them.
        rows: the cases' rows in the run's data.
        y: their encoded targets, such as classes counted from 0.
        truth, predictions: their labels and the model's answers, in the user's terms.
    """

    template: ClassVar[str]

    def __init__(self, result: Result, outputs: Floats) -> None:
        self.result, self.outputs = result, outputs
        self.rows = result.problem.splits.scored
        self.y = result.problem.y[self.rows]
        self.truth = np.asarray(result.problem.data.labels)[self.rows]
        self.predictions = result.model.task.predictions(outputs)

    @classmethod
    def of(cls, result: Result) -> Self:
        """Return a run's held-out answers, or raise `NothingToPlot` if it has none of this type."""
        if (outputs := held_out_outputs(result)) is None:
            raise NothingToPlot("No case could be held out, so there is nothing to plot.")
        has_classes = result.problem.task.has_classes
        held_out = (HeldOutClasses if has_classes else HeldOutNumbers)(result, outputs)
        if not isinstance(held_out, cls):
            target, plot = ("class", "confusion") if has_classes else ("number", "residuals")
            raise NothingToPlot(f"This plot does not suit a model of a {target}. Plot its {plot}.")
        return held_out

    @abstractmethod
    def suspects(self) -> Table:
        """List the cases whose labels are most likely to be wrong, the most doubtful first."""

    @abstractmethod
    def scores(self) -> dict[str, Table]:
        """Return the tables of scores that an export holds, by name."""

    def predictions_table(self) -> Table:
        """Return a row for each case, or for each window of a log."""
        problem, rows = self.result.problem, self.rows
        # Replicates share an id, but not a number.
        number = {"rows": problem.weights[rows]} if self.result.log else {"case": rows + 1}
        group = {} if problem.data.groups is None else {"group": problem.data.groups[rows]}
        given = {"id": problem.data.ids[rows], **number, **group, "truth": self.truth}
        columns = {name: values.tolist() for name, values in given.items()}
        columns |= self.result.model.task.columns(self.outputs)
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]

    def _listed(self, places: Ints, **columns: Array) -> Table:
        """Return a row for the cases at these places. Replicates that share an id are numbered."""
        ids = self.result.problem.data.ids
        columns |= {"case": ids[self.rows], "truth": self.truth, "prediction": self.predictions}
        return [
            {name: own[place] for name, own in columns.items()}
            | {
                "replicate": np.sum(ids[: row + 1] == ids[row])
                if np.sum(ids == ids[row]) > 1
                else 0
            }
            for place, row in zip(places, self.rows[places], strict=True)
        ]


class HeldOutClasses(HeldOut):
    """Held-out probabilities of classes."""

    template = "classes.html"

    @cached_property
    def confusion(self) -> Ints:
        """Counts by (true class, predicted class). For a log they count rows."""
        if self.result.row_confusion:
            return np.array(self.result.row_confusion)
        weights, classes = self.result.problem.weights[self.rows], self.outputs.shape[1]
        return np.rint(confusion_of(self.y, self.outputs.argmax(1), classes, weights)).astype(int)

    def class_scores(self) -> PerClass:
        """Return the precision, recall and F1 of each class that has a held-out case."""
        scores = per_class(self.confusion, self.result.problem.task.class_names)
        return {name: own for name, own in scores.items() if own["cases"]}

    def commonest_errors(self, most: int) -> list[tuple[int, int]]:
        """Return the (true, predicted) pairs of classes that are confused most often."""
        errors = self.confusion - np.diag(self.confusion.diagonal())
        return sorted(zip(*errors.nonzero(), strict=True), key=lambda pair: -errors[pair])[:most]

    def suspects(self) -> Table:
        own, best = self.outputs[np.arange(len(self.y)), self.y], self.outputs.max(axis=1)
        order = np.argsort(own - best, kind="stable")
        return self._listed(
            order[best[order] >= 2 * own[order]][:_MOST_SUSPECTS], own=own, best=best
        )

    def scores(self) -> dict[str, Table]:
        curves, names = self._roc_curves(), self.result.problem.task.class_names
        columns = [f"predicted_{name}" for name in names]
        return {
            "scores": [
                {
                    "class": name,
                    **own,
                    "roc_auc": auc(*curves[name][:2]) if name in curves else None,
                }
                for name, own in self.class_scores().items()
            ],
            "confusion": [
                {"truth": name, **dict(zip(columns, counts, strict=True))}
                for name, counts in zip(names, self.confusion.tolist(), strict=True)
            ],
            "roc": [
                {"class": name, "threshold": at, "false_positive_rate": x, "true_positive_rate": y}
                for name, curve in curves.items()
                for x, y, at in curve.T.tolist()
            ],
        }

    def roc(self) -> Chart:
        """Chart each of the largest classes against the rest."""
        curves, names = self._roc_curves(), self.result.problem.task.class_names
        lines = [Line(np.arange(2.0), np.arange(2.0), GREY, "chance", "dashed")]
        # Of two classes only the second is drawn, since the first is its mirror image.
        for code, colour in [*colours(self.result).items()][len(names) == 2 :]:
            if (curve := curves.get(names[code])) is not None:
                label = f"{shortened(names[code], 18)} (AUC {auc(*curve[:2]):.3f})"
                lines.append(Line(curve[0], curve[1], colour, label))
        return Chart("ROC, held out", "false positive rate", "true positive rate", lines)

    def calibration(self) -> Chart:
        """Chart the share of right answers against their probability, in equally full bins."""
        confidence, right = self.outputs.max(axis=1), self.outputs.argmax(axis=1) == self.y
        count = int(np.clip(len(right) // 30, 1, 10))
        edges = np.quantile(confidence, np.arange(1, count) / count)
        # By value, not by place: equal confidences must not be told apart by the cases' order.
        bins = np.unique(np.searchsorted(edges, confidence), return_inverse=True)[1]
        x, y = (np.bincount(bins, values) / np.bincount(bins) for values in (confidence, right))
        ends = np.array([min(x.min(), y.min(), 0.5), 1.0])
        lines = [
            Line(ends, ends, GREY, "perfect", "dashed"),
            Line(x, y, PALETTE[0]),
            Line(x, y, PALETTE[0], "this model", "dots"),
        ]
        labels = "probability given to the answer", "share that was right"
        return Chart("Calibration, held out", *labels, lines)

    def _roc_curves(self) -> dict[str, Floats]:
        """Return each class's false and true positive rates, and their thresholds."""
        weights = self.result.problem.weights[self.rows]
        return {
            name: np.array(roc_curve(self.y == code, self.outputs[:, code], sample_weight=weights))
            for code, name in enumerate(self.result.problem.task.class_names)
            if 0 < np.mean(self.y == code) < 1
        }


class HeldOutNumbers(HeldOut):
    """Held-out predictions of a number."""

    template = "numbers.html"

    @cached_property
    def figures(self) -> Scores:
        """The RMSE, the bias and the other figures of a calibration."""
        return self.result.model.task.scores(self.outputs, self.truth)

    def suspects(self) -> Table:
        places, sizes = _outliers(self.result, self.truth, self.predictions)
        return self._listed(places, deviations=sizes)

    def scores(self) -> dict[str, Table]:
        return {"scores": [self.figures.to_json()]}

    def charts(self) -> list[Chart]:
        """Chart the predictions, and then their residuals, against the measured values."""
        ids = self.result.problem.data.ids[self.rows]
        return _against_measured(
            self.result, "Held out", self.figures, ids, self.truth, self.predictions
        )

    def standard_methods(self, catalog: Mapping[str, Spec]) -> Iterator[tuple[str, Scores]]:
        """Yield the held-out scores of the field's standard method: plain, and at its best."""
        trials, task = [t for t in self.result.trials if t.is_selectable], self.result.problem.task
        for spec in (spec for spec in catalog.values() if spec.standard):
            own = [trial for trial in trials if trial.recipe.head.name == spec.name]
            # A plain recipe is an extractor and the head, with nothing else.
            plain = next((trial for trial in own if len([*trial.recipe.steps()]) == 2), None)
            best = min(own, key=lambda trial: trial.rank, default=None)
            named = {f"Plain {spec.standard}": plain}
            named[f"{spec.standard} with its best pretreatment"] = None if best is plain else best
            yield from (
                (name, task.scores(np.asarray(trial.outputs), self.truth))
                for name, trial in named.items()
                if trial
            )


def charts_of_test_set(result: Result) -> list[Chart]:
    """Chart the test set's predictions, and then their residuals, against the measured values."""
    if not (result.test and result.test_predictions):
        raise NothingToPlot("This run has no test predictions of a number. Fit it with --test.")
    ids, measured, predicted = map(np.array, zip(*result.test_predictions, strict=True))
    return _against_measured(result, "Test set", result.test, ids, measured, predicted)


def learning_curve(result: Result) -> Chart:
    """Chart the held-out score against the number of cases that were trained on."""
    if not (curve := result.learning_curve):
        raise NothingToPlot(
            "No learning curve was measured. Use importance(), or automl-ts report."
        )
    x, y = np.array(curve.cases, dtype=float), np.array(curve.scores)
    lines = [Line(x, y, PALETTE[0]), Line(x, y, PALETTE[0], "the leading member", "dots")]
    x_label = f"training {'windows' if result.log else 'cases'}"
    return Chart("Learning curve", x_label, f"held-out {curve.kind.label}", lines, reach=(0,))


def timelines(result: Result) -> list[Chart]:
    """Chart a log's labels and answers along a few stretches, chosen without regard to errors."""
    if not (log := result.log):
        raise NothingToPlot("This model was not fitted on a log, so there is no timeline to plot.")
    held_out, task, charts = HeldOut.of(result), result.problem.task, []
    places, stretches = np.array([log.places, log.stretches])[:, held_out.rows]
    is_apart = (np.diff(stretches) != 0) | (np.diff(places) > _CHART_GAP * log.spacing)
    whole = np.split(np.arange(len(places)), np.flatnonzero(is_apart) + 1)
    parts = [
        part for rows in whole for part in np.array_split(rows, -(-len(rows) // _MOST_WINDOWS))
    ]
    least = np.median([len(part) for part in parts]) / 2
    parts = [part for part in parts if len(part) >= least]
    for chosen in np.unique(np.linspace(0, len(parts) - 1, _MOST_TIMELINES).round().astype(int)):
        part, names = parts[chosen], np.empty(0)
        heights = np.array([held_out.truth[part], held_out.predictions[part]])
        if task.has_classes:
            names, heights = np.unique(heights, return_inverse=True)
        unit, per_row = time_unit(log, float(np.ptp(places[part])))
        x = (places[part] - places[part[0]]) * per_row
        gaps = np.flatnonzero(np.diff(places[part]) > _LINE_GAP * log.spacing) + 1
        truth = np.insert(x, gaps, x[gaps]), np.insert(heights[0] * 1.0, gaps, np.nan)
        lines = [
            Line(*truth, GREY, "labelled", "thick"),
            Line(x, heights[1] * 1.0, PALETTE[0], "predicted", "dots"),
        ]
        title = f"From {result.problem.data.ids[held_out.rows[part[0]]]}"
        y_label = "" if task.has_classes else shortened(target_label(result), 24)
        charts.append(Chart(title, unit, y_label, lines, y_names=tuple(map(str, names))))
    return charts


def _outliers(result: Result, measured: Floats, predicted: Floats) -> tuple[Ints, Floats]:
    """Return the places of the worst outliers, and every error in robust standard deviations.

    Where the prediction intervals widen, an error must be as much larger to count.
    """
    margins = cast(Regression, result.model.task).margins(predicted)
    errors = np.abs(predicted - measured) / np.where(margins > 0, margins, 1)
    sizes = errors / (np.median(errors) / ndtri(0.75) or np.inf)
    order = np.argsort(-sizes, kind="stable")[:_MOST_SUSPECTS]
    return order[sizes[order] > 3.5], sizes  # This is Iglewicz and Hoaglin's limit.


def _against_measured(
    result: Result, title: str, scores: Scores, ids: Array, measured: Floats, predicted: Floats
) -> list[Chart]:
    """Chart the predictions, and then their residuals, against the measured values."""
    target, ends = shortened(target_label(result), 32), np.array([measured.min(), measured.max()])
    outliers = _outliers(result, measured, predicted)[0]

    def lines(perfect: Floats, y: Floats) -> list[Line]:
        cases = cases_and_outliers(measured, y, ids, outliers, "outlier")
        return [Line(ends, perfect, GREY, "perfect", "dashed"), *cases]

    figures, x_label = scores.figures(), f"measured {target}"
    shown = [f"{name} {significant(figures[name])}" for name in ("RMSE", "R²") if name in figures]
    heading = f"{title}: {', '.join(shown)}, n = {scores.cases:,}"
    residuals = lines(0 * ends, predicted - measured)
    return [
        Chart(heading, x_label, f"predicted {target}", lines(ends, predicted)),
        Chart(f"{title}: residuals", x_label, "predicted minus measured", residuals),
    ]
