import json
from xml.etree import ElementTree

import pytest
import typer
from typer.testing import CliRunner

from automl_ts.cli.compare import compare
from automl_ts.errors import UserError

ODD = r"$\oops{$ <b>[red]&"


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = "".join(f"set{i},0.9{i},0.8,0.1\n" for i in range(6))
    (tmp_path / "table.csv").write_text(f"dataset,{ODD},B,C\n{rows}gap,,0.5,0.5\n")
    app = typer.Typer()
    app.command()(compare)
    return lambda *options: CliRunner().invoke(app, ["table.csv", *options], catch_exceptions=False)


def test_names_stay_text_in_the_tables_and_the_diagrams(run, tmp_path):
    result = run("--methods", f"{ODD}, B")

    assert result.stdout.splitlines()[-1].startswith(ODD)
    assert result.stdout.split()[-5:] == ["6/0/0", "+0.1250", "0.031", "0.031", "significant"]
    assert "'gap'" in result.stderr
    for name in ("critical_difference", "pairwise"):
        assert (
            ODD in ElementTree.parse(tmp_path / "comparison" / f"{name}.svg").getroot().itertext()
        )
        assert (tmp_path / "comparison" / f"{name}.png").read_bytes().startswith(b"\x89PNG")


def test_json(run, tmp_path):
    found = json.loads(run("--json", "--methods", "C,B", "--out", "figures").stdout)

    assert [(m["method"], m["wins"]) for m in found["methods"]] == [("B", 7), ("C", 1)]
    assert found["critical_difference"] == pytest.approx(1.96 / 7**0.5, abs=1e-3)
    assert (tmp_path / "figures" / "pairwise.png").exists()


def test_a_file_in_the_folders_place(run):
    with pytest.raises(UserError, match="Cannot write to"):
        run("--out", "table.csv")
