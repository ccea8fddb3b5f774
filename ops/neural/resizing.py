"""Resize and Upsample. Axes are resized in turn, by tables of pixels and weights that depend only on shapes."""

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Annotated, Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..arguments import checked_axes, integers
from ..definition import onnx_operator
from ..dtypes import ALL_DTYPES, INTEGERS, Array, dtype_name, namespace_of, rounded_like
from .portable import along, beside, picked
from .sampling import as_floats, cubic_weight
from .windows import Ints

_TRANSFORMATIONS = (
    *("half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "tf_half_pixel_for_nn"),
    *("align_corners", "asymmetric", "tf_crop_and_resize"),
)
_ROUNDINGS: dict[str, Callable[[Any], Any]] = {
    "round_prefer_floor": lambda at: np.ceil(at - 0.5),
    "round_prefer_ceil": lambda at: np.floor(at + 0.5),
    "floor": np.floor,
    "ceil": np.ceil,
}
#: Up to this many taps are added one by one, which fuses with what follows. More are a reduction.
_FEW_TAPS = 4
_LONGEST = 2**31
Mode: TypeAlias = Annotated[str, ("nearest", "linear", "cubic")]


class _Axis(NamedTuple):
    length: int
    resized: int
    #: The scale is `grown / original`. Kept apart, they give exact coordinates where two pixels tie.
    grown: float
    original: float
    crop: tuple[float, float] = (0.0, 1.0)


@onnx_operator("Resize", since=11, dtypes=ALL_DTYPES, host=("roi", "scales", "sizes"))
def resize(
    x: Array,
    roi: Array | None = None,
    scales: Array | None = None,
    sizes: Array | None = None,
    *,
    antialias: int = 0,
    axes: Ints = None,
    coordinate_transformation_mode: Annotated[str, _TRANSFORMATIONS] = "half_pixel",
    cubic_coeff_a: float = -0.75,
    exclude_outside: int = 0,
    extrapolation_value: float = 0.0,
    keep_aspect_ratio_policy: Annotated[str, ("stretch", "not_larger", "not_smaller")] = "stretch",
    mode: Mode = "nearest",
    nearest_mode: Annotated[str, _ROUNDINGS] = "round_prefer_floor",
) -> Array:
    """`x` with its axes scaled by `scales`, or to `sizes`. Interpolated integers are rounded, and saturate."""
    name, xp, transformation = "Resize", namespace_of(x), coordinate_transformation_mode
    chosen = range(x.ndim) if axes is None else checked_axes(name, axes, x.ndim)
    plans = _plans([x.shape[axis] for axis in chosen], scales, sizes, keep_aspect_ratio_policy)
    crops = transformation == "tf_crop_and_resize"
    if crops and roi is not None and roi.size:
        if roi.size != 2 * len(plans):
            raise ValueError(f"{name}: roi must have {2 * len(plans)} numbers, not {roi.size}")
        ends = roi.astype(np.float64).reshape(2, -1).T.tolist()
        plans = [plan._replace(crop=tuple(crop)) for plan, crop in zip(plans, ends, strict=True)]
    is_whole = mode != "nearest" and dtype_name(x) in (*INTEGERS, "bool")
    y, margins = as_floats(x) if is_whole else x, []
    for axis, plan in zip(chosen, plans, strict=True):
        if (plan.length, plan.grown, plan.crop) == (plan.resized, plan.original, (0.0, 1.0)):
            continue
        at = _coordinates(plan, transformation)
        if mode == "nearest" or not plan.resized:
            y = _nearest(y, np.clip(_ROUNDINGS[nearest_mode](at), 0, plan.length - 1).astype(np.int32), axis)
        else:
            y = _filtered(y, *_filter(at, plan, mode, antialias, cubic_coeff_a, exclude_outside), axis)
        if crops and (outside := (at < 0) | (at > plan.length - 1)).any():
            margins.append(along(beside(x, outside), x.ndim - 1 - axis))
    if margins:
        y = xp.where(functools.reduce(operator.or_, margins), xp.astype(beside(y, extrapolation_value), y.dtype), y)
    if is_whole and dtype_name(x) in INTEGERS:
        limits = xp.iinfo(x.dtype)
        y = xp.clip(xp.round(y), float(limits.min), float(min(limits.max, math.nextafter(limits.max + 1, 0) // 1)))
    return rounded_like(y, x)


@onnx_operator("Resize", since=10, dtypes=ALL_DTYPES, host=("scales",))
def resize_from_corner(x: Array, scales: Array, mode: Mode = "nearest") -> Array:
    """In opset 10, coordinates start at the first pixel, and "nearest" rounds down to enlarge and up to shrink."""
    if mode == "nearest" and (scales < 1).any():
        shrinking = np.minimum(scales, 1)
        x = resize(x, None, shrinking, coordinate_transformation_mode="asymmetric", nearest_mode="ceil")
        scales = np.maximum(scales, 1)
    return resize(x, None, scales, coordinate_transformation_mode="asymmetric", mode=mode, nearest_mode="floor")


@onnx_operator("Upsample", since=9, dtypes=ALL_DTYPES, host=("scales",))
def upsample(x: Array, scales: Array, mode: Mode = "nearest") -> Array:
    """Resize as it is in opset 10."""
    return resize_from_corner(x, scales, mode)


@onnx_operator("Upsample", since=7, dtypes=ALL_DTYPES)
def upsample_by_attribute(x: Array, *, scales: Sequence[float], mode: Mode = "nearest") -> Array:
    """Before opset 9, the scales were an attribute."""
    return resize_from_corner(x, np.asarray(scales, np.float32), mode)


def _plans(lengths: list[int], scales: Any, sizes: Any, policy: str) -> list[_Axis]:
    given = [one for one in (scales, sizes) if one is not None and one.size]
    if len(given) != 1 or given[0].shape != (len(lengths),):
        raise ValueError(f"Resize takes either scales or sizes, with a number for each of {len(lengths)} axes")
    if not (np.all(given[0] > 0 if given[0] is scales else given[0] >= 0) and np.isfinite(given[0]).all()):
        raise ValueError(f"Resize cannot resize by {given[0].tolist()}")
    if given[0] is scales:
        # The product is rounded to float32, as in ONNX Runtime: a scale of 0.7 takes 10 pixels to 7.
        pairs = zip(lengths, scales.tolist(), strict=True)
        plans = [_Axis(n, n if scale == 1 else int(np.float32(n * scale)), scale, 1) for n, scale in pairs]
    else:
        plans = [_Axis(n, size, size, n) for n, size in zip(lengths, integers("Resize", "sizes", sizes), strict=True)]
        if policy != "stretch" and all(lengths):
            *_, grown, original, _ = (min if policy == "not_larger" else max)(plans, key=lambda p: p.grown / p.original)
            plans = [_Axis(n, int(n * grown / original + 0.5), grown, original) for n in lengths]
    if any(plan.resized >= _LONGEST or (plan.resized and not plan.length) for plan in plans):
        raise ValueError(f"Resize cannot take the lengths {lengths} to {[plan.resized for plan in plans]}")
    return plans


def _coordinates(plan: _Axis, transformation: str) -> NDArray[np.float64]:
    """Where each pixel of the result lies in the input."""
    length, resized, grown, original, (start, stop) = plan
    pixels = np.arange(resized, dtype=np.float64)
    if not resized or (resized == 1 and transformation in ("align_corners", "pytorch_half_pixel")):
        return pixels
    if transformation in ("align_corners", "tf_crop_and_resize"):
        if resized == 1:
            return pixels + (start + stop) * (length - 1) / 2
        return start * (length - 1) + pixels * (stop - start) * (length - 1) / (resized - 1)
    at = (pixels + 0.5 * (transformation != "asymmetric")) * original / grown
    if transformation == "half_pixel_symmetric":
        at += (length - resized * original / grown) / 2
    return at if transformation in ("asymmetric", "tf_half_pixel_for_nn") else at - 0.5


def _filter(
    at: NDArray[np.float64], plan: _Axis, mode: str, antialias: int, a: float, exclude_outside: int
) -> tuple[NDArray[np.int32], NDArray[np.float64]]:
    """The pixels and their weights, of shape (taps, resized)."""
    stretch = max(plan.original / plan.grown, 1) if antialias else 1
    reach = math.ceil(stretch * (1 if mode == "linear" else 2))
    pixels = np.floor(at) + np.arange(1 - reach, reach + 1)[:, None]
    distance = np.abs(pixels - at) / stretch
    if mode == "linear":
        weights = np.maximum(1 - distance, 0)
    else:
        weights = np.where(distance <= 1, cubic_weight(distance, a, True), cubic_weight(distance, a, False))
        weights[distance >= 2] = 0
    if exclude_outside:
        weights[(pixels < 0) | (pixels >= plan.length)] = 0
    # A tap of no weight repeats the heaviest, so that a NaN spreads no further than the filter reaches.
    pixels = np.where(weights == 0, np.round(at), pixels)
    total = weights.sum(axis=0)
    return np.clip(pixels, 0, plan.length - 1).astype(np.int32), weights / np.where(total == 0, 1, total)


def _nearest(x: Array, pixels: NDArray[np.int32], axis: int) -> Array:
    """Where each pixel just repeats, that is a broadcast, which needs no table."""
    xp, (*outer, length), inner = namespace_of(x), x.shape[: axis + 1], x.shape[axis + 1 :]
    times = pixels.size // max(length, 1)
    if not np.array_equal(pixels, np.arange(length).repeat(times)):
        return picked(x, pixels, axis)
    repeated = xp.broadcast_to(xp.expand_dims(x, axis=axis + 1), (*outer, length, times, *inner))
    return xp.reshape(repeated, (*outer, pixels.size, *inner), copy=True)


def _filtered(x: Array, pixels: NDArray[np.int32], weights: NDArray[np.float64], axis: int) -> Array:
    xp = namespace_of(x)
    factors = beside(x, weights.reshape(*weights.shape, *[1] * (x.ndim - 1 - axis)), x.dtype)
    if len(pixels) > _FEW_TAPS:
        return xp.sum(picked(x, pixels, axis) * factors, axis=axis)
    return functools.reduce(operator.add, [picked(x, own, axis) * factors[tap, ...] for tap, own in enumerate(pixels)])
