"""Check "what matters" and the verdict on a plugin against known truths, in ten runs each.

what-matters   a search tunes a ridge after an extractor with one parameter that matters, one idle
noise-plugin   an extractor of pure noise, alone and joined to real ones, is judged on UCR sets
"""

import argparse
import zlib
from pathlib import Path

import numpy as np
from scipy.special import ndtr

from automl_ts import AutoClassifier
from automl_ts.arrays import Floats
from automl_ts.experiment.ablation import ablate
from automl_ts.experiment.study_file import read_study
from automl_ts.experiment.verdict import DatasetGain, Verdict
from automl_ts.plugin import Float, Spec
from automl_ts.plugin.bases import SeriesTransformer
from automl_ts.plugin.registry import Registry
from automl_ts.report import what_matters
from automl_ts.run.launch import fit
from automl_ts.run.settings import Scope, Settings
from studies.resampling import resplit

RUNS, TRIALS = 10, 40
SETS = list(read_study(Path(__file__).parents[1] / "papers-search.toml").datasets)
REAL = ["flatten", "quantiles", "rocket(features=1000)"]


def noise_for(X: Floats, width: int) -> Floats:
    """Seeded by each case's own bytes, so that it does not depend on the batch."""
    seeds = (zlib.crc32(case.tobytes()) for case in X)
    return np.array([np.random.default_rng(seed).normal(size=width) for seed in seeds])


class Noise(SeriesTransformer):
    def apply(self, X: Floats) -> Floats:
        return noise_for(X, 50)


class Planted(SeriesTransformer):
    """The series itself, or for a share of the cases, `noise`. That matters on any data."""

    def __init__(self, noise: float = 0.5, idle: float = 0.5) -> None:
        self.noise = noise
        self.idle = idle

    def apply(self, X: Floats) -> Floats:
        noise = noise_for(X, X[0].size + 1)
        return np.where(ndtr(noise[:, :1]) < self.noise, noise[:, 1:], X.reshape(len(X), -1))


NOISE = Spec("noise", "extractor", "Pure noise", Noise, shareable=True)
PLANTED = Spec(
    "planted",
    "extractor",
    "The series, or noise",
    Planted,
    space={"noise": Float(0, 1), "idle": Float(0, 1)},
    shareable=True,
)


def orders_rightly(ucr: Path, run: int) -> bool:
    train, _ = resplit(ucr / SETS[run], run, most_test_cases=10, most_cases=60)
    only = ["identity", "planted", "anova", "ridge"]
    auto = AutoClassifier(trials=TRIALS, only=only, plugins=[PLANTED], random_state=run)
    effects = what_matters(auto.set_params(n_jobs=1, in_process=True).fit(train))
    planted = [effect for effect in effects if effect.parameter.startswith("planted.")]
    print(SETS[run], *(f"{effect.parameter}: {effect.verdict}" for effect in planted), sep="; ")
    return planted[0].parameter == "planted.noise"


def credits_noise(ucr: Path, run: int) -> bool:
    branches = ["noise", *REAL, *(f"{name} + noise" for name in REAL)]
    scope = Scope(start=tuple(f"{each} → ridge" for each in branches), portfolio=False)
    settings = Settings(trials=len(branches), scope=scope, seed=run, jobs=1, in_process=True)
    registry, gains = Registry([NOISE]), []
    for name in SETS:
        train, test = resplit(ucr / name, run, most_test_cases=200, most_cases=60)
        result = fit(train, settings, plugins=registry)
        gains.append(DatasetGain.of(name, [ablate(result, ["noise"], test, registry.catalog)]))
    verdict = Verdict(f"run {run}", "noise", tuple(gains))
    weight = np.mean([each.weight for each in gains])
    print(str(verdict).partition("\n")[0], f"Its mean weight is {weight:.0%}.", flush=True)
    return verdict.conclusion == "helps"


def main() -> None:
    checks = {"what-matters": orders_rightly, "noise-plugin": credits_noise}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("check", choices=checks)
    parser.add_argument("--data", type=Path, required=True, help="holds ucr/")
    options = parser.parse_args()
    check = checks[options.check]
    count = sum(check(options.data / "ucr", run) for run in range(RUNS))
    print(f"{check.__name__.replace('_', ' ')}: {count} of {RUNS}")


if __name__ == "__main__":
    main()
