"""Medians and quantiles, by selection or from a sort. NaN sorts last, so skipping it only shortens each line."""

import math
from typing import Any

from gpuarray.api.conventions import deliver, lines
from gpuarray.api.creation.basic import as_array, asarray
from gpuarray.api.elementwise.arithmetic import maximum
from gpuarray.api.elementwise.logic import isfinite, isnan, where
from gpuarray.api.manipulation.joining import concat
from gpuarray.api.manipulation.views import broadcast_to, moveaxis
from gpuarray.api.sorting.basic import sort, sorting_indices
from gpuarray.api.sorting.ranks import is_worth_selecting, values_at
from gpuarray.api.statistics import basic, positions
from gpuarray.api.statistics.basic import Axes
from gpuarray.api.statistics.precision import Precision, on_host, precision
from gpuarray.api.statistics.scans import cumsum
from gpuarray.api.statistics.weights import laid_along, unless
from gpuarray.core import host
from gpuarray.core.array import GPUArray
from gpuarray.core.dtypes import floating, promote, promotes_as_numpy
from gpuarray.core.memoised import memoised
from gpuarray.core.primitives import sources, tables, views
from gpuarray.core.primitives.checks import checked
from gpuarray.core.primitives.elementwise import cast
from gpuarray.graph.dtypes import KIND, float32, float64, uint32
from gpuarray.graph.layout import Layout


def _counted(a: GPUArray, skip_nan: bool) -> tuple[GPUArray, Any]:
    """The lines, and how many of the lowest values of each to use. A line with no answer has NaN as the last."""
    if not a.shape[-1]:
        return sources.known(a, host.scalar(math.nan, floating(a.dtype)), (*a.shape[:-1], 1)), 1
    if skip_nan and KIND[a.dtype] in "fc":
        return a, maximum(basic.count_nonzero(~isnan(a), -1, keepdims=True), 1)
    return a, a.shape[-1]


def _picked(rows: GPUArray, index: Any) -> GPUArray:
    """The elements of each line at indices that are known to be in range."""
    starts = Layout.dense(rows.shape)._replace(shape=(*rows.shape[:-1], 1))
    flat = sources.positions(starts, rows.device) + asarray(index, dtype=uint32, device=rows.device)
    return tables.gather(rows, flat) if flat.size else sources.known(rows, host.scalar(0, rows.dtype), flat.shape)


def _ranked(a: GPUArray, ranks: list[Any]) -> tuple[list[GPUArray], GPUArray]:
    """What the sorted lines hold at each of some ranks of one shape, and at their last place."""
    ranks = [asarray(rank, dtype=uint32, device=a.device) for rank in ranks]
    each = ranks[0].shape[-1] if ranks[0].ndim else 1
    if not is_worth_selecting(a, each * len(ranks)):
        ordered = sort(a)
        return [_picked(ordered, rank) for rank in ranks], _picked(ordered, a.shape[-1] - 1)
    values = values_at(a, concat([broadcast_to(rank, (*a.shape[:-1], each)) for rank in ranks], axis=-1))
    parts = [values[..., start : start + each] for start in range(0, values.shape[-1], each)]
    return parts, basic.max(a, -1, keepdims=True)


def _unless_nan(result: GPUArray, last: GPUArray, skip_nan: bool) -> GPUArray:
    if skip_nan or KIND[last.dtype] not in "fc":
        return result
    last = cast(last, result.dtype)
    return where(isnan(last), last, result)


@memoised
def _median(name: str, a: Any, axis: Axes, out: Any, keepdims: bool) -> GPUArray:
    a, shape = lines(name, a, axis, keepdims)
    dtypes, (a, count) = precision(name, a).in_floats(), _counted(a, name == "nanmedian")
    is_odd = isinstance(count, int) and count % 2 == 1
    values, last = _ranked(a, [count // 2] if is_odd else [(count - 1) // 2, count // 2])
    low, high = dtypes.load(values[0]), dtypes.load(values[-1])
    middle = _unless_nan(where(low == high, low, (low + high) / 2), last, name == "nanmedian")
    return dtypes.finish(views.copy(middle, shape), out)


def median(
    a: Any, axis: Axes = None, out: Any = None, overwrite_input: bool = False, keepdims: bool = False
) -> GPUArray:
    """The middle value, or the mean of the middle two; NaN if there is one. `a` is never overwritten."""
    return _median("median", a, axis, out, keepdims)


def nanmedian(
    a: Any, axis: Axes = None, out: Any = None, overwrite_input: bool = False, keepdims: bool = False
) -> GPUArray:
    """The median of the values that are not NaN; NaN if there is none."""
    return _median("nanmedian", a, axis, out, keepdims)


def _fractions(name: str, q: Any, whole: int, stepped: bool) -> Any:
    """`q` between 0 and 1, in float64. A float32 stays one where rounding decides on which side of a step it is."""
    if KIND[q.dtype] == "c":
        raise TypeError(f"{name} takes a real q, not one of {q.dtype}")
    q = q.astype(float32 if stepped and q.dtype == float32 else float64)
    q = unless(q, lambda q: ~((q >= 0) & (q <= whole)), ValueError, f"{name} takes q between 0 and {whole}")
    return q.reshape(-1) / whole


def _unweighted(a: GPUArray, q: Any, method: str, skip_nan: bool, dtypes: Precision) -> GPUArray:
    a, count = _counted(a, skip_nan)
    if isinstance(count, GPUArray):
        q = asarray(q, device=a.device)
        index, count = positions.position(method, cast(count, q.dtype), q), cast(count, float64)
    else:
        index = positions.position(method, count, q)
    below, above, share = positions.neighbours(index.astype(float64), count)
    values, last = _ranked(a, [below] if method in positions.DISCRETE else [below, above])
    result = values[0]
    if method not in positions.DISCRETE:
        low, high, share = map(dtypes.load, (*values, share))
        between = where(share < 0.5, low + (high - low) * share, high - (high - low) * (1 - share))
        result = where(low == high, low, between)
    return _unless_nan(result, last, skip_nan)


def _weighted(name: str, a: GPUArray, weights: GPUArray, q: GPUArray, skip_nan: bool) -> GPUArray:
    """The first value of some weight at which the running share of the weight reaches `q`."""
    order = sorting_indices(a, a.ndim - 1)
    ordered, weights = _picked(a, order), _picked(weights, order)
    if skip_nan:
        weights = where(isnan(ordered), 0, weights)
    running = cumsum(weights, -1)
    total, place = running[..., -1:], sources.coordinates(a.shape, a.ndim - 1, a.device)
    last = basic.max(where(weights > 0, place, 0), -1, keepdims=True)
    reached = (cast(running / total, q.dtype)[..., None, :] >= q[:, None]) & (weights > 0)[..., None, :]
    result = _picked(ordered, basic.min(where(reached, place[..., None, :], last[..., None]), -1))
    failed = ~(isfinite(total) & (total > 0))
    failed = failed & ~isnan(ordered[..., :1]) if skip_nan else failed
    result = checked(result, basic.any(failed), ValueError, f"{name} got weights that hold NaN or are all 0")
    return _unless_nan(result, _picked(ordered, a.shape[-1] - 1), skip_nan)


def _lines_of_weights(name: str, weights: Any, a: GPUArray, axis: Axes, method: str) -> GPUArray:
    if method != "inverted_cdf":
        raise ValueError(f"{name} takes weights only with method='inverted_cdf', not {method!r}")
    message = f"{name} takes weights that are finite and not negative"
    weights = unless(weights, lambda w: ~((w >= 0) & (w < math.inf)), ValueError, message)
    laid = laid_along(name, asarray(weights, dtype=float64, device=a.device), a, axis)
    return lines(name, broadcast_to(laid, a.shape), axis, False)[0]


@memoised
def _quantile(name: str, a: Any, q: Any, axis: Axes, out: Any, method: str, keepdims: bool, weights: Any) -> GPUArray:
    a, skip_nan, whole = as_array(a), name.startswith("nan"), 100 if name.endswith("percentile") else 1
    if KIND[a.dtype] == "c":
        raise TypeError(f"{name} takes real numbers, not {a.dtype}")
    if method not in positions.METHODS:
        raise ValueError(f"{method!r} is not a method for quantiles: use one of {', '.join(positions.METHODS)}")
    weights = None if weights is None else _lines_of_weights(name, weights, a, axis, method)
    is_weak, dtype = type(q) in (int, float), a.dtype
    q = host.to_host_array(q, precision(name, q).work, host.leaf_types(q)) if on_host(q) else as_array(q)
    fractions = _fractions(name, q, whole, method in positions.STEPPED)
    if promotes_as_numpy() and method == "linear" and whole == 1 and KIND[q.dtype] in "biu":
        method = "lower"  # the same values, but NumPy then keeps the dtype
    elif promotes_as_numpy() and not is_weak:
        dtype = promote(dtype, floating(q.dtype))
    dtypes = Precision(dtype, dtype, a.device).in_floats()
    rows, shape = lines(name, a, axis, keepdims)
    if weights is None or not rows.size:
        result = _unweighted(rows, fractions, method, skip_nan, dtypes)
    else:
        result = _weighted(name, rows, weights, asarray(fractions, device=a.device), skip_nan)
    shape = (*q.shape, *shape)
    if not shape and isinstance(out, GPUArray) and out.size == 1:
        shape = out.shape  # NumPy puts a single quantile in any array of one element
    result = views.copy(moveaxis(result, -1, 0), shape)
    return deliver(result, out, "unsafe") if method in positions.DISCRETE else dtypes.finish(result, out)


def quantile(
    a: Any,
    q: Any,
    axis: Axes = None,
    out: Any = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
    *,
    weights: Any = None,
) -> GPUArray:
    """The values below which the fractions `q` of a line lie; NaN if there is one. `a` is never overwritten."""
    return _quantile("quantile", a, q, axis, out, method, keepdims, weights)


def percentile(
    a: Any,
    q: Any,
    axis: Axes = None,
    out: Any = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
    *,
    weights: Any = None,
) -> GPUArray:
    """As `quantile`, with `q` between 0 and 100."""
    return _quantile("percentile", a, q, axis, out, method, keepdims, weights)


def nanquantile(
    a: Any,
    q: Any,
    axis: Axes = None,
    out: Any = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
    *,
    weights: Any = None,
) -> GPUArray:
    """The quantiles of the values that are not NaN; NaN if there is none."""
    return _quantile("nanquantile", a, q, axis, out, method, keepdims, weights)


def nanpercentile(
    a: Any,
    q: Any,
    axis: Axes = None,
    out: Any = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
    *,
    weights: Any = None,
) -> GPUArray:
    """As `nanquantile`, with `q` between 0 and 100."""
    return _quantile("nanpercentile", a, q, axis, out, method, keepdims, weights)
