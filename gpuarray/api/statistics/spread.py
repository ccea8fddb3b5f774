"""Variances and standard deviations, with and without NaN."""

from typing import Any

from gpuarray.api.conventions import deliver
from gpuarray.api.elementwise import logic
from gpuarray.api.elementwise.arithmetic import imag, maximum, real, sqrt, square, trunc
from gpuarray.api.statistics.basic import Axes
from gpuarray.api.statistics.masks import filled, selected, uncounted
from gpuarray.api.statistics.means import averaged, line_counts, wanted_dtype
from gpuarray.api.statistics.precision import precision
from gpuarray.api.statistics.reductions import reduce
from gpuarray.core.array import GPUArray
from gpuarray.core.dtypes import promote, promotes_as_numpy
from gpuarray.core.memoised import memoised
from gpuarray.core.primitives.elementwise import cast
from gpuarray.graph.dtypes import KIND, real_part


@memoised
def _spread(
    name: str,
    a: Any,
    axis: Axes,
    dtype: Any,
    out: Any,
    ddof: float,
    keepdims: bool,
    where: Any,
    mean: Any,
    correction: float | None,
) -> GPUArray:
    """In two passes, so that a large mean does not cancel the spread away."""
    if ddof and correction is not None and (correction or promotes_as_numpy()):  # 0 is the standard's default
        raise ValueError(f"{name} takes correction or ddof, not both")
    if mean is None:
        a, where = uncounted(a, axis, keepdims, where)
    ddof, skip_nan = float(correction or ddof), name.startswith("nan")
    dtypes = precision(name, *((a,) if mean is None or type(mean) in (int, float) else (a, mean))).in_floats()
    a = a if type(a) is GPUArray else precision(name, a)._replace(device=dtypes.device).load(a)
    target = wanted_dtype(name, a, dtype, out)
    if target is not None and KIND[target] in "fc":
        dtypes = dtypes._replace(work=promote(dtypes.work, real_part(target)))
    dtypes = dtypes._replace(device=a._device)
    # Each pass gets a cast and a mask of its own: what both read would be stored.
    if mean is None:
        centre = averaged(name, a, selected(a, where, skip_nan), axis, True, dtypes.work)
    else:
        centre = dtypes.load(mean)
    whole = dtype is not None and target is not None and KIND[target] in "iu"  # then NumPy truncates on the way
    deviation = cast(a, dtypes.work) - (trunc(centre) if whole and mean is None else centre)
    squares = square(real(deviation)) + square(imag(deviation)) if KIND[dtypes.work] == "c" else square(deviation)
    mask = selected(a, where, skip_nan)
    total = reduce(name, "add", filled(trunc(squares) if whole else squares, mask, 0), axis, keepdims)
    freedom = line_counts(name, a, mask, axis, keepdims, total.dtype) - ddof
    if mask is None:
        freedom = max(freedom, 0)
    elif skip_nan and KIND[a.dtype] in "fc":
        freedom = logic.where(freedom > 0, freedom, float("nan"))
    else:
        freedom = maximum(freedom, 0)
    result = sqrt(total / freedom) if name.endswith("std") else total / freedom
    return deliver(cast(result, real_part(dtypes.result) if target is None else target), out, "unsafe")


def var(
    a: Any,
    axis: Axes = None,
    dtype: Any = None,
    out: Any = None,
    ddof: float = 0,
    keepdims: bool = False,
    *,
    where: Any = True,
    mean: Any = None,
    correction: float | None = None,
) -> GPUArray:
    """The variance, with `ddof` taken from the count that divides it. `correction` is the standard's name for that."""
    return _spread("var", a, axis, dtype, out, ddof, keepdims, where, mean, correction)


def std(
    a: Any,
    axis: Axes = None,
    dtype: Any = None,
    out: Any = None,
    ddof: float = 0,
    keepdims: bool = False,
    *,
    where: Any = True,
    mean: Any = None,
    correction: float | None = None,
) -> GPUArray:
    """The standard deviation: the square root of `var`."""
    return _spread("std", a, axis, dtype, out, ddof, keepdims, where, mean, correction)


def nanvar(
    a: Any,
    axis: Axes = None,
    dtype: Any = None,
    out: Any = None,
    ddof: float = 0,
    keepdims: bool = False,
    *,
    where: Any = True,
    mean: Any = None,
    correction: float | None = None,
) -> GPUArray:
    """The variance of the values that are not NaN; NaN if there are no more of them than `ddof`."""
    return _spread("nanvar", a, axis, dtype, out, ddof, keepdims, where, mean, correction)


def nanstd(
    a: Any,
    axis: Axes = None,
    dtype: Any = None,
    out: Any = None,
    ddof: float = 0,
    keepdims: bool = False,
    *,
    where: Any = True,
    mean: Any = None,
    correction: float | None = None,
) -> GPUArray:
    """The square root of `nanvar`."""
    return _spread("nanstd", a, axis, dtype, out, ddof, keepdims, where, mean, correction)
