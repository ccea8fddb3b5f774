"""Means, weighted or not, with and without NaN."""

import math
from typing import Any

import numpy as np

from gpuarray.api.arguments import as_axes
from gpuarray.api.conventions import check_out, deliver, numpy_dtype
from gpuarray.api.creation.basic import as_array, astype
from gpuarray.api.elementwise.operands import apply
from gpuarray.api.manipulation.views import broadcast_to
from gpuarray.api.statistics import basic
from gpuarray.api.statistics.basic import Axes
from gpuarray.api.statistics.masks import filled, selected, uncounted
from gpuarray.api.statistics.precision import EXACT_IN_FLOAT32, on_host, precision
from gpuarray.api.statistics.reductions import accumulator, reduce
from gpuarray.api.statistics.weights import laid_along
from gpuarray.core import host
from gpuarray.core.array import GPUArray
from gpuarray.core.dtypes import floating, promote, promotes_as_numpy
from gpuarray.core.primitives import sources, views
from gpuarray.core.primitives.checks import checked
from gpuarray.core.primitives.elementwise import cast
from gpuarray.graph.dtypes import KIND, DType, float32, float64, int64, real_part


def _length(name: str, a: GPUArray, axis: Axes) -> int:
    return math.prod([a._shape[one] for one in as_axes(name, axis, len(a._shape))])


def line_counts(name: str, a: GPUArray, mask: GPUArray | None, axis: Axes, keepdims: bool, dtype: DType) -> Any:
    """How many elements each line has: a Python integer, unless they are masked."""
    if mask is None:
        return _length(name, a, axis)
    return cast(reduce(name, "add", mask if a.size < 2**32 else cast(mask, int64), axis, keepdims), real_part(dtype))


def averaged(name: str, a: GPUArray, mask: GPUArray | None, axis: Axes, keepdims: bool, dtype: DType) -> GPUArray:
    """The mean, not yet rounded to the floating `dtype`. Integers are added as such where that cannot overflow."""
    if KIND[a.dtype] in "fc":
        sums = quotient = accumulator(promote(a.dtype, dtype))
    else:
        bound = _length(name, a, axis) << (0 if KIND[a.dtype] == "b" else 8 * a.dtype.itemsize)
        sums = accumulator(a.dtype) if bound < 2**32 else int64 if bound < 2**63 else float64
        quotient = float32 if dtype is float32 and bound <= EXACT_IN_FLOAT32 else float64
    total = cast(reduce(name, "add", filled(cast(a, sums), mask, 0), axis, keepdims), quotient)
    return apply("divide", total, line_counts(name, a, mask, axis, keepdims, quotient))


def wanted_dtype(name: str, a: GPUArray, dtype: Any, out: Any) -> DType | None:
    """The dtype that the caller wants, if any. NaN is a result of the functions that skip it, so they need a float."""
    if out is not None:
        check_out(out)
    wanted = [one for one in (numpy_dtype(dtype), getattr(out, "dtype", None)) if one is not None]
    for one in wanted:
        if name.startswith("nan") and KIND[a.dtype] in "fc" and KIND[one] not in "fc":
            raise TypeError(f"{name} of {a.dtype} may be NaN, which {one} does not hold")
    return wanted[0] if wanted else None


def _mean(name: str, a: Any, axis: Axes, dtype: Any, out: Any, keepdims: bool, where: Any) -> GPUArray:
    a, where = uncounted(a, axis, keepdims, where)
    a = as_array(a)
    target, mask = wanted_dtype(name, a, dtype, out), selected(a, where, name == "nanmean")
    target = floating(a.dtype) if target is None else target
    terms = a if dtype is None else astype(a, target, copy=False)
    result = averaged(name, terms, mask, axis, keepdims, target if KIND[target] in "fc" else float64)
    return deliver(astype(result, target, copy=False), out, "unsafe")


def mean(
    a: Any, axis: Axes = None, dtype: Any = None, out: Any = None, keepdims: bool = False, *, where: Any = True
) -> GPUArray:
    """The arithmetic mean. That of integers is rounded once, to the default float."""
    if type(a) is GPUArray and dtype is out is None and where is True and a._dtype in basic.PLAIN:
        total = reduce("mean", "add", a, axis, keepdims)
        return total / (a._shape[axis] if type(axis) is int else _length("mean", a, axis))
    return _mean("mean", a, axis, dtype, out, keepdims, where)


def nanmean(
    a: Any, axis: Axes = None, dtype: Any = None, out: Any = None, keepdims: bool = False, *, where: Any = True
) -> GPUArray:
    """The mean of the values that are not NaN; NaN if there is none."""
    return _mean("nanmean", a, axis, dtype, out, keepdims, where)


def average(a: Any, axis: Axes = None, weights: Any = None, returned: bool = False, *, keepdims: bool = False) -> Any:
    """The weighted mean, and the sum of the weights too if `returned`."""
    if weights is None:
        result = mean(a := as_array(a), axis, keepdims=keepdims)
        if not returned:
            return result
        return result, sources.known(result, host.scalar(_length("average", a, axis), result.dtype), result.shape)
    dtypes = precision("average", a, weights).in_floats()
    if promotes_as_numpy() and KIND[precision("average", a).work] in "biu":
        dtypes = dtypes.in_doubles()
    values, given = dtypes.load(a), dtypes.load(weights)
    laid = laid_along("average", given, values, axis)
    scale = basic.sum(laid, axis, keepdims=keepdims)
    result = basic.sum(values * laid, axis, keepdims=keepdims) / scale
    message = "average got weights that sum to 0"
    if on_host(weights) and not np.all(
        np.sum(weights, as_axes("average", axis if laid is given else None, given.ndim))
    ):
        raise ZeroDivisionError(message)
    result = dtypes.finish(checked(result, basic.any(scale == 0), ZeroDivisionError, message))
    if not returned:
        return result
    scale = dtypes.finish(scale)
    return result, scale if scale.shape == result.shape else views.copy(broadcast_to(scale, result.shape))
