"""Small models without a search, and model files with one thing changed."""

import json
import zipfile

import numpy as np

from automl_ts.data import Schema, as_dataset
from automl_ts.model import Member, Model
from automl_ts.model.archive import CHECKSUMS, write_archive
from automl_ts.pipeline.fitter import Fitter
from automl_ts.pipeline.problem import Folds, Problem
from automl_ts.plugin.registry import Registry


def waves(cases, seed):
    """Series of three classes, and their codes."""
    y = np.arange(cases) % 3
    noise = np.random.default_rng(seed).normal(size=(cases, 2, 24))
    return 50 + 10 * (np.sin(np.outer(y + 1, np.linspace(0, 6, 24)))[:, None] + noise), y


def build(*recipes, plugins=(), classes=("a", "b", "c")):
    X, y = waves(18, seed=0)
    data, rows = as_dataset(X, np.asarray(classes)[y]), np.arange(len(y))
    problem = Problem(data, y, rows, Folds(rows % 2, "folds"), np.ones(3), seed=0)
    catalog = Registry(plugins).catalog
    fitter = Fitter(problem, catalog, device="cpu")
    members = tuple(Member(fitter.fit(catalog.recipe(r)), 1 / len(recipes)) for r in recipes)
    sources = {name: catalog[name].plugin for m in members for name in m.pipeline.recipe.names}
    return Model(data.classes, members, Schema.of(data), sources, waves(6, seed=1)[0])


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
