"""Compares processor time with a peer's, on one thread and after any compiling.

extractors  fitting and transforming a UCR set, against aeon at the same number of features
predicting  the default model's predictions, against aeon's MultiRocket-Hydra
reading     a large CSV file, wide and long, against pandas, which only parses it
"""

import tempfile
import time
from argparse import Namespace
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from automl_ts import AutoClassifier, component, read
from studies.benchmarks.harness import Row, argument_parser, official_split, record


def race(ours: Callable[[], object], peers: Callable[[], object]) -> Row:
    """Return the least seconds of three calls of each. The first call may compile."""

    def seconds(work: Callable[[], object]) -> float:
        started = time.process_time()
        with threadpool_limits(1):
            work()
        return time.process_time() - started

    own, other = (min(seconds(work) for _ in range(3)) for work in (ours, peers))
    return {"seconds": own, "peer_seconds": other, "times_faster": other / own}


def extractors(options: Namespace) -> Iterator[Row]:
    from aeon.transformations.collection import convolution_based, interval_based, shapelet_based

    train, test = official_split(options.data / "ucr" / options.set)
    rivals = {
        "rocket": convolution_based.MiniRocket,
        "hydra": convolution_based.HydraTransformer,
        "quantiles": interval_based.QUANTTransformer,
        "shapelets": shapelet_based.RandomDilatedShapeletTransform,
    }

    def extract(extractor: Any) -> object:
        extractor.fit(train.values.astype(float), train.labels)
        return [extractor.transform(part.values.astype(float)) for part in (train, test)]

    for name in options.components:
        ours, peer = component(name), rivals[name]()
        yield {"case": name} | race(partial(extract, ours), partial(extract, peer))


def predicting(options: Namespace) -> Iterator[Row]:
    from aeon.classification.convolution_based import MultiRocketHydraClassifier

    train, test = official_split(options.data / "ucr" / options.set)
    ours = partial(AutoClassifier().fit(train).model_.predict, test, jobs=1)
    peer = MultiRocketHydraClassifier(random_state=0).fit(train.values, train.labels)
    yield {"case": "default model"} | race(ours, partial(peer.predict, test.values))


def reading(options: Namespace) -> Iterator[Row]:
    values = np.random.default_rng(0).random(int(options.megabytes * 10) * 12_000).round(6)
    wide = pd.DataFrame(values.reshape(-1, 1000), columns=range(400, 2400, 2))
    wide.insert(0, "variety", np.resize(list("ABCD"), len(wide)))
    long = pd.DataFrame(values.reshape(-1, 6), columns=["ax", "ay", "az", "gx", "gy", "gz"])
    case, tick = np.divmod(np.arange(len(long)), 200)
    long = long.assign(recording=case, time=tick / 50, activity=np.array(["sit", "run"])[case % 2])
    with tempfile.TemporaryDirectory() as folder:
        for layout, table in ("wide", wide), ("long", long):
            table.to_csv(path := Path(folder, "data.csv"), index=False)
            yield {"case": layout} | race(partial(read, path), partial(pd.read_csv, path))


def main() -> None:
    races = {"extractors": extractors, "predicting": predicting, "reading": reading}
    parser = argument_parser(__doc__)
    parser.add_argument("race", choices=races)
    parser.add_argument("--set", default="OSULeaf", help="a UCR set with no gaps")
    parser.add_argument(
        "--components", nargs="+", default=["rocket", "hydra", "quantiles", "shapelets"]
    )
    parser.add_argument("--megabytes", type=float, default=200, help="the size of the file to read")
    options = parser.parse_args()
    on = f"{options.megabytes:g} MB" if options.race == "reading" else options.set
    measure = partial(races[options.race], options)
    print(record(options.out / "speed.csv", measure, race=options.race, on=on).to_string())


if __name__ == "__main__":
    main()
