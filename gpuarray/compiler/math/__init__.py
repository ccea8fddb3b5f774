"""The scalar operations, each written once over traced values, for every dtype and every adapter.

`apply` traces one by name. Importing a module registers its operations in `registry`. `storage` and `casts` hold what
differs between dtypes, and `ieee` makes the hardware's floats exact. The rest are the elementary functions.
"""

from collections.abc import Sequence

from gpuarray.compiler.math import (  # noqa: F401
    bessel,
    bit_casts,
    casts,
    chain_rule,
    commuting,
    complex_arithmetic,
    complex_exponential,
    complex_inverse,
    complex_logarithm,
    counts,
    divisors,
    error_function,
    exponential,
    exponents,
    fast,
    folding,
    gamma,
    hyperbolic,
    integers,
    inverse_trigonometric,
    logarithm,
    philox,
    piecewise,
    power,
    rejection,
    roots,
    special,
    storage,
    tables,
    trigonometric,
)
from gpuarray.compiler.math.custom import Custom, Operation
from gpuarray.compiler.math.registry import FAST_IMPLEMENTATIONS, IMPLEMENTATIONS, WEIGHTS, Complex, Element
from gpuarray.compiler.wgsl.control import leaves, replace_leaves
from gpuarray.compiler.wgsl.scalar import Value, disguised, select
from gpuarray.compiler.wgsl.types import BOOL
from gpuarray.graph.dtypes import KIND, DType

#: Primitives up to this weight guard against folding by themselves.
_LIGHT = 3


def apply(
    primitive: Operation, operands: Sequence[Element], source: DType, target: DType, fast_math: bool = False
) -> Element:
    """Trace a primitive whose last operand has dtype `source` and whose result has dtype `target`."""
    if primitive == "cast":
        return casts.cast(operands[0], source, target)
    if primitive == "where":
        return choose(*operands)
    if isinstance(primitive, Custom):
        return storage.fit(primitive.call(leaves(operands), storage.register_type(target)), target)
    code, fits, takes_dtype = IMPLEMENTATIONS[primitive, KIND[source]]
    if fast_math and KIND[source] == "f" and source.itemsize <= 4 and primitive in FAST_IMPLEMENTATIONS:
        code, takes_dtype = FAST_IMPLEMENTATIONS[primitive], False
    if len(operands) == 2 and KIND[source] in "fc" and WEIGHTS[primitive, KIND[source]] > _LIGHT:
        # Given one array twice, a compiler would fold their difference to 0 inside the function, even for infinity.
        operands = [operands[0], replace_leaves(operands[1], map(disguised, leaves(operands[1])))]
    result: Element = code(*operands, source) if takes_dtype else code(*operands)
    if fits or isinstance(result, Complex) or result.type == BOOL:
        return result
    return storage.fit(result, target)


def choose(condition: Element, if_true: Element, if_false: Element) -> Element:
    """`select` for elements of any dtype."""
    assert isinstance(condition, Value)
    if isinstance(if_true, Complex) and isinstance(if_false, Complex):
        return Complex(select(condition, if_true.real, if_false.real), select(condition, if_true.imag, if_false.imag))
    assert isinstance(if_true, Value) and isinstance(if_false, Value)
    return select(condition, if_true, if_false)
