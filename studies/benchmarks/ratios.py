"""Prints each arm's test RMSE divided by a baseline's, so that below 1 is better.

RESULTS are benchmarks' results.csv files. The baselines are in regression/INDEX.csv inside
`--data`. Its column `rmse_pls` holds a tuned PLS for spectra, and `rmse_drcif` the published DrCIF
for other series.
"""

from pathlib import Path

import pandas as pd
from scipy.stats import gmean

from studies.benchmarks.harness import DATA, Data, run


def main(results: list[Path], data: Data = DATA) -> None:
    index = pd.read_csv(data / "regression" / "INDEX.csv", index_col="name")
    baselines = index["rmse_pls"].fillna(index["rmse_drcif"])
    runs = pd.concat(map(pd.read_csv, results), ignore_index=True)
    runs["ratio"] = runs["rmse"] / runs["dataset"].map(baselines)
    print(runs.pivot_table("ratio", ["study", "dataset"], "arm").round(3).to_string())
    summary = runs.groupby(["study", "arm"])["ratio"].agg(
        geometric_mean=gmean,  # It is NaN if a run failed.
        median="median",
        worst="max",
        wins=lambda ratios: (ratios < 1).sum(),
        runs="size",
    )
    print(summary.round(3).to_string())


if __name__ == "__main__":
    run(main)
