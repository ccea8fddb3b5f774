"""The primitive that checks an array of indices, and counts them from the front.

It leaves out what the indices cannot need, and the uses of one array share a check, also after it has passed.
"""

import weakref
from typing import Any, NamedTuple

import numpy as np

from gpuarray.core import execution
from gpuarray.core.array import GPUArray, Spec
from gpuarray.core.primitive import bind, primitive
from gpuarray.core.primitives import sources
from gpuarray.core.primitives.elementwise import cast, compute
from gpuarray.graph import dtypes
from gpuarray.graph import node as graph
from gpuarray.graph.dtypes import uint32
from gpuarray.graph.intervals import Interval, interval
from gpuarray.graph.layout import Layout
from gpuarray.graph.node import REDUCTION, Check, Node
from gpuarray.graph.reductions import Axis


class _Known(NamedTuple):
    """What the last use of a node as indices found. It outlasts the node's recipe."""

    bounds: Interval
    #: What was recording, since a replay may be given other indices.
    recorder: weakref.ref[Any] | None
    #: The layout and the length that were checked.
    use: tuple[Layout, int] | None = None
    #: The flag, which reads the node and so must not be kept alive, and its serial.
    failed: weakref.ref[Node] | None = None
    serial: int = -1


_known = weakref.WeakKeyDictionary[Node, _Known]()


@primitive(lambda indices, *_: Spec(indices.shape, uint32, indices.device))
def _from_front(indices: GPUArray, length: int, message: str) -> GPUArray:
    base, layout, active = indices._root, indices._strided, execution.thread.recorder
    root, recorder = base._node, None if active is None else weakref.ref(active)
    known = _known.get(root)
    if known is None or known.recorder != recorder:
        known = _known[root] = _Known(interval(root), recorder)
    (low, high), node, is_same_use = known.bounds, base._track(graph.view(root, layout)), known.use == (layout, length)
    result = graph.cast(node, uint32)
    if low < 0:
        wrapped = Node("add", uint32, node.size, (result, graph.integer(length, uint32, node.size)))
        result = Node("where", uint32, node.size, (_is_below(node, 0), wrapped, result))
    if node.size and (low < -length or high >= length) and not (is_same_use and known.serial in execution.passed_flags):
        failed = known.failed() if known.failed and is_same_use else None
        if failed is None:
            failed = _any_outside(base._track(graph.view(root, _without_repeats(layout))), known.bounds, length)
            _known[root] = _Known(known.bounds, recorder, (layout, length), weakref.ref(failed), failed.serial)
        result = graph.twin(node) if result is node else result
        result.checks = graph.merged(result.checks, (Check(failed, IndexError, message),))
        result.depth = max([result.depth, *[check.failed.depth for check in result.checks if check.failed]])
    return GPUArray._of(result, indices._shape, indices._device)


def from_front(indices: GPUArray, length: int, message: str) -> GPUArray:
    """Integers as uint32 indices into an axis. If one is out of range, what depends on them raises an IndexError."""
    return bind(_from_front, indices, length, message)


def as_indices(places: GPUArray, length: int) -> GPUArray:
    """uint32 places along an axis as int64. The minimum changes none, but spares them a check when they index it."""
    last = sources.constant(np.uint32(max(length - 1, 0)), (), places.device)
    return cast(compute("minimum", uint32, places, last), dtypes.int64)


def _without_repeats(layout: Layout) -> Layout:
    shape, strides, offset = layout
    return Layout(tuple([n if step else 1 for n, step in zip(shape, strides, strict=True)]), strides, offset)


def _is_below(node: Node, limit: int) -> Node:
    return Node("less", dtypes.bool, node.size, (node, graph.integer(limit, node.dtype, node.size)))


def _any_outside(node: Node, bounds: Interval, length: int) -> Node:
    size, failed = node.size, None
    if bounds[1] >= length:
        failed = Node("less_equal", dtypes.bool, size, (graph.integer(length, node.dtype, size), node))
    if bounds[0] < -length:
        failed = graph.either(failed, _is_below(node, -length)) if failed else _is_below(node, -length)
    assert failed is not None
    failed.checks = ()  # the result reports those of the indices
    if size > 1:
        failed = Node(REDUCTION, uint32, 1, (graph.cast(failed, uint32),), Axis("maximum", 1, size, 1))
    return graph.cast(failed, dtypes.bool)
