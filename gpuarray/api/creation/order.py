"""Memory order. Every base is row-major, so an array in another order is a transposed view of a base of its own."""

from typing import Any

from gpuarray.core.array import GPUArray, as_ndarray
from gpuarray.core.composites import permuted
from gpuarray.core.lenses import Part
from gpuarray.core.primitives import views
from gpuarray.graph.layout import Layout

#: The axes of an array, from the one that varies slowest in memory to the fastest.
Order = tuple[int, ...]


def as_order(name: str, order: Any, default: str, allowed: str = "CFAK") -> str:
    """NumPy's letter for an order, in upper case."""
    if order is None:
        return default
    if not isinstance(order, str):
        raise TypeError(f"{name} takes a letter as its order, not {type(order).__name__}")
    if len(order) != 1 or order.upper() not in allowed:
        raise ValueError(f"{name} takes one of {', '.join(allowed)} as its order, not {order!r}")
    return order.upper()


def memory_layout(x: GPUArray) -> Layout:
    """The layout that NumPy's array would have: the parts of complex numbers take turns in memory."""
    layout = x._strided
    if type(x._root) is Part:
        return Layout(layout.shape, tuple([2 * stride for stride in layout.strides]), 2 * layout.offset)
    return layout


def is_contiguous(x: GPUArray, order: str = "C") -> bool:
    """Whether the elements have no gaps between them, and lie in the order "C" or "F"."""
    layout = memory_layout(x)
    return 0 in layout.shape or (layout if order == "C" else layout.reversed()).is_contiguous()


def is_column_major(order: str, x: GPUArray) -> bool:
    """Whether "C", "F" or "A" means "F" for `x`. "A" does if that describes it and "C" does not."""
    return order == "F" or (order == "A" and is_contiguous(x, "F") and not is_contiguous(x))


def axes_in(order: str, x: GPUArray) -> Order:
    """What an order means for `x`. "K" is its own."""
    axes = tuple(range(x.ndim))
    if order == "K":
        return axes if is_contiguous(x) else axes[::-1] if is_contiguous(x, "F") else _by_stride(x._strided)
    return axes[::-1] if is_column_major(order, x) else axes


def _by_stride(layout: Layout) -> Order:
    """An insertion sort in which an axis that repeats or has one element holds no opinion, as in NumPy's iterator."""
    steps = [abs(stride) * (length > 1) for length, stride in zip(layout.shape, layout.strides, strict=True)]
    axes: list[int] = []
    for axis in reversed(range(len(steps))):
        place = 0
        for behind, other in enumerate(axes, 1):
            if steps[axis] and steps[other]:
                if steps[other] <= steps[axis]:
                    break
                place = behind
        axes.insert(place, axis)
    return tuple(axes)


def laid_out(x: GPUArray, axes: Order) -> GPUArray:
    """A copy whose axes lie in memory in this order."""
    if axes == tuple(range(len(axes))):
        return as_ndarray(views.copy(x))
    return permuted(views.copy(permuted(x, axes)), [axes.index(axis) for axis in range(len(axes))])


def in_order(name: str, fresh: GPUArray, order: Any) -> GPUArray:
    """A new row-major array as it is for the order "C", and its column-major copy for "F"."""
    if order == "C" or as_order(name, order, "C", "CF") == "C":
        return fresh
    return laid_out(fresh, axes_in("F", fresh))
