from dataclasses import replace

import numpy as np
import pytest
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict

from automl_ts import read
from automl_ts.data import as_dataset
from automl_ts.plugin.splits import merge_groups
from automl_ts.streams.sample import sample_log
from automl_ts.validation import TASK_TYPES
from automl_ts.validation.groups import find_dependence
from automl_ts.validation.probe import Probe
from studies.benchmarks.hidden_groups import rounds
from tests.curves import bumps, scans, windows
from tests.streams.logs import recordings

AXIS = np.linspace(0, 1, 60)


def found(X, y, **fields):
    task = TASK_TYPES["regression" if y.dtype.kind == "f" else "classification"].of(y)
    data = as_dataset(np.ones(X.shape), y, task=task.name)
    return find_dependence(replace(data, values=X, **fields), task, task.encode(y))


def test_the_probes_held_out_answers_are_those_of_refitting():
    random = np.random.default_rng(0)
    X, y, groups = random.normal(size=(30, 5)), random.normal(size=(30, 2)), np.arange(30) ** 2 % 11
    expected = cross_val_predict(KernelRidge(), X, y, groups=groups, cv=LeaveOneGroupOut())
    probe = Probe(y, np.linalg.inv(X @ X.T + np.eye(30)))
    np.testing.assert_allclose(y - probe.residuals(groups), expected)


@pytest.mark.parametrize("shuffled", [False, True])
@pytest.mark.parametrize(("samples", "repeats"), [(20, 3), (30, 2), (10, 12), (16, 40), (700, 3)])
def test_replicates_are_found_in_any_order(samples, repeats, shuffled):
    X, y, sample = scans(samples, repeats, shuffled=shuffled)
    assert adjusted_rand_score(sample, found(X, y).groups) > 0.9


def faint_samples():
    """Shuffled scans that are too noisy to be seen as twins."""
    return scans(12, 10, noise=1.0, shuffled=True)


@pytest.mark.parametrize("kind", ["text", "number", "date", "id", "target"])
def test_groups_are_taken_from_whatever_records_them(kind):
    X, y, sample = faint_samples()
    minutes = np.arange(120).astype("timedelta64[m]")
    columns = {
        "text": np.char.add("m", sample.astype(str)),
        "number": sample / 3,
        "date": np.datetime64("2024-03-01") + sample + minutes,
    }
    fields = {"metadata": {"decoy": np.arange(120.0) % 7, "x": columns.get(kind, np.ones(120))}}
    if kind == "id":
        fields["ids"] = np.array([f"Pig {own}-{case}" for case, own in enumerate(sample)])
    dependence = found(X, sample * 5 % 12 + 0.5 if kind == "target" else y, **fields)
    assert adjusted_rand_score(sample, dependence.groups) == 1
    (sentence,) = dependence.findings
    assert "12 groups" in sentence
    assert "goes from" in sentence


def test_a_column_is_bound_in_large_data():
    X, y, sample = scans(30, 100, noise=1.0, shuffled=True)
    dependence = found(X, y, metadata={"plate": 1.0 * sample})
    assert (dependence.bound, dependence.groups.max()) == (("cases with the same 'plate'",), 29)


def test_a_column_that_does_not_matter_is_left_alone():
    X, y = bumps(cases=90)
    columns = {"day": np.arange(90.0) // 9, "copy": y.astype(str), "blank": np.full(90, np.nan)}
    assert not found(X, y, metadata=columns).findings


def test_a_few_tight_kinds_in_a_class_are_named_but_not_bound():
    dependence = found(*scans(6, 20, shuffled=True)[:2])
    assert (dependence.bound, dependence.groups.max()) == ((), 119)
    assert "tight clusters" in dependence.findings[0]


def test_a_column_of_three_varieties_is_named_but_three_days_are_bound():
    X, _, kind = scans(3, 30, noise=0.3, shuffled=True)
    y = np.array([1.0, 5.0, 2.0])[kind] + np.random.default_rng(0).normal(0, 0.5, 90)
    varieties = found(X, y, metadata={"variety": 1.0 * kind})
    assert not varieties.bound
    assert "'variety'" in varieties.findings[0]
    assert found(X, y, metadata={"on": np.datetime64("2024-03-01") + kind}).groups.max() == 2


def test_replicates_of_uneven_number_are_found():
    X, y, sample = scans(40, np.arange(40) % 4 + 1, shuffled=True)
    assert adjusted_rand_score(sample, found(X, y).groups) > 0.9


def test_replicates_are_found_through_a_changing_baseline_and_gaps():
    X, y, sample = scans(noise=0.01, shuffled=True)
    X += 5 * np.random.default_rng(1).normal(size=(60, 1, 1))
    X[::7, :, 20], X[3, :, :2] = np.nan, np.nan
    assert adjusted_rand_score(sample, found(X, y).groups) > 0.85


def test_a_stretch_that_holds_both_classes_is_not_cut_into_a_group_for_each():
    random = np.random.default_rng(0)
    y, is_late = random.integers(2, size=300), np.arange(300) >= 150
    # The late cases are of another, more uniform kind, in which the classes differ just as clearly.
    noise = random.normal(size=(300, 1, 60)) * np.where(is_late, 0.3, 1)[:, None, None]
    X = noise + (8 * is_late[:, None] * np.sin(9 * AXIS) + 0.5 * y[:, None] * AXIS)[:, None]
    assert not found(X, y).bound


def test_the_probe_is_not_chosen_for_its_luck_with_single_cases():
    data = read(rounds(np.random.default_rng(1), 1), label="y", task="regression")
    assert found(data.values, data.labels).groups.max() == 19


def test_copies_that_differ_only_by_rounding_are_found_under_a_real_target():
    random = np.random.default_rng(0)
    X = random.normal(size=(40, 1, 60))
    y = np.tile(X[:, 0, 0] + random.normal(0, 0.3, 40), 2)
    assert found(np.concatenate([X, X.round(4)]), y).groups.max() == 39


def test_noisy_replicates_are_found_as_runs():
    X, y, sample = scans(noise=0.6)
    assert adjusted_rand_score(sample, found(X, y).groups) > 0.8


def test_recordings_of_one_source_are_found_though_they_are_not_aligned():
    random, source = np.random.default_rng(0), np.arange(120) // 10
    X = random.normal(size=(120, 2, 400)) * np.exp(random.normal(size=(12, 2, 1)))[source]
    assert adjusted_rand_score(source, found(X, source % 2).groups) > 0.8


def test_declared_groups_are_kept_and_are_no_finding():
    X, y, sample = scans(noise=0.3)
    dependence = found(X, y, groups=sample)
    assert (dependence.groups.tolist(), dependence.findings) == (sample.tolist(), ())


def tight_classes(size):
    def make(seed):
        X, _, sample = scans(40 // size, size, noise=0.01, seed=seed)
        return X, sample

    return make


def waves(seed):
    random, y = np.random.default_rng(seed), np.arange(45) % 3
    X = np.sin(2 * np.pi * ((2 + y[:, None, None]) * AXIS + random.random((45, 1, 1))))
    return X + 0.1 * random.normal(size=X.shape), y


def sorted_by_target(seed):
    random = np.random.default_rng(seed)
    y = np.sort(random.normal(size=60))
    return y[:, None, None] * np.sin(6 * AXIS) + 0.01 * random.normal(size=(60, 1, 60)), y


def standards(seed):
    random = np.random.default_rng(seed)
    y = random.permutation(np.repeat([0, 0.25, 0.5, 1.25, 2.5, 4.5], 10))
    peak = np.exp(-(((AXIS - 0.4) / 0.05) ** 2))
    return y[:, None, None] ** 1.5 * peak + 0.02 * random.normal(size=(60, 1, 60)), y


@pytest.mark.parametrize(
    "make",
    [
        lambda seed: scans(40, 1, seed=seed)[:2],
        lambda seed: bumps(seed=seed),
        tight_classes(20),
        tight_classes(4),
        waves,
        sorted_by_target,
        standards,
    ],
)
def test_independent_cases_are_seldom_bound(make):
    assert sum(bool(found(*make(seed)).bound) for seed in range(10)) <= 1


def test_replicates_with_a_numeric_target_are_found():
    X, _, sample = scans(shuffled=True)
    assert adjusted_rand_score(sample, found(X, sample / 7).groups) > 0.95


@pytest.mark.parametrize("step", [3, 10, 50, 85])
@pytest.mark.parametrize("rescaled", [False, True])
def test_shuffled_windows_are_traced_to_their_recordings(step, rescaled):
    X, recording, start = windows(step=step)
    if rescaled:
        X = ((X - X.mean(axis=2, keepdims=True)) / X.std(axis=2, keepdims=True)).round(6)
    rows = np.random.default_rng(0).permutation(len(X))
    dependence = found(X[rows], recording[rows] % 2)
    assert dependence.bound == ("windows that overlap",)
    np.testing.assert_array_equal(merge_groups(dependence.groups), merge_groups(recording[rows]))
    np.testing.assert_array_equal(dependence.timeline.starts, start[rows])


def test_windows_that_only_touch_do_not_overlap():
    X, recording, _ = windows(step=100, points=1000)
    assert found(X, recording % 2).timeline is None


@pytest.mark.parametrize(
    "X",
    [
        np.zeros((12, 1, 30)),
        np.arange(12.0).reshape(12, 1, 1),
        np.full((12, 2, 30), np.nan),
        np.sin(np.pi / 6 * (np.arange(12)[:, None, None] + np.arange(40))),
        1e150 * np.random.default_rng(0).normal(size=(12, 20, 30)),
    ],
)
@pytest.mark.filterwarnings("error")
def test_degenerate_values_raise_no_error_or_warning(X):
    assert found(X, np.arange(12) % 2).groups.shape == (12,)


@pytest.mark.parametrize("matters", [True, False])
def test_a_logs_recordings_are_bound_by_a_column_that_matters(matters):
    table, mouse = recordings(points=200, count=36), np.arange(36) % 12
    if matters:
        levels = np.random.default_rng(0).permutation(12)[mouse].repeat(200)
        table["acc"] = np.random.default_rng(1).normal(levels, 0.3)
    log = read(table, layout="stream", label="label", id="recording")
    problem, _ = sample_log(replace(log, metadata={"mouse": 1.0 * mouse}), window=32)
    expected = (("cases with the same 'mouse'",), 12) if matters else ((), 36)
    assert (problem.dependence.bound, problem.units) == expected
