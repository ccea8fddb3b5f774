"""Convolutions. Inputs have shape (batch, channels, *spatial), and the weights are not flipped."""

import math
from collections.abc import Sequence
from typing import Annotated, Any

from gpuarray.api.linalg import convolution as on_device
from gpuarray.api.linalg.convolution import Slide

from .. import special
from ..definition import onnx_operator
from ..dtypes import BYTES, Array, namespace_of, rounded_like, widened
from ..general.quantization import centred
from .portable import along, counting, filled, on_gpuarray, padded
from .sampling import interpolated, linear_taps, planes_of
from .windows import (
    AutoPad,
    Ints,
    auto_padded,
    per_axis,
    read_slides,
    spatial_shape,
    window_counts,
    windows,
    with_total_pad,
)


@onnx_operator("Conv", since=1, widen=False)
def conv(
    x: Array,
    w: Array,
    b: Array | None = None,
    *,
    auto_pad: AutoPad = "NOTSET",
    dilations: Ints = None,
    group: int = 1,
    kernel_shape: Ints = None,
    pads: Ints = None,
    strides: Ints = None,
) -> Array:
    """`w` has shape (outputs, channels / group, *taps), and `b` one number for each output."""
    return _biased("Conv", _convolved("Conv", x, w, auto_pad, dilations, group, kernel_shape, pads, strides), b)


@onnx_operator("ConvTranspose", since=1, widen=False)
def conv_transpose(
    x: Array,
    w: Array,
    b: Array | None = None,
    *,
    auto_pad: AutoPad = "NOTSET",
    dilations: Ints = None,
    group: int = 1,
    kernel_shape: Ints = None,
    output_padding: Ints = None,
    output_shape: Ints = None,
    pads: Ints = None,
    strides: Ints = None,
) -> Array:
    """The transpose of Conv. `w` has shape (channels, outputs / group, *taps), and pads crop the result."""
    name, rank = "ConvTranspose", x.ndim - 2
    slides = _slides(name, x, w, group, kernel_shape, strides, dilations, pads, is_transposed=True)
    extras = per_axis(name, "output_padding", output_padding, rank, 0)
    wanted = None if output_shape is None else per_axis(name, "output_shape", output_shape[-rank:], rank, 1)
    for axis, (slide, length, extra) in enumerate(zip(slides, x.shape[2:], extras, strict=True)):
        whole = (length - 1) * slide.stride + slide.span + extra
        if wanted is not None or auto_pad.startswith("SAME"):
            total = whole - (wanted[axis] if wanted else length * slide.stride)
            slide = with_total_pad(slide, total, auto_pad) if total > 0 else slide._replace(before=0, after=total)
        elif auto_pad == "VALID":
            slide = slide._replace(before=0, after=0)
        if whole <= slide.before + slide.after:
            raise ValueError(f"{name}: the pads {pads} leave nothing of an axis of length {whole}")
        slides[axis] = slide._replace(after=slide.after - extra)
    return _biased(name, _convolve_transposed(x, w, slides, group), b)


@onnx_operator("ConvInteger", since=10, dtypes=BYTES, mixed=True)
def conv_integer(
    x: Array,
    w: Array,
    x_zero_point: Array | None = None,
    w_zero_point: Array | None = None,
    *,
    auto_pad: AutoPad = "NOTSET",
    dilations: Ints = None,
    group: int = 1,
    kernel_shape: Ints = None,
    pads: Ints = None,
    strides: Ints = None,
) -> Array:
    """Conv of `x - x_zero_point` and `w - w_zero_point` in int32. The second may have a number for each output."""
    operands = _centred(x, x_zero_point), _centred(w, w_zero_point)
    return _convolved("ConvInteger", *operands, auto_pad, dilations, group, kernel_shape, pads, strides)


@onnx_operator(
    "QLinearConv",
    since=10,
    dtypes=BYTES,
    mixed=True,
    types={"x_scale": ("float32",), "w_scale": ("float32",), "y_scale": ("float32",), "b": ("int32",)},
)
def qlinear_conv(
    x: Array,
    x_scale: Array,
    x_zero_point: Array,
    w: Array,
    w_scale: Array,
    w_zero_point: Array,
    y_scale: Array,
    y_zero_point: Array,
    b: Array | None = None,
    *,
    auto_pad: AutoPad = "NOTSET",
    dilations: Ints = None,
    group: int = 1,
    kernel_shape: Ints = None,
    pads: Ints = None,
    strides: Ints = None,
) -> Array:
    """ConvInteger plus `b`, rescaled in float32, rounded to even and saturated to the dtype of `y_zero_point`."""
    name, xp = "QLinearConv", namespace_of(x)
    operands = _centred(x, x_zero_point), _centred(w, w_zero_point)
    sums = _biased(name, _convolved(name, *operands, auto_pad, dilations, group, kernel_shape, pads, strides), b)
    scaled = xp.astype(sums, xp.float32) * along(x_scale * w_scale / y_scale, x.ndim - 2)
    limits = xp.iinfo(y_zero_point.dtype)
    shifted = xp.round(scaled) + xp.astype(y_zero_point, xp.float32)
    return xp.astype(xp.clip(shifted, float(limits.min), float(limits.max)), y_zero_point.dtype)


@onnx_operator("DeformConv", since=19)
def deform_conv(
    x: Array,
    w: Array,
    offset: Array,
    b: Array | None = None,
    mask: Array | None = None,
    *,
    dilations: Ints = None,
    group: int = 1,
    kernel_shape: Ints = None,
    offset_group: int = 1,
    pads: Ints = None,
    strides: Ints = None,
) -> Array:
    """Conv in which each tap of each window is moved by `offset`, interpolated linearly, and scaled by `mask`."""
    name, xp = "DeformConv", namespace_of(x)
    slides = _slides(name, x, w, group, kernel_shape, strides, dilations, pads)
    (batch, channels, *lengths), taps, rank = x.shape, tuple(w.shape[2:]), len(slides)
    counts = window_counts(name, slides, lengths)
    expected = (batch, offset_group * math.prod(taps) * rank, *counts)
    if tuple(offset.shape) != expected or offset_group < 1 or channels % offset_group:
        raise ValueError(f"{name}: offset has shape {tuple(offset.shape)}, and {offset_group} groups need {expected}")
    frame = (batch, offset_group, 1, *taps, *counts)
    moves = xp.reshape(offset, (batch, offset_group, math.prod(taps), rank, math.prod(counts)))
    axes = []
    for axis, slide in enumerate(slides):
        behind = rank - 1 - axis
        start = counting(x, counts[axis], behind) * slide.stride - slide.before
        regular = start + counting(x, slide.taps, rank + behind) * slide.dilation
        axes.append(linear_taps(xp.astype(regular, x.dtype) + xp.reshape(moves[..., axis, :], frame), lengths[axis]))
    planes = xp.reshape(planes_of(x, 0), (batch, offset_group, channels // offset_group, *[1] * 2 * rank))
    samples = interpolated(x, planes, axes)
    return _biased(name, _weighed(samples if mask is None else samples * xp.reshape(mask, frame), w, counts, group), b)


@onnx_operator("CausalConvWithState", since=27)
def causal_conv_with_state(
    input: Array,
    weight: Array,
    bias: Array | None = None,
    past_state: Array | None = None,
    activation: Annotated[str, ("none", "silu", "swish")] = "none",
    dilation: int = 1,
) -> tuple[Array, Array]:
    """A depthwise Conv over `past_state` followed by `input`. Also gives the state for the next call."""
    name, xp = "CausalConvWithState", namespace_of(input)
    if input.ndim != 3:
        raise ValueError(f"{name} takes an input of shape (batch, channels, length), not {tuple(input.shape)}")
    batch, channels, length = input.shape
    (slide,) = _slides(name, input, weight, channels, None, None, [dilation], None)
    remembered = (batch, channels, slide.span - 1)
    if past_state is not None and tuple(past_state.shape) != remembered:
        raise ValueError(f"{name}: past_state must have shape {remembered}, not {tuple(past_state.shape)}")
    joined = xp.concat([filled(input, remembered) if past_state is None else past_state, input], axis=2)
    y = _biased(name, _convolve(joined, weight, [slide], channels), bias) if length else input
    return y if activation == "none" else special.scaled_expit(y, y), joined[..., length:]


def _slides(
    name: str,
    x: Array,
    w: Array,
    group: int,
    kernel_shape: Ints,
    strides: Ints,
    dilations: Ints,
    pads: Ints,
    is_transposed: bool = False,
) -> list[Slide]:
    rank, taps = len(spatial_shape(name, x)), tuple(w.shape[2:])
    is_split = w.ndim == x.ndim and group > 0 and not w.shape[0] % group
    if not is_split or x.shape[1] != (w.shape[0] if is_transposed else w.shape[1] * group):
        raise ValueError(f"{name} cannot apply weights {tuple(w.shape)} in {group} groups to shape {tuple(x.shape)}")
    if kernel_shape is not None and tuple(kernel_shape) != taps:
        raise ValueError(f"{name}: kernel_shape is {list(kernel_shape)}, and the weights have shape {tuple(w.shape)}")
    return read_slides(name, rank, taps, strides, dilations, pads)


def _convolved(
    name: str, x: Array, w: Array, auto_pad: str, dilations: Ints, group: int, taps: Ints, pads: Ints, strides: Ints
) -> Array:
    slides = auto_padded(_slides(name, x, w, group, taps, strides, dilations, pads), x.shape[2:], auto_pad)
    window_counts(name, slides, x.shape[2:])
    return _convolve(x, w, slides, group)


def _keywords(slides: list[Slide], groups: int) -> dict[str, Any]:
    _, strides, dilations, before, after = zip(*slides, strict=True)
    return {"strides": strides, "dilations": dilations, "pads": [*zip(before, after, strict=True)], "groups": groups}


@on_gpuarray(lambda x, w, *rest: on_device.convolve(x, w, **_keywords(*rest)))
def _convolve(x: Array, w: Array, slides: list[Slide], groups: int) -> Array:
    rank = len(slides)
    samples = namespace_of(x).moveaxis(windows(widened(x), slides), (rank, rank + 1), (0, 1))
    return rounded_like(_weighed(samples, widened(w), samples.shape[-rank:], groups), x)


@on_gpuarray(lambda x, w, *rest: on_device.convolve_transposed(x, w, **_keywords(*rest)))
def _convolve_transposed(x: Array, w: Array, slides: list[Slide], groups: int) -> Array:
    """A plain convolution of the input spread out by the strides, with the weights flipped."""
    xp = namespace_of(x)
    for axis, slide in enumerate(slides, 2):
        (*outer, length), inner = x.shape[: axis + 1], x.shape[axis + 1 :]
        gaps = [(0, slide.stride - 1 if one == axis + 1 else 0) for one in range(x.ndim + 1)]
        x = xp.reshape(padded(xp.expand_dims(x, axis=axis + 1), gaps), (*outer, length * slide.stride, *inner))
        margins = slide.span - 1, slide.span - 1 + max(-slide.after, 0)
        x = padded(x, [margins if one == axis else (0, 0) for one in range(x.ndim)])
        stop = (length - 1) * slide.stride + 2 * slide.span - 1 - slide.after
        x = x[(*[slice(None)] * axis, slice(slide.before, stop), ...)]
    channels, outputs, *taps = w.shape
    grouped = xp.reshape(xp.flip(w, axis=tuple(range(2, w.ndim))), (groups, channels // groups, outputs, *taps))
    weights = xp.reshape(xp.moveaxis(grouped, 1, 2), (groups * outputs, channels // groups, *taps))
    return _convolve(x, weights, [slide._replace(stride=1, before=0, after=0) for slide in slides], groups)


def _weighed(samples: Array, w: Array, counts: Sequence[int], groups: int) -> Array:
    """The product of the weights with samples that are in the order (batch, channels, *taps, *counts)."""
    xp, batch, outputs, terms = namespace_of(w), samples.shape[0], w.shape[0], math.prod(w.shape[1:])
    columns = xp.reshape(samples, (batch, groups, terms, math.prod(counts)))
    return xp.reshape(xp.reshape(w, (groups, outputs // groups, terms)) @ columns, (batch, outputs, *counts))


def _biased(name: str, y: Array, b: Array | None) -> Array:
    if b is None:
        return y
    if tuple(b.shape) != (y.shape[1],):
        raise ValueError(f"{name}: the bias must have shape ({y.shape[1]},), not {tuple(b.shape)}")
    return rounded_like(widened(y) + along(widened(b), y.ndim - 2), y)


def _centred(x: Array, zero_point: Array | None) -> Array:
    return centred(x, None if zero_point is None else along(zero_point, x.ndim - 1), "int32")
