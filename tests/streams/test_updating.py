import numpy as np
import onnxruntime
import pandas as pd
import pytest

from automl_ts import AutoClassifier, UserError, deploy_run, load, read

# For each activity, gravity's direction and the axis along which the wearer moves.
ACTIVITIES = {"stand": (0, None), "lie": (1, None), "walk": (0, 2), "sway": (0, 1), "crawl": (2, 0)}


def wearer(seed, activities=tuple(ACTIVITIES), bouts=1, gain=1.0):
    random, parts = np.random.default_rng(seed), []
    for name in activities * bouts:
        down, moving = ACTIVITIES[name]
        values = np.eye(3)[down] + random.normal(0, 0.05, (150, 3))
        if moving is not None:
            values[:, moving] += gain * 0.5 * np.sin(np.arange(150))
        parts.append(pd.DataFrame(values, columns=["ax", "ay", "az"]).assign(label=name))
    return pd.concat(parts, ignore_index=True).assign(subject=f"S{seed}")


def swapped(log):
    return log.rename(columns={"ax": "ay", "ay": "ax"})


@pytest.fixture
def auto():
    log = read(pd.concat(map(wearer, range(3))), layout="stream")
    recipe = "quantiles(depth=1) → ridge"
    return AutoClassifier(recipe=recipe, trials=1, window=16, in_process=True, n_jobs=1).fit(log)


def test_a_turned_sensor_is_turned_back_even_for_classes_that_the_new_log_lacks(auto, tmp_path):
    new = swapped(wearer(8))
    assert auto.score(new) < 0.5
    auto.update(swapped(wearer(9, ("stand", "lie", "walk")))).save(tmp_path / "model.amts")
    model = load(tmp_path / "model.amts")
    assert model.evaluate(new).accuracy > 0.9
    assert auto.update_.new[0] < 0.5 < 0.9 < auto.update_.new[1]
    feed = model.feed()
    assert pd.concat([feed.push(new), feed.close()]).prediction.tolist() == list(model.predict(new))


def test_a_gentle_wearer_is_learnt_and_the_other_classes_are_kept(auto):
    new = wearer(8, gain=0.3)
    before = auto.model_.evaluate(new).per_class
    after = auto.update(wearer(9, ("stand", "walk"), 3, gain=0.3)).model_.evaluate(new).per_class
    assert auto.model_.log.rotation is None
    assert after["walk"]["recall"] > 0.8 > 0.5 > before["walk"]["recall"]
    assert min(after[name]["recall"] for name in ("stand", "lie", "crawl")) > 0.8


def test_a_log_without_labels_is_refused(auto):
    with pytest.raises(UserError, match="no labels"):
        auto.update(wearer(9).drop(columns="label"))


def test_a_dropped_recording_takes_no_part_in_an_update(auto):
    kept = wearer(9, ("stand", "walk"))
    expected = auto.update(kept).update_
    found = auto.update(pd.concat([kept, swapped(wearer(8))]), drop="S8").update_
    assert (found.cases, found.new) == (expected.cases, pytest.approx(expected.new))


def test_a_deployed_model_turns_the_sensor_back_too(tmp_path):
    log = read(pd.concat(map(wearer, range(3))), layout="stream")
    auto = AutoClassifier(recipe="flatten → svm", window=16, in_process=True, n_jobs=1).fit(log)
    auto.update(swapped(wearer(9, ("stand", "lie", "walk"))))
    deploy_run(auto, tmp_path)
    rows = swapped(wearer(8, ("stand", "lie")))[["ax", "ay", "az"]].to_numpy(np.float32)
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    probabilities, novelty = session.run(None, {"X": np.stack([rows[:16].T, rows[-16:].T])})
    assert auto.classes_[probabilities.argmax(axis=1)].tolist() == ["stand", "lie"]
    assert novelty.max() < 1
