"""Compares processor time with a peer's, on one thread and after any compiling.

Each extractor fits and transforms a UCR set without gaps, beside aeon's at the same number of
features. Then a large CSV file, wide and long, is read beside pandas, which only parses it.
"""

import tempfile
import time
import timeit
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from aeon.transformations.collection import convolution_based, interval_based, shapelet_based
from threadpoolctl import threadpool_limits

from automl_ts import component, read
from studies.benchmarks.harness import DATA, RESULTS, Data, Out, Row, official_split, record, run

PEERS = {
    "rocket": convolution_based.MiniRocket,
    "hydra": convolution_based.HydraTransformer,
    "quantiles": interval_based.QUANTTransformer,
    "shapelets": shapelet_based.RandomDilatedShapeletTransform,
}


def race(ours: Callable[[], object], peers: Callable[[], object]) -> Row:
    """Return the least seconds of three calls of each. The first call may compile."""
    with threadpool_limits(1):
        own, other = (
            min(timeit.repeat(work, timer=time.process_time, repeat=3, number=1))
            for work in (ours, peers)
        )
    return {"seconds": own, "peer_seconds": other, "times_faster": other / own}


def extracting(data: Path, dataset: str, extractor: str) -> Iterator[Row]:
    train, test = official_split(data / "ucr" / dataset)

    def extract(transformer: Any) -> object:
        transformer.fit(train.values.astype(float), train.labels)
        return [transformer.transform(part.values.astype(float)) for part in (train, test)]

    yield race(partial(extract, component(extractor)), partial(extract, PEERS[extractor]()))


def reading(megabytes: float) -> Iterator[Row]:
    values = np.random.default_rng(0).random(int(megabytes * 10) * 12_000).round(6)
    wide = pd.DataFrame(values.reshape(-1, 1000), columns=range(400, 2400, 2))
    wide.insert(0, "variety", np.resize(list("ABCD"), len(wide)))
    long = pd.DataFrame(values.reshape(-1, 6), columns=["ax", "ay", "az", "gx", "gy", "gz"])
    case, tick = np.divmod(np.arange(len(long)), 200)
    long = long.assign(recording=case, time=tick / 50, activity=np.array(["sit", "run"])[case % 2])
    with tempfile.TemporaryDirectory() as folder:
        for layout, table in ("wide", wide), ("long", long):
            table.to_csv(path := Path(folder, "data.csv"), index=False)
            yield {"layout": layout} | race(partial(read, path), partial(pd.read_csv, path))


def main(
    data: Data = DATA, out: Out = RESULTS, dataset: str = "OSULeaf", megabytes: float = 200
) -> None:
    keys = [{"dataset": dataset, "extractor": name} for name in PEERS]
    print(record(out / "speed_extracting.csv", partial(extracting, data), keys).round(3))
    print(record(out / "speed_reading.csv", reading, [{"megabytes": megabytes}]).round(3))


if __name__ == "__main__":
    run(main)
