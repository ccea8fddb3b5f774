"""Primitives that rearrange elements without computing any: views, which share writes, and copies, which do not."""

from gpuarray.core.array import READ_ONLY, GPUArray, Spec
from gpuarray.core.lenses import Bits, Part
from gpuarray.core.primitive import bind, contexts, primitive, view_contexts
from gpuarray.graph import node as graph
from gpuarray.graph.dtypes import DType, real_part
from gpuarray.graph.layout import Layout, Shape


@primitive(lambda x, layout, read_only: Spec(layout.shape, x.dtype, x.device))
def _view(x: GPUArray, layout: Layout, read_only: bool) -> GPUArray:
    result = x._view(layout)
    if read_only:
        result._flags |= READ_ONLY
    return result


def view(x: GPUArray, layout: Layout, read_only: bool = False) -> GPUArray:
    """An array that shares the elements of `x`, through a layout derived from `x._strided`."""
    return bind(_view, x, layout, read_only) if view_contexts else _view.lower(x, layout, read_only)


@primitive(lambda x, shape: Spec(shape, x.dtype, x.device))
def _copy(x: GPUArray, shape: Shape) -> GPUArray:
    result = GPUArray._of(x._read(), shape, x._device)
    result._flags = x._flags_of_copy
    return result


def copy(x: GPUArray, shape: Shape | None = None) -> GPUArray:
    """The present elements in row-major order, perhaps under another shape. Nodes never change, so no data moves."""
    return bind(_copy, x, x._shape if shape is None else shape)


@primitive(lambda x: Spec(x.shape, x.dtype, x.device))
def _detach(x: GPUArray) -> GPUArray:
    return _copy.lower(x, x._shape)


def detach(x: GPUArray) -> GPUArray:
    """A copy that is a constant to every derivative."""
    return bind(_detach, x)


@primitive(lambda x, layout: Spec((), x.dtype, x.device))
def _element(x: GPUArray, layout: Layout) -> GPUArray:
    root = x if x._base is None else x._base
    return GPUArray._of(root._track(graph.view(root._node, layout)), (), x._device)


def element(x: GPUArray, layout: Layout) -> GPUArray:
    """A copy, as a scalar, of the element at a 0-d layout derived from `x._strided`."""
    return bind(_element, x, layout) if contexts else _element.lower(x, layout)


@primitive(lambda x, name: Spec(x.shape, real_part(x.dtype), x.device))
def _part(x: GPUArray, name: str) -> GPUArray:
    return x._view(x._strided, Part(x._root, name))


def part(x: GPUArray, name: str) -> GPUArray:
    """A view of the "real" or "imag" parts of a complex array."""
    return bind(_part, x, name)


@primitive(lambda x, dtype, layout, skipped: Spec(layout.shape, dtype, x.device))
def _reinterpret(x: GPUArray, dtype: DType, layout: Layout, skipped: int) -> GPUArray:
    return x._view(layout, Bits(x._root, dtype, skipped))


def reinterpret(x: GPUArray, dtype: DType, layout: Layout, skipped: int = 0) -> GPUArray:
    """The bytes of the base of `x`, behind its first `skipped` elements, as another dtype, in which `layout` counts."""
    return bind(_reinterpret, x, dtype, layout, skipped)
