"""The primitive that joins arrays. Every case is lowered as matrices side by side."""

import functools
import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from gpuarray.compiler.schedule.joining import Join, side_by_side
from gpuarray.core import execution
from gpuarray.core.array import GPUArray, Spec
from gpuarray.core.primitive import bind, primitive
from gpuarray.core.primitives.checks import with_errors_of
from gpuarray.graph import node as graph
from gpuarray.graph.layout import Layout
from gpuarray.graph.node import COMPOSITE, VIEW, WRITE, WRITES, Node
from gpuarray.graph.pieces import MAX_PIECES, MAX_UNEVEN_PIECES, can_share_a_kernel
from gpuarray.runtime.device import Device

#: One kernel reads all of this many pieces, and fuses with what follows. More are written to their places.
_FUSED_PIECES = 4
#: Writes fuse with nothing behind them, so they are queued in batches, which all share one plan.
_WRITES_PER_PLAN = 32

#: Equal ones are the same object, which is quicker to recognise.
_join = functools.cache(Join)


def _rule(*arguments: Any) -> Spec:
    *pieces, axis = arguments
    shape = pieces[0]._shape
    length = sum([piece._shape[axis] for piece in pieces])
    return Spec((*shape[:axis], length, *shape[axis + 1 :]), pieces[0].dtype, pieces[0].device)


@primitive(_rule)
def _concatenate(*arguments: Any) -> GPUArray:
    *pieces, axis = arguments
    shape, dtype, _ = _rule(*arguments)
    rows, blocks = math.prod(shape[:axis]), [piece._read() for piece in pieces if 0 not in piece._shape]
    if rows == 1 and len(blocks) > _FUSED_PIECES:
        blocks = _merge_runs(blocks)
    if not blocks:
        joined = graph.constant(np.zeros((), dtype), 0)
    elif len(blocks) <= _FUSED_PIECES:
        joined = _select(blocks, rows) if len(blocks) > 1 else blocks[0]
    else:
        joined = _write(blocks, rows, pieces[0]._device)
    return GPUArray._of(joined, shape, pieces[0]._device)


def concatenate(pieces: Sequence[GPUArray], axis: int) -> GPUArray:
    """Arrays of one dtype and device, whose shapes differ only along an axis counted from the front, joined there."""
    joined, empty = bind(_concatenate, *pieces, axis), [piece for piece in pieces if 0 in piece._shape]
    return with_errors_of(joined, *empty) if empty else joined


def _merge_runs(blocks: list[Node]) -> list[Node]:
    """Makes one view of evenly spaced views of the same node, such as the elements that iteration gives."""
    runs: list[list[Node]] = []
    for block in blocks:
        if runs and _continues(runs[-1], block):
            runs[-1].append(block)
        else:
            runs.append([block])
    return [run[0] if len(run) == 1 else _as_one_view(run) for run in runs]


def _continues(run: list[Node], block: Node) -> bool:
    last = run[-1]
    if not all(node.op == VIEW and isinstance(node.detail, Layout) for node in (last, block)):
        return False
    if last.inputs[0] is not block.inputs[0] or last.detail[:2] != block.detail[:2] or last.checks != block.checks:
        return False
    return len(run) == 1 or bool(block.detail.offset - last.detail.offset == last.detail.offset - run[-2].detail.offset)


def _as_one_view(run: list[Node]) -> Node:
    shape, strides, offset = run[0].detail
    return graph.view(run[0].inputs[0], Layout((len(run), *shape), (run[1].detail.offset - offset, *strides), offset))


def _select(blocks: list[Node], rows: int) -> Node:
    join = _join(tuple([block.op is COMPOSITE and type(block.detail) is Join for block in blocks]))
    return Node(COMPOSITE, blocks[0].dtype, sum([block.size for block in blocks]), (*blocks, graph.indices(rows)), join)


def _write(blocks: list[Node], rows: int, device: Device) -> Node:
    """No array holds the nodes on the way, so each write takes over the buffer of the one before."""
    size, dtype = sum(block.size for block in blocks), blocks[0].dtype
    node, layouts, done = graph.constant(np.zeros((), dtype), size), side_by_side(blocks, rows), 0
    # A list that grows must not get a new kernel for each length.
    batches = (len(blocks), MAX_UNEVEN_PIECES)
    for number in itertools.count(1):
        fitting = (n for n in batches if done + n <= len(blocks) and n <= MAX_PIECES)
        traits = device._engine.traits
        count = next((n for n in fitting if can_share_a_kernel(blocks[done : done + n], node.nbytes, traits)), 1)
        op, detail = (WRITES, layouts[done : done + count]) if count > 1 else (WRITE, layouts[done])
        node, done = Node(op, dtype, size, (node, *blocks[done : done + count]), detail), done + count
        if done == len(blocks):
            break
        if not number % _WRITES_PER_PLAN and not device._engine.is_busy():
            execution.evaluate(device, [node])
    return node
