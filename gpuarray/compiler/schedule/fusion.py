"""Decides which nodes are stored, and which share a kernel.

One pass visits the graph from results to sources. A node that is read in just one place (one kernel, through one
index path) is computed there. Any other is stored, by the newest kernel of its size if that runs early enough and has
room, and otherwise by a new one. Kernels run newest first.

A reduction, scan, matrix product, scatter or routine is the one core of its kernel. The exceptions to all this:

- Reductions of one shape share their pass over the terms.
- A reduction of rows that is only broadcast back along them becomes a stage of the kernel that reads it.
- A scatter of one piece takes in a reduction that gives its values.
- Work that is cheaper to repeat than to store is computed in each of the few kernels that read it.
- So is padding, for each tap of a small stencil.

A scatter reads its base in place if `hazards` allows it. Otherwise its operands are stored first, if they are small.
"""

from __future__ import annotations

import math

from gpuarray.compiler.kernels.expression import iterations
from gpuarray.compiler.schedule import hazards
from gpuarray.compiler.schedule.groups import ANYWHERE, Binding, Group, Place, node_weight, reads
from gpuarray.compiler.schedule.lowering import LARGE
from gpuarray.compiler.schedule.reduction import Reduction
from gpuarray.compiler.schedule.survey import Survey
from gpuarray.graph.layout import Inset, Layout, Path
from gpuarray.graph.node import CONSTANT, INDEX, PRODUCT, REDUCE, ROUTINE, SCAN, SCATTER, TABLE, VIEW, Node
from gpuarray.runtime.traits import Traits

#: Software adapters take about a second to compile a kernel of this weight.
MAX_WEIGHT = 384
#: On a real GPU, large elementwise work may be this many times as heavy. A cut would store all that is live across it.
_LONG_CHAINS = 2
#: Of loops, for one element. A thread of a reduction may compute 128 twice, and lavapipe stops after 65,535.
_MAX_ITERATIONS = 224
#: Each layout on a path costs divisions for every element.
MAX_PATH = 3
#: Weight times elements that a broadcast may recompute. A launch of its own costs about as much.
MAX_RECOMPUTATION = 1 << 26
#: Work of this weight hides behind the memory traffic of the kernel that repeats it.
FREE_WEIGHT = 4

#: Each stage repeats a kernel's work, and its code.
MAX_STAGES = 4
#: Of the reductions that share a pass. Each takes registers for its totals.
_MAX_SIBLINGS = 4
#: A node of at most this much work in all may be computed in this many kernels.
_CHEAP_WEIGHT, _MAX_REPEATS = 2, 3
#: Each place at which a node is computed has a copy of its code.
_MAX_PLACES = 9
#: Each tests its coordinates. For more, that may cost as much as the two passes over memory that it saves.
_MAX_PADDED_TAPS = 5
#: A reduction of more terms than this gains nothing by saving a launch, and would lose its wide loads of the base.
_MAX_SCATTERED_TERMS = 1 << 20
#: In elements.
_CACHE_LINE = 16
#: Enough for `where`.
_FEWEST_BINDINGS = 4

_GENERATED = (CONSTANT, INDEX)
_BOX_OPERATIONS = (*_GENERATED, VIEW, "subtract", "less", "bitwise_and")
_INDIRECT = (VIEW, TABLE)
#: The cores that elementwise work can follow in their kernels.
_LEADING = (REDUCE, PRODUCT, SCAN)
_CORES = (*_LEADING, SCATTER, ROUTINE)


def fuse(graph: Survey, traits: Traits) -> list[Group]:
    """The kernels, in running order, that store at least the wanted nodes."""
    largest = max(node.nbytes for node in graph.order for node in (node, *node.inputs))
    # Each page of a large array that a kernel reaches takes a binding.
    limit = max(traits.max_bindings // -(-largest // traits.page_bytes), _FEWEST_BINDINGS)
    graph = graph._replace(wanted=hazards.stored_first(graph, traits))
    while True:
        # While a kernel grows, what it has yet to absorb counts as bindings. That overstates, so first try without.
        groups = _Fuser(graph, traits, math.inf).run()
        if any(len(group.bindings) > limit for group in groups):
            groups = _Fuser(graph, traits, limit).run()
        racing = [group.outputs[0] for group in groups if group.feed and not _work_in_place(group, group.feed)]
        operands = [node for scatter in racing for node in hazards.Readers(scatter, graph.wanted).operands()]
        if not operands:
            return groups
        graph.wanted.update(operands)


def _work_in_place(group: Group, feed: Group) -> bool:
    """Lets a scatter read its base through its output. False if that is needed, and not safe."""
    terms = feed.feed or Group(0, 0)
    if feed.base_paths or terms.base_paths:
        if not hazards.is_race_free(group.outputs[0], feed.base_paths, terms.base_paths):
            return False
        feed.in_place = terms.in_place = feed.base
    return True


class _Fuser:
    def __init__(self, graph: Survey, traits: Traits, max_bindings: float) -> None:
        self.order, self.wanted, self.exposed, _ = graph
        self.traits = traits
        self.max_bindings = max_bindings
        self.groups: list[Group] = []
        self.newest: dict[int, Group] = {}
        self.places: dict[Node, dict[Place, None]] = {}
        #: The weight of the heaviest chain of unstored nodes that ends at each node.
        self.chain: dict[Node, int] = {}
        #: The reductions that could be stages, also under the nodes that are computed from them elementwise.
        self.row_reductions: dict[Node, Reduction] = {}
        #: For nodes that are cheap to repeat, their operations and the stored bytes that they read.
        self.cheap: dict[Node, tuple[int, int]] = {}
        #: The comparisons of coordinates that tell a box from its margins, and what they are computed from.
        self.index_tests: set[Node] = set()
        #: The matrix products that need not be stored, and the nodes that are computed from them elementwise.
        self.products: set[Node] = set()
        for node in self.order:
            if node not in self.wanted:
                self._measure(node)

    def _measure(self, node: Node) -> None:
        if node.op == PRODUCT or self._follows_a_product(node):
            self.products.add(node)
        if node.op in _LEADING:
            if node.op == REDUCE and node.detail.row_path is not None:
                self.row_reductions[node] = node.detail
            return
        heaviest = max([self.chain.get(source, 0) for source in node.inputs], default=0)
        self.chain[node] = heaviest + node_weight(node, self.traits)
        for source in () if node.op in _INDIRECT else node.inputs:
            if source in self.row_reductions:
                self.row_reductions[node] = self.row_reductions[source]
        sources = set(node.inputs)
        if node.op in _BOX_OPERATIONS and sources <= self.index_tests:
            self.index_tests.add(node)
        if all(source in self.cheap or source not in self.chain for source in sources):
            costs = [self.cheap.get(source, (0, source.nbytes)) for source in sources]
            work = sum(work for work, _ in costs) + (node.op != VIEW and node_weight(node, self.traits))
            traffic = sum(traffic for _, traffic in costs)
            if work <= _CHEAP_WEIGHT and node.op != TABLE:
                self.cheap[node] = work, min(traffic, node.nbytes) if node.op == VIEW else traffic

    def _follows_a_product(self, node: Node) -> bool:
        return node.op not in (*_INDIRECT, *_CORES) and not self.products.isdisjoint(node.inputs)

    def run(self) -> list[Group]:
        for node in reversed(self.order):
            places = list(self.places.pop(node, ()))
            if node not in self.wanted and self._can_inline(node, places):
                for group, path in places:
                    (self._add_stage if node.op == REDUCE else self._add)(node, group, path)
                continue
            if node.op in _LEADING and self._is_only_an_operand(node, places):
                self._add_core(node, places[0][0])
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
        if node.op != VIEW and len(places) > 1:
            if not self._is_worth_repeating(node, places):
                return False
        elif node.op != VIEW:
            ((group, path),) = places
            if not self._is_staged(node, group, path) and (node.op in _CORES or self._costs_too_much(node, group)):
                return False
        elif any(self._is_scanned_across(node, group) for group, _ in places):
            return False
        fits_each = all(len(path) < MAX_PATH and self._has_room(group, node, path, 0) for group, path in places)
        return fits_each and (len(places) == 1 or self.max_bindings == math.inf or self._fits_all(node, places))

    def _fits_all(self, node: Node, places: list[Place]) -> bool:
        """Several places may lie in one kernel, and so add to the same bindings."""
        kernels = {group.number: set(group.bindings) for group, _ in places}
        for group, path in places:
            kernels[group.number].discard(self._binding(group, node, path))
            kernels[group.number].update(
                self._binding(group, *read) for read in reads(node, path) if self._may_bind(read[0])
            )
        return all(len(bindings) <= self.max_bindings for bindings in kernels.values())

    def _is_worth_repeating(self, node: Node, places: list[Place]) -> bool:
        """Storing it would read its sources once, write it once and read it in each place."""
        count = len(places)
        if count > _MAX_PLACES or node.op in _CORES:
            return False
        kernels = len({group for group, _ in places})
        if sum(group.size for group, _ in places) <= node.size:  # each place takes a part
            return count <= _MAX_REPEATS or (kernels == 1 and count * self.chain[node] <= MAX_WEIGHT // 2)
        if kernels == 1 and count <= _MAX_PADDED_TAPS and (node in self.index_tests or self._is_padding(node)):
            return True
        if count > _MAX_REPEATS or node not in self.cheap or kernels < count:
            return False
        return (count - 1) * self.cheap[node][1] < (count + 1) * node.nbytes // 2

    def _is_padding(self, node: Node) -> bool:
        """Whether it frames a stored array with a constant. A stencil can then test its own taps."""
        if node.op != "where":
            return False
        test, inside, outside = node.inputs
        is_inset = inside.op == VIEW and isinstance(inside.detail, Inset) and inside.inputs[0] not in self.chain
        return is_inset and outside.op == CONSTANT and test in self.index_tests

    def _is_only_an_operand(self, node: Node, places: list[Place]) -> bool:
        """Whether a core can feed the kernel that reads it without being stored. Nothing may want it again."""
        if node in self.wanted or node in self.exposed or len(places) > 1:
            return False
        ((group, path),) = places
        is_free = self._takes_core(group, node) or self._can_scatter(node, group)
        return not path and is_free and not group.is_exposed and self._has_room(group, node, (), 0)

    def _takes_core(self, group: Group, node: Node) -> bool:
        """Whether a group has no core, or reductions that this one can join."""
        first = group.core
        if first is None:
            return group.row_paths is None
        if not first.op == node.op == REDUCE or len(group.cores) == _MAX_SIBLINGS:
            return False
        if first.detail.shape != node.detail.shape or group.feed is None or 2 * group.feed.weight > MAX_WEIGHT:
            return False
        # Large ones gain only if they read the same memory, and each is quicker in a kernel that is tiled for it.
        return node.inputs[0].size < LARGE or not _terms(first).isdisjoint(_terms(node))

    def _can_scatter(self, node: Node, group: Group) -> bool:
        """Whether a group is the feed of a scatter, and can have this node as its core."""
        is_feed = group.core is None and self.groups[group.number].feed is group and group.base is not None
        return is_feed and node.op == REDUCE and node.inputs[0].size <= _MAX_SCATTERED_TERMS

    def _is_staged(self, node: Node, group: Group, path: Path) -> bool:
        reduction = self.row_reductions.get(node)
        return (
            reduction is not None
            and path == reduction.row_path
            and group.size == reduction.outer * reduction.length
            and (group.row_paths is None or path in group.row_paths)
            and len(group.stages) < MAX_STAGES
            and group.weight * (len(group.stages) + 2) <= MAX_WEIGHT
            and group.iterations * (len(group.stages) + 2) <= _MAX_ITERATIONS
        )

    def _costs_too_much(self, node: Node, group: Group) -> bool:
        repeated = group.size * group.passes - node.size
        return self.chain[node] > FREE_WEIGHT and repeated * self.chain[node] > MAX_RECOMPUTATION

    def _is_scanned_across(self, view: Node, group: Group) -> bool:
        """Whether a scan would take each element of a large view from another cache line. A copy can transpose."""
        core = self.groups[group.number].core
        if core is None or core.op != SCAN or view.size < LARGE or not isinstance(view.detail, Layout):
            return False
        return any(abs(stride) >= _CACHE_LINE for stride in view.detail.collapsed().strides[-1:])

    def _storing_group(self, node: Node, places: list[Place]) -> Group:
        shares_a_kernel = node.op not in (SCATTER, ROUTINE)
        group = self.newest.get(node.size) if shares_a_kernel else None
        if (
            group is None
            or (node.op in _CORES and not self._takes_core(group, node))
            or (group.core is not None and self._follows_a_product(node))  # that needs a kernel, which can store this
            or any(reader.number >= group.number and (path or reader is not group) for reader, path in places)
            or not self._has_room(group, node, (), 1)
        ):
            group = Group(len(self.groups), node.size)
            self.groups.append(group)
            if shares_a_kernel:
                self.newest[node.size] = group
        return group

    def _has_room(self, group: Group, node: Node, path: Path, new_outputs: int) -> bool:
        is_long = self.traits.slow_memory and group.size >= LARGE and group.row_paths is None and node.op not in _CORES
        limit = MAX_WEIGHT * _LONG_CHAINS if is_long else MAX_WEIGHT
        if (group.weight + node_weight(node, self.traits)) * (len(group.stages) + 1) > limit:
            return False
        if (group.iterations + _iterations(node, self.traits)) * (len(group.stages) + 1) > _MAX_ITERATIONS:
            return False
        if self.max_bindings == math.inf:
            return True
        needed = {self._binding(group, source, inner) for source, inner in reads(node, path) if self._may_bind(source)}
        added = len(node.inputs) + (node.op == SCAN) if node.op in _CORES else len(needed - group.bindings)
        freed = self._binding(group, node, path) in group.bindings
        return len(group.bindings) + added - freed + new_outputs <= self.max_bindings

    def _may_bind(self, node: Node) -> bool:
        return node.op not in _GENERATED or node in self.wanted

    @staticmethod
    def _binding(group: Group, node: Node, path: Path) -> Binding:
        return id(group), node, not path

    def _add(self, node: Node, group: Group, path: Path) -> None:
        group.members.add(node)
        group.is_exposed |= node in self.exposed and node not in self.wanted
        group.weight += node_weight(node, self.traits)
        group.iterations += _iterations(node, self.traits)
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
        group.cores.append(node)
        group.row_paths = ()
        group.members.add(node)
        group.bindings.discard(self._binding(group, node, ()))
        bound = len(node.stored_inputs)
        for number, source in enumerate(node.stored_inputs):
            self.places.setdefault(source, {})[group, ANYWHERE] = None
            if node.op == PRODUCT:
                group.bindings.add((number, source, False))
        if node.op not in (REDUCE, SCATTER, SCAN):
            return
        if group.feed is None:
            group.feed = Group(group.number, max(source.size for source in node.inputs[bound:]), group.bindings)
            group.feed.base = node.inputs[0] if node.op == SCATTER and node.detail is None else group.base
            row_path = node.detail.row_path if node.op == REDUCE else None
            group.feed.row_paths = () if row_path is None else (row_path,)
        if node.op == SCAN:
            group.bindings.add((0, node, False))  # the carries
            group.feed.passes += node.detail.above is not None
        for source in node.inputs[bound:]:
            self._read(source, group.feed, ())

    def _read(self, source: Node, group: Group, path: Path) -> None:
        self.places.setdefault(source, {})[group, path] = None
        if source is group.base:
            group.base_paths.append(None if path is ANYWHERE else path)
        if self._may_bind(source):
            group.bindings.add(self._binding(group, source, path))


def _terms(reduction: Node) -> set[Node]:
    """Its operand, and the nodes at least as large that this is computed from elementwise."""
    pending, size = [reduction.inputs[0]], reduction.inputs[0].size
    found = set(pending)
    for node in pending:
        for source in () if node.op in _CORES else node.inputs:
            if source.size >= size and source.op not in _GENERATED and source not in found:
                found.add(source)
                pending.append(source)
    return found


def _iterations(node: Node, traits: Traits) -> int:
    return iterations(node.op, node.inputs[-1].dtype) if node.inputs and traits.caps_loops else 0
