"""Decides which nodes are stored, and which share a kernel.

One pass visits the graph from results to sources. A node that is read in just one place (one kernel, through one
index path) is computed there. Any other is stored, by the newest kernel of its size if that runs early enough and has
room, and otherwise by a new one. Kernels run newest first, and nothing is computed in two of them.
"""

import math
from collections.abc import Iterable
from typing import TypeAlias

from gpuarray.compiler.kernel import weight
from gpuarray.graph.layout import Path, extend
from gpuarray.graph.node import CONSTANT, INDEX, STORED, VIEW, Node
from gpuarray.runtime.traits import Traits

#: Software adapters take about a second to compile a kernel of this weight.
MAX_WEIGHT = 384
#: Each layout on a path costs divisions for every element.
MAX_PATH = 3
#: Weight times elements that a broadcast may recompute. A launch of its own costs about as much.
MAX_RECOMPUTATION = 1 << 26
#: Work of this weight hides behind the memory traffic of the kernel that repeats it.
FREE_WEIGHT = 4

_FREE = (CONSTANT, INDEX, VIEW)


class Group:
    """The nodes that one kernel computes."""

    def __init__(self, number: int, size: int) -> None:
        self.number = number
        self.size = size
        self.outputs: list[Node] = []
        self.members: set[Node] = set()
        self.weight = 0
        #: Nodes that it reads and does not compute, so far; and whether densely, which takes a binding of its own.
        self.reads: set[tuple[Node, bool]] = set()


Place: TypeAlias = tuple[Group, Path]


def unevaluated(roots: Iterable[Node]) -> list[Node]:
    """The nodes that `roots` wait for, each behind its inputs."""
    order: list[Node] = []
    seen: set[Node] = set()
    stack = [(root, False) for root in roots][::-1]
    while stack:
        node, expanded = stack.pop()
        if expanded:
            order.append(node)
        elif node not in seen and node.op != STORED:
            seen.add(node)
            stack.append((node, True))
            stack += [(source, False) for source in reversed(node.inputs)]
    return order


def fuse(roots: list[Node], traits: Traits, keep_held: bool = False) -> list[Group]:
    """The kernels that store `roots`, in running order. `keep_held` also stores every array that the user holds."""
    order = unevaluated(roots)
    wanted = {*roots, *_worth_keeping(order, keep_held)}
    # While a kernel grows, what it has yet to absorb counts as bindings. That overstates, so first try without.
    groups = _Fuser(order, wanted, math.inf).run()
    if any(len(group.reads) + len(group.outputs) > traits.max_bindings for group in groups):
        groups = _Fuser(order, wanted, traits.max_bindings).run()
    return groups


def _worth_keeping(order: list[Node], keep_held: bool) -> list[Node]:
    """Held nodes that repeat earlier work. Storing them now stops a loop from redoing its whole history."""
    repeated: set[Node] = set()
    for node in order:
        if node.computed or not repeated.isdisjoint(node.inputs):
            repeated.add(node)
    return [node for node in order if (keep_held or node in repeated) and node.op not in _FREE and node.is_held()]


class _Fuser:
    def __init__(self, order: list[Node], wanted: set[Node], max_bindings: float) -> None:
        self.order = order
        self.wanted = wanted
        self.max_bindings = max_bindings
        self.groups: list[Group] = []
        self.newest: dict[int, Group] = {}
        self.places: dict[Node, dict[Place, None]] = {}
        #: The weight of the heaviest unevaluated chain that ends at each node.
        self.chain: dict[Node, int] = {}
        for node in order:
            self.chain[node] = _weight(node) + max([self.chain.get(source, 0) for source in node.inputs], default=0)

    def run(self) -> list[Group]:
        for node in reversed(self.order):
            places = list(self.places.pop(node, ()))
            if node not in self.wanted and self._can_inline(node, places):
                for group, path in places:
                    self._add(node, group, path)
            else:
                group = self._storing_group(node, places)
                group.outputs.append(node)
                self._add(node, group, ())
        return self.groups[::-1]

    def _can_inline(self, node: Node, places: list[Place]) -> bool:
        if node.op in (CONSTANT, INDEX):
            return True
        if node.op != VIEW:
            if len(places) > 1:
                return False
            recomputed = places[0][0].size - node.size
            if self.chain[node] > FREE_WEIGHT and recomputed * self.chain[node] > MAX_RECOMPUTATION:
                return False
        return all(len(path) < MAX_PATH and self._has_room(group, node, path, 0) for group, path in places)

    def _storing_group(self, node: Node, places: list[Place]) -> Group:
        group = self.newest.get(node.size)
        if (
            group is None
            or any(reader.number > group.number or (reader is group and path) for reader, path in places)
            or not self._has_room(group, node, (), 1)
        ):
            group = self.newest[node.size] = Group(len(self.groups), node.size)
            self.groups.append(group)
        return group

    def _has_room(self, group: Group, node: Node, path: Path, new_outputs: int) -> bool:
        if group.weight + _weight(node) > MAX_WEIGHT:
            return False
        if self.max_bindings == math.inf:
            return True
        added = {(source, not inner) for source, inner in reads(node, path) if source.op not in (CONSTANT, INDEX)}
        bindings = len(group.reads) + len(added - group.reads) - ((node, not path) in group.reads)
        return bindings + len(group.outputs) + new_outputs <= self.max_bindings

    def _add(self, node: Node, group: Group, path: Path) -> None:
        group.members.add(node)
        group.weight += _weight(node)
        group.reads.discard((node, not path))
        for source, inner in reads(node, path):
            self.places.setdefault(source, {})[group, inner] = None
            if source.op not in (CONSTANT, INDEX):
                group.reads.add((source, not inner))


def reads(node: Node, path: Path) -> list[tuple[Node, Path]]:
    """The inputs of a node that is read through `path`, each with the path that leads to it."""
    if node.op == VIEW:
        return [(node.inputs[0], extend(path, node.detail, node.inputs[0].size))]
    return [(source, path) for source in node.inputs]


def _weight(node: Node) -> int:
    if node.op == VIEW:
        return 1 + len(node.detail.shape)
    return weight(node.op, node.inputs[-1].dtype) if node.inputs else 0
