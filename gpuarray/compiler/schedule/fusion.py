"""Decides which nodes are stored, and which share a kernel.

One pass visits the graph from results to sources. A node that is read in just one place (one kernel, through one
index path) is computed there. Any other is stored, by the newest kernel of its size if that runs early enough and has
room, and otherwise by a new one. Kernels run newest first.

A reduction, scan, matrix product, scatter or routine is the one core of its kernel. The exceptions to all this:

- Reductions of one shape share their pass over the terms.
- A reduction of rows that is only broadcast back along them becomes a stage of the kernel that reads it.
- If that kernel is a second reduction of the rows, it can also use the first afterwards, and store it.
- A reduction also stores a value that its terms are computed from.
- A scatter of one piece takes in a reduction that gives its values.
- Work that is cheaper to repeat than to store is computed in each of the few kernels that read it.
- So is padding, for each tap of a small stencil.
- If large values are still stored, a second pass weighs each of them: see `repeating`.

A scatter reads its base in place if `hazards` allows it. Otherwise its operands are stored first, if they are small.
"""

from __future__ import annotations

import math

from gpuarray.compiler.kernels.expression import iterations
from gpuarray.compiler.kernels.reduction.row_walk import LANES
from gpuarray.compiler.schedule import hazards
from gpuarray.compiler.schedule.ancestry import CORES, GENERATED, INDIRECT, LEADING, Ancestry
from gpuarray.compiler.schedule.costs import cost, work
from gpuarray.compiler.schedule.groups import ANYWHERE, Binding, Group, Place, bytes_read, node_weight, reads
from gpuarray.compiler.schedule.lowering import CACHE_LINE, LARGE
from gpuarray.compiler.schedule.repeating import Repeating
from gpuarray.compiler.schedule.survey import Survey
from gpuarray.graph.layout import Layout, Path
from gpuarray.graph.node import PRODUCT, REDUCE, ROUTINE, SCAN, SCATTER, STACK, TABLE, VIEW, Node
from gpuarray.runtime.traits import Traits

#: Software adapters take about a second to compile a kernel of this weight.
MAX_WEIGHT = 384
#: On a real GPU, large elementwise work may be this many times as heavy. A cut would store all that is live across it.
_LONG_CHAINS = 4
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
#: A cheap node may be computed in this many kernels.
_MAX_REPEATS = 3
#: From this many elements on, a pass over them is worth saving, though the kernels then serve fewer other programs.
_WORTH_A_PASS = 1 << 14
#: Each place at which a node is computed has a copy of its code.
_MAX_PLACES = 9
#: Each tests its coordinates. For more, that may cost as much as the two passes over memory that it saves.
_MAX_PADDED_TAPS = 5
#: A reduction of more terms than this gains nothing by saving a launch, and would lose its wide loads of the base.
_MAX_SCATTERED_TERMS = 1 << 20
#: Enough for `where`.
_FEWEST_BINDINGS = 4


def longest(size: int, traits: Traits) -> int:
    """The most weight of an elementwise kernel, in a graph whose largest node has this size."""
    return MAX_WEIGHT * _LONG_CHAINS if traits.slow_memory and size >= LARGE else MAX_WEIGHT


def fuse(graph: Survey, traits: Traits) -> list[Group]:
    """The kernels, in running order, that store at least the wanted nodes."""
    largest = max(node.nbytes for node in graph.order for node in (node, *node.inputs))
    # Each page of a large array that a kernel reaches takes a binding.
    limit = max(traits.max_bindings // -(-largest // traits.page_bytes), _FEWEST_BINDINGS)
    graph = graph._replace(wanted=hazards.stored_first(graph, traits))
    groups = _without_races(graph, traits, limit, None)
    stored = {node for group in groups for node in group.stored}
    if any(node.size >= _WORTH_A_PASS and node.op not in CORES for node in stored - graph.wanted):
        return min(groups, _without_races(graph, traits, limit, Repeating(graph.order, stored, traits)), key=cost)
    return groups


def _without_races(graph: Survey, traits: Traits, limit: int, repeating: Repeating | None) -> list[Group]:
    while True:
        # While a kernel grows, what it has yet to absorb counts as bindings. That overstates, so first try without.
        groups = _Fuser(graph, traits, math.inf, repeating).run()
        if any(len(group.bindings) > limit for group in groups):
            groups = _Fuser(graph, traits, limit, repeating).run()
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
    def __init__(self, graph: Survey, traits: Traits, max_bindings: float, repeating: Repeating | None) -> None:
        self.repeating = repeating
        self.order, self.wanted, self.exposed, *_ = graph
        self.traits = traits
        self.max_bindings = max_bindings
        self.longest = longest(max(node.size for node in self.order), traits)
        self.groups: list[Group] = []
        self.newest: dict[int, Group] = {}
        self.places: dict[Node, dict[Place, None]] = {}
        self.known = Ancestry(self.order, self.wanted, traits)

    def run(self) -> list[Group]:
        for node in reversed(self.order):
            places = list(self.places.pop(node, ()))
            if (group := self._reduction_that_stages(node, places)) is not None:
                self._add_to_both(node, group, places)
                continue
            if node not in self.wanted and self._can_inline(node, places):
                for group, path in places:
                    (self._add_stage if node.op == REDUCE else self._add)(node, group, path)
                continue
            if node.op in LEADING and self._is_only_an_operand(node, places):
                self._add_core(node, places[0][0])
                continue
            group = self._storing_feed(node, places) or self._storing_group(node, places)
            self._store(node, group, places)
            if node.op in CORES:
                self._add_core(node, group)
            else:
                self._add(node, group, ())
        for node, remaining in self.places.items():
            self._count_reads(node, [*remaining])
        return self.groups[::-1]

    def _count_reads(self, node: Node, places: list[Place]) -> None:
        for number, nbytes in bytes_read(node, places).items():
            self.groups[number].traffic += nbytes

    def _reduction_that_stages(self, node: Node, places: list[Place]) -> Group | None:
        """For a statistic of rows that is broadcast into a second reduction and also used afterwards, as the maximum
        is in a log-sum-exp: that reduction's kernel, if it can compute both and runs before other readers."""
        if node not in self.known.row_reductions or not places or (len(places) == 1 and node not in self.wanted):
            return None
        group = self.groups[max(reader.number for reader, _ in places)]
        own, reduction = [place for place in places if place[0].number == group.number], self.known.row_reductions[node]
        fed = (group.feed, reduction.row_path)
        if group.feed is None or group.cores[0].op != REDUCE or fed not in own or node.op in INDIRECT:
            return None
        is_staged = self._is_staged(node, group.feed, reduction.row_path or ()) and node.size == group.size
        fits = self._has_room(group, node, (), 1) and self._has_room(group.feed, node, reduction.row_path or (), 1)
        return group if is_staged and fits and all(place in (fed, (group, ())) for place in own) else None

    def _add_to_both(self, node: Node, group: Group, places: list[Place]) -> None:
        assert group.feed is not None
        path = self.known.row_reductions[node].row_path or ()
        others = [place for place in places if place[0].number < group.number]
        if others or node in self.wanted:
            self._store(node, group, others)
        if node.op == REDUCE:
            self._add_stage(node, group.feed, path)
            group.members.add(node)
            group.bindings.discard(self._binding(group, node, ()))
        else:
            self._add(node, group.feed, path)
            self._add(node, group, ())

    def _store(self, node: Node, group: Group, places: list[Place]) -> None:
        group.outputs.append(node)
        self.groups[group.number].traffic += node.nbytes
        group.bindings.add((id(group), node, None))
        self._count_reads(node, [place for place in places if place[0] is not group])

    def _can_inline(self, node: Node, places: list[Place]) -> bool:
        if node.op in GENERATED or node.op == TABLE:
            return True
        if node.op != VIEW and len(places) > 1:
            if not self._is_worth_repeating(node, places):
                return False
        elif node.op != VIEW:
            ((group, path),) = places
            if not self._is_staged(node, group, path) and (node.op in CORES or self._costs_too_much(node, group)):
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
        if self.repeating is not None and node.op not in CORES and self.repeating.pays(node, places):
            return True
        if count > _MAX_PLACES or node.op in CORES:
            return False
        kernels = len({group for group, _ in places})
        if sum(group.size for group, _ in places) <= node.size:  # each place takes a part
            return count <= _MAX_REPEATS or (kernels == 1 and count * self.known.chain[node] <= MAX_WEIGHT // 2)
        if (
            kernels == 1
            and count <= _MAX_PADDED_TAPS
            and (node in self.known.index_tests or self.known.is_padding(node))
        ):
            return True
        if count > _MAX_REPEATS or node not in self.known.cheap or kernels < count:
            return False
        return (count - 1) * self.known.cheap[node][1] < (count + 1) * node.nbytes // 2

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
        reduction = self.known.row_reductions.get(node)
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
        return self.known.chain[node] > FREE_WEIGHT and repeated * self.known.chain[node] > MAX_RECOMPUTATION

    def _is_scanned_across(self, view: Node, group: Group) -> bool:
        """Whether a scan would take each element of a large view from another cache line. A copy can transpose."""
        core = self.groups[group.number].core
        if core is None or core.op != SCAN or view.size < LARGE or not isinstance(view.detail, Layout):
            return False
        return any(abs(stride) >= CACHE_LINE for stride in view.detail.collapsed().strides[-1:])

    def _storing_feed(self, node: Node, places: list[Place]) -> Group | None:
        """A reduction that is the first to read a large, light value computes and stores that on its way."""
        if not places or node.size < _WORTH_A_PASS or node.op in (*CORES, *INDIRECT, *GENERATED, STACK):
            return None
        kernel = self.groups[max(reader.number for reader, _ in places)]
        feed, core = kernel.feed, kernel.core
        if feed is None or core is None or core.op != REDUCE or not self.known.is_light_and_alone(node):
            return None
        outer, length, inner = core.detail.shape
        has_units = not (inner if inner > 1 else length) % LANES or outer == inner == 1
        is_term = all(place == (feed, ()) for place in places if place[0].number == kernel.number)
        return feed if has_units and is_term and self._has_room(feed, node, (), 1) else None

    def _storing_group(self, node: Node, places: list[Place]) -> Group:
        shares_a_kernel = node.op not in (SCATTER, ROUTINE)
        is_stack = node.op == STACK
        size = node.inputs[0].size if is_stack else node.size
        group = self.newest.get(size) if shares_a_kernel else None
        if (
            group is None
            or (node.op in CORES and not self._takes_core(group, node))
            or (is_stack and bool(group.cores or group.stages))
            or (group.core is not None and self.known.follows_a_product(node))  # whose own kernel can store this
            or any(one.number >= group.number and (path or one is not group or is_stack) for one, path in places)
            or not self._has_room(group, node, (), 1)
        ):
            group = Group(len(self.groups), size)
            self.groups.append(group)
            if shares_a_kernel:
                self.newest[size] = group
        if is_stack:  # only the elementwise kernel writes them
            group.row_paths = ()
        return group

    def _has_room(self, group: Group, node: Node, path: Path, new_outputs: int) -> bool:
        is_elementwise = not (group.is_feed or group.cores or group.stages or node.op in CORES)
        limit = self.longest if is_elementwise else MAX_WEIGHT
        if (group.weight + node_weight(node, self.traits)) * (len(group.stages) + 1) > limit:
            return False
        if (group.iterations + _iterations(node, self.traits)) * (len(group.stages) + 1) > _MAX_ITERATIONS:
            return False
        if self.max_bindings == math.inf:
            return True
        needed = {self._binding(group, source, inner) for source, inner in reads(node, path) if self._may_bind(source)}
        added = len(node.inputs) + (node.op == SCAN) if node.op in CORES else len(needed - group.bindings)
        freed = self._binding(group, node, path) in group.bindings
        return len(group.bindings) + added - freed + new_outputs <= self.max_bindings

    def _may_bind(self, node: Node) -> bool:
        return node.op not in GENERATED or node in self.wanted

    @staticmethod
    def _binding(group: Group, node: Node, path: Path) -> Binding:
        return id(group), node, not path

    def _add(self, node: Node, group: Group, path: Path) -> None:
        group.members.add(node)
        group.is_exposed |= node in self.exposed and node not in self.wanted
        group.weight += node_weight(node, self.traits)
        group.work += work(node, path, group, self.traits)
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
        for source in () if node.op in CORES else node.inputs:
            if source.size >= size and source.op not in GENERATED and source not in found:
                found.add(source)
                pending.append(source)
    return found


def _iterations(node: Node, traits: Traits) -> int:
    return iterations(node.op, node.inputs[-1].dtype) if node.inputs and traits.caps_loops else 0
