"""Comparisons, logic and bits."""

import operator
from typing import Annotated

from ..definition import onnx_operator
from ..dtypes import ALL_DTYPES, INTEGERS, NUMBERS, SIGNED_INTEGERS, Array, dtype_name, namespace_of
from .arithmetic import define_binary, define_unary

define_binary("Equal", 7, operator.eq, ALL_DTYPES)
define_binary("Greater", 7, operator.gt, NUMBERS)
define_binary("Less", 7, operator.lt, NUMBERS)
define_binary("GreaterOrEqual", 12, operator.ge, NUMBERS)
define_binary("LessOrEqual", 12, operator.le, NUMBERS)
for _name, _function in {"And": operator.and_, "Or": operator.or_, "Xor": operator.xor}.items():
    define_binary(_name, 7, _function, ("bool",))
    define_binary(f"Bitwise{_name}", 18, _function, INTEGERS)
define_unary("Not", 1, "logical_not", ("bool",))
define_unary("BitwiseNot", 18, "bitwise_invert", INTEGERS)
define_unary("IsNaN", 9, "isnan")


@onnx_operator("IsInf", since=10)
def is_infinite(x: Array, detect_negative: int = 1, detect_positive: int = 1) -> Array:
    """Where `x` is an infinity of a sign that is asked for."""
    xp = namespace_of(x)
    return xp.isinf(x) & (((x < 0) & bool(detect_negative)) | ((x > 0) & bool(detect_positive)))


@onnx_operator("Where", since=9, dtypes=ALL_DTYPES, widen=False, types={"condition": ("bool",)})
def where(condition: Array, x: Array, y: Array) -> Array:
    """`x` where the condition holds, otherwise `y`."""
    return namespace_of(x).where(condition, x, y)


@onnx_operator("BitShift", since=11, dtypes=INTEGERS)
def bit_shift(x: Array, y: Array, *, direction: Annotated[str, ("LEFT", "RIGHT")]) -> Array:
    """`x << y` or `x >> y`. A count that is negative, or not below the width, shifts every bit out."""
    xp = namespace_of(x)
    last = xp.iinfo(x.dtype).bits - 1
    is_inside = (y >= 0) & (y <= last)
    count = xp.where(is_inside, y, last)
    if direction == "RIGHT" and dtype_name(x) in SIGNED_INTEGERS:
        return x >> count
    return xp.where(is_inside, x << count if direction == "LEFT" else x >> count, 0)
