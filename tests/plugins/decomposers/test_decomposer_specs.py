"""What the engine relies on, for every decomposer at every corner of its search space."""

from itertools import product

import numpy as np
import pytest
import pywt

from automl_ts.plugin import Choice, Shape
from automl_ts.plugin.bases import SeriesTransformer
from automl_ts_plugins.specs.decomposers import RULES, automl_ts_decomposers

SPECS = {spec.name: spec for spec in automl_ts_decomposers()}


def corners(spec):
    axes = [d.values if isinstance(d, Choice) else (d.low, d.high) for d in spec.space.values()]
    yield dict(spec.params)
    for values in product(*axes):
        yield {**spec.params, **dict(zip(spec.space, values, strict=True))}


@pytest.mark.parametrize("name", [name for name in SPECS if name not in RULES])
@pytest.mark.parametrize("length", [0, 4, 45])
def test_output_is_finite_declared_located_and_free_of_its_batch(name, length):
    spec = SPECS[name]
    length = max(length, spec.min_length)
    X = np.random.default_rng(0).normal(size=(4, 3, length)).astype(np.float32)
    X[0], X[:, 1], X[:, 2] = 2.5, 0, -1
    before = X.copy()
    for params in corners(spec):
        decomposer = spec.load()(**params).fit(X)
        out = decomposer.transform(X)

        shape = Shape(4, 3, length, 2)
        declared = spec.output(shape, params) if spec.output else shape
        assert (out.shape, out.dtype) == ((4, declared.channels, declared.length), np.float32)
        assert np.isfinite(out).all()
        assert not np.shares_memory(out, X)
        np.testing.assert_allclose(decomposer.transform(X[2:3]), out[2:3], atol=1e-6)
        if name not in ("gravity", "magnitude"):  # Their channels are not those of the input.
            assert len(decomposer.origins()) == declared.length
            assert all(0 <= o.start < o.stop <= length for o in decomposer.origins())
    np.testing.assert_array_equal(X, before)


@pytest.mark.parametrize(
    ("name", "params"),
    [("chemometric", {"scatter": "msc", "baseline": "linear"}), ("dwt", {}), ("spectrum", {})]
    + [("mcwt", {"rule": rule, "shrinkage": "soft"}) for rule in RULES],
)
def test_chunks_change_neither_the_fit_nor_the_output(name, params, monkeypatch):
    X = np.random.default_rng(0).normal(size=(7, 2, 40)).cumsum(axis=2)
    X[:, 1, 20] += 30
    decomposer = SPECS[name].load()(**params)
    whole = decomposer.fit_transform(X)
    monkeypatch.setattr("automl_ts_plugins.chunks.CHUNK_VALUES", 2 * X[0].size)
    np.testing.assert_allclose(decomposer.fit_transform(X), whole, atol=1e-5)


@pytest.mark.parametrize("wavelet", ["haar", "db7", "sym5", "coif2", "dmey"])
def test_declared_length_knows_every_family(wavelet):
    spec = SPECS["dwt"]
    params = {**spec.params, "wavelet": wavelet, "drop": 1}
    for length in (9, 87, 88, 301):
        out = spec.load()(**params).fit_transform(np.ones((1, length)))
        assert spec.output(Shape(1, 1, length, 2), params).length == out.shape[2]


@pytest.mark.parametrize("rule", RULES)
def test_a_preset_fixes_its_rule(rule):
    preset = SPECS[rule]
    assert preset.preset
    assert "rule" not in preset.space
    assert preset.load()(**preset.params).rule == rule


@pytest.mark.parametrize(
    ("name", "params", "message"),
    [
        ("difference", {"order": 0}, "order must be"),
        ("difference", {"order": 8}, "leaves nothing"),
        ("spectrum", {"scale": "db"}, "scale must be one of"),
        ("dwt", {"wavelet": "bior2.2"}, "orthogonal"),
        ("dwt", {"wavelet": "morl"}, "orthogonal"),
        ("dwt", {"level": 1.5}, "level must be"),
        ("dwt", {"drop": -1}, "drop must be"),
        ("mcwt", {"rule": "visu"}, "rule must be one of"),
        ("mcwt", {"xi": -1}, "xi must be"),
        ("chemometric", {"window": 4}, "odd"),
        ("chemometric", {"window": 3, "derivative": 3}, "window must be"),
        ("chemometric", {"derivative": 7}, "too few"),
    ],
)
def test_a_wrong_parameter_is_named(name, params, message):
    with pytest.raises(ValueError, match=message):
        SPECS[name].load()(**params).fit(np.ones((2, 8)))


CURVES = np.random.default_rng(0).normal(size=(5, 2, 64)).cumsum(axis=2)


@pytest.mark.parametrize("name", SPECS)
def test_the_bands_end_to_end_are_the_output(name):
    decomposer = SPECS[name].load()(**SPECS[name].params).fit(CURVES)
    bands = decomposer.bands(CURVES)
    assert all(bands)
    assert len(bands) <= 4
    np.testing.assert_array_equal(np.dstack([*bands.values()]), decomposer.transform(CURVES))


@pytest.mark.parametrize("domain", ["coefficients", "signal"])
def test_wavelet_bands_are_those_of_pywavelets(domain):
    bands = SPECS["dwt"].load()(level=2, domain=domain).fit(CURVES).bands(CURVES)
    options = {"wavelet": "db4", "level": 2, "mode": "periodization"}
    if domain == "signal":
        expected = pywt.mra(CURVES, transform="dwt", **options)
    else:
        expected = pywt.wavedec(CURVES, **options)
    assert list(bands) == ["approximation 2", "detail 2", "detail 1"]
    np.testing.assert_allclose(np.dstack([*bands.values()]), np.dstack(expected), atol=1e-4)


def test_thresholded_curves_add_up_to_the_denoised_signal():
    mcwt = SPECS["mcwt"].load()(domain="signal", shrinkage="soft").fit(CURVES)
    np.testing.assert_allclose(sum(mcwt.bands(CURVES).values()), mcwt.transform(CURVES), atol=1e-4)


def test_a_decomposer_without_origins_has_one_band():
    class Negative(SeriesTransformer):
        def apply(self, X):
            return -X

    assert Negative().fit([[1, 2]]).bands([[3, 4]])["series"].tolist() == [[[-3, -4]]]
