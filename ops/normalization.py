"""Operators that scale each line or block of a tensor by its own statistics."""

import math
from collections.abc import Callable
from typing import Annotated, TypeAlias

from .arguments import checked_axis
from .definition import onnx_operator
from .dtypes import NARROW_FLOATS, Array, dtype_name, namespace_of, rounded_like, widened

# ONNX's codes for the dtypes that `stash_type` may name.
_STASH_TYPES = {1: "float32", 11: "float64"}
StashType: TypeAlias = Annotated[int, _STASH_TYPES]
# A factor that makes every subnormal number a normal one, exactly.
_LIFT = 2.0**64


@onnx_operator("Softmax", since=13)
def softmax(input: Array, axis: int = -1) -> Array:
    """`exp(input)` divided by its sum along an axis."""
    xp = namespace_of(input)
    powers = xp.exp(_below_maximum("Softmax", input, axis))
    return powers / xp.sum(powers, axis=axis, keepdims=True)


@onnx_operator("LogSoftmax", since=13)
def log_softmax(input: Array, axis: int = -1) -> Array:
    """`log(softmax(input))`, accurate also where the softmax underflows or rounds to 1."""
    xp = namespace_of(input)
    shifted = _below_maximum("LogSoftmax", input, axis)
    # Each largest value adds exactly 1 to the sum. Counted apart, they do not round the other terms away.
    ones = xp.astype(shifted == 0, input.dtype)
    rest = xp.sum(xp.exp(shifted) - ones, axis=axis, keepdims=True)
    return shifted - xp.log1p(rest + (xp.sum(ones, axis=axis, keepdims=True) - 1))


@onnx_operator("Softmax", since=1)
def flattened_softmax(input: Array, axis: int = 1) -> Array:
    """Before opset 13, Softmax took all axes from `axis` on as one."""
    return over_trailing_axes("Softmax", softmax, input, axis)


@onnx_operator("LogSoftmax", since=1)
def flattened_log_softmax(input: Array, axis: int = 1) -> Array:
    """Before opset 13, LogSoftmax took all axes from `axis` on as one."""
    return over_trailing_axes("LogSoftmax", log_softmax, input, axis)


def over_trailing_axes(name: str, function: Callable[[Array], Array], x: Array, axis: int) -> Array:
    """Applies a function of the last axis to the axes from `axis` on, flattened."""
    xp, axis = namespace_of(x), checked_axis(name, axis, x.ndim)
    return xp.reshape(function(xp.reshape(x, (*x.shape[:axis], math.prod(x.shape[axis:])))), x.shape)


# ONNX Runtime's optimizer wrote this operator into models long before opset 17 had it.
@onnx_operator("LayerNormalization", since=1, widen=False)
def layer_normalization(
    x: Array, scale: Array, b: Array | None = None, axis: int = -1, epsilon: float = 1e-5, stash_type: StashType = 1
) -> tuple[Array, Array, Array]:
    """`(x - mean) / sqrt(variance + epsilon) * scale + b` over the axes from `axis` on.

    Gives ONNX's three outputs: that result, then the mean and `1 / sqrt(variance + epsilon)` in the stash type.
    As in ONNX, the quotient, the product and the sum are each rounded to the dtype of `x`.
    """
    name, xp = "LayerNormalization", namespace_of(x)
    _require_broadcast(name, x, scale, b)
    wide = _stashed(x, stash_type)
    total, count = _trailing_sum(name, wide, axis), math.prod(x.shape[axis:])
    mean = total / count
    deviation = wide - mean
    square = _mean_square(name, deviation, axis, epsilon)
    inverse = 1 / xp.sqrt(square)
    if _is_narrow(x):
        head, tail = _inverse_root_parts(square, inverse)
        centre = widened(rounded_like(mean, x))
        short, offset = wide - centre, (total - centre * count) / count
        normalized = short * head + (short * tail - offset * inverse)
    else:
        normalized = deviation * inverse
    y = _scaled(normalized, scale)
    stash = getattr(xp, _STASH_TYPES[stash_type])
    return (
        y if b is None else rounded_like(widened(y) + widened(b), x),
        xp.astype(mean, stash, copy=False),
        xp.astype(inverse, stash, copy=False),
    )


@onnx_operator("RMSNormalization", since=23, widen=False, mixed=True)
def rms_normalization(
    x: Array, scale: Array, axis: int = -1, epsilon: float = 1e-5, stash_type: StashType = 1
) -> Array:
    """`x / sqrt(mean(x * x) + epsilon) * scale` over the axes from `axis` on.

    As in ONNX, the quotient and the product are each rounded to the dtype of `scale`. `x` may have another.
    """
    name, xp = "RMSNormalization", namespace_of(x)
    _require_broadcast(name, x, scale)
    wide = _stashed(x, stash_type)
    square = _mean_square(name, wide, axis, epsilon)
    if not _is_narrow(scale):
        return _scaled(wide / xp.sqrt(square), scale)
    head, tail = _inverse_root_parts(square, 1 / xp.sqrt(square))
    return _scaled(wide * head + wide * tail, scale)


def _is_narrow(x: Array) -> bool:
    return dtype_name(x) in NARROW_FLOATS


def _inverse_root_parts(square: Array, estimate: Array) -> tuple[Array, Array]:
    """`1 / sqrt(square)` as a head of 11 bits, whose product with a narrow float is exact, and a small tail.

    Plain float32 steps err by a few ULP in all, which tips the rounding to a narrow float where that is nearly a tie.
    With these parts an element is rounded about once, and costs no more than a division.
    """
    xp = namespace_of(square)
    scaled = estimate * (2**13 + 1)  # Veltkamp's splitting
    head = scaled - (scaled - estimate)
    excess = 1 - square * (head * head)
    tail = head * excess * (0.5 + 0.375 * excess)  # the series of (1 - excess) ** -0.5
    is_usual = xp.abs(excess) < 2**-9  # and not for a square that is 0, infinite or NaN
    return xp.where(is_usual, head, estimate), xp.where(is_usual, tail, 0)


def _scaled(normalized: Array, scale: Array) -> Array:
    """Both a factor and the product round to the dtype of `scale`. Not every library multiplies narrow floats."""
    return rounded_like(widened(rounded_like(normalized, scale)) * widened(scale), scale)


def _below_maximum(name: str, x: Array, axis: int) -> Array:
    """`x` shifted so that `exp` cannot overflow."""
    axis = checked_axis(name, axis, x.ndim)
    return x - namespace_of(x).max(x, axis=axis, keepdims=True) if x.shape[axis] else x


def _trailing_sum(name: str, x: Array, axis: int) -> Array:
    return namespace_of(x).sum(x, axis=tuple(range(checked_axis(name, axis, x.ndim), x.ndim)), keepdims=True)


def _mean_square(name: str, x: Array, axis: int, epsilon: float) -> Array:
    """`mean(x * x) + epsilon`. A GPU's sum may drop subnormal terms, which matters where `epsilon` is next to 0."""
    xp, squares, count = namespace_of(x), x * x, math.prod(x.shape[checked_axis(name, axis, x.ndim) :])
    mean = _trailing_sum(name, squares, axis) / count  # NumPy's mean warns if empty
    small = float(xp.finfo(x.dtype).smallest_normal) * _LIFT
    if epsilon < small:
        lifted = _trailing_sum(name, xp.where(squares < 1, squares, 0) * _LIFT, axis) / count
        mean = xp.where(mean < small, lifted / _LIFT, mean)
    return mean + epsilon


def _stashed(x: Array, stash_type: int) -> Array:
    """`x` in the stash type, or in its own dtype if that is wider."""
    xp, stash = namespace_of(x), _STASH_TYPES[stash_type]
    return x if dtype_name(x) in (stash, "float64") else xp.astype(x, getattr(xp, stash))


def _require_broadcast(name: str, x: Array, *factors: Array | None) -> None:
    for shape in (tuple(factor.shape) for factor in factors if factor is not None):
        if len(shape) > x.ndim or any(a not in (1, b) for a, b in zip(shape[::-1], x.shape[::-1], strict=False)):
            raise ValueError(f"{name}: shape {shape} does not broadcast to {tuple(x.shape)}")
