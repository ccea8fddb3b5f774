"""Conversions between dtypes."""

from typing import Annotated, TypeAlias

import numpy as np

from ..arguments import named_dtype
from ..carried import carried, carrier
from ..definition import onnx_operator
from ..dtypes import (
    ALL_AND_CARRIED,
    ALL_DTYPES,
    CARRIERS,
    FLOATS,
    INTEGERS,
    Array,
    converted,
    dtype_in,
    dtype_name,
    limits_of,
    namespace_of,
    numpy_dtype,
    widened,
)
from ..piecewise import at_least, at_most

_NOT_COMPLEX = tuple(name for name in ALL_AND_CARRIED if not name.startswith("complex"))
RoundMode: TypeAlias = Annotated[str, ("up", "down", "nearest")]


@onnx_operator("Cast", since=6, dtypes=_NOT_COMPLEX, widen=False)
def cast(input: Array, *, to: int, saturate: int = 1, round_mode: RoundMode = "up") -> Array:
    """`input` in another dtype. Integers wrap, and with `saturate` a float8 stops at its largest finite value."""
    return cast_to(input, named_dtype("Cast", "to", to, _NOT_COMPLEX), saturate, round_mode)


@onnx_operator("CastLike", since=15, dtypes=_NOT_COMPLEX, widen=False, mixed=True, hinted=("target_type",))
def cast_like(input: Array, target_type: Array, saturate: int = 1, round_mode: RoundMode = "up") -> Array:
    """Cast to the dtype of `target_type`."""
    return cast_to(input, dtype_name(target_type), saturate, round_mode)


@onnx_operator("BitCast", since=26, dtypes=ALL_DTYPES, widen=False)
def bit_cast(input: Array, *, to: int) -> Array:
    """The same bits as another dtype of the same width."""
    source, target = dtype_name(input), named_dtype("BitCast", "to", to)
    if numpy_dtype(source).itemsize != numpy_dtype(target).itemsize:
        raise TypeError(f"BitCast needs dtypes of one width, got {source} and {target}")
    return reinterpreted(input, target)


def reinterpreted(x: Array, name: str) -> Array:
    """`x.view(dtype)`. The standard has no such thing, but an array in the host's memory can lend it to NumPy."""
    xp = namespace_of(x)
    return x.view(dtype_in(xp, name)) if hasattr(x, "view") else xp.from_dlpack(np.from_dlpack(x).view(name))


def cast_to(x: Array, name: str, saturate: int = 1, round_mode: RoundMode = "up") -> Array:
    """Cast, by the name of the dtype."""
    if dtype_name(x) == name and name != "float8_e5m2":  # whose infinities saturate
        return x
    x = carrier(x)
    if CARRIERS.get(name) in INTEGERS:
        limits = limits_of(name)
        if dtype_name(x) in FLOATS:  # ONNX leaves a float out of range undefined, and ml_dtypes gives 0
            x = widened(x)
            return carried(namespace_of(x).where((x > limits.min - 1) & (x < limits.max + 1), x, 0), name)
        return carried(((converted(x, "int32") - limits.min) & (limits.max - limits.min)) + limits.min, name)
    if name not in CARRIERS and not name.startswith("float8"):
        return converted(x, name)
    x = x if dtype_name(x) == "float64" else converted(x, "float32")
    if name == "float8_e8m0fnu":
        return carried(_power_of_two(x, saturate, round_mode), name)
    largest = float(limits_of(name).max)
    if saturate or not name.startswith("float8"):
        x = at_most(at_least(x, -largest), largest)
    return carried(_rounded(x, name) if name in CARRIERS else x, name)


def _rounded(x: Array, name: str) -> Array:
    """The nearest values of a carried float. The float8 types overflow to NaN; the narrower have none, and give 0."""
    xp, limits = namespace_of(x), limits_of(name)
    shift = limits.nmant + 1 - at_least(xp.frexp(x)[1], limits.minexp + 1)
    nearest = xp.ldexp(xp.round(xp.ldexp(x, shift)), -shift)
    if not name.startswith("float8"):
        return xp.where(xp.isnan(x), 0, nearest)
    return xp.where(xp.abs(nearest) <= float(limits.max), nearest + 0, xp.nan)  # adding 0 turns -0 into their one zero


def _power_of_two(x: Array, saturate: int, round_mode: str) -> Array:
    xp, smallest, largest = namespace_of(x), 2.0**-127, 2.0**127
    x = at_most(at_least(xp.abs(x), smallest), largest) if saturate else xp.abs(x)
    fraction, exponent = xp.frexp(x)
    goes_up = {"up": fraction > 0.5, "down": fraction >= 1, "nearest": fraction >= 0.75}[round_mode]
    power = xp.ldexp(xp.where(goes_up, xp.ones_like(x), 0.5), exponent)
    return xp.where((x >= smallest) & (x <= largest), power, xp.nan)
