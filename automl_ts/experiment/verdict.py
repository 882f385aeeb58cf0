"""Whether components help, from the runs of a study's arms that `judge` them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields
from os import PathLike

import numpy as np
import pandas as pd
from scipy import stats

from automl_ts.experiment import ranks
from automl_ts.experiment.ablation import Ablation

LEAST_DATASETS = 6
"""On fewer, even a gain on every one cannot reach p < 0.05."""


@dataclass(frozen=True)
class DatasetGain:
    """Means over one data set's seeds, with a 95% interval of the gain."""

    dataset: str
    trials: float
    weight: float
    gain: float
    low: float
    high: float

    @classmethod
    def of(cls, dataset: str, runs: Sequence[Ablation]) -> "DatasetGain":
        gains = np.array([run.gain for run in runs])
        # Seeds share test cases, so more of them do not shrink the error that those cause.
        error = float(np.mean([run.gain_error for run in runs]))
        margin = 1.96 * math.hypot(error, stats.sem(gains) if len(runs) > 1 else 0)
        trials, weight = np.mean([(run.judged_trials, run.judged_weight) for run in runs], axis=0)
        gain = float(gains.mean())
        return cls(dataset, float(trials), float(weight), gain, gain - margin, gain + margin)


@dataclass(frozen=True)
class Verdict:
    """What the components that one arm `judged` did on each data set, and over all of them."""

    arm: str
    judged: str
    datasets: tuple[DatasetGain, ...]

    @property
    def gain(self) -> float:
        return float(np.mean([each.gain for each in self.datasets]))

    @property
    def p_value(self) -> float:
        """Of Wilcoxon's test, over the data sets on which they ran."""
        return ranks.wilcoxon(np.round([each.gain for each in self.datasets if each.trials], 12))

    @property
    def conclusion(self) -> str:
        if not self._ran:
            return "never ran"
        if not any(each.weight for each in self.datasets):
            return "never in the model"
        if self._ran < LEAST_DATASETS:
            return "too few data sets"
        if self.p_value >= 0.05:
            return "no clear effect"
        return "helps" if self.gain > 0 else "harms"

    def __str__(self) -> str:
        width = max(len("data set"), *(len(each.dataset) for each in self.datasets))
        lines = [f"{'data set':{width}}  trials  weight    gain  95% interval"]
        lines += [
            f"{d.dataset:{width}}  {d.trials:6.1f}  {d.weight:6.1%}  {100 * d.gain:+6.2f}  "
            f"{100 * d.low:+.2f} to {100 * d.high:+.2f}"
            for d in self.datasets
        ]
        reason = f"Wilcoxon p = {self.p_value:.2g}"
        if self._ran < LEAST_DATASETS:
            reason = f"a conclusion needs {LEAST_DATASETS} data sets on which it ran"
        mean = f"The mean gain is {100 * self.gain:+.2f} points; {reason}."
        return "\n".join([f"{self.judged}, in {self.arm}: {self.conclusion}. {mean}", *lines])

    @property
    def _ran(self) -> int:
        return sum(each.trials > 0 for each in self.datasets)


def verdicts(path: str | PathLike[str]) -> list[Verdict]:
    """One for each arm in a study's results.csv that judges components."""
    rows = pd.read_csv(path, dtype={"arm": str, "dataset": str, "judged": str}, na_filter=False)
    if "judged" not in rows:
        return []
    found = []
    for (arm, judged), of_arm in rows[rows["judged"] != ""].groupby(["arm", "judged"], sort=False):
        datasets = (
            DatasetGain.of(str(name), _ablations(runs))
            for name, runs in of_arm.groupby("dataset", sort=False)
        )
        found.append(Verdict(str(arm), str(judged), tuple(datasets)))
    return found


def _ablations(runs: pd.DataFrame) -> list[Ablation]:
    numbers = runs[[field.name for field in fields(Ablation)]].astype(float)
    return [Ablation(int(trials), *rest) for trials, *rest in numbers.to_numpy().tolist()]
