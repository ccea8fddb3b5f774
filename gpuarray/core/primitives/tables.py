"""Primitives that reach an array at computed positions."""

import math
from collections.abc import Iterable

import numpy as np

from gpuarray.core import readers
from gpuarray.core.array import GPUArray, Spec
from gpuarray.core.primitive import bind, contexts, primitive
from gpuarray.graph import node as graph
from gpuarray.graph.dtypes import uint32
from gpuarray.graph.layout import Layout, Shape
from gpuarray.graph.node import Node

#: A position that no array reaches, so a scatter writes nothing there.
NOWHERE = 2**32 - 1


@primitive(lambda x, flat, row: Spec(flat.shape, x.dtype, x.device))
def _gather(x: GPUArray, flat: GPUArray, row: int) -> GPUArray:
    return GPUArray._of(x._root._track(graph.gather(x._read(), flat._read())), flat._shape, x._device)


def gather(x: GPUArray, flat: GPUArray, row: int = 1) -> GPUArray:
    """The elements of `x` at uint32 row-major indices, which are not checked.

    They may be known to name whole rows of `x`, cut into rows of `row` elements. A gradient then sorts far fewer keys.
    """
    return bind(_gather, x, flat, row)


def row_length(size: int, lines: Layout, picked: Shape, steps: Iterable[int]) -> int:
    """The `row` of the positions `lines + offsets` among `size`, for offsets of a shape that are sums of steps."""
    if not contexts or not lines.size:  # only transforms ask
        return 1
    row, axis = 1, len(lines.shape)
    for length in reversed((1,) * (axis - len(picked)) + picked):
        if length != 1 or not axis or lines.strides[axis - 1] != row:
            break
        axis -= 1
        row *= lines.shape[axis]
    return math.gcd(row, size, lines.offset, *lines.strides[:axis], *steps)


@primitive(lambda x, flat, values: Spec(x.shape, x.dtype, x.device))
def _scatter(x: GPUArray, flat: GPUArray, values: GPUArray) -> GPUArray:
    places, new = flat._read(), values._read(flat._shape)
    if x._base is None and 2 * new.size < x.size:  # its small readers run first, so that this can take over the buffer
        with x._device._engine.lock:
            readers.release(x, places, new)
    return GPUArray._of(graph.scatter(x._read(), places, new), x._shape, x._device)


def scatter(x: GPUArray, flat: GPUArray, values: GPUArray) -> GPUArray:
    """A copy of `x` with `values` at uint32 row-major indices. Values that share an index must be equal."""
    return bind(_scatter, x, flat, values)


@primitive(lambda ordered, values, side: Spec(values.shape, uint32, values.device))
def _search(ordered: GPUArray, values: GPUArray, side: str) -> GPUArray:
    inputs = graph.table(ordered._read()), graph.constant(np.uint32(ordered.size), values.size), values._read()
    return GPUArray._of(Node(f"search_{side}", uint32, values.size, inputs), values._shape, values._device)


def search(ordered: GPUArray, values: GPUArray, side: str) -> GPUArray:
    """The uint32 places of `values` in a non-empty sorted vector of their dtype: "left" or "right" of ties."""
    return bind(_search, ordered, values, side)
