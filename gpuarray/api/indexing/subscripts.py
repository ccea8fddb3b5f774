"""Reading and writing parts of arrays. Basic indices give views; arrays and masks gather and scatter."""

import functools
import math
import operator
from typing import Any, NamedTuple

import numpy as np

from gpuarray.api.arguments import common_device
from gpuarray.api.creation.basic import asarray, astype, zeros
from gpuarray.api.elementwise.logic import where
from gpuarray.api.indexing.bounds import in_range
from gpuarray.api.indexing.keys import Key, check_range, parse
from gpuarray.api.manipulation.views import reshape
from gpuarray.api.sorting.searching import find, nonzero
from gpuarray.core import masked
from gpuarray.core.array import GPUArray, Operand
from gpuarray.core.memoised import memoised
from gpuarray.core.operators import scalar_beside
from gpuarray.core.primitive import is_watched, view_contexts
from gpuarray.core.primitives import sources, tables, views
from gpuarray.core.primitives.accumulate import scatter_fold
from gpuarray.core.primitives.elementwise import cast
from gpuarray.core.primitives.sort import sort_order
from gpuarray.core.primitives.writes import check_writable, write, write_at
from gpuarray.core.shapes import broadcast, check_broadcasts_to
from gpuarray.core.slicing import sliced
from gpuarray.graph import dtypes
from gpuarray.graph.layout import Layout, Shape

_OUT_OF_RANGE = "an index array that was computed on the device holds an index out of range"
#: Clearing a table of this many entries in all, or this many for each index, costs less than a sort of the indices.
_SMALL_TABLE, _TABLE_ENTRIES = 1 << 20, 8


class _Selection(NamedTuple):
    """Where the picked elements lie in the base: at `positions(layout) + offsets`."""

    #: Has the shape of the result, and stride 0 on the picked axes.
    layout: Layout
    #: The uint32 terms of the offsets, on the host or the device, shaped to broadcast against the result.
    terms: list[Any]
    #: The strides of the picked axes.
    steps: list[int]


def _indices(x: GPUArray, key: Key) -> dict[int, Any]:
    """For each picked axis, its indices counted from the front."""
    found: dict[int, Any] = {}
    for axis, array in key.picks:
        if isinstance(array, GPUArray) and array._device is not x._device:
            common_device("indexing", [x, array])
        if array.dtype.kind == "b":
            found.update(enumerate(nonzero(array) if isinstance(array, GPUArray) else np.nonzero(array), axis))
        else:
            found[axis] = _from_front(array, key.layout.shape[axis])
    return found


def _select(view: Layout, destination: int, terms: dict[int, Any]) -> _Selection:
    if len(view.shape) == 1:  # the commonest, in half the time
        layout = Layout(terms[0].shape, (0,) * terms[0].ndim, view.offset)
        return _Selection(layout, [_scaled(terms[0], *view.strides)], [*view.strides])
    try:
        picked = broadcast("indexing", *[term.shape for term in terms.values()])
    except ValueError as error:
        raise IndexError(str(error)) from None
    axes = [pair for axis, pair in enumerate(zip(view.shape, view.strides, strict=True)) if axis not in terms]
    trailing = len(axes) - destination
    axes[destination:destination] = [(length, 0) for length in picked]
    layout = Layout(tuple(length for length, _ in axes), tuple(stride for _, stride in axes), view.offset)
    steps = [view.strides[axis] for axis in terms]
    scaled = [_scaled(_with_axes(term, trailing), step) for term, step in zip(terms.values(), steps, strict=True)]
    return _Selection(layout, scaled, steps)


def _from_front(indices: Any, length: int) -> Any:
    """Indices counted from the front. Those from the host are checked now; others when a result is read."""
    if not isinstance(indices, GPUArray):
        if indices.size:
            check_range(int(indices.min()), int(indices.max()), length)
        return np.asarray(indices.astype(np.int64) % max(length, 1))
    if indices.size and not length:
        raise IndexError("every index is out of range for an axis of length 0")
    return in_range(indices, length, _OUT_OF_RANGE)


def _scaled(indices: Any, stride: int) -> Any:
    if isinstance(indices, GPUArray):
        unsigned = cast(indices, dtypes.uint32)
        return unsigned if stride == 1 else unsigned * (stride % 2**32)
    return np.asarray(indices * stride).astype(np.uint32)


def _offsets(terms: list[Any], x: GPUArray) -> GPUArray:
    arrays = [term if type(term) is GPUArray else asarray(term, device=x._device) for term in terms]
    return functools.reduce(operator.add, arrays)


def _positions(layout: Layout, offsets: GPUArray) -> GPUArray:
    if offsets._shape == layout.shape and not any(layout.strides):
        return offsets + layout.offset if layout.offset else offsets
    return sources.positions(layout, offsets._device) + offsets


def get_item(x: GPUArray, index: Any) -> GPUArray:
    whole = x._layout or Layout.dense(x._shape)
    layout = sliced(whole, index)
    if layout is None:
        key = parse(whole, index)
        if key.picks:
            if (mask := _leading_mask(x, key)) is not None and _is_best_put_off(key.layout, mask):
                selection = masked.select(x._view(key.layout), mask, find)
                if selection is not None:
                    return selection
            indices = _indices(x, key)
            return _gather(x._root, key.layout, key.destination, (*indices,), *indices.values())
        layout, is_element = key.layout, key.is_element
    elif layout.shape and x._shape and not view_contexts:
        return x._view(layout)  # all that the primitive would do
    else:
        is_element = not layout.shape and index is not ... and (type(index) is not tuple or ... not in index)
    if is_element:
        return views.element(x, layout)
    return views.view(x if x._shape or x._flags else views.copy(x), layout)  # a scalar cannot be changed through a view


def _leading_mask(x: GPUArray, key: Key) -> GPUArray | None:
    """The one array in a key, if that is a mask on the device, and picks along the first axes of the key's view."""
    if len(key.picks) != 1 or key.destination or is_watched() or not key.layout.size:
        return None
    axis, mask = key.picks[0]
    if not isinstance(mask, GPUArray) or mask.dtype != dtypes.bool or mask._device is not x._device:
        return None
    return mask if not axis and mask.size > 1 else None


def _is_best_put_off(view: Layout, mask: GPUArray) -> bool:
    """If the mask has to be counted after all, a view of several axes is copied, which few rows would not repay."""
    return mask.size == view.size or len(view.collapsed().shape) == 1


@memoised
def _gather(root: GPUArray, view: Layout, destination: int, axes: tuple[int, ...], *indices: Any) -> GPUArray:
    layout, terms, steps = _select(view, destination, dict(zip(axes, indices, strict=True)))
    offsets = _offsets(terms, root)
    row = tables.row_length(root.size, layout, offsets._shape, steps)
    return tables.gather(root, _positions(layout, offsets), row)


def set_item(x: GPUArray, index: Any, value: Operand) -> None:
    whole = x._layout or Layout.dense(x._shape)
    layout = sliced(whole, index)
    key = parse(whole, index) if layout is None else None
    if x._flags or x._layout is not None:
        check_writable(x)
    if layout is not None and type(value) is GPUArray and value._device is x._device and value._dtype is x._dtype:
        return _assign(x, layout, value)
    if type(value) is masked.Masked and key is not None and (own := _leading_mask(x, key)) is not None:
        row = key.layout.shape[own.ndim :]
        if (values := masked.spread(value, own, row)) is not None:
            return _assign_where(x, key.layout, _with_axes(own, len(row)), astype(values, x.dtype, copy=False))
    if type(value) is not GPUArray:
        number = scalar_beside(x, value)
        value = asarray(value, dtype=x.dtype, device=x._device) if number is None else number
    elif value._device is not x._device:
        common_device("assignment", [x, value])
    elif value.dtype is not x.dtype:
        value = astype(value, x.dtype, copy=False)
    if key is None or not key.picks:
        _assign(x, layout or key.layout, value)  # type: ignore[union-attr]
    elif len(key.picks) == 1 and key.picks[0].is_mask and key.picks[0].array.size and value.size == 1:
        axis, mask = key.picks[0]
        mask = _with_axes(asarray(mask, device=x.device), len(key.layout.shape) - axis - mask.ndim)
        _assign_where(x, key.layout, mask, reshape(value, ()) if value._shape else value)
    else:
        _assign_picked(x._root, key, value)


def _with_axes(array: Any, count: int) -> Any:
    return array[(..., *[None] * count)] if count else array


def _assign_where(x: GPUArray, layout: Layout, mask: GPUArray, values: GPUArray) -> None:
    with x.device._engine.lock:  # or it would put back elements that another thread has just written
        _assign(x, layout, where(mask, values, views.view(x, layout)))


def _fitted(value: GPUArray, shape: Shape) -> GPUArray:
    extra = value.ndim - len(shape)
    if extra > 0 and math.prod(value.shape[:extra]) == 1:
        value = reshape(value, value.shape[extra:])
    check_broadcasts_to("assignment", value.shape, shape)
    return value


def _assign(x: GPUArray, layout: Layout, value: GPUArray) -> None:
    if value._shape != layout.shape and value._shape:
        value = _fitted(value, layout.shape)
    if value._base is None or value._layout != layout or value._base is not x._root:  # as `x[i:j] += 1` ends
        write(x, value, layout)


def _assign_picked(root: GPUArray, key: Key, value: GPUArray) -> None:
    layout, terms, _ = _select(key.layout, key.destination, _indices(root, key))
    value = _fitted(value, layout.shape)
    offsets = _offsets(terms, root)
    positions = _positions(layout, offsets)
    if layout.size and value.size > 1 and offsets.size > 1 and not all(pick.is_mask for pick in key.picks):
        on_host = all(isinstance(term, np.ndarray) for term in terms)
        if on_host:
            is_last = asarray(_host_is_last(sum(terms)), device=root.device)
        else:
            is_last = _is_last(offsets, layout.offset, root.size)
        positions = where(is_last, positions, tables.NOWHERE)
    write_at(root, positions, value)


def _host_is_last(offsets: Any) -> Any:
    """Of values assigned to one element, the last wins."""
    is_last = np.zeros(offsets.size, bool)
    is_last[-1 - np.unique(offsets.ravel()[::-1], return_index=True)[1]] = True
    return is_last.reshape(offsets.shape)


@memoised
def _is_last(offsets: GPUArray, start: int, size: int) -> GPUArray:
    """Counted from `start`, good offsets lie below `size`. A table of that size, or a sort, finds the last of each."""
    places = reshape(offsets + start if start else offsets, -1)
    if size <= max(_SMALL_TABLE, _TABLE_ENTRIES * places.size):
        turns = sources.coordinates(places.shape, 0, places.device)
        latest = scatter_fold("maximum", zeros(size, dtype=dtypes.uint32, device=places.device), places, turns)
        return reshape(tables.gather(latest, places) == turns, offsets.shape)
    order = sort_order(places, range(size.bit_length()))
    ordered = tables.gather(places, order)
    overwritten = zeros(offsets.shape, dtype=dtypes.uint32, device=offsets.device)
    return tables.scatter(overwritten, order[:-1], astype(ordered[:-1] == ordered[1:], dtypes.uint32)) == 0


GPUArray.__getitem__, GPUArray.__setitem__ = get_item, set_item
