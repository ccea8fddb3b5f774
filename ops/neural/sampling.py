"""Operators that read an array (batch, channels, *spatial) at computed, fractional coordinates."""

import functools
import itertools
import math
import operator
from collections.abc import Iterator
from typing import Annotated, Any, NamedTuple, TypeAlias

from ..arguments import integers
from ..definition import onnx_operator
from ..dtypes import ALL_DTYPES, FLOATS, Array, dtype_name, namespace_of, rounded_like, widened
from .portable import counting, picked
from .windows import spatial_shape

_GRID_CUBIC = -0.75
PaddingMode: TypeAlias = Annotated[str, ("zeros", "border", "reflection")]


class Tap(NamedTuple):
    """A pixel along one axis that counts towards a sample."""

    #: An int32 in range.
    index: Array
    weight: Array | None
    #: Where this is false, the pixel lies outside and stands for 0.
    exists: Array | None


def planes_of(x: Array, trailing: int) -> Array:
    """Numbers the channels of all the batch, with shape (batch, channels) and `trailing` more axes."""
    xp, (batch, channels) = namespace_of(x), x.shape[:2]
    return xp.reshape(counting(x, batch * channels), (batch, channels, *[1] * trailing))


def clamped(pixel: Array, length: int) -> Array:
    """A whole float as an index in range. NaN becomes 0."""
    xp = namespace_of(pixel)
    return xp.clip(xp.astype(xp.where(pixel > 0, xp.where(pixel < length, pixel, length), 0), xp.int32), 0, length - 1)


def linear_taps(at: Array, length: int) -> list[Tap]:
    """Linear interpolation along an axis that has zeros beyond its ends."""
    return [_tap(pixel, weight, length) for pixel, weight in _neighbours(at, "linear")]


def cubic_weight(distance: Any, a: float, is_near: bool) -> Any:
    """Keys' cubic kernel, for a distance up to 1 or from 1 to 2."""
    if is_near:
        return ((a + 2) * distance - (a + 3)) * distance * distance + 1
    return ((distance - 5) * distance + 8) * distance * a - 4 * a


def weighted_pixels(x: Array, planes: Array, axes: list[list[Tap]]) -> Iterator[Array]:
    """For each choice of one tap an axis, the pixels of some planes times their weights. All of these broadcast."""
    xp, lengths = namespace_of(x), x.shape[2:]
    flat, kind = xp.reshape(x, (-1,)), xp.int32 if math.prod(x.shape) < 2**31 else xp.int64
    origins = xp.astype(planes, kind) * math.prod(lengths)
    for taps in itertools.product(*axes):
        place = sum(xp.astype(tap.index, kind) * math.prod(lengths[axis + 1 :]) for axis, tap in enumerate(taps))
        pixels = picked(flat, origins + place)
        if weights := [tap.weight for tap in taps if tap.weight is not None]:
            pixels = pixels * xp.astype(functools.reduce(operator.mul, weights), x.dtype)
        if tests := [tap.exists for tap in taps if tap.exists is not None]:
            pixels = xp.where(functools.reduce(operator.and_, tests), pixels, xp.zeros_like(pixels))
        yield pixels


def interpolated(x: Array, planes: Array, axes: list[list[Tap]]) -> Array:
    return functools.reduce(operator.add, weighted_pixels(x, planes, axes))


@onnx_operator("GridSample", since=20, dtypes=ALL_DTYPES, types={"grid": FLOATS})
def grid_sample(
    x: Array,
    grid: Array,
    align_corners: int = 0,
    mode: Annotated[str, ("nearest", "linear", "cubic")] = "linear",
    padding_mode: PaddingMode = "zeros",
) -> Array:
    """`x` at the points of `grid`, whose last axis has coordinates from -1 to 1, for the last spatial axis first."""
    name, xp = "GridSample", namespace_of(x)
    lengths = spatial_shape(name, x)
    if grid.ndim != x.ndim or (grid.shape[0], grid.shape[-1]) != (x.shape[0], len(lengths)) or 0 in lengths:
        raise ValueError(f"{name} cannot sample shape {tuple(x.shape)} with a grid of shape {tuple(grid.shape)}")
    axes = []
    for axis, length in enumerate(lengths):
        unit = widened(grid)[:, None, ..., -1 - axis] + 1
        at = unit / 2 * (length - 1) if align_corners else (unit * length - 1) / 2
        taps = []
        for pixel, weight in _neighbours(at, mode):
            if padding_mode == "reflection":
                pixel = _reflected(pixel, length, align_corners)
            tap = _tap(pixel, weight, length)
            taps.append(tap if padding_mode == "zeros" else tap._replace(exists=None))
        axes.append(taps)
    is_whole = mode != "nearest" and not xp.isdtype(x.dtype, ("real floating", "complex floating"))
    return rounded_like(interpolated(as_floats(x) if is_whole else x, planes_of(x, len(lengths)), axes), x)


@onnx_operator("GridSample", since=16, dtypes=ALL_DTYPES, types={"grid": FLOATS})
def planar_grid_sample(
    x: Array,
    grid: Array,
    align_corners: int = 0,
    mode: Annotated[str, ("nearest", "bilinear", "bicubic")] = "bilinear",
    padding_mode: PaddingMode = "zeros",
) -> Array:
    """Before opset 20, the modes were named for two dimensions."""
    return grid_sample(x, grid, align_corners, mode.removeprefix("bi"), padding_mode)


@onnx_operator("AffineGrid", since=20, host=("size",))
def affine_grid(theta: Array, size: Array, align_corners: int = 0) -> Array:
    """The grid for GridSample that maps the pixels of an array of shape `size` by the matrices `theta`."""
    xp, shape = namespace_of(theta), integers("AffineGrid", "size", size)
    rank = len(shape) - 2
    if rank < 1 or tuple(theta.shape) != (shape[0], rank, rank + 1):
        raise ValueError(f"AffineGrid: theta of shape {tuple(theta.shape)} does not suit the size {shape}")
    matrices = xp.reshape(theta, (shape[0], *[1] * rank, rank, rank + 1))
    grid = matrices[..., rank]
    for column, length in enumerate(reversed(shape[2:])):
        doubled = 2 * counting(theta, length, column + 1, theta.dtype)
        at = doubled / max(length - 1, 1) - 1 if align_corners else (doubled + 1) / length - 1
        grid = grid + matrices[..., column] * at
    return grid


def as_floats(x: Array) -> Array:
    """Integers or booleans in a float dtype that is wide enough to interpolate them."""
    xp = namespace_of(x)
    return xp.astype(x, xp.float64 if dtype_name(x).endswith(("32", "64")) else xp.float32)


def _tap(pixel: Array, weight: Array | None, length: int) -> Tap:
    return Tap(clamped(pixel, length), weight, (pixel >= 0) & (pixel < length))


def _neighbours(at: Array, mode: str) -> list[tuple[Array, Array | None]]:
    """The pixels around a coordinate, as floats, and their weights."""
    xp = namespace_of(at)
    if mode == "nearest":
        return [(xp.round(at), None)]
    low = xp.floor(at)
    fraction = at - low
    if mode == "linear":
        return [(low, 1 - fraction), (low + 1, fraction)]
    return [
        (low + step, cubic_weight(step - fraction if step > 0 else fraction - step, _GRID_CUBIC, step in (0, 1)))
        for step in (-1, 0, 1, 2)
    ]


def _reflected(pixel: Array, length: int, align_corners: int) -> Array:
    """The mirrors stand at the centres of the end pixels if corners align, and otherwise at their outer edges."""
    period = max(2 * length - 2, 1) if align_corners else 2 * length
    phase = pixel % period
    return namespace_of(pixel).where(phase < length, phase, period - (not align_corners) - phase)
