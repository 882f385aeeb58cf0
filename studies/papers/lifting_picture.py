"""Draws two learned decompositions beside db4's, for one case of each class of a data set.

The series must be of equal length, as in:

    python -m studies.papers.lifting_picture data/ucr/GunPoint/GunPoint_TRAIN.tsv.gz
"""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from automl_ts import component, read
from studies.benchmarks.harness import run


def main(train: Path, epochs: int = 100, out: Path = Path("docs/images/decomposition.png")) -> None:
    data = read(train)
    X, y = (data.values - data.values.mean()) / data.values.std(), np.asarray(data.labels)
    decomposers = {"db4": component("db4").fit(X)}
    for lambda1 in 0.01, 1.0:
        lifting = component("lifting", lambda1=lambda1)
        network = component("fcn", width=0.25, epochs=epochs, random_state=0)
        network.fit_jointly(lifting, X, y)
        decomposers[f"lifting, lambda1 = {lambda1:g}"] = lifting

    figure = Figure(figsize=(11, 6), layout="constrained")
    axes = figure.subplots(3, len(decomposers), sharex=True, sharey="row")
    labels, examples = np.unique(y, return_index=True)
    for column, (title, decomposer) in zip(axes.T, decomposers.items(), strict=True):
        bands = {"series": X, **decomposer.bands(X)}
        detail = np.sqrt(np.mean([*bands.values()][-1] ** 2))
        column[0].set_title(f"{title}\nroot mean square of the details: {detail:.2f}")
        for axis, (name, band) in zip(column, bands.items(), strict=True):
            time = np.linspace(0, X.shape[2], band.shape[2], endpoint=False)
            axis.plot(time, band[examples, 0].T, label=[f"class {label}" for label in labels])
            axis.set_ylabel(name)
    axes[0, 0].legend(frameon=False)
    figure.savefig(out, dpi=100)


if __name__ == "__main__":
    run(main)
