"""Decides which nodes are stored, and which share a kernel.

One pass visits the graph from results to sources. A node that is read in just one place (one kernel, through one
index path) is computed there. Any other is stored, by the newest kernel of its size if that runs early enough and has
room, and otherwise by a new one. Kernels run newest first, and nothing is computed in two of them.

A reduction, scatter or routine is stored, as the one core of its kernel. The exception is a reduction of rows that is
only broadcast back along them: that becomes a stage of the kernel that reads it.
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import TypeAlias

from gpuarray.compiler.kernel import weight
from gpuarray.graph.layout import Layout, Path, extend
from gpuarray.graph.node import CONSTANT, INDEX, REDUCE, ROUTINE, SCATTER, STORED, TABLE, VIEW, Node
from gpuarray.graph.reduction import Reduction
from gpuarray.runtime.traits import Traits

#: Software adapters take about a second to compile a kernel of this weight.
MAX_WEIGHT = 384
#: Each layout on a path costs divisions for every element.
MAX_PATH = 3
#: Weight times elements that a broadcast may recompute. A launch of its own costs about as much.
MAX_RECOMPUTATION = 1 << 26
#: Work of this weight hides behind the memory traffic of the kernel that repeats it.
FREE_WEIGHT = 4
#: The path to a stored node that is read anywhere.
ANYWHERE: Path = (Layout((-1,), (0,)),)

#: Each stage repeats a kernel's work, and its code.
MAX_STAGES = 4

_GENERATED = (CONSTANT, INDEX)
_INDIRECT = (VIEW, TABLE)
_CORES = (REDUCE, SCATTER, ROUTINE)


class Group:
    """The nodes that one kernel computes for each of `size` indices."""

    def __init__(self, number: int, size: int, bindings: set[Binding] | None = None) -> None:
        self.number = number
        self.size = size
        self.outputs: list[Node] = []
        self.members: set[Node] = set()
        self.weight = 0
        #: What the kernel reads and does not compute, so far, and what it writes.
        self.bindings = set() if bindings is None else bindings
        self.core: Node | None = None
        #: The part of the same kernel that computes the operands of a reduction or scatter.
        self.feed: Group | None = None
        #: The reductions of its own rows that it computes first, in order.
        self.stages: list[Node] = []
        #: The paths through which such a reduction may be read: any, one, or none.
        self.row_paths: tuple[Path, ...] | None = None


Place: TypeAlias = tuple[Group, Path]
#: The id of the group that uses it, the node, and whether it is read densely (None if it is written).
Binding: TypeAlias = tuple[int, Node, bool | None]


def unevaluated(roots: Iterable[Node]) -> list[Node]:
    """The nodes that `roots` wait for, each behind its inputs."""
    order: dict[Node, None] = {}
    stack = [root for root in roots if root.op != STORED][::-1]
    while stack:
        for source in stack[-1].inputs:
            if source not in order and source.op != STORED:
                stack.append(source)
                break
        else:
            order[stack.pop()] = None
    return list(order)


def fuse(order: list[Node], wanted: set[Node], traits: Traits) -> list[Group]:
    """The kernels, in running order, that store at least the `wanted` nodes of an `unevaluated` graph."""
    # While a kernel grows, what it has yet to absorb counts as bindings. That overstates, so first try without.
    groups = _Fuser(order, wanted, traits, math.inf).run()
    if any(len(group.bindings) > traits.max_bindings for group in groups):
        groups = _Fuser(order, wanted, traits, traits.max_bindings).run()
    return groups


def must_store(order: list[Node], keep_held: bool) -> Iterable[Node]:
    """The nodes that cannot be fused away, and those that should not. `keep_held` adds all that the user holds."""
    repeated: set[Node] = set()
    for node in order:
        if node.op in (SCATTER, ROUTINE):
            yield node
        if node.op in (TABLE, SCATTER, ROUTINE):
            yield from node.inputs if node.op == ROUTINE else node.inputs[:1]
        if node.op in _GENERATED:
            continue
        # Storing a held node that repeats earlier work stops a loop from redoing its whole history.
        if node.computed or not repeated.isdisjoint(node.inputs):
            repeated.add(node)
        if (keep_held or node in repeated) and node.op not in _INDIRECT and node.is_held():
            yield node


class _Fuser:
    def __init__(self, order: list[Node], wanted: set[Node], traits: Traits, max_bindings: float) -> None:
        self.order = order
        self.wanted = wanted
        self.traits = traits
        self.max_bindings = max_bindings
        self.groups: list[Group] = []
        self.newest: dict[int, Group] = {}
        self.places: dict[Node, dict[Place, None]] = {}
        #: The weight of the heaviest chain of unstored nodes that ends at each node.
        self.chain: dict[Node, int] = {}
        #: The reductions that could be stages, also under the nodes that are computed from them elementwise.
        self.row_reductions: dict[Node, Reduction] = {}
        for node in order:
            if node not in wanted:
                self._measure(node)

    def _measure(self, node: Node) -> None:
        if node.op == REDUCE:
            if node.detail.row_path is not None:
                self.row_reductions[node] = node.detail
            return
        heaviest = max([self.chain.get(source, 0) for source in node.inputs], default=0)
        self.chain[node] = heaviest + _weight(node, self.traits)
        for source in () if node.op in _INDIRECT else node.inputs:
            if source in self.row_reductions:
                self.row_reductions[node] = self.row_reductions[source]

    def run(self) -> list[Group]:
        for node in reversed(self.order):
            places = list(self.places.pop(node, ()))
            if node not in self.wanted and self._can_inline(node, places):
                for group, path in places:
                    (self._add_stage if node.op == REDUCE else self._add)(node, group, path)
                continue
            group = self._storing_group(node, places)
            group.outputs.append(node)
            group.bindings.add((id(group), node, None))
            if node.op in _CORES:
                self._add_core(node, group)
            else:
                self._add(node, group, ())
        return self.groups[::-1]

    def _can_inline(self, node: Node, places: list[Place]) -> bool:
        if node.op in _GENERATED or node.op == TABLE:
            return True
        if node.op != VIEW:
            if len(places) > 1:
                return False
            ((group, path),) = places
            if not self._is_staged(node, group, path) and (node.op == REDUCE or self._costs_too_much(node, group)):
                return False
        return all(len(path) < MAX_PATH and self._has_room(group, node, path, 0) for group, path in places)

    def _is_staged(self, node: Node, group: Group, path: Path) -> bool:
        reduction = self.row_reductions.get(node)
        return (
            reduction is not None
            and path == reduction.row_path
            and group.size == reduction.outer * reduction.length
            and (group.row_paths is None or path in group.row_paths)
            and len(group.stages) < MAX_STAGES
            and group.weight * (len(group.stages) + 2) <= MAX_WEIGHT
        )

    def _costs_too_much(self, node: Node, group: Group) -> bool:
        return self.chain[node] > FREE_WEIGHT and (group.size - node.size) * self.chain[node] > MAX_RECOMPUTATION

    def _storing_group(self, node: Node, places: list[Place]) -> Group:
        shares_a_kernel = node.op not in (SCATTER, ROUTINE)
        group = self.newest.get(node.size) if shares_a_kernel else None
        if (
            group is None
            or (node.op == REDUCE and group.row_paths is not None)
            or any(reader.number >= group.number and (path or reader is not group) for reader, path in places)
            or not self._has_room(group, node, (), 1)
        ):
            group = Group(len(self.groups), node.size)
            self.groups.append(group)
            if shares_a_kernel:
                self.newest[node.size] = group
        return group

    def _has_room(self, group: Group, node: Node, path: Path, new_outputs: int) -> bool:
        if (group.weight + _weight(node, self.traits)) * (len(group.stages) + 1) > MAX_WEIGHT:
            return False
        if self.max_bindings == math.inf:
            return True
        needed = {self._binding(group, source, inner) for source, inner in reads(node, path) if self._may_bind(source)}
        added = len(needed) if node.op == REDUCE else len(needed - group.bindings)
        freed = self._binding(group, node, path) in group.bindings
        return len(group.bindings) + added - freed + new_outputs <= self.max_bindings

    def _may_bind(self, node: Node) -> bool:
        return node.op not in _GENERATED or node in self.wanted

    @staticmethod
    def _binding(group: Group, node: Node, path: Path) -> Binding:
        return id(group), node, not path

    def _add(self, node: Node, group: Group, path: Path) -> None:
        group.members.add(node)
        group.weight += _weight(node, self.traits)
        group.bindings.discard(self._binding(group, node, path))
        for source, inner in reads(node, path):
            self._read(source, group, inner)

    def _add_stage(self, node: Node, group: Group, path: Path) -> None:
        group.stages.insert(0, node)
        group.row_paths = (path,)
        group.members.add(node)
        group.bindings.discard(self._binding(group, node, path))
        self._read(node.inputs[0], group, ())

    def _add_core(self, node: Node, group: Group) -> None:
        group.core, group.row_paths = node, ()
        group.members.add(node)
        group.bindings.discard(self._binding(group, node, ()))
        bound = {REDUCE: 0, SCATTER: 1, ROUTINE: len(node.inputs)}[node.op]
        for source in node.inputs[:bound]:
            self.places.setdefault(source, {})[group, ANYWHERE] = None
        if node.op != ROUTINE:
            group.feed = Group(group.number, node.inputs[-1].size, group.bindings)
            row_path = node.detail.row_path if node.op == REDUCE else None
            group.feed.row_paths = () if row_path is None else (row_path,)
            for source in node.inputs[bound:]:
                self._read(source, group.feed, ())

    def _read(self, source: Node, group: Group, path: Path) -> None:
        self.places.setdefault(source, {})[group, path] = None
        if self._may_bind(source):
            group.bindings.add(self._binding(group, source, path))


def reads(node: Node, path: Path) -> list[tuple[Node, Path]]:
    """The inputs of a node that is read through `path`, each with the path that leads to it."""
    if node.op == VIEW:
        return [(node.inputs[0], extend(path, node.detail, node.inputs[0].size))]
    if node.op == TABLE:
        return [(node.inputs[0], ANYWHERE)]
    return [(source, path) for source in node.inputs]


def _weight(node: Node, traits: Traits) -> int:
    if node.op == VIEW:
        return 1 + len(node.detail.shape)
    return weight(node.op, node.inputs[-1].dtype, traits) if node.inputs else 0
