"""Histograms of one variable and of several."""

import builtins
import math
from collections.abc import Sequence
from typing import Any

from gpuarray.api.conventions import on_axis, widened
from gpuarray.api.creation.basic import asarray, beside
from gpuarray.api.elementwise.arithmetic import maximum, minimum
from gpuarray.api.elementwise.logic import where
from gpuarray.api.manipulation.views import reshape
from gpuarray.api.sorting.counting import MAX_BINS, totals
from gpuarray.api.sorting.edges import bin_count, equal_edges, given_edges, span_of
from gpuarray.api.sorting.estimators import estimated_count
from gpuarray.api.sorting.operands import Data, compared_in, device_of, is_sequence, stated_dtype, together, unrounded
from gpuarray.api.sorting.searching import insertion_points
from gpuarray.api.statistics.reductions import accumulator, reduce
from gpuarray.core.array import GPUArray
from gpuarray.core.dtypes import DEFAULT, promote, promote_all
from gpuarray.core.memoised import memoised
from gpuarray.core.primitive import exact_math
from gpuarray.core.primitives import tables
from gpuarray.core.primitives.checks import with_errors_of
from gpuarray.core.primitives.elementwise import cast
from gpuarray.core.primitives.views import copy
from gpuarray.graph.dtypes import KIND, NARROW_FLOATS, DType, float16, float32, float64, int64, uint8, uint64
from gpuarray.runtime.device import Device


def _variable(data: Data, device: Device) -> GPUArray:
    """The data in a dtype that NumPy has rules for."""
    x = asarray(data, device=device)
    if KIND[x.dtype] == "c":
        raise TypeError("a histogram does not take complex data: pass the real part or the magnitude")
    if KIND[x.dtype] == "b":
        return cast(x, uint8)
    return cast(x, float32) if x.dtype in NARROW_FLOATS - {float16} else x


def _weights(weights: Any, data: Any, x: GPUArray) -> GPUArray:
    given = weights if isinstance(weights, GPUArray) else beside(weights, [data], x.device)
    if given.shape != x.shape:
        raise ValueError(f"a histogram needs weights of the same shape as its data, {x.shape}, not {given.shape}")
    return reshape(given, -1)


@exact_math()
def _edges(x: GPUArray, bins: Any, limits: Any, is_weighted: bool) -> GPUArray:
    if not isinstance(bins, str) and unrounded(bins).ndim:
        return given_edges(bins, x.device)
    if isinstance(bins, str) and is_weighted:
        raise TypeError(f"a histogram cannot estimate its bins by {bins!r} from weighted data")
    span = span_of(x, limits)
    count = bin_count(estimated_count(bins, x, span, limits is not None) if isinstance(bins, str) else bins)
    return equal_edges(span, count, x.device, span.edge_dtype, distinct=True)


def _returned(edges: GPUArray, data: DType, bins: Any) -> GPUArray:
    """Edges stay float64 if the data or the given edges are, or the data are integers, which float32 would round."""
    is_asked = KIND[data] != "f" or data is float64 or getattr(bins, "dtype", bool) == float64
    return cast(edges, DEFAULT["f"]) if edges.dtype is float64 and not is_asked else edges


def _bin_numbers(x: GPUArray, edges: GPUArray) -> GPUArray:
    """As uint32, and `NOWHERE` for a value in no bin. The last bin alone includes its upper edge."""
    values, edges = together("histogram", x, edges)
    last = edges.size - 1
    return where(values <= edges[last], minimum(insertion_points(edges, values, "right"), last) - 1, tables.NOWHERE)


def _density(counts: GPUArray, edges: Sequence[GPUArray]) -> GPUArray:
    """In double precision, in which neither the total nor the volume of a bin overflows."""
    counts = cast(counts, compared_in(counts.dtype, float64))
    total = reduce("histogram", "add", counts, None, False)
    for axis, own in enumerate(edges):
        own = widened(own) if KIND[own.dtype] == "f" else cast(own, uint64)
        counts = counts / on_axis(cast(own[1:] - own[:-1], float64), axis, len(edges))
    return counts / total


def _one_variable(a: Any, bins: Any, limits: Any, weights: Any) -> tuple[GPUArray, GPUArray | None, GPUArray, GPUArray]:
    """The data and the weights as vectors, the edges to count by, and those to return."""
    data = unrounded(a)
    x = _variable(data, device_of("histogram", data, bins, weights))
    weights = None if weights is None else _weights(weights, a, x)
    x = reshape(x, -1)
    edges = _edges(x, bins, limits, weights is not None)
    return x, weights, edges, _returned(edges, stated_dtype(a, data), bins)


def histogram_bin_edges(a: Any, bins: Any = 10, range: Any = None, weights: Any = None) -> GPUArray:
    """The edges that `histogram` would use."""
    x, given, _, edges = _one_variable(a, bins, range, weights)
    return with_errors_of(edges, x, *([] if given is None else [given]))


@memoised
def histogram(
    a: Any, bins: Any = 10, range: Any = None, density: bool | None = None, weights: Any = None
) -> tuple[GPUArray, GPUArray]:
    """How many values, or how much weight, each bin holds, and the edges.

    `bins` is a number of equal bins, a vector of edges, or the name of an estimator. Only that waits for the device.
    """
    x, given, edges, returned = _one_variable(a, bins, range, weights)
    dtype = int64 if given is None else given.dtype
    if given is not None:
        given = cast(given, float64 if density and KIND[dtype] in "biu" else accumulator(dtype))
    counts = totals(_bin_numbers(x, edges), given, edges.size - 1)
    if density:
        return cast(_density(counts, [edges]), promote_all(DEFAULT["f"], returned.dtype, dtype)), returned
    return cast(counts, dtype), returned


def _variables(sample: Any) -> list[tuple[Data, DType]]:
    """The columns of a matrix, or the items of a sequence, each with its dtype."""
    if isinstance(sample, list | tuple) and sample and unrounded(sample[0]).ndim:
        return [(data := unrounded(item), stated_dtype(item, data)) for item in sample]
    data = unrounded(sample)
    columns = [data[:, column] for column in builtins.range(data.shape[1])] if data.ndim == 2 else [data]
    return [(column if column.ndim else column[None], stated_dtype(sample, data)) for column in columns]


def _for_each(what: str, value: Any, count: int) -> list[Any]:
    if not is_sequence(value):
        return [value] * count
    if len(value) != count:
        raise ValueError(f"histogramdd needs {what} for each of {count} variables, and got {len(value)}")
    return [value[number] for number in builtins.range(count)]


def histogramdd(
    sample: Any, bins: Any = 10, range: Any = None, density: bool | None = None, weights: Any = None
) -> tuple[GPUArray, list[GPUArray]]:
    """The histogram, as floats, of the rows of a matrix or of a sequence of coordinates, and the edges of each axis."""
    variables = _variables(sample)
    shapes = {data.shape for data, _ in variables}
    if len(shapes) != 1 or variables[0][0].ndim != 1:
        raise ValueError(f"histogramdd needs variables that are vectors of the same length, not {sorted(shapes)}")
    all_bins, ranges = _for_each("bins", bins, len(variables)), _for_each("a range", range, len(variables))
    device = device_of("histogramdd", *[data for data, _ in variables], *all_bins, weights)
    columns = together("histogramdd", *[_variable(data, device) for data, _ in variables])
    edges = [_axis_edges(*one) for one in zip(columns, all_bins, ranges, strict=True)]
    shape = tuple(own.size - 1 for own in edges)
    if math.prod(shape) > MAX_BINS:
        raise ValueError(f"histogramdd cannot make {math.prod(shape)} bins: the limit is {MAX_BINS}")
    keys = _bin_numbers(columns[0], edges[0])
    for x, own, length in zip(columns[1:], edges[1:], shape[1:], strict=True):
        numbers = _bin_numbers(x, own)
        keys = where(maximum(keys, numbers) == tables.NOWHERE, tables.NOWHERE, keys * length + numbers)
    dtype, given = DEFAULT["f"], None
    if weights is not None:
        given = _weights(weights, sample, columns[0])
        dtype = promote(dtype, given.dtype)
        given = cast(given, dtype if KIND[given.dtype] in "fc" else float64)
    counts = copy(totals(keys, given, math.prod(shape)), shape)
    returned = [_returned(own, data, one) for own, (_, data), one in zip(edges, variables, all_bins, strict=True)]
    if density:
        counts, dtype = _density(counts, edges), promote_all(dtype, *[own.dtype for own in returned])
    return cast(counts, dtype), returned


@exact_math()
def _axis_edges(x: GPUArray, bins: Any, limits: Any) -> GPUArray:
    if unrounded(bins).ndim:
        return given_edges(bins, x.device)
    span = span_of(x, limits)
    return equal_edges(span, bin_count(bins), x.device, span.dtype, distinct=False)


@memoised
def histogram2d(
    x: Any, y: Any, bins: Any = 10, range: Any = None, density: bool | None = None, weights: Any = None
) -> tuple[GPUArray, GPUArray, GPUArray]:
    """`histogramdd` of two variables. `bins` is a number or a vector of edges, for both or as a pair."""
    is_pair = is_sequence(bins) and len(bins) <= 2
    counts, edges = histogramdd([x, y], bins if is_pair else [bins, bins], range, density, weights)
    return counts, edges[0], edges[1]
