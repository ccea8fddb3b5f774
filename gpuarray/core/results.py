"""Makes a node and its array in one step, for the primitives that programs call most."""

from typing import Any

from gpuarray.core import backlog
from gpuarray.core.array import GPUArray
from gpuarray.graph.dtypes import DType
from gpuarray.graph.layout import Shape
from gpuarray.graph.node import NEW, Node, next_serial
from gpuarray.runtime.device import Device

_new = object.__new__


def result(
    op: Any, dtype: DType, size: int, inputs: tuple[Node, ...], detail: Any, fast: bool, shape: Shape, device: Device
) -> GPUArray:
    """`GPUArray._of(Node(...))` for a node with inputs, written out: the two calls would cost as much as the work."""
    depth, serial = 0, next_serial()
    for source in inputs:
        source.last_reader = serial
        if source.checks:
            return GPUArray._of(Node(op, dtype, size, inputs, detail, fast), shape, device)
        if source.depth > depth:
            depth = source.depth
    node = _new(Node)
    node.op = op
    node.dtype = dtype
    node.size = size
    node.inputs = inputs
    node.detail = detail
    node.storage = None
    node.fast = fast
    node.history = NEW
    node.checks = ()
    node.depth = depth = depth + 1
    node.serial = node.last_reader = serial
    array = _new(GPUArray)
    array._node = node
    array._dtype = dtype
    array._base = array._layout = array._readers = None
    array._flags = 0
    array._shape = shape
    array._device = device
    if depth >= backlog.watched_depth or serial == backlog.watched_serial:
        backlog.note_deep(device, node)
    return array
