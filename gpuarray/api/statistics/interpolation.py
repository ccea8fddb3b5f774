"""Linear interpolation in a table."""

from typing import Any

from gpuarray.api.elementwise.arithmetic import imag, maximum, minimum, real
from gpuarray.api.elementwise.logic import isnan, where
from gpuarray.api.manipulation.joining import concat
from gpuarray.api.sorting.basic import sorting_indices
from gpuarray.api.statistics.masks import as_result
from gpuarray.api.statistics.precision import is_literal, precision
from gpuarray.api.statistics.weights import unless
from gpuarray.core.array import GPUArray
from gpuarray.core.dtypes import promotes_as_numpy
from gpuarray.core.memoised import memoised
from gpuarray.core.primitives import tables
from gpuarray.core.primitives.elementwise import compute
from gpuarray.graph.dtypes import KIND


@memoised
def interp(x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None, period: Any = None) -> GPUArray:
    """The polyline through the rising `xp` and their values `fp`, at `x`.

    Beyond the ends it is `left` and `right`, by default the end values. With a `period` it repeats instead.
    """
    dtypes = precision("interp", x, xp, fp).in_floats()
    if promotes_as_numpy() or (is_literal(x) and is_literal(xp)):
        dtypes = dtypes.in_doubles()
    points, knots, values = dtypes.load_real(x), dtypes.load_real(xp), dtypes.load(fp)
    if knots.ndim != 1 or knots.shape != values.shape or not knots.size:
        raise ValueError(f"interp needs two vectors of one length, and got shapes {knots.shape} and {values.shape}")
    if period is not None:
        period = abs(
            dtypes.load_real(unless(period, lambda p: p == 0, ValueError, "interp needs a period that is not 0"))
        )
        points, (knots, values), left, right = points % period, _one_turn(knots % period, values, period), None, None
    low = maximum(tables.search(knots, points, "right"), 1) - 1
    high = minimum(low + 1, knots.size - 1)
    span = points, tables.gather(knots, low), tables.gather(knots, high)
    ends = tables.gather(values, low), tables.gather(values, high)
    if KIND[values.dtype] == "c":  # by parts, so that an infinity stays in its own
        result = compute("from_parts", values.dtype, *[_line(*span, *map(part, ends)) for part in (real, imag)])
    else:
        result = _line(*span, *ends)
    result = where(points < knots[0], values[0] if left is None else dtypes.load(left), result)
    result = where(points > knots[-1], values[-1] if right is None else dtypes.load(right), result)
    return dtypes.finish(as_result(result))


def _one_turn(knots: GPUArray, values: GPUArray, period: GPUArray) -> tuple[GPUArray, GPUArray]:
    """The table in order, between its last entry of the turn before and its first of the next."""
    order = sorting_indices(knots, 0)
    knots, values = tables.gather(knots, order), tables.gather(values, order)
    return concat([knots[-1:] - period, knots, knots[:1] + period]), concat([values[-1:], values, values[:1]])


def _line(x: GPUArray, start: GPUArray, stop: GPUArray, first: GPUArray, second: GPUArray) -> GPUArray:
    slope = (second - first) / (stop - start)
    inside = slope * (x - start) + first
    inside = where(isnan(inside), slope * (x - stop) + second, inside)  # an infinite end spoils only its own form
    return where((x == start) | ((first == second) & ~isnan(x)), first, inside)
