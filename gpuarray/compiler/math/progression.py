"""`start + index * step` as float64 computes it, in integers, so that ranges are the same on every device."""

import math
from typing import NamedTuple

from gpuarray.compiler.control import function
from gpuarray.compiler.math.floats import shift_right_to_even
from gpuarray.compiler.math.registry import Complex, implements
from gpuarray.compiler.scalar import Value, bitcast, convert, larger, leading_zeros, select, smaller
from gpuarray.compiler.types import F32, I64, U32, U64

#: The bits of an operand's significand: a sum of two still fits an i64.
_WIDTH = 62
_DOUBLE_BITS = 53
#: Added to exponents, so that they are unsigned, with 0 for the number zero.
_BIAS = 2048


def unpack(number: float) -> tuple[int, int]:
    """A finite float as the primitives take it: an int64 significand and a uint32 exponent."""
    fraction, exponent = math.frexp(number)
    return int(math.ldexp(fraction, _WIDTH)), exponent - _WIDTH + _BIAS if number else 0


class _Number(NamedTuple):
    negative: Value
    size: Value
    exponent: Value


def _shift_to_odd(size: Value, count: Value) -> Value:
    """`size >> count` with a last bit that tells whether any was lost. `size` is below 2**63."""
    count = smaller(count, 63)
    kept = size >> count
    return kept | convert((kept << count) != size, U64)


def _round_to_double(size: Value) -> Value:
    dropped = larger(64 - leading_zeros(size), _DOUBLE_BITS) - _DOUBLE_BITS
    return select(dropped == 0, size, shift_right_to_even(size, larger(dropped, 1)) << dropped)


@function
def _term(start: Value, start_exponent: Value, step: Value, step_exponent: Value, index: Value) -> _Number:
    lifted = leading_zeros(index | 1)
    factor, size = convert(index << lifted, U64), bitcast(abs(step), U64)
    low = (size & 0xFFFFFFFF) * factor
    product = _round_to_double((size >> 32) * factor + (low >> 32) | convert(convert(low, U32) != 0, U64))
    product_exponent = select(product == 0, 0, step_exponent + 32 - lifted)
    exponent = larger(start_exponent, product_exponent)
    first = bitcast(_shift_to_odd(bitcast(abs(start), U64), exponent - start_exponent), I64)
    second = bitcast(_shift_to_odd(product, exponent - product_exponent), I64)
    total = select(start < 0, -first, first) + select(step < 0, -second, second)
    return _Number(total < 0, _round_to_double(bitcast(abs(total), U64)), exponent)


def _to_single(number: _Number, to_odd: bool) -> Value:
    format = F32.format
    lifted = leading_zeros(number.size | 1) - 1
    size = number.size << lifted
    # The exponents of the last place: of `size`, of the smallest float32, and of the result.
    given, least = number.exponent + 64 - lifted, format.min_exponent - format.fraction_bits + _BIAS + 64
    last = larger(given + (62 - format.fraction_bits), least)
    quarters = convert(_shift_to_odd(size, last - given - 2), U32)
    rounded = quarters >> 2 | convert((quarters & 3) != 0, U32) if to_odd else shift_right_to_even(quarters, 2)
    code = smaller((smaller(last - least, 255) << format.fraction_bits) + rounded, format.exponent_mask)
    return bitcast(select(size == 0, 0, code) | convert(number.negative, U32) << 31, F32)


@implements("progression", "u", weight=20, fits=True)
def nearest(*operands: Value) -> Value:
    """The term as a float32. The operands are the unpacked start and step, and a uint32 index."""
    return _to_single(_term(*operands), to_odd=False)


@implements("progression_to_odd", "u", weight=20, fits=True)
def odd(*operands: Value) -> Value:
    """The term as a float32 that rounds to a narrower float as the term itself does."""
    return _to_single(_term(*operands), to_odd=True)


@implements("progression_floor", "u", weight=20, fits=True)
def floor(*operands: Value) -> Value:
    """The term rounded down and wrapped to a uint64."""
    negative, size, exponent = _term(*operands)
    signed = bitcast(select(negative, -size, size), I64)
    whole = signed >> smaller(_BIAS - smaller(exponent, _BIAS), 63) << smaller(larger(exponent, _BIAS) - _BIAS, 63)
    return bitcast(whole, U64)


implements("from_parts", "f", fits=True)(Complex)
