"""Pooling, and the operators that undo it. Inputs have shape (batch, channels, *spatial)."""

import math
from typing import Annotated, Any

import numpy as np

from gpuarray.api.linalg.convolution import Slide

from ..arguments import integers, lengths
from ..definition import onnx_operator
from ..dtypes import FLOATS, NUMBERS, Array, dtype_name, namespace_of
from ..general.scattering import scatter_elements
from .portable import along, beside, counting, filled, picked
from .sampling import planes_of
from .windows import AutoPad, Ints, auto_padded, read_slides, spatial_shape, window_counts, windows


@onnx_operator("MaxPool", since=1, dtypes=(*FLOATS, "int8", "uint8"))
def max_pool(
    x: Array,
    *,
    kernel_shape: Ints,
    auto_pad: AutoPad = "NOTSET",
    ceil_mode: int = 0,
    dilations: Ints = None,
    pads: Ints = None,
    storage_order: Annotated[int, (0, 1)] = 0,
    strides: Ints = None,
    outputs: int = 1,
) -> Any:
    """The largest of each window. With `outputs=2`, also the flat index in `x` of its first occurrence."""
    name, xp = "MaxPool", namespace_of(x)
    _, slides = _slides(name, x, kernel_shape, auto_pad, ceil_mode, dilations, pads, strides)
    values = windows(x, slides, -math.inf if dtype_name(x) in FLOATS else xp.iinfo(x.dtype).min)
    y = xp.max(values, axis=_taps(slides))
    if outputs < 2:
        return y
    sizes, size = x.shape[2:], math.prod(x.shape[2:])
    places = windows(xp.reshape(counting(x, size), (1, 1, *sizes)), slides, size)
    first = xp.astype(xp.min(xp.where((values == y) | (values != values), places, size), axis=_taps(slides)), xp.int64)
    if storage_order:
        first = sum(
            first // math.prod(sizes[axis + 1 :]) % length * math.prod(sizes[:axis])
            for axis, length in enumerate(sizes)
        )
    return y, xp.astype(planes_of(x, len(slides)), xp.int64) * size + first


@onnx_operator("AveragePool", since=1)
def average_pool(
    x: Array,
    *,
    kernel_shape: Ints,
    auto_pad: AutoPad = "NOTSET",
    ceil_mode: int = 0,
    count_include_pad: int = 0,
    dilations: Ints = None,
    pads: Ints = None,
    strides: Ints = None,
) -> Array:
    """The mean of each window. What `ceil_mode` adds behind the pads never counts."""
    xp = namespace_of(x)
    given, slides = _slides("AveragePool", x, kernel_shape, auto_pad, ceil_mode, dilations, pads, strides)
    total = xp.sum(windows(x, slides), axis=_taps(slides))
    count: Any = 1
    for axis, (own, slide) in enumerate(zip(given, slides, strict=True), 2):
        low, high = (-own.before, x.shape[axis] + own.after) if count_include_pad else (0, x.shape[axis])
        if low == -slide.before and high == x.shape[axis] + slide.after:
            count = count * slide.taps
            continue
        starts = np.arange(total.shape[axis]) * slide.stride - slide.before
        skipped, reached = (np.clip(-((starts - end) // slide.dilation), 0, slide.taps) for end in (low, high))
        count = count * along(beside(x, reached - skipped, x.dtype), x.ndim - 1 - axis)
    return total / count


@onnx_operator("LpPool", since=2)
def lp_pool(
    x: Array,
    *,
    kernel_shape: Ints,
    auto_pad: AutoPad = "NOTSET",
    ceil_mode: int = 0,
    dilations: Ints = None,
    p: int = 2,
    pads: Ints = None,
    strides: Ints = None,
) -> Array:
    """The `p`-norm of each window."""
    _, slides = _slides("LpPool", x, kernel_shape, auto_pad, ceil_mode, dilations, pads, strides)
    return _norm("LpPool", windows(x, slides), p, _taps(slides), keepdims=False)


@onnx_operator("GlobalAveragePool", since=1)
def global_average_pool(x: Array) -> Array:
    """The mean over the spatial axes."""
    return namespace_of(x).sum(x, axis=tuple(range(2, x.ndim)), keepdims=True) / math.prod(x.shape[2:])


@onnx_operator("GlobalMaxPool", since=1)
def global_max_pool(x: Array) -> Array:
    """The largest over the spatial axes."""
    return namespace_of(x).max(x, axis=tuple(range(2, x.ndim)), keepdims=True)


@onnx_operator("GlobalLpPool", since=2)
def global_lp_pool(x: Array, p: int = 2) -> Array:
    """The `p`-norm over the spatial axes."""
    return _norm("GlobalLpPool", x, p, tuple(range(2, x.ndim)), keepdims=True)


@onnx_operator("MaxUnpool", since=9, widen=False, types={"i": ("int64",)}, host=("output_shape",))
def max_unpool(
    x: Array,
    i: Array,
    output_shape: Array | None = None,
    *,
    kernel_shape: Ints,
    pads: Ints = None,
    strides: Ints = None,
) -> Array:
    """Zeros, with each element of `x` at the flat index that MaxPool gave for it."""
    name, xp, counts = "MaxUnpool", namespace_of(x), spatial_shape("MaxUnpool", x)
    slides = zip(counts, read_slides(name, len(counts), kernel_shape, strides, None, pads), strict=True)
    usual = [*x.shape[:2], *[(n - 1) * one.stride + one.taps - one.before - one.after for n, one in slides]]
    shape = lengths(name, "the output's shape", usual if output_shape is None else output_shape)
    if i.shape != x.shape or len(shape) != x.ndim:
        raise ValueError(f"{name} cannot take shape {tuple(x.shape)} to {shape} by indices of shape {tuple(i.shape)}")
    places = xp.reshape(xp.where(i < 0, math.prod(shape), i), (-1,))
    return xp.reshape(scatter_elements(filled(x, [math.prod(shape)]), places, xp.reshape(x, (-1,))), shape)


@onnx_operator("Col2Im", since=18, dtypes=(*NUMBERS, "complex64", "complex128"), host=("image_shape", "block_shape"))
def col2im(
    input: Array,
    image_shape: Array,
    block_shape: Array,
    *,
    dilations: Ints = None,
    pads: Ints = None,
    strides: Ints = None,
) -> Array:
    """Adds up windows of shape (batch, channels * taps, windows) at their places in an image."""
    name, xp = "Col2Im", namespace_of(input)
    sizes = integers(name, "image_shape", image_shape)
    slides = read_slides(name, len(sizes), block_shape, strides, dilations, pads)
    counts, taps, rank = window_counts(name, slides, sizes), [slide.taps for slide in slides], len(slides)
    if input.ndim != 3 or input.shape[1] % math.prod(taps) or input.shape[2] != math.prod(counts):
        raise ValueError(f"{name}: shape {tuple(input.shape)} does not hold {counts} windows of {taps}")
    # Each pixel gathers, for each tap, from the window that puts that tap on it.
    tap: Any = 0
    window: Any = 0
    exists: Any = True
    for axis, (slide, length, count) in enumerate(zip(slides, sizes, counts, strict=True)):
        own_tap = counting(input, slide.taps, 2 * rank - 1 - axis)
        start = counting(input, length, rank - 1 - axis) + slide.before - own_tap * slide.dilation
        exists = exists & (start >= 0) & (start < count * slide.stride) & (start % slide.stride == 0)
        tap, window = tap * slide.taps + own_tap, window * count + start // slide.stride
    columns = xp.reshape(input, (input.shape[0], input.shape[1] // math.prod(taps), math.prod(taps + counts)))
    terms = picked(columns, xp.where(exists, tap * math.prod(counts) + window, 0), 2)
    return xp.sum(xp.where(exists, terms, 0), axis=tuple(range(2, 2 + rank)), dtype=input.dtype)


def _slides(
    name: str, x: Array, taps: Ints, auto_pad: str, ceil_mode: int, dilations: Ints, pads: Ints, strides: Ints
) -> tuple[list[Slide], list[Slide]]:
    """With the pads as given, and with room for the last window of `ceil_mode`."""
    sizes = spatial_shape(name, x)
    given = auto_padded(read_slides(name, len(sizes), taps, strides, dilations, pads), sizes, auto_pad)
    slides = list(given)
    for axis, (slide, length) in enumerate(zip(given, sizes, strict=True)):
        if ceil_mode:
            last = slide._replace(after=slide.after + slide.stride - 1).windows(length) - 1
            last -= last * slide.stride >= slide.before + length  # none starts in the pad after
            slides[axis] = slide._replace(after=max(last * slide.stride + slide.span - slide.before - length, 0))
    window_counts(name, slides, sizes)
    return given, slides


def _taps(slides: list[Slide]) -> tuple[int, ...]:
    return tuple(range(len(slides)))


def _norm(name: str, x: Array, p: int, axes: tuple[int, ...], keepdims: bool) -> Array:
    if p < 1:
        raise ValueError(f"{name}: p must be at least 1, not {p}")
    xp = namespace_of(x)
    return xp.sum(xp.abs(x) ** p, axis=axes, keepdims=keepdims) ** (1 / p)
