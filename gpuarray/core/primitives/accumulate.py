"""The scatters in which all that goes to one place counts."""

import numpy as np

from gpuarray.compiler.schedule.steps.accumulate import FoldRanges
from gpuarray.core import atomics, routines
from gpuarray.core.array import GPUArray, Spec
from gpuarray.core.memoised import memoised
from gpuarray.core.primitive import bind, primitive, thread
from gpuarray.core.primitives import sources, tables
from gpuarray.core.primitives.elementwise import cast, compute
from gpuarray.core.primitives.sort import sort_order
from gpuarray.core.primitives.views import view
from gpuarray.graph import dtypes
from gpuarray.graph import node as graph
from gpuarray.graph.dtypes import uint32
from gpuarray.graph.layout import Layout

#: With more rows than this for each key, only the rows that the keys name are read and written.
_SPARSE = 4


def tally(keys: GPUArray, count: int) -> GPUArray:
    """How often each number in `range(count)` is in a vector of uint32 keys, as uint32. Other keys are left out."""
    zeros, ones = (sources.constant(np.uint32(n), (size,), keys.device) for n, size in ((0, count), (1, keys.size)))
    return scatter_fold("add", zeros, keys, ones)


@primitive(lambda x, *_: Spec(x.shape, x.dtype, x.device))
def _scatter_fold(x: GPUArray, keys: GPUArray, values: GPUArray, op: str) -> GPUArray:
    """Unless atomics can do it, the keys are sorted. The rows for one key are then a range, which is folded."""
    if not x.size or not keys.size:  # `x`, with the deferred errors of all three
        always, never = sources.known(keys, np.True_, ()), sources.known(values, np.zeros((), x.dtype), ())
        return compute("where", x.dtype, always, x, never)
    device, count, columns = x._device, x._shape[0], x.size // x._shape[0]
    start = graph.cast(x._read(), values.dtype)
    found = atomics.folded(op, start, keys._read(), values._read(), thread.fast, device._engine.traits)
    if found is not None:
        return GPUArray._of(graph.cast(found, x.dtype), x._shape, device)

    def number(value: int) -> GPUArray:
        return sources.constant(np.uint32(value), (), device)

    def less(first: GPUArray, second: GPUArray) -> GPUArray:
        return compute("less", dtypes.bool, first, second)

    def folded(bounds: GPUArray, initial: GPUArray) -> GPUArray:
        inputs = [one._read() for one in (cast(initial, values.dtype), bounds, values, order, ordered)]
        if inputs[0].op is graph.CONSTANT:
            inputs[0] = graph.view(inputs[0], Layout((columns,), (0,)))
        return cast(routines.routine(FoldRanges(op), inputs, values.dtype, initial._shape, device), x.dtype)

    keys = compute("minimum", uint32, keys, number(count))
    order = sort_order(keys, range(count.bit_length()))
    ordered = tables.gather(keys, order)
    if count <= _SPARSE * keys.size:
        return folded(tables.search(ordered, sources.coordinates((count + 1,), 0, device), "left"), x)
    # A range for each key. All but the last of equal keys get an empty one, and write nothing.
    places = sources.coordinates((keys.size + 1,), 0, device)
    padded = compute("where", uint32, less(places, number(keys.size)), tables.gather(ordered, places), number(count))
    bounds = tables.search(ordered, padded, "left")
    column = Layout((keys.size, 1), (1, 0))
    starts = compute("multiply", uint32, view(ordered, column), number(columns))
    flat = compute("add", uint32, starts, sources.coordinates((columns,), 0, device))
    is_last = less(view(bounds, column), view(bounds, column._replace(offset=1)))
    targets = compute("where", uint32, is_last, flat, number(tables.NOWHERE))
    return tables.scatter(x, targets, folded(bounds, tables.gather(x, flat)))


@memoised
def scatter_fold(op: str, x: GPUArray, keys: GPUArray, values: GPUArray) -> GPUArray:
    """A copy of `x` in which each row of `values` is joined, by an associative `op`, to the row that its key numbers.

    The keys are a uint32 vector, and those past the last row are left out. Rows are along the first axis. The work is
    done in the dtype of `values`, which has at least 4 bytes and holds that of `x`, and is rounded once. The bits are
    the same on every run, but for sums of float32 under `fast_math`.
    """
    return bind(_scatter_fold, x, keys, values, op)
