"""The depthwise part of a lifting filter, fused for training on a CPU.

torch's depthwise convolution and the passes around it take most of the lifting block's time. Here
each row of candidates is filtered, rectified and scaled while it is in the cache.
"""

from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from automl_ts.arrays import Floats, Ints
from automl_ts_plugins.compiling import cached_njit

_INPUTS = "f4[:, :, ::1], i8[::1], f4[:, ::1], f4[:, ::1]"


@cached_njit(f"void({_INPUTS}, f4[:, :, ::1], f4[:, :, ::1])", nogil=True, fastmath={"contract"})
def _forward(
    x: Floats, rows: Ints, taps: Floats, affine: Floats, hidden: Floats, out: Floats
) -> None:
    cases, length, width = x.shape
    bias, scale, shift = affine[0], affine[1], affine[2]
    for case in range(cases):
        for t in range(length):
            for m in range(width):
                hidden[case, t, m] = bias[m]
            for k in range(len(taps)):
                row = rows[t + k]
                for m in range(width):
                    hidden[case, t, m] += taps[k, m] * x[case, row, m]
            for m in range(width):
                out[case, t, m] = max(hidden[case, t, m], np.float32(0)) * scale[m] + shift[m]


@cached_njit(
    f"void({_INPUTS}, f4[:, :, ::1], f4[:, :, ::1], f4[:, :, ::1], f4[:, ::1], f4[:, ::1])",
    nogil=True,
    fastmath={"contract"},
)
def _backward(
    x: Floats,
    rows: Ints,
    taps: Floats,
    affine: Floats,
    hidden: Floats,
    d_out: Floats,
    d_x: Floats,
    d_taps: Floats,
    d_affine: Floats,
) -> None:
    cases, length, width = x.shape
    d_bias, d_scale, d_shift = d_affine[0], d_affine[1], d_affine[2]
    d_hidden = np.empty(width, np.float32)
    for case in range(cases):
        for t in range(length):
            for m in range(width):
                d_active = d_out[case, t, m] * np.float32(hidden[case, t, m] > 0)
                d_hidden[m] = d_active * affine[1, m]
                d_scale[m] += d_active * hidden[case, t, m]
            for m in range(width):
                d_bias[m] += d_hidden[m]
                d_shift[m] += d_out[case, t, m]
            for k in range(len(taps)):
                row = rows[t + k]
                for m in range(width):
                    d_taps[k, m] += d_hidden[m] * x[case, row, m]
                    d_x[case, row, m] += d_hidden[m] * taps[k, m]


@cache
def _reflected_rows(length: int, reach: int) -> Ints:
    return np.pad(np.arange(length, dtype=np.int64), reach, mode="reflect")


class FusedFilter(torch.autograd.Function):
    """Computes `relu(convolution(x, taps) + bias) * scale + shift`, with reflected ends.

    `x` is (cases, time, width), and `taps` is (an odd size, width). The three rows of `affine`
    are the bias, the scale and the shift.
    """

    @staticmethod
    def forward(ctx: Any, x: Tensor, taps: Tensor, affine: Tensor) -> Tensor:
        signal, weights, terms = (t.detach().contiguous().numpy() for t in (x, taps, affine))
        hidden, out = torch.empty(x.shape), torch.empty(x.shape)
        rows = _reflected_rows(x.shape[1], len(taps) // 2)
        ctx.arrays = signal, rows, weights, terms, hidden.numpy()
        _forward(*ctx.arrays, out.numpy())
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_out: Tensor) -> tuple[Tensor, ...]:
        signal, _, weights, terms, _ = ctx.arrays
        gradients = tuple(torch.zeros(array.shape) for array in (signal, weights, terms))
        _backward(*ctx.arrays, d_out.contiguous().numpy(), *(g.numpy() for g in gradients))
        return gradients
