"""Finds the steps of a loop in an unevaluated graph, and cuts it between them.

Fused whole, the steps between two reads would make a new kernel for each count of them. Cut at the same point of the
loop's body, they run as the same few kernels, however many there are and wherever the graph ends.
"""

import itertools
from collections.abc import Hashable, Iterator
from typing import NamedTuple

from gpuarray.compiler.schedule.fusion import MAX_WEIGHT
from gpuarray.compiler.schedule.groups import node_weight
from gpuarray.compiler.schedule.recipes import smallest_form
from gpuarray.graph.limits import MAX_ELEMENTS
from gpuarray.graph.node import COMPUTED, CONTRACTION, ROLL, SCATTER, STATE, STORED, TABLE, VIEW, Node
from gpuarray.runtime.traits import Traits

#: Of a loop in one kernel. More would save little traffic, and take long to compile.
_MAX_FUSED_STEPS = 32
#: What old values that something else still reads may take, if they are stored as eager code would store them.
_MAX_KEPT_BYTES = 256 << 20
#: A repetition that covers this share of a graph is its loop, so no longer period is looked for.
_MOST = 0.6
#: Fewer repetitions count as a loop only if they go on from an earlier evaluation, and not from an upload.
_SURELY_A_LOOP = 6
#: The search for a period gives up after comparing each operation about this often.
_SEARCH_PASSES = 16
_MAX_BODIES = 4096
#: They read their input in another order.
_MOVES = (VIEW, TABLE, ROLL)

#: A letter for each operation and dtype, so that a body is a string to search for.
_letters: dict[Hashable, str] = {}
#: For each body that has been cut: the steps that it fuses when it is unread, and when it is read.
_bodies: dict[str, dict[bool, int]] = {}


class Segment(NamedTuple):
    """Nodes to evaluate together, by their places in the graph."""

    roots: list[int]
    #: It is some steps of the loop, and is not to be cut again.
    is_whole: bool


class _Repetition(NamedTuple):
    """The operations from `start` to `stop` repeat every `period`."""

    start: int
    stop: int
    period: int


def cut(nodes: list[Node], root_count: int, held: bytes, traits: Traits, is_unread: bool) -> list[Segment]:
    """The segments to evaluate in turn; none if the graph is best planned whole. They leave what follows the loop.

    A graph that `is_unread` has grown too long, and is cut if it has any loop. Another is cut only if its loop replaces
    a stored array, since a polynomial or a sum of many terms repeats too.
    """
    return _Loop(nodes, root_count, held, traits).segments(is_unread)


class _Loop:
    def __init__(self, nodes: list[Node], root_count: int, held: bytes, traits: Traits) -> None:
        self.traits = traits
        self.places = {node: place for place, node in enumerate(nodes)}
        self.roots = set(nodes[:root_count])
        self.held = {node for node, is_held in zip(nodes, held, strict=True) if is_held}
        #: The operations in the order in which the program wrote them.
        self.order = sorted((node for node in nodes if node.inputs), key=lambda node: node.serial)
        self.ranks = {node: rank for rank, node in enumerate(self.order)}
        self.last_use = {source: rank for rank, node in enumerate(self.order) for source in node.inputs}
        others = {source for node in self.order if node.op is not CONTRACTION for source in node.inputs}
        #: What only products read.
        self.factors = self.ranks.keys() - others - self.roots

    def segments(self, is_unread: bool) -> list[Segment]:
        states = {node for node in self.places if node.op is STORED}
        kept = {node for node in states & self.held if node.history != STATE}
        if len(self.held & self.ranks.keys()) < _SURELY_A_LOOP + len(self.roots):  # or each step's value may be held
            states -= kept
        if not is_unread and not states:
            return []
        found = self._repetition()
        if found is None:
            return []
        if is_unread and 2 * (found.stop - found.start) < len(self.order):  # it may be inside the body of another
            return []
        if found.stop - found.start < _SURELY_A_LOOP * found.period:
            states = {node for node in states if node.history >= COMPUTED}
        if not is_unread and not (self._carries(found) and self._continues(found, states)):
            return []
        start, period = self._first_cut(found), found.period
        count = (found.stop - start) // period
        if is_unread and count > 2:  # the newest step's values may have readers that are yet to be written
            count -= 1
        keeps = self._is_read_elsewhere(start, period, count)
        if not (is_unread or keeps or self._continues(found, states - kept)):
            return []
        counts = self._counts(start, period, count, 1 if keeps else self._most_steps(start, period), is_unread)
        if counts == [count] and not is_unread:
            return []
        segments = [Segment(self._results(0, start, False), False)]
        for steps in counts:
            segments.append(Segment(self._results(start, start + steps * period, keeps), True))
            start += steps * period
        return [segment for segment in segments if segment.roots]

    def _repeats(self, rank: int, period: int) -> bool:
        """Whether the operation a period later is this one again, on the next step's values or on the same ones."""
        first, second, ranks = self.order[rank], self.order[rank + period], self.ranks
        return (first.op, first.dtype, len(first.inputs)) == (second.op, second.dtype, len(second.inputs)) and all(
            a is b or a not in ranks or ranks.get(b) == ranks[a] + period
            for a, b in zip(first.inputs, second.inputs, strict=True)
        )

    def _repetition(self) -> _Repetition | None:
        """The longest that has two whole periods, among those that pass through a few points of the graph."""
        count, best = len(self.order), None
        budget = _SEARCH_PASSES * count
        for anchor in dict.fromkeys((count // 2, count // 4, 3 * count // 4, 0)):
            for period in range(1, min(count // 2 + 1, count - anchor)):
                if not self._repeats(anchor, period):
                    continue
                low, high = anchor, anchor + 1
                while low and self._repeats(low - 1, period):
                    low -= 1
                while high + period < count and self._repeats(high, period):
                    high += 1
                budget -= high - low
                if budget < 0:
                    return best
                if high - low >= period and (best is None or high + period - low > best.stop - best.start):
                    best = _Repetition(low, high + period, period)
                    if best.stop - best.start >= _MOST * count:
                        return best
        return best

    def _carries(self, found: _Repetition) -> bool:
        """Whether a step reads the one before. An optimiser's updates of its many arrays do not, and are no loop."""
        start, _, period = found
        second = self.order[start + period : start + 2 * period]
        return any(start <= self.ranks.get(source, -1) < start + period for node in second for source in node.inputs)

    def _continues(self, found: _Repetition, states: set[Node]) -> bool:
        """Whether the first step reads one of these old results where later steps read the step before."""
        start, _, period = found
        for rank in range(start + period):
            first, second = self.order[rank], self.order[rank + period]
            pairs = zip(first.inputs, second.inputs, strict=False)
            if any(a in states and (rank < start or b in self.ranks) for a, b in pairs):
                return True
        return False

    def _letters(self, start: int, stop: int) -> str:
        kinds = [(node.op, node.dtype) for node in self.order[start:stop]]
        return "".join([_letters.setdefault(kind, chr(len(_letters))) for kind in kinds])

    def _first_cut(self, found: _Repetition) -> int:
        """Where steps begin: where they did before, where the graph does, or where the fewest elements are live."""
        start, stop, period = found
        twice = self._letters(start, start + 2 * period - 1)
        for body in list(_bodies):
            if len(body) == period and body in twice:
                return start + twice.index(body)
        if not start:
            return 0
        # Of equal places, one between statements is likeliest to be where the last step ends. What is live there is
        # held by variables, and lives long.
        named = {(self.ranks[node] - start) % period for node in self.held if start <= self.ranks.get(node, -1) < stop}
        # Better still is one behind an operand of a product, which is stored anyway.
        operands = {source for node in self.order[start:] if node.op is CONTRACTION for source in node.inputs}
        changes = [0] * (period + 1)
        for rank, node in enumerate(self.order[start : start + period]):
            lifetime = min(self.last_use.get(node, 0) - start - rank, period)
            cost = period * (4 * node.size - (rank in named) - 2 * (node in operands)) - lifetime
            for low in (rank + 1, rank + 1 - period):  # it is live across the cuts behind it, around the body
                if max(low, 0) < min(low + lifetime, period):
                    changes[max(low, 0)] += cost
                    changes[min(low + lifetime, period)] -= cost
        live = list(itertools.accumulate(changes[:period]))
        return start + live.index(min(live))

    def _is_read_elsewhere(self, start: int, period: int, count: int) -> bool:
        """Whether something outside the graph reads a value of every step, as a log of the states does."""
        kept = [node for node in self.order[start : start + (count - 1) * period] if node in self.held]
        is_regular = len({(self.ranks[node] - start) // period for node in kept}) == count - 1
        return bool(kept) and is_regular and sum(node.nbytes for node in kept) <= _MAX_KEPT_BYTES

    def _most_steps(self, start: int, period: int) -> int:
        """Steps share a kernel only if they are elementwise. Others would only differ at the ends."""
        body = self.order[start + period : start + 2 * period]
        moves = [node for node in body if node.op in _MOVES]
        viewed = [node.inputs[0] for node in moves if self.ranks.get(node.inputs[0], -1) >= start]
        is_stencil = len(set(viewed)) < len(viewed) or any(n.op is not VIEW and n.inputs[0] in viewed for n in moves)
        if not body or is_stencil or any(n.op is SCATTER or not (n.detail is None or n.op in _MOVES) for n in body):
            return 1
        carried = {
            source for node in body for source in node.inputs if start <= self.ranks.get(source, -1) < start + period
        }
        if viewed and len(carried) > 1:  # a value that is read in two orders is stored at each step
            return 1
        weight = sum(node_weight(node, self.traits) for node in body)
        return max(1, min(_MAX_FUSED_STEPS, MAX_WEIGHT // 2 // weight))

    def _counts(self, start: int, period: int, count: int, most: int, is_unread: bool) -> list[int]:
        """The steps of each segment. A body gets kernels for one step, and for its first counts read and unread."""
        if len(_bodies) >= _MAX_BODIES:
            _bodies.clear()
        known = _bodies.setdefault(self._letters(start, start + period), {})
        if most == 1:
            return [1] * count
        if is_unread:  # the remainder can wait for more steps
            if min(most, count) >= 2 * known.get(True, 0):
                known[True] = min(most, count)
            steps = known[True]
            return [steps] * (count // steps) or [1] * count
        known.setdefault(False, min(most, count % known.get(True, count + 1)) or 1)
        return list(_in_parts(count, sorted({*known.values(), 1}, reverse=True)))

    def _results(self, start: int, stop: int, keeps_held: bool) -> list[int]:
        """The places of what a range of operations must store. Views and recipes are left to their readers."""
        largest = max(node.nbytes for node in self.places if node.op is STORED or node in self.roots)
        pending = [
            node
            for node in self.order[start:stop]
            if node in self.roots or self.last_use.get(node, 0) >= stop or (keeps_held and node in self.held)
        ]
        results: dict[Node, None] = {}
        while pending:
            node = pending.pop()
            is_view = node.op is TABLE or (node.op is VIEW and node.size != node.inputs[0].size)
            is_broadcast = node.size > MAX_ELEMENTS or node.nbytes > max(_MAX_KEPT_BYTES, 4 * largest)
            if node not in self.roots and (is_view or is_broadcast):
                sources = list(node.inputs)
            else:
                sources = smallest_form(node, self.traits) if node in self.factors else [node]
            if sources == [node]:
                results[node] = None
            else:
                pending += [source for source in sources if self.ranks.get(source, -1) >= start]
        return [self.places[node] for node in sorted(results, key=self.ranks.__getitem__)]


def _in_parts(count: int, sizes: list[int]) -> Iterator[int]:
    for size in sizes:
        yield from [size] * (count // size)
        count %= size
