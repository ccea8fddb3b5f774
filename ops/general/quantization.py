"""Linear quantisation, and products of quantised matrices."""

import math

from ..arguments import checked_axis, named_dtype
from ..carried import carried, carrier
from ..definition import onnx_operator
from ..dtypes import (
    BYTES,
    CARRIERS,
    FLOATS,
    Array,
    converted,
    dtype_name,
    limits_of,
    namespace_of,
    widened,
)
from ..piecewise import at_least, at_most
from .casting import cast_to
from .slicing import part

_FLOAT8 = ("float8_e4m3fn", "float8_e5m2", "float8_e4m3fnuz", "float8_e5m2fnuz")
_QUANTIZED = (*BYTES, "int16", "uint16", "int32", *_FLOAT8[:2], *CARRIERS)
_SCALES = (*FLOATS, "int32", "float8_e8m0fnu")


@onnx_operator(
    "QuantizeLinear",
    since=10,
    dtypes=(*FLOATS, "int32"),
    widen=False,
    types={"y_scale": _SCALES, "y_zero_point": _QUANTIZED},
)
def quantize_linear(
    x: Array,
    y_scale: Array,
    y_zero_point: Array | None = None,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
    precision: int = 0,
    saturate: int = 1,
) -> Array:
    """`round(x / y_scale) + y_zero_point`, clipped to the dtype of the zero point."""
    name = "QuantizeLinear"
    target = "uint8" if y_zero_point is None else dtype_name(y_zero_point)
    if output_dtype:
        target = named_dtype(name, "output_dtype", output_dtype, _QUANTIZED if y_zero_point is None else [target])
    working = dtype_name(y_scale) if dtype_name(y_scale) in FLOATS else "float32"
    working = named_dtype(name, "precision", precision, FLOATS) if precision else working
    scale, zero = (_spread(name, each, x, axis, block_size) for each in (y_scale, y_zero_point))
    quotient = widened(converted(widened(converted(x, working)) / widened(converted(scale, working)), working))
    return quantized(quotient, zero, target, saturate)


@onnx_operator("DequantizeLinear", since=10, dtypes=_QUANTIZED, widen=False, types={"x_scale": _SCALES})
def dequantize_linear(
    x: Array,
    x_scale: Array,
    x_zero_point: Array | None = None,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
) -> Array:
    """`(x - x_zero_point) * x_scale`, in the dtype of the scale."""
    name = "DequantizeLinear"
    target = dtype_name(x_scale) if dtype_name(x_scale) in FLOATS else "float32"
    target = named_dtype(name, "output_dtype", output_dtype, FLOATS) if output_dtype else target
    working = "float64" if target == "float64" else "float32"
    scale, zero = (_spread(name, each, x, axis, block_size) for each in (x_scale, x_zero_point))
    return converted(centred(x, zero, working) * converted(scale, working), target)


@onnx_operator("DynamicQuantizeLinear", since=11, dtypes=("float32",))
def dynamic_quantize_linear(x: Array) -> tuple[Array, Array, Array]:
    """`x` as uint8, with the scale and the zero point that just span its values and 0."""
    xp = namespace_of(x)
    values = x if math.prod(x.shape) else xp.zeros((), dtype=x.dtype)
    low, high = at_most(xp.min(values), 0), at_least(xp.max(values), 0)
    scale = xp.where(high == low, 1, (high - low) / 255)
    zero = quantized(-low / scale, None, "uint8")
    return quantized(x / scale, zero, "uint8"), scale, zero


@onnx_operator("MatMulInteger", since=10, dtypes=BYTES, mixed=True)
def matmul_integer(a: Array, b: Array, a_zero_point: Array | None = None, b_zero_point: Array | None = None) -> Array:
    """`(a - a_zero_point) @ (b - b_zero_point)` in int32. Vectors of them are for `a`'s rows and `b`'s columns."""
    return centred(a, _for_rows(a_zero_point), "int32") @ centred(b, _for_columns(b_zero_point), "int32")


@onnx_operator(
    "QLinearMatMul",
    since=10,
    dtypes=BYTES + _FLOAT8,
    widen=False,
    mixed=True,
    types=dict.fromkeys(("a_scale", "b_scale", "y_scale"), FLOATS),
)
def qlinear_matmul(
    a: Array,
    a_scale: Array,
    a_zero_point: Array,
    b: Array,
    b_scale: Array,
    b_zero_point: Array,
    y_scale: Array,
    y_zero_point: Array,
) -> Array:
    """The product of two quantised matrices, quantised."""
    working = "int32" if dtype_name(a) in BYTES and dtype_name(b) in BYTES else "float32"
    product = centred(a, _for_rows(a_zero_point), working) @ centred(b, _for_columns(b_zero_point), working)
    scale = widened(_for_rows(a_scale)) * widened(_for_columns(b_scale)) / widened(_for_rows(y_scale))
    return quantized(converted(product, dtype_name(scale)) * scale, _for_rows(y_zero_point), dtype_name(y_zero_point))


def quantized(quotient: Array, zero: Array | None, dtype: str, saturate: int = 1) -> Array:
    """A float32 or float64 quotient in a quantised dtype, past its zero point. To an integer NaN is the least value."""
    xp = namespace_of(quotient)
    offset = 0 if zero is None else converted(carrier(zero), dtype_name(quotient))
    if dtype.startswith("float"):
        return cast_to(quotient if zero is None else quotient + offset, dtype, saturate)
    limits, whole = limits_of(dtype), xp.round(quotient) + offset
    return carried(at_most(xp.where(whole > limits.min, whole, limits.min), limits.max), dtype)


def centred(x: Array, zero: Array | None, dtype: str) -> Array:
    values = converted(carrier(x), dtype)
    return values if zero is None else values - converted(carrier(zero), dtype)


def _for_columns(parameter: Array | None) -> Array:
    """One value must not add an axis to a vector."""
    if parameter is None:
        return None
    values = carrier(parameter)
    return namespace_of(values).reshape(values, ()) if math.prod(values.shape) == 1 else values


def _for_rows(parameter: Array | None) -> Array:
    values = _for_columns(parameter)
    return values[:, None] if values is not None and values.ndim == 1 else values


def _spread(name: str, parameter: Array | None, x: Array, axis: int, block_size: int) -> Array:
    """A scale or a zero point for the whole tensor, for each slice or for each block, so that it broadcasts to `x`."""
    values = _for_columns(parameter)
    if values is None or not values.ndim:
        return values
    xp, axis = namespace_of(values), checked_axis(name, axis, x.ndim)
    length = x.shape[axis]
    wanted = (*x.shape[:axis], -(-length // block_size), *x.shape[axis + 1 :]) if block_size > 0 else (length,)
    if tuple(values.shape) != wanted:
        raise ValueError(
            f"{name}: for the shape {tuple(x.shape)}, axis={axis} and block_size={block_size}, a scale or zero point "
            f"has one element or the shape {wanted}, not {tuple(values.shape)}"
        )
    if block_size > 0:
        return part(xp.repeat(values, min(block_size, length), axis=axis), axis, slice(length))
    return xp.reshape(values, (length, *[1] * (x.ndim - axis - 1)))
