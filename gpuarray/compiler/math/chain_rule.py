"""The product that derivatives use, in which zero times anything is zero.

A branch that `where` discards gets a cotangent of zero. Its slope may well be infinite or NaN there, and a plain
product would spread that.
"""

import math

from gpuarray.compiler.math import complex_arithmetic, ieee
from gpuarray.compiler.math.complex_arithmetic import is_origin
from gpuarray.compiler.math.elementary import rare_beyond
from gpuarray.compiler.math.floats import is_zero
from gpuarray.compiler.math.registry import FAST_IMPLEMENTATIONS, Complex, implements
from gpuarray.compiler.wgsl.control import is_quick
from gpuarray.compiler.wgsl.scalar import Value, bitcast, fma, hidden_zero, keeps_fma, select
from gpuarray.compiler.wgsl.types import F32, U32


@implements("chain", "f")
def chain(a: Value, b: Value) -> Value:
    def general() -> Value:
        return select(is_zero(a) | is_zero(b), 0.0, ieee.multiply(a, b))

    if not (is_quick() and a.type == F32 and keeps_fma(F32)):
        return general()
    # Between finite numbers, adding 0 does all that the tests would: it turns -0 into 0.
    floor = ieee.require_normal_product(a, b)
    product = fma(a, b, bitcast(hidden_zero(U32), F32)).assume_floor(floor)
    return rare_beyond(product, math.inf, product, general)


@implements("chain", "c", weight=7)
def complex_chain(z: Complex, w: Complex) -> Complex:
    vanishes = is_origin(z) | is_origin(w)
    return Complex(*[select(vanishes, 0.0, part) for part in complex_arithmetic.multiply(z, w)])


def _fast_chain(a: Value, b: Value) -> Value:
    return select(is_zero(a) | is_zero(b), 0.0, FAST_IMPLEMENTATIONS["multiply"](a, b))


FAST_IMPLEMENTATIONS["chain"] = _fast_chain
