"""Walks an unevaluated graph, and finds which of its nodes to store.

Beside those that must be, that is the state of a loop. It is cheap to compute again, so fusion alone would never store
it, and every step would redo a longer history in a new kernel.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from gpuarray.graph.limits import MAX_ELEMENTS
from gpuarray.graph.node import (
    COMPUTED,
    PRODUCT,
    REDUCE,
    ROUTINE,
    SCAN,
    SCATTER,
    STACK,
    STATE,
    STORED,
    TABLE,
    VIEW,
    WRITTEN,
    Node,
)

#: A result of more bytes than this, and this many times its largest source, is a broadcast that is better recomputed.
_LARGE_BYTES, _EXPANSION = 256 << 20, 16


class Survey(NamedTuple):
    #: In topological order.
    order: list[Node]
    #: What the plan must store.
    wanted: set[Node]
    #: What may be asked for again: an array holds it, or a node outside the graph reads it.
    exposed: set[Node]
    #: Those that it stores as the state of a loop.
    states: set[Node]
    #: Those that are wanted only as the kernel of some core must store something.
    epilogues: set[Node]


def survey(roots: list[Node], held: set[Node], awaited: set[Node]) -> Survey:
    """Something outside the graph refers to the nodes that are `held`. For those `awaited`, that is a later node."""
    order = unevaluated(roots)
    wanted = {*roots, *_required(order)}
    exposed = {node for node in order if node.inputs and node in held}
    storable = {node for node in exposed if _is_storable(node)}
    sources = {source for node in order for source in node.inputs if source.op == STORED}
    affordable = max([_LARGE_BYTES, *[_EXPANSION * source.nbytes for source in sources]])
    again = {node for node in storable if node.history == COMPUTED and node.op != VIEW and node.nbytes <= affordable}
    wanted |= again | {node for node in storable if node.history == WRITTEN}
    states = storable.intersection(_repeating(order, held))
    wanted |= states
    old = {one for one in sources if one.history == STATE or (one.history == COMPUTED and one not in held)}
    states.update(_successors(order, storable, wanted, old | again))
    wanted |= states
    epilogues = set(_epilogues(order, storable, wanted)) - wanted
    by_products = set(_by_products(order, storable & awaited, wanted | epilogues))
    return Survey(order, wanted | epilogues | by_products, exposed, states, epilogues - by_products)


def resurveyed(order: list[Node], roots: list[Node], exposed: set[Node]) -> Survey:
    """Of a rewritten graph, whose roots are all that the first survey wanted, but for its epilogues."""
    wanted = {*roots, *_required(order)}
    epilogues = set(_epilogues(order, set(filter(_is_storable, exposed)), wanted)) - wanted
    return Survey(order, wanted | epilogues, exposed, set(), epilogues)


def unevaluated(roots: Iterable[Node]) -> list[Node]:
    """The nodes that `roots` wait for, in topological order."""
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


def _required(order: list[Node]) -> set[Node]:
    """Those that no kernel can use without storing them."""
    cores = [node for node in order if node.op in (SCATTER, ROUTINE, STACK)]
    return {*cores, *[source for node in order for source in node.stored_inputs]}


def _is_storable(node: Node) -> bool:
    return node.op != TABLE and node.size <= MAX_ELEMENTS and (node.op != VIEW or node.size == node.inputs[0].size)


def _repeating(order: list[Node], held: set[Node]) -> set[Node]:
    """Those that follow from a value which has been computed before, and which nobody can ask for any more."""
    found: set[Node] = set()
    for node in order:
        if (node.history == COMPUTED and node not in held) or not found.isdisjoint(node.inputs):
            found.add(node)
    return found


def _successors(order: list[Node], storable: set[Node], wanted: set[Node], old: set[Node]) -> list[Node]:
    """Those that take the place of an old result, as in `x = x + v`. Each has one: the last node of its size."""
    found = []
    for node in reversed(order):
        if node in storable and any(source.size == node.size for source in old):
            predecessor = _nearest(node, old, wanted)
            if predecessor is not None:
                old.remove(predecessor)
                found.append(node)
    return found


def _nearest(node: Node, old: set[Node], wanted: set[Node]) -> Node | None:
    pending, seen = deque(node.inputs), set(node.inputs)
    while pending:
        source = pending.popleft()
        if source in old and source.size == node.size:
            return source
        if source not in wanted:
            pending += [further for further in dict.fromkeys(source.inputs) if further not in seen]
            seen.update(source.inputs)
    return None


def _epilogues(order: list[Node], storable: set[Node], wanted: set[Node]) -> Iterator[Node]:
    """The last that follow elementwise from a product, reduction or scan, whose kernel must store something."""
    following: set[Node] = set()
    for node in order:
        if node.op in (PRODUCT, REDUCE, SCAN) or (node.detail is None and not following.isdisjoint(node.inputs)):
            following.add(node)
    settled: set[Node] = set()  # what leads to something stored, or to a broadcast, which may share a kernel with it
    for node in reversed(order):
        if node in following and node in storable and node not in settled:
            yield node
        is_stored = node in settled or node in storable or node in wanted
        if node.op == VIEW or (is_stored and node in following and node.detail is None):
            settled.update(node.inputs)


def _by_products(order: list[Node], awaited: set[Node], wanted: set[Node]) -> Iterator[Node]:
    """Those that later work will read, and that take no kernel of their own, as the moments of an optimiser do."""
    beside = set(wanted)
    for node in reversed(order):
        if node in beside and node.detail is None and not node.stored_inputs:
            beside.update(node.inputs)
            if node in awaited:
                yield node
