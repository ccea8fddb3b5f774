"""The primitives that sum, or otherwise fold, along axes: of one array, or of the products of two."""

import functools
import math
import weakref
from typing import Any, TypeAlias

from gpuarray.core import backlog
from gpuarray.core.array import GPUArray, Spec
from gpuarray.core.primitive import bind, contexts, primitive, thread
from gpuarray.core.results import result
from gpuarray.graph.dtypes import DType
from gpuarray.graph.layout import Shape
from gpuarray.graph.limits import MAX_ELEMENTS
from gpuarray.graph.node import CONTRACTION, REDUCTION, Node, cast
from gpuarray.graph.reductions import Axis, Factors, accumulator, merged_axes

#: The shape and the size of a result, the passes but the last, and the last.
_Folding: TypeAlias = tuple[Shape, int, list[Axis], Axis | None]


@functools.lru_cache(maxsize=1024)
def _folding(op: str, shape: Shape, axes: tuple[int, ...], keepdims: bool) -> _Folding:
    kept = tuple([1 if axis in axes else length for axis, length in enumerate(shape) if keepdims or axis not in axes])
    passes = merged_axes(op, shape, axes)
    return kept, math.prod(kept), passes[:-1], passes[-1] if passes else None


def _folded(x: GPUArray, folding: _Folding) -> GPUArray:
    node = x._node if x._layout is None else x._read()
    shape, size, passes, last = folding
    is_large = node.size >= backlog.LARGE
    if node.dtype.itemsize < 4:
        node = cast(node, accumulator(node.dtype))
    if last is None:
        return GPUArray._of(node, shape, x._device)
    for axis in passes:
        node = Node(REDUCTION, node.dtype, axis.outer * axis.inner, (node,), axis)
    folded = result(REDUCTION, node.dtype, size, (node,), last, False, shape, x._device)
    if is_large:
        backlog.note_summary(x._device, weakref.ref(folded._node))
    return folded


@primitive(lambda x, op, axes, keepdims: Spec(_folding(op, x.shape, axes, keepdims)[0], accumulator(x.dtype), x.device))
def _fold(x: GPUArray, op: str, axes: tuple[int, ...], keepdims: bool) -> GPUArray:
    return _folded(x, _folding(op, x._shape, axes, keepdims))


def fold(x: GPUArray, op: str, axes: tuple[int, ...], keepdims: bool) -> GPUArray:
    """Reduce an array that is not empty with "add", "multiply", "minimum" or "maximum", in its accumulator's dtype."""
    return bind(_fold, x, op, axes, keepdims)


@functools.lru_cache(maxsize=1024)
def _usual_folding(op: str, shape: Shape, axis: int | tuple[int, ...] | None, keepdims: bool) -> _Folding | None:
    rank = len(shape)
    given = range(rank) if axis is None else axis if isinstance(axis, tuple) else (axis,)
    axes = tuple([one % rank for one in given if -rank <= one < rank])
    if not 0 < math.prod(shape) <= MAX_ELEMENTS or len(set(axes)) < len(given):
        return None
    return _folding(op, shape, axes, keepdims)


def quick_fold(x: GPUArray, op: str, axis: Any, keepdims: Any) -> GPUArray | None:
    """`fold` along axes as a user gave them. None if anything is unusual, or a transform may be active."""
    is_plain = type(axis) is int or axis is None or (type(axis) is tuple and set(map(type, axis)) == {int})
    if contexts or not is_plain or type(keepdims) is not bool:
        return None
    folding = _usual_folding(op, x._shape, axis, keepdims)
    return _folded(x, folding) if folding else None


@primitive(lambda a, b, factors, shape, dtype, fast: Spec(shape, dtype, a.device))
def _contract(a: GPUArray, b: GPUArray, factors: Factors, shape: Shape, dtype: DType, fast: bool) -> GPUArray:
    left, right = a if a._base is None else a._base, b if b._base is None else b._base
    product = result(CONTRACTION, dtype, math.prod(shape), (left._node, right._node), factors, fast, shape, a._device)
    if left is not a:
        left._track(product._node)
    if right is not b:
        right._track(product._node)
    if max(left._node.size, right._node.size) >= backlog.LARGE and backlog.is_summary(product._node):
        backlog.note_summary(a._device, weakref.ref(product._node))
    return product


def contract(a: GPUArray, b: GPUArray, factors: Factors, shape: Shape, dtype: DType) -> GPUArray:
    """The product of two stacks of matrices, whose layouts are derived from `a._strided` and `b._strided`."""
    if contexts:
        return bind(_contract, a, b, factors, shape, dtype, thread.fast)
    return _contract.lower(a, b, factors, shape, dtype, False)
