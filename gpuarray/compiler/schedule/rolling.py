"""A roll is a gather whose positions take a comparison for each axis that moves, and no remainder."""

import functools

from gpuarray.compiler.schedule.lowering import CACHE_LINE
from gpuarray.graph.dtypes import bool as boolean
from gpuarray.graph.dtypes import uint32
from gpuarray.graph.layout import Layout, Shape
from gpuarray.graph.node import CONSTANT, STORED, VIEW, Node, gather, indices
from gpuarray.runtime.traits import Traits

#: Of an array that is yet to be computed, and is stored whole for its rolled slices. A lattice has up to 27 planes.
_MAX_SLICES = 32


def gathered(node: Node, traits: Traits) -> Node:
    (shape, shifts), size = node.detail, node.size
    source, layout = _in_its_base(node.inputs[0], shape, traits)
    moves = [(axis, shift) for axis, own in enumerate(shifts) for shift in own]
    index = indices(source.size)

    def number(value: int) -> Node:
        return Node(CONSTANT, uint32, size, (), (value % 2**32,))

    # The distance is the same along the other axes, so neighbours along those share its work.
    start, distances = -sum(shift * layout.strides[axis] for axis, shift in moves), list[Node]()
    for axis, shift in moves:
        along = Layout(shape, tuple([int(other == axis) for other in range(len(shape))]))
        wraps = Node("less", boolean, size, (Node(VIEW, uint32, size, (index,), along), number(shift)))
        around = number(start + shape[axis] * layout.strides[axis])
        start, distances = 0, [*distances, Node("where", uint32, size, (wraps, around, number(start)))]
    terms = [*distances, Node(VIEW, uint32, size, (index,), layout)]
    return gather(source, functools.reduce(lambda a, b: Node("add", uint32, size, (a, b)), terms))


def _in_its_base(operand: Node, shape: Shape, traits: Traits) -> tuple[Node, Layout]:
    """A node to store, and where the operand lies in it."""
    if operand.op == VIEW and isinstance(operand.detail, Layout):
        (base,), layout = operand.inputs, Layout.dense(shape).then(operand.detail)
        is_at_hand = base.nbytes <= traits.page_bytes and (base.op == STORED or base.size <= _MAX_SLICES * operand.size)
        if is_at_hand and layout is not None and layout.shape == shape and abs(layout.strides[-1]) < CACHE_LINE:
            return base, layout
    return operand, Layout.dense(shape)
