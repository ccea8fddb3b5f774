"""The convolutions of neural networks, on arrays of shape (batch, channels, *spatial).

Each is a matrix product of the weights with windows of the input. The product reads the windows and their padding as
it loads them, so they are never stored. As in ONNX, the weights are not flipped. `pads` has a (before, after) pair for
each spatial axis, and None stands for no padding, or for strides or dilations of 1.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from gpuarray.api.arguments import as_integers, as_shape
from gpuarray.api.creation.basic import as_arrays, zeros
from gpuarray.api.linalg.contraction import matmul
from gpuarray.api.manipulation.views import flip, permute_dims, reshape
from gpuarray.core.array import GPUArray, Operand
from gpuarray.core.primitives import views
from gpuarray.core.primitives.checks import with_errors_of
from gpuarray.graph.layout import Layout
from gpuarray.transforms.tracing import Custom, bind_custom


class Slide(NamedTuple):
    """How windows slide along a spatial axis."""

    taps: int
    stride: int
    dilation: int
    before: int
    after: int

    @property
    def span(self) -> int:
        return (self.taps - 1) * self.dilation + 1

    def windows(self, length: int) -> int:
        return (self.before + length + self.after - self.span) // self.stride + 1


def convolve(
    x: Operand,
    weights: Operand,
    *,
    strides: Sequence[int] | None = None,
    pads: Sequence[Sequence[int]] | None = None,
    dilations: Sequence[int] | None = None,
    groups: int = 1,
) -> GPUArray:
    """`weights` has shape (outputs, channels / groups, *taps). A negative pad crops the input."""
    x, weights = as_arrays("convolve", (x, weights))
    axes = _axes("convolve", x, weights, strides, pads, dilations, groups)
    if x.shape[1] != weights.shape[1] * groups:
        raise ValueError(f"convolve cannot apply weights {weights.shape} in {groups} groups to shape {x.shape}")
    if any(length + axis.before + axis.after < axis.span for length, axis in zip(x.shape[2:], axes, strict=True)):
        spans = tuple(axis.span for axis in axes)
        raise ValueError(f"convolve cannot fit a window of {spans} in shape {x.shape} with pads {pads}")
    return _correlated(_spread(x, [(axis.before, axis.after, 1) for axis in axes]), weights, axes, groups)


def convolve_transposed(
    x: Operand,
    weights: Operand,
    *,
    strides: Sequence[int] | None = None,
    pads: Sequence[Sequence[int]] | None = None,
    dilations: Sequence[int] | None = None,
    groups: int = 1,
) -> GPUArray:
    """The transpose of `convolve` with the same arguments. `weights` has shape (channels, outputs / groups, *taps).

    Pads crop the result, and negative ones extend it: subtract ONNX's `output_padding` from the pads after.
    """
    x, weights = as_arrays("convolve_transposed", (x, weights))
    axes = _axes("convolve_transposed", x, weights, strides, pads, dilations, groups)
    if x.shape[1] != weights.shape[0]:
        raise ValueError(f"convolve_transposed cannot apply weights {weights.shape} to shape {x.shape}")
    lengths = [(n - 1) * a.stride + a.span - a.before - a.after for n, a in zip(x.shape[2:], axes, strict=True)]
    if min(lengths) < 1:
        raise ValueError(f"convolve_transposed would give lengths {lengths} for shape {x.shape} with pads {pads}")
    # Outputs that are `phases` apart meet the same taps. Each phase is computed as a channel, and they are interleaved,
    # which saves multiplying by the zeros that a stride would put between the inputs.
    phases = [math.gcd(axis.taps, axis.stride) if axis.dilation == 1 else 1 for axis in axes]
    coarse = [Slide(axis.taps // n, 1, axis.dilation, 0, 0) for axis, n in zip(axes, phases, strict=True)]
    margins = [
        (own.span - 1 - axis.before // n, own.span - 1 - axis.after // n, axis.stride // n)
        for axis, own, n in zip(axes, coarse, phases, strict=True)
    ]
    result = _correlated(_spread(x, margins), _by_phase(weights, phases, groups), coarse, groups)
    if max(phases) == 1:
        return result
    kept = [slice(a.before % n, a.before % n + length) for a, n, length in zip(axes, phases, lengths, strict=True)]
    return views.copy(_interleaved(result, phases)[(..., *kept)])


def _axes(
    name: str,
    x: GPUArray,
    weights: GPUArray,
    strides: Sequence[int] | None,
    pads: Sequence[Sequence[int]] | None,
    dilations: Sequence[int] | None,
    groups: int,
) -> list[Slide]:
    rank = x.ndim - 2
    if rank < 1 or weights.ndim != x.ndim or 0 in weights.shape[2:]:
        raise ValueError(
            f"{name} takes an input and weights of one rank, at least 3, and a tap or more on each axis, "
            f"not shapes {x.shape} and {weights.shape}"
        )
    if groups < 1 or weights.shape[0] % groups:
        raise ValueError(f"{name} cannot split weights {weights.shape} into {groups} groups")
    steps = [(1,) * rank if given is None else as_integers(given) for given in (strides, dilations)]
    if any(len(own) != rank or min(own) < 1 for own in steps):
        raise ValueError(f"{name} takes {rank} positive strides and dilations, not {strides} and {dilations}")
    pairs = [(0, 0)] * rank if pads is None else [as_integers(pair) for pair in pads]
    if [len(pair) for pair in pairs] != [2] * rank:
        raise ValueError(f"{name} takes {rank} pairs of pads, not {pads}")
    return [Slide(*numbers, *pair) for *numbers, pair in zip(weights.shape[2:], *steps, pairs, strict=True)]


def _spread(x: GPUArray, margins: list[tuple[int, int, int]]) -> GPUArray:
    """`x` among zeros. Each spatial axis has a margin before and after, which may be negative, and a step."""
    shape, kept, places = list(x.shape[:2]), [], []
    for length, (before, after, step) in zip(x.shape[2:], margins, strict=True):
        shape.append(before + (length - 1) * step + 1 + after)
        first = max(-(before // step), 0)
        count = max(length + min(after // step, 0) - first, 0)
        kept.append(slice(first, first + count))
        places.append(slice(before + first * step, before + (first + count) * step, step))
    inside = x[(..., *kept)]
    if inside.shape == tuple(shape):
        return inside
    spread = zeros(shape, dtype=x.dtype, device=x.device)
    spread[(..., *places)] = inside
    return with_errors_of(spread, x)


def _correlated(x: GPUArray, weights: GPUArray, axes: list[Slide], groups: int) -> GPUArray:
    """The product with every window that lies inside `x`.

    It has a derivative of its own, since that of the product would store a cotangent for each element of each window.
    """

    def function(operands: list[GPUArray]) -> list[GPUArray]:
        x, weights = operands
        windows, counts = _windows(x, axes, groups)
        product = matmul(reshape(weights, (groups, len(weights) // groups, windows.shape[2])), windows)
        return [views.copy(product, (len(x), len(weights), *counts))]

    def backward(kept: list[GPUArray], cotangents: list[GPUArray]) -> list[GPUArray | None]:
        (x, weights), (g,) = kept, cotangents
        unread = [(0, -((length - axis.span) % axis.stride)) for length, axis in zip(x.shape[2:], axes, strict=True)]
        strides, dilations = [axis.stride for axis in axes], [axis.dilation for axis in axes]
        of_x = convolve_transposed(g, weights, strides=strides, pads=unread, dilations=dilations, groups=groups)
        of_weights = matmul(reshape(g, (len(g), groups, len(weights) // groups, -1)), _windows(x, axes, groups)[0].mT)
        return [of_x, views.copy(of_weights.sum(0), weights.shape)]

    if not x.size or not weights.size:
        return function([x, weights])[0]
    return bind_custom(Custom("convolve", function, lambda kept: (function(kept), kept), backward), [x, weights])[0]


def _windows(x: GPUArray, axes: list[Slide], groups: int) -> tuple[GPUArray, list[int]]:
    """A matrix for each image and group, with a window in each column; and how many there are along each axis."""
    taps = [axis.taps for axis in axes]
    (batch, channels, *lengths), (batch_stride, channel_stride, *strides), offset = x._strided
    counts = [(length - axis.span) // axis.stride + 1 for length, axis in zip(lengths, axes, strict=True)]
    across_taps = [stride * axis.dilation for stride, axis in zip(strides, axes, strict=True)]
    across_windows = [stride * axis.stride for stride, axis in zip(strides, axes, strict=True)]
    shape = as_shape((batch, channels, *taps, *counts), of_view=True)
    windows = views.view(x, Layout(shape, (batch_stride, channel_stride, *across_taps, *across_windows), offset), True)
    return reshape(windows, (batch, groups, channels // groups * math.prod(taps), math.prod(counts))), counts


def _by_phase(weights: GPUArray, phases: list[int], groups: int) -> GPUArray:
    """The weights of a transposed convolution as those of a plain one, with an output for each phase of each."""
    channels, outputs, *taps = weights.shape
    taps = [count // n for count, n in zip(taps, phases, strict=True)]
    pairs = [length for pair in zip(taps, phases, strict=True) for length in pair]
    split = reshape(weights, (groups, channels // groups, outputs, *pairs))
    tap_axes, phase_axes = tuple(range(3, split.ndim, 2)), range(4, split.ndim, 2)
    moved = permute_dims(flip(split, tap_axes), (0, 2, *phase_axes, 1, *tap_axes))
    return reshape(moved, (groups * outputs * math.prod(phases), channels // groups, *taps))


def _interleaved(x: GPUArray, phases: list[int]) -> GPUArray:
    """Moves the phases from among the channels to their places on the spatial axes."""
    (batch, channels, *lengths), rank = x.shape, len(phases)
    outer = batch, channels // math.prod(phases)
    order = [axis for number in range(2, 2 + rank) for axis in (number + rank, number)]
    moved = permute_dims(reshape(x, (*outer, *phases, *lengths)), (0, 1, *order))
    return reshape(moved, (*outer, *[length * n for length, n in zip(lengths, phases, strict=True)]))
