"""exp and expm1, and the exponential in parts for the functions built on it.

All write x = k ln 2 + r with |r| <= ln 2 / 2, take exp(r) from a polynomial, and put k into the exponent.
"""

import math

from gpuarray.compiler.math.coefficients import EXP, EXPM1, LN2
from gpuarray.compiler.math.elementary import (
    add_to_exponent,
    capped_magnitude,
    nearest_multiple,
    rare_beyond,
    with_sign_of,
)
from gpuarray.compiler.math.floats import (
    below,
    bits,
    code_of,
    is_nan,
    ordered_two_sum,
    polynomial,
    scale,
    sign_bit,
    two_sum,
)
from gpuarray.compiler.math.registry import implements
from gpuarray.compiler.math.twofold import pieces
from gpuarray.compiler.wgsl.control import function, is_quick, rare
from gpuarray.compiler.wgsl.scalar import Value, fma, select
from gpuarray.compiler.wgsl.shader import current
from gpuarray.compiler.wgsl.types import F32, Type

#: `exp_parts` takes arguments up to this size, far past overflow and underflow in any type.
REACH = 8192.0
#: From here down, a float32's exponential rounds to zero.
_VANISHING = -105.0


def normal_reach(type: Type) -> float:
    """Below this size of x, exp(x) is a normal number."""
    return math.floor(-type.format.min_exponent * LN2)


def _reduce(x: Value) -> tuple[Value, Value, Value, float]:
    """k as a float and as its low bits, then `head` and `rest` with r = head + k * rest. |x| < `normal_reach`."""
    whole, count = nearest_multiple(x, float(1 / LN2))
    first, rest = pieces(-LN2, x.type, x.type.format.bias.bit_length(), 0)
    return whole, count, fma(whole, first, x), rest


def normal_exp(x: Value) -> Value:
    """exp(x) for |x| below `normal_reach`."""
    whole, count, head, rest = _reduce(x)
    return add_to_exponent(polynomial(fma(whole, rest, head), (1.0, 1.0, *EXP[x.type.bits])), count)


@function
def exp_with_residual(high: Value, low: Value | None = None) -> tuple[Value, Value, Value]:
    """`m`, an i32 `e` and `residual` with exp(high + low) = (m + residual) * 2**e, as `floats.scale` takes them.

    |high| is at most `REACH`, and |low| at most 2**-9. m lies in [0.7, 1.42]; the sum is within 0.25 ULP.
    """
    whole, count = nearest_multiple(high, float(1 / LN2))
    first, second, third = pieces(-LN2, high.type, 14, 14, 0)
    head = fma(whole, second, fma(whole, first, high))
    r, r_error = two_sum(head, whole * third if low is None else fma(whole, third, low))
    linear, linear_error = ordered_two_sum(1.0, r)
    tail = fma(r * r, polynomial(r, EXPM1[high.type.bits]), fma(r_error, linear, linear_error))
    mantissa, residual = ordered_two_sum(linear, tail)
    return mantissa, (count << 10) >> 10, residual


def exp_parts(high: Value, low: Value | None = None) -> tuple[Value, Value]:
    """`exp_with_residual` without the residual: m is within 0.75 ULP."""
    mantissa, exponent, _ = exp_with_residual(high, low)
    return mantissa, exponent


@function
def _exp_of_any(x: Value) -> Value:
    return select(is_nan(x), x, scale(*exp_with_residual(with_sign_of(capped_magnitude(x, REACH), x))))


@implements("exp", "f", weight=3)
@function
def exp(x: Value) -> Value:
    usual = normal_exp(x)
    if is_quick() and x.type == F32 and current().expects_masks:  # four instructions, to spare them a redo
        first, last = code_of(_VANISHING, F32), code_of(-math.inf, F32)
        vanishes = bits(x) - first <= last - first
        usual, x = select(vanishes, 0.0, usual), select(vanishes, 0.0, x)
    result = rare_beyond(x, normal_reach(x.type), usual, lambda: _exp_of_any(x))
    return result.assume_floor(x.type.format.min_exponent) if is_quick() else result


@implements("expm1", "f", weight=6)
@function
def expm1(x: Value) -> Value:
    reach = normal_reach(x.type)
    # Past the cap the result is -1 to the last bit, or comes from the rare path.
    whole, count, head, rest = _reduce(with_sign_of(capped_magnitude(x, reach), x))
    r = fma(whole, rest, head)
    tail = fma(r * r, polynomial(r, EXPM1[x.type.bits]), whole * rest)
    power = add_to_exponent(x.like(1.0), count)
    # The leading terms cancel exactly for small k. For large k they round, and their error joins the tail.
    offset, offset_error = ordered_two_sum(power, x.like(-1.0))
    leading, leading_error = ordered_two_sum(offset, power * head)
    result = leading + fma(power, tail, leading_error + offset_error)
    result = select(below(x, 2.0 ** -(x.type.format.fraction_bits + 2)), x, result)
    return rare(is_nan(x) | ~(sign_bit(x) | below(x, reach)), result, lambda: _exp_of_any(x))
