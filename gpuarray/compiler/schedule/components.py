"""Splits arrays along their short axes, such as the three coordinates of points, into a node for each component.

A slice then picks a component, a stack lists some, a broadcast repeats one, and a reduction adds a few up. All of that
is elementwise work on the components, so it fuses, and a thread keeps a whole point in its registers. On the way,
operations that a program repeats on the same operands become one.

The bits do not change, so the planner may take whichever graph is quicker.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, TypeAlias

from gpuarray.compiler.schedule.fusion import longest
from gpuarray.compiler.schedule.groups import node_weight
from gpuarray.compiler.schedule.placing import Placement
from gpuarray.compiler.schedule.scalars import Scalars
from gpuarray.compiler.schedule.short_axes import (
    MAX_COMPONENTS,
    Split,
    component_of,
    in_planes,
    is_short_axis,
    split_by,
    split_of_view,
)
from gpuarray.compiler.schedule.short_reductions import is_short, written_out
from gpuarray.compiler.schedule.survey import Survey, resurveyed, unevaluated
from gpuarray.graph.dtypes import DType
from gpuarray.graph.layout import Inset, Layout, extend
from gpuarray.graph.node import CONSTANT, INDEX, REDUCE, ROUTINE, SCAN, SCATTER, STACK, TABLE, VIEW, Node, twin
from gpuarray.runtime.traits import Traits

#: The components may be this many nodes, and this many for each of the plain graph's.
_MAX_NODES, _MAX_GROWTH = 4096, 4

#: The share of a kernel's weight from which the next stack might not fit.
_FULL = 0.6

#: A node, a short axis of it, and a place along that.
_Request: TypeAlias = tuple[Node, Split, int]


class Stack(NamedTuple):
    """The blocks that make up a node. Each has one or more of its components."""

    blocks: tuple[Node, ...]
    split: Split


def joined(blocks: tuple[Node, ...], rows: int) -> Stack | None:
    """Of matrices side by side, if they are whole components: single columns if there are few, or else equal parts."""
    widths = [block.size // rows for block in blocks]
    inner = 1 if sum(widths) <= MAX_COMPONENTS else min(widths)
    return None if any(width % inner for width in widths) else Stack(blocks, Split(sum(widths) // inner, inner))


class _TooLarge(Exception):
    pass


def in_components(
    graph: Survey,
    kept: set[Node],
    stored: set[Node],
    joins: Mapping[Node, Stack | None],
    scalars: Scalars,
    traits: Traits,
) -> tuple[Survey, dict[Node, Node]] | None:
    """An equivalent graph, and its node for each old one that it has whole. None if it would be no different.

    It stores the nodes that are `kept`. The plain graph would store those in `stored`.
    """
    stacks = {node: stack for node in graph.order if (stack := _as_stack(node, joins))}
    live, needed = set(kept), set[Node]()
    for node in reversed(graph.order):
        if node in live:
            live.update(stacks[node].blocks if node in stacks else node.inputs)
            needed.update(() if node in stacks else node.stored_inputs)
    # A join that was expanded reads a copy of each constant block, so the graph lacks the block itself.
    constants = [block for stack in stacks.values() for block in stack.blocks if block.op == CONSTANT]
    order = _in_program_order([node for node in dict.fromkeys(constants + graph.order) if node in live])
    last_readers = {source: rank for rank, node in enumerate(order) for source in node.inputs}
    builder = _Builder(_MAX_NODES + _MAX_GROWTH * len(live), scalars, traits)
    wholes: dict[Node, Node] = {}
    firsts: dict[Node, Node] = {}
    try:
        for builder.rank, node in enumerate(order):
            stack = stacks.get(node)
            inputs = tuple([wholes.get(source, source) for source in (node.inputs if stack is None else stack.blocks)])
            new = builder.copy(node, inputs) if stack is None else builder.stack(inputs, stack.split)
            new = builder.stacked(new) if node in stored else new
            if node in kept or node in needed:  # it needs a buffer of its own
                new = builder.own(new, new in firsts or not new.inputs)
                builder.opaque.update([new] * (node in needed or new.op != STACK))
            wholes[node] = new
            if builder.is_long(new):
                builder.cut(whole for old, whole in wholes.items() if last_readers.get(old, 0) > builder.rank)
            if new.inputs:
                firsts.setdefault(new, node)
    except _TooLarge:
        return None
    if not builder.has_gained:
        return None
    roots = [wholes[node] for node in graph.order if node in kept]
    order = sorted(unevaluated(roots), key=lambda node: (builder.ranks[node], node.serial))
    exposed = {wholes[node] for node in graph.exposed & wholes.keys()}
    roots += builder.opaque.intersection(order)
    return resurveyed(order, roots, exposed), {old: new for new, old in firsts.items()}


def _in_program_order(order: list[Node]) -> list[Node]:
    """From a topological one. What a node was expanded to may be newer than its readers."""
    times: dict[Node, int] = {}
    for node in order:
        times[node] = max([node.serial, *[times.get(source, 0) for source in node.inputs]])
    return sorted(order, key=times.__getitem__)


def _as_stack(node: Node, joins: Mapping[Node, Stack | None]) -> Stack | None:
    stack = joins.get(node)
    if isinstance(node.detail, Placement) and (found := split_by(node.detail.layouts, node.size)):
        split, numbers = found
        stack = Stack(tuple([node.inputs[1 + numbers.index(number)] for number in range(split.length)]), split)
    return stack if stack and is_short_axis(stack.split.length, node.size) and stack.split.suits(node.dtype) else None


def _is_elementwise(node: Node) -> bool:
    return node.detail is None and bool(node.inputs) and node.op not in (TABLE, SCATTER, ROUTINE)


class _Builder:
    """Makes the new graph. Asked twice for the same operation on the same nodes, it gives the same node."""

    def __init__(self, most: int, scalars: Scalars, traits: Traits) -> None:
        self._most, self._scalars, self._traits = most, scalars, traits
        self._made: dict[tuple[Any, ...], Node] = {}
        self._components: dict[_Request, Node] = {}
        #: The axis along which a node is best computed, as it follows from a stack or a broadcast along that.
        self._splits: dict[Node, Split] = {}
        #: Stored nodes, whose components are loaded and not computed again.
        self.opaque: set[Node] = set()
        #: Where in the program the nodes now being made belong, and where each did. Kernels are cut in that order.
        self.rank, self.ranks = 0, dict[Node, int]()
        self.has_gained = False
        #: What the kernels before the cuts so far compute.
        self._behind_cuts: set[Node] = set()

    def is_long(self, node: Node) -> bool:
        """Whether it is a stack whose kernel has little room for more. If so, a cut must follow."""
        if node.op != STACK or node in self.opaque:
            return False
        found, pending = {node}, [node]
        for one in pending:
            fresh = {source for source in one.inputs if source.size == node.inputs[0].size} - found - self._behind_cuts
            found |= fresh
            pending += [source for source in fresh if _is_elementwise(source) and source not in self.opaque]
        if sum(node_weight(one, self._traits) for one in found) <= _FULL * longest(node.size, self._traits):
            return False
        self._behind_cuts |= found
        return True

    def cut(self, live: Iterable[Node]) -> None:
        """Stores the stacks among these. Each takes one binding, where its components would take many."""
        self.opaque.update(node for node in live if node.op == STACK)
        self._components = {}

    def _noted(self, node: Node) -> Node:
        if len(self.ranks) > self._most:
            raise _TooLarge
        self.ranks[node] = max([self.rank, *[self.ranks.get(source, 0) for source in node.inputs]])
        return node

    def _make(
        self, op: Any, dtype: DType, size: int, inputs: tuple[Node, ...], detail: Any, fast: bool = False
    ) -> Node:
        operands = tuple([(one.dtype, self._scalars.key(one)) if one.op == CONSTANT else one for one in inputs])
        key = op, dtype, size, operands, type(detail), detail, fast
        if key in self._made:
            self._scalars.assume_equal(inputs, self._made[key].inputs)
        else:
            node = self._made[key] = self._noted(Node(op, dtype, size, inputs, detail, fast))
            if split := self._split_of(node):
                self._splits[node] = split
        return self._made[key]

    def _split_of(self, node: Node) -> Split | None:
        if node.op == STACK:
            return Split(len(node.inputs), node.detail)
        splits = [self._splits[one] for one in node.inputs if one in self._splits and one not in self.opaque]
        finest = max(splits, key=lambda split: split.length, default=None)
        if node.op == VIEW and node.inputs[0].inputs:
            return split_of_view(node.detail, finest)
        return finest if _is_elementwise(node) else None

    def copy(self, node: Node, inputs: tuple[Node, ...]) -> Node:
        if node.op == VIEW and isinstance(node.detail, Layout):
            return self._resolved(inputs[0], node.detail)
        if is_short(node):
            self.has_gained, split = True, Split(node.detail.length, node.detail.inner)
            terms = [self._component((inputs[0], split, number)) for number in range(split.length)]
            return written_out(terms, node.detail, self._make)
        if not (_is_elementwise(node) or node.op in (VIEW, TABLE, CONSTANT, INDEX, REDUCE, SCAN)):
            return self._noted(Node(node.op, node.dtype, node.size, inputs, node.detail, node.fast))
        count, new = len(self.ranks), self._make(node.op, node.dtype, node.size, inputs, node.detail, node.fast)
        self.has_gained |= count == len(self.ranks) and (node.op in (REDUCE, SCAN) or _is_elementwise(node))
        return new

    def stack(self, blocks: tuple[Node, ...], split: Split) -> Node:
        self.has_gained, size = True, sum(block.size for block in blocks)
        components: list[Node] = []
        for block in blocks:
            own = split._replace(length=block.size * split.length // size)
            components += [self._component((block, own, n)) for n in range(own.length)] if own.length > 1 else [block]
        return self._make(STACK, blocks[0].dtype, size, tuple(components), split.inner)

    def stacked(self, node: Node) -> Node:
        """An equivalent to store. If it has a short axis, one thread computes all the components."""
        split = self._splits.get(node)
        if split is None or node.op == STACK or node in self.opaque or not split.suits(node.dtype):
            return node
        return self.stack((node,), split)

    def own(self, node: Node, may_be_shared: bool) -> Node:
        """An equivalent that stands for no other node of the program."""
        return self._noted(twin(node)) if may_be_shared else node

    def _resolved(self, source: Node, layout: Layout) -> Node:
        source, layout, request = self._located(source, layout, True)
        self.has_gained |= request is not None
        return self._view(source if request is None else self._component(request), layout)

    def _view(self, source: Node, layout: Layout) -> Node:
        if source.op == CONSTANT:
            return self._make(CONSTANT, source.dtype, layout.size, (), source.detail)
        if not extend((), layout, source.size):
            return source
        if source.op != INDEX and (planes := in_planes(layout, source.size)) is not None:
            source, layout = self._make(VIEW, source.dtype, source.size, (source,), planes[0]), planes[1]
            self.opaque.add(source)
        return self._make(VIEW, source.dtype, layout.size, (source,), layout)

    def _located(self, source: Node, layout: Layout, is_exact: bool) -> tuple[Node, Layout, _Request | None]:
        """What a view reads: a node, or if there is a request, that component. The layout points into it."""
        while source.op == VIEW and isinstance(source.detail, Layout) and source not in self.opaque:
            if (merged := layout.then(source.detail)) is None:
                break
            source, layout = source.inputs[0], merged
        can_split = source not in self.opaque and (source.op == STACK or _is_elementwise(source))
        found = component_of(layout, source.size, is_exact and source.op != STACK) if can_split else None
        if found is None:
            return source, layout, None
        return source, found.within, (source, found.split, found.number)

    def _component(self, wanted: _Request) -> Node:
        """No recursion, as chains are long."""
        pending = [wanted]
        while pending:
            if pending[-1] in self._components:
                pending.pop()
            elif isinstance(found := self._attempt(*pending[-1]), Node):
                self._components[pending.pop()] = found
            else:
                pending += found
        return self._components[wanted]

    def _attempt(self, node: Node, split: Split, number: int) -> Node | list[_Request]:
        """A component, or those that must be made first."""
        size, done, is_open = node.size // split.length, self._components, node not in self.opaque
        if node.op == CONSTANT:
            return self._make(CONSTANT, node.dtype, size, (), node.detail)
        if is_open and _is_elementwise(node):
            requests = [(source, split, number) for source in node.inputs if source.op not in (TABLE, CONSTANT)]
            if missing := [request for request in requests if request not in done]:
                return missing
            inputs = tuple([done.get((source, split, number), source) for source in node.inputs])
            return self._placed_like(node, node.op, node.dtype, size, inputs, None, node.fast)
        layout = split.layout(node.size, number)
        if is_open and isinstance(node.detail, Inset) and (inset := split.of_inset(node.detail, number)):
            source, inside, request = self._located(node.inputs[0], inset.inside, False)
            if request is not None and request not in done:
                return [request]
            if inside.shape == inset.inside.shape:
                inputs = (source if request is None else done[request],)
                return self._placed_like(node, VIEW, node.dtype, size, inputs, inset._replace(inside=inside))
        if is_open and node.op == STACK:
            if split == (len(node.inputs), node.detail):
                return node.inputs[number]
            # A finer axis, such as one over all the elements of a matrix, may lie in one block.
            found = component_of(layout, node.size, False, Split(len(node.inputs), node.detail))
            if found is None:
                return self._view(node, layout)
            node, layout = node.inputs[found.number], found.within
        elif not (is_open and node.op == VIEW):
            return self._view(node, layout)
        source, layout, request = self._located(node, layout, False)
        if request is not None and request not in done:
            return [request]
        return self._view(source if request is None else done[request], layout)

    def _placed_like(self, origin: Node, *fields: Any) -> Node:
        rank, self.rank = self.rank, self.ranks[origin]
        node, self.rank = self._make(*fields), rank
        return node
