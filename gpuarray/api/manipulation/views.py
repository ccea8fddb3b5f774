"""Functions that rearrange an array. They give views, which fold into the kernel that reads them."""

import functools
import math
from collections.abc import Sequence
from typing import Any

from gpuarray.api.arguments import as_axes, as_axis, as_integers, as_shape
from gpuarray.api.creation.basic import as_array, as_arrays, asarray
from gpuarray.api.creation.order import as_order, axes_in, is_column_major, is_contiguous
from gpuarray.core import composites
from gpuarray.core.array import GPUArray, as_ndarray
from gpuarray.core.primitives import views
from gpuarray.core.shapes import broadcast, check_broadcasts_to
from gpuarray.graph.layout import Layout, Shape

Axes = int | Sequence[int]


def rearranged(x: GPUArray, layout: Layout) -> GPUArray:
    """A view of the same elements. A scalar cannot change, so it gives a copy."""
    return views.view(x, layout) if x._shape or x._flags else views.copy(x, layout.shape)


def reshape(
    a: Any, /, shape: Any = None, order: str | None = "C", *, newshape: Any = None, copy: bool | None = None
) -> GPUArray:
    """The same elements in another shape, one length of which may be -1. A view, if strides can express it.

    `order` is the one in which the elements are counted. `newshape` is the former name of `shape`.
    """
    if (shape is None) == (newshape is None):
        raise TypeError("reshape needs one shape")
    x, wanted = as_array(a), as_integers(newshape if shape is None else shape)
    if order != "C" and is_column_major(as_order("reshape", order, "C", "CFA"), x):
        return transpose(reshape(transpose(x), wanted[::-1], copy=copy))
    shape = fitted_shape(x._shape, wanted)
    layout = None if copy else x._strided.reshaped(shape)
    if layout is not None:
        return rearranged(x, layout)
    if copy is False:
        raise ValueError(f"reshape needs a copy to give this view the shape {shape}, but got copy=False")
    return as_ndarray(views.copy(x, shape))


@functools.lru_cache(maxsize=4096)
def fitted_shape(own: Shape, wanted: tuple[int, ...]) -> Shape:
    """`wanted`, with the length that gives it the size of `own` in place of a -1."""
    size, known = math.prod(own), math.prod(length for length in wanted if length != -1)
    inferred = size // known if wanted.count(-1) == 1 and known > 0 else -1
    shape = tuple(inferred if length == -1 else length for length in wanted)
    if math.prod(shape) != size or any(length < 0 for length in shape):
        raise ValueError(f"reshape cannot give an array of shape {own} the shape {wanted}")
    return as_shape(shape, of_view=True)


def ravel(a: Any, order: str | None = "C") -> GPUArray:
    """The elements as a vector: a view if they lie in this order without gaps, and otherwise a copy."""
    x = as_array(a)
    if order != "C":
        x = rearranged(x, x._strided.permuted(axes_in(as_order("ravel", order, "C"), x)))
    if x._layout is None or is_contiguous(x):
        return rearranged(x, Layout((x.size,), (1,), x._strided.offset))
    return views.copy(x, (x.size,))


def broadcast_to(array: Any, shape: int | Sequence[int], subok: bool = False) -> GPUArray:
    """A read-only view that repeats `array` to fill `shape`."""
    x, shape = asarray(array), as_shape(shape, of_view=True)
    check_broadcasts_to("broadcast_to", x._shape, shape)
    return views.view(x, x._strided.broadcast(shape), read_only=True)


def broadcast_shapes(*shapes: int | Sequence[int]) -> Shape:
    """The shape that arrays of these shapes broadcast to."""
    given = [as_integers(shape) for shape in shapes]
    if any(length < 0 for shape in given for length in shape):
        raise ValueError(f"broadcast_shapes got a negative length in {given}")
    return broadcast("broadcast_shapes", *given)


def broadcast_arrays(*args: Any, subok: bool = False) -> tuple[GPUArray, ...]:
    """Views of the arrays in their common shape. One that repeats elements cannot be written."""
    arrays = [asarray(x) for x in as_arrays("broadcast_arrays", args)]
    shape = as_shape(broadcast("broadcast_arrays", *[x.shape for x in arrays]), of_view=True)
    return tuple(composites.broadcast_to(x, shape) for x in arrays)


def expand_dims(a: Any, axis: Axes = 0) -> GPUArray:
    """A view with axes of length 1 at these positions of the result."""
    x = as_array(a)
    rank = x.ndim + len(as_integers(axis))
    added, lengths = as_axes("expand_dims", axis, rank), iter(x.shape)
    return reshape(x, [1 if position in added else next(lengths) for position in range(rank)])


def squeeze(a: Any, axis: Axes | None = None) -> GPUArray:
    """A view without these axes, whose length must be 1; by default, without all such axes."""
    x = as_array(a)
    axes = () if not x.ndim and axis in (0, -1) else as_axes("squeeze", axis, x.ndim)
    if axis is not None and any(x.shape[one] != 1 for one in axes):
        raise ValueError(f"squeeze removes only axes of length 1, and got axis {axis} of shape {x.shape}")
    kept = tuple([one for one, length in enumerate(x.shape) if length != 1 or one not in axes])
    return rearranged(x, x._strided.permuted(kept))


def flip(m: Any, axis: Axes | None = None) -> GPUArray:
    """A view with the order of elements reversed along these axes; by default, along all."""
    x = as_array(m)
    if axis is None:
        return x[(slice(None, None, -1),) * len(x._shape)]
    axes = as_axes("flip", axis, x.ndim)
    return x[tuple(slice(None, None, -1 if one in axes else 1) for one in range(x.ndim))]


def transpose(a: Any, axes: Sequence[int] | None = None) -> GPUArray:
    """A view whose axis `i` is axis `axes[i]` of `a`. By default, the axes are reversed."""
    x = as_array(a)
    if axes is None:
        return rearranged(x, x._strided.reversed())
    order = as_axes("transpose", as_integers(axes), x.ndim)
    if len(order) != x.ndim:
        raise ValueError(f"transpose needs each of the {x.ndim} axes once, and got {axes}")
    return rearranged(x, x._strided.permuted(order))


permute_dims = transpose


def moveaxis(a: Any, source: Axes, destination: Axes) -> GPUArray:
    """A view with some axes moved to new positions. The others keep their order."""
    x = as_array(a)
    sources, destinations = (as_axes("moveaxis", as_integers(axes), x.ndim) for axes in (source, destination))
    if len(sources) != len(destinations):
        raise ValueError(f"moveaxis needs a destination for each source, and got {source} and {destination}")
    moved = dict(zip(destinations, sources, strict=True))
    others = (axis for axis in range(x.ndim) if axis not in sources)
    return rearranged(x, x._strided.permuted(tuple([moved[a] if a in moved else next(others) for a in range(x.ndim)])))


def matrix_transpose(x: Any, /) -> GPUArray:
    """A view with the last two axes swapped."""
    x = as_array(x)
    if x.ndim < 2:
        raise ValueError(f"matrix_transpose needs at least two axes, and got shape {x.shape}")
    shape, strides, offset = x._strided
    return views.view(x, Layout(shape[:-2] + shape[:-3:-1], strides[:-2] + strides[:-3:-1], offset))


def unstack(x: Any, /, *, axis: int = 0) -> tuple[GPUArray, ...]:
    """The slices of `x` along an axis, as iteration gives them: views, unless they are 0-d."""
    x = as_array(x)
    return tuple(moveaxis(x, as_axis("unstack", axis, x.ndim), 0))
