"""Prints each arm's test RMSE over the baseline's: a tuned PLS for spectra, DrCIF for series."""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd


def read_index(data: Path) -> pd.DataFrame:
    index = pd.read_csv(data / "regression" / "INDEX.csv", index_col="name")
    return index.assign(baseline=index["rmse_pls"].fillna(index["rmse_drcif"]))


def summary(ratios: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    table = ratios.groupby(by, sort=False)["ratio"].agg(
        geometric_mean=lambda ratio: np.exp(np.log(ratio).mean()),
        median="median",
        worst="max",
        wins=lambda ratio: (ratio < 1).sum(),
        runs="count",
    )
    return table.sort_index(level=0, sort_remaining=False).round(3)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, nargs="+", help="a study's results.csv")
    parser.add_argument("--data", type=Path, required=True)
    arguments = parser.parse_args()
    runs = pd.concat(map(pd.read_csv, arguments.results))
    for run in runs[runs["status"] != "complete"].itertuples():
        print(f"Left out: {run.arm} on {run.dataset} ({run.status}).")
    runs = runs[runs["status"] == "complete"].join(read_index(arguments.data), on="dataset")
    runs["ratio"] = runs["rmse"] / runs["baseline"]
    print(runs.pivot_table("ratio", ["kind", "dataset"], "arm").round(3).to_string())
    print(summary(runs, ["kind", "arm"]).to_string())


if __name__ == "__main__":
    main()
