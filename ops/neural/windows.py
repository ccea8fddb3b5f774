"""The windows that convolution and pooling slide over the spatial axes of an array (batch, channels, *spatial)."""

from collections.abc import Sequence
from typing import Annotated, Any, TypeAlias

import gpuarray
from gpuarray.api.linalg.convolution import Slide

from ..arguments import integers
from ..dtypes import Array, namespace_of
from .portable import counting, on_gpuarray, padded, picked

Ints: TypeAlias = Sequence[int] | None
AutoPad: TypeAlias = Annotated[str, ("NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER")]


def per_axis(name: str, key: str, values: Any, count: int, least: int) -> list[int]:
    """An attribute with `count` numbers, each `least` by default."""
    found = [least] * count if values is None else integers(name, key, values)
    if len(found) != count or min(found, default=least) < least:
        raise ValueError(f"{name}: {key} must be {count} numbers of at least {least}, not {found}")
    return found


def spatial_shape(name: str, x: Array) -> tuple[int, ...]:
    if x.ndim < 3:
        raise ValueError(f"{name} takes an input of shape (batch, channels, *spatial), not {tuple(x.shape)}")
    return tuple(x.shape[2:])


def read_slides(name: str, rank: int, taps: Any, strides: Ints, dilations: Ints, pads: Ints) -> list[Slide]:
    """ONNX's attributes, checked and grouped by axis."""
    margins = per_axis(name, "pads", pads, 2 * rank, 0)
    given = {"kernel_shape": taps, "strides": strides, "dilations": dilations}
    steps = [per_axis(name, key, values, rank, 1) for key, values in given.items()]
    return [Slide(*numbers) for numbers in zip(*steps, margins[:rank], margins[rank:], strict=True)]


def with_total_pad(slide: Slide, total: int, auto_pad: str) -> Slide:
    """The odd one goes after for SAME_UPPER, and otherwise before."""
    before = total // 2 if auto_pad == "SAME_UPPER" else total - total // 2
    return slide._replace(before=before, after=total - before)


def auto_padded(slides: list[Slide], lengths: Sequence[int], auto_pad: str) -> list[Slide]:
    if auto_pad == "NOTSET":
        return slides
    totals = [slide.span - 1 - (length - 1) % slide.stride for slide, length in zip(slides, lengths, strict=True)]
    return [
        with_total_pad(slide, 0 if auto_pad == "VALID" else max(total, 0), auto_pad)
        for slide, total in zip(slides, totals, strict=True)
    ]


def window_counts(name: str, slides: list[Slide], lengths: Sequence[int]) -> list[int]:
    counts = [slide.windows(length) for slide, length in zip(slides, lengths, strict=True)]
    if min(counts) < 1:
        spans = tuple(slide.span for slide in slides)
        raise ValueError(f"{name}: a window of {spans} does not fit the spatial shape {tuple(lengths)} and its pads")
    return counts


def windows(x: Array, slides: list[Slide], fill: float = 0) -> Array:
    """Every window of the last axes, with shape (*taps, *other axes, *counts). The pads hold `fill`."""
    first = x.ndim - len(slides)
    x = padded(x, [(0, 0)] * first + [(slide.before, slide.after) for slide in slides], fill)
    return _unpadded_windows(x, slides, first)


def _window_view(x: Array, slides: list[Slide], first: int) -> Array:
    axes = tuple(range(first, x.ndim))
    every = gpuarray.lib.stride_tricks.sliding_window_view(x, [slide.span for slide in slides], axes)
    steps = [slide.stride for slide in slides] + [slide.dilation for slide in slides]
    chosen = every[(..., *[slice(None, None, step) for step in steps])]
    return gpuarray.permute_dims(chosen, (*range(x.ndim, every.ndim), *range(x.ndim)))


@on_gpuarray(_window_view)
def _unpadded_windows(x: Array, slides: list[Slide], first: int) -> Array:
    for done, slide in enumerate(slides):
        axis = first + 2 * done
        starts = counting(x, (x.shape[axis] - slide.span) // slide.stride + 1) * slide.stride
        x = namespace_of(x).moveaxis(picked(x, counting(x, slide.taps, 1) * slide.dilation + starts, axis), axis, done)
    return x
