"""Pooling over regions of interest of images (batch, channels, height, width).

Where the size of a region decides how many pixels are read, the largest is read back first, which waits for the device.
"""

import functools
import math
from collections.abc import Sequence
from typing import Annotated

from ..definition import onnx_operator
from ..dtypes import INDICES, Array, namespace_of
from .portable import along, counting, filled, looked_up
from .sampling import Tap, clamped, interpolated, linear_taps, planes_of, weighted_pixels
from .windows import per_axis

# Samples have the shape (regions, channels, bins down, bins across, samples down, samples across).
_SAMPLE_AXES = (4, 5)

_SHIFTS = {"half_pixel": 0.5, "output_half_pixel": 0.0}


@onnx_operator("RoiAlign", since=16, types={"batch_indices": INDICES})
def roi_align(
    x: Array,
    rois: Array,
    batch_indices: Array,
    coordinate_transformation_mode: Annotated[str, _SHIFTS] = "half_pixel",
    mode: Annotated[str, ("avg", "max")] = "avg",
    output_height: int = 1,
    output_width: int = 1,
    sampling_ratio: int = 0,
    spatial_scale: float = 1.0,
) -> Array:
    """Cuts each region (left, top, right, bottom) into bins, and pools bilinear samples in each."""
    name, xp = "RoiAlign", namespace_of(x)
    bins = per_axis(name, "the output's height and width", (output_height, output_width), 2, 1)
    _check_shapes(name, x, rois, 4)
    if tuple(batch_indices.shape) != (rois.shape[0],):
        raise ValueError(f"{name}: {rois.shape[0]} regions have batch_indices of shape {tuple(batch_indices.shape)}")
    if not rois.shape[0]:
        return filled(x, (0, x.shape[1], *bins))
    shift = _SHIFTS[coordinate_transformation_mode]
    corners = rois * spatial_scale - shift
    axes, counts, used = [], [], []
    for axis, length in enumerate(x.shape[2:]):
        start, stop = along(corners[:, 1 - axis], 5), along(corners[:, 3 - axis], 5)
        size = (stop - start if shift else xp.clip(stop - start, 1.0, None)) / bins[axis]
        count = xp.full_like(size, sampling_ratio) if sampling_ratio > 0 else xp.ceil(size)
        sample = counting(x, sampling_ratio if sampling_ratio > 0 else _most(name, count), 1 - axis, x.dtype)
        counts.append(xp.clip(count, 1.0, None))
        at = start + counting(x, bins[axis], 3 - axis, x.dtype) * size + (sample + 0.5) * size / counts[-1]
        used.append(sample < count)
        exists = used[-1] & (at >= -1) & (at <= length)
        axes.append([tap._replace(exists=exists) for tap in linear_taps(xp.clip(at, 0.0, length - 1.0), length)])
    planes = looked_up(planes_of(x, 4), batch_indices)
    if mode == "avg":
        return xp.sum(interpolated(x, planes, axes), axis=_SAMPLE_AXES) / (counts[0] * counts[1])[..., 0, 0]
    # As in ONNX, the largest of the four weighted pixels stands for a sample.
    return _largest(functools.reduce(xp.maximum, weighted_pixels(x, planes, axes)), used[0] & used[1])


@onnx_operator("RoiAlign", since=10, types={"batch_indices": INDICES})
def unshifted_roi_align(
    x: Array,
    rois: Array,
    batch_indices: Array,
    mode: str = "avg",
    output_height: int = 1,
    output_width: int = 1,
    sampling_ratio: int = 0,
    spatial_scale: float = 1.0,
) -> Array:
    """Before opset 16, regions were not shifted by half a pixel."""
    options = mode, output_height, output_width, sampling_ratio, spatial_scale
    return roi_align(x, rois, batch_indices, "output_half_pixel", *options)


@onnx_operator("MaxRoiPool", since=1)
def max_roi_pool(x: Array, rois: Array, *, pooled_shape: Sequence[int], spatial_scale: float = 1.0) -> Array:
    """Cuts each region (image, left, top, right, bottom) into bins of whole pixels, and takes the largest of each."""
    name, xp = "MaxRoiPool", namespace_of(x)
    bins = per_axis(name, "pooled_shape", pooled_shape, 2, 1)
    _check_shapes(name, x, rois, 5)
    if not rois.shape[0]:
        return filled(x, (0, x.shape[1], *bins))
    scaled = rois * spatial_scale
    corners = xp.sign(scaled) * xp.floor(xp.abs(scaled) + 0.5)
    axes, used = [], []
    for axis, length in enumerate(x.shape[2:]):
        start, last = along(corners[:, 2 - axis], 5), along(corners[:, 4 - axis], 5)
        size, number = xp.clip(last - start + 1, 1.0, None) / bins[axis], counting(x, bins[axis], 3 - axis, x.dtype)
        ends = xp.floor(number * size), xp.ceil((number + 1) * size)
        low, high = (xp.clip(start + end, 0.0, float(length)) for end in ends)
        pixel = low + counting(x, _most(name, high - low), 1 - axis, x.dtype)
        used.append(pixel < high)
        axes.append([Tap(clamped(pixel, length), None, None)])
    planes = looked_up(planes_of(x, 4), xp.astype(rois[:, 0], xp.int64))
    return _largest(interpolated(x, planes, axes), used[0] & used[1])


def _check_shapes(name: str, x: Array, rois: Array, numbers: int) -> None:
    if x.ndim != 4 or 0 in x.shape[2:] or tuple(rois.shape[1:]) != (numbers,):
        raise ValueError(
            f"{name} takes images (batch, channels, height, width) and regions of {numbers} numbers, "
            f"not shapes {tuple(x.shape)} and {tuple(rois.shape)}"
        )


def _most(name: str, counts: Array) -> int:
    most = float(namespace_of(counts).max(counts))
    if not math.isfinite(most):
        raise ValueError(f"{name}: a region is not finite")
    return max(int(most), 1)


def _largest(samples: Array, used: Array) -> Array:
    """A bin with no sample gives 0."""
    xp = namespace_of(samples)
    largest = xp.max(xp.where(used, samples, -math.inf), axis=_SAMPLE_AXES)
    return xp.where(used[..., 0, 0], largest, 0)
