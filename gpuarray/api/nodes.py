"""Building blocks for functions that work below the standard: flat positions, gathers, scatters and checks."""

import functools
import math
from collections.abc import Callable

from gpuarray import execution
from gpuarray.array import GPUArray
from gpuarray.compiler.launch import Step
from gpuarray.graph import limits
from gpuarray.graph import node as graph
from gpuarray.graph.checks import Check
from gpuarray.graph.dtypes import DType, uint32, uint64
from gpuarray.graph.layout import Layout, Shape
from gpuarray.graph.node import Node
from gpuarray.runtime.device import Device
from gpuarray.runtime.traits import Traits

#: A position that no array reaches, so a scatter writes nothing there.
NOWHERE = 2**32 - 1
#: A loop that never reads a result waits for the device once this many checks are pending.
MAX_CHECKS = 32


def positions(layout: Layout, device: Device) -> GPUArray:
    """The uint32 position of each element of a layout. Of `Layout.dense(shape)`, that is the row-major index."""
    return GPUArray._of(graph.view(graph.indices(_extent(layout)), layout), layout.shape, device)


@functools.lru_cache(maxsize=1024)
def _extent(layout: Layout) -> int:
    return layout.reach(0, layout.size)[1] if layout.size else 0


def coordinates(shape: Shape, axis: int, device: Device) -> GPUArray:
    """Each element's uint32 coordinate along an axis."""
    return positions(Layout(shape, (0,) * axis + (1,) + (0,) * (len(shape) - 1 - axis)), device)


def gather(x: GPUArray, flat: GPUArray) -> GPUArray:
    """The elements of `x` at uint32 row-major indices, which are not checked."""
    return GPUArray._of(x._root._track(graph.gather(x._read(), flat._read())), flat.shape, x.device)


def scatter(x: GPUArray, flat: GPUArray, values: GPUArray) -> GPUArray:
    """A copy of `x` with `values` at uint32 row-major indices. Values that share an index must be equal."""
    return GPUArray._of(graph.scatter(x._read(), flat._read(), values._read(flat.shape)), x.shape, x.device)


def sort_key(x: GPUArray) -> GPUArray:
    """Unsigned integers that order as real `x` sorts: uint64 for 8-byte dtypes, and otherwise uint32."""
    node = Node("sort_key", uint64 if x.dtype.itemsize == 8 else uint32, x.size, (x._read(),))
    return GPUArray._of(node, x.shape, x.device)


def routine(
    plan: Callable[[Node, Traits], list[Step]], inputs: list[Node], dtype: DType, shape: Shape, device: Device
) -> GPUArray:
    """The result of kernels that are no loop nest. `plan` gets the result's node, whose inputs are stored by then."""
    size = math.prod(shape)
    limits.check_fits(dtype, size)
    return GPUArray._of(Node(graph.ROUTINE, dtype, size, tuple(inputs), plan), shape, device)


def unless(failed: GPUArray, error: type[Exception], message: str, x: GPUArray, harmless: bool = False) -> GPUArray:
    """`x`, except that reading it or anything computed from it raises `error` if the 0-d `failed` is true."""
    node = Node("cast", x.dtype, x.size, (x._read(),))
    if len(node.checks) >= MAX_CHECKS and execution.thread.recorder is None:
        execution.verify(x.device, node)
    node.checks += (Check(failed._read(), error, message, harmless),)
    return GPUArray._of(node, x.shape, x.device)
