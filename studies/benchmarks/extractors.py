"""The extractors beside aeon's, on one thread: seconds, ridge accuracy and compilation.

python studies/benchmarks/extractors.py --data FOLDER --set OSULeaf

Seconds are processor time to fit on the training set and transform both sets, after a first call
that compiles. aeon's compilation takes about two minutes unless numba has cached it.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from aeon.classification.convolution_based._hydra import _SparseScaler
from aeon.transformations.collection.convolution_based import (
    HydraTransformer,
    MiniRocket,
    MultiRocket,
)
from aeon.transformations.collection.interval_based import QUANTTransformer
from aeon.transformations.collection.shapelet_based import RandomDilatedShapeletTransform
from sklearn.linear_model import RidgeClassifierCV
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from threadpoolctl import threadpool_limits

from automl_ts.arrays import Array, Floats
from automl_ts.data import read
from automl_ts_plugins.extractors.hydra import Hydra
from automl_ts_plugins.extractors.quantiles import Quantiles
from automl_ts_plugins.extractors.rocket import Rocket
from automl_ts_plugins.extractors.shapelets import Shapelets

RESULTS = Path(__file__).parent / "results" / "extractors.csv"
COMPILE = """
import time, numba, automl_ts.plugin.bases
start = time.process_time()
from automl_ts_plugins.extractors import dictionary, hydra, rocket, shapelets
print(time.process_time() - start)
"""


@dataclass(frozen=True)
class Split:
    X: Floats
    y: Array


@dataclass(frozen=True)
class Outcome:
    features: int
    seconds: float
    accuracy: float


class AeonHydra(HydraTransformer):
    """With the scaling that aeon's classifier adds, since ours includes it."""

    def _fit(self, X: Floats, y: Array | None = None) -> None:
        super()._fit(X, y)
        self.scaler: Any = None

    def _transform(self, X: Floats, y: Array | None = None) -> Any:
        tallies = super()._transform(X, y)
        if self.scaler is None:
            self.scaler = _SparseScaler()
            self.scaler.fit(tallies)
        return self.scaler.transform(tallies)


def contenders(shapelets: int) -> dict[str, tuple[Any, Any]]:
    """Ours and aeon's, at the same number of features."""
    plain, differenced = (Rocket(25_000, "all", random_state=seed) for seed in (0, 1))
    multirocket = make_union(plain, make_pipeline(FunctionTransformer(np.diff), differenced))
    return {
        "MiniRocket": (Rocket(random_state=0), MiniRocket(random_state=0)),
        "MultiRocket": (multirocket, MultiRocket(random_state=0)),
        "Hydra": (Hydra(random_state=0), AeonHydra(random_state=0)),
        "QUANT": (Quantiles(features=10**9), QUANTTransformer()),
        "shapelets": (
            Shapelets(shapelets, random_state=0),
            RandomDilatedShapeletTransform(shapelets, random_state=0),
        ),
    }


def measure(extractor: Any, train: Split, test: Split, *, standardise: bool) -> Outcome:
    """The fastest of up to five runs, and the test accuracy of a ridge on their features."""
    extractor.fit(train.X[:4], train.y[:4]).transform(train.X[:4])
    times: list[float] = []
    while len(times) < 5 and sum(times) < 2:
        start = time.process_time()
        extractor.fit(train.X, train.y)
        known, new = (np.asarray(extractor.transform(split.X)) for split in (train, test))
        times.append(time.process_time() - start)
    ridge = RidgeClassifierCV(np.logspace(-3, 3, 10))
    head = make_pipeline(StandardScaler(with_std=standardise), ridge)
    accuracy = head.fit(known.astype(float), train.y).score(new.astype(float), test.y)
    return Outcome(known.shape[1], min(times), accuracy)


def compile_seconds() -> float:
    """What importing every compiled extractor costs a new process with an empty cache."""
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | {"NUMBA_CACHE_DIR": cache}
        return float(subprocess.check_output([sys.executable, "-c", COMPILE], env=environment))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="a folder of archive sets")
    parser.add_argument("--set", default="OSULeaf", help="one with equal lengths and no gaps")
    parser.add_argument("--shapelets", type=int, default=10_000, help="how many, on both sides")
    parser.add_argument("--out", type=Path, default=RESULTS)
    args = parser.parse_args()
    splits = []
    for part in ("TRAIN", "TEST"):
        paths = sorted(args.data.rglob(f"{args.set}_{part}.ts*"))
        if not paths:
            parser.error(f"{args.data} holds no {args.set}_{part} file")
        data = read(paths[0])
        splits.append(Split(np.array(data.values, float), np.asarray(data.labels)))
    train, test = splits

    torch.set_num_threads(1)
    records = []
    with threadpool_limits(1):
        for method, pair in contenders(args.shapelets).items():
            ours, aeon = (measure(e, train, test, standardise=method != "Hydra") for e in pair)
            record = {"set": args.set, "method": method, "speedup": aeon.seconds / ours.seconds}
            records.append(record | vars(ours) | {f"aeon_{k}": v for k, v in vars(aeon).items()})
    records.append({"set": args.set, "method": "compilation", "seconds": compile_seconds()})
    table = pd.DataFrame(records).round(3).convert_dtypes()
    args.out.parent.mkdir(parents=True, exist_ok=True)
    table.to_csv(args.out, index=False)
    print(table.to_string(index=False))


if __name__ == "__main__":
    main()
