"""Deploys a finished run: as it is if that is possible, and otherwise as a smaller model."""

import json
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, dataclass, replace
from functools import reduce
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import Any

from automl_ts.atomic import require_replaceable, write_files
from automl_ts.data import Dataset, Schema, concatenate
from automl_ts.deploy import documents
from automl_ts.deploy.c_writer import find_compiler
from automl_ts.deploy.choosing import PRICE_OF_SIZE, Candidate, PortableSearch, recipe_of
from automl_ts.deploy.describing import remounting
from automl_ts.deploy.exporting import Exporter, writer_of
from automl_ts.deploy.program import Export
from automl_ts.errors import UserError, notify
from automl_ts.plugin.portable import NotPortable
from automl_ts.plugin.registry import Registry
from automl_ts.report.runs import open_results
from automl_ts.run.result import Result
from automl_ts.run.updating import run_and_update
from automl_ts.validation.estimate import Estimate

_RECORD = ".deployed"
_BYTES = {"B": 1, "kB": 1e3, "MB": 1e6, "KiB": 2**10, "MiB": 2**20}
_SECONDS = {"s": 1, "ms": 1e-3, "us": 1e-6, "µs": 1e-6}


@dataclass(frozen=True)
class DeployedModel:
    """The model that was deployed for one target.

    Attributes:
        recipe: its recipe or, for a blend, each member's weight and recipe.
        estimate: its expected score on new cases; None if no case was held out.
        full_estimate: the expected score of the run's own model.
        reason: why the run's own model was not exported; None if it was.
    """

    recipe: str
    estimate: Estimate | None
    full_estimate: Estimate | None
    reason: str | None

    def sentences(self) -> list[str]:
        """Say which model this is, and what to expect of it."""
        opening, estimates = ["This is the run's own model."], {"this model": self.estimate}
        if self.reason:
            opening = [
                f"This is a simpler model. The run's own was not exported: {self.reason}.",
                "Of the candidates, its held-out answers came nearest to the full model's, after a "
                f"penalty of {PRICE_OF_SIZE:.0%} for each doubling of size.",
            ]
            estimates["the full model"] = self.full_estimate
        return opening + [
            f"Expected {own.name} of {name}: {own.text(own.value)} (95% interval "
            f"{own.text(own.low)} to {own.text(own.high)}). {own.caveat()}".rstrip()
            for name, own in estimates.items()
            if own
        ]


@dataclass(frozen=True)
class Deployment(DeployedModel):
    """A `DeployedModel`, with facts about its files. deploy.json has these fields too.

    Attributes:
        targets: with several targets, the `DeployedModel` for each. The deployment's own `recipe`
            is then empty, and its estimates and `reason` are None.
        format: "onnx", "c" or "equation".
        classes: the labels, in the order of the probabilities. A number has none.
        bytes: the size of the ONNX file, a bound on C's code and constants, or the size of an
            equation's coefficients.
        ram_bytes: the working memory that C needs; None for the other formats.
        latency_ms: the median time for one case, on one thread of this computer.
        difference: the largest difference between its answer and Python's on the checked cases.
        log: for a model of a log, its `window`, `step` and `smoothing` in rows, its `rate` in rows
            per unit of time, and whether it is `causal`.
    """

    targets: dict[str, DeployedModel]
    format: str
    classes: list[Any]
    bytes: int
    ram_bytes: int | None
    latency_ms: float
    difference: float
    log: dict[str, Any] | None

    def __str__(self) -> str:
        each = [f"For {name!r}: {' '.join(one.sentences())}" for name, one in self.targets.items()]
        size = f"It takes {documents.in_bytes(self.bytes)}"
        size += f" and needs {documents.in_bytes(self.ram_bytes)} of RAM" if self.ram_bytes else ""
        size += "" if self.format == "equation" else f". One case took {self.latency_ms:g} ms"
        check = f"The written files answer within {self.difference:.1g} of this model in Python."
        return "\n".join([*(each or self.sentences()), f"{size}. {check}"])


def deploy_run(
    run: Any,
    out: str | PathLike[str],
    *,
    format: str = "onnx",
    max_size: str | int | None = None,
    max_latency: str | float | None = None,
    trials: int = 30,
    plugins: Iterable[object] = (),
    listener: Callable[[Candidate], None] = lambda candidate: None,
) -> Deployment:
    """Write a run's model in a form that runs without this package.

    The model is exported as it is if the format can hold it within the limits. Otherwise a search
    on the run's folds finds a smaller one, which gets its own estimate. What is written is run and
    compared with Python first.

    Args:
        run: a run's folder, a fitted estimator, or its `result_`.
        out: the folder to write to. Only unedited files of an earlier deployment are replaced.
        format: "onnx", "c", or for a linear calibration "equation".
        max_size: a limit such as "16kB", or a number of bytes.
        max_latency: a limit on the time for one case on this computer, such as "1ms", or a number
            of seconds.
        trials: how many candidates the search may try.
        plugins: the unpackaged specs or hook objects that a folder's run was fitted with.
        listener: is called with each candidate of the search.

    Returns:
        The facts about the deployed model.

    Example:
        >>> import tempfile
        >>> import numpy as np
        >>> from automl_ts import AutoRegressor
        >>> X = np.random.default_rng(0).normal(size=(30, 8))
        >>> auto = AutoRegressor(only="region,pls", trials=1, in_process=True).fit(X, X[:, 2])
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     deploy_run(auto, folder, format="equation").reason is None
        True
    """
    limits = _amount("size", max_size, _BYTES), _amount("latency", max_latency, _SECONDS)
    writer_of(format)
    if format == "c":
        find_compiler()
    if format == "equation" and max_latency:
        raise UserError("An equation's speed is that of your spreadsheet. Leave out the latency.")
    if trials < 1:
        raise UserError(f"The search needs one trial or more, not {trials}.")
    require_replaceable(Path(out), ["README.md", "deploy.json"], _RECORD)
    results, registry, is_updated = _results(run, list(plugins))
    first = next(iter(results.values()))
    if format == "equation" and first.model.task.has_classes:
        raise UserError("An equation gives a number, but this model gives a class. Use onnx or c.")
    # A shifted axis spoils a calibration long before it changes a class. An update may be for
    # another instrument, whose axis differs.
    checks_shift = first.problem.are_spectra and not (first.model.task.has_classes or is_updated)
    cases = reduce(concatenate, map(_cases, results.values()))
    exporter = Exporter(format, cases, checks_shift, *limits)
    models = {name: result.model for name, result in results.items()}
    choices = {
        n: DeployedModel(recipe_of(r.model), r.estimate, r.estimate, None)
        for n, r in results.items()
    }
    files = {}
    try:
        export, difference = exporter.verify(models)
    except NotPortable:
        # Each target gets an equal share of the limits.
        size, seconds = (limit and limit / len(results) for limit in limits)
        for number, (name, result) in enumerate(results.items(), 1):
            own = Exporter(format, _cases(result), checks_shift, size, seconds)
            try:
                own.verify({name: result.model})
            except NotPortable as error:
                search = PortableSearch(result, registry, own, listener, str(error))
                best, expected = search.run(trials)
                models[name] = best.model
                choices[name] = DeployedModel(best.recipe, expected, result.estimate, str(error))
                points = [(one.size, one.score) for one in search.candidates]
                plot = documents.size_plot(points, best.size, expected, search.full_estimate)
                files[f"size-{number}.png" if name else "size.png"] = plot
        try:
            export, difference = exporter.verify(models, is_student=bool(files))
        except NotPortable as error:
            raise UserError(f"The model cannot be deployed: {error}.") from error
    deployment = _deployment(format, first, choices, export, difference)
    files |= _documents(deployment, export, exporter, first.model.schema) | export.files()
    write_files(Path(out), files, _RECORD)
    return deployment


def _results(source: Any, plugins: Iterable[object]) -> tuple[dict[str, Result], Registry, bool]:
    """Open a run with the models of any update in place of its own, and say if there is one."""
    run, updated = run_and_update(source, plugins)
    results, registry = open_results(run, plugins)
    if updated is None:
        return results, registry, False
    notify("The deployed novelty score knows only the original cases, not those of the update.")
    models = getattr(updated, "targets", {"": updated})
    results = {n: replace(r, model=models[n], estimate=None) for n, r in results.items()}
    return results, registry, True


def _cases(result: Result) -> Dataset:
    """Return the training cases as the deployed model's sensors would have recorded them."""
    cases = replace(result.problem.cases(result.model.schema.length), labels=None)
    mixing = remounting(result.model)
    # The transpose undoes a turn.
    return cases if mixing is None else replace(cases, values=mixing.T @ cases.values)


def _amount(name: str, given: str | float | None, units: Mapping[str, float]) -> float | None:
    """Return a limit in bytes or in seconds. Text must name its unit."""
    if given is None or (isinstance(given, Real) and 0 < float(given) < float("inf")):
        return given and float(given)
    known = {unit.lower(): factor for unit, factor in units.items()}
    found = re.fullmatch(r"(\d*\.?\d+) ?(\w+)", str(given).strip().lower())
    if not (found and found[2] in known and float(found[1])):
        raise UserError(
            f"The limit on the {name} is {given!r}. Give a number above 0, with one of the units "
            f"{', '.join(units)}."
        )
    return float(found[1]) * known[found[2]]


def _deployment(
    format: str,
    result: Result,
    choices: dict[str, DeployedModel],
    export: Export,
    difference: float,
) -> Deployment:
    log = None
    if windowing := result.windowing:
        log = windowing.model_dump(exclude={"interval"}) | {"rate": 1 / windowing.interval}
    return Deployment(
        **vars(choices.get("", DeployedModel("", None, None, None))),
        targets={name: choice for name, choice in choices.items() if name},
        format=format,
        classes=result.model.classes.tolist(),
        bytes=export.size,
        ram_bytes=export.ram,
        latency_ms=float(f"{1000 * export.seconds:.2g}"),
        difference=difference,
        log=log,
    )


def _documents(
    deployment: Deployment, export: Export, exporter: Exporter, schema: Schema
) -> dict[str, bytes]:
    """Return the files that describe a deployed model, by name."""
    program, data = export.program, exporter.data
    facts = asdict(deployment) | {
        "channels": list(data.channels),
        "length": data.length,
        "axis": data.axis.tolist(),
        "covariates": program.input_names[program.inputs["X"].size :],
        "outputs": program.output_names,
    }
    record = json.dumps(facts, indent=2, ensure_ascii=False, default=str) + "\n"
    files = {
        "deploy.json": record.encode(errors="replace"),
        "test_vectors.csv": documents.example_table(export),
    }
    context = {"summary": deployment, "schema": schema, "export": export, "program": program}
    for name in ("README.md", "model.h") if deployment.format == "c" else ("README.md",):
        files[name] = documents.render(name, checks_shift=exporter.checks_shift, **facts, **context)
    return files
