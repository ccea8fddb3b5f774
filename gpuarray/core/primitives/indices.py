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


class _Checked(NamedTuple):
    """The last check of a node as indices."""

    layout: Layout
    length: int
    #: The flag, which reads the node and so must not be kept alive, and its serial.
    failed: weakref.ref[Node]
    serial: int


class _Known:
    """What has been found out about nodes. It outlasts their recipes."""

    def __init__(self) -> None:
        self.bounds = weakref.WeakKeyDictionary[Node, Interval]()
        self.checked = weakref.WeakKeyDictionary[Node, _Checked]()


_known = _Known()
#: Each recording starts afresh, since a replay may be given other indices.
_recorded = weakref.WeakKeyDictionary[Any, _Known]()


@primitive(lambda indices, *_: Spec(indices.shape, uint32, indices.device))
def _from_front(indices: GPUArray, length: int, message: str) -> GPUArray:
    base, layout, recorder = indices._root, indices._strided, execution.thread.recorder
    root, known = base._node, _known if recorder is None else _recorded.setdefault(recorder, _Known())
    low, high = interval(root, known.bounds)
    node = root if indices._layout is None else base._track(graph.view(root, layout))
    result = _beside_length("from_front", node, length) if low < 0 else graph.cast(node, uint32)
    if node.size and (low < -length or high >= length):
        last = known.checked.get(root)
        if last is not None and (last.layout, last.length) != (layout, length):
            last = None
        if last is None or last.serial not in execution.passed_flags:
            if last is None or (failed := last.failed()) is None:
                distinct = base._track(graph.view(root, _without_repeats(layout))) if layout.repeats() else node
                failed = _any_outside(distinct, length)
                known.checked[root] = _Checked(layout, length, weakref.ref(failed), failed.serial)
            result = graph.twin(node) if result is node else result
            result.checks = graph.merged(result.checks, (Check(failed, IndexError, message),))
            result.depth = graph.depth_with(result.checks, result.depth)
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


def _beside_length(op: str, node: Node, length: int) -> Node:
    return Node(op, uint32, node.size, (graph.integer(length, uint32, node.size), node))


def _any_outside(node: Node, length: int) -> Node:
    failed = _beside_length("is_outside", node, length)
    failed.checks = ()  # the result reports those of the indices
    if node.size > 1:
        failed = Node(REDUCTION, uint32, 1, (failed,), Axis("maximum", 1, node.size, 1))
    return graph.cast(failed, dtypes.bool)
