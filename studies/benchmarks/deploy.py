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
import timeit
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import onnxruntime
import pandas as pd
import typer
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import correlate1d
from scipy.stats import gmean

import automl_ts
from automl_ts.arrays import Floats
from automl_ts.experiment.benchmark import read_benchmark
from studies.benchmarks.harness import DATA, RESULTS, Data, Out, Row, official_files, record, run
from studies.benchmarks.streams import real_log

CORTEX_M4 = "arm-none-eabi-gcc -Os -mcpu=cortex-m4 -mfpu=fpv4-sp-d16 -mfloat-abi=hard"


def fit_once(source: Path, folder: Path, budget: float) -> list[Path]:
    """Fit a data set or a log into a folder, unless it is there. Return its two official files."""
    if source.is_dir():
        files = official_files(source)
    else:
        files = [folder.with_name(f"{folder.name}_{part}.csv") for part in ("TRAIN", "TEST")]
        if not files[1].exists():
            for file, rows in zip(files, real_log(source.parents[1], folder.name), strict=True):
                rows.to_csv(file, index=False)
    if not (folder / "summary.json").exists():
        fit = ["automl-ts", "fit", files[0], "--out", folder, "--seed", 7, "--budget", budget]
        subprocess.run([str(word) for word in fit], check=True)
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


def deployed(
    runs: Path, files: dict[str, list[Path]], dataset: str, format: str, max_size: str
) -> Iterator[Row]:
    """Deploy a run, and score the written files beside the full model."""
    folder, began = runs / dataset / f"deploy-{format}-{max_size}", time.process_time()
    automl_ts.deploy_run(
        runs / dataset, folder, format=format, max_size=None if max_size == "any" else max_size
    )
    seconds, facts = time.process_time() - began, json.loads((folder / "deploy.json").read_bytes())
    row = {name: facts[name] for name in ("bytes", "ram_bytes", "latency_ms", "recipe")}
    if format == "c":
        subprocess.run([*CORTEX_M4.split(), "-c", "model.c"], cwd=folder, check=True)
        row["m4_flash"] = int(subprocess.check_output(["size", "model.o"], cwd=folder).split()[6])
    model = automl_ts.load(runs / dataset)
    full = model.evaluate(cases := model.read(files[dataset][1]), jobs=1).to_json()
    yield {
        "full": full.get("accuracy", full.get("rmse")),
        "deployed": score(predictor(folder, facts), facts, cases),
        "full_estimate": facts["full_estimate"]["value"],
        "estimate": facts["estimate"]["value"],
        "cpu_seconds": seconds,
        **row,
    }


def latencies(runs: Path, files: dict[str, list[Path]], dataset: str) -> Iterator[Row]:
    """Time one case in the full model, in its ONNX form, and in aeon's two classifiers."""
    from aeon.classification.convolution_based import (
        MiniRocketClassifier,
        MultiRocketHydraClassifier,
    )

    model, folder = automl_ts.load(runs / dataset), runs / dataset / "deploy-onnx-any"
    train, test = (automl_ts.read(file) for file in files[dataset])
    if not folder.exists():
        automl_ts.deploy_run(runs / dataset, folder)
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
        seconds = timeit.repeat(partial(predict, X[:1]), repeat=30, number=1)
        yield {"method": name, "accuracy": accuracy, "ms": 1000 * np.median(seconds)}


def main(
    what: Annotated[str, typer.Argument(help="onnx, c, equation or latency.")],
    sets: Annotated[list[Path] | None, typer.Argument(help="Folders or files in --data.")] = None,
    suite: Annotated[Path | None, typer.Option(help="Take this benchmark file's sets.")] = None,
    max_size: str = "any",
    runs: Annotated[Path, typer.Option(help="Where the fits are kept.")] = Path("runs/deploy"),
    budget: Annotated[float, typer.Option(help="The seconds of each fit.")] = 60,
    data: Data = DATA,
    out: Out = RESULTS,
) -> None:
    if suite:
        sets = [Path(str(table.train)).parent for table in read_benchmark(suite).datasets.values()]
    sources = {path.name.partition(".")[0]: data / path for path in sets or ()}
    runs.mkdir(parents=True, exist_ok=True)
    files = {name: fit_once(source, runs / name, budget) for name, source in sources.items()}
    if what == "latency":
        keys = [{"dataset": name} for name in sources]
        print(record(out / "deploy-latency.csv", partial(latencies, runs, files), keys).round(3))
        return
    keys = [{"dataset": name, "format": what, "max_size": max_size} for name in sources]
    table = record(out / "deploy.csv", partial(deployed, runs, files), keys)
    print(table.drop(columns="recipe").round(3).to_string(index=False))
    gap, ratio = table["deployed"] - table["full"], table["deployed"] / table["full"]
    print(f"Mean difference {gap.mean():.4f}; geometric mean of the ratios {gmean(ratio):.3f}")


if __name__ == "__main__":
    run(main)
