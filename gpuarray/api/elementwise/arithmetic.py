"""The arithmetic of the standard: signs, parts, rounding and the operators. Real results have NumPy's bits."""

from __future__ import annotations

import builtins
import math
import operator
from typing import Any

import numpy as np

from gpuarray.api.conventions import deliver
from gpuarray.api.creation.basic import as_array, as_arrays, asarray
from gpuarray.api.elementwise import keywords
from gpuarray.api.elementwise.operands import apply, as_number, common_dtype, gathered, in_dtype, promoted
from gpuarray.api.elementwise.ufunc import ufunc, universal
from gpuarray.core.array import GPUArray, Operand
from gpuarray.core.dtypes import promotes_as_numpy
from gpuarray.core.host import scalar_kind
from gpuarray.core.primitive import thread
from gpuarray.core.primitives import sources, views
from gpuarray.core.primitives.elementwise import cast, compute
from gpuarray.graph import dtypes
from gpuarray.graph.dtypes import KIND, RANK, DType, float32, real_part

#: Under `fast_math`, these powers are found by products and a root.
_FAST_EXPONENTS = frozenset(halves / 2 for halves in range(-24, 25) if halves)


def _unless_kind(kinds: str, op: str, x: Any) -> GPUArray:
    """A primitive that leaves arrays of these kinds as they are."""
    x = as_array(x)
    return _fresh(x) if KIND[x.dtype] in kinds else apply(op, x)


def _fresh(x: GPUArray) -> GPUArray:
    """A copy that acts as a scalar if it is 0-d, like every result of a ufunc."""
    return views.copy(x) if x._shape else views.copy(x[None], ())


def _number(x: Any) -> GPUArray:
    x = as_array(x)
    return cast(x, as_number(x.dtype))


@universal(op="add", identity=0, associative=True)
def add(x1: Operand, x2: Operand, /) -> GPUArray:
    """`x1 + x2`."""
    return apply("add", x1, x2)


@universal(op="subtract")
def subtract(x1: Operand, x2: Operand, /) -> GPUArray:
    """`x1 - x2`."""
    return apply("subtract", x1, x2)


@universal(op="multiply", identity=1, associative=True)
def multiply(x1: Operand, x2: Operand, /) -> GPUArray:
    """`x1 * x2`."""
    return apply("multiply", x1, x2)


@universal(op="floor_divide")
def floor_divide(x1: Operand, x2: Operand, /) -> GPUArray:
    """`x1 // x2`. Integer division by zero gives 0."""
    return apply("floor_divide", x1, x2)


@universal(op="remainder")
def remainder(x1: Operand, x2: Operand, /) -> GPUArray:
    """`x1 % x2`, with the sign of `x2`. Integer division by zero gives 0."""
    return apply("remainder", x1, x2)


@universal(op="minimum", associative=True)
def minimum(x1: Operand, x2: Operand, /) -> GPUArray:
    """The smaller of two values; NaN if either is."""
    return apply("minimum", x1, x2)


@universal(op="maximum", associative=True)
def maximum(x1: Operand, x2: Operand, /) -> GPUArray:
    """The larger of two values; NaN if either is."""
    return apply("maximum", x1, x2)


@universal(op="divide")
def divide(x1: Operand, x2: Operand, /) -> GPUArray:
    """`x1 / x2`. Integers are divided as the default float."""
    return apply("divide", x1, x2, floating=True)


@universal(op="copysign")
def copysign(x1: Operand, x2: Operand, /) -> GPUArray:
    """The magnitude of `x1` with the sign of `x2`."""
    return apply("copysign", x1, x2, floating=True)


@universal(op="nextafter")
def nextafter(x1: Operand, x2: Operand, /) -> GPUArray:
    """The neighbour of `x1` in the direction of `x2`."""
    return apply("nextafter", x1, x2, floating=True)


@universal("power")
def pow(x1: Operand, x2: Operand, /) -> GPUArray:
    """`x1 ** x2`. The scalar exponents 2, 0.5 and -1 mean `square`, `sqrt` and `reciprocal`, as in NumPy."""
    if scalar_kind(x2) in ("i", "u", "f"):
        base: Any = x1
        if type(base) is not GPUArray or KIND[base.dtype] not in "fc" or isinstance(x2, np.generic):
            (base, exponent), device = gathered("pow", (x1, x2))
            base = in_dtype(base, common_dtype(base, exponent), device)
            if KIND[base.dtype] in "iu" and x2 < 0:  # type: ignore[operator]
                raise ValueError(f"pow cannot raise integers to the negative power {x2}: cast them to a floating dtype")
        if x2 == 2:
            return multiply(base, base)
        if x2 == 0.5:
            return sqrt(base)
        if x2 == -1:
            return divide(1, base)
        if thread.fast and base.dtype == float32 and x2 in _FAST_EXPONENTS:
            return _by_squaring(base, float(x2))  # type: ignore[arg-type]
    return apply("pow", x1, x2)


def _by_squaring(base: GPUArray, exponent: float) -> GPUArray:
    """For a multiple of one half, but for 0."""
    if exponent < 0:
        return divide(1, _by_squaring(base, -exponent))
    if exponent <= 1:
        return sqrt(base) if exponent < 1 else positive(base)
    if exponent % 2:
        rest = exponent % 1 or 1
        return multiply(_by_squaring(base, exponent - rest), _by_squaring(base, rest))
    return square(_by_squaring(base, exponent / 2))


@universal()
def square(x: Operand, /) -> GPUArray:
    """`x * x`."""
    number = _number(x)
    return multiply(number, number)


@universal(op="sqrt")
def sqrt(x: Operand, /) -> GPUArray:
    """The square root, correctly rounded for real `x`."""
    return apply("sqrt", x, floating=True)


@universal()
def reciprocal(x: Operand, /) -> GPUArray:
    """`1 / x`. Under the float64 default, that of an integer is truncated to an integer, as in NumPy."""
    x = _number(x)
    if KIND[x.dtype] in "iu" and promotes_as_numpy():
        return apply("pow", x, -1) if KIND[x.dtype] == "i" else cast(x == 1, x.dtype)
    return apply("divide", 1, x, name="reciprocal", floating=True)


@universal(op="negative")
def negative(x: Operand, /) -> GPUArray:
    """`-x`."""
    return apply("negative", x)


@universal()
def positive(x: Operand, /) -> GPUArray:
    """`+x`: a copy."""
    return _unless_kind("iufc", "positive", x)


@universal("absolute", op="abs")
def abs(x: Operand, /) -> GPUArray:
    """The absolute value, which is real for complex `x`."""
    return _unless_kind("bu", "abs", x)


@universal(op="sign")
def sign(x: Operand, /) -> GPUArray:
    """-1, 0 or 1, or NaN for NaN; `x / abs(x)` for complex `x`."""
    return apply("sign", x)


@universal("conjugate", op="conj")
def conj(x: Operand, /) -> GPUArray:
    """The complex conjugate."""
    return _unless_kind("biuf", "conj", _number(x))


def real(val: Any) -> GPUArray:
    """The real part: a view of a complex array, and any other array itself."""
    x = as_array(val)
    return _part(x, "real") if KIND[x.dtype] == "c" else x


def imag(val: Any) -> GPUArray:
    """The imaginary part: a view of a complex array, and read-only zeros for any other."""
    x = as_array(val)
    if KIND[x.dtype] == "c":
        return _part(x, "imag")
    zeros = sources.known(x, np.zeros((), x.dtype), x.shape)
    return zeros if _is_scalar(x) else views.view(zeros, zeros._strided, read_only=True)


def _is_scalar(x: GPUArray) -> bool:
    return not x._shape and not x._flags


def _part(x: GPUArray, name: str) -> GPUArray:
    return apply(name, x) if _is_scalar(x) else views.part(x, name)


def from_parts(real: Any, imag: Any, like: GPUArray) -> GPUArray:
    """Complex numbers of the dtype of `like`. Unlike `real + 1j * imag`, an infinity stays in its own part."""
    parts = [asarray(one, dtype=real_part(like.dtype), device=like.device) for one in (real, imag)]
    return compute("from_parts", like.dtype, *promoted("a complex array", *parts))


@universal(op="floor")
def floor(x: Operand, /) -> GPUArray:
    """The nearest whole number that is not larger."""
    return _unless_kind("biu", "floor", x)


@universal(op="ceil")
def ceil(x: Operand, /) -> GPUArray:
    """The nearest whole number that is not smaller."""
    return _unless_kind("biu", "ceil", x)


@universal(op="trunc")
def trunc(x: Operand, /) -> GPUArray:
    """The nearest whole number towards zero."""
    return _unless_kind("biu", "trunc", x)


def round(a: Any, decimals: int = 0, out: Any = None) -> GPUArray:
    """The nearest number with so many decimals, and the even one of two. It takes NumPy's steps, so it has its bits."""
    x, decimals = as_array(a), operator.index(decimals)
    kind = KIND[x.dtype]
    if kind == "b" and promotes_as_numpy():
        x, kind = cast(x, dtypes.float16), "f"
    if decimals == 0 or (decimals > 0 and kind in "biu"):
        result = _unless_kind("biu", "round", x)
    elif kind == "c":
        result = from_parts(round(real(x), decimals), round(imag(x), decimals), x)
    else:
        wide = x if kind == "f" else cast(x, dtypes.float64)
        scale = math.prod([10.0] * builtins.min(builtins.abs(decimals), 309))
        rounded = apply("round", wide * scale) / scale if decimals > 0 else apply("round", wide / scale) * scale
        result = cast(rounded, x.dtype)
    return deliver(result, out)


def clip(
    a: Any, min: Any = None, max: Any = None, out: Any = None, *, a_min: Any = None, a_max: Any = None, **options: Any
) -> GPUArray:
    """`a` held between two bounds; NaN if any of the three is. `a_min` and `a_max` are NumPy's names for them.

    Under the float32 default, only a bound of a higher kind changes the dtype. `options` are those of a ufunc.
    """
    if (min is not None and a_min is not None) or (max is not None and a_max is not None):
        raise ValueError("clip got a bound under both of its names")
    low, high = a_min if min is None else min, a_max if max is None else max
    if out is None and not options:
        return _clip(a, low, high)
    result: GPUArray = keywords.call(_CLIP, (a, low, high), out, **options)
    return result


def promoting_clip(a: Any, a_min: Any = None, a_max: Any = None, out: Any = None, **options: Any) -> GPUArray:
    """NumPy's `clip`, also as a method. Arrays as bounds promote, where the standard's keeps the dtype of `a`."""
    bounds = [a_min, a_max, options.get("min"), options.get("max")] if options else [a_min, a_max]
    bounds = [bound for bound in bounds if type(bound) not in _PLAIN_BOUNDS and not scalar_kind(bound)]
    if bounds or type(a) is not GPUArray:
        arrays = as_arrays("clip", [a, *bounds])
        a = cast(arrays[0], common_dtype(*arrays))
    return clip(a, a_min=a_min, a_max=a_max, out=out, **options)


def _is_plain_bound(bound: Any, dtype: DType) -> bool:
    """Whether it is absent, or a Python number that takes the dtype."""
    kind = KIND[dtype]
    if kind == "f" or bound is None:
        return type(bound) in _PLAIN_BOUNDS
    half = 1 << 8 * dtype.itemsize - 1
    return type(bound) is int and kind in "iu" and (-half if kind == "i" else 0) <= bound < half


def _clip(a: Any, low: Any, high: Any) -> GPUArray:
    if type(a) is GPUArray and _is_plain_bound(low, a._dtype) and _is_plain_bound(high, a._dtype):
        if low is not None:
            return maximum(a, low) if high is None else minimum(maximum(a, low), high)
        if high is not None:
            return minimum(a, high)
    x = a if isinstance(a, GPUArray) else as_arrays("clip", [one for one in (a, low, high) if one is not None])[0]
    if KIND[x.dtype] in "iu":  # a weak bound beyond the dtype's range holds nothing back
        limits, weak = np.iinfo(x.dtype), int if promotes_as_numpy() else int | np.integer
        low = builtins.max(int(low), limits.min) if isinstance(low, weak) else low
        high = builtins.min(int(high), limits.max) if isinstance(high, weak) else high
    steps = [(step, bound) for step, bound in ((maximum, low), (minimum, high)) if bound is not None]
    if not steps:
        return _fresh(x)
    result, *bounds = promoted("clip", x, *[bound for _, bound in steps])
    for (step, _), bound in zip(steps, bounds, strict=True):
        result = step(result, bound)
    if x is not a or promotes_as_numpy() or RANK[KIND[result.dtype]] > RANK[KIND[x.dtype]] or result.dtype == x.dtype:
        return result
    if KIND[x.dtype] in "iu":  # a bound beyond the range must not wrap around
        result = _clip(result, limits.min, limits.max)
    return cast(result, x.dtype)


_PLAIN_BOUNDS = (int, float, type(None))
_CLIP = ufunc(_clip, "clip")
