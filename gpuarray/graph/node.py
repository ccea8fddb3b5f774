"""The lazy graph. A node is a flat, immutable sequence of elements; shapes belong to arrays.

The graph says what to compute and nothing of how: tiles, passes and algorithms are the planner's choice.
"""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpuarray.graph.dtypes import DType, uint32
from gpuarray.graph.layout import Inset, Layout
from gpuarray.graph.limits import MAX_ELEMENTS
from gpuarray.runtime.pool import Storage

# The operations that are not elementwise, and what `detail` holds for each.
STORED = "stored"
CONSTANT = "constant"  # the element as u32 words. As the operand of an elementwise node, its size does not matter
INDEX = "index"  # nothing: element i is i, as a uint32
VIEW = "view"  # a Layout or an Inset into the one input
TABLE = "table"  # nothing: hands all of its input to an operation of `math.tables`, such as gather
SCATTER = "scatter"  # nothing or a Fold: of inputs (base, uint32 positions, values). Those past the end write nothing
WRITE = "write"  # the Layout of the place in the first input that takes the elements of the second
WRITES = "writes"  # an injective Layout for each input but the first, which none of them reads. They apply in turn
ROLL = "roll"  # the shape of the one input, and for each axis a tuple with its shift, or empty if it stays
REDUCTION = "reduction"  # an Axis of the one input, whose dtype has at least 4 bytes
SCAN = "scan"  # an Axis of the one input, which is cast to this node's dtype. The planner puts its schedule there
CONTRACTION = "contraction"  # the Factors that the two inputs hold
COMPOSITE = "composite"  # a hashable function from this node and Traits to an equivalent graph
ROUTINE = "routine"  # a function from this node and Traits to the Steps that store it, given that its inputs are
# The planner turns reductions and contractions into these, in its own copy of a graph. WRITES become a SCATTER there.
REDUCE = "reduce"  # the schedule of one pass of a reduction
PRODUCT = "product"  # the schedule of a tiled matrix product
STACK = "stack"  # the planner's too. Its inputs take turns to give this many elements

# What has happened to a node, which tells the planner whether it is worth storing.
NEW = 0
WRITTEN = 1  # it is the present value of an array that was changed in place
COMPUTED = 2  # some kernel has computed it, whether or not that stored it
STATE = 3  # it was stored as the state of a loop, so what takes its place will be too

#: Numbers nodes in the order of their creation.
next_serial = itertools.count().__next__
_new = object.__new__


class Node:
    """The elements never change. Evaluating a node swaps its recipe for `storage`."""

    __slots__ = (
        "__weakref__",
        "checks",
        "depth",
        "detail",
        "dtype",
        "fast",
        "history",
        "inputs",
        "last_reader",
        "op",
        "serial",
        "size",
        "storage",
    )

    def __init__(
        self, op: Any, dtype: DType, size: int, inputs: tuple[Node, ...] = (), detail: Any = None, fast: bool = False
    ) -> None:
        self.op = op
        self.dtype = dtype
        self.size = size
        self.inputs = inputs
        self.detail = detail
        #: Written under `fast_math`.
        self.fast = fast
        self.storage: Storage | None = None
        self.history = NEW
        self.serial = serial = next_serial()
        #: The serial of the newest node that was made from it.
        self.last_reader = serial
        checks: tuple[Check, ...] = ()
        depth, is_mixed = 0, False
        for source in inputs:
            source.last_reader = serial
            if source.depth >= depth:
                depth = source.depth + 1
            if source.checks and source.checks is not checks:  # each node's own are merged already
                checks, is_mixed = (merged(checks, source.checks), True) if checks else (source.checks, False)
        if is_mixed:  # only merging makes flags deeper
            depth = depth_with(checks, depth)
        elif checks and checks[0].failed is None:
            checks = merged((), checks)
        #: What must hold for the elements to mean anything. These outlive the recipe.
        self.checks: tuple[Check, ...] = checks
        #: At least the length of the longest unevaluated chain that it or its checks wait for.
        self.depth: int = depth

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    @property
    def stored_inputs(self) -> tuple[Node, ...]:
        """The leading inputs that it reads anywhere, so that they cannot fuse into it."""
        return self.inputs if self.op in (PRODUCT, ROUTINE) else self.inputs[: self.op in (TABLE, SCATTER)]

    def settle(self, storage: Storage | None) -> Node:
        """Take `storage` as the elements, and let go of the graph behind them."""
        self.storage, self.op, self.inputs, self.depth = storage, STORED, (), 0
        return self


class Joining:
    """The detail of a COMPOSITE node whose elements are those of all its inputs but the last."""


@dataclass(eq=False)
class Check:
    """An error that only the device can detect. It travels with the values that depend on it, until one is read."""

    #: A boolean node of one element, true if the check fails; None once there is nothing more to report.
    failed: Node | None
    error: type[Exception]
    message: str
    #: The failed operation changed nothing, so its results are good once the error has been raised.
    harmless: bool = False
    #: The serials of the flags of the last few checks that were merged into this one.
    parts: tuple[int, ...] = ()
    #: The check that a harmless one reports for. If this one passes, so has that.
    original: Check | None = None

    def covers(self, other: Check) -> bool:
        return other.failed is self.failed or other.failed is None or other.failed.serial in self.parts


_REMEMBERED_PARTS = 8


def merged(checks: tuple[Check, ...], others: tuple[Check, ...]) -> tuple[Check, ...]:
    """The pending checks of both. Those that would raise the same error become one, so a loop gathers no pile."""
    if len(others) == 1 and (not checks or checks is others) and others[0].failed is not None:
        return others  # the usual case
    kinds: dict[tuple[type[Exception], str, bool], Check] = {}
    for check in checks + others:
        flag = check.failed
        if flag is None:
            continue
        kind = check.error, check.message, check.harmless
        known = kinds.setdefault(kind, check)
        known_flag = known.failed
        if known_flag is None or check.covers(known):
            kinds[kind] = check
        elif not known.covers(check):
            parts = (known_flag.serial, flag.serial, *check.parts, *known.parts)[:_REMEMBERED_PARTS]
            kinds[kind] = Check(either(known_flag, flag), *kind, parts)
    return tuple(kinds.values())


def depth_with(checks: tuple[Check, ...], depth: int) -> int:
    """The depth of a node that gets these checks."""
    for check in checks:
        if (flag := check.failed) is not None and flag.depth > depth:
            depth = flag.depth
    return depth


def either(first: Node, second: Node) -> Node:
    """Of two boolean nodes."""
    return Node("bitwise_or", first.dtype, first.size, (first, second))


def stored_words(value: np.generic | np.ndarray[Any, Any]) -> tuple[int, ...]:
    return tuple(memoryview(value.tobytes().ljust(4, b"\0")).cast("I"))


def constant(value: np.generic | np.ndarray[Any, Any], size: int) -> Node:
    """`size` copies of a scalar, which reaches kernels as a parameter."""
    return Node(CONSTANT, value.dtype, size, (), stored_words(value))


def shared_constant(dtype: DType, words: tuple[int, ...]) -> Node:
    """A scalar for a cache. It takes no serial, so those of other nodes do not depend on what the cache holds."""
    node = _new(Node)
    node.op, node.dtype, node.size, node.inputs, node.detail, node.fast = CONSTANT, dtype, 1, (), words, False
    node.storage, node.history, node.checks, node.depth, node.serial, node.last_reader = None, NEW, (), 0, -1, -1
    return node


def integer(value: int, dtype: DType, size: int) -> Node:
    """`constant` for a Python integer that fits an integer dtype. It is several times quicker."""
    code = value % (1 << 8 * dtype.itemsize)
    return Node(CONSTANT, dtype, size, (), (code % 2**32, code >> 32) if dtype.itemsize == 8 else (code,))


def indices(size: int) -> Node:
    return Node(INDEX, uint32, size)


def cast(node: Node, dtype: DType) -> Node:
    return node if node.dtype is dtype or node.dtype == dtype else Node("cast", dtype, node.size, (node,))


def twin(node: Node) -> Node:
    """Another node with the same elements."""
    return Node("cast", node.dtype, node.size, (node,))


def gather(source: Node, positions: Node) -> Node:
    """The elements of `source` at uint32 positions. It fuses like any elementwise operation."""
    return Node("gather", source.dtype, positions.size, (table(source), positions))


def table(source: Node) -> Node:
    return Node(TABLE, source.dtype, source.size, (source,))


def scatter(base: Node, positions: Node, values: Node) -> Node:
    """`base` with `values` at `positions`. Values that share a position must be equal."""
    return Node(SCATTER, base.dtype, base.size, (base, positions, values)) if values.size and base.size else base


def view(source: Node, layout: Layout | Inset) -> Node:
    size = math.prod(layout.shape)
    if source.op is CONSTANT:
        node = Node(CONSTANT, source.dtype, size, (), source.detail)
        node.checks = source.checks
        return node
    if size == source.size and isinstance(layout, Layout) and layout.is_contiguous():
        return source
    if source.size > MAX_ELEMENTS and isinstance(layout, Layout):
        return _part(source, layout, {})
    if source.checks:
        return Node(VIEW, source.dtype, size, (source,), layout)
    # The same, written out: each slice and broadcast that is read comes through here, and this takes half the time.
    node = _new(Node)
    node.op = VIEW
    node.dtype = source.dtype
    node.size = size
    node.inputs = (source,)
    node.detail = layout
    node.storage = None
    node.fast = False
    node.history = NEW
    node.checks = ()
    node.depth = source.depth + 1
    node.serial = node.last_reader = source.last_reader = next_serial()
    return node


def _part(source: Node, layout: Layout, done: dict[Node, Node]) -> Node:
    """No kernel can index so large a node, so its recipe is repeated on just the part of the broadcasts under it."""
    if source not in done:
        combined = layout.then(source.detail) if source.op == VIEW and isinstance(source.detail, Layout) else None
        if combined is not None:
            part = view(source.inputs[0], combined)
        elif source.op == CONSTANT:
            part = view(source, layout)
        elif source.detail is None and source.inputs and not source.stored_inputs:
            inputs = [_part(one, layout, done) if one.size == source.size else one for one in source.inputs]
            part = Node(source.op, source.dtype, layout.size, tuple(inputs), None, source.fast)
            part.checks = source.checks
        else:
            part = Node(VIEW, source.dtype, layout.size, (source,), layout)  # refused when it is evaluated
        done[source] = part
    return done[source]
