"""Counts the trials of `Objective` and of a plain Optuna objective, in equal processor time.

Both get the same suggestions, components and folds, on one thread. The plain objective calls
`cross_val_score` on a scikit-learn pipeline. A third arm gives `Objective` no cache between trials,
which shows how much of the gain is owed to it.
"""

import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import optuna
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from automl_ts import Dataset, Objective, Space
from studies.benchmarks.harness import DATA, RESULTS, Data, Out, Row, official_split, record, run

FOLDS = StratifiedKFold(5, shuffle=True, random_state=0)
SPACES = {
    # The choices are few, so trials often share their first steps.
    "features": Space(
        decomposer=[None, "difference"],
        extractor=["rocket", "hydra", "quantiles"],
        ranker=[None],
        head=["ridge", "svm"],
        params={"svm.C": optuna.distributions.FloatDistribution(0.3, 300, log=True)},
        tune=False,
    ),
    # Every parameter is searched, so they seldom do.
    "pretreatments": Space(
        decomposer=["chemometric", "dwt", "mcwt"],
        extractor="flatten",
        ranker=[None, "anova"],
        head=["ridge", "svm"],
        params={"prepare.normalise": "channels"},
    ),
}


def plain(data: Dataset, space: Space, trial: optuna.Trial) -> float:
    """Score a suggestion as one would without this package's engine."""
    recipe, X = space.suggest(trial), data.values.astype(np.float32)
    steps = [space.catalog.build(step, seed=0) for step in recipe.steps()]
    steps.insert(len(recipe.branches[0].steps), StandardScaler())
    pipeline = make_pipeline(*steps)
    return -float(
        cross_val_score(pipeline, X, data.labels, cv=FOLDS, scoring="neg_log_loss").mean()
    )


def count_trials(objective: Callable[[optuna.Trial], object], seconds: float) -> int:
    """Return how many trials of one branch end within these seconds of processor time."""
    study = optuna.create_study(
        sampler=optuna.samplers.PartialFixedSampler(
            {"branches": 1}, optuna.samplers.RandomSampler(0)
        ),
        pruner=optuna.pruners.NopPruner(),
    )
    deadline = time.process_time() + seconds
    while time.process_time() < deadline:
        study.optimize(objective, n_trials=1)  # type: ignore[arg-type]
    return len(study.trials)


def measure(folder: Path, set: str, space: str, seconds: float) -> Iterator[Row]:
    """Yield a row for each arm. A first, uncounted round imports and compiles the components."""
    data = official_split(folder / "ucr" / set)[0]
    make = partial(Objective, data, space=SPACES[space], cv=FOLDS, groups="none")
    count_trials(make(), seconds / 2)
    uncached = make()

    def without_cache(trial: optuna.Trial) -> object:
        uncached._fitters.clear()
        return uncached(trial)

    arms = {
        "plain": partial(plain, data, SPACES[space]),
        "Objective": make(),
        "no cache": without_cache,
    }
    for name, objective in arms.items():
        yield {"arm": name, "trials": count_trials(objective, seconds)}  # type: ignore[arg-type]


def main(data: Data = DATA, out: Out = RESULTS, set: str = "OSULeaf", seconds: float = 12) -> None:
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    keys = [{"set": set, "space": space, "seconds": seconds} for space in SPACES]
    with threadpool_limits(1):
        print(record(out / "objective.csv", partial(measure, data), keys))


if __name__ == "__main__":
    run(main)
