import importlib
import sys
import time
from dataclasses import replace

import pytest

from automl_ts import UserError
from automl_ts.plugin import Spec
from automl_ts.plugin.provenance import Provenance, changed_components, provenance_of

SPEC = Spec("mine", "extractor", "", "mine.extractor:Mine", params={"size": 3})
FILES = {
    "mine/__init__.py": "",
    "mine/extractor.py": "import numpy\nfrom . import filters\ndef lazily():\n    import beside\n",
    "mine/filters.py": "from mine.deep.down import depth\n",
    "mine/deep/__init__.py": "",
    "mine/deep/down.py": "depth = 1\n",
    "mine/weights.bin": "123",
    "mine/another.py": "",
    "beside.py": "BANDS = 'bands.json'\n",
    "bands.json": "[]",
}


@pytest.fixture
def site(tmp_path, monkeypatch):
    for name, text in FILES.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    return tmp_path


def code(spec=SPEC):
    return provenance_of([spec])["mine"].code


@pytest.mark.parametrize("name", FILES)
def test_code_is_all_that_the_component_imports_or_carries(site, name):
    before = code()
    (site / name).write_text(FILES[name] + "\nedited = True\n")
    assert (code() != before) == (name not in ("mine/another.py", "bands.json"))
    assert "mine" not in sys.modules


def test_code_in_memory_that_is_older_than_its_files_is_refused_until_it_is_reloaded(site):
    (site / "front.py").write_text("from beside import BANDS\n")
    spec, modules = replace(SPEC, target="front:Mine"), ("beside", "front")
    importlib.import_module("front")
    try:
        before = code(spec)
        time.sleep(0.02)  # A file's time is coarser than the clock.
        (site / "beside.py").write_text("BANDS = 'others'\n")
        for name in modules:
            with pytest.raises(UserError, match=f"beside was edited after {name} was imported"):
                code(spec)
            importlib.reload(sys.modules[name])
        assert code(spec) != before
    finally:
        for name in modules:
            del sys.modules[name]


def test_defaults_count_and_descriptions_do_not(site):
    assert code(replace(SPEC, params={"size": 4})) != code() == code(replace(SPEC, description="x"))


def test_unrecorded_code_is_trusted_only_for_built_ins():
    installed = {"ours": Provenance("automl-ts", "1", "a"), "theirs": Provenance("other", "1", "b")}
    assert changed_components(dict.fromkeys(["ours", "theirs", "gone"]), installed) == {"theirs"}
    assert changed_components({"ours": "z", "theirs": "b"}, installed) == {"ours"}


def test_a_folder_without_an_init_file_is_followed(site):
    (site / "mine/deep/__init__.py").unlink()
    before = code()
    (site / "mine/deep/down.py").write_text("depth = 2\n")
    assert code() != before


def test_a_library_on_the_python_path_is_not_the_components_code(site, monkeypatch):
    (site / "modules/beside-1.dist-info").mkdir(parents=True)
    (site / "modules/beside-1.dist-info/INSTALLER").write_text("pip")
    (site / "beside.py").rename(site / "modules/beside.py")
    monkeypatch.syspath_prepend(site / "modules")
    before = code()
    (site / "modules/beside.py").write_text("edited = True\n")
    assert code() == before


def test_an_edit_between_the_import_and_the_first_fit_is_noticed(site, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    importlib.import_module("beside")
    try:
        time.sleep(0.02)
        (site / "beside.py").write_text("BANDS = 'others'\n")
        with pytest.raises(UserError, match="beside was edited"):
            code(replace(SPEC, target="beside:Mine"))
    finally:
        del sys.modules["beside"]


def test_a_plugins_digest_is_the_one_that_its_old_run_folders_recorded(site):
    assert code(replace(SPEC, target="mine.filters:Mine")) == "853ecb2582c8"


def test_a_capital_letter_in_a_specs_name_changes_neither_its_digest_nor_its_recipes(site):
    spec = replace(SPEC, name="Mine", target="mine.filters:Mine")
    assert provenance_of([spec])["Mine"].code == "853ecb2582c8"
    assert spec.spelt_params == {}
