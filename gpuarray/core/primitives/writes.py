"""The primitives that change an array. Each gives its base a new node, so earlier results keep their values."""

import functools
import math
import sys

import numpy as np

from gpuarray.compiler.schedule.steps.accumulate import FoldRanges
from gpuarray.core import readers
from gpuarray.core.array import READ_ONLY, GPUArray
from gpuarray.core.primitive import bind, contexts, primitive
from gpuarray.core.primitives.tables import NOWHERE
from gpuarray.graph import node as graph
from gpuarray.graph.dtypes import uint32
from gpuarray.graph.layout import Layout
from gpuarray.graph.node import CONSTANT, ROUTINE, SCATTER, VIEW, WRITE, WRITES, Check, Node, view
from gpuarray.graph.pieces import MAX_PIECES, MAX_UNEVEN_PIECES, can_share_a_kernel


def check_writable(x: GPUArray) -> None:
    if x._layout is not None and x._layout.repeats():
        raise ValueError("a broadcast view cannot be written, since its elements repeat: write to a copy")
    if x._flags & READ_ONLY:
        raise ValueError("this array is read-only, as it is in NumPy: write to a copy")


@primitive(lambda *_: None, writes=True)
def _write(x: GPUArray, values: GPUArray, layout: Layout) -> None:
    root, size = x if x._base is None else x._base, math.prod(layout.shape)
    new = values._read(layout.shape)
    with root._device._engine.lock:  # threads that write different elements must not lose each other's
        old = root._node
        if new.checks and (undone := _undone(old, new.checks)):
            unchanged = old if size == old.size and layout.is_contiguous() else view(old, layout)
            if _is_scatter_into(new, unchanged):  # nothing then reads the old elements again
                base, places, *rest = new.inputs
                new = Node(new.op, old.dtype, size, (base, _unless(undone, places), *rest), new.detail)
            else:
                new = Node("where", old.dtype, size, (_spread(undone, size), unchanged, new))
            new.checks = graph.merged(old.checks, _after(undone, new.checks))
        if size == old.size and layout.is_contiguous():
            root._hold(new)
        elif not size:
            if new.checks:
                root._hold(_with_checks(old, new.checks))
        elif size == 1 and (longer := _extended(root, old, layout.offset, new)) is not None:
            root._hold(longer)
        elif 2 * size < old.size or (2 * size == old.size and layout.strides[-1:] > (1,)):
            readers.release(root, new)
            shared = _shared(root, old, layout, new)
            readers.hold(root, shared or Node(WRITE, old.dtype, old.size, (old, new), layout))
        else:
            root._hold(Node(WRITE, old.dtype, old.size, (old, new), layout))


def write(x: GPUArray, values: GPUArray, layout: Layout) -> None:
    """Put `values`, which have the dtype of `x` and broadcast, at a layout derived from `x._strided`."""
    if contexts:
        bind(_write, x, values, layout)
    else:
        _write.lower(x, values, layout)


@primitive(lambda *_: None, writes=True)
def _write_at(x: GPUArray, positions: GPUArray, values: GPUArray) -> None:
    root, places, new = x._root, positions._read(), values._read(positions._shape)
    with root._device._engine.lock:
        old, brought = root._node, graph.merged(places.checks, new.checks)
        if undone := _undone(old, brought):
            places = _unless(undone, places)
        readers.release(root, *[places, new] * (2 * new.size < old.size))
        node = graph.scatter(old, places, new)
        readers.hold(root, _with_checks(node, _after(undone, brought), old) if brought else node)


def write_at(x: GPUArray, positions: GPUArray, values: GPUArray) -> None:
    """Put `values` at uint32 positions in the base of `x`. Values that share a position must be equal."""
    bind(_write_at, x, positions, values)


def _is_scatter_into(node: Node, base: Node) -> bool:
    """Whether it would give back `base` if its second input were all NOWHERE."""
    if node.op is not SCATTER and not (node.op is ROUTINE and type(node.detail) is FoldRanges):
        return False
    start = node.inputs[0]
    return start is base or (start.op is base.op is CONSTANT and start.detail == base.detail)


def _undone(old: Node, checks: tuple[Check, ...]) -> list[Check]:
    """The checks whose failure must undo a write. In NumPy their errors would have come first, and prevented it."""
    return [
        check
        for check in checks
        if not check.harmless
        and check.failed is not None
        and not any(own.covers(check) for own in old.checks if not own.harmless)
    ]


def _spread(checks: list[Check], size: int) -> Node:
    """Whether any fails, `size` times."""
    return view(
        functools.reduce(graph.either, [check.failed for check in checks if check.failed]), Layout((size,), (0,))
    )


def _unless(checks: list[Check], places: Node) -> Node:
    """The positions of a scatter that writes nothing if any fails."""
    nowhere = graph.constant(np.uint32(NOWHERE), places.size)
    return Node("where", uint32, places.size, (_spread(checks, places.size), nowhere, places))


def _after(undone: list[Check], checks: tuple[Check, ...]) -> tuple[Check, ...]:
    """What the written array has to report. A write that was undone leaves it good."""
    harmless = [Check(check.failed, check.error, check.message, True, (), check) for check in undone]
    return (*[check for check in checks if check.harmless], *harmless)


def _with_checks(node: Node, checks: tuple[Check, ...], old: Node | None = None) -> Node:
    result = graph.twin(node) if old is None or node is old else node
    result.checks = graph.merged((old or node).checks, checks)
    return result


def _extended(root: GPUArray, old: Node, position: int, value: Node) -> Node | None:
    """The array's last write with one more element, if both its place and its value are the next of an even run.

    So a loop of writes to single elements, such as `a[i, i] = v[i]`, is one kernel.
    """
    if old.op is not WRITE or sys.getrefcount(old) > _UNREAD:
        return None
    base, values = old.inputs
    places = _continued(old.detail, position)
    if places is None or places.strides == (0,):
        return None
    if values.op is CONSTANT or value.op is CONSTANT:
        is_same = values.op is value.op and values.detail == value.detail and not value.checks
        more = view(values, Layout((values.size + 1,), (0,))) if is_same else None
    else:
        (source, run), (own_source, own) = _as_view(values), _as_view(value)
        longer = _continued(run, own.offset) if source is own_source else None
        more = None if longer is None else view(source, longer)
    return None if more is None else Node(WRITE, old.dtype, old.size, (base, more), places)


def _shared(root: GPUArray, old: Node, layout: Layout, value: Node) -> Node | None:
    """The array's last small writes and one more as a single node, if nothing reads the array between them."""
    if old.op not in (WRITE, WRITES) or sys.getrefcount(old) > _UNREAD or sys.getrefcount(old.inputs[0]) > _READ_ONCE:
        return None
    if old.inputs[-1] is not value and (_is_a_step(value, old.size) or _is_a_step(old.inputs[-1], old.size)):
        return None
    pieces, layouts = (*old.inputs[1:], value), (*([old.detail] if old.op is WRITE else old.detail), layout)
    if len(pieces) > MAX_UNEVEN_PIECES or 2 * pieces[0].size > old.size:
        return None
    if not (layout.is_injective() and layouts[-2].is_injective()):
        return None
    if not can_share_a_kernel(pieces, old.nbytes, root._device._engine.traits):
        return None
    return Node(WRITES, old.dtype, old.size, (old.inputs[0], *pieces), layouts)


def _is_a_step(piece: Node, whole: int) -> bool:
    """Thin slices that each take work are likely the steps of a loop, which would only repeat their code."""
    return piece.size * MAX_PIECES < whole and len((piece.inputs[0] if piece.op is VIEW else piece).inputs) > 0


#: The array, `_write`, the function that asks and `getrefcount` refer to a node. Any more is a reader.
_UNREAD = 4
#: Its one reader and `getrefcount`.
_READ_ONCE = 2


def _as_view(node: Node) -> tuple[Node, Layout]:
    return (node.inputs[0], node.detail) if node.op is VIEW else (node, Layout((node.size,), (1,)))


def _continued(run: Layout, position: int) -> Layout | None:
    """The run with one more element, if `position` is its next."""
    count = run.size
    if count > 1 and len(run.shape) > 1:
        return None
    step = run.strides[0] if count > 1 else position - run.offset
    return Layout((count + 1,), (step,), run.offset) if position == run.offset + count * step else None
