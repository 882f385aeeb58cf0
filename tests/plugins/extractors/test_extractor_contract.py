"""What the engine relies on in every extractor."""

import copy
import subprocess
import sys

import numpy as np
import pytest
from sklearn.base import clone

from automl_ts.plugin import Shape
from automl_ts_plugins.specs.extractors import automl_ts_extractors

SPECS = {spec.name: spec for spec in automl_ts_extractors()}
every_extractor = pytest.mark.parametrize("name", SPECS)


def params_of(name):
    spec = SPECS[name]
    return {**spec.params, **({spec.effort.param: spec.effort.least} if spec.effort else {})}


def build(name, **params):
    extractor = SPECS[name].load()(**params_of(name) | params)
    if "random_state" in extractor.get_params():
        extractor.set_params(random_state=0)
    return extractor


def sample(*shape):
    X = np.random.default_rng(0).standard_normal(shape, np.float32)
    return X, np.arange(len(X)) % 2


@every_extractor
def test_the_spec_holds_the_constructors_defaults(name):
    assert SPECS[name].params.items() <= SPECS[name].load()().get_params().items()


@every_extractor
@pytest.mark.parametrize(("channels", "length"), [(1, 1), (2, 4), (3, 13), (70, 33), (1, 5000)])
def test_the_spec_foretells_the_output(name, channels, length):
    length = max(length, SPECS[name].min_length)
    X, y = sample(2, channels, length)
    features = build(name).fit_transform(X, y)
    expected = SPECS[name].output(Shape(2, channels, length, 2), params_of(name))
    assert features.shape == (2, expected.width)
    assert features.dtype == np.float32
    assert np.isfinite(features).all()


@every_extractor
def test_a_case_depends_on_neither_its_batch_nor_the_threads(name, monkeypatch):
    X, y = sample(37, 2, 45)
    before = X.copy()
    extractor = build(name).fit(X, y)
    features = extractor.transform(X)
    # A lone case is summed in another order, and so rounded differently.
    np.testing.assert_allclose(extractor.transform(X[21:22]), features[21:22], 2e-5, 2e-5)
    monkeypatch.setattr("automl_ts_plugins.chunks.CHUNK_VALUES", 1000)
    extractor.n_jobs = 3
    np.testing.assert_allclose(extractor.transform(X[::-1]), features[::-1], 2e-5, 2e-5)
    np.testing.assert_array_equal(X, before)


@every_extractor
def test_the_seed_and_the_plain_state_each_restore_a_fit(name):
    X, y = sample(6, 2, 30)
    fitted = build(name).fit(X, y)
    restored = clone(fitted)
    for key, value in vars(fitted).items():
        if key.endswith("_"):
            array = np.array(value)
            assert array.dtype.kind in "bif"
            array.flags.writeable = False
            setattr(restored, key, array if isinstance(value, np.ndarray) else value)
    np.testing.assert_array_equal(restored.transform(X), fitted.transform(X))
    np.testing.assert_array_equal(clone(fitted).fit_transform(X, y), fitted.transform(X))


@every_extractor
def test_constant_training_series_leave_new_features_modest(name):
    X, y = sample(4, 2, 20)
    extractor = build(name).fit(np.full_like(X, 0.3), y)
    assert np.abs(extractor.transform(X)).max() < 1e4


@pytest.mark.parametrize("name", ["rocket", "hydra", "shapelets", "dictionary"])
def test_altered_state_is_refused_before_a_compiled_loop_reads_it(name):
    X, y = sample(4, 2, 40)
    fitted = build(name).fit(X, y)
    indices = {"dilations_", "counts_", "subsets_", "widths_"} & set(vars(fitted))
    floats = {"biases_", "weights_", "values_", "thresholds_", "filters_", "cuts_"}
    changes = [(key, getattr(fitted, key) + shift) for key in indices for shift in (-999, 999)]
    changes += [(k, v[:-1]) for k, v in vars(fitted).items() if k in indices | floats]
    for key, value in changes:
        altered = copy.copy(fitted)
        setattr(altered, key, value)
        with pytest.raises(ValueError, match="damaged"):
            altered.transform(X)


@pytest.mark.parametrize(
    ("name", "param", "value"),
    [
        ("rocket", "poolings", "max"),
        ("rocket", "features", 0),
        ("hydra", "groups", 1),
        ("shapelets", "normalised", 2),
        ("shapelets", "count", 2.5),
        ("dictionary", "window", 3),
        ("quantiles", "divisor", 0),
        ("scattering", "wavelets", "db4"),
    ],
)
def test_a_bad_parameter_is_named(name, param, value):
    with pytest.raises(ValueError, match=f"{param} must be"):
        build(name, **{param: value}).fit(*sample(4, 1, 20))


@pytest.mark.parametrize("name", [name for name in SPECS if SPECS[name].min_length > 1])
def test_too_short_a_series_is_refused(name):
    with pytest.raises(ValueError, match="points or more"):
        build(name).fit(*sample(4, 1, SPECS[name].min_length - 1))


def test_extractors_without_compiled_loops_do_not_import_numba():
    code = "from automl_ts_plugins.extractors import quantiles, scattering, values; import sys;"
    subprocess.run([sys.executable, "-c", code + "sys.exit('numba' in sys.modules)"], check=True)


@pytest.mark.parametrize(
    ("name", "params"),
    [("rocket", {"poolings": "all"}), ("hydra", {}), ("shapelets", {}), ("dictionary", {})],
)
def test_a_lone_case_that_spans_several_tiles_matches_its_lane_in_a_block(name, params):
    X, y = sample(8, 1, 4301)
    extractor = build(name, **params).fit(X.cumsum(axis=2), y)
    np.testing.assert_allclose(extractor.transform(X[:1]), extractor.transform(X)[:1], 1e-4, 1e-3)
