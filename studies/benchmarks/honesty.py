"""Checks the estimate on labels that mean nothing, where the true accuracy is 0.5.

One design has 40 independent cases. The other has 20 samples of three scans each, in shuffled rows
and with no groups given. Every fit has a number of trials and no budget, so the figures do not
depend on the machine.
"""

from collections.abc import Iterator

import numpy as np
from scipy.ndimage import gaussian_filter1d

from automl_ts import AutoClassifier
from studies.benchmarks.harness import RESULTS, Out, Row, record, run

LENGTH = 50


def measure(samples: int, scans: int, trials: int, seed: int) -> Iterator[Row]:
    """Fit smooth random curves, whose classes alternate from sample to sample."""
    random = np.random.default_rng([seed, scans])
    sample = random.permutation(np.repeat(np.arange(samples), scans))
    curves = gaussian_filter1d(random.normal(size=(samples, LENGTH)), 5, mode="wrap")
    curves = curves / curves.std() + 0.05 * random.normal(size=curves.shape)
    X = curves[sample] + 0.05 * random.normal(size=(len(sample), LENGTH))
    auto = AutoClassifier(trials=trials, random_state=seed, n_jobs=1, in_process=True)
    result = auto.fit(X, sample % 2).result_
    yield {
        "best_validation": max(trial.score or 0 for trial in result.trials),
        "estimate": result.estimate.value,
        "covers_truth": result.estimate.low <= 0.5 <= result.estimate.high,
        "beats_chance": result.estimate.beats_chance,
    }


def main(out: Out = RESULTS, trials: int = 12, seeds: int = 10) -> None:
    keys = [
        {"samples": samples, "scans": scans, "trials": trials, "seed": seed}
        for samples, scans in ((40, 1), (20, 3))
        for seed in range(seeds)
    ]
    rows = record(out / "honesty.csv", measure, keys).drop(columns=["trials", "seed"])
    print(rows.groupby(["samples", "scans"]).agg(["mean", "sem"]).round(3).T)


if __name__ == "__main__":
    run(main)
