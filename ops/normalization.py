"""Operators that scale each line or block of a tensor by its own statistics."""

import math
import numbers

from .definition import onnx_operator
from .dtypes import Array, dtype_name, namespace_of, rounded_like, widened

# ONNX's codes for the dtypes that `stash_type` may name.
_STASH_TYPES = {1: "float32", 11: "float64"}


@onnx_operator("Softmax")
def softmax(input: Array, axis: int = -1) -> Array:
    """`exp(input)` divided by its sum along an axis."""
    xp = namespace_of(input)
    powers = xp.exp(_below_maximum("Softmax", input, axis))
    return powers / xp.sum(powers, axis=axis, keepdims=True)


@onnx_operator("LogSoftmax")
def log_softmax(input: Array, axis: int = -1) -> Array:
    """`log(softmax(input))`, accurate also where the softmax underflows or rounds to 1."""
    xp = namespace_of(input)
    shifted = _below_maximum("LogSoftmax", input, axis)
    # Each largest value adds exactly 1 to the sum. Counted apart, they do not round the other terms away.
    ones = xp.astype(shifted == 0, input.dtype)
    rest = xp.sum(xp.exp(shifted) - ones, axis=axis, keepdims=True)
    return shifted - xp.log1p(rest + (xp.sum(ones, axis=axis, keepdims=True) - 1))


@onnx_operator("LayerNormalization", widen=False)
def layer_normalization(
    x: Array, scale: Array, b: Array | None = None, axis: int = -1, epsilon: float = 1e-5, stash_type: int = 1
) -> tuple[Array, Array, Array]:
    """`(x - mean) / sqrt(variance + epsilon) * scale + b` over the axes from `axis` on.

    Gives ONNX's three outputs: that result, then the mean and `1 / sqrt(variance + epsilon)` in the stash type.
    """
    name, xp = "LayerNormalization", namespace_of(x)
    _require_broadcast(name, x, scale, b)
    wide = _stashed(name, x, stash_type)
    mean = _trailing_mean(name, wide, axis)
    deviation = wide - mean
    inverse = 1 / xp.sqrt(_trailing_mean(name, deviation * deviation, axis) + epsilon)
    scaled = deviation * inverse * widened(scale)
    stash = getattr(xp, _STASH_TYPES[stash_type])
    return (
        rounded_like(scaled if b is None else scaled + widened(b), x),
        xp.astype(mean, stash),
        xp.astype(inverse, stash),
    )


@onnx_operator("RMSNormalization", widen=False)
def rms_normalization(x: Array, scale: Array, axis: int = -1, epsilon: float = 1e-5, stash_type: int = 1) -> Array:
    """`x / sqrt(mean(x * x) + epsilon) * scale` over the axes from `axis` on."""
    name, xp = "RMSNormalization", namespace_of(x)
    _require_broadcast(name, x, scale)
    wide = _stashed(name, x, stash_type)
    return rounded_like(wide / xp.sqrt(_trailing_mean(name, wide * wide, axis) + epsilon) * widened(scale), x)


def _axis(name: str, x: Array, axis: int) -> int:
    if isinstance(axis, bool) or not isinstance(axis, numbers.Integral):
        raise TypeError(f"{name}: axis must be an integer, not {type(axis).__name__}")
    if not -x.ndim <= axis < x.ndim:
        raise ValueError(f"{name}: axis {axis} is out of range for shape {tuple(x.shape)}")
    return int(axis % x.ndim)


def _below_maximum(name: str, x: Array, axis: int) -> Array:
    """`x` shifted so that `exp` cannot overflow."""
    axis = _axis(name, x, axis)
    return x - namespace_of(x).max(x, axis=axis, keepdims=True) if x.shape[axis] else x


def _trailing_mean(name: str, x: Array, axis: int) -> Array:
    axes = tuple(range(_axis(name, x, axis), x.ndim))
    return namespace_of(x).sum(x, axis=axes, keepdims=True) / math.prod(x.shape[axis:])  # NumPy's mean warns if empty


def _stashed(name: str, x: Array, stash_type: int) -> Array:
    """`x` in the stash type, or in its own dtype if that is wider."""
    if stash_type not in _STASH_TYPES:
        raise ValueError(f"{name}: stash_type must be 1 (float32) or 11 (float64), not {stash_type!r}")
    xp, stash = namespace_of(x), _STASH_TYPES[stash_type]
    return x if dtype_name(x) in (stash, "float64") else xp.astype(x, getattr(xp, stash))


def _require_broadcast(name: str, x: Array, *factors: Array | None) -> None:
    for shape in (tuple(factor.shape) for factor in factors if factor is not None):
        if len(shape) > x.ndim or any(a not in (1, b) for a, b in zip(shape[::-1], x.shape[::-1], strict=False)):
            raise ValueError(f"{name}: shape {shape} does not broadcast to {tuple(x.shape)}")
