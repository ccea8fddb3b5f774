"""Adds the cotangent of a view to that of its base: the transpose of index arithmetic."""

import functools
import math

from gpuarray.core.array import GPUArray, Spec
from gpuarray.core.composites import reshaped
from gpuarray.core.primitives import sources, views
from gpuarray.core.primitives.accumulate import scatter_fold
from gpuarray.core.primitives.elementwise import cast
from gpuarray.graph.layout import Layout
from gpuarray.graph.reductions import accumulator
from gpuarray.transforms.arrays import sliced, summed, zeros
from gpuarray.transforms.functional import updated

#: Windows are added one offset at a time, if they have at most this many. That needs no sort, and fuses.
_MAX_OFFSETS = 128


def accumulated(total: GPUArray | None, term: GPUArray, layout: Layout | None, base: Spec) -> GPUArray | None:
    """`total`, which is None for zero, plus `term` at a layout into the base."""
    if layout is None:
        return term if total is None else total + term
    if not layout.size:
        return total
    if _is_in_order(layout):
        return _added(total, term, layout, base)
    repeated = tuple([axis for axis, stride in enumerate(layout.strides) if not stride and layout.shape[axis] > 1])
    term, layout = _in_memory_order(summed(term, repeated), layout)
    if _overlap(layout) is None:
        return _added(total, term, layout, base)
    if _offsets(layout) > _MAX_OFFSETS:
        return scattered(zeros(base) if total is None else total, sources.positions(layout, term._device), term)
    axis = _overlap(layout)
    assert axis is not None
    for index in range(layout.shape[axis]):
        total = accumulated(total, sliced(term, axis, index, 1), _at(layout, axis, index), base)
    return total


def scattered(base: GPUArray, flat: GPUArray, terms: GPUArray, row: int = 1) -> GPUArray:
    """`base` with each term added at its uint32 position. These come in whole rows of `row` elements, as `gather`'s."""
    count = flat.size // row
    keys = reshaped(flat, (count,)) if row == 1 else reshaped(flat, (count, row))[:, 0] // row
    values = cast(reshaped(terms, (count, row)), accumulator(base.dtype))
    return views.copy(scatter_fold("add", reshaped(base, (base.size // row, row)), keys, values), base._shape)


def _in_memory_order(term: GPUArray, layout: Layout) -> tuple[GPUArray, Layout]:
    """Both without the axes that `term` has length 1 on, and with the layout's strides positive and descending."""
    (shape, own, start), (_, strides, offset) = term._strided, layout
    axes = sorted([axis for axis, length in enumerate(shape) if length > 1], key=lambda axis: -abs(strides[axis]))
    for axis in axes:
        if strides[axis] < 0:
            start, offset = start + (shape[axis] - 1) * own[axis], offset + (shape[axis] - 1) * strides[axis]
    lengths = tuple([shape[axis] for axis in axes])
    turned = Layout(lengths, tuple([own[axis] if strides[axis] > 0 else -own[axis] for axis in axes]), start)
    ordered = term if turned == term._strided else views.view(term, turned)
    return ordered, Layout(lengths, tuple([abs(strides[axis]) for axis in axes]), offset)


def _overlap(layout: Layout) -> int | None:
    """In memory order: the shortest of some axes that may reach one element in two ways, if there are such."""
    span = 0
    for axis in reversed(range(len(layout.shape))):
        if layout.strides[axis] <= span:
            return min(range(axis, len(layout.shape))[:2], key=layout.shape.__getitem__)
        span += (layout.shape[axis] - 1) * layout.strides[axis]
    return None


@functools.lru_cache(maxsize=1024)
def _is_in_order(layout: Layout) -> bool:
    """Whether it is a plain slice, which needs no rearranging."""
    return all(stride > 0 for stride in layout.strides) and _overlap(layout) is None


def _at(layout: Layout, axis: int, index: int) -> Layout:
    shape, strides, offset = layout
    return Layout((*shape[:axis], 1, *shape[axis + 1 :]), strides, offset + index * strides[axis])


def _offsets(layout: Layout) -> int:
    count = 1
    while (axis := _overlap(layout)) is not None:
        count *= layout.shape[axis]
        layout = layout.permuted(tuple([other for other in range(len(layout.shape)) if other != axis]))
    return count


def _added(total: GPUArray | None, term: GPUArray, layout: Layout, base: Spec) -> GPUArray:
    size = math.prod(base.shape)
    if layout.size == size:
        whole = reshaped(term, base.shape)
    elif total is None or 2 * layout.size >= size:  # so large a write is elementwise work, and the sum fuses with it
        whole = updated(zeros(base), term, layout)
    else:
        total = total if total._base is None else views.copy(total)
        return updated(total, views.view(total, layout) + term, layout)
    return whole if total is None else total + whole
