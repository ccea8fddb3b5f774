"""The derivatives of the scalar operations. Most multiply by a slope, a function of the result and operands."""

import functools
import inspect
import math
import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from gpuarray.core.array import GPUArray, Spec
from gpuarray.core.composites import conjugate
from gpuarray.core.primitives.elementwise import compute
from gpuarray.core.primitives.linalg.stacks import where
from gpuarray.graph import dtypes
from gpuarray.graph.dtypes import KIND, real_part
from gpuarray.transforms.arrays import apply, chain, full, is_nan, snapshot, summed_to
from gpuarray.transforms.derivatives.linear import Deferred, Linear, Optionals, identity, termwise, total
from gpuarray.transforms.derivatives.rules.special import bessel_slope, digamma

_Slope: TypeAlias = Callable[..., GPUArray]


def _number(value: complex, like: GPUArray) -> GPUArray:
    return full(Spec((), like.dtype, like._device), value)


def _arcsine(x: GPUArray) -> GPUArray:
    return 1 / apply("sqrt", (1 - x) * (1 + x))


def _area_sine(x: GPUArray) -> GPUArray:
    return 1 / (apply("sqrt", 1 + x * x) if KIND[x.dtype] == "c" else apply("hypot", x, _number(1, x)))


def _share(own: GPUArray, larger: GPUArray, smaller: GPUArray) -> GPUArray:
    """Of a maximum or minimum, for an operand that wins if `larger` is so. A NaN is the result, and takes all."""
    return where((larger > smaller) | is_nan(own), 1, where(larger >= smaller, 0.5, _number(0, own)))


def _softly_larger(a: GPUArray, b: GPUArray) -> GPUArray:
    return apply("expit", where((a == b) & compute("isinf", dtypes.bool, a), 0, a - b))


def _over_square(numerator: GPUArray, a: GPUArray, b: GPUArray) -> GPUArray:
    length = apply("hypot", a, b)
    return numerator / length / length


#: For each operand, its slope, or None where that is zero. A slope names what it needs, and only that is kept: the
#: result `y`, and the operand `x`, or the operands `a` and `b`.
_SLOPES: dict[str, tuple[_Slope | None, ...]] = {
    "multiply": (lambda b: b, lambda a: a),
    "chain": (lambda b: b, lambda a: a),
    "pow": (
        lambda a, b: chain(b, apply("pow", a, b - 1)),
        lambda y, a: chain(y, apply("log", where(a == 0, 1, a))),
    ),
    "remainder": (lambda b: _number(1, b), lambda a, b: -apply("floor_divide", a, b)),
    "maximum": (lambda a, b: _share(a, a, b), lambda a, b: _share(b, b, a)),
    "minimum": (lambda a, b: _share(a, b, a), lambda a, b: _share(b, a, b)),
    "copysign": (lambda y, a: apply("sign", a) * apply("sign", y), None),
    "hypot": (lambda y, a: a / where(y == 0, 1, y), lambda y, b: b / where(y == 0, 1, y)),
    "atan2": (lambda a, b: _over_square(b, a, b), lambda a, b: _over_square(-a, a, b)),
    "logaddexp": (lambda a, b: _softly_larger(a, b), lambda a, b: _softly_larger(b, a)),
    "xlogy": (lambda b: apply("log", b), lambda a, b: chain(a, 1 / b)),
    "abs": (lambda x: conjugate(apply("sign", x)),),
    "sqrt": (lambda y: 0.5 / y,),
    "exp": (lambda y: y,),
    "expm1": (lambda x: apply("exp", x),),
    "log": (lambda x: 1 / x,),
    "log1p": (lambda x: 1 / (1 + x),),
    "log2": (lambda x: 1 / math.log(2) / x,),
    "log10": (lambda x: 1 / math.log(10) / x,),
    "sin": (lambda x: apply("cos", x),),
    "cos": (lambda x: -apply("sin", x),),
    "tan": (lambda y: 1 + y * y,),
    "asin": (_arcsine,),
    "acos": (lambda x: -_arcsine(x),),
    "atan": (lambda x: 1 / (1 + x * x),),
    "sinh": (lambda x: apply("cosh", x),),
    "cosh": (lambda x: apply("sinh", x),),
    "tanh": (lambda y: (1 - y) * (1 + y),),
    "asinh": (_area_sine,),
    "acosh": (lambda x: 1 / (apply("sqrt", x - 1) * apply("sqrt", x + 1)),),
    "atanh": (lambda x: 1 / ((1 - x) * (1 + x)),),
    "expit": (lambda y: y * (1 - y),),
    "logit": (lambda x: 1 / (x * (1 - x)),),
    "erf": (lambda x: 2 / math.sqrt(math.pi) * apply("exp", -x * x),),
    "erfc": (lambda x: -2 / math.sqrt(math.pi) * apply("exp", -x * x),),
    "ndtr": (lambda x: 1 / math.sqrt(2 * math.pi) * apply("exp", -0.5 * x * x),),
    "gammaln": (lambda x: digamma(x),),
    "i0": (lambda x: apply("i1", x),),
    "i1": (bessel_slope,),
}


@functools.cache
def _plan(op: str, traced: tuple[bool, ...]) -> tuple[list[int], Callable[..., Linear]] | None:
    """Which of the result and the operands the derivative needs, and the function that makes it from those."""
    slopes = [slope if is_traced else None for slope, is_traced in zip(_SLOPES[op], traced, strict=True)]
    needs = [
        ["yab".index(name.replace("x", "a")) for name in inspect.signature(one).parameters] if one else []
        for one in slopes
    ]
    needed = sorted({number for numbers in needs for number in numbers})
    places = [[*map(needed.index, numbers)] for numbers in needs]

    def make(*arrays: GPUArray) -> Linear:
        pairs = zip(slopes, places, strict=True)
        return termwise(
            [slope and functools.partial(chain, slope(*[arrays[at] for at in own])) for slope, own in pairs]
        )

    return (needed, make) if any(slopes) else None


def _by_slopes(op: str, traced: list[bool], *arrays: GPUArray) -> Deferred | None:
    plan = _plan(op, tuple(traced))
    return plan and Deferred([arrays[number] for number in plan[0]], plan[1])


def _divide(traced: list[bool], y: GPUArray, a: GPUArray, b: GPUArray, *_: Any) -> Deferred:
    """Both slopes share one division, which is small if the divisor is broadcast."""

    def make(divisor: GPUArray, quotient: GPUArray | None = None) -> Linear:
        inverse = 1 / divisor

        def forward(of_a: GPUArray | None, of_b: GPUArray | None) -> Optionals:
            change = total([of_a, None if of_b is None or quotient is None else chain(-quotient, of_b)])
            return [None if change is None else chain(inverse, change)]

        def backward(g: GPUArray) -> Optionals:
            scaled = chain(inverse, g)
            return [scaled, None if quotient is None else -summed_to(chain(quotient, scaled), divisor._shape)]

        return Linear(forward, backward)

    return Deferred([b, y] if traced[1] else [b], make)


def _where(traced: list[bool], y: GPUArray, condition: GPUArray, *_: Any) -> Deferred:
    def make(mask: GPUArray) -> Linear:
        chosen, otherwise = (lambda t: where(mask, t, 0)), (lambda t: where(mask, 0, t))
        return termwise([None, chosen if traced[1] else None, otherwise if traced[2] else None])

    return Deferred([condition], make)


def _ldexp(traced: list[bool], y: GPUArray, counts: GPUArray, *_: Any) -> Linear:
    return termwise([None, functools.partial(apply, "ldexp", snapshot(counts))])


def _imaginary_part(z: GPUArray) -> GPUArray:
    return compute("imag", real_part(z.dtype), z)


def _times_i(x: GPUArray) -> GPUArray:
    dtype = dtypes.complex128 if x.dtype == dtypes.float64 else dtypes.complex64
    return compute("from_parts", dtype, _number(0, x), x)


def _sign(traced: list[bool], y: GPUArray, z: GPUArray, *_: Any) -> Linear | None:
    """A complex number's sign turns with it."""
    if KIND[z.dtype] != "c":
        return None
    back, size = conjugate(y), compute("abs", real_part(z.dtype), z)
    onward = y / where(size == 0, 1, size)
    return Linear(lambda t: [onward * _times_i(_imaginary_part(back * t))])


#: The operations that are linear already, and those that are flat between their jumps.
_FIXED: dict[str, Linear | None] = {
    "add": termwise([identity, identity]),
    "subtract": termwise([identity, operator.neg]),
    "negative": termwise([operator.neg]),
    "nextafter": termwise([identity, None]),
    "conj": termwise([conjugate]),
    "real": termwise([identity]),
    "imag": termwise([_imaginary_part], [lambda g: _times_i(-g)]),
    "from_parts": termwise([identity, _times_i], [identity, lambda g: -_imaginary_part(g)]),
    **dict.fromkeys(("ceil", "floor", "floor_divide", "round", "trunc")),
}


def _fixed(linear: Linear | None, *_: Any) -> Linear | None:
    return linear


_RULES: dict[object, Callable[..., Linear | Deferred | None]] = {
    "divide": _divide,
    "where": _where,
    "ldexp": _ldexp,
    "sign": _sign,
}
_RULES.update({op: functools.partial(_by_slopes, op) for op in _SLOPES})
_RULES.update({op: functools.partial(_fixed, linear) for op, linear in _FIXED.items()})

of_operation = _RULES.get
