import numpy as np
import pytest
import torch

from automl_ts.nn import seeded
from automl_ts.plugin import Shape
from automl_ts.plugin.protocols import JointDecomposer, Origin
from automl_ts_plugins.decomposers.lifting import Lifting, portable_filter
from automl_ts_plugins.decomposers.lifting_kernels import FusedFilter
from automl_ts_plugins.specs.networks import automl_ts_decomposers

Y = np.arange(16) % 2
PHASES = np.random.default_rng(0).uniform(0, 7, (16, 1, 1))
X = np.sin((0.3 + 0.2 * Y)[:, None, None] * np.arange(32) + PHASES).astype(np.float32)


@pytest.fixture(autouse=True)
def _seed():
    with seeded(0):
        yield


def learned(**params):
    lifting = Lifting(channels=4, epochs=60, learning_rate=0.03, random_state=0, **params)
    return lifting.fit(X, Y)


def candidates(lifting):
    with torch.no_grad():
        return lifting.fitted_module().candidates(torch.from_numpy(X))


def test_the_parameter_count_is_that_of_table_3():
    assert isinstance(Lifting(), JointDecomposer)
    assert sum(weight.numel() for weight in Lifting().build_module(1, 270).parameters()) == 3_564


@pytest.mark.parametrize("split", ["fixed", "adaptive"])
@pytest.mark.parametrize("length", [1, 4, 31, 32])
def test_every_candidate_inverts(split, length):
    module = Lifting(split=split).build_module(2, length)
    for angles in module.split.parameters():
        torch.nn.init.normal_(angles)
    series = torch.randn(3, 2, length)
    rebuilt = module.invert(*module.candidates(series))
    torch.testing.assert_close(rebuilt, series.unsqueeze(2).expand(3, 2, 96, length))


def test_the_coarse_half_follows_the_formula():
    module = Lifting(kernel_sizes=(5, 3), channels=1).build_module(1, 32)
    with torch.no_grad():
        coarse = module.candidates(torch.from_numpy(X))[0][0, :, 0, 1]
        taps = module.updater.taps()[:, 1].numpy()
        bias, scale, shift = module.updater.affine[:, 1].tolist()
    assert np.flatnonzero(taps).tolist() == [1, 2, 3]
    filtered = np.correlate(np.pad(X[0, 0, 1::2], 1, "reflect"), taps[1:4]) + bias
    expected = X[0, 0, 0::2] + np.tanh(scale * np.maximum(filtered, 0) + shift)
    np.testing.assert_allclose(coarse, expected, atol=1e-6)


@pytest.mark.parametrize(("length", "size"), [(1, 3), (2, 5), (3, 7), (9, 1), (20, 5)])
def test_the_fused_filter_has_the_values_and_gradients_of_torch(length, size):
    inputs = [torch.randn(s, requires_grad=True) for s in ((3, length, 19), (size, 19), (3, 19))]
    upstream = torch.randn(3, length, 19)
    fused, portable = (
        (out, *torch.autograd.grad(out, inputs, upstream))
        for out in (FusedFilter.apply(*inputs), portable_filter(*inputs))
    )
    torch.testing.assert_close(fused, portable, atol=1e-4, rtol=1e-4)


def test_lambda1_shrinks_the_details():
    free, held = (candidates(learned(lambda1=weight))[1].abs().mean() for weight in (0, 10))
    assert held < 0.6 * free


def test_lambda2_closes_the_gap_of_the_means():
    free, held = (
        np.abs(candidates(learned(lambda2=weight))[0].mean(1).numpy() - X.mean(2, keepdims=True))
        for weight in (0, 10)
    )
    assert held.mean() < 0.3 * free.mean()


def test_the_adaptive_split_is_learned():
    assert np.abs(learned(split="adaptive").weights_["split.angles"]).min() > 0.01


def test_hard_selection_gives_one_candidate_and_still_trains_the_selector():
    module = Lifting(selection="hard").build_module(1, 32)
    output = module(torch.from_numpy(X))
    joined = torch.cat(module.candidates(torch.from_numpy(X)), dim=1)
    distances = (joined - output.mT.unsqueeze(-1)).abs().amax(dim=1)
    assert (distances.amin(dim=-1) < 1e-6).all()
    output.square().sum().backward()
    assert module.selector.excite.grad.abs().sum() > 0


def test_channels_and_cases_do_not_mix():
    series = np.concatenate([X, X[::-1]], axis=1)
    lifting = Lifting(epochs=1).fit(series, Y)
    whole = lifting.transform(series)
    alone = lifting.transform(series[:1] * [[1], [5]])
    np.testing.assert_allclose(alone[0, 0], whole[0, 0], atol=1e-5)
    assert not np.allclose(alone[0, 1], whole[0, 1], atol=0.1)


def test_an_odd_length_keeps_its_last_point():
    lifting = Lifting(epochs=1).fit(X[..., :5], Y)
    (spec,) = automl_ts_decomposers()
    assert lifting.transform(X[..., :5]).shape == (16, 1, 6)
    assert spec.output(Shape(16, 1, 5, 2), spec.params).length == len(lifting.origins()) == 6
    assert lifting.origins()[2:4] == [Origin(4, 5, "coarse"), Origin(0, 2, "detail")]


@pytest.mark.parametrize(
    "params",
    [{"kernel_sizes": (4,)}, {"kernel_sizes": 3}, {"ratio": 0}, {"lambda1": -1}, {"split": "odd"}],
)
def test_a_bad_parameter_is_named(params):
    with pytest.raises(ValueError, match=next(iter(params))):
        Lifting(**params).fit(X, Y)


def test_the_history_holds_the_three_terms_of_the_papers_loss():
    lifting = Lifting(lambda1=0.5, lambda2=3, epochs=1, batch_size=16, learning_rate=1e-9)
    (row,) = lifting.fit(X, Y).history_.itertuples()
    coarse, detail = (half.numpy() for half in candidates(lifting))
    huber = np.where(abs(detail) < 1, detail**2 / 2, abs(detail) - 0.5)
    gap = coarse.mean(axis=1) - X.mean(axis=2, keepdims=True)
    assert row.detail_loss == pytest.approx(0.5 * huber.mean(), rel=1e-3)
    assert row.mean_loss == pytest.approx(3 * np.mean(gap**2), rel=1e-3)
    assert row.loss == pytest.approx(row.cross_entropy + row.detail_loss + row.mean_loss)
