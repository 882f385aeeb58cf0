"""Prints each arm's test RMSE divided by a baseline's, so that below 1 is better.

The baselines are in regression/INDEX.csv inside `--data`. Its column `rmse_pls` holds a tuned PLS
for spectra, and `rmse_drcif` the published DrCIF for other series.
"""

from pathlib import Path

import pandas as pd
from scipy.stats import gmean

from studies.benchmarks.harness import argument_parser


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("results", type=Path, nargs="+", help="a benchmark's results.csv")
    options = parser.parse_args()
    index = pd.read_csv(options.data / "regression" / "INDEX.csv", index_col="name")
    runs = pd.concat(map(pd.read_csv, options.results), ignore_index=True)
    runs["ratio"] = runs["rmse"] / runs["dataset"].map(
        index["rmse_pls"].fillna(index["rmse_drcif"])
    )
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
    main()
