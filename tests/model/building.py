"""Small models without a search, and model files with one thing changed."""

import json
import zipfile
from dataclasses import replace

import numpy as np

from automl_ts.data import as_dataset
from automl_ts.model import Model
from automl_ts.model.archive import CHECKSUMS, write_archive
from automl_ts.pipeline.fitter import Fitter
from automl_ts.pipeline.problem import Problem
from automl_ts.pipeline.recipe import parse_recipe
from automl_ts.plugin.registry import Registry


def waves(cases, seed):
    """Series of three classes, and their codes."""
    y = np.arange(cases) % 3
    noise = np.random.default_rng(seed).normal(size=(cases, 2, 24))
    return 50 + 10 * (np.sin(np.outer(y + 1, np.linspace(0, 6, 24)))[:, None] + noise), y


def build(*recipes, plugins=(), classes=("a", "b", "c"), task="classification"):
    X, y = waves(18, seed=0)
    labels = np.asarray(classes)[y] if task == "classification" else y + np.linspace(0, 1, 18)
    problem = Problem.of(as_dataset(X, labels, task=task))
    catalog = Registry(plugins).catalog
    fitter = Fitter(problem, catalog, device="cpu")
    weights = {fitter.fit(parse_recipe(text, catalog)): 1 / len(recipes) for text in recipes}
    model = Model.assemble(weights, problem, catalog)
    return replace(model, probe=waves(6, seed=1)[0])


def entries_of(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def rewrite(path, change):
    """Apply `change(manifest, entries)`, and give the result valid checksums."""
    entries = entries_of(path)
    manifest = json.loads(entries["manifest.json"])
    change(manifest, entries)
    del entries[CHECKSUMS]
    write_archive(path, {**entries, "manifest.json": json.dumps(manifest).encode()})


def stage_named(manifest, name):
    return next(stage for stage in manifest["stages"].values() if stage["name"] == name)
