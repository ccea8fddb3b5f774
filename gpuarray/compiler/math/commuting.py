"""Numbers as integers whose sum or maximum does not depend on the order, so that atomics can fold them.

A sum of floats is kept in fixed point, as a two's complement integer of several words. Its unit follows from its
*scale*, which is the greatest among its terms, so a small sum is as accurate as a large one. The top word takes the
carries of up to 2**32 terms, and all that they lose below the last word is less than an ULP of the largest.
"""

import functools

from gpuarray.compiler.math import floats
from gpuarray.compiler.math.casts import cast
from gpuarray.compiler.math.registry import implements
from gpuarray.compiler.math.storage import register_type
from gpuarray.compiler.wgsl.control import function
from gpuarray.compiler.wgsl.scalar import Value, bitcast, convert, join_words, larger, leading_zeros, select, words
from gpuarray.compiler.wgsl.types import I32, U32, U64, FloatFormat
from gpuarray.graph import dtypes
from gpuarray.graph.dtypes import DType

#: The bits of the second word from the top that lie above the largest term. They make carries out of it rare.
_HEADROOM = 4


def fixed_words(dtype: DType) -> int:
    """The words of a sum of float32 or float64."""
    return dtype.itemsize // 4 + 2


def _infinite(format: FloatFormat) -> int:
    """The scale of infinity. That of NaN is the next."""
    return 2 * format.bias + 1


@implements("fixed scale", "f", weight=2, fits=True)
def scale_of(x: Value) -> Value:
    """The biased exponent, which is 1 for subnormals and zero. It is 0 only for -0, which changes no sum."""
    exponent = larger(bitcast(floats.biased_exponent(x), U32), 1)
    return select(floats.bits(x) == x.type.format.sign_mask, 0, exponent + convert(floats.is_nan(x), U32))


@function
def to_fixed(x: Value, scale: Value) -> list[Value]:
    """The words of a term, from the lowest. At an infinite scale, the first two count the infinities of each sign."""
    format, is_negative = x.type.format, floats.sign_bit(x)
    exponent, fraction = bitcast(floats.biased_exponent(x), U32), floats.bits(x) & format.fraction_mask
    significand = convert(select(exponent > 0, fraction | (format.fraction_mask + 1), fraction), U64)
    top, drop = significand << (63 - _HEADROOM - format.fraction_bits), scale - larger(exponent, 1)
    size = [*words(select(drop < 64, top >> (drop & 63), 0)), scale.like(0)]
    if format.bits == 64:
        below = select(drop < 32, top << ((32 - drop) & 63), top >> ((drop - 32) & 63))
        is_cut = (drop > 32) & ((top << ((96 - drop) & 63)) != 0)  # a sticky bit, or the sum might look like a tie
        size.insert(0, select(drop < 96, words(below)[0] | convert(is_cut, U32), 0))
    counts = [convert(floats.is_infinite(x) & sign, U32) for sign in (~is_negative, is_negative)] + [scale.like(0)] * 2
    is_finite = scale < _infinite(format)
    return [select(is_finite, *pair) for pair in zip(_negated_if(is_negative, size), counts, strict=False)]


def _negated_if(condition: Value, number: list[Value]) -> list[Value]:
    result, carries = [], condition
    for word in number:
        result.append(select(condition, ~word + convert(carries, U32), word))
        carries = carries & (word == 0)
    return result


def from_fixed(scale: Value, *total: Value, dtype: DType) -> Value:
    """A sum, rounded once."""
    type = register_type(dtype)
    format, is_negative = type.format, total[-1] >= 1 << 31
    size = _negated_if(is_negative, [*total])
    exponent = bitcast(scale, I32) - (format.bias + 31 - _HEADROOM)  # of the last bit of the top two words
    for _ in size[1:]:
        is_short = size[-1] == 0
        size = [select(is_short, lower, word) for lower, word in zip([scale.like(0), *size], size, strict=False)]
        exponent = select(is_short, exponent - 32, exponent)
    lift = leading_zeros(size[-1]) & 31
    # A sticky last bit stands for all that lies below, so that only the cast rounds.
    sticky = convert(functools.reduce(Value.__or__, size[:-3], size[-3] << lift) != 0, U32)
    top = (join_words(size[-2], size[-1]) << lift) | convert((size[-3] >> 1 >> (31 - lift)) | sticky, U64)
    rounded = cast(top, dtypes.uint64, dtype)
    assert isinstance(rounded, Value)
    finite = floats.magnitude_bits(floats.scale(rounded, exponent - bitcast(lift, I32)))
    is_finite, rises, falls = scale < _infinite(format), total[0] != 0, total[1] != 0
    is_nan = (scale > _infinite(format)) | (rises & falls)
    code = select(is_finite, finite, select(is_nan, finite.like(format.sign_mask - 1), format.exponent_mask))
    has_sign = (is_finite & (is_negative | (scale == 0))) | (~is_finite & falls & ~is_nan)
    return bitcast(select(has_sign, code | format.sign_mask, code), type)


@implements("ordinal", "iuf", weight=2, fits=True)
def ordinal(x: Value) -> Value:
    """An unsigned integer that orders as the numbers do, from 0 for the least. -0 is below 0, and NaN above all."""
    code, top = bitcast(x, x.type.unsigned), 1 << (x.type.bits - 1)
    if x.type.kind != "f":
        return code ^ top if x.type.kind == "i" else code
    return select(code >= top, ~code, code | top) - x.type.format.fraction_mask


def from_ordinal(code: Value, dtype: DType) -> Value:
    type, top = register_type(dtype), 1 << (code.type.bits - 1)
    if type.kind != "f":
        return bitcast(code ^ top if type.kind == "i" else code, type)
    rank = code + type.format.fraction_mask
    return bitcast(select(rank >= top, rank ^ top, ~rank), type)


_INTEGERS: list[DType] = [dtypes.int32, dtypes.uint32, dtypes.int64, dtypes.uint64]
_FLOATS: list[DType] = [dtypes.float32, dtypes.float64]
#: The names of the operations that give each dtype.
FROM_FIXED = {dtype: f"fixed to {dtype}" for dtype in _FLOATS}
FROM_ORDINAL = {dtype: f"ordinal to {dtype}" for dtype in _INTEGERS + _FLOATS}
for _dtype, _name in FROM_FIXED.items():
    implements(_name, "u", weight=24, fits=True)(functools.partial(from_fixed, dtype=_dtype))
for _dtype, _name in FROM_ORDINAL.items():
    implements(_name, "u", weight=2, fits=True)(functools.partial(from_ordinal, dtype=_dtype))
