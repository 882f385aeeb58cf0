"""Draw the two pictures of docs/evidence.md from studies/benchmarks/results."""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from matplotlib.figure import Figure

from automl_ts.experiment.comparison import compare
from automl_ts.experiment.outputs import STYLE, critical_difference_diagram

ROOT = Path(__file__).parents[2]
RESULTS, IMAGES = ROOT / "studies" / "benchmarks" / "results", ROOT / "docs" / "images"
OURS = {"with the report": "automl-ts fit", "automl-ts 10 s": "automl-ts 10 s"}
PUBLISHED = ["HC2", "MR-Hydra", "RDST", "WEASEL-2", "H-InceptionTime", "MiniROCKET", "QUANT"]


def accuracy_against_time(ours: pd.DataFrame, bar: float) -> Figure:
    runs = pd.concat([ours, pd.read_csv(RESULTS / "peers.csv")])
    means = runs.groupby("arm")[["fit_seconds", "accuracy"]].mean()
    figure = Figure(figsize=(6.4, 3.8), layout="constrained")
    axes = figure.subplots()
    axes.axhline(bar, color="0.5", linestyle="--", linewidth=1)
    axes.annotate(
        "HIVE-COTE 2, published",
        (0.01, bar),
        (0, 4),
        xycoords=("axes fraction", "data"),
        textcoords="offset points",
        color="0.35",
    )
    for arm, (seconds, accuracy) in means.iterrows():
        axes.plot(seconds, accuracy, "o", color="tab:blue" if arm in OURS.values() else "0.45")
        axes.annotate(arm, (seconds, accuracy), (0, -14), textcoords="offset points", ha="center")
    axes.set(xscale="log", xlabel="Mean seconds to fit, on two cores", ylabel="Mean test accuracy")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.margins(0.2)
    axes.spines[["top", "right"]].set_visible(False)
    return figure


@STYLE
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("published", type=Path, help="accuracies on the official splits")
    published = parser.parse_args().published
    ours = pd.read_csv(RESULTS / "core.csv").replace({"arm": OURS})
    with TemporaryDirectory() as folder:
        ours.to_csv(table := Path(folder) / "core.csv", index=False)
        comparison = compare([table, published], methods=[*OURS.values(), *PUBLISHED])
    diagram = critical_difference_diagram(comparison)
    diagram.savefig(IMAGES / "critical-difference.png", dpi=130, bbox_inches="tight")
    results = comparison.results
    bar = float(results.values[:, results.methods.index("HC2")].mean())
    accuracy_against_time(ours, bar).savefig(IMAGES / "accuracy-time.png", dpi=130)


if __name__ == "__main__":
    main()
