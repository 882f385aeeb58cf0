"""Each script in studies/ runs, on tiny made-up data, and prints its figures."""

import importlib
import re
import shlex
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from aeon.transformations.collection.interval_based import QUANTTransformer

from automl_ts.launch import fit
from automl_ts.run.settings import Settings
from studies.benchmarks.harness import official_split, record, run
from tests.curves import bumps, mixtures

STUDIES = Path(__file__).parents[2] / "studies"
SCRIPTS = [
    ("benchmarks.deploy", "onnx ucr/Beef --runs runs", r"Mean difference -?0\.0000"),
    ("benchmarks.hidden_groups", "--runs 1 --trials 1", "estimate +truth"),
    ("benchmarks.honesty", "--seeds 1 --trials 1", r"beats_chance +mean +0\.0+ +0\.0"),
    ("benchmarks.objective", "--set Beef --seconds 0.05", "Objective"),
    ("benchmarks.portfolio", "data/ucr/Beef data/regression/Fat --first 0 {more}", "sem"),
    ("benchmarks.ratios", "fat.csv", r"ours +0\.5 "),
    ("benchmarks.screening", "--trials 1", "Both named in . of 1"),
    ("benchmarks.selection", "runs/Beef --resamples 2", "forward selection"),
    ("benchmarks.shared_fits", "--seeds 1", "channel +flatten"),
    ("benchmarks.speed", "--dataset Beef --megabytes 0.1", "quantiles.*\n.*\n.*wide.*\n.*long"),
    ("benchmarks.streams", "life --seeds 1 --trials 1", "covered"),
    ("benchmarks.transfer", "--trials 1 --draws 1", r"unchanged +1\.0"),
    ("papers.lifting_picture", "data/ucr/Beef/Beef_TRAIN.ts --epochs 1 --out picture.png", ""),
]
SMALLER = {
    "benchmarks.shared_fits": {"EXTRACTORS": ["flatten"], "CASES": 10},
    "benchmarks.speed": {"PEERS": {"quantiles": QUANTTransformer}},
    "benchmarks.transfer": {"PAIRS": [("fat", "sugarcane_a", "sugarcane_a")]},
}
MORE = "--more 'flatten → ridge' --more 'flatten → pls' --more 'spectrum → flatten → ridge'"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    root = tmp_path_factory.mktemp("studies")
    for name, (X, y) in {"ucr/Beef": bumps(60, 32), "regression/Fat": mixtures(60)}.items():
        (place := root / "data" / name).mkdir(parents=True)
        header = "@classLabel true 0 1" if name == "ucr/Beef" else "@targetLabel true"
        lines = [f"{','.join(map(str, x.ravel()))}:{label}" for x, label in zip(X, y, strict=True)]
        for part, rows in ("TRAIN", lines[:30]), ("TEST", lines[30:]):
            (place / f"{place.name}_{part}.ts").write_text("\n".join([header, "@data", *rows]))
    sheet = pd.DataFrame(X, columns=900 + np.arange(X.shape[1])).assign(fat=20 + y - np.median(y))
    (root / "data" / "transfer").mkdir()
    sheet.to_csv(root / "data/transfer/sugarcane_a.csv.gz", index=False)
    (root / "data/regression/INDEX.csv").write_text("name,kind,rmse_pls,rmse_drcif\nFat,spectra,2,")
    (root / "fat.csv").write_text("study,dataset,arm,rmse\nspectra,Fat,ours,1")
    train, test = official_split(root / "data/ucr/Beef")
    fit(train, Settings(trials=2, in_process=True, jobs=1), test=test, out=root / "runs" / "Beef")
    return root


@pytest.mark.parametrize(("name", "line", "printed"), SCRIPTS, ids=[row[0] for row in SCRIPTS])
def test_a_script_runs(name, line, printed, folder, monkeypatch, capsys):
    script, arguments = importlib.import_module(f"studies.{name}"), line.format(more=MORE)
    if hasattr(script, "record"):
        arguments += " --out results"
    for constant, value in SMALLER.get(name, {}).items():
        monkeypatch.setattr(script, constant, value)
    monkeypatch.setattr(sys, "argv", [name, *shlex.split(arguments)])
    monkeypatch.chdir(folder)
    Path("picture.png").unlink(missing_ok=True)
    with pytest.raises(SystemExit, match=r"^0$"):
        run(script.main)
    assert re.search(printed, capsys.readouterr().out)
    assert Path("picture.png").exists() == ("picture.png" in line)


def test_every_script_is_tested_and_listed():
    found = {f"{p.parent.name}.{p.stem}" for p in STUDIES.glob("[bp]*/*.py")}
    assert found - {"benchmarks.harness"} == {name for name, *_ in SCRIPTS}
    readme = (STUDIES / "README.md").read_text("utf-8")
    files = [path.name for path in STUDIES.rglob("*") if path.suffix in (".py", ".toml")]
    assert [name for name in files if f"`{name}`" not in readme] == []


def test_every_result_file_says_which_version_made_it():
    for path in STUDIES.glob("*/results/*.csv"):
        versions = pd.read_csv(path).filter(regex="^versions?$")
        assert versions.shape[1] == 1, path
        assert versions.notna().all(axis=None), path


def test_a_measurement_is_made_once(tmp_path):
    path = tmp_path / "results.csv"
    for seed, value in (0, 1), (1, 2), (0, 3):
        record(path, lambda seed, value=value: [{"value": value}], [{"seed": seed}])
    assert pd.read_csv(path)["value"].tolist() == [1, 2]
