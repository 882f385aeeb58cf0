import json
import os
import subprocess
import sys
import zipfile
from contextlib import chdir

import numpy as np
import pytest
from hatchling.build import build_wheel

from automl_ts import UserError, load
from automl_ts.plugin import KINDS
from automl_ts.plugin.scaffold import scaffold

NAMES = [f"my_{kind}" for kind in KINDS if kind != "regressor"]
COMMAND = "from automl_ts.cli import main; main()"


def test_each_kind_is_installed_checked_fitted_and_used_in_a_new_process(tmp_path):
    site = tmp_path / "site"

    def python(*arguments):
        path = os.pathsep.join(filter(None, [str(site), os.environ.get("PYTHONPATH")]))
        environment = {**os.environ, "PYTHONPATH": path, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        done = subprocess.run(
            [sys.executable, *arguments],
            cwd=tmp_path,
            env=environment,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done

    folders = [scaffold(f"my-{kind}", kind, tmp_path) for kind in KINDS]
    for folder in folders:
        with chdir(folder), zipfile.ZipFile(tmp_path / build_wheel(str(tmp_path))) as wheel:
            wheel.extractall(site)

    listed = json.loads(python("-c", COMMAND, "plugins", "--json").stdout)
    found = {(row["name"], row["kind"], row["plugin"]) for row in listed}
    assert {(f"my_{kind}", kind, f"automl-ts-my-{kind}") for kind in KINDS} <= found
    assert "10 passed" in python("-m", "pytest", "-q", *folders).stdout

    labels = np.array(["low", "high"] * 10)
    X = np.random.default_rng(0).normal(size=(20, 16)) + 5 * (labels == "high")[:, None]
    header = ",".join(["label", *map(str, range(16))])
    np.savetxt(tmp_path / "data.csv", np.c_[labels, X], "%s", ",", header=header, comments="")
    options = ["--only", ",".join(NAMES), "--trials", "1", "--jobs", "1", "--json"]
    fitted = python("-c", COMMAND, "fit", "data.csv", "--out", "run", *options)
    assert json.loads(fitted.stdout)["members"][0]["recipe"] == " → ".join(NAMES)

    rows = python("-c", COMMAND, "predict", "run", "data.csv").stdout.splitlines()[1:]
    assert [row.split(",")[1] for row in rows] == labels.tolist()
    np.savetxt(tmp_path / "data.csv", np.c_[X[:, 0], X], delimiter=",", header=header, comments="")
    options[1] = "my_extractor,my_regressor"
    fitted = python("-c", COMMAND, "fit", "data.csv", "--out", "numeric", *options)
    assert json.loads(fitted.stdout)["members"][0]["recipe"] == "my_extractor → my_regressor"
    with pytest.raises(UserError, match="Install the distribution automl-ts-my-ranker"):
        load(tmp_path / "run")


@pytest.mark.parametrize(
    ("name", "kind", "reason"),
    [
        ("../up", "ranker", "lower case"),
        ("ridge", "classifier", "taken by automl-ts"),
        ("plugins", "ranker", "holds the built-ins"),
        ("class", "ranker", "Python identifier"),
        ("mine", "extracter", "Did you mean 'extractor'"),
    ],
)
def test_a_wrong_name_or_kind_writes_nothing(name, kind, reason, tmp_path):
    with pytest.raises(UserError, match=reason):
        scaffold(name, kind, tmp_path)
    assert not list(tmp_path.iterdir())


def test_an_existing_folder_is_left_alone(tmp_path):
    readme = scaffold("mine", "ranker", tmp_path) / "README.md"
    readme.write_text("My work")
    with pytest.raises(UserError, match="exists already"):
        scaffold("mine", "ranker", tmp_path)
    assert readme.read_text() == "My work"
