"""Assignment to a box that fills most of an array, as the interior does in a stencil.

It becomes an elementwise choice between the values and the old elements: one aligned pass that fuses, where a scatter
would first copy the array, since the values still read it.
"""

import functools
import operator

from gpuarray.graph import dtypes
from gpuarray.graph.layout import Inset, Layout
from gpuarray.graph.node import CONSTANT, Node, indices, view


@functools.lru_cache(maxsize=1024)
def large_box(layout: Layout, size: int) -> Inset | None:
    """Where the elements of a layout lie among `size`, if they are a box in row-major order and at least half."""
    shape, strides, offset = layout.collapsed()
    spans = (size, *strides[:-1])
    if 2 * layout.size < size or strides[-1:] != (1,) or min(strides) < 1 or any(map(operator.mod, spans, strides)):
        return None
    frame = tuple(map(operator.floordiv, spans, strides))
    starts = tuple(offset // stride % length for stride, length in zip(strides, frame, strict=True))
    fits = all(start + own <= length for start, own, length in zip(starts, shape, frame, strict=True))
    return Inset(Layout.dense(shape), frame, starts) if fits else None


def with_box(base: Node, box: Inset, values: Node) -> Node:
    size, rank = base.size, len(box.shape)

    def number(value: int) -> Node:
        return Node(CONSTANT, dtypes.uint32, size, (), (value,))

    tests = []
    for axis, (start, length) in enumerate(zip(box.starts, box.inside.shape, strict=True)):
        if length < box.shape[axis]:
            # A coordinate before the box wraps around to a large one.
            along = Layout(box.shape, (0,) * axis + (1,) + (0,) * (rank - 1 - axis))
            coordinate = Node("subtract", dtypes.uint32, size, (view(indices(box.shape[axis]), along), number(start)))
            tests.append(Node("less", dtypes.bool, size, (coordinate, number(length))))
    inside = functools.reduce(lambda a, b: Node("bitwise_and", dtypes.bool, size, (a, b)), tests)
    return Node("where", base.dtype, size, (inside, view(values, box), base))
