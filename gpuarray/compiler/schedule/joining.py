"""Joins a few matrices side by side as elementwise work: each element reads every block, and keeps one value.

A block that is read through a view fuses, but is then also computed for the elements that do not keep it. One that is
gathered is stored first, and costs those elements nothing. Several large blocks that are yet to be computed are
written to their places instead.
"""

import itertools
from dataclasses import dataclass

from gpuarray.compiler.schedule.survey import unevaluated
from gpuarray.graph.dtypes import bool as boolean
from gpuarray.graph.dtypes import uint32
from gpuarray.graph.layout import Inset, Layout
from gpuarray.graph.node import CONSTANT, REDUCE, STORED, VIEW, WRITES, Joining, Node, gather, indices, view
from gpuarray.graph.pieces import can_share_a_kernel
from gpuarray.runtime.traits import Traits

#: For this many elements a launch costs more than any wasted loads. Beyond, only two blocks are sure to move less.
_SMALL = 1 << 18


@dataclass(frozen=True)
class Join(Joining):
    """Expands a node whose inputs are the blocks, and then a node with an element for each row."""

    #: For each block, whether it is a join too. A loop may nest those to any depth, and each would be a new kernel.
    nested: tuple[bool, ...]

    def __call__(self, node: Node, traits: Traits) -> Node:
        (*blocks, lines), size = node.inputs, node.size
        rows = lines.size
        if not any(self.nested) and _are_best_written(blocks, node, traits):
            unused = Node(STORED, node.dtype, size)  # the blocks cover it
            return Node(WRITES, node.dtype, size, (unused, *blocks), side_by_side(blocks, rows))
        shape = rows, size // rows
        row, column = view(lines, Layout(shape, (1, 0))), view(indices(shape[1]), Layout(shape, (0, 1)))

        def number(value: int) -> Node:
            return Node(CONSTANT, uint32, size, (), (value,))

        result, start = None, 0
        for block, is_nested in zip(blocks, self.nested, strict=True):
            width, own_column = block.size // rows, Node("subtract", uint32, size, (column, number(start)))
            inside = Node("less", boolean, size, (own_column, number(width)))  # a column to the left has wrapped around
            if block.op == CONSTANT:
                values = view(block, Layout(shape, (0, 0)))
            elif not is_nested and _is_best_viewed(block, width, len(blocks), node):
                strides = (width if rows > 1 else 0, int(width > 1))
                values = view(block, Inset(Layout((rows, width), strides), shape, (0, start)))
            else:
                flat = Node("add", uint32, size, (Node("multiply", uint32, size, (row, number(width))), own_column))
                values = gather(block, Node("where", uint32, size, (inside, flat, number(0))))
            result = values if result is None else Node("where", block.dtype, size, (inside, values, result))
            start += width
        assert result is not None
        return result


def side_by_side(blocks: list[Node], rows: int) -> tuple[Layout, ...]:
    """The places of some blocks in their join."""
    widths = [block.size // rows for block in blocks]
    *starts, whole = itertools.accumulate(widths, initial=0)
    return tuple([Layout((rows, width), (whole, 1), start) for width, start in zip(widths, starts, strict=True)])


def _are_best_written(blocks: list[Node], join: Node, traits: Traits) -> bool:
    """Whether most would be stored only to be gathered. Narrow elements would take atomics to write."""
    if len(blocks) == 2 or join.size <= _SMALL or join.dtype.itemsize < 4 or any(_is_most(one, join) for one in blocks):
        return False
    computed = [block for block in blocks if block.inputs and (block.detail is None or block.op == VIEW)]
    return 2 * len(computed) > len(blocks) and can_share_a_kernel(blocks, join.nbytes, traits)


def _is_most(block: Node, join: Node) -> bool:
    return 4 * block.size >= 3 * join.size


def _is_best_viewed(block: Node, width: int, count: int, join: Node) -> bool:
    """A single column is a broadcast, and a block that is most of the join wastes little."""
    if width == 1 and block.op in (STORED, VIEW) and count * block.size < join.size:
        return True
    if block.op == STORED:
        return _is_most(block, join)
    return (count == 2 or join.size <= _SMALL or _is_most(block, join)) and _can_fuse(block)


def _can_fuse(block: Node) -> bool:
    """What follows elementwise from a reduction is best left in the reduction's kernel."""
    return not any(one.op == REDUCE and one.size == block.size for one in unevaluated([block]))
