import json
import os
import subprocess
import sys

from typer.testing import CliRunner

from automl_ts.cli.app import make_app

WRONG = """
@hookimpl
def automl_ts_extractors():
    return [Spec("wrong", "extractor", "", "automl_ts.plugin.bases:SeriesTransformer")]
"""


def plugins(*arguments):
    return CliRunner().invoke(make_app(), ["plugins", *arguments])


def test_the_listing_is_light_and_names_skipped_plugins(install, tmp_path):
    install("acme", "import no_such_module")
    code = (
        "import atexit, sys; from automl_ts.cli import main; "
        "atexit.register(lambda: print(*sys.modules, file=sys.stderr)); main()"
    )
    done = subprocess.run(
        [sys.executable, "-c", code, "plugins", "--json"],
        env={**os.environ, "PYTHONPATH": str(tmp_path)},
        capture_output=True,
        text=True,
        check=True,
    )
    assert {"ridge", "msvet"} <= {row["name"] for row in json.loads(done.stdout)}
    assert done.stderr.count("The plugin acme (acme) is skipped") == 1
    assert not {"numpy", "sklearn", "torch", "numba"} & set(done.stderr.split())


def test_the_listing_groups_components_by_kind():
    text = plugins().stdout
    assert text.index("Extractors") < text.index("  rocket ") < text.index("Rankers")


def test_new_writes_into_the_working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert plugins("new", "mine", "--kind", "ranker").stdout == "mine\n"
    assert (tmp_path / "mine" / "pyproject.toml").is_file()


def test_check_exits_with_1_on_a_failure(install):
    install("acme", WRONG)
    assert plugins("check", "flatten").exit_code == 0
    result = plugins("check", "acme")
    assert result.exit_code == 1
    assert "wrong fails shapes" in result.stdout


def test_check_fails_for_a_plugin_that_was_skipped(install):
    install("acme", "import no_such_module")
    result = plugins("check", "acme")
    assert result.exit_code == 1
    assert "no_such_module" in result.stdout


def test_a_plugin_that_is_switched_off_is_shown_and_fails_only_its_own_check(install, monkeypatch):
    install("acme", "raise AssertionError")
    monkeypatch.setenv("AUTOML_TS_DISABLE_PLUGINS", "acme")
    monkeypatch.setattr("automl_ts.testing.check_component", lambda spec: [])
    assert "acme is switched off" in plugins().stdout
    assert "acme is switched off" in plugins("--json").stderr
    assert plugins("check").exit_code == 0
    assert plugins("check", "acme").exit_code == 1
