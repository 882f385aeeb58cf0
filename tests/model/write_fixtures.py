"""Writes a model for each built-in that has none: python -m tests.model.write_fixtures

Existing fixtures stand for the files that users hold, so they are never rewritten.
"""

from pathlib import Path

import numpy as np

from automl_ts.plugin.registry import BUILT_IN, Registry
from tests.model.building import build, waves

FOLDER = Path(__file__).with_name("fixtures")
CASES = FOLDER / "cases.npy"
SETTINGS = {
    "decomposer": "{} → flatten → ridge",
    "extractor": "{} → ridge",
    "ranker": "flatten → {} → ridge",
    "classifier": "flatten → {}",
    "regressor": "flatten → {}",
}
RECIPES = {
    "chemometric": "chemometric(scatter=msc, window=5) → flatten → ridge",
    "lifting": "lifting(epochs=5, channels=4) → flatten → ridge",
    "scattering": "scattering(depth=1, features=60) → ridge",
    "rocket": "rocket(features=84) → ridge",
    "hydra": "hydra(groups=2) → ridge",
    "quantiles": "quantiles(depth=2) → ridge",
    "shapelets": "shapelets(count=20) → ridge",
    "dictionary": "dictionary(dictionaries=1) → ridge",
    "ridge": "flatten → ridge(kernel=cauchy)",
    "extra_trees": "flatten → extra_trees(trees=8)",
    "fcn": "lifting(channels=4) → fcn(width=0.04, epochs=20)",
    "resnet": "resnet(width=0.04, epochs=20)",
    "inception": "inception(width=0.06, epochs=20)",
    "region": "region(start=0.25, width=0.5, scaling=pareto) → ridge_regressor",
    "ridge_regressor": "flatten → ridge_regressor(kernel=cauchy)",
    "extra_trees_regressor": "flatten → extra_trees_regressor(trees=8)",
    "fcn_regressor": "lifting(channels=4) → fcn_regressor(width=0.04, epochs=20)",
    "resnet_regressor": "resnet_regressor(width=0.04, epochs=20)",
    "inception_regressor": "inception_regressor(width=0.06, epochs=20)",
}


def answers(model):
    """What a fixture's text file holds."""
    predict = model.predict_proba if len(model.classes) else model.predict
    return predict(np.load(CASES), jobs=1)


def main():
    if not CASES.exists():
        np.save(CASES, waves(6, seed=2)[0])
    for name, spec in Registry().catalog.items():
        path = FOLDER / f"{name}.amts"
        if spec.plugin == BUILT_IN and not path.exists():
            task = "classification" if spec.serves("classification") else "regression"
            model = build(RECIPES.get(name) or SETTINGS[spec.kind].format(name), task=task)
            model.save(path)
            np.savetxt(path.with_suffix(".txt"), answers(model), fmt="%.6f")


if __name__ == "__main__":
    main()
