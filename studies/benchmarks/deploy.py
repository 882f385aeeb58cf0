"""Measures what deploying costs in accuracy, and how quickly a deployed model answers.

    python -m studies.benchmarks.deploy onnx ucr/GunPoint ucr/Beef
    python -m studies.benchmarks.deploy c --max-size 16kB --suite studies/benchmarks/core.toml
    python -m studies.benchmarks.deploy equation regression/TecatorFat
    python -m studies.benchmarks.deploy c --max-size 64kB streams/HAPT.csv.gz
    python -m studies.benchmarks.deploy latency ucr/GunPoint

Each data set is fitted once into --runs. The written files are scored on the test cases as a user
would run them. `latency` times one case on one thread, beside aeon's MiniRocket and
MultiRocket-Hydra. For that, set OMP_NUM_THREADS and NUMBA_NUM_THREADS to 1.
"""

import ctypes
import json
import subprocess
import time
import tomllib
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import correlate1d

import automl_ts
from automl_ts.arrays import Floats
from studies.benchmarks.harness import Row, argument_parser, record

HAPT_TEST_SUBJECTS = [2, 4, 9, 10, 12, 13, 18, 20, 24]
CORTEX_M4 = "arm-none-eabi-gcc -Os -mcpu=cortex-m4 -mfpu=fpv4-sp-d16 -mfloat-abi=hard"


def train_and_test(source: Path, runs: Path) -> list[Path]:
    """Return the files of a data set's official split. The log is split by subject."""
    if source.is_dir():
        return [next(source.glob(f"*_{part}.*")) for part in ("TRAIN", "TEST")]
    files = [runs / "HAPT_TRAIN.csv", runs / "HAPT_TEST.csv"]
    if not files[1].exists():
        log = pd.read_csv(source)
        for is_test, part in log.groupby(log["subject"].isin(HAPT_TEST_SUBJECTS)):
            part.to_csv(files[bool(is_test)], index=False)
    return files


def predictor(folder: Path, facts: dict[str, Any]) -> Callable[[Floats], Floats]:
    """Return what runs the written files on float32 (cases, channels, time)."""
    if facts["format"] == "onnx":
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        session = onnxruntime.InferenceSession(folder / "model.onnx", options)
        return lambda X: session.run(None, {"X": X})[0]
    if facts["format"] == "c":
        subprocess.run(
            ["cc", "-O2", "-shared", "-fPIC", "model.c", "-o", "model.so", "-lm"],
            cwd=folder,
            check=True,
        )
        function = ctypes.CDLL(str(folder.resolve() / "model.so")).model_predict

        def in_c(X: Floats) -> Floats:
            outputs = np.empty((len(X), len(facts["classes"]) or 1), np.float32)
            for case, out in zip(X, outputs, strict=True):
                function(case.ctypes, out.ctypes)
            return outputs

        return in_c
    table = pd.read_csv(folder / "equation.csv")
    intercept, *raw = table["coefficient"]
    snv = table.get("snv coefficient", 0 * table["coefficient"])[1:].to_numpy()

    def by_equation(X: Floats) -> Floats:
        x = X.reshape(len(X), -1).astype(float)
        return np.asarray(intercept + x @ raw + (x - x.mean(1)[:, None]) @ snv / x.std(1))

    return by_equation


def score(predict: Callable[[Floats], Floats], facts: dict[str, Any], test: Any) -> float:
    """Return the accuracy or the RMSE. A log is scored by row, as the written README says."""
    classes = np.array(facts["classes"])
    if not (log := facts["log"]):
        outputs = predict(np.ascontiguousarray(test.values, np.float32))
        if len(classes):
            return float(np.mean(classes[outputs.argmax(axis=1)] == test.labels))
        return float(np.sqrt(np.nanmean((outputs.ravel() - test.labels) ** 2)))
    answers, window, step = [], log["window"], log["step"]
    before, first = (window - 1, 0) if log["causal"] else (window // 2, step // 2)
    lags = step * np.arange(-(log["smoothing"] // step), log["smoothing"] // step + 1)
    weights = (1 - abs(lags) / max(log["smoothing"], 1)) * ((lags <= 0) | (not log["causal"]))
    for rows in np.split(test.values, test.starts[1:-1]):
        padded = np.pad(rows, ((before, window + step), (0, 0)), "reflect")
        windows = sliding_window_view(padded, window, axis=0)[first : first + len(rows) : step]
        outputs = correlate1d(predict(windows.astype(np.float32, order="C")), weights, axis=0)
        answers.append(outputs.argmax(axis=1).repeat(step)[: len(rows)])
    rows, labels = test.labelled()
    return float(np.mean(classes[np.concatenate(answers)[rows]] == labels))


def milliseconds(predict: Callable[[Floats], Any], case: Floats) -> float:
    """Return the median time of 30 calls."""
    times = []
    for _ in range(30):
        began = time.perf_counter()
        predict(case)
        times.append(time.perf_counter() - began)
    return 1000 * float(np.median(times))


def deployed(run: Path, test: Path, format: str, max_size: str) -> Iterator[Row]:
    """Deploy a run, and score the written files beside the full model."""
    folder, began = run / f"deploy-{format}-{max_size}", time.process_time()
    automl_ts.deploy_run(
        run, folder, format=format, max_size=None if max_size == "any" else max_size
    )
    seconds, facts = time.process_time() - began, json.loads((folder / "deploy.json").read_bytes())
    row = {name: facts[name] for name in ("bytes", "ram_bytes", "latency_ms", "recipe")}
    if format == "c":
        subprocess.run([*CORTEX_M4.split(), "-c", "model.c"], cwd=folder, check=True)
        row["m4_flash"] = int(subprocess.check_output(["size", "model.o"], cwd=folder).split()[6])
    model = automl_ts.load(run)
    full = model.evaluate(cases := model.read(test), jobs=1).to_json()
    yield {
        "full": full.get("accuracy", full.get("rmse")),
        "deployed": score(predictor(folder, facts), facts, cases),
        "full_estimate": facts["full_estimate"]["value"],
        "estimate": facts["estimate"]["value"],
        "cpu_seconds": seconds,
        **row,
    }


def latencies(run: Path, train_file: Path, test_file: Path) -> Iterator[Row]:
    """Time one case in the full model, in its ONNX form, and in aeon's two classifiers."""
    from aeon.classification.convolution_based import (
        MiniRocketClassifier,
        MultiRocketHydraClassifier,
    )

    model, folder = automl_ts.load(run), run / "deploy-onnx-any"
    train, test = (automl_ts.read(file) for file in (train_file, test_file))
    if not folder.exists():
        automl_ts.deploy_run(run, folder)
    onnx = predictor(folder, json.loads((folder / "deploy.json").read_bytes()))
    X = np.ascontiguousarray(test.values, np.float32)
    methods: dict[str, Any] = {
        "Model.predict": partial(model.predict, jobs=1),
        "ONNX": lambda X: model.classes[onnx(X).argmax(axis=1)],
    }
    for peer in (MiniRocketClassifier, MultiRocketHydraClassifier):
        methods[peer.__name__] = peer(random_state=0).fit(train.values, train.labels).predict
    for name, predict in methods.items():
        accuracy = np.mean(predict(X) == test.labels)
        yield {"method": name, "accuracy": accuracy, "ms": milliseconds(predict, X[:1])}


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("what", choices=["onnx", "c", "equation", "latency"])
    parser.add_argument("sets", nargs="*", help="folders or files under --data")
    parser.add_argument("--suite", type=Path, help="take the data sets of this benchmark file")
    parser.add_argument("--max-size", default="any")
    parser.add_argument("--runs", type=Path, default=Path("runs/deploy"), help="keeps the fits")
    parser.add_argument("--budget", default="60", help="the seconds of each fit")
    options = parser.parse_intermixed_args()
    warnings.simplefilter("ignore", automl_ts.NoticeWarning)
    for one in (
        tomllib.loads(options.suite.read_text())["datasets"].values() if options.suite else ()
    ):
        names = one.get("each", {"name": [""]})["name"]
        options.sets += [Path(one["train"].format(name=name)).parent for name in names]
    options.runs.mkdir(parents=True, exist_ok=True)
    tables = []
    for source in (options.data / name for name in options.sets):
        run = options.runs / source.name.partition(".")[0]
        train, test = train_and_test(source, options.runs)
        if not (run / "summary.json").exists():
            fit = ["automl-ts", "fit", train, "--out", run, "--seed", "7"]
            subprocess.run([*map(str, fit), "--budget", options.budget], check=True)
        if options.what == "latency":
            path, measure, key = "deploy-latency.csv", partial(latencies, run, train, test), {}
        else:
            key = {"format": options.what, "max_size": options.max_size}
            path, measure = "deploy.csv", partial(deployed, run, test, *key.values())
        tables.append(record(options.out / path, measure, dataset=run.name, **key))
    table = pd.concat(tables)
    print(
        table.drop(columns=["version", "recipe"], errors="ignore").round(3).to_string(index=False)
    )
    if options.what != "latency":
        gap, ratio = table["deployed"] - table["full"], table["deployed"] / table["full"]
        overall = np.exp(np.log(ratio).mean())
        print(f"Mean difference {gap.mean():.4f}; geometric mean of the ratios {overall:.3f}")


if __name__ == "__main__":
    main()
