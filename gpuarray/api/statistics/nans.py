"""Totals and extremes that skip NaN."""

import math
from typing import Any

from gpuarray.api.conventions import deliver, numpy_dtype
from gpuarray.api.creation.basic import as_array
from gpuarray.api.elementwise import logic
from gpuarray.api.statistics import basic
from gpuarray.api.statistics.basic import Axes
from gpuarray.api.statistics.masks import as_result, filled, selected
from gpuarray.api.statistics.reductions import accumulator, identity
from gpuarray.api.statistics.scans import cumprod, cumsum
from gpuarray.core.array import GPUArray
from gpuarray.core.memoised import memoised
from gpuarray.core.primitives.checks import checked
from gpuarray.core.primitives.elementwise import cast
from gpuarray.graph.dtypes import KIND


def _replaced(a: Any, value: float) -> GPUArray:
    array = as_array(a)
    return filled(array, selected(array, True, skip_nan=True), value)


def nansum(
    a: Any,
    axis: Axes = None,
    dtype: Any = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> GPUArray:
    """The sum, with 0 for NaN."""
    return basic.sum(_replaced(a, 0), axis, numpy_dtype(dtype), out, keepdims, initial, where)


def nanprod(
    a: Any,
    axis: Axes = None,
    dtype: Any = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> GPUArray:
    """The product, with 1 for NaN."""
    return basic.prod(_replaced(a, 1), axis, numpy_dtype(dtype), out, keepdims, initial, where)


def nancumsum(a: Any, axis: int | None = None, dtype: Any = None, out: Any = None) -> GPUArray:
    """The running sums, with 0 for NaN."""
    return cumsum(_replaced(a, 0), axis, dtype, out)


def nancumprod(a: Any, axis: int | None = None, dtype: Any = None, out: Any = None) -> GPUArray:
    """The running products, with 1 for NaN."""
    return cumprod(_replaced(a, 1), axis, dtype, out)


@memoised
def _extreme(
    name: str, op: str, a: GPUArray, axis: Axes, out: Any, keepdims: bool, initial: Any, where: Any
) -> GPUArray:
    extreme = basic.max if op == "maximum" else basic.min
    if KIND[a.dtype] not in "fc" or not a.size:
        return extreme(a, axis, out, keepdims, initial, where)
    if where is not True and initial is None:
        raise ValueError(f"{name} needs `initial` beside `where`, for lines of which nothing is left")
    wide, mask = cast(a, accumulator(a.dtype)), selected(a, where, skip_nan=True)  # float8_e4m3fn has no infinity
    result = extreme(filled(wide, mask, identity(op, wide.dtype)), axis, keepdims=keepdims)
    result = logic.where(basic.any(mask, axis, keepdims=keepdims), result, math.nan)
    if initial is not None:  # which is skipped too, if it is NaN
        start = cast(basic.as_initial(name, initial, a.dtype, a), wide.dtype)
        result = logic.where(
            logic.isnan(result) | (start > result if op == "maximum" else start < result), start, result
        )
    return deliver(cast(as_result(result), a.dtype), out, "unsafe")


def nanmax(
    a: Any, axis: Axes = None, out: Any = None, keepdims: bool = False, initial: Any = None, where: Any = True
) -> GPUArray:
    """The largest value that is not NaN; NaN if there is none."""
    return _extreme("nanmax", "maximum", as_array(a), axis, out, keepdims, initial, where)


def nanmin(
    a: Any, axis: Axes = None, out: Any = None, keepdims: bool = False, initial: Any = None, where: Any = True
) -> GPUArray:
    """The smallest value that is not NaN; NaN if there is none."""
    return _extreme("nanmin", "minimum", as_array(a), axis, out, keepdims, initial, where)


@memoised
def _position(name: str, op: str, a: GPUArray, axis: int | None, out: Any, keepdims: bool) -> GPUArray:
    position, mask = basic.argmax if op == "maximum" else basic.argmin, selected(a, True, skip_nan=True)
    if mask is None:
        return position(a, axis, out, keepdims=keepdims)
    wide = cast(a, accumulator(a.dtype))
    found = position(filled(wide, mask, identity(op, wide.dtype)), axis, keepdims=keepdims)
    failed = ~basic.all(basic.any(mask, axis))
    return deliver(checked(found, failed, ValueError, f"{name} met a line that is all NaN"), out)


def nanargmax(a: Any, axis: int | None = None, out: Any = None, *, keepdims: bool = False) -> GPUArray:
    """The index of the first largest value that is not NaN. If a line has none, reading the result raises."""
    return _position("nanargmax", "maximum", as_array(a), axis, out, keepdims)


def nanargmin(a: Any, axis: int | None = None, out: Any = None, *, keepdims: bool = False) -> GPUArray:
    """The index of the first smallest value that is not NaN. If a line has none, reading the result raises."""
    return _position("nanargmin", "minimum", as_array(a), axis, out, keepdims)
