import numpy as np
import pytest

from automl_ts import load
from automl_ts.plugin.registry import BUILT_IN, Registry
from tests.model.write_fixtures import FOLDER, answers

STORED = sorted(path.stem for path in FOLDER.glob("*.amts"))


def test_every_built_in_has_a_fixture():
    built_in = {name for name, spec in Registry().catalog.items() if spec.plugin == BUILT_IN}
    assert built_in <= set(STORED), "Run: python -m tests.model.write_fixtures"


@pytest.mark.parametrize("name", STORED)
def test_a_stored_file_predicts_as_when_it_was_written(name, notices):
    model, expected = load(FOLDER / f"{name}.amts"), np.loadtxt(FOLDER / f"{name}.txt")
    assert name in model.plugins
    assert np.ptp(expected, axis=0).max() > 0.01, "A constant answer would show nothing."
    np.testing.assert_allclose(answers(model), expected, atol=1e-3)
    assert model.describe().to_json()["members"][0]["method"]
    assert not [notice for notice in notices() if "describe" in notice]
