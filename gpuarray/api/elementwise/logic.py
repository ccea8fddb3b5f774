"""Comparisons, tests of values, logic, bitwise operations and `where`."""

from typing import Any, overload

import numpy as np

import gpuarray
from gpuarray.api.creation.basic import as_array, asarray
from gpuarray.api.elementwise.comparison import compare
from gpuarray.api.elementwise.operands import apply, choose
from gpuarray.api.elementwise.ufunc import universal
from gpuarray.core.array import GPUArray, Operand, as_ndarray
from gpuarray.core.host import scalar_kind
from gpuarray.core.operators import quick
from gpuarray.core.primitives import sources
from gpuarray.core.primitives.elementwise import cast
from gpuarray.graph import dtypes
from gpuarray.graph.dtypes import KIND

_quick_less, _quick_less_equal, _quick_equal, _quick_where = map(quick, ("less", "less_equal", "equal", "where"))


def _classify(op: str, x: Any, for_integers: bool) -> GPUArray:
    # A Python float may be finite and still overflow float32.
    x = asarray(np.asarray(x)) if isinstance(x, float | complex) else as_array(x)
    return sources.known(x, np.bool_(for_integers), x.shape) if KIND[x.dtype] in "biu" else apply(op, x)


def _logical(op: str, name: str, *values: Any) -> GPUArray:
    if type(values[0]) is GPUArray is type(values[-1]) and values[0]._dtype is dtypes.bool is values[-1]._dtype:
        return apply(op, *values, name=name)
    device = next((value._device for value in values if isinstance(value, GPUArray)), None)
    return apply(op, *[_truth(value, device) for value in values], name=name)


def _truth(value: Any, device: Any) -> Operand:
    if isinstance(value, GPUArray):
        return cast(value, dtypes.bool)
    return bool(value) if scalar_kind(value) else asarray(value, dtype=dtypes.bool, device=device)


@universal(op="equal", typed=0)
def equal(x1: Operand, x2: Operand, /) -> GPUArray:
    """`x1 == x2`."""
    return compare("equal", "equal", x1, x2)


@universal(typed=0)
def not_equal(x1: Operand, x2: Operand, /) -> GPUArray:
    """`x1 != x2`."""
    same = _quick_equal(x1, x2)
    return bitwise_invert(compare("equal", "not_equal", x1, x2) if same is None else same)


@universal(op="less", typed=0)
def less(x1: Operand, x2: Operand, /) -> GPUArray:
    """`x1 < x2`."""
    return compare("less", "less", x1, x2)


@universal(op="less_equal", typed=0)
def less_equal(x1: Operand, x2: Operand, /) -> GPUArray:
    """`x1 <= x2`."""
    return compare("less_equal", "less_equal", x1, x2)


@universal(typed=0)
def greater(x1: Operand, x2: Operand, /) -> GPUArray:
    """`x1 > x2`."""
    result = _quick_less(x2, x1)
    return compare("less", "greater", x2, x1) if result is None else result


@universal(typed=0)
def greater_equal(x1: Operand, x2: Operand, /) -> GPUArray:
    """`x1 >= x2`."""
    result = _quick_less_equal(x2, x1)
    return compare("less_equal", "greater_equal", x2, x1) if result is None else result


@universal(op="isnan", typed=0)
def isnan(x: Operand, /) -> GPUArray:
    """Whether a value, or either part of a complex one, is NaN."""
    return _classify("isnan", x, False)


@universal(op="isinf", typed=0)
def isinf(x: Operand, /) -> GPUArray:
    """Whether a value, or either part of a complex one, is infinite."""
    return _classify("isinf", x, False)


@universal(op="isfinite", typed=0)
def isfinite(x: Operand, /) -> GPUArray:
    """Whether a value is neither infinite nor NaN."""
    return _classify("isfinite", x, True)


@universal(op="signbit", typed=0)
def signbit(x: Operand, /) -> GPUArray:
    """Whether the sign bit is set, as it is for -0."""
    return apply("signbit", x, floating=True)


@universal(typed=0)
def logical_not(x: Operand, /) -> GPUArray:
    """Whether a value is false, or zero."""
    return _logical("bitwise_invert", "logical_not", x)


@universal(identity=True, associative=True, typed=0)
def logical_and(x1: Operand, x2: Operand, /) -> GPUArray:
    """Whether both values are true, or not zero."""
    return _logical("bitwise_and", "logical_and", x1, x2)


@universal(identity=False, associative=True, typed=0)
def logical_or(x1: Operand, x2: Operand, /) -> GPUArray:
    """Whether either value is true, or not zero."""
    return _logical("bitwise_or", "logical_or", x1, x2)


@universal(identity=False, associative=True, typed=0)
def logical_xor(x1: Operand, x2: Operand, /) -> GPUArray:
    """Whether just one of the values is true, or not zero."""
    return _logical("bitwise_xor", "logical_xor", x1, x2)


@universal("invert", op="bitwise_invert")
def bitwise_invert(x: Operand, /) -> GPUArray:
    """`~x`."""
    return apply("bitwise_invert", x)


@universal(op="bitwise_and", identity=-1, associative=True)
def bitwise_and(x1: Operand, x2: Operand, /) -> GPUArray:
    """`x1 & x2`."""
    return apply("bitwise_and", x1, x2)


@universal(op="bitwise_or", identity=0, associative=True)
def bitwise_or(x1: Operand, x2: Operand, /) -> GPUArray:
    """`x1 | x2`."""
    return apply("bitwise_or", x1, x2)


@universal(op="bitwise_xor", identity=0, associative=True)
def bitwise_xor(x1: Operand, x2: Operand, /) -> GPUArray:
    """`x1 ^ x2`."""
    return apply("bitwise_xor", x1, x2)


@universal("left_shift", op="bitwise_left_shift")
def bitwise_left_shift(x1: Operand, x2: Operand, /) -> GPUArray:
    """`x1 << x2`. A negative or over-long shift gives 0."""
    return apply("bitwise_left_shift", x1, x2)


@universal("right_shift", op="bitwise_right_shift")
def bitwise_right_shift(x1: Operand, x2: Operand, /) -> GPUArray:
    """`x1 >> x2`. A negative or over-long shift leaves only the sign."""
    return apply("bitwise_right_shift", x1, x2)


@overload
def where(condition: Any, /) -> tuple[GPUArray, ...]: ...
@overload
def where(condition: Any, x1: Any, x2: Any, /) -> GPUArray: ...
def where(condition: Any, x1: Any = None, x2: Any = None, /) -> Any:
    """`x1` where `condition` is true, and `x2` elsewhere. With neither, it is `nonzero`, as in NumPy."""
    result = _quick_where(condition, x1, x2)
    if result is None:
        if x1 is None and x2 is None:
            return gpuarray.nonzero(as_array(condition))
        if x1 is None or x2 is None:
            raise ValueError("where takes both of its choices, or neither")
        if not isinstance(condition, GPUArray):
            device = next((one._device for one in (x1, x2) if isinstance(one, GPUArray)), None)
            condition = asarray(condition, dtype=dtypes.bool, device=device)
        result = choose(cast(condition, dtypes.bool), x1, x2)
    return result if result._shape else as_ndarray(result)
