import errno
import io
import json
import os
import subprocess
import sys
import zipfile
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from automl_ts import UserError, load
from automl_ts.model import archive
from automl_ts.model.file import require_storable
from automl_ts.plugin import Spec
from automl_ts.plugin.bases import SeriesTransformer
from automl_ts.plugin.registry import Registry
from tests.model.building import build, entries_of, rewrite, stage_named, waves

X = waves(9, seed=5)[0]


class Powers(SeriesTransformer):
    def __init__(self, power=1, finish=np.asarray):
        self.power = power
        self.finish = finish

    def learn(self, X, y, context):
        self._centre = X.mean(axis=0)

    def apply(self, X):
        return self.finish((X - self._centre) ** self.power).reshape(len(X), -1)


POWERS = Spec("powers", "extractor", "", Powers)


@pytest.fixture(scope="module")
def model():
    return build("flatten → ridge", "(dwt → flatten) + flatten → anova → pls_da")


@pytest.fixture
def path(model, tmp_path):
    model.save(tmp_path / "model.amts")
    return tmp_path / "model.amts"


@pytest.fixture
def plugin_path(tmp_path):
    build("powers → ridge", plugins=[POWERS]).save(tmp_path)
    return tmp_path / "model.amts"


def test_a_loaded_model_is_the_same(model, path):
    loaded = load(path.parent)
    np.testing.assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))
    assert loaded.schema == model.schema
    assert [m.pipeline.recipe for m in loaded.members] == [m.pipeline.recipe for m in model.members]


def test_saving_a_loaded_model_gives_the_same_bytes(path):
    load(path).save(path.with_name("again.amts"))
    assert path.with_name("again.amts").read_bytes() == path.read_bytes()


@pytest.mark.parametrize(
    "classes", [["007", "1.0", "é"], np.array([-1, 0, 7], np.int8), [1.0, 2.0, 3.0]]
)
def test_classes_keep_their_type(classes, tmp_path):
    model = build("flatten → ridge", classes=classes)
    model.save(tmp_path)
    np.testing.assert_array_equal(load(tmp_path).classes, model.classes, strict=True)


def test_built_ins_are_plain_data_stored_once(path):
    entries = entries_of(path)
    stages = json.loads(entries["manifest.json"])["stages"].values()
    assert {name.rpartition(".")[2] for name in entries} == {"json", "npy"}
    assert b"automl_ts" not in entries["manifest.json"]
    assert b"sklearn" not in entries["manifest.json"]
    assert not [name for stage in stages for name in stage["state"] if name.startswith("_")]
    assert [stage["name"] for stage in stages].count("flatten") == 1


def test_loading_imports_only_what_the_members_need(path):
    code = f"import sys, automl_ts; automl_ts.load({str(path)!r}).predict({X.tolist()})"
    code += "; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "pywt" in modules
    assert not {"torch", "skops", "optuna", "matplotlib", "numba"} & set(modules)
    ours = {name.split(".")[1] for name in modules if name.startswith("automl_ts.")}
    assert not ours & {"search", "workers", "training", "evaluation", "run", "nn"}


def test_new_defaults_do_not_alter_an_old_model(plugin_path):
    before = load(plugin_path, [POWERS]).predict_proba(X)
    after = load(plugin_path, [replace(POWERS, params={"power": 2})]).predict_proba(X)
    np.testing.assert_array_equal(after, before)


def test_a_function_among_the_parameters_comes_from_the_spec(tmp_path):
    spec = replace(POWERS, params={"finish": lambda X: np.abs(X)})
    model = build("powers → ridge", plugins=[spec])
    model.save(tmp_path)
    np.testing.assert_array_equal(load(tmp_path, [spec]).predict_proba(X), model.predict_proba(X))


class Forgetful(Powers):
    def learn(self, X, y, context):
        self.finish.centre = X.mean(axis=0)

    def apply(self, X):
        return (X - self.finish.centre).reshape(len(X), -1)


def test_a_model_that_would_not_load_is_not_saved(plugin_path):
    spec = replace(POWERS, target=Forgetful, params={"finish": SimpleNamespace(centre=0)})
    model, before = build("powers → ridge", plugins=[spec]), plugin_path.read_bytes()
    with pytest.raises(UserError, match=r"would not load.*self-check.*powers"):
        model.save(plugin_path)
    assert plugin_path.read_bytes() == before
    cases, pipeline = model.read(X), model.members[0].pipeline
    with pytest.raises(UserError, match="powers cannot be saved: it would give other answers"):
        require_storable(pipeline, Registry([spec]).catalog, cases, model.task)


def test_the_class_weights_in_a_member_of_format_1_still_apply(model, path):
    def to_format_1(manifest, _):
        for name in ("task", "decision", "detector", "fingerprints", "sections"):
            del manifest[name]
        manifest.update(format=1, classes=manifest.pop("target")["classes"])
        for member, tilt in zip(manifest["members"], tilts, strict=True):
            answers = np.array(member["answers"]) * tilt
            member.update(tilt=tilt, classifier=member.pop("head"))
            member["answers"] = (answers / answers.sum(axis=1, keepdims=True)).tolist()

    tilts, cases = [[1, 2, 9], [4, 1, 1]], model.read(X)
    rewrite(path, to_format_1)
    odds = np.array([m.pipeline.outputs(cases, model.task) for m in model.members])
    odds *= np.array(tilts)[:, None]
    load(path).save(path)
    expected = (odds / odds.sum(axis=2, keepdims=True)).mean(axis=0)
    np.testing.assert_allclose(load(path).predict_proba(X), expected, atol=1e-9)


def test_an_unpackaged_plugin_must_be_passed(plugin_path):
    with pytest.raises(UserError, match=r"'powers'.*plugins=\["):
        load(plugin_path)


def test_a_missing_plugin_names_its_distribution(plugin_path):
    source = {"plugin": "automl-ts-powers", "version": "1.2"}
    rewrite(plugin_path, lambda manifest, _: manifest["components"].update(powers=source))
    with pytest.raises(UserError, match="Install the distribution automl-ts-powers"):
        load(plugin_path)


@pytest.mark.parametrize("finish", [np.negative, lambda X: X[:, 0], lambda X: X * 1.2])
def test_a_plugin_that_now_behaves_differently_is_caught(plugin_path, finish):
    source = {"plugin": "automl-ts-powers", "version": "1.2"}
    rewrite(plugin_path, lambda manifest, _: manifest["components"].update(powers=source))
    changed = replace(POWERS, params={"finish": finish})
    with pytest.raises(UserError, match=r"self-check.*powers \(automl-ts-powers 1.2 then, unpack"):
        load(plugin_path, [changed])


def test_rounding_passes_the_self_check(plugin_path):
    rounded = replace(POWERS, params={"finish": lambda X: X * (1 + 1e-4)})
    assert load(plugin_path, [rounded]).predict(X).shape == (9,)


def test_a_plugin_that_lost_a_parameter_is_named(plugin_path):
    with pytest.raises(UserError, match=r"cannot be restored.*powers"):
        load(plugin_path, [replace(POWERS, target=SeriesTransformer)])


@pytest.mark.parametrize("share", [0, 0.1, 0.5, 0.999])
def test_a_truncated_file_is_refused(path, share):
    os.truncate(path, int(share * path.stat().st_size))
    with pytest.raises(UserError, match="cut short"):
        load(path)


def test_a_flipped_bit_is_refused_or_harmless(model, path):
    original, expected, refused = path.read_bytes(), model.predict_proba(X), 0
    for place in np.random.default_rng(0).integers(len(original), size=40):
        path.write_bytes(original[:place] + bytes([original[place] ^ 4]) + original[place + 1 :])
        try:
            np.testing.assert_array_equal(load(path).predict_proba(X), expected)
        except UserError:
            refused += 1
    assert refused > 30


@pytest.mark.parametrize("name", ["manifest.json", "arrays/1.npy"])
def test_an_edited_entry_is_refused(path, name):
    entries = entries_of(path)
    entries[name] += b" "
    with zipfile.ZipFile(path, "w") as file:
        for entry, content in entries.items():
            file.writestr(entry, content)
    with pytest.raises(UserError, match=f"{name} does not match its checksum"):
        load(path)


def test_a_zip_bomb_is_refused(path):
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED) as file:
        file.writestr("arrays/big.npy", bytes(2**22))
    with pytest.raises(UserError, match="would unpack to"):
        load(path)


@pytest.mark.parametrize("limit", ["MOST_ENTRIES", "MOST_JSON_BYTES"])
def test_a_file_over_a_limit_is_refused(path, monkeypatch, limit):
    monkeypatch.setattr(archive, limit, 5)
    with pytest.raises(UserError, match="over the limit"):
        load(path)


@pytest.mark.parametrize(
    ("descr", "shape", "reason"),
    [("<f8", (10**12,), "claims 8,000,000,000,000 bytes"), ("|O", (1,), "not plain values")],
)
def test_a_lying_or_pickled_array_is_refused(path, descr, shape, reason):
    header = io.BytesIO()
    fields = {"descr": descr, "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(header, fields)
    rewrite(path, lambda _, entries: entries.update({"arrays/1.npy": header.getvalue() + bytes(8)}))
    with pytest.raises(UserError, match=reason):
        load(path)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda m, _: m.update(format=4, more=1), "format 4.*Upgrade"),
        (lambda m, _: m.pop("schema"), "manifest.schema: Field required"),
        (lambda m, _: m["members"][0].update(weight=5), "weights do not sum to 1"),
        (lambda m, _: m["members"][0].update(head="other"), "members' stages"),
        (lambda m, _: m.update(decision={"class_weights": [1]}), "3 outputs for each"),
        (lambda m, _: stage_named(m, "ridge").update(name="os:system"), "stages' components"),
        (lambda m, _: m["target"].update(classes={"code": "1"}), "unknown kind of value"),
        (lambda m, _: m["target"].update(classes=m["probe"]), "classes do not match"),
        (lambda m, _: stage_named(m, "prepare")["state"].update(length_=10**9), "stretches"),
        (lambda _, entries: entries.pop("arrays/1.npy"), "arrays/1.npy is missing"),
    ],
)
def test_an_unsound_manifest_is_refused(path, change, reason):
    rewrite(path, change)
    with pytest.raises(UserError, match=reason):
        load(path)


@pytest.mark.parametrize("name", ["predict_proba", "get_params", "__class__", "__deepcopy__"])
def test_state_cannot_overwrite_a_method(path, name):
    rewrite(path, lambda manifest, _: stage_named(manifest, "ridge")["state"].update({name: 1}))
    with pytest.raises(UserError, match=f"would overwrite '{name}'"):
        load(path)


def test_a_full_disk_leaves_the_old_file(model, path, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    before = path.read_bytes()
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(UserError, match="No space left"):
        replace(model, probe=X).save(path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_paths_that_cannot_be_used(model, tmp_path):
    with pytest.raises(UserError, match=r"Cannot write .*absent"):
        model.save(tmp_path / "absent" / "model.amts")
    with pytest.raises(UserError, match=r"Cannot read the model .*model\.amts"):
        load(tmp_path)
    (tmp_path / "model.amts").mkdir()
    with pytest.raises(UserError, match="not a regular file"):
        model.save(tmp_path)
