import sys
from dataclasses import replace

import pytest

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
    "beside.py": "",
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
    assert (code() != before) == (name != "mine/another.py")
    assert "mine" not in sys.modules


def test_defaults_count_and_descriptions_do_not(site):
    assert code(replace(SPEC, params={"size": 4})) != code() == code(replace(SPEC, description="x"))


def test_unrecorded_code_is_trusted_only_for_built_ins():
    installed = {"ours": Provenance("automl-ts", "1", "a"), "theirs": Provenance("other", "1", "b")}
    assert changed_components(dict.fromkeys(["ours", "theirs", "gone"]), installed) == {"theirs"}
    assert changed_components({"ours": "z", "theirs": "b"}, installed) == {"ours"}
