"""IEEE arithmetic and comparison, subnormals included, on hardware that flushes them and divides approximately.

Each operation has two forms that give the same bits. The quick one checks that its operands are zero or far enough
from underflow, and asks for a redo otherwise. What is known of a value's size travels with it, so a value is checked
at most once, and sums of checked values not at all. The careful form is right for every operand.
"""

import math
from collections.abc import Callable

from gpuarray.compiler.math.floats import (
    below,
    bits,
    copy_sign,
    decompose,
    is_nan,
    is_zero,
    magnitude_bits,
    negate,
    residual,
    scale,
    sign_bit,
    two_product,
)
from gpuarray.compiler.math.registry import implements
from gpuarray.compiler.wgsl.control import function, is_quick, override, redo_if
from gpuarray.compiler.wgsl.scalar import (
    Value,
    bitcast,
    builtin,
    define,
    fma,
    has_fused_fma,
    is_software,
    keeps_fma,
    select,
)
from gpuarray.compiler.wgsl.shader import current
from gpuarray.compiler.wgsl.types import BOOL, F64, Type


def flushes(type: Type) -> bool:
    return type.bits not in current().traits.keeps_subnormals and not is_software(type)


@implements("add", "f")
def add(a: Value, b: Value) -> Value:
    if not flushes(a.type):
        return a + b
    return _quick_add(a, b) if is_quick() else _careful_add(a, b)


@implements("subtract", "f")
def subtract(a: Value, b: Value) -> Value:
    if keeps_fma(a.type) and is_quick():
        return _quick_add(a, b, subtracts=True)
    return add(a, negate(b))


def _quick_add(a: Value, b: Value, subtracts: bool = False) -> Value:
    """A sum of multiples of the smallest normal number is one too, so it cannot be subnormal."""
    format = a.type.format
    for operand in (a, b):
        if operand.grain < format.min_exponent:
            operand.require_floor(format.min_exponent + format.fraction_bits)
    result = a - b if subtracts else a + b
    result.floor = result.grain = min(a.grain, b.grain)
    return result


def _lift(type: Type) -> tuple[float, float]:
    """A factor that takes small numbers clear of underflow, and where it takes the least normal one."""
    factor = 4.0**type.format.fraction_bits
    return factor, factor * 2.0**type.format.min_exponent


def _lifted(x: Value) -> Value:
    factor, least = _lift(x.type)
    raised = bitcast(bits(x) | bits(x.like(least)), x.type)
    subnormal = raised - bitcast(bits(raised) & ~x.type.format.fraction_mask, x.type)
    return select(below(x, least / factor) & ~is_zero(x), subnormal, x * factor)


def _lowered(x: Value, exact_plus: Callable[[Value], Value]) -> Value:
    """Undoes a lift. `x` is a rounded result, and `exact_plus` adds a number to the exact one, and rounds once.

    Next to the least normal number, floats are spaced as subnormals are, so that sum holds the subnormal's bits.
    """
    factor, least = _lift(x.type)
    subnormal = bitcast(bits(exact_plus(copy_sign(least, x))) - bits(x.like(least)), x.type)
    return select(below(x, least), subnormal, x * (1 / factor))


@function
def _careful_add(a: Value, b: Value) -> Value:
    # Above this, a subnormal operand is under a quarter of an ULP, and flushing it changes nothing.
    limit = 2.0 ** (a.type.format.min_exponent + a.type.format.fraction_bits + 3)

    def lifted_sum() -> Value:
        total = _lifted(a) + _lifted(b)
        return _lowered(total, lambda offset: total + offset)

    return override(below(a, limit) & below(b, limit), a + b, lifted_sum)


@implements("multiply", "f")
def multiply(a: Value, b: Value) -> Value:
    if not flushes(a.type):
        return a * b
    if not is_quick():
        return _careful_multiply(a, b)
    floor = require_normal_product(a, b)
    return (a * b).assume_floor(floor)


def require_normal_product(a: Value, b: Value) -> float:
    """Ask for a redo if the product might underflow. Gives its floor."""
    lowest = a.type.format.min_exponent
    a.require_floor(max(lowest, int(lowest - max(b.floor, lowest // 2))))
    b.require_floor(max(lowest, int(lowest - max(a.floor, lowest // 2))))
    return a.floor + b.floor


@function
def _careful_multiply(a: Value, b: Value) -> Value:
    def rescaled() -> Value:
        if has_fused_fma(a.type):  # a quarter of the code, and compiling this is most of a first call
            is_a = magnitude_bits(a) < magnitude_bits(b)
            small, large = _lifted(select(is_a, a, b)), select(is_a, b, a)
            return _lowered(small * large, lambda offset: fma(small, large, offset))
        (a_mantissa, a_exponent), (b_mantissa, b_exponent) = decompose(a), decompose(b)
        product, error = two_product(a_mantissa, b_mantissa)
        return scale(product, a_exponent + b_exponent, error)

    # A flushed operand or result leaves zero or NaN.
    product = a * b
    return override(below(product, 2.0**a.type.format.min_exponent) | is_nan(product), product, rescaled)


def _require_moderate(x: Value) -> int:
    """Ask for a redo if |x| is outside [2**-n, 2**n), zero and NaN aside. Returns n, half the exponent range."""
    reach = -x.type.format.min_exponent // 2
    x.require_floor(-reach)
    redo_if(define(BOOL, f"abs({x.code}) >= {x.like(2.0**reach).code}"))  # unguarded, as NaN may go either way
    return reach


def _one_step_rounds(type: Type) -> bool:
    return keeps_fma(type) and current().traits.one_step_rounds


@implements("divide", "f", weight=3)
def divide(a: Value, b: Value) -> Value:
    if is_software(a.type):
        return a / b
    if not is_quick():
        return _careful_divide(a, b)
    reach = _require_moderate(a) + _require_moderate(b)
    return quotient(a, b).assume_floor(-reach)


@function
def _careful_divide(a: Value, b: Value) -> Value:
    (a_mantissa, a_exponent), (b_mantissa, b_exponent) = decompose(a), decompose(b)
    rounded = quotient(a_mantissa, b_mantissa)
    return scale(rounded, a_exponent - b_exponent, residual(a_mantissa, rounded, b_mantissa) * b_mantissa)


@function
def quotient(a: Value, b: Value, inverse: Value | None = None) -> Value:
    """Correctly rounded a / b, for operands within half the exponent range, zero, infinite or NaN.

    A caller may have `1.0 / b` at hand.
    """
    if is_software(a.type):
        return a / b
    inverse = 1.0 / b if inverse is None else inverse
    estimate = a * inverse
    if _one_step_rounds(a.type):
        # Brisebarre, Muller and Raina: with the correctly rounded reciprocal, the first quotient need not be faithful.
        inverse = fma(inverse, residual(1.0, inverse, b), inverse)
        close = a * inverse
        rounded = fma(residual(a, close, b), inverse, close)
        return select(abs(rounded) > 0.0, rounded, estimate)
    error = residual(a, estimate, b)
    if has_fused_fma(a.type):
        # Markstein: a faithful quotient, corrected with the correctly rounded reciprocal, is correctly rounded.
        for _ in range(2 if a.type == F64 else 1):
            inverse = fma(inverse, residual(1.0, inverse, b), inverse)
        faithful = fma(error, inverse, estimate)
        rounded = fma(residual(a, faithful, b), inverse, faithful)
    else:
        faithful = fma(error, inverse, estimate)
        rest = residual(a, faithful, b)
        neighbour = _neighbour(faithful, ~(sign_bit(rest) ^ sign_bit(a)))
        rounded = select(abs(rest + rest) > abs((neighbour - faithful) * b), neighbour, faithful)
    # The error is zero or NaN just where the estimate is final, the sign of a zero included.
    return select(abs(error) > 0.0, rounded, estimate)


def _neighbour(x: Value, away_from_zero: Value) -> Value:
    return bitcast(select(away_from_zero, bits(x) + 1, bits(x) - 1), x.type)


@implements("sqrt", "f", weight=3)
def sqrt(x: Value) -> Value:
    if is_software(x.type):
        return builtin("sqrt", x)
    if not is_quick():
        return _careful_sqrt(x)
    reach = _require_moderate(x)
    return root(x).assume_floor(-reach // 2)


@function
def _careful_sqrt(x: Value) -> Value:
    mantissa, exponent = decompose(x)
    return scale(root(select((exponent & 1) == 1, mantissa + mantissa, mantissa)), exponent >> 1)


@function
def root(x: Value) -> Value:
    """The correctly rounded square root of a number within half the exponent range, zero, infinite or NaN."""
    estimate = builtin("sqrt", x)
    if is_software(x.type):
        return estimate
    if _one_step_rounds(x.type):
        inverse = builtin("inverseSqrt", x)
        close = x * inverse
        rounded = fma(residual(x, close, close), 0.5 * inverse, close)
        return select(rounded > 0.0, rounded, estimate)
    error = residual(x, estimate, estimate)
    faithful = fma(error, 0.5 / estimate, estimate)
    # Tuckerman's test: the root is past the midpoint of r and its neighbour n when x is past r * n.
    rest = residual(x, faithful, faithful)
    upward = ~sign_bit(rest)
    neighbour = _neighbour(faithful, upward)
    rounded = select(upward ^ (rest > (neighbour - faithful) * faithful), faithful, neighbour)
    return select(sign_bit(x) & ~is_zero(x), math.nan, select(abs(error) > 0.0, rounded, estimate))


def _hardware_compares(a: Value, b: Value) -> bool:
    if flushes(a.type) and is_quick():
        a.require_floor(a.type.format.min_exponent)
        b.require_floor(a.type.format.min_exponent)
    return is_quick() or not flushes(a.type)


def _rank(x: Value) -> Value:
    """A signed integer that orders as x does, and is 0 for both zeros."""
    size = bitcast(magnitude_bits(x), x.type.signed)
    return select(sign_bit(x), -size, size)


@implements("less", "f")
def less(a: Value, b: Value) -> Value:
    return a < b if _hardware_compares(a, b) else (_rank(a) < _rank(b)) & ~(is_nan(a) | is_nan(b))


@implements("less_equal", "f")
def less_equal(a: Value, b: Value) -> Value:
    return a <= b if _hardware_compares(a, b) else (_rank(a) <= _rank(b)) & ~(is_nan(a) | is_nan(b))


@implements("equal", "f")
def equal(a: Value, b: Value) -> Value:
    return ((bits(a) == bits(b)) & ~is_nan(a)) | (is_zero(a) & is_zero(b))
