"""Draws a learned decomposition beside db4's, for one case of each class of a data set.

python studies/lifting_picture.py --data FOLDER/GunPoint/GunPoint_TRAIN.tsv
"""

import argparse
from pathlib import Path

import numpy as np
import pywt
from matplotlib.figure import Figure

from automl_ts import read
from automl_ts.arrays import Array, Floats
from automl_ts_plugins.decomposers.lifting import Lifting
from automl_ts_plugins.heads.networks import FCNClassifier


def learned(X: Floats, y: Array, lambda1: float, epochs: int) -> list[Floats]:
    """The coarse and detail halves of a lifting block that was trained before a narrow FCN."""
    lifting = Lifting(lambda1=lambda1)
    FCNClassifier(width=0.25, epochs=epochs, random_state=0).fit_jointly(lifting, X, y)
    return np.split(lifting.transform(X), 2, axis=-1)


def draw(X: Floats, y: Array, columns: dict[str, list[Floats]]) -> Figure:
    figure = Figure(figsize=(11, 6), layout="constrained")
    axes = figure.subplots(3, len(columns), sharex=True, sharey="row")
    for column, (title, bands) in zip(axes.T, columns.items(), strict=True):
        column[0].set_title(f"{title}\nroot mean square of details: {_rms(bands[1]):.2f}")
        column[-1].set_xlabel("time")
        for axis, values, step in zip(column, [X, *bands], (1, 2, 2), strict=True):
            for label, case in zip(*np.unique(y, return_index=True), strict=True):
                curve = values[case, 0]
                axis.plot(step * np.arange(len(curve)), curve, label=f"class {label}")
            axis.spines[["top", "right"]].set_visible(False)
    for axis, name in zip(axes[:, 0], ("series", "coarse", "detail"), strict=True):
        axis.set_ylabel(name)
    axes[0, 0].legend(frameon=False)
    return figure


def _rms(values: Floats) -> float:
    return float(np.sqrt(np.mean(values**2)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="labelled series of equal length")
    parser.add_argument("--epochs", type=int, default=100)
    parser.add_argument("--out", type=Path, default=Path("docs/images/decomposition.png"))
    arguments = parser.parse_args()
    dataset = read(arguments.data)
    if dataset.labels is None:
        parser.error("the data has no labels")
    X, y = (dataset.values - dataset.values.mean()) / dataset.values.std(), dataset.labels
    columns = {"db4": list(pywt.dwt(X, "db4", mode="periodization"))}
    for lambda1 in 0.01, 1.0:
        columns[f"lifting, lambda1 = {lambda1:g}"] = learned(X, y, lambda1, arguments.epochs)
    arguments.out.parent.mkdir(parents=True, exist_ok=True)
    draw(X, y, columns).savefig(arguments.out, dpi=100)


if __name__ == "__main__":
    main()
